# shellcheck shell=bash
# Sourced first by every test. Sets $top, $tmp and $full.

export LC_ALL=C TZ=UTC PCP_DERIVED_CONFIG=
export PATH=$PATH:/usr/sbin:/sbin
umask 022

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
qa_script=$(realpath "$0")
qa_cleanups=()

# pcp jobs runs Slurm's commands, which must never reach a cluster that the host belongs to.
NO_SLURM=$top/qa/no-slurm
export PATH=$NO_SLURM:$PATH
use_real_slurm_commands() {
    PATH=${PATH//"$NO_SLURM:"/}
}

# Tells qa/check that the test cannot run here.
notrun() {
    echo "not run: $*"
    exit 77
}

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# on_exit CMD: evaluates CMD at exit, before the commands registered earlier.
on_exit() {
    qa_cleanups+=("$*")
}

# Subshells keep one clean-up that exits from cancelling the rest.
qa_clean_up() {
    local status=$? i
    set +e
    trap '' INT TERM HUP PIPE
    disown -a # or bash reports each process that a clean-up kills
    for ((i = ${#qa_cleanups[@]} - 1; i >= 0; i--)); do
        (eval "${qa_cleanups[i]}") || ((status != 0)) || status=1
    done
    exit "$status"
}

# poll SECONDS CMD...: repeats CMD until it succeeds; false when time is up.
# The pauses grow from 20 ms to 200, so that a long wait leaves the CPUs to other tests.
# Emulation is slow, so the guest stretches every wait.
poll() {
    local qa_deadline=$((SECONDS + $1 * ${QA_SLOWDOWN:-1})) qa_pause_ms=20
    shift
    until "$@"; do
        ((SECONDS <= qa_deadline)) || return 1
        sleep "${QA_POLL_S:-${qa_pause_ms}e-3}"
        qa_pause_ms=$((qa_pause_ms < 160 ? qa_pause_ms * 5 / 4 : 200))
    done
}

# wait_for SECONDS CMD...: as poll, but CMD's output goes to $full and a time-out fails the test.
wait_for() {
    poll "$@" >>"$full" 2>&1 || fail "waited $1 s in vain for: ${*:2}"
}

# A zombie counts as gone: reaping it may be up to another process.
process_gone() {
    local stat
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 0
    [[ ${stat##*) } == [ZX]* ]]
}

process_stopped() {
    [[ $(ps -o state= -p "$1") == T ]]
}

# stop_process PID: SIGTERM, then SIGKILL; false if it came to that.
stop_process() {
    kill -TERM "$1" 2>/dev/null
    poll 10 process_gone "$1" && return
    echo "process $1 ignored SIGTERM" >&2
    kill -KILL "$1"
    return 1
}

# keep_logs FILE...: appends those that exist to $full.
keep_logs() {
    local log
    for log; do
        [[ ! -f $log ]] || { echo "--- $log" && cat "$log"; } >>"$full"
    done
}

need_root() {
    ((EUID == 0)) || notrun "needs root"
}

need_command() {
    local name
    for name; do
        command -v "$name" >/dev/null || notrun "needs $name"
    done
}

# Not TMPDIR: socket paths must be short. Others may enter, since jobs and
# daemons run as other users. A rig supplies a folder that it removes itself.
tmp=${QA_TMP:-$(mktemp -d /tmp/qa.XXXXXX)} || exit 1
mkdir -p "$tmp" && chmod 755 "$tmp" || exit 1
on_exit "rm -rf $(printf %q "$tmp")"
trap qa_clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM

if [[ ${QA_FULL-} ]]; then
    full=$QA_FULL
elif [[ $qa_script == */[0-9][0-9][0-9] && -w ${qa_script%/*} ]]; then
    full=$qa_script.full
    : >"$full"
else
    full=$tmp/full
fi
unset QA_TMP QA_FULL

# shellcheck disable=SC2034  # for the tests
workload=${QA_WORKLOAD:-$top/build/qa/workload}
# shellcheck disable=SC2034  # "make tsan" names another folder
sanitized=${QA_SANITIZED:-$top/build/sanitized}
