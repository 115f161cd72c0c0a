# shellcheck shell=bash
# For tests on real cgroups: the kernel's own figures, and ways to put the agent to the test.
# Needs pcp.sh, steps.sh and query.sh.
# shellcheck disable=SC2154  # top, tmp, full and workload come from common.sh

# shellcheck disable=SC2034  # for the tests
readonly MIB=$((1 << 20)) MS=1000000

# kernel_file CONTROLLER PATH FILE: prints nothing if the cgroup has no such file.
# The controller "unified" stands for cgroup v2, wherever it is mounted.
kernel_file() {
    local mount=$CGROUP_ROOT/$1
    [[ $QA_RIG != unified ]] || mount=$CGROUP_ROOT
    cat "$mount$2/$3" 2>/dev/null
}

# kernel_words CONTROLLER PATH FILE...: each line of each file, after the file's name.
kernel_words() {
    local file
    for file in "${@:3}"; do
        kernel_file "$1" "$2" "$file" | sed "s/^/$file /"
    done
}

# The awk programs below print "LEAF VALUE". Not every awk prints a large integer whole by itself.
readonly KERNEL_PUT='
    function put(leaf, number) { printf "%s %.0f\n", leaf, number }
    function put_memory(anon, file, shmem, mapped, faults, major_faults) {
        put("memory.anon", anon)
        put("memory.shmem", shmem)
        put("memory.cache", file - shmem)
        put("memory.mapped", mapped)
        put("memory.needed", anon + shmem)
        put("memory.faults.major", major_faults)
        put("memory.faults.minor", faults - major_faults)
    }'

kernel_values_v1() {
    {
        kernel_words cpuacct "$1" cpuacct.{usage,stat,usage_percpu}
        kernel_words cpuset "$1" cpuset.effective_cpus
        kernel_words memory "$1" memory.{usage_in_bytes,max_usage_in_bytes,stat}
        kernel_words pids "$1" pids.current
    } | awk -v tick_ns=$((1000 * MS / $(getconf CLK_TCK))) "$KERNEL_PUT"'
        $1 == "cpuacct.usage" { put("cpu.usage", $2) }
        $1 == "cpuacct.stat" { put("cpu." $2, $3 * tick_ns) }
        $1 == "cpuacct.usage_percpu" {
            for (i = 2; i <= NF; i++)
                if ($i > 0) pairs = pairs (pairs ? "," : "") (i - 2) ":" $i
            print "cpu.usage_percpu", pairs
        }
        $1 == "cpuset.effective_cpus" { print "cpu.list", $2 }
        $1 == "pids.current" { put("pids.count", $2) }
        $1 == "memory.usage_in_bytes" { put("memory.usage", $2) }
        $1 == "memory.max_usage_in_bytes" { put("memory.peak", $2) }
        $1 == "memory.stat" { stat[$2] = $3 }
        END {
            if (!("total_rss" in stat)) exit
            put_memory(stat["total_rss"], stat["total_cache"], stat["total_shmem"],
                stat["total_mapped_file"], stat["total_pgfault"], stat["total_pgmajfault"])
            if (stat["hierarchical_memory_limit"] < 2 ^ 62)
                put("memory.limit", stat["hierarchical_memory_limit"])
        }'
}

