# shellcheck shell=bash
# Runs many short Slurm steps, and holds the archive against what their tasks say they used.
# Needs slurm.sh and query.sh; for the archive, also kernel.sh and archive.sh.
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

# run_short_steps COUNT AT_ONCE ACTION...: one job of alice's, which then sleeps. Prints its id.
# Each step leaves its task's output in her home, as JOB.STEP.said.
run_short_steps() {
    local job
    job=$(submit alice --cpus-per-task "$(nproc)" --wrap \
        "seq $1 | xargs -P $2 -I ONCE srun --overlap --output %j.%s.said $workload ${*:3}
        touch \$SLURM_JOB_ID.done; exec sleep 3600") || exit
    wait_for $((60 + 2 * $1)) test -e "/run/home/alice/$job.done"
    wait_for 60 numbered_steps_have_ended "$job"
    echo "$job"
}

numbered_steps_have_ended() {
    ! values step.info.state | grep "^$1\.[0-9]" | grep -v ' ended$'
}

# steps_own_reports JOB: "STEP NANOSECONDS", sorted for join.
steps_own_reports() {
    (cd /run/home/alice && grep -H . -- "$1".*.said) | sed 's/\.said:/ /' | sort -k 1,1
}

# archive_short_steps INTERVAL COUNT AT_ONCE MILLISECONDS: runs steps that compute for so long, under a
# pmlogger. Sets $job, and leaves lines of "STEP OWN_NS ARCHIVED_NS COMPLETE" in $tmp/steps.
# A step also pays for starting its task, and that cost has no fixed ceiling. What bounds the steps
# from above is their job's counter.
archive_short_steps() {
    archive_start "$1" step.cpu.usage step.info.complete job.info.state
    job=$(run_short_steps "$2" "$3" burn "$4" report) || exit
    between "the sum of the steps, which their job's counter must cover" "$(steps_usage "$job")" \
        1 "$(job_usage "$job")"
    scancel "$job"
    QA_POLL_S=0.5 wait_for 60 archive_has job.info.state "$job" ended
    archive_finish
    steps_own_reports "$job" | join -a 1 -e 0 -o auto - <(archive_finals step.cpu.usage) |
        join - <(archive_finals step.info.complete) >"$tmp/steps"
    keep_logs "$tmp/steps"
    echo "steps that ran: $(steps_own_reports "$job" | wc -l)"
    echo "in the archive: $(wc -l <"$tmp/steps")"
}

# count_steps AWK_CONDITION: over own, archived and complete.
count_steps() {
    awk "{ own = \$2; archived = \$3; complete = \$4 } $1 { n++ } END { print n + 0 }" "$tmp/steps"
}

# Of steps whose removal awaited the agent.
judge_awaited_steps() {
    echo "with their whole CPU time: $(count_steps 'archived >= own')"
    echo "marked complete: $(count_steps complete)"
}

# Of steps that raced the agent: any may be missed, but then it must say so.
judge_raced_steps() {
    query agent.ended.{read,recovered,missed} >>"$full"
    echo "marked complete, but short of their task's CPU time: $(count_steps 'complete && archived < own')"
    echo "marked incomplete, less those that the agent counts as missed: $((
        $(show {job,step}.info.complete | grep -F "[$job" | grep -c ' 0$') - $(value agent.ended.missed)))"
    echo "endings counted: $(query agent.ended.{read,recovered,missed} | awk '{ n += $2 } END { print n }')"
}
