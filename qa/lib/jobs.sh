# shellcheck shell=bash
# Runs the sanitized pcp-jobs, and reads what it prints. Needs common.sh and pcp.sh.
# shellcheck disable=SC2154  # top, tmp and full come from common.sh, cg from fixture.sh

pcp_jobs=$sanitized/pcp-jobs
stream=$tmp/stream
top_pid=''
python=${PCP_PYTHON_PROG:-python3}
need_command "$python"
pcp_private_env
# Where no private pmcd has the socket, libpcp tries this port, and must not find the host's own.
PMCD_PORT=$(pcp_free_port)
export PMCD_PORT
on_exit top_stop

# Hides what differs from run to run.
steady() {
    sed -E -e "s|$tmp|TMP|g" -e "s|$(pcp_setting PCP_PMDAS_DIR)|PMDAS|g" \
        -e "s/(on |^)$(uname -n)( |$)/\1HOST\2/" -e 's/(version|pcp-jobs) [0-9][0-9.]*/\1 N/'
}

# try ARGUMENT...: shows the command, both its streams and its status.
try() {
    echo "\$ pcp jobs $*" | steady
    "$pcp_jobs" "$@" 2>&1 | steady
    echo "status ${PIPESTATUS[0]}"
}

# use_young_capture MODE: needs fixture.sh. Job N is 20 + N minutes old, whatever today's date is.
use_young_capture() {
    local job
    use_capture "$1"
    for job in {1..5}; do
        find "$cg" -type d -path "*/job_$job*" -exec touch -d "-$((20 + job)) minutes" {} +
    done
}

top_once() {
    "$pcp_jobs" top -t 0.05 -s 1 "$@"
}

# As top_once, but repeated until no host has skipped the tick, as one may on a loaded machine.
top_whole() {
    poll 60 top_misses_none "$@"
    cat "$tmp/whole.err" >&2
    cat "$tmp/whole"
}

top_misses_none() {
    top_once "$@" >"$tmp/whole" 2>"$tmp/whole.err"
    ! grep -q missing "$tmp/whole"
}

# fields NAME...: these fields of each JSON line; one that is left out reads "-".
fields() {
    "$python" -c 'import json, sys
for line in sys.stdin.buffer:
    record = json.loads(line.decode())
    words = (str(record.get(name, "-")) for name in sys.argv[1:])
    sys.stdout.buffer.write((" ".join(words) + "\n").encode())' "$@"
}

# top_start ARGUMENT...: JSON Lines flow into $stream, and messages into $stream.err.
top_start() {
    : >"$stream"
    "$pcp_jobs" top --format json "$@" >>"$stream" 2>"$stream.err" &
    top_pid=$!
    disown
    await_rows 1
}

top_stop() {
    [[ $top_pid ]] || return 0
    process_gone "$top_pid" && fail "top ended by itself: $(cat "$stream.err")"
    kill -CONT "$top_pid"
    stop_process "$top_pid"
    top_pid=
}

stream_has_rows() {
    (($(wc -l <"$stream") >= $1))
}

await_rows() {
    wait_for 20 stream_has_rows $(($(wc -l <"$stream") + $1))
}

# streamed JOB: the CPU seconds that the job's rates in $stream add up to. Every rate is checked
# against the counter, but the first, whose earlier sample is not shown.
streamed() {
    grep -F "\"job\":\"$1\"" "$stream" | fields time cpu_ns cpus_used | "$python" -c '
import datetime, sys
total, before = 0, None
for time, cpu_ns, rate in map(str.split, sys.stdin):
    now = datetime.datetime.strptime(time, "%Y-%m-%dT%H:%M:%S.%fZ").timestamp(), int(cpu_ns) / 1e9
    if before and rate != "-":
        seconds, used, rate = now[0] - before[0], now[1] - before[1], float(rate)
        if abs(rate * seconds - used) > 0.0011 * (rate + seconds):
            sys.exit("%s CPUs for %s s is not %s s" % (rate, seconds, used))
        total += used
    before = now
print("%.1f" % total)'
}

# diagnose CHECK...: what doctor says under these headings.
diagnose() {
    local checks="$*"
    "$pcp_jobs" doctor | steady |
        awk -v wanted="^(${checks// /|})\$" '/^[^ ]/ { shown = $2 ~ wanted } shown && NF'
}

# last_rows PATTERN: the lines of the last whole round in $stream that match.
last_rows() {
    local time
    time=$(cut -d '"' -f 4 "$stream" | uniq | tail -n 2 | head -n 1)
    grep "^{\"time\":\"$time\"" "$stream" | grep -E "$1"
}

# rows_show PATTERN: for wait_for.
rows_show() {
    last_rows "$1" >/dev/null
}

# said TEXT: for wait_for.
said() {
    grep -qF -- "$1" "$stream.err"
}
