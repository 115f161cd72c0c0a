#!/bin/bash
# How long other clients of pmcd wait while the recorder samples a very crowded node.
# small: BENCH_JOBS=3 BENCH_INTERVAL=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/record.sh
. "$top/qa/lib/record.sh"
enter_rig legacy "$@"

readonly INTERVAL_S=${BENCH_INTERVAL:-10} INTERVALS=6
pcp_jobs=$top/build/pcp-jobs

# time_other_client: prints the seconds that each of its fetches takes, until it is stopped.
time_other_client() {
    local start_s
    while [[ ! -e $tmp/enough ]]; do
        start_s=$EPOCHREALTIME
        pminfo -h "$pmcd_host" -f pmcd.numclients >/dev/null || echo 1000
        calculate "$EPOCHREALTIME - $start_s" && echo
        sleep 0.05
    done
}

ONLY_STEP_0_RUNS=1 grow_to "${BENCH_JOBS:-2560}"
WITH_PMDALINUX=1 start_agent
wait_for 60 has_scanned
time_other_client >"$tmp/waits" &
client=$!
recorder_launch -t "$INTERVAL_S"
stir_for $((INTERVALS * INTERVAL_S))
touch "$tmp/enough"
wait "$client"

echo "$job_count jobs and $step_count steps, recorded each $INTERVAL_S s"
target "longest wait of another client" "$(sort -g "$tmp/waits" | tail -n 1)" s most 1
target "instances left without values" "$(value agent.limits.fetch_time)" "" most 0
figure "agent's time on fetches, a sample" "$(value agent.fetch.time) / 1e9 / $INTERVALS" s
(($(value agent.limits.descriptors) == 0)) ||
    echo "  The agent was short of descriptors, with $(ulimit -n) allowed."
(($(grep -c '"cpu_ns"' "$spool/state/recorder/checkpoint.jsonl") == job_count + step_count)) ||
    fail "the recorder lacks some jobs or steps"
recorder_kill
