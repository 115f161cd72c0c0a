# shellcheck shell=bash
# Real Slurm on one node, in the legacy or hybrid rig or in the guest: the first that is on PATH.
# Needs common.sh, and rig.sh or guest.sh.
# shellcheck disable=SC2154  # tmp and full come from common.sh

slurm_pids=()
on_exit slurm_stop

slurm_conf() {
    local hardware slowdown=${QA_SLOWDOWN:-1}
    hardware=$(slurmd -C | sed -n 's/^NodeName=[^ ]* \(.*\) RealMemory=.*/\1/p')
    # A requeued job is held back until its old credential has expired.
    cat <<END
ClusterName=test
SlurmctldHost=node01(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=cred_expire=$((slowdown > 1 ? 20 : 5))
MpiDefault=none
MailProg=/bin/true
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool/%n
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd-%n.pid
SlurmctldLogFile=$tmp/slurmctld.log
SlurmdLogFile=$tmp/slurmd-%n.log
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
JobAcctGatherType=jobacct_gather/cgroup
${SLURM_PROLOG_FLAGS-PrologFlags=Contain}
SelectType=select/cons_tres
SelectTypeParameters=${SLURM_SELECT:-CR_CPU_Memory}
DefMemPerCPU=200
MessageTimeout=$((slowdown > 1 ? 60 : 10))
KillWait=2
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
${SLURM_NODES:-NodeName=node01 NodeAddr=127.0.0.1 $hardware RealMemory=16000}
PartitionName=main Nodes=ALL Default=YES OverSubscribe=FORCE:32 State=UP
${SLURM_EXTRA_CONF-}
END
}

slurm_cgroup_conf() {
    printf '%s=yes\n' ConstrainCores ConstrainRAMSpace ConstrainSwapSpace ConstrainDevices
    [[ $QA_RIG == unified ]] || echo CgroupPlugin=cgroup/v1
    [[ $QA_RIG != unified || -d /run/systemd/system ]] || echo IgnoreSystemd=yes
    echo "${SLURM_EXTRA_CGROUP_CONF-}"
}

slurm_configure() {
    need_rig
    use_real_slurm_commands
    slurm_link_commands
    export SLURM_CONF=/etc/slurm/slurm.conf
    mkdir -p /etc/slurm /run/slurm/{state,spool}
    slurm_conf >"$SLURM_CONF"
    slurm_cgroup_conf >/etc/slurm/cgroup.conf
}

# slurm_daemon SERVICE CMD...; on v2 each gets the cgroup that systemd would give it.
slurm_daemon() {
    local cgroup=$CGROUP_ROOT/system.slice/$1.service
    (
        [[ $QA_RIG != unified ]] || { mkdir -p "$cgroup" && join_cgroups "$cgroup"; } || exit
        exec "${@:2}"
    ) >"$tmp/$1.stderr" 2>&1 &
    slurm_pids=("$!" "${slurm_pids[@]}")
    disown
}

slurm_node_ready() {
    [[ $(sinfo -h -o %T) == idle ]]
}

slurm_daemon_died() {
    local pid
    for pid in "${slurm_pids[@]}"; do
        process_gone "$pid" && return
    done
}

slurm_settled() {
    slurm_daemon_died || "$@"
}

slurm_wait_for() {
    wait_for 30 slurm_settled "$@"
    slurm_daemon_died || return 0
    tail -n 5 "$tmp"/*.stderr >&2
    fail "Slurm did not start"
}

# Hooks and services have a PATH of their own, and must not find another release there.
slurm_link_commands() {
    local name path
    for name in sacct sacctmgr scontrol squeue; do
        path=$(command -v "$name")
        [[ $path -ef /usr/bin/$name ]] || ln -sf "$path" /usr/bin
    done
}

slurm_start_munge() {
    need_rig
    need_command munged slurmctld slurmd sbatch srun
    if [[ $QA_RIG == unified ]] && ! grep -qw memory "$CGROUP_ROOT/cgroup.controllers"; then
        notrun "Slurm on cgroup v2 needs the memory controller"
    fi
    slurm_configure
    mkdir -p /run/munge
    (umask 077 && head -c 128 /dev/urandom >/run/munge/key)

    slurm_daemon munge munged --foreground --key-file /run/munge/key --seed-file /run/munge/seed
    slurm_wait_for munge --no-input --output /dev/null
}

slurm_start_controller() {
    slurm_daemon slurmctld slurmctld -D -c
    # A slurmd that finds no controller waits seconds before it tries again.
    slurm_wait_for grep -qs 'Running as primary' "$tmp/slurmctld.stderr"
}

slurm_start_node() {
    slurm_daemon slurmd env LD_PRELOAD="${QA_REMOVAL_PRELOAD-}" slurmd -D -c -N node01
    slurm_wait_for slurm_node_ready
}

# Adds the lines of $SLURM_EXTRA_CONF and $SLURM_EXTRA_CGROUP_CONF.
# $SLURM_PROLOG_FLAGS replaces the line PrologFlags=Contain.
slurm_start() {
    slurm_start_munge
    slurm_start_controller
    slurm_start_node
}

slurm_no_jobs() {
    local jobs
    jobs=$(squeue -h -o %i) && [[ ! $jobs ]]
}

# slurm_idle [SECONDS]: waits until no job is left.
# shellcheck disable=SC2120  # the argument is optional
slurm_idle() {
    wait_for "${1:-60}" slurm_no_jobs
}

slurm_stop() {
    local pid status=0
    ((${#slurm_pids[@]})) || return 0
    if ! slurm_daemon_died; then
        scancel --partition main >>"$full" 2>&1
        poll 20 slurm_no_jobs || { echo "jobs outlived scancel" >&2 && status=1; }
    fi
    for pid in "${slurm_pids[@]}"; do
        stop_process "$pid" || status=1
    done
    slurm_pids=()
    keep_logs "$tmp/munge.stderr" "$tmp/slurmctld.log" "$tmp"/slurmd-*.log
    return "$status"
}

# as_user NAME CMD...: runs CMD in that user's home, where job output lands too.
as_user() {
    (
        cd "/run/home/$1" || exit
        HOME=$PWD USER=$1 LOGNAME=$1 exec setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
    )
}

# submit USER SBATCH_ARGS...: prints the job's id.
submit() {
    as_user "$1" sbatch --parsable "${@:2}" || fail "cannot submit a job"
}
