# shellcheck shell=bash
# A made-up database for pcp jobs to ask, through fake_sacct.py. Needs common.sh and jobs.sh.
# shellcheck disable=SC2154  # top and tmp come from common.sh, python from jobs.sh

export FAKE_DB=$tmp/database
: >"$FAKE_DB"
mkdir "$tmp/bin"
# Under faketime, it would find the same clock and start slowly.
printf '#!/bin/sh\nLD_PRELOAD= exec %q -IS %q "$@"\n' "$python" "$top/qa/lib/fake_sacct.py" >"$tmp/bin/sacct"
chmod +x "$tmp/bin/sacct"
PATH=$tmp/bin:$PATH

# sacct_rows: appends a row for each line of standard input, which is
#     RAW_ID START END [COLUMN=VALUE]...
# Times are in UTC, and may leave out the seconds. A value may have Python's escapes.
sacct_rows() {
    "$python" -c '
import json, shlex, sys
whole = lambda time: time + "0000-00-00T00:00:00"[len(time):] if time[0].isdigit() else time
for words in filter(None, (shlex.split(line, comments=True) for line in sys.stdin)):
    row = dict(zip(("JobIDRaw", "Start", "End"), words))
    row.update(word.encode().decode("unicode_escape").split("=", 1) for word in words[3:])
    print(json.dumps({name: whole(value) if name in ("Submit", "Start", "End") else value
                      for name, value in row.items()}))' >>"$FAKE_DB" || fail "cannot write the rows"
}

# sacct_fault [KIND [NUMBER]]: see apply_fault. With no kind, it works again.
# shellcheck disable=SC2120  # the arguments are optional
sacct_fault() {
    echo "${*:-none}" >"$FAKE_DB.fault"
}

# Prints the queries since it was last called.
sacct_queries() {
    cat "$FAKE_DB.log" && : >"$FAKE_DB.log"
}

# at TIME COMMAND...: runs it with the clock started at that time, in UTC.
at() {
    ASAN_OPTIONS=verify_asan_link_order=0 DONT_FAKE_MONOTONIC=1 faketime "$1 UTC" "${@:2}"
}
