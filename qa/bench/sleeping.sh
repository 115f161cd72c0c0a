#!/bin/bash
# Jobs whose extern and batch steps sleep while step 0 runs: a fetch, and the agent with no client.
# small: BENCH_JOBS=3 BENCH_ROUNDS=1 BENCH_SECONDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
enter_rig legacy "$@"

# In two minutes the agent does each of its periodic chores.
readonly SECONDS_ALONE=${BENCH_SECONDS:-120}

ONLY_STEP_0_RUNS=1 grow_to "${BENCH_JOBS:-256}"
WITH_PMDAPROC=1 start_agent
stir_for $((SECONDS_ALONE / 6))
cpu_before_ns=$(value agent.cpu) start_s=$EPOCHREALTIME
stir_for "$SECONDS_ALONE"
alone_ms=$(calculate "($(value agent.cpu) - $cpu_before_ns) / 1e6 * 30 / ($EPOCHREALTIME - $start_s)")

echo "Eight CPU and memory metrics of $step_count steps, of which $job_count run"
compare_eight
target "pmdaproc / agent" "${elapsed_ms[2]} / ${elapsed_ms[0]}" times least 20
target "agent / bare pread" "${elapsed_ms[0]} / ${elapsed_ms[1]}" times most 0.7

echo "The agent with no client"
figure "its CPU time in 30 s" "$alone_ms" ms
target "that / one round of bare pread" "$alone_ms / ${elapsed_ms[1]}" times most 2.5
