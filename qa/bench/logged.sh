#!/bin/bash
# What the agent costs while pmlogger records every job and step metric.
# small: BENCH_JOBS=3 BENCH_INTERVAL=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/sensors.sh
. "$top/qa/lib/sensors.sh"
# shellcheck source=qa/lib/energy.sh
. "$top/qa/lib/energy.sh"
enter_rig legacy "$@"

# Six intervals make a minute, in which the agent does each of its periodic chores.
readonly INTERVAL_S=${BENCH_INTERVAL:-10} INTERVALS=6 AGENT_CGROUP=$CGROUP_ROOT/memory/agent

# In a memory cgroup of its own, which counts what the kernel allocates for it.
start_confined_agent() {
    mkdir "$AGENT_CGROUP"
    printf '#!/bin/bash\necho $$ >%q && exec %q "$@"\n' "$AGENT_CGROUP/cgroup.procs" \
        "$top/build/pmdalinux_cgroups" >"$tmp/agent"
    chmod +x "$tmp/agent"
    if [[ ${BENCH_SENSORS-} ]]; then
        add_sensors
        AGENT=$tmp/agent pmcd_start -c "$tmp/agent.conf"
    else
        AGENT=$tmp/agent start_agent
    fi
}

# A meter, and a GPU with a process on it for each of the first eight jobs.
add_sensors() {
    local job
    use_rig_sensors
    acpi_meter 2000
    use_gpus
    for ((job = 1; job <= 8 && job <= job_count; job++)); do
        gpu $((job - 1)) utilization=50 \
            "processes=$(cat "$CGROUP_ROOT"/freezer/slurm_node01/uid_*/"job_$job/step_0/cgroup.procs"):1000"
    done
    printf '%s\n' '[power]' "$nvml_setting" >"$tmp/agent.conf"
}

# kib_in FILE KEY
kib_in() {
    awk -v key="$2:" '$1 == key { print $2 }' "$1"
}

# check_archive job|step
check_archive() {
    local count=$1_count leaf whole
    for leaf in "${EIGHT_LEAVES[@]}" info.state; do
        whole=$(pmdumplog "$tmp/archive" "linux_cgroups.$1.$leaf" | grep -c '^ *inst \[')
        ((whole % ${!count} == 0 && whole / ${!count} > INTERVALS)) ||
            fail "the archive has $whole values of $1.$leaf for ${!count} instances"
    done
}

grow_to "${BENCH_JOBS:-256}"
start_confined_agent
log_everything "$INTERVAL_S"
# Half an interval keeps both ends of the measurement away from a fetch.
stir_for $(((INTERVAL_S + 1) / 2))
cpu_before_ns=$(value agent.cpu) start_s=$EPOCHREALTIME
stir_for $((INTERVALS * INTERVAL_S))
cpu_after_ns=$(value agent.cpu) end_s=$EPOCHREALTIME
logger_stop
check_archive job
check_archive step
if [[ ${BENCH_SENSORS-} ]]; then
    adds_up
    (($(values job.energy.total | wc -l) == job_count)) || fail "not every job has a share"
    has_value job.gpu.busy 1::gpu0 || fail "job 1 has no GPU"
fi

echo "Every metric of $job_count jobs and $step_count steps, logged each $INTERVAL_S s"
target "agent's share of a core" \
    "($cpu_after_ns - $cpu_before_ns) / 1e7 / ($end_s - $start_s)" % most 1
target "resident memory, at its peak" "$(kib_in "/proc/$(agent_pid)/status" VmHWM) * 1024 / 1e6" \
    MB most 16
figure "kernel memory charged to the agent" \
    "$(<"$AGENT_CGROUP/memory.kmem.usage_in_bytes") / 1e6" MB \
    "($(value agent.held.files) files, $(value agent.held.probes) probes,\
 $(value agent.held.watches) watches)"

# Not all that an open file or a watch costs is charged. The kernel frees some of it lazily.
slab_before_kib=$(kib_in /proc/meminfo SUnreclaim)
pmcd_stop
sleep 3
figure "kernel memory freed when it stops" \
    "($slab_before_kib - $(kib_in /proc/meminfo SUnreclaim)) * 1024 / 1e6" MB \
    "(the whole machine's unreclaimable slab)"
