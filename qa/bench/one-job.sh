#!/bin/bash
# One job out of many, against the same job through an agent that can see no other.
# small: BENCH_JOBS=3 BENCH_ROUNDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
enter_rig legacy "$@"

# The agent gets mounts of its own, which show bob's folder and nothing else.
write_lone_agent() {
    cat >"$tmp/agent" <<END
#!/bin/bash
set -e
[[ \${HAS_OWN_MOUNTS-} ]] || HAS_OWN_MOUNTS=1 exec unshare --mount "\$0" "\$@"
for controller in ${V1_STEP_CONTROLLERS[*]}; do
    mkdir -p /run/lone/\$controller
    mount --bind $CGROUP_ROOT/\$controller/slurm_node01/uid_$BOB /run/lone/\$controller
done
umount -l $CGROUP_ROOT
exec $(printf %q "$top/build/pmdalinux_cgroups") "\$@"
END
    chmod +x "$tmp/agent"
}

# by_selection JOBS_LISTED
by_selection() {
    (($(instances job | wc -l) == $1)) || fail "the agent does not list $1 jobs"
    echo "select 1 $pmcd_host $(agent_pid) ^1\$ ${EIGHT_LEAVES[*]/#/linux_cgroups.job.}"
}

# A second pmcd, which ends with the rig.
start_lone_pmcd() {
    local tmp=$tmp/lone
    mkdir "$tmp"
    write_lone_agent
    AGENT=$tmp/agent start_agent
    by_selection 1
}

grow_to "${BENCH_JOBS:-256}"
alone=$(start_lone_pmcd) || exit
start_agent
among_many=$(by_selection "$job_count") || exit

echo "Eight CPU and memory metrics of one job"
compare 300 0 "$among_many" "$alone"
show_times "among $job_count jobs" "on an empty node"
target "among many / alone" "${elapsed_ms[0]} / ${elapsed_ms[1]}" times most 1.25
