# shellcheck shell=bash
# Nodes on loopback: for each a private pmcd named nodeN, with the agent on a tree of its own.
# Needs common.sh and fixture.sh. Make a tree, then start its node:
#     on_node 1 use_unified_host
#     put "$(node_scope 1)/job_7" "$(cpu_seconds 1)"
#     node_start 1
#     pminfo -h "$(node_host 1)" ...
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for pcp.sh and fixture.sh

cluster_dir=$tmp/nodes
node_pids=() node_ports=()
on_exit cluster_stop

node_root() {
    echo "$cluster_dir/$1/root"
}

node_scope() {
    echo "$cluster_dir/$1/root/sys/fs/cgroup/system.slice/slurmstepd.scope"
}

node_host() {
    echo "127.0.0.1:${node_ports[$1]}"
}

# cluster_hosts: every node that has been started, for --hosts.
cluster_hosts() {
    local IFS=,
    echo "127.0.0.1:[${node_ports[*]}]"
}

# on_node N COMMAND...: runs it in a subshell, in which the functions and variables of pcp.sh,
# query.sh and fixture.sh ($tmp, $root, $cg, $scope, $pmcd_host, $pmcd_pid) are node N's.
on_node() {
    local tmp=$cluster_dir/$1 root=$cluster_dir/$1/root pmcd_pid=${node_pids[$1]-} logger_pid=''
    local cg=$root/sys/fs/cgroup
    local scope=$cg/system.slice/slurmstepd.scope
    (
        mkdir -p "$root"
        pcp_private_env
        PMCD_PORT=${node_ports[$1]-$PMCD_PORT} "${@:2}"
    )
}

node_launch() {
    local name=$1
    shift
    printf '%s\n' '[agent]' "root = $root" "$@" >"$tmp/agent.conf"
    [[ -f $PCP_VAR_DIR/pmns/root ]] || pmcd_write_namespace
    pmcd_write_config -c "$tmp/agent.conf" >"$tmp/pmcd.conf"
    [[ ! ${NODE_PREPARE-} ]] || "$NODE_PREPARE"
    PMCD_ROOT_AGENT=0 PMCD_RESTART_AGENTS=0 "$(pcp_setting PCP_BINADM_DIR)/pmcd" -f -A -H "$name" \
        -c "$tmp/pmcd.conf" -n "$PCP_VAR_DIR/pmns/root" -s "$PMCD_SOCKET" -p "$PMCD_PORT" \
        -q 20 -t 20 -l "$tmp/pmcd.log" -x "$tmp/pmcd.log" >>"$full" 2>&1 &
    echo "$!"
}

node_await() {
    wait_for 30 pmcd_settled
    agent_answers || fail "the agent did not start: $(cat "$tmp/agent.log" "$tmp/pmcd.log")"
}

# node_spawn N [SETTING...]: as node_start, but does not wait.
node_spawn() {
    [[ ! ${node_pids[$1]-} ]] || fail "node $1 is already running"
    need_command pminfo pgrep
    [[ ${node_ports[$1]-} ]] || node_ports[$1]=$(pcp_free_port)
    node_pids[$1]=$(on_node "$1" node_launch "node$1" "${@:2}") || fail "cannot start node $1"
}

# node_start N [SETTING...]: each is a line under [agent]. A node keeps its port over restarts.
# NODE_PREPARE may name a function that adds to the node's $tmp/pmcd.conf and namespace.
node_start() {
    node_spawn "$@"
    on_node "$1" node_await || exit
}

# cluster_start N...: all at the same time.
cluster_start() {
    local node
    for node; do
        node_spawn "$node"
    done
    for node; do
        on_node "$node" node_await || exit
    done
}

# Replaces each node's address with its name.
by_node_name() {
    local node script=()
    for node in "${!node_ports[@]}"; do
        script+=(-e "s/127\.0\.0\.1:${node_ports[node]}/node$node/g")
    done
    sed "${script[@]}"
}

# node_stop N: prints what the agent logged, as fixture_stop does.
node_stop() {
    local status=0
    [[ ${node_pids[$1]-} ]] || return 0
    kill -CONT "${node_pids[$1]}"
    on_node "$1" fixture_stop || status=1
    node_pids[$1]=
    return "$status"
}

# node_freeze N, then node_thaw N: in between, its pmcd takes connections but answers nothing.
node_freeze() {
    kill -STOP "${node_pids[$1]}"
}

node_thaw() {
    kill -CONT "${node_pids[$1]}"
}

cluster_stop() {
    local node status=0
    for node in "${!node_pids[@]}"; do
        node_stop "$node" || status=1
    done
    return "$status"
}

# node_job N JOB CPU_SECONDS [VARIABLE=VALUE]...: a job of alice's with two CPUs, 1 GiB in use and
# a limit of 4. The variables, without "SLURM_", are what the Prolog hook was told.
node_job() {
    local hooks draft=$cluster_dir/$1/job told=("${@:4}")
    hooks=$(node_root "$1")/run/linux_cgroups
    mkdir -p "$hooks"
    printf 'SLURM_%s\0' "${told[@]}" JOB_UID=1000 >"$draft.hook"
    mv "$draft.hook" "$hooks/slurm-$2"
    put "$draft" "$(cpu_seconds "$3")" cpuset.cpus.effective=0-1 memory.max=$((4 * G)) \
        memory.current=$((2 * G)) memory.stat="anon $G\nfile $G\nshmem 0" \
        memory.events='oom_kill 0' cgroup.events='populated 1'
    mkdir -p "$(node_scope "$1")"
    mv "$draft" "$(node_scope "$1")/job_$2"
}

# node_make N: an empty v2 node with eight CPUs.
node_make() {
    on_node "$1" use_unified_host
    put "$(node_root "$1")/sys/fs/cgroup" cpuset.cpus.effective=0-7
}

# node_process N JOB: gives the job a batch script, which makes it "running".
node_process() {
    on_node "$1" add_process "$2"000 1000 solver
    put "$(node_scope "$1")/job_$2/step_batch/user/task_0" cgroup.procs="$2"000
}

# relay_start N FAULT: sets $relay_host to a way to node N with a fault, as relay.py names it.
relay_start() {
    "${PCP_PYTHON_PROG:-python3}" "$top/qa/lib/relay.py" "${node_ports[$1]}" "$2" \
        >"$tmp/relay" 2>>"$full" &
    on_exit "stop_process $!"
    disown
    wait_for 20 test -s "$tmp/relay"
    relay_host=127.0.0.1:$(head -n 1 "$tmp/relay")
}
