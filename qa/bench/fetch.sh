#!/bin/bash
# A fetch through pmcd, against pmdaproc and against the bare reads.
# small: BENCH_JOBS=3 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# pmdaproc has no CPU or memory values on a hybrid host.
enter_rig legacy "$@"

grow_to "${BENCH_JOBS:-256}"
WITH_PMDAPROC=1 start_agent

echo "Eight CPU and memory metrics of $step_count steps"
compare_eight
target "pmdaproc / agent" "${elapsed_ms[2]} / ${elapsed_ms[0]}" times least 12
target "agent / bare pread" "${elapsed_ms[0]} / ${elapsed_ms[1]}" times most 1.15

echo "cpu.usage of $step_count steps"
compare 40 0 "$(by_agent step cpu.usage)" "$(by_pread step cpuacct.usage)" \
    "$(by_pmdaproc cpuacct.usage)"
show_times agent "bare pread of one file" pmdaproc
target "pmdaproc / agent" "${elapsed_ms[2]} / ${elapsed_ms[0]}" times least 25
