# shellcheck shell=bash
# A Slurm cluster in the legacy rig: MariaDB, slurmdbd and slurmctld on node01, which is the login
# node, and compute nodes n1, n2... that record their jobs in $central. Needs slurm.sh.
# shellcheck disable=SC2154  # top, tmp and full come from common.sh, slurm_pids from slurm.sh

central=$tmp/central
database=/run/mariadb
slurmdbd_pid=''
declare -A node_pids=()
# The rig has a network of its own, so the nodes can share a port as real ones do.
export NODE_PMCD_PORT=44321
on_exit cluster_stop

database_sql() {
    mariadb --no-defaults --socket "$database/socket" --batch --skip-column-names "$@"
}

database_start() {
    need_command mariadbd mariadb-install-db slurmdbd sacctmgr
    # A server that starts deletes the temporary tables in its tmpdir, whoever's they are.
    local options=(--no-defaults --user=root --datadir="$database/data" --tmpdir="$database"
        --innodb-log-file-size=8M)
    mkdir -p "$database"
    mariadb-install-db "${options[@]}" --skip-test-db >>"$full" 2>&1 || fail "cannot make a database"
    slurm_daemon mariadb mariadbd "${options[@]}" --socket="$database/socket" \
        --pid-file="$database/pid" --bind-address=127.0.0.1 --innodb-flush-log-at-trx-commit=0
    slurm_wait_for database_sql -e "create user if not exists slurm@localhost identified by 'test';
        grant all on slurm_acct_db.* to slurm@localhost"
}

# slurmdbd_start [LINE...]: the lines go in slurmdbd.conf.
# shellcheck disable=SC2120  # the arguments are optional
slurmdbd_start() {
    printf '%s\n' DbdHost=localhost DbdAddr=127.0.0.1 SlurmUser=root PidFile=/run/slurm/slurmdbd.pid \
        CommunicationParameters=NoInAddrAny StorageType=accounting_storage/mysql \
        StorageHost=127.0.0.1 StorageUser=slurm StoragePass=test "$@" >/etc/slurm/slurmdbd.conf
    chmod 600 /etc/slurm/slurmdbd.conf
    slurmdbd -D >>"$tmp/slurmdbd.stderr" 2>&1 &
    slurmdbd_pid=$!
    disown
    slurm_wait_for sacctmgr -n list cluster
}

slurmdbd_stop() {
    [[ ! $slurmdbd_pid ]] || stop_process "$slurmdbd_pid"
    slurmdbd_pid=
}

# compute_node_start NAME. It has no recorder if /run/unrecorded-NAME exists.
compute_node_start() {
    local controllers hierarchies=() cgroups=() cgroup file
    while IFS=: read -r _ controllers _; do
        [[ $controllers ]] || continue
        cgroup=$(own_cgroup "${controllers%%,*}") || continue
        cgroup=$(mktemp -d "$cgroup/$1.XXXXXX") || fail "cannot make a cgroup"
        chmod 755 "$cgroup"
        for file in cpuset.{cpus,mems}; do
            [[ ! -e $cgroup/$file ]] || cat "$cgroup/../$file" >"$cgroup/$file"
        done
        hierarchies+=("$controllers") cgroups+=("$cgroup")
    done </proc/self/cgroup
    (
        join_cgroups "${cgroups[@]}" || exit
        QA_TMP=$tmp/$1 QA_FULL=$full exec unshare --cgroup --mount --uts --pid --fork --kill-child \
            --mount-proc "$top/qa/rig/init" "$top/qa/rig/compute-node" "$1" "$central" "${hierarchies[*]}"
    ) >"$tmp/$1.stderr" 2>&1 &
    node_pids[$1]=$!
    disown
}

# cluster_start NODES: each has one core of two threads, a GPU with four shards, and both hooks.
cluster_start() {
    local n
    mkdir -p /etc/slurm "$central"
    install -m 755 "$top"/conf/slurm-{prolog,epilog} /usr/bin
    mknod /run/nvidia0 c 195 0 || notrun "cannot make a device file"
    printf '%s\n' 'Name=gpu File=/run/nvidia0' 'Name=shard Count=4' >/etc/slurm/gres.conf
    for ((n = 1; n <= $1; n++)); do
        echo "127.0.1.$n n$n" >>/etc/hosts
        SLURM_NODES+="NodeName=n$n NodeAddr=127.0.0.1 Port=$((17000 + n)) Sockets=1 CoresPerSocket=1"
        SLURM_NODES+=$' ThreadsPerCore=2 RealMemory=16000 Gres=gpu:1,shard:4\n'
    done
    # shellcheck disable=SC2034  # for slurm.sh
    SLURM_SELECT=CR_Core_Memory
    SLURM_EXTRA_CONF+=$'\n'$(printf '%s\n' Prolog=/usr/bin/slurm-prolog Epilog=/usr/bin/slurm-epilog \
        AccountingStorage{Type=accounting_storage/slurmdbd,Host=127.0.0.1,TRES=gres/gpu\,gres/shard} \
        GresTypes=gpu,shard)
    slurm_start_munge
    database_start
    slurmdbd_start
    {
        sacctmgr -i add cluster test
        sacctmgr -i add account physics,biology
        sacctmgr -i add qos high
        sacctmgr -i add user alice,bob account=physics,biology defaultaccount=physics qos=normal,high
    } >>"$full" || fail "cannot add the accounts"
    slurm_start_controller
    for ((n = 1; n <= $1; n++)); do
        compute_node_start "n$n"
    done
    slurm_wait_for slurm_node_ready
}

cluster_stop() {
    local pid
    ((${#slurm_pids[@]})) || return 0
    scancel --partition main >>"$full" 2>&1
    poll 20 slurm_no_jobs
    for pid in "${node_pids[@]}"; do
        kill -KILL "$pid"
    done
    slurmdbd_stop
    keep_logs "$tmp"/n[0-9]*.stderr "$tmp"/n[0-9]*/{agent,recorder}.log "$tmp/slurmdbd.stderr"
    ! grep -sE 'Sanitizer|runtime error' "$tmp"/n[0-9]*/recorder.log
}

# cluster_idle [SECONDS]: waits until no job is left, and the database has heard of it.
# shellcheck disable=SC2120  # the argument is optional
cluster_idle() {
    slurm_idle "${1:-120}"
    wait_for 60 controller_has_nothing_to_send
}

controller_has_nothing_to_send() {
    sdiag | grep -q '^DBD Agent queue size: 0$'
}
