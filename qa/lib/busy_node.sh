# shellcheck shell=bash
# For benchmarks of storage: a made-up node with a power meter, whose jobs are played
# faster than real time. Needs bench.sh, and the rig for its tmpfs and its network.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the benchmarks

# shellcheck source=qa/lib/sensors.sh
. "$top/qa/lib/sensors.sh"

root=/run/busy
next_job=4000000

# busy_node_start LINGER_MS CPUS
busy_node_start() {
    local file
    need_rig
    mkdir -p "$root"/{etc,proc/self,run/linux_cgroups,sys/fs/{cgroup,cpuacct}/system.slice/slurmstepd.scope}
    printf '%s\n' '30 20 0:0 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw' \
        '31 20 0:0 / /sys/fs/cpuacct rw - cgroup cgroup rw,cpuacct' >"$root/proc/self/mountinfo"
    # pmdalinux has made-up CPUs, and the rest of this machine.
    mkdir -p "$root/linux/proc"
    for file in meminfo loadavg uptime vmstat diskstats net; do ln -s "/proc/$file" "$root/linux/proc"; done
    seq -f 'cpu%g 0 0 0 0 0 0 0 0 0 0' 0 $(($2 - 1)) | sed '1{h;s/cpu0/cpu /p;g}' >"$root/linux/proc/stat"
    printf 'major minor  #blocks  name\n\n 8 0 100 sda\n' >"$root/proc/partitions"
    echo 'alice:x:1000:1000:::' >"$root/etc/passwd"
    mkdir -p "$root/sys/devices/system/cpu"
    echo "0-$(($2 - 1))" >"$root/sys/devices/system/cpu/online"
    acpi_meter 437
    printf '%s\n' '[agent]' "root = $root" "linger = ${1}msec" \
        '[power]' 'interval = 0.1' >"$tmp/agent.conf"
    LINUX_STATSPATH=$root/linux LINUX_NCPUS=$2 QA_SLOWDOWN=6 pmcd_start -c "$tmp/agent.conf"
}

# busy_node_play RUNNING CPUS STARTS TICKS TICK_MS TICK_STANDS_FOR_S
busy_node_play() {
    "$PROGRAMS/node-archive-jobs" "$root" "$@" $next_job || fail "cannot play the jobs"
    next_job=$((next_job + $1 + $3))
}

# bytes_in FILE...
bytes_in() {
    cat "$@" | wc -c
}
