# shellcheck shell=bash
# The sanitized agent on a captured or made-up tree under $root. Needs common.sh, but no privilege.
# Whatever the agent logs becomes the test's output, so a line that is not expected fails it.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

# shellcheck source=qa/lib/pcp.sh
. "$top/qa/lib/pcp.sh"
# shellcheck source=qa/lib/query.sh
. "$top/qa/lib/query.sh"

readonly G=$((1 << 30)) V1_UNLIMITED=9223372036854771712
AGENT=$sanitized/pmdalinux_cgroups
root=$tmp/root
cg=$root/sys/fs/cgroup
scope=$cg/system.slice/slurmstepd.scope
export UBSAN_OPTIONS=print_stacktrace=1
on_exit fixture_stop

# fixture_start [SETTING...]: each is a line under [agent].
# shellcheck disable=SC2120
fixture_start() {
    printf '%s\n' '[agent]' "root = $root" "$@" >"$tmp/agent.conf"
    pmcd_start -c "$tmp/agent.conf"
}

# Sorted, since the order of reading is that of the directory entries.
print_log() {
    sed -e '/^Log for /d; /^Log finished /d; /^$/d' -e "s|^\[[^]]*\]|log:|; s|$root||g; s|$tmp|TMP|g" \
        -e 's/471-[0-9a-f]*\.ids/471-HASH.ids/' "$tmp/agent.log" | sort
}

# The agent is stopped first, since pmcd would kill it before the leak check had finished.
fixture_stop() {
    local agent
    [[ $pmcd_pid ]] || return 0
    logger_stop
    if agent=$(agent_pid); then
        stop_process "$agent"
    elif [[ ${agent_killed-} != "$pmcd_pid" ]]; then
        echo "the agent had died"
    fi
    pmcd_stop || fail "pmcd did not stop"
    ! grep -qE 'Sanitizer|runtime error' "$tmp/agent.log" || fail "$(cat "$tmp/agent.log")"
    print_log
}

fixture_kill() {
    local agent
    agent=$(agent_pid) || fail "the agent had died"
    kill -KILL "$agent"
    wait_for 10 process_gone "$agent"
    agent_killed=$pmcd_pid
    fixture_stop
}

# Forgets the tree, and the names and ids that the agent gave.
fixture_reset() {
    fixture_stop
    rm -rf "$root" "${tmp:?}"/{var,run}
    mkdir "$root"
}

# use_capture legacy|hybrid|unified [SLURM_RELEASE]
use_capture() {
    fixture_reset
    tar -xzf "$top/qa/fixtures/slurm${2:-22}-$1.tar.gz" --no-same-owner -C "$root" || fail "no capture: $1"
}

# A host with two users and no cgroup mount.
use_bare_host() {
    fixture_reset
    put "$root/proc/self" mountinfo='20 1 8:1 / / rw - ext4 /dev/sda1 rw'
    put "$root/proc/sys/kernel/random" boot_id=11111111-1111-1111-1111-111111111111
    put "$root/etc" passwd='root:x:0:0:::\nalice:x:1000:1000:::\nbob:x:1001:1001:::'
}

use_unified_host() {
    use_bare_host
    add_mount /sys/fs/cgroup unified
}

use_legacy_host() {
    local controllers
    use_bare_host
    for controllers in cpuacct cpuset memory; do
        add_mount "/sys/fs/cgroup/$controllers" "$controllers"
    done
}

# add_mount POINT CONTROLLERS|unified [SUBTREE]
add_mount() {
    local filesystem="cgroup cgroup rw,$2"
    [[ $2 != unified ]] || filesystem='cgroup2 cgroup2 rw'
    mkdir -p "$root$1"
    echo "30 20 0:0 ${3:-/} ${1// /\\040} rw - $filesystem" >>"$root/proc/self/mountinfo"
}

# put DIRECTORY [FILE=TEXT]...: TEXT may hold \n. A running agent never sees half a file.
put() {
    local directory=$1 draft=$tmp/draft.$BASHPID file
    shift
    [[ -d $directory ]] || mkdir -p "$directory"
    for file; do
        if [[ $pmcd_pid || ${node_pids[*]-} ]]; then
            printf '%b\n' "${file#*=}" >"$draft" && mv "$draft" "$directory/${file%%=*}"
        else
            printf '%b\n' "${file#*=}" >"$directory/${file%%=*}"
        fi
    done
}

# remove DIRECTORY...: as in the kernel, each goes with its files in one step.
remove() {
    local directory
    for directory; do
        mv "$directory" "$tmp/removed" && rm -rf "$tmp/removed"
    done
}

# add_process PID UID COMMAND [TITLE]
add_process() {
    put "$root/proc/$1" status="Name:\t$3\nUid:\t$2\t$2\t$2\t$2" cmdline="${4:-$3}\0"
}

# cpu_seconds N: for put, v2's file for that much CPU time.
cpu_seconds() {
    echo "cpu.stat=usage_usec ${1}000000"
}

# Returns once the agent has dealt with every change made so far, as it does before any fetch.
catch_up() {
    query job.info.id >>"$full"
}

# labels METRIC INSTANCE NAME_PATTERN
labels() {
    pminfo -h "$pmcd_host" -l "linux_cgroups.$1" | grep -F "\"$2\"] labels" |
        grep -oE "\"($3)\":[^,}]*" | paste -s -d ' '
}

# freeze_agent, then thaw_agent: it learns of what came between all at once, as when short of CPU.
freeze_agent() {
    catch_up
    kill -STOP "$(agent_pid)"
    wait_for 10 process_stopped "$(agent_pid)"
}

thaw_agent() {
    kill -CONT "$(agent_pid)"
}

heading() {
    echo "== $*"
}

# agrees WHAT: standard input has lines as query prints them, and is all that their metrics hold.
agrees() {
    local metrics
    sort >"$tmp/expected"
    mapfile -t metrics < <(cut -f 1 "$tmp/expected" | uniq)
    ((${#metrics[@]} > 0)) || fail "nothing is expected of $1"
    query "${metrics[@]}" | diff "$tmp/expected" - && echo "$1: $(wc -l <"$tmp/expected") values agree"
}
