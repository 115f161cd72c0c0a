#!/bin/bash
# The time to a text report: in a year of the ledger, of 64 nodes, 10,000 steps, and a node's day.
# small: BENCH_JOBS=2 BENCH_STEPS=20 BENCH_DAYS=3 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/report.sh
. "$top/qa/lib/report.sh"

# A whole year takes 7.5 GB of disk, and as much memory to stay cached.
readonly DAYS=${BENCH_DAYS:-365} JOBS_PER_DAY=7000
readonly NODES=${BENCH_JOBS:-64} STEPS=${BENCH_STEPS:-10000}
readonly LENGTH_S=$((NODES * 72 * 3600 / 64)) RUN_FIELDS=(cpu_ns="$S" oom_kills=0
    memory_{needed_peak,peak,limit}_bytes="$GIB" io_{read,write}_bytes=0 cpu_{user,system}_ns="$S")

# measure EXPECTED ARGUMENT...: sets median_ms. What is printed must have a line with EXPECTED.
measure() {
    local round began
    for ((round = 0; round < ${BENCH_ROUNDS:-5}; round++)); do
        began=$EPOCHREALTIME
        "$top/build/pcp-jobs" report "${@:2}" >"$tmp/text" 2>&1
        calculate "1000 * ($EPOCHREALTIME - $began)"
        echo
        grep -q "$1" "$tmp/text" || fail "no \"$1\" in: $(<"$tmp/text")"
    done >"$tmp/times"
    median_ms=$(median <"$tmp/times")
}

# find_in_year LABEL JOB EXPECTED: as on a login node, which has no spool and no agent.
find_in_year() {
    measure "$3" -c "$tmp/login.conf" "$2"
    target "$1" "$median_ms" ms most 1000
}

# job_lines JOB: for make_archive.
job_lines() {
    local leaf
    printf '%s\n' "set job.info.id[$1] $1" "set job.info.start[$1] @0" "set job.info.state[$1] running" \
        "set job.cpu.count[$1] 4" "set job.cpu.usage_percpu[$1] 0:1,1:1,2:1,3:1"
    for leaf in cpu.{usage,user,system} memory.{usage,peak,needed,needed_peak} fs.{read,write}_bytes; do
        echo "rate job.${leaf}[$1] 1e9"
    done
}

make_archive "$ledger/archives/job" node1 <<END
$(job_lines 1)
write @0
write @$LENGTH_S 10
END
for ((n = 1; n <= NODES; n++)); do
    record "node$n" 1 0 "$LENGTH_S" nodes="$NODES" 'archive="archives/job"' "${RUN_FIELDS[@]}"
done
echo "$NODES nodes, each with an archive of $((LENGTH_S / 10)) samples"
measure "$NODES nodes" --ledger "$ledger" 1
target "text report" "$median_ms" ms most 1000

record one 2 0 3600 "${RUN_FIELDS[@]}"
step_record one 2 STEP 20 30 "${RUN_FIELDS[@]}"
awk -v steps="$STEPS" '!/STEP/ { print; next }
    { for (i = 0; i < steps; i++) { line = $0; gsub(/STEP/, i, line); print line } }' \
    "$ledger/2026/03/01/one-jobs.jsonl" >"$tmp/steps" && mv "$tmp/steps" "$ledger/2026/03/01/one-jobs.jsonl"
echo "$STEPS steps"
measure "and $((STEPS - 9)) more" --ledger "$ledger" 2
target "text report" "$median_ms" ms most 1000

{
    for ((n = 1; n <= NODES / 2; n++)); do
        job_lines "$n"
    done
    printf 'write @%s\n' 0 '86400 10'
} | make_archive "$tmp/day" node1
echo "One of $((NODES / 2)) jobs, from a node's archive of 8640 samples"
measure "running for 24 h" -a "$tmp/day" 1
figure "text report" "$median_ms" ms

year=$tmp/year last=$((DAYS * JOBS_PER_DAY))
"$top/build/qa/make-ledger" "$year" "$(date -u -d "-$((DAYS - 1)) days" +%F)" "$DAYS" "$JOBS_PER_DAY" \
    300 >>"$full" || fail "cannot write the ledger"
printf '[record]\nspool = %s\n' "$year" >"$tmp/sweep.conf"
printf '[record]\nspool = %s\ncentral = %s\n' "$tmp/none" "$year" >"$tmp/login.conf"
echo "$DAYS days of $JOBS_PER_DAY jobs on 300 nodes, in the page cache"
began=$EPOCHREALTIME
"$top/build/pcp-jobs" record --sweep -c "$tmp/sweep.conf" || fail "the sweep failed"
figure "a sweep's index of one day" "1000 * ($EPOCHREALTIME - $began) / $DAYS" ms
# The worst hour is the first after midnight, when yesterday has no index either.
rm -f "$year/$(date -u -d yesterday +%Y/%m/%d)/jobs.index"
find_in_year "the newest job" "$last" "^Job $last:"
find_in_year "the oldest job" 5 '^Job 5:'
find_in_year "an id that does not exist" 999999999 'there is no job'
find_in_year "an array's, that does not exist" 1_1 'there is no job'
