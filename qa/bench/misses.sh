#!/bin/bash
# How many short Slurm steps and jobs end read, recovered or missed, on an idle node and under load.
# small: BENCH_STEPS=20 BENCH_JOBS=4
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
. "$top/qa/lib/slurm.sh"
. "$top/qa/lib/short_steps.sh"

readonly AT_ONCE=4 STEPS=${BENCH_STEPS:-2000} JOBS=${BENCH_JOBS:-100}

enter_rig "$(rig_best_mode)" "$@"
pmcd_start
slurm_start

all_ended() {
    ! values job.info.state | grep -qvE '^9000 | ended$'
}

# run_steps COUNT AT_ONCE MILLISECONDS
run_steps() {
    local job
    job=$(run_short_steps "$1" "$2" burn "$3") || exit
    scancel "$job"
}

run_short_jobs() {
    submit alice --array "1-$JOBS%$AT_ONCE" --wrap "$workload burn 1"
    QA_POLL_S=1 slurm_idle $((60 + 2 * JOBS))
}

run_killed_jobs() {
    local i job
    for ((i = 0; i < JOBS; i++)); do
        job=$(submit alice --wrap "srun $workload report wait >\$SLURM_JOB_ID.began") || exit
        wait_for 60 test -s "/run/home/alice/$job.began"
        scancel --signal KILL --full "$job"
    done
    slurm_idle
}

endings() {
    echo "$(value agent.ended.read) $(value agent.ended.recovered) $(value agent.ended.missed)"
}

# measure WHAT MOST_MISSED_IN_1000 CMD...: the target may be "none".
measure() {
    local before after were_read recovered missed total
    read -ra before < <(endings)
    "${@:3}" >>"$full"
    wait_for 60 all_ended
    read -ra after < <(endings)
    were_read=$((after[0] - before[0])) recovered=$((after[1] - before[1])) missed=$((after[2] - before[2]))
    total=$((were_read + recovered + missed))
    echo "$1: of $total endings, $were_read read, $recovered recovered, $missed missed"
    if [[ $2 == none ]]; then
        figure missed "1000 * $missed / $total" /1000
    else
        target missed "1000 * $missed / $total" /1000 most "$2"
    fi
}

# measure_all LOAD
measure_all() {
    measure "$1, steps of 200 ms" 0 run_steps $((STEPS / 10)) "$AT_ONCE" 200
    measure "$1, steps of 1 ms" 1 run_steps "$STEPS" "$AT_ONCE" 1
    measure "$1, batch jobs of 1 ms" 1 run_short_jobs
    measure "$1, jobs killed with all their steps" 1 run_killed_jobs
}

echo "A job ends three times over: itself, its batch step and its extern step."
measure_all Idle
occupy_agent
measure "Large fetches, steps of 30 ms, one at a time" 0 run_steps $((STEPS / 10)) 1 30
measure "Large fetches, steps of 1 ms" none run_steps "$STEPS" "$AT_ONCE" 1
release_agent
job_remove 1002 9000
wait_for 60 value_is job.info.state 9000 ended
occupy_cpus
measure_all "Every CPU busy"
