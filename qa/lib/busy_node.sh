# shellcheck shell=bash
# For benchmarks of storage: a made-up node with a power meter, whose jobs are played
# faster than real time. Needs bench.sh, and the rig for its tmpfs and its network.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the benchmarks

# shellcheck source=qa/lib/sensors.sh
. "$top/qa/lib/sensors.sh"

root=/run/busy
next_job=4000000

# busy_node_start LINGER_MS
busy_node_start() {
    need_rig
    mkdir -p "$root"/{etc,proc/self,run/linux_cgroups,sys/fs/cgroup/system.slice/slurmstepd.scope}
    echo '30 20 0:0 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw' >"$root/proc/self/mountinfo"
    printf 'major minor  #blocks  name\n\n 8 0 100 sda\n' >"$root/proc/partitions"
    echo 'alice:x:1000:1000:::' >"$root/etc/passwd"
    mkdir -p "$root/sys/devices/system/cpu"
    echo 0-63 >"$root/sys/devices/system/cpu/online"
    acpi_meter 437
    printf '%s\n' '[agent]' "root = $root" "linger = ${1}msec" \
        '[power]' 'interval = 0.1' >"$tmp/agent.conf"
    QA_SLOWDOWN=6 pmcd_start -c "$tmp/agent.conf"
}

# busy_node_play RUNNING STARTS TICKS TICK_MS TICK_STANDS_FOR_S
busy_node_play() {
    "$PROGRAMS/node-archive-jobs" "$root" "$@" $next_job || fail "cannot play the jobs"
    next_job=$((next_job + $1 + $2))
}

# bytes_in FILE...
bytes_in() {
    cat "$@" | wc -c
}
