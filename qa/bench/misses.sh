#!/bin/bash
# How many short Slurm steps and jobs end read, recovered or missed, on an idle node and under load.
# small: BENCH_STEPS=20 BENCH_JOBS=4
# shellcheck source=qa/lib/common.sh
. "$(dirname "$0")/../lib/common.sh"
. "$top/qa/lib/rig.sh"
. "$top/qa/lib/pcp.sh"
. "$top/qa/lib/slurm.sh"
. "$top/qa/lib/query.sh"
. "$top/qa/lib/short_steps.sh"

readonly AT_ONCE=4 ROW='%-6s %-24s %7s %7s %10s %7s %8s\n'
steps=${BENCH_STEPS:-2000} jobs=${BENCH_JOBS:-100}

enter_rig "$(rig_best_mode)" "$@"
pmcd_start
slurm_start

all_ended() {
    ! values job.info.state | grep -qvE '^9000 | ended$'
}

run_short_jobs() {
    submit alice --array "1-$1%$AT_ONCE" --wrap "$workload burn 1"
    QA_POLL_S=1 slurm_idle $((60 + 2 * $1))
}

endings() {
    query agent.ended.{read,recovered,missed} | awk -F '\t' '{ count[$1] = $3 } END {
        print count["agent.ended.read"], count["agent.ended.recovered"], count["agent.ended.missed"] }'
}

# measure LOAD WHAT CMD...
measure() {
    local before after began=$SECONDS i counts=()
    read -ra before < <(endings)
    "${@:3}" >>"$full"
    wait_for 60 all_ended
    read -ra after < <(endings)
    for i in "${!after[@]}"; do counts+=($((after[i] - before[i]))); done
    # shellcheck disable=SC2059  # ROW is the format
    printf "$ROW" "$1" "$2" $((counts[0] + counts[1] + counts[2])) "${counts[@]}" $((SECONDS - began))
}

measure_both() {
    measure "$1" "$steps steps, $AT_ONCE at once" run_short_steps "$steps" "$AT_ONCE" burn 1
    measure "$1" "$jobs batch jobs" run_short_jobs "$jobs"
}

echo "A job ends three times over: itself, its batch step and its extern step."
# shellcheck disable=SC2059
printf "$ROW" load work endings read recovered missed seconds
measure_both idle
occupy_agent
measure fetch "$steps steps, $AT_ONCE at once" run_short_steps "$steps" "$AT_ONCE" burn 1
release_agent
job_remove 1002 9000
wait_for 60 value_is job.info.state 9000 ended
occupy_cpus
measure_both busy
