# shellcheck shell=bash
# The namespace rig: real cgroups, beneath those that the test started in,
# presented as a whole node. Needs common.sh.
# shellcheck disable=SC2154  # top, tmp, full and qa_script come from common.sh

# shellcheck source=qa/lib/steps.sh
. "$top/qa/lib/steps.sh"

rig_cgroups=()

# own_cgroup CONTROLLER: the folder of this process's cgroup; "" stands for v2.
own_cgroup() {
    local wanted=$1 controllers path root target filter=(-t cgroup2)
    [[ ! $wanted ]] || filter=(-t cgroup -O "$wanted")
    while IFS=: read -r _ controllers path; do
        [[ ,$controllers, == *,"$wanted",* ]] || continue
        while read -r root target; do
            root=$(printf %b "${root%/}")
            [[ $path/ == "$root"/* ]] || continue
            path=${path#"$root"}
            printf '%b%s\n' "$target" "${path%/}"
            return 0
        done < <(findmnt -rn "${filter[@]}" -o FSROOT,TARGET)
    done </proc/self/cgroup
    return 1
}

rig_host_has_v1() {
    local controller
    for controller in "${V1_STEP_CONTROLLERS[@]}"; do
        own_cgroup "$controller" >/dev/null || return 1
    done
}

# Prints the mode that has the most controllers on this host.
rig_best_mode() {
    if ! rig_host_has_v1; then
        echo unified
    elif own_cgroup '' >/dev/null; then
        echo hybrid
    else
        echo legacy
    fi
}

rig_make_cgroup() {
    local parent=$1 child=$1/linux_cgroups.${tmp##*/} file
    mkdir "$child" 2>>"$full" || notrun "cannot make a cgroup in $parent"
    rig_cgroups+=("$child")
    # A v1 cpuset takes no process until it has CPUs and memory nodes.
    [[ -e $child/tasks && -e $child/cpuset.cpus ]] || return 0
    for file in cpus mems; do
        cat "$parent/cpuset.$file" >"$child/cpuset.$file" || notrun "cannot set up $child"
    done
}

rig_remove_cgroups() {
    local cgroup status=0
    ((${#rig_cgroups[@]} == 0)) || thaw_cgroups "${rig_cgroups[@]}"
    for cgroup in "${rig_cgroups[@]}"; do
        remove_cgroup_tree "$cgroup" || status=1
    done
    return "$status"
}

# rig_stop UNSHARE_PID: gives the test a moment to save its logs. The death of
# unshare then takes the whole pid namespace with it.
rig_stop() {
    local init test
    process_gone "$1" && return
    if init=$(pgrep -o -P "$1") && test=$(pgrep -o -P "$init"); then
        kill -TERM "$test"
        poll 3 process_gone "$1" && return
    fi
    kill -KILL "$1"
}

# enter_rig legacy|hybrid|unified "$@": runs this script again from the top,
# inside the rig, and exits with its status. Returns only in there.
enter_rig() {
    local mode=$1 controllers parent hierarchies=() pid status=0
    shift
    [[ $mode =~ ^(legacy|hybrid|unified)$ ]] || fail "enter_rig: unknown mode '$mode'"
    [[ ${QA_RIG-} != "$mode" ]] || return 0
    [[ ! ${QA_RIG-} ]] || fail "enter_rig: already in the $QA_RIG rig"
    need_root
    need_command unshare setpriv findmnt ip pgrep
    unshare --cgroup --mount --net --uts --pid --fork true 2>>"$full" ||
        notrun "cannot create namespaces"

    on_exit rig_remove_cgroups
    if [[ $mode != unified ]]; then
        rig_host_has_v1 || notrun "needs cgroup v1 hierarchies for ${V1_STEP_CONTROLLERS[*]}"
        while IFS=: read -r _ controllers _; do
            [[ $controllers ]] || continue
            parent=$(own_cgroup "${controllers%%,*}") || continue
            rig_make_cgroup "$parent"
            hierarchies+=("$controllers")
        done </proc/self/cgroup
    fi
    if [[ $mode != legacy ]]; then
        parent=$(own_cgroup '') || notrun "needs a cgroup v2 mount"
        rig_make_cgroup "$parent"
    fi

    # In the background, so that signals are handled at once.
    (
        trap - INT QUIT
        join_cgroups "${rig_cgroups[@]}" || notrun "cannot join the rig's cgroups"
        QA_RIG=$mode QA_TMP=$tmp/t QA_FULL=$full exec unshare --cgroup --mount --net --uts \
            "$top/qa/rig/start" "$tmp/rig" "${hierarchies[*]}" "$qa_script" "$@"
    ) <&0 &
    pid=$!
    on_exit "rig_stop $pid"
    wait "$pid" || status=$?
    exit "$status"
}

# enter_rigs "MODE..." "$@": as enter_rig, once for each mode, each under a heading.
enter_rigs() {
    local mode
    [[ ! ${QA_RIG-} ]] || return 0
    [[ ! ${QA_NEXT_RIG-} ]] || enter_rig "$QA_NEXT_RIG" "${@:2}"
    for mode in $1; do
        echo "==== $mode"
        QA_NEXT_RIG=$mode QA_FULL=$full "$qa_script" "${@:2}" || exit
    done
    exit 0
}
