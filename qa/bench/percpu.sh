#!/bin/bash
# The error in per-CPU time on cgroup v2, for 0.6 s on one CPU and 1.4 s on another between fetches.
# small: BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
. "$top/qa/lib/percpu.sh"
need_two_cpus
enter_rig unified "$@"

readonly ROUNDS=${BENCH_ROUNDS:-9} SECOND_MS=1400

# The time that a hypervisor has kept from all CPUs since boot. perf counts it, and cpu.usage does not.
stolen_ms() {
    awk -v ticks="$(getconf CLK_TCK)" '$1 == "cpu" { printf "%.0f", $9 * 1000 / ticks }' /proc/stat
}

start_agent
taskset -pc "${first_cpu:?}" $$ >>"$full"
stolen_before_ms=$(stolen_ms)
for ((job = 1; job <= ROUNDS; job++)); do
    step_create "$ALICE" "$job" 0
    step_run "$ALICE" "$job" 0 "$workload" burn 600 pin "${second_cpu:?}" burn "$SECOND_MS"
    take_in_events
    job_remove "$ALICE" "$job"
    total_ns=$(value step.cpu.usage "$job.0")
    second_ns=$(value step.percpu.usage "$job.0::cpu$second_cpu")
    [[ $second_ns ]] || fail "step $job.0 has no per-CPU time"
    # What one CPU has too much the other lacks, and for the first that is the larger part.
    error=$(calculate "100 * ($second_ns - $SECOND_MS * 1e6) / ($total_ns - $SECOND_MS * 1e6)")
    echo "${error#-}" >>"$tmp/errors"
done

echo "The error in the 0.6 s, over $ROUNDS steps"
figure median "$(median <"$tmp/errors")" %
target largest "$(sort -g "$tmp/errors" | tail -n 1)" % most 3
figure "stolen by a hypervisor meanwhile" "$(stolen_ms) - $stolen_before_ms" ms
