# shellcheck shell=bash
# Ledgers written by hand, and pcp jobs usage on them. Needs common.sh.
# shellcheck disable=SC2154  # top and tmp come from common.sh
# shellcheck source=qa/lib/fixture.sh
. "$top/qa/lib/fixture.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"

ledger=$tmp/ledger

# write_ledger [ROOT]: appends a record for each line of standard input, which is
#     HOST JOB START END [FIELD=VALUE]...
# JOB is an id, JOB.STEP or the kind of a mark. Times are in UTC, and may leave out the seconds or
# the time of day. A value is JSON, or else a string; "-" leaves the field out; cpu_h=2 is two
# hours of cpu_ns. A line of FIELD=VALUE alone sets them for the jobs that follow.
# shellcheck disable=SC2120  # the argument is optional
write_ledger() {
    "$python" -c '
import json, os, shlex, sys

def pairs(words):
    for name, value in (word.split("=", 1) for word in words):
        if name.endswith("_h"):
            name, value = name[:-1] + "ns", value if value == "-" else str(round(float(value) * 3.6e12))
        try:
            yield name, json.loads(value)
        except ValueError:
            yield name, value

defaults = dict(cluster="alpha", uid=1001, user="alice", attempt=1, complete=True)
for words in filter(None, (shlex.split(line, comments=True) for line in sys.stdin)):
    if "=" in words[0]:
        defaults.update(pairs(words))
        continue
    host, job = words[:2]
    start, end = (time + "0000-00-00T00:00:00.000Z"[len(time):] for time in words[2:4])
    record = dict(version=1, record_id="/".join((host, job, start)), host=host, start=start, end=end)
    if job.isalpha():
        record.update(type="mark", mark=job)
    else:
        record.update(defaults, type="step" if "." in job else "job")
        record.update(zip(("job", "step"), job.split(".")))
    record.update(pairs(words[4:]))
    folder = os.path.join(sys.argv[1], *end[:10].split("-"))
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, host + "-jobs.jsonl"), "a") as file:
        known = {name: value for name, value in record.items() if value != "-"}
        print(json.dumps(known, separators=",:"), file=file)
' "${1:-$ledger}" || fail "cannot write the ledger"
}

usage() {
    "$pcp_jobs" usage --ledger "$ledger" "$@"
}

# rows 'FIELD...' ARGUMENT...: these fields of each row of usage, without its messages.
rows() {
    local names
    read -ra names <<<"$1"
    echo "${*:2}${2+: }$1" | steady
    usage --format json "${@:2}" 2>>"$full" | "$python" -c '
import json, sys
for row in json.loads(sys.stdin.buffer.read().decode()):
    print(json.dumps(row))' | fields "${names[@]}" | sed 's/^/    /'
}

# Old ledgers have long been silent, which only one test is about.
without_silence() {
    grep -v ' delivered nothing after '
}

# warnings ARGUMENT...: the messages of usage, and its status.
warnings() {
    echo "\$ usage $*" | steady
    { usage "$@" >/dev/null; } 2>&1 | steady
    echo "status ${PIPESTATUS[0]}"
}
