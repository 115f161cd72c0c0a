# shellcheck shell=bash
# Ledgers and archives with chosen values, for pcp jobs report. Needs common.sh, pcp.sh and jobs.sh.
# Times are seconds after 2026-03-01 00:00 UTC.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh and jobs.sh, or are for the tests

readonly ORIGIN=1772323200 S=1000000000 MIB=$((1 << 20)) GIB=$((1 << 30))
ledger=$tmp/ledger
mkdir -p "$ledger"

# record HOST JOB START END [FIELD=JSON]...: a later field wins, and "FIELD=" leaves it out.
# By default it is alice's job, on 4 CPUs and complete.
record() {
    local host=$1 job=$2 start=$((ORIGIN + $3)) end=$((ORIGIN + $4)) field line folder
    local -A values=([type]='"job"' [cluster]='"test"' [scheduler]='"slurm"' [uid]=1000
        [user]='"alice"' [attempt]=1 [complete]=true [cpus_allocated]=4 [cpus_source]='"hook"')
    for field in "${@:5}"; do
        values[${field%%=*}]=${field#*=}
    done
    printf -v line '{"version":1,"record_id":"%s","host":"%s","job":"%s","start":"%(%FT%T)T.000Z"' \
        "$host/$job${values[step]+.${values[step]//\"/}}/${start}000" "$host" "$job" "$start"
    for field in "${!values[@]}"; do
        [[ ! ${values[$field]} ]] || line+=",\"$field\":${values[$field]}"
    done
    printf -v folder '%s/%(%Y/%m/%d)T' "$ledger" "$end"
    [[ -d $folder ]] || mkdir -p "$folder"
    printf '%s,"end":"%(%FT%T)T.000Z"}\n' "$line" "$end" >>"$folder/$host-jobs.jsonl"
}

# step_record HOST JOB STEP START END [FIELD=JSON]...
step_record() {
    record "$1" "$2" "$4" "$5" 'type="step"' "step=\"$3\"" "${@:6}"
}

# make_archive PATH HOST <SCRIPT: as qa/src/make_archive.c, but "@N" is a time.
make_archive() {
    mkdir -p "${1%/*}"
    awk -v origin=$ORIGIN '{
        for (i = 1; i <= NF; i++) if ($i ~ /^@[0-9]+$/) $i = sprintf("%d", origin + substr($i, 2))
        print }' | "$top/build/qa/make_archive" "$1" "$2" || fail "cannot make $1"
}

report() {
    "$pcp_jobs" report --ledger "$ledger" "$@"
}

# pick EXPRESSION...: evaluates each in Python, on the fields of the report on standard input.
pick() {
    "$python" -c 'import json, sys
class Facts(dict):
    def __missing__(self, name):
        return getattr(__builtins__, name, "-")
facts = json.loads(sys.stdin.buffer.read().decode(), object_hook=Facts)
print(*(eval(expression, {}, facts) for expression in sys.argv[1:]))' "$@"
}

# fits_screen LINES: copies standard input, and fails if it is longer or over 80 columns wide.
fits_screen() {
    "$python" -c 'import sys, unicodedata
text = sys.stdin.buffer.read()
sys.stdout.buffer.write(text)
lines = text.decode().splitlines()
wide = lambda line: sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)
if len(lines) > int(sys.argv[1]) or max(map(wide, lines)) > 80:
    sys.exit("FAIL: %d lines of up to %d columns" % (len(lines), max(map(wide, lines))))' "$1"
}

# Installs the command and the hooks in the rig, where the hooks' messages go to $tmp/syslog.
install_report_hooks() {
    need_rig
    need_command make setsid timeout
    hooks=$(pcp_setting PCP_PMDAS_DIR)/linux_cgroups
    make -s -C "$top" install-hooks >>"$full" 2>&1 || fail "cannot install the hooks"
    install -m 755 "$top/build/pcp-jobs" "$(pcp_setting PCP_BINADM_DIR)"
    install -m 666 /dev/null "$tmp/syslog"
    # shellcheck disable=SC2016  # for that script
    printf '#!/bin/sh\nexec awk -v tag="$2" '\''{ print tag ": " $0 }'\'' >>%s\n' "$tmp/syslog" |
        install -m 755 /dev/stdin /usr/bin/logger
}

# site_settings LINE...: under [record], in the rig's own configuration file.
site_settings() {
    printf '%s\n' '[record]' "$@" |
        install -D -m 644 /dev/stdin "$(pcp_setting PCP_SYSCONF_DIR)/linux_cgroups/linux_cgroups.conf"
}

hooks_are_done() {
    ! pgrep -f -- '-report --detached'
}

# report_as_lasting SECONDS JOB [OPTION...]: from the recorder's spool, as if the job had started that
# long before its end. A test cannot wait for the five minutes after which a job is judged.
report_as_lasting() {
    wait_for 60 recorded "$2"
    rm -rf "${ledger:?}"/*
    { records job && records step; } | "$python" -c 'import datetime, json, pathlib, sys
for line in sys.stdin:
    record = json.loads(line)
    end = datetime.datetime.strptime(record["end"], "%Y-%m-%dT%H:%M:%S.%fZ")
    if record["type"] == "job":
        start = end - datetime.timedelta(seconds=int(sys.argv[2]))
        record["start"] = start.isoformat(timespec="milliseconds") + "Z"
    folder = pathlib.Path(sys.argv[1], end.strftime("%Y/%m/%d"))
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / (record["host"] + "-jobs.jsonl"), "a") as day:
        print(json.dumps(record), file=day)' "$ledger" "$1"
    report "${@:2}"
}
