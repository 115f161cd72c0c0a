#!/bin/bash
# The time and size of the HTML report of a 72-hour job on 64 nodes, and whether a spike survives.
# small: BENCH_HOURS=1 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/simulation.sh
. "$top/qa/lib/simulation.sh"
need_command python3 chromium
pcp_private_env

readonly HOURS=${BENCH_HOURS:-72} NODES=${BENCH_NODES:-64} CORES=64 STEPS=24 GPUS=4
ledger=$tmp/ledger page=$tmp/page.html

simulate_job "$ledger" "$NODES" 2 "$HOURS" "$CORES" "$STEPS" "$GPUS"
echo "$HOURS hours at 10 s on $NODES nodes, each with $CORES CPUs and $GPUS GPUs:" \
    "$(du -shl "$ledger" | cut -f 1) of archives, in the page cache"

TIMEFORMAT='%R %U %S'
for ((round = 0; round < ${BENCH_ROUNDS:-3}; round++)); do
    { time "$top/build/pcp-jobs" report --ledger "$ledger" 4711 --format html >"$page" \
        2>"$tmp/messages"; } 2>>"$tmp/times" || fail "$(<"$tmp/messages")"
    [[ ! -s $tmp/messages ]] || fail "$(<"$tmp/messages")"
done
target "writing the page" "$(cut -d ' ' -f 1 "$tmp/times" | median)" s most 10
figure "its CPU time" "$(awk '{ print $2 + $3 }' "$tmp/times" | median)" s
target "its size" "$(stat -c %s "$page") / 1e6" MB most 5

PYTHONPATH=$top/qa/lib python3 -B - "$page" >"$tmp/seen" <<'END' || fail "Chromium failed"
import sys
from browser import Browser

with Browser() as browser:
    browser.open(sys.argv[1])
    drawn_ms = browser.ask("performance.getEntriesByType('navigation')[0].loadEventEnd")
    of_all = browser.highest("I/O", "all writes")
    browser.choose("node1")
    print(drawn_ms, min(of_all, browser.highest("I/O", "all writes")))
    sys.exit("\n".join(browser.complaints()) or None)
END
read -r drawn_ms spike <"$tmp/seen"
figure "drawing it in Chromium" "$drawn_ms / 1000" s
target "one sample of 50 GiB/s is drawn as" "$spike / 2 ^ 30" GiB/s least 49.9
