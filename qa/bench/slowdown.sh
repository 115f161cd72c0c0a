#!/bin/bash
# How much longer a job takes while the agent is on, and logged every second.
# small: BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"

# On v2 the agent keeps perf counters on the job, which the kernel tends at each context switch.
if (($# == 0)); then
    "$0" legacy && "$0" unified
    exit
fi
enter_rig "$1" "$@"

readonly STEP=("$ALICE" 1 0) ROUNDS=${BENCH_ROUNDS:-15}
declare -rA LOADS=([compute-bound]='spin 200' [context-switch-bound]='switch 80000')

is_measured() {
    local origin=cpuacct
    [[ $QA_RIG == legacy ]] || origin=perf
    value_is job.percpu.source 1 "$origin" && value_is step.percpu.source 1.0 "$origin"
}

# time_load NAME: from inside the step, since joining a cgroup can take many milliseconds.
time_load() {
    # shellcheck disable=SC2016,SC2086  # for the inner shell; a load is several words
    step_run "${STEP[@]}" bash -c 'TIMEFORMAT=%R; time "$@"' - \
        "$workload" pin "$cpu" ${LOADS[$1]} 2>&1
}

# run_loads on|off
run_loads() {
    local name
    if [[ $1 == on ]]; then
        start_agent
        wait_for 10 is_measured
        log_everything 1
    fi
    for name in "${!LOADS[@]}"; do
        time_load "$name" >>"$tmp/$name.$1" || fail "the $name job failed"
    done
    logger_stop
    pmcd_stop
}

# Both ends of a switch share one CPU, or waking the other would swamp what is measured.
cpu=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)
step_create "${STEP[@]}"
step_start "${STEP[@]}" "$workload" wait
for ((round = 0; round < ROUNDS; round++)); do
    if ((round % 2)); then order=(on off); else order=(off on); fi
    for state in "${order[@]}"; do run_loads "$state"; done
done

echo "Slowdown of a job on a $QA_RIG node, over $ROUNDS pairs of runs"
for name in compute-bound context-switch-bound; do
    paste "$tmp/$name".{on,off} | awk '{ print 100 * ($1 / $2 - 1) }' | sort -g >"$tmp/percents"
    spread=$(printf '%+.1f to %+.1f' "$(head -n 1 "$tmp/percents")" "$(tail -n 1 "$tmp/percents")")
    off_s=$(median <"$tmp/$name.off")
    figure "$name" "$(median <"$tmp/percents")" % "($spread; $off_s s with the agent off)"
done