kernel_values_v2() {
    local path=$1
    {
        kernel_words unified "$1" cpu.stat {cpu,memory,io}.pressure cpuset.cpus.effective \
            memory.{current,peak,stat} pids.current
        while [[ $path ]]; do
            kernel_words unified "$path" memory.{max,swap.max}
            path=${path%/*}
        done
    } | awk "$KERNEL_PUT"'
        $1 == "cpu.stat" && $2 ~ /^(usage|user|system)_usec$/ {
            put("cpu." substr($2, 1, length($2) - length("_usec")), $3 * 1000)
        }
        $1 ~ /pressure$/ { split($1, name, "."); put("pressure." name[1] "." $2, substr($NF, 7)) }
        $1 == "cpuset.cpus.effective" { print "cpu.list", $2 }
        $1 == "pids.current" { put("pids.count", $2) }
        $1 == "memory.current" { put("memory.usage", $2) }
        $1 == "memory.peak" { put("memory.peak", $2) }
        $1 ~ /max$/ && $2 != "max" && (!($1 in limit) || $2 < limit[$1]) { limit[$1] = $2 }
        $1 == "memory.stat" { stat[$2] = $3 }
        END {
            for (file in limit) put(substr(file, 1, length(file) - length("max")) "limit", limit[file])
            if ("anon" in stat)
                put_memory(stat["anon"], stat["file"], stat["shmem"], stat["file_mapped"],
                    stat["pgfault"], stat["pgmajfault"])
        }'
}

# kernel_values PATH: on a hybrid host, v1's figure where both versions have one.
kernel_values() {
    {
        [[ $QA_RIG == unified ]] || kernel_values_v1 "$1"
        [[ $QA_RIG == legacy ]] || kernel_values_v2 "$1"
    } | sort -s -u -k 1,1
}

# agent_values FAMILY INSTANCE: the leaves that kernel_values knows.
agent_values() {
    local leaves=(cpu.{usage,user,system,list} pids.count pressure
        memory.{usage,peak,anon,shmem,cache,mapped,needed,faults,limit})
    if [[ $QA_RIG == unified ]]; then leaves+=(memory.swap.limit); else leaves+=(cpu.usage_percpu); fi
    query "${leaves[@]/#/$1.}" |
        awk -F '\t' -v wanted="$2" '$2 "" == wanted { sub(/^[a-z]*\./, "", $1); print $1, $3 }' | sort
}

agrees_with_kernel() {
    kernel_values "$3" >"$tmp/kernel.values"
    agent_values "$1" "$2" | diff "$tmp/kernel.values" - >"$tmp/kernel.diff"
}

# compare_with_kernel FAMILY INSTANCE PATH: its processes must be asleep. The kernel's memory
# figures still take a moment to come to rest.
compare_with_kernel() {
    if poll 10 agrees_with_kernel "$@" && grep -q '^cpu.usage ' "$tmp/kernel.values"; then
        echo "$1 $2: equal to the kernel's files"
    else
        echo "$1 $2: the kernel (<) and the agent (>) differ"
        cat "$tmp/kernel.diff"
    fi
    keep_logs "$tmp/kernel.values"
}

# between WHAT VALUE LOW HIGH: prints the value only if it is wrong.
between() {
    echo "$1: $2" >>"$full"
    if [[ $2 =~ ^[0-9]+$ ]] && (($2 >= $3 && $2 <= $4)); then
        echo "$1: right"
    else
        echo "$1: '$2' is not between $3 and $4"
    fi
}

value_within() {
    local found
    found=$(value "$1" "$2")
    [[ $found ]] && ((found >= $3 && found <= $4))
}

# settles WHAT METRIC INSTANCE LOW HIGH: as between, for a figure of memory.stat. The kernel updates
# that file lazily, so what always holds is that the figure gets there, and not when.
settles() {
    poll 10 value_within "${@:2}"
    between "$1" "$(value "$2" "$3")" "$4" "$5"
}

# reaches METRIC INSTANCE LEAST: for wait_for.
reaches() {
    local found
    found=$(value "$1" "$2")
    [[ $found ]] && ((found >= $3))
}

# labels job|step: lines of "INSTANCE LABELS", without the labels that all instances share.
labels() {
    pminfo -h "$pmcd_host" -fl "linux_cgroups.$1.info.path" |
        sed -n 's/^ *inst \[[0-9]* or "\([^"]*\)"\] labels {\(.*\)}$/\1,\2/p' |
        awk -F , '{
            line = $1
            for (i = 2; i <= NF; i++)
                if ($i ~ /^"(jobid|stepid|user)"/) line = line " " $i
            print line
        }' | sort
}

# Chooses the agent that was built with ASan and UBSan. Any finding of theirs fails the test.
use_sanitized_agent() {
    export AGENT=$sanitized/pmdalinux_cgroups
    mkdir -m 1777 "$tmp/sanitizer" # the agent gives up root
    export {ASAN,UBSAN}_OPTIONS=log_path="$tmp/sanitizer/report"
    on_exit "pmcd_stop && ! cat $tmp/sanitizer/* 2>/dev/null"
}

# wrap_agent CMD...: the next pmcd_start runs the agent by way of CMD, which must exec it.
wrap_agent() {
    printf '#!/bin/bash\nexec %s "$@"\n' \
        "$(printf '%q ' "$@" "${AGENT:-$top/build/pmdalinux_cgroups}")" >"$tmp/wrapped-agent"
    chmod +x "$tmp/wrapped-agent"
    AGENT=$tmp/wrapped-agent
}

# step_path UID JOB STEP: where the step's figures are, within the hierarchies.
step_path() {
    local dir
    dir=$(step_dir cpuacct "$@")
    dir=${dir#"$CGROUP_ROOT"}
    if [[ $QA_RIG == unified ]]; then echo "$dir/user"; else echo "${dir#/cpuacct}"; fi
}

# kernel_usage PATH: the kernel's CPU time, in nanoseconds.
kernel_usage() {
    if [[ $QA_RIG == unified ]]; then
        kernel_file unified "$1" cpu.stat | sed -n 's/^usage_usec \(.*\)/\1000/p'
    else
        kernel_file cpuacct "$1" cpuacct.usage
    fi
}

# step_usage UID JOB STEP
step_usage() {
    kernel_usage "$(step_path "$@")"
}

# job_usage JOB: of a job that the agent lists.
job_usage() {
    kernel_usage "$(value job.info.path "$1")"
}

# steps_usage JOB: the sum of what the agent says of the job's steps.
steps_usage() {
    values step.cpu.usage | awk -v job="$1." 'index($1, job) == 1 { sum += $2 } END { printf "%.0f", sum }'
}

# step_settle UID JOB STEP ACTION...: creates a step whose task does that work and then sleeps.
step_settle() {
    local said=$tmp/$2.$3.said
    rm -f "$said"
    step_create "${@:1:3}"
    step_start "${@:1:3}" "$workload" "${@:4}" report wait >"$said"
    wait_for 60 test -s "$said"
}

# step_end UID JOB STEP
step_end() {
    step_kill "$@"
    step_remove "$@"
}
