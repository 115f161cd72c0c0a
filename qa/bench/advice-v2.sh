#!/bin/bash
# The same on cgroup v2, in the guest, with swap. It takes 90 minutes.
# small: BENCH_ONLY=swapped
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/guest.sh
. "$top/qa/lib/guest.sh"
# shellcheck source=qa/lib/advice_bench.sh
. "$top/qa/lib/advice_bench.sh"
GUEST_TIMEOUT=10800 GUEST_MEMORY_MIB=6144 GUEST_DISK_MIB=6144 enter_guest "$@"

(umask 077 && fallocate -l 1G "$GUEST_DISK_DIR/swap")
{ mkswap "$GUEST_DISK_DIR/swap" && swapon "$GUEST_DISK_DIR/swap"; } >>"$full" || fail "cannot swap"
[[ ! ${BENCH_MULTI_GEN_LRU-} ]] || echo y >/sys/kernel/mm/lru_gen/enabled
# shellcheck disable=SC2034  # for slurm.sh
SLURM_EXTRA_CGROUP_CONF=AllowedSwapSpace=100
advice_begin "$GUEST_DISK_DIR/data" 40
define_usual_workloads
# shellcheck disable=SC2016  # for the jobs' shells
{
    define swapped 8 '--mem @5' '$w alloc @8 scan 2 sleep 3000'
    define swapped-per-cpu 8 '-c 2 --mem-per-cpu @3' '$w alloc @4 sleep 3000 alloc @4 sleep 3000'
}
BENCH_POLL_S=1 advice_measure
