# shellcheck shell=bash
# Runs "pcp jobs record" on a spool under $tmp, and reads what it writes. Needs jobs.sh.
# shellcheck disable=SC2154  # tmp and full come from common.sh, pcp_jobs from jobs.sh

spool=$tmp/spool
record_conf=$tmp/record.conf
recorder_log=$tmp/recorder.log
recorder_pid=''
on_exit recorder_stop

# record_settings [LINE...]: these go under [record]. A fixture's root is passed on, for its boot id.
# shellcheck disable=SC2120  # the arguments are optional
record_settings() {
    printf '%s\n' '[agent]' "root = ${root:-/}" '[record]' "spool = $spool" "$@" >"$record_conf"
}

# Prints the time of the daemon's last sample, if it has taken one.
last_sample_ns() {
    sed -n '1s/.*"time_ns":\([0-9]*\).*/\1/p' "$spool/state/recorder/checkpoint.jsonl" 2>/dev/null
}

# recorder_launch [OPTION...]: does not wait. $RECORDER_WRAPPER is a command that execs it.
# shellcheck disable=SC2120
recorder_launch() {
    [[ ! $recorder_pid ]] || fail "the recorder is already running"
    [[ -f $record_conf ]] || record_settings
    ${RECORDER_WRAPPER-} "$pcp_jobs" record -c "$record_conf" -t 0.1 "$@" 2>>"$recorder_log" &
    recorder_pid=$!
    disown
}

sampled_after() {
    process_gone "$recorder_pid" || (($(last_sample_ns) + 0 > $1))
}

# Returns once a sample that was asked for after now has been dealt with. A job must be listed.
# shellcheck disable=SC2120
await_sample() {
    local round
    for ((round = 0; round < ${1:-3}; round++)); do
        wait_for 20 sampled_after "$(($(last_sample_ns) + 0))"
    done
    ! process_gone "$recorder_pid" || fail "the recorder ended: $(cat "$recorder_log")"
}

# recorder_start [OPTION...]: returns when it has begun its first sample.
# shellcheck disable=SC2120
recorder_start() {
    local before
    before=$(($(last_sample_ns) + 0))
    recorder_launch "$@"
    wait_for 20 sampled_after "$before"
    ! process_gone "$recorder_pid" || fail "the recorder ended: $(cat "$recorder_log")"
}

recorder_reap() {
    wait_for 20 process_gone "$recorder_pid"
    recorder_pid=
    ! grep -qE 'Sanitizer|runtime error' "$recorder_log" || fail "$(cat "$recorder_log")"
}

recorder_stop() {
    [[ $recorder_pid ]] || return 0
    process_gone "$recorder_pid" && fail "the recorder ended by itself: $(cat "$recorder_log")"
    kill -CONT "$recorder_pid"
    stop_process "$recorder_pid"
    recorder_reap
    keep_logs "$recorder_log"
}

recorder_kill() {
    kill -KILL "$recorder_pid"
    recorder_reap
}

# Prints what the recorder has said since this was last called.
recorder_said() {
    steady <"$recorder_log"
    : >"$recorder_log"
}

# records job|step|mark [TREE]: as JSON Lines.
records() {
    cat "${2:-$spool}"/[0-9]*/*/*/*-jobs.jsonl 2>/dev/null | grep -F "\"type\":\"$1\""
}

# recorded JOB [COUNT]: for wait_for.
recorded() {
    (($(records job | grep -cF "\"job\":\"$1\"") >= ${2:-1}))
}

# field_of JOB FIELD: one line for each of its records.
field_of() {
    records job | grep -F "\"job\":\"$1\"" | fields "$2"
}

# show_records job|step|mark: each in full, with times and ids hidden.
show_records() {
    records "$1" | sed -E -e "s/$(uname -n)/HOST/g" -e 's/"(start|end)":"[-0-9T:.]{23}Z"/"\1":TIME/g' \
        -e 's|/[0-9]{13}"|/MS"|' -e 's|"[0-9/]{10}/([^"]*)/[0-9T_]{19}Z"|"DAY/\1/START"|' | sort
}

# archives_of JOB [TREE]: base names, oldest first.
archives_of() {
    compgen -G "${2:-$spool}/[0-9]*/*/*/$1/*/*.meta*" | sed -E 's/\.meta(\.xz)?$//' | sort -u
}

