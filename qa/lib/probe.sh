# shellcheck shell=bash
# The agent's end of the sensors on its own, sanitized, on a tree under $root. Needs common.sh.
# Whatever it logs becomes the test's output.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

# shellcheck source=qa/lib/sensors.sh
. "$top/qa/lib/sensors.sh"

root=$tmp/root
mkdir "$root"
probe_pid=
on_exit probe_stop

# probe_start [SETTING...]: each is a line under [power].
# shellcheck disable=SC2120  # the arguments are optional
probe_start() {
    probe_stop
    rm -f "$tmp/readings"
    {
        printf '%s\n' '[agent]' "root = $root" '[power]' "$@"
        [[ " $*" == *' interval '* ]] || echo 'interval = 0.1'
    } >"$tmp/probe.conf"
    "${PROBE:-$top/build/sanitized/sensors-probe}" "$tmp/probe.conf" "$tmp/readings" \
        2>"$tmp/probe.log" &
    probe_pid=$!
    wait_for 20 test -f "$tmp/readings"
}

# probe_stop [PATTERN]: prints the log, less those lines that a slow machine may add.
# shellcheck disable=SC2120  # the argument is optional
probe_stop() {
    local pid=$probe_pid
    [[ $pid ]] || return 0
    probe_pid=
    keep_logs "$tmp/readings"
    stop_process "$pid" || fail "the probe did not stop"
    sed -E -e "/${1:-^\$}/d" -e "s|^\[[^]]*\]|log:|; s|$tmp|TMP|g" "$tmp/probe.log" | sort
}

# reading NAME FIELD: prints nothing if there is no value.
reading() {
    sed -n "s/^$1 $2 //p" "$tmp/readings"
}

reading_is() {
    [[ $(reading "$1" "$2") == "$3" ]]
}

reading_reaches() {
    local value
    value=$(reading "$1" "$2")
    [[ $value ]] && ((value >= $3))
}

# expect NAME FIELD VALUE: waits for the value, which may be '', and prints it.
expect() {
    poll 30 reading_is "$@" || fail "$1 $2 is '$(reading "$1" "$2")' and not '$3'"
    echo "$1 $2 ${3:-has no value}"
}

# measure NAME NANOSECONDS: waits until the node or the GPU has been measured for that much longer.
measure() {
    wait_for 30 reading_reaches "$1" measured_ns 0
    wait_for 30 reading_reaches "$1" measured_ns $(($(reading "$1" measured_ns) + $2))
}

# rate NAME FIELD NANOSECONDS: the counter's rise for each measured second, over at least that long.
rate() {
    cp "$tmp/readings" "$tmp/before"
    measure "$1" "$3"
    awk -v name="$1" -v field="$2" '$1 == name { rise[$2] += NR == FNR ? -$3 : $3 }
        END { printf "%.0f\n", rise[field] / rise["measured_ns"] * 1e9 }' "$tmp/before" "$tmp/readings"
}

# within WHAT VALUE LEAST MOST
within() {
    if (($2 >= $3 && $2 <= $4)); then echo "$1: from $3 to $4"; else echo "$1: $2"; fi
}
