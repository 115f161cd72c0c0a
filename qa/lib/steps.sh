# shellcheck shell=bash
# Imitates the cgroups that Slurm makes, in the mode of the rig or guest.

CGROUP_ROOT=/sys/fs/cgroup
V1_STEP_CONTROLLERS=(freezer cpuset cpuacct memory devices)

# Whether the agent reads a cgroup before it goes is a race, whose odds the benchmark "misses" gives.
# So in a test, Slurm and the functions here remove a cgroup only once the agent has caught up.
[[ ${qa_script-} != */[0-9][0-9][0-9] ]] || export QA_REMOVAL_PRELOAD=${top:?}/build/qa/await_agent.so

# For a test of what must hold whoever wins that race. Call it before slurm_start.
race_the_agent() {
    unset QA_REMOVAL_PRELOAD
}

need_rig() {
    [[ ${QA_RIG-} ]] || fail "${FUNCNAME[1]} works only after enter_rig or enter_guest"
}

# join_cgroups DIR...: moves the calling shell.
join_cgroups() {
    local dir
    for dir; do
        echo "$BASHPID" >"$dir/cgroup.procs" || return 1
    done
}

# thaw_cgroups DIR...: on v1 a frozen process does not die, even of SIGKILL.
thaw_cgroups() {
    local state
    find "$@" -name freezer.state -print0 2>/dev/null |
        while read -rd '' state; do echo THAWED >"$state"; done
}

try_remove_cgroup_tree() {
    [[ ! -d $1 ]] || LD_PRELOAD=${QA_RIG:+${QA_REMOVAL_PRELOAD-}} find "$1" -depth -type d -delete 2>/dev/null
}

# A cgroup stays busy for a moment after its last process is killed.
remove_cgroup_tree() {
    poll 10 try_remove_cgroup_tree "$1" && return
    echo "cannot remove cgroup $1" >&2
    return 1
}

# Sets step_job_dir. Making a thousand steps is slow if each path costs a fork.
step_find_job() {
    if [[ $QA_RIG == unified ]]; then
        step_job_dir=$CGROUP_ROOT/system.slice/slurmstepd.scope/job_$3
    elif [[ -d $CGROUP_ROOT/freezer/slurm ]]; then
        # A real Slurm adds the node's name only if it is built for several slurmds on a host.
        step_job_dir=$CGROUP_ROOT/$1/slurm/uid_$2/job_$3
    else
        step_job_dir=$CGROUP_ROOT/$1/slurm_node01/uid_$2/job_$3
    fi
}

# job_dir CONTROLLER UID JOB; on v2 the first two make no difference.
job_dir() {
    need_rig
    step_find_job "$@"
    echo "$step_job_dir"
}

# step_dir CONTROLLER UID JOB STEP
step_dir() {
    need_rig
    step_find_job "$@"
    echo "$step_job_dir/step_$4"
}

# Sets step_dirs, and step_leaves to where the step's tasks go.
step_find() {
    local controller
    step_dirs=() step_leaves=()
    if [[ $QA_RIG == unified ]]; then
        step_find_job '' "$1" "$2"
        step_dirs=("$step_job_dir/step_$3") step_leaves=("$step_job_dir/step_$3/user/task_0")
        return
    fi
    for controller in "${V1_STEP_CONTROLLERS[@]}"; do
        step_find_job "$controller" "$1" "$2"
        step_dirs+=("$step_job_dir/step_$3")
        case $controller in
        freezer | cpuset) step_leaves+=("$step_job_dir/step_$3") ;;
        *) step_leaves+=("$step_job_dir/step_$3/task_0") ;;
        esac
    done
}

# Enables every available controller for the children of DIR and of its ancestors.
step_enable_controllers() {
    local controllers
    [[ $1 != "$CGROUP_ROOT" ]] || return 0
    step_enable_controllers "${1%/*}" || return 1
    read -ra controllers <"$1/cgroup.controllers"
    ((${#controllers[@]} == 0)) || echo "${controllers[@]/#/+}" >"$1/cgroup.subtree_control"
}

# step_create UID JOB STEP
step_create() {
    need_rig
    step_find "$@"
    if [[ $QA_RIG == unified ]]; then
        mkdir -p "${step_dirs[0]}/slurm" "${step_leaves[0]}" &&
            step_enable_controllers "${step_dirs[0]}/user" &&
            chown "$1:$1" "${step_leaves[0]}"
    else
        # With this set, a new cpuset starts with its parent's CPUs and memory nodes.
        echo 1 >"$CGROUP_ROOT/cpuset/cgroup.clone_children" &&
            mkdir -p "${step_leaves[@]}" &&
            chown "$1:$1" "${step_dirs[@]}" "${step_leaves[@]}"
    fi || fail "cannot create step $2.$3"
}

step_exec() {
    need_rig
    step_find "$@"
    join_cgroups "${step_leaves[@]}" || fail "cannot join step $2.$3"
    exec setpriv --reuid "$1" --regid "$1" --clear-groups "${@:4}"
}

# step_run UID JOB STEP CMD...
step_run() {
    (step_exec "$@")
}

step_joined() {
    grep -qx "$1" "${step_leaves[-1]}/cgroup.procs" || process_gone "$1"
}

# step_start UID JOB STEP CMD...: step_run in the background. Returns once the
# process is in the step, with its pid in $step_pid.
step_start() {
    step_exec "$@" &
    step_pid=$!
    step_find "$@"
    QA_POLL_S=0.005 wait_for 10 step_joined "$step_pid"
}

# step_kill UID JOB STEP: kills the step's tasks, without bash reporting it.
step_kill() {
    local pids
    need_rig
    step_find "$@"
    while mapfile -t pids <"${step_leaves[0]}/cgroup.procs" && ((${#pids[@]})); do
        kill -KILL "${pids[@]}" || true
        wait "${pids[@]}" || true
    done 2>/dev/null
}

# step_remove UID JOB STEP: its processes must have ended.
step_remove() {
    local dir
    need_rig
    step_find "$@"
    for dir in "${step_dirs[@]}"; do
        remove_cgroup_tree "$dir" || fail "cannot remove step $2.$3"
    done
}

# job_remove UID JOB: the steps, the job, and on v1 the user's folder if now empty.
job_remove() {
    local controller dir
    need_rig
    step_find_job freezer "$1" "$2"
    for dir in "$step_job_dir"/step_*/; do
        dir=${dir%/}
        [[ ! -d $dir ]] || step_remove "$1" "$2" "${dir##*/step_}"
    done
    for controller in "${V1_STEP_CONTROLLERS[@]}"; do
        step_find_job "$controller" "$1" "$2"
        remove_cgroup_tree "$step_job_dir" || fail "cannot remove job $2"
        [[ $QA_RIG == unified ]] || rmdir "${step_job_dir%/*}" 2>/dev/null || true
    done
}

# steps_create UID JOB COUNT: steps 0 to COUNT-1, much faster than one at a time.
steps_create() {
    local step leaves=()
    step_create "$1" "$2" 0
    for ((step = 1; step < $3; step++)); do
        step_find "$1" "$2" "$step"
        leaves+=("${step_leaves[@]}")
    done
    printf '%s\0' "${leaves[@]}" | xargs -0 mkdir -p || fail "cannot create the steps of job $2"
}
