#!/bin/bash
# How many spikes of memory reach memory.needed_peak with no client, by their length.
# small: BENCH_JOBS=1 BENCH_LENGTHS=500
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
enter_rig legacy "$@"

readonly JOBS=${BENCH_JOBS:-10} SPIKE_MIB=32 LIMIT_MIB=64 PROMISED_MS=3000
read -ra LENGTHS_MS <<<"${BENCH_LENGTHS:-250 500 1000 $PROMISED_MS}"
job=0

# start_job plain|full MILLISECONDS: the spike comes once the step is past its first seconds.
start_job() {
    local fill=()
    step_create "$ALICE" $((++job)) 0
    if [[ $1 == full ]]; then
        echo "${LIMIT_MIB}M" >"$(job_dir memory "$ALICE" "$job")/memory.limit_in_bytes"
        fill=(write "$tmp/cache/$job" $((LIMIT_MIB + 8)))
    fi
    step_start "$ALICE" "$job" 0 "$workload" "${fill[@]}" sleep $((5000 + RANDOM % 1000)) \
        alloc "$SPIKE_MIB" sleep "$2" free sleep 1000
}

# measure plain|full MILLISECONDS
measure() {
    local first=$((job + 1)) pid pids=() caught
    while ((${#pids[@]} < JOBS)); do
        start_job "$@"
        pids+=("$step_pid")
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || fail "a job failed: is $tmp on a disk?"
    done
    caught=$(values job.memory.needed_peak |
        awk -v first="$first" -v spike=$((SPIKE_MIB << 20)) '$1 >= first && $2 >= spike' | wc -l)
    if (($2 >= PROMISED_MS)); then
        target "spikes of $2 ms" "100 * $caught / $JOBS" % least 100
    else
        figure "spikes of $2 ms" "100 * $caught / $JOBS" %
    fi
    for ((; first <= job; first++)); do job_remove "$ALICE" "$first"; done
    rm -f "$tmp"/cache/*
}

install -d -o "$ALICE" "$tmp/cache"
start_agent
echo "Caught, in $JOBS jobs with no limit"
for length in "${LENGTHS_MS[@]}"; do measure plain "$length"; done
echo "Caught, in $JOBS jobs whose cache has filled their limit"
for length in "${LENGTHS_MS[@]}"; do measure full "$length"; done
