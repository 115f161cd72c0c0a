# shellcheck shell=bash
# Metric values by instance name, without the ids, which differ from run to run.
# Metric names leave out "linux_cgroups.". Needs pcp.sh.
# With ARCHIVE set, the values are the archive's first, or those at ARCHIVE_AT (pminfo -O).
# shellcheck disable=SC2154  # pmcd_host comes from pcp.sh

# query METRIC...: one fetch, as sorted lines of METRIC, INSTANCE (or nothing) and VALUE between tabs.
query() {
    local source=(-h "$pmcd_host")
    [[ ! ${ARCHIVE-} ]] || source=(-a "$ARCHIVE" ${ARCHIVE_AT:+-O "$ARCHIVE_AT"})
    pminfo "${source[@]}" -b 1000 -f "${@/#/linux_cgroups.}" | awk -v OFS='\t' '
        function unquoted(text) { return text ~ /^".*"$/ ? substr(text, 2, length(text) - 2) : text }
        /^$|^No value\(s\) available/ { next }
        /^linux_cgroups\.[^ ]*$/ { metric = substr($0, length("linux_cgroups.") + 1); next }
        /^    value / { print metric, "", unquoted(substr($0, length("    value ") + 1)); next }
        /^    inst \[/ {
            from = index($0, " or ") + length(" or ")
            to = index($0, "] value ")
            print metric, unquoted(substr($0, from, to - from)), unquoted(substr($0, to + length("] value ")))
            next
        }
        { print metric, "", "ERROR: " $0 }' | sort
}

# show METRIC...: as query, for expected output: "job.cpu.count[7] 2".
show() {
    query "$@" | awk -F '\t' '{ print $1 ($2 == "" ? "" : "[" $2 "]"), $3 }'
}

# values METRIC: lines of "INSTANCE VALUE".
values() {
    query "$1" | cut -f 2,3 | tr '\t' ' '
}

# value METRIC [INSTANCE]: prints nothing if there is no value.
value() {
    query "$1" | WANTED=${2-} awk -F '\t' '$2 "" == ENVIRON["WANTED"] { print $3 }'
}

# value_is METRIC INSTANCE EXPECTED: for wait_for. INSTANCE is '' where the metric has none.
value_is() {
    [[ $(value "$1" "$2") == "$3" ]]
}

has_value() {
    [[ $(value "$@") ]]
}

has_no_value() {
    [[ ! $(value "$@") ]]
}

# exceeds METRIC INSTANCE NUMBER
exceeds() {
    local now
    now=$(value "$1" "$2") && [[ $now ]] && ((now > $3))
}

# Returns once the agent has dealt with every event so far. It fetches nothing of any job.
take_in_events() {
    query node.mode >/dev/null
}

has_read_more_than() {
    (($(value agent.reads) > $1))
}

# await_agent_samples COUNT: waits for so many samples that the agent takes unasked, each of one job
# or step. It fetches nothing of any job.
await_agent_samples() {
    local i
    for ((i = 0; i < $1; i++)); do
        wait_for 30 has_read_more_than "$(value agent.reads)"
    done
}

# instances job|step|group
instances() {
    query "$1.info.path" | cut -f 2
}

# listed job|step|group INSTANCE
listed() {
    [[ $(value "$1.info.path" "$2") ]]
}

unlisted() {
    ! listed "$@"
}

# instance_ids job|step|group: lines of "INSTANCE ID".
instance_ids() {
    pminfo -h "$pmcd_host" -f "linux_cgroups.$1.info.path" |
        sed -n 's/^    inst \[\([0-9]*\) or "\([^"]*\)"\] value .*/\2 \1/p' | sort
}
