#!/bin/bash
# Calls on the file server: files that usage opens, of 1,000 hosts and 30 days, and syncs for a job.
# small: BENCH_HOSTS=10 BENCH_DAYS=4 BENCH_JOBS=3
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/spool.sh
. "$top/qa/lib/spool.sh"
need_command strace

readonly HOSTS=${BENCH_HOSTS:-1000} DAYS=${BENCH_DAYS:-30} JOBS=${BENCH_JOBS:-20}
pcp_jobs=${BENCH_PCP_JOBS:-$top/build/pcp-jobs}
ledger=$tmp/ledger

# count_opens PERIOD: sets opens, of files and folders, and calls, all that take a path.
count_opens() {
    strace -f -o "$tmp/calls" -e %file "$pcp_jobs" usage --ledger "$ledger" --period "$1" \
        --by user --format json >"$tmp/output" 2>&1 || fail "usage failed: $(<"$tmp/output")"
    calls=$(grep -cF "\"$ledger" "$tmp/calls")
    opens=$(grep -F "\"$ledger" "$tmp/calls" | grep -c '^[0-9 ]*open')
}

# measure_usage LABEL PERIOD
measure_usage() {
    count_opens "$2"
    cmp -s "$tmp/output" "$tmp/unindexed-$2" || fail "the index has changed the answer"
    target "$1: opened" "$opens" files most $((HOSTS * DAYS / 5))
    figure "  all calls with a path" "$calls" calls
}

"$top/build/qa/make-ledger" --imported "$ledger" "$(date -u -d "-$((DAYS - 1)) days" +%F)" "$DAYS" \
    $((7 * HOSTS)) "$HOSTS" >>"$full" || fail "cannot write the ledger"
middle=$(date -u -d "-$((DAYS / 2)) days" +%F)
echo "usage of one day, in $DAYS days of $HOSTS hosts with $((7 * HOSTS)) jobs a day"
for period in "$middle" yesterday; do
    count_opens "$period"
    mv "$tmp/output" "$tmp/unindexed-$period"
done
figure "yesterday, before any day has an index" "$opens" files
printf '[record]\nspool = %s\n' "$ledger" >"$tmp/sweep.conf"
"$pcp_jobs" record --sweep -c "$tmp/sweep.conf" || fail "the sweep failed"
measure_usage yesterday yesterday
measure_usage "a day in the middle" "$middle"

# count_syncs FIRST_JOB LAST_JOB: sets syncs, those of the sweep that delivers them.
count_syncs() {
    local job index
    for ((job = $1; job <= $2; job++)); do
        end_job n1 "$job" 0
        index=$(echo "$spools"/n1/*/*/*/"$job"/n1)/start.index
        echo index >"$index"
    done
    strace -f -y -o "$tmp/calls" -e fsync,fdatasync,syncfs,sync,sync_file_range \
        "$pcp_jobs" record --sweep -c "$spools/n1.conf" || fail "the sweep failed"
    diff -r -x state -x .linux_cgroups "$spools/n1" "$central" >&2 || fail "not all was delivered"
    syncs=$(grep -cF "<$central" "$tmp/calls")
}

start_afresh
configure n1 "central = $central"
count_syncs 1 1
echo "syncs in the central folder, for archives of three files and their records"
count_syncs 2 2
target "a sweep with one job" "$syncs" syncs most 2
count_syncs 3 $((JOBS + 2))
target "a sweep with $JOBS, for each" "$syncs / $JOBS" syncs most 1.6
