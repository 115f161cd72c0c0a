#!/bin/bash
# One user's week, an array of 10,000, and usage, in an imported year of 7,000 jobs a day.
# small: BENCH_DAYS=9 BENCH_JOBS=20 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"

# A whole year takes 9 GB of disk, and as much memory to stay cached.
readonly DAYS=${BENCH_DAYS:-365} ELEMENTS=${BENCH_JOBS:-10000} PER_DAY=7000
ledger=$tmp/ledger

day_ago() {
    date -u -d "-$1 days" "+${2:-%F}"
}

# measure LABEL SECONDS EXPECTED ARGUMENT...: what is printed must have a line with EXPECTED.
measure() {
    local round
    timed_jobs "${@:4}" >/dev/null
    for ((round = 0; round < ${BENCH_ROUNDS:-5}; round++)); do
        timed_jobs "${@:4}" || fail "$4 failed"
        grep -q "$3" "$tmp/output" || fail "no \"$3\" in: $(head "$tmp/output")"
    done >"$tmp/times"
    target "$1" "$(cut -d ' ' -f 1 "$tmp/times" | median)" s most "$2"
}

"$top/build/qa/make-ledger" --imported "$ledger" "$(day_ago "$DAYS")" "$DAYS" $PER_DAY 300 >>"$full" ||
    fail "cannot write the ledger"

# The jobs of two days become the elements of an array, whose own id is that of the last.
first=$(((DAYS - 4) * PER_DAY + 1))
array=$((first + ELEMENTS - 1))
"$python" - "$first" "$array" "$ledger"/{"$(day_ago 4 %Y/%m/%d)","$(day_ago 3 %Y/%m/%d)"}/*.jsonl <<'END'
import json, sys
first, last = map(int, sys.argv[1:3])
for path in sys.argv[3:]:
    with open(path) as file:
        records = list(map(json.loads, file))
    for record in records:
        if first <= int(record.get("job", 0)) <= last:
            record.update(uid=2999, user="user999")
            if record["type"] != "step":
                record["array"] = f"{last}_{int(record['job']) - first}"
    with open(path, "w") as file:
        file.writelines(json.dumps(record, separators=",:") + "\n" for record in records)
END
printf '[record]\nspool = %s\n' "$ledger" >"$tmp/sweep.conf"
"$top/build/pcp-jobs" record --sweep -c "$tmp/sweep.conf" || fail "the sweep failed"
sync -f "$ledger"

echo "$DAYS days of $PER_DAY jobs on 300 nodes, with the scheduler's records, in the page cache"
measure "the busiest user's last week" 1 completed list --ledger "$ledger" -u user000
measure "their first week" 1 completed list --ledger "$ledger" -u user000 \
    --since "$(day_ago "$DAYS")" --until "$(day_ago $((DAYS - 7)))"
measure "a week in the middle" 1 completed list --ledger "$ledger" -u user000 \
    --since "$(day_ago $((DAYS / 2 + 4)))" --until "$(day_ago $((DAYS / 2 - 3)))"
measure "report of an array of $ELEMENTS" 2 "^State *$(LC_ALL=C sed 's/...$/,&/; s/^,//' <<<"$ELEMENTS") elements" \
    report --ledger "$ledger" "$array"
measure "usage --by account" 10 ^TOTAL usage --ledger "$ledger" --by account
target "its peak memory" "$(cut -d ' ' -f 3 "$tmp/times" | median)" MB most 256
