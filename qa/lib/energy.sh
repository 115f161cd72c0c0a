# shellcheck shell=bash
# Jobs on a made-up node of 8 CPUs, and checks of their energy. Needs fixture.sh, but the checks
# need only query.sh.
# shellcheck disable=SC2154  # variables come from common.sh and fixture.sh

use_metered_host() {
    use_unified_host
    put "$root/sys/devices/system/cpu" online=0-7
    mkdir -p "$scope" "$root/run/linux_cgroups"
}

# For the rig, where $root is empty: hides the machine's own sensors, and makes room for others.
use_rig_sensors() {
    need_rig
    root=
    mount -t tmpfs -o mode=755 tmpfs /sys/class || fail "cannot cover /sys/class"
}

# add_task PID DIRECTORY VARIABLE...: a process of alice's, which is not yet in its cgroup.procs.
add_task() {
    add_process "$1" 1000 task
    echo "0::${2#"$cg"}" >"$root/proc/$1/cgroup"
    printf '%s\0' "${@:3}" >"$root/proc/$1/environ"
}

# add_step JOB STEP PID VARIABLE...
add_step() {
    local step=$scope/job_$1/step_$2
    add_task "$3" "$step/user/task_0" SLURM_JOB_NAME=test "${@:4}"
    put "$tmp/step/user/task_0" cgroup.procs="$3"
    mv "$tmp/step" "$step"
}

# add_job JOB CPU_LIST [VARIABLE...]: appears whole, with a batch step whose process is JOB00.
add_job() {
    local task=step_batch/user/task_0
    add_task "${1}00" "$scope/job_$1/$task" SLURM_JOB_NAME=test "${@:3}"
    put "$tmp/job" cpuset.cpus.effective="$2" "$(cpu_seconds 0)"
    put "$tmp/job/$task" cgroup.procs="${1}00"
    mv "$tmp/job" "$scope/job_$1"
}

# add_hook JOB CPUS GPU_LIST: what the Prolog leaves.
add_hook() {
    printf '%s\0' SLURM_JOB_UID=1000 "SLURM_JOB_CPUS_PER_NODE=$2" "SLURM_JOB_GPUS=$3" \
        >"$root/run/linux_cgroups/slurm-$1"
}

finish_job() {
    remove "$scope/job_$1"
    wait_for 20 value_is job.energy.final "$1" 1
}

# grows METRIC INSTANCE AMOUNT: waits until it has grown by more than that.
grows() {
    wait_for 20 has_value "$1" "$2"
    wait_for 20 exceeds "$1" "$2" $(($(value "$1" "$2") + $3))
}

# Fails unless the parts in one fetch add up exactly.
adds_up() {
    local metric amount total='' sum=0
    while read -r metric amount; do
        if [[ $metric == node.energy.total ]]; then total=$amount; else ((sum += amount)); fi
    done < <(show job.energy.total node.energy.{total,unattributed,departed})
    [[ $total == "$sum" ]] || fail "the parts make $sum, and the total is '$total'"
}

# near WHAT ACTUAL EXPECTED PERCENT: the numbers are awk's expressions.
near() {
    local actual
    actual=$(awk "BEGIN { print $2 }")
    if awk "BEGIN { exit ($actual - ($3))^2 > (($3) * $4 / 100)^2 }"; then
        echo "$1: as expected"
    else
        echo "$1: $actual, not $(awk "BEGIN { print $3 }")"
        return 1
    fi
}

# sample_pair A B: "VALUE VALUE" from one fetch. Each is METRIC[INSTANCE], or METRIC.
sample_pair() {
    show "${1%%[*}" "${2%%[*}" | A=$1 B=$2 awk '
        $1 == ENVIRON["A"] { a = $2 } $1 == ENVIRON["B"] { b = $2 }
        END { if (a == "" || b == "") exit 1; print a, b }'
}

pair_is_near() {
    local a b
    read -r a b < <(sample_pair "$1" "$2") && ((b > $6)) &&
        near "$1" "$((a - $5)) / $((b - $6))" "$3" "$4"
}

# grows_as A B RATIO [PERCENT]: from now on A grows RATIO times as fast as B. Samples come at their
# own moments, so it may take a while to show.
grows_as() {
    local a b
    wait_for 20 sample_pair "$1" "$2"
    read -r a b < <(sample_pair "$1" "$2")
    poll 20 pair_is_near "$1" "$2" "$3" "${4:-0.1}" "$a" "$b" >>"$full" && return
    pair_is_near "$1" "$2" "$3" "${4:-0.1}" "$a" "$b"
    return 1
}

# draws JOB WATTS [PERCENT]
draws() {
    grows_as "job.energy.total[$1]" "job.energy.measured[$1]" "$2 / 1000" "${3-}" &&
        echo "job $1 draws $2 W"
}

# gpu_runs_at INSTANCE PERCENT_BUSY WATTS
gpu_runs_at() {
    grows_as "job.gpu.busy[$1]" "job.gpu.measured[$1]" "$2 / 100" 3 &&
        grows_as "job.gpu.energy[$1]" "job.gpu.measured[$1]" "$3 / 1000" 1 &&
        echo "$1 is $2% busy at $3 W"
}
