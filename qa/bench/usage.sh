#!/bin/bash
# pcp jobs usage over a year of 7,000 jobs a day, on two CPUs, with the files in the page cache.
# small: BENCH_DAYS=1 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
pcp_private_env

# A whole year takes 7.5 GB of disk, and as much memory to stay cached.
days=${BENCH_DAYS:-365}
ledger=$tmp/ledger
read -r jobs runs steps bytes cpu_s < <("$top/build/qa/make-ledger" "$ledger" 2025-01-01 \
    "$days" 7000 300) || fail "cannot write the ledger"
sync -f "$ledger"

timed() {
    timed_jobs usage --ledger "$ledger" "$@"
}

measure() {
    local round column results=()
    echo "usage $*"
    for ((round = 0; round < ${BENCH_ROUNDS:-3}; round++)); do
        timed "$@" || fail "usage $* failed"
    done >"$tmp/times"
    for column in 1 2 3; do
        results+=("$(cut -d ' ' -f "$column" "$tmp/times" | median)")
    done
    target time "${results[0]}" s most "$(calculate "10 * $days / 365" | sed 's/\.\?0*$//')"
    figure "CPU time" "${results[1]}" s
    target "peak memory" "${results[2]}" MB most 256
}

echo "$days days: $jobs jobs in $runs records, with $steps steps; $((bytes / 1000000)) MB"
timed --by none --format json >/dev/null
grep -q "\"jobs\":$jobs,.*\"cpu_ns\":${cpu_s}[0-9]\{9\}," "$tmp/output" ||
    fail "the totals are not what was written: $(cat "$tmp/output")"
measure --by user
measure --by program
measure --by day,account --timezone Europe/Berlin --format csv
measure --format html

echo "a week of it, read by the scanner and by jansson"
mkdir -p "$tmp/week/2025/01"
cp -r "$ledger"/2025/01/0[1-7] "$tmp/week/2025/01"
ledger=$tmp/week
read -r _ scanned_s _ < <(timed --format json) || fail "usage failed"
mv "$tmp/output" "$tmp/scanned"
# A space is enough to leave a line to jansson.
sed -i 's/^{/{ /' "$ledger"/*/*/*/*
read -r _ parsed_s _ < <(timed --format json) || fail "usage failed"
cmp -s "$tmp/output" "$tmp/scanned" || fail "the two give different totals"
figure "CPU time with the scanner" "$scanned_s" s
figure "CPU time with jansson alone" "$parsed_s" s
