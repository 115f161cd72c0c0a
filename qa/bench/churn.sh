#!/bin/bash
# A million steps through the table and pmdaCache: memory, descriptors and fetch time.
# small: BENCH_STEPS=1000
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
enter_rig legacy "$@"

readonly STEPS=${BENCH_STEPS:-1000000} STEPS_PER_JOB=10 REPORTS=10 DEFAULT_LINGER_S=150

# at REPORT COLUMN
at() {
    awk -v row=$(($1 + 2)) -v name="$2" \
        'NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i } NR == row { print $column[name] }' \
        "$tmp/rows"
}

echo "$STEPS steps, $STEPS_PER_JOB to a job; the fetch is of cpu.usage"
set -o pipefail
churn "$STEPS" "$STEPS_PER_JOB" $((STEPS / REPORTS)) "$DEFAULT_LINGER_S" | tee "$tmp/rows" || exit

# In the first half, the lingering instances and the history of names fill up to their caps.
half=$((REPORTS / 2))
echo "Over the second half"
figure "growth of the heap" \
    "($(at $REPORTS heap_KiB) - $(at $half heap_KiB)) * 1024 / ($STEPS / 2)" bytes "a step"
figure "growth of resident memory" \
    "($(at $REPORTS resident_KiB) - $(at $half resident_KiB)) * 1024 / 1e6" MB
target "descriptors gained" "$(at $REPORTS descriptors) - $(at $half descriptors)" "" most 0
target "fetch time, last / first" "$(at $REPORTS fetch_ms) / $(at $half fetch_ms)" times most 1.25
