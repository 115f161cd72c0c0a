# shellcheck shell=bash
# A QEMU guest, for a kernel with every controller on cgroup v2. It sees the
# host's files read-only, beneath a throwaway overlay. Needs common.sh.
# shellcheck disable=SC2154  # top, tmp, full and qa_script come from common.sh

# shellcheck source=qa/lib/steps.sh
. "$top/qa/lib/steps.sh"

# More arguments for QEMU, which a test may set before enter_guest.
guest_devices=()
# With GUEST_SYSTEMD set, the test runs as a service of the real systemd.

# The script that the guest runs. Of the environment, only what selects and
# tunes the programs under test goes in.
guest_write_command() {
    local name
    # shellcheck disable=SC2031  # it takes the list of names for a variable
    for name in PATH CI AGENT WITH_PMDAPROC ASAN_OPTIONS UBSAN_OPTIONS "${!BENCH_@}"; do
        [[ ! -v $name ]] || printf 'export %s=%q\n' "$name" "${!name}"
    done
    printf 'cd %q || cd /\n' "$PWD"
    printf '%q ' exec "$qa_script" "$@"
    # One file keeps the order of the two streams, where they go to one place.
    # This runs in a subshell, so $$ has the test's own descriptors.
    if [[ /proc/$$/fd/1 -ef /proc/$$/fd/2 ]]; then
        echo '>>/run/share/stdout 2>&1'
    else
        echo '>>/run/share/stdout 2>>/run/share/stderr'
    fi
}

# guest_start IMAGE_DIR SHARE_DIR
guest_start() {
    # On a busy host the kernel's check of its timer fails, and it panics.
    local quick='mitigations=off cryptomgr.notests no_timer_check'
    # thread=multi hangs now and then.
    qemu-system-x86_64 -accel tcg,thread=single -cpu qemu64 \
        -smp "${GUEST_CPUS:-2}" -m "${GUEST_MEMORY_MIB:-2048}" \
        -nodefaults -nic none -display none -no-reboot -serial "file:$tmp/console.log" \
        -kernel "$1/vmlinuz" -initrd "$tmp/initramfs" \
        -append "console=ttyS0 quiet panic=-1 cgroup_no_v1=all psi=1 $quick" \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        -virtfs "local,path=$2,mount_tag=share,security_model=none" \
        -drive "file=$tmp/disk,format=raw,if=virtio,cache=unsafe" \
        "${guest_devices[@]}" \
        </dev/null >>"$full" 2>&1 &
    guest_pid=$!
    disown
}

guest_collect() {
    cat "$1/stdout"
    cat "$1/stderr" >&2
    cat "$1/full" >>"$full"
    keep_logs "$tmp/console.log"
}

# enter_guest "$@": runs this script again from the top, inside the guest, and
# exits with its status. Returns only in there.
enter_guest() {
    local share=$tmp/share limit=${GUEST_TIMEOUT:-280} image
    [[ ! ${QA_GUEST-} ]] || return 0
    [[ ! ${QA_RIG-} ]] || fail "enter_guest: already in the $QA_RIG rig"
    [[ $(uname -m) == x86_64 ]] || notrun "the guest needs an x86-64 host"
    need_command qemu-system-x86_64 apt-get dpkg-deb cpio mkfs.ext4
    image=$("$top/qa/guest/fetch-kernel" 2>>"$full") ||
        notrun "cannot get a kernel for the guest: $(tail -n 1 "$full")"

    mkdir "$share"
    touch "$share"/{stdout,stderr,full}
    echo "$top/qa/guest/start" >"$share/start"
    [[ ! ${GUEST_SYSTEMD-} ]] || touch "$share/systemd"
    (guest_write_command "$@") >"$share/command"
    {
        cat "$image/base.cpio" &&
            (cd "$top/qa/guest" && echo init | cpio --quiet -o -H newc -R 0:0)
    } >"$tmp/initramfs" || fail "cannot make the guest's initramfs"
    mkfs.ext4 -q -E lazy_itable_init=0 "$tmp/disk" "${GUEST_DISK_MIB:-512}M" >>"$full" 2>&1 ||
        fail "cannot make the guest's disk"

    guest_start "$image" "$share"
    on_exit "process_gone $guest_pid || stop_process $guest_pid; guest_collect $share"
    QA_POLL_S=0.2 poll "$limit" process_gone "$guest_pid" ||
        fail "the guest did not finish within $limit s"
    [[ -s $share/status ]] || fail "the guest stopped before the test had ended"
    exit "$(<"$share/status")"
}
