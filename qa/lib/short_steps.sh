# shellcheck shell=bash
# Runs many short Slurm steps, and holds the archive against what their tasks say they used.
# Needs slurm.sh and archive.sh.
# shellcheck disable=SC2154  # tmp, full and workload come from common.sh, and pmcd_host from pcp.sh

# occupy_cpus: an endless computation on every CPU, until the test ends.
occupy_cpus() {
    local i
    for ((i = $(nproc); i > 0; i--)); do
        "$workload" burn 4000000 &
        on_exit "stop_process $!"
        disown
    done
}

# occupy_agent: a job 9000 of 600 steps, and fetches of every step and group until release_agent.
occupy_agent() {
    steps_create 1002 9000 600
    while pminfo -h "$pmcd_host" -b 1000 -f linux_cgroups.{step,group} >/dev/null; do :; done &
    fetcher=$!
    on_exit "process_gone $fetcher || stop_process $fetcher"
    disown
}

release_agent() {
    process_gone "$fetcher" && fail "a large fetch failed"
    stop_process "$fetcher"
}

# run_short_steps COUNT AT_ONCE ACTION...: one job of alice's. Prints its id.
# Each step leaves its task's output in her home, as JOB.STEP.said.
run_short_steps() {
    submit alice --cpus-per-task "$(nproc)" --wrap \
        "seq $1 | xargs -P $2 -I ONCE srun --overlap --output %j.%s.said $workload ${*:3}"
    QA_POLL_S=1 slurm_idle $((60 + 2 * $1))
}

# "STEP NANOSECONDS", sorted for join.
steps_own_reports() {
    (cd /run/home/alice && grep -H . -- *.said) | sed 's/\.said:/ /' | sort -k 1,1
}

# judge_short_steps: a step also pays for starting its task, which the task's own report lacks.
# Under emulation that cost has no ceiling.
judge_short_steps() {
    steps_own_reports | join - <(archive_finals step.cpu.usage) |
        join -a 1 - <(archive_finals step.info.complete) | tee -a "$full" |
        awk -v startup_ns=100000000 -v emulated="${QA_GUEST-}" '
            { recorded++ }
            $3 >= $2 && (emulated || $3 <= $2 + startup_ns) { whole++ }
            $4 == 1 { complete++ }
            END {
                printf "in the archive: %d\n", recorded
                printf "with their whole CPU time: %d\n", whole
                printf "marked complete: %d\n", complete
            }'
}

# archive_short_steps COUNT AT_ONCE: steps of 200 ms, under a pmlogger that samples each 10 s.
archive_short_steps() {
    local job
    archive_start 10 {job,step}.cpu.usage step.info.complete job.info.state
    job=$(run_short_steps "$1" "$2" burn 200 report) || exit
    QA_POLL_S=0.5 wait_for 60 archive_has job.info.state "$job" ended
    archive_finish
    echo "steps that ran: $(steps_own_reports | wc -l)"
    judge_short_steps
}