# Says nothing if every archive under the folder is sound.
# shellcheck disable=SC2120
check_archives() {
    local meta
    while read -r meta; do
        pmlogcheck -w "$meta" || echo "pmlogcheck rejects $meta"
    done < <(find "${1:-$spool}" -name '[0-9]*.meta' -o -name '[0-9]*.meta.xz')
}

# history_of ARCHIVE METRIC [INSTANCE]: its values and the marks on one line, without repeats.
history_of() {
    pmdumplog -M "$1" "linux_cgroups.$2" | awk -v wanted="or \"${3-}\"]" -v all="${3:+no}" '
        /<mark>/ { print "mark" }
        / value / && (all != "no" || index($0, wanted)) { gsub(/"/, "", $NF); print $NF }' |
        uniq | xargs
}

# instances_in ARCHIVE job|step|METRIC: every name that it ever lists, on one line.
instances_in() {
    local metric=$2
    [[ $metric == *.* ]] || metric=linux_cgroups.$2.info.id
    pmdumplog "$1" "$metric" | sed -n 's/.*inst \[[0-9]* or "\(.*\)"\] value.*/\1/p' | sort -u | xargs
}

# Says nothing if no two records have one id.
# shellcheck disable=SC2120
check_unique() {
    cat "${1:-$spool}"/[0-9]*/*/*/*-jobs.jsonl | fields record_id | sort | uniq -d | sed 's/^/twice: /'
}

# What doctor says of the recorder and its spool.
recorder_health() {
    "$pcp_jobs" doctor -c "$record_conf" | grep -E '^[a-z]+ +(recorder|spool|ledger) ' | steady |
        sed -E 's/oldest for [^;]+/oldest for TIME/; s|[0-9]{4}/[0-9]{2}/[0-9]{2}|DAY|g'
}

# outcomes job|step [TREE]: "JOB[.STEP] END_REASON CPU_SECONDS" for each record.
outcomes() {
    records "$@" | fields job step end_reason cpu_ns |
        awk '{ print $1 ($2 == "-" ? "" : "." $2), $3, $4 == "-" ? "-" : $4 / 1e9 }' | sort -V
}

# The kinds of the marks, with their reasons, on one line. A test may run over midnight.
marks() {
    records mark | fields mark reason | sed '/^midnight/d; s/ -$//; s/ new_spool$//; s/ /:/' | xargs
}

# The rest needs fixture.sh, and a unified host with a process 10.

# begin_job JOB [FILE=TEXT...]: the agent finds it whole, with a running step "batch".
begin_job() {
    put "$tmp/next/step_batch/user" "$(cpu_seconds 0)"
    put "$tmp/next/step_batch/user/task_0" cgroup.procs=10
    put "$tmp/next" "${@:2}"
    mkdir -p "$scope"
    mv "$tmp/next" "$scope/job_$1"
    catch_up
}

# begin_step JOB STEP [FILE=TEXT...]
begin_step() {
    put "$tmp/next/user/task_0" cgroup.procs=10
    put "$tmp/next/user" "${@:3}"
    mv "$tmp/next" "$scope/job_$1/step_$2"
    catch_up
}

# end_step JOB STEP [FILE=TEXT...]: as in the kernel, it is empty before it goes, and so is read.
end_step() {
    put "$scope/job_$1/step_$2/user" "${@:3}"
    put "$scope/job_$1/step_$2/user/task_0" cgroup.procs=
    catch_up
    remove "$scope/job_$1/step_$2"
    catch_up
}

# end_job JOB [FILE=TEXT...]
end_job() {
    put "$scope/job_$1" "${@:2}"
    end_step "$1" batch
    remove "$scope/job_$1"
    catch_up
}

# is_aged JOB: the recorder keeps a job's archive open for its first second.
is_aged() {
    ((EPOCHSECONDS > $(value job.info.start "$1" | cut -d . -f 1) + 1))
}

# hook JOB[.ended] VARIABLE=VALUE...: adds to what Slurm's hooks leave for the agent.
hook() {
    local record=$root/run/linux_cgroups/slurm-${1%.ended}
    mkdir -p "${record%/*}"
    printf '%s\0' "${@:2}" >>"$record"
    [[ $1 != *.ended ]] || mv "$record" "$record.ended"
}
