# shellcheck shell=bash
# Turns private namespaces, or the guest, into the node "node01".
# /etc and /run must already be throwaway mounts.

node_add_user() {
    local name=$1 id=$2
    sed -i -e "/^$name:/d" -e "/^[^:]*:[^:]*:$id:/d" /etc/passwd /etc/group
    echo "$name:x:$id:$id::/run/home/$name:/bin/bash" >>/etc/passwd
    echo "$name:x:$id:" >>/etc/group
    install -d -o "$id" -g "$id" "/run/home/$name"
}

# node_set_up TOP
node_set_up() {
    echo node01 >/proc/sys/kernel/hostname
    rm -f /etc/hosts
    echo '127.0.0.1 node01 localhost' >/etc/hosts
    ip link set lo up
    # getaddrinfo's AI_ADDRCONFIG, which Slurm uses, does not count 127.0.0.1.
    ip addr add 127.0.0.2/8 dev lo
    node_add_user alice 1001
    node_add_user bob 1002
    mkdir -p /run/lock /run/qa
    # The checkout may be closed to the users that jobs run as.
    if [[ -x $1/build/qa/workload ]]; then
        export QA_WORKLOAD=/run/qa/workload
        install -m 755 "$1/build/qa/workload" "$QA_WORKLOAD"
    fi
}

# node_delegate DIR: enables every available controller for DIR's children.
node_delegate() {
    local controllers controller
    read -ra controllers <"$1/cgroup.controllers" || true
    for controller in "${controllers[@]}"; do
        echo "+$controller" >"$1/cgroup.subtree_control"
    done
}

# Lays out a v2 root as systemd does. A cgroup that holds processes cannot
# enable controllers, so the caller must be the only one there.
node_set_up_unified() {
    mkdir /sys/fs/cgroup/{init.scope,system.slice}
    echo $$ >/sys/fs/cgroup/init.scope/cgroup.procs
    node_delegate /sys/fs/cgroup
    node_delegate /sys/fs/cgroup/system.slice
}

node_mount_v1() {
    local options=$1 name=${1#name=} alias
    [[ $options != name=* ]] || options=none,$options
    mkdir "/sys/fs/cgroup/$name"
    mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/$name"
    [[ $name == *,* ]] || return 0
    for alias in ${name//,/ }; do
        ln -s "$name" "/sys/fs/cgroup/$alias"
    done
}

# node_mount_cgroups "V1_HIERARCHY...": shows those of a new cgroup namespace, in place of the old.
node_mount_cgroups() {
    local target hierarchy
    findmnt -rn -t cgroup,cgroup2 -o TARGET | sort -r | while read -r target; do
        umount -l "$(printf %b "$target")"
    done
    ! mountpoint -q /sys/fs/cgroup || umount -l /sys/fs/cgroup
    if [[ $QA_RIG == unified ]]; then
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        node_set_up_unified
        return
    fi
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    for hierarchy in $1; do
        node_mount_v1 "$hierarchy"
    done
    if [[ $QA_RIG == hybrid ]]; then
        mkdir /sys/fs/cgroup/unified
        mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
    fi
}
