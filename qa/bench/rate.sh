#!/bin/bash
# The agent's CPU time when it is fetched 100 times a second, against the bare reads'.
# small: BENCH_JOBS=3 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
enter_rig legacy "$@"

# measure TITLE AGENT BARE
measure() {
    echo "$1 of $job_count jobs, 100 times a second"
    compare 7 100 "$2" "$3"
    figure agent "100 * ${cpu_ms[0]} / ${elapsed_ms[0]}" % "of a core"
    figure "bare pread" "100 * ${cpu_ms[1]} / ${elapsed_ms[1]}" % "of a core"
    target "agent / bare pread" "${cpu_ms[0]} / ${cpu_ms[1]}" times most 1.5
}

grow_to "${BENCH_JOBS:-32}"
start_agent
measure "cpu.usage and memory.usage" "$(by_agent job cpu.usage memory.usage)" \
    "$(by_pread job cpuacct.usage memory.usage_in_bytes)"
measure "Eight CPU and memory metrics" "$(by_agent job "${EIGHT_LEAVES[@]}")" \
    "$(by_pread job "${SIX_FILES[@]}")"
