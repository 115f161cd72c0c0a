#!/bin/bash
# How the time to start and to fetch grows with the number of jobs.
# small: BENCH_SIZES=2 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
enter_rig legacy "$@"

# The low numbers, which compare leaves to libpcp.
readonly SPARE_FILES=1024

# From the start of pmcd until the agent has answered with every step.
time_start() {
    local start_s=$EPOCHREALTIME listed
    start_agent
    wait_for 60 has_scanned
    listed=$(instances step | wc -l)
    figure "start of pmcd and the agent" "$EPOCHREALTIME - $start_s" s \
        "($(printf %.2f "$(calculate "$(value agent.cpu) / 1e9")") s of the agent's CPU time)"
    ((listed == step_count)) || fail "the first fetch had $listed of $step_count steps"
}

per_step() {
    figure "$1" "1000 * $2 / $step_count" us "a step ($(printf %.2f "$2") ms in all)"
}

# time_fetch LABEL "LEAF..." FILE...
time_fetch() {
    local leaves contenders
    read -ra leaves <<<"$2"
    contenders=("$(by_agent step "${leaves[@]}")")
    ((step_count * ($# - 2) + SPARE_FILES > $(ulimit -n))) ||
        contenders+=("$(by_pread step "${@:3}")")
    compare 15 0 "${contenders[@]}"
    per_step "$1" "${elapsed_ms[0]}"
    if ((${#contenders[@]} == 2)); then
        per_step "  bare pread" "${elapsed_ms[1]}"
    else
        echo "    bare pread: needs more than the $(ulimit -n) open files allowed"
    fi
}

for jobs in ${BENCH_SIZES:-32 256 2560}; do
    grow_to "$jobs"
    echo "$job_count jobs, $step_count steps"
    time_start
    time_fetch "eight CPU and memory metrics" "${EIGHT_LEAVES[*]}" "${SIX_FILES[@]}"
    time_fetch cpu.usage cpu.usage cpuacct.usage
    figure "resident memory" "$(value agent.resident) / 1e6" MB
    (($(value agent.limits.descriptors) == 0)) ||
        echo "  The agent was short of descriptors, with $(ulimit -n) allowed."
    pmcd_stop
done
