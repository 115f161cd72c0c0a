# shellcheck shell=bash
# Sourced first by the benchmarks: jobs to measure, contenders, and the layout of results.
# shellcheck source=qa/lib/common.sh
. "${BASH_SOURCE[0]%/*}/common.sh"
# shellcheck source=qa/lib/rig.sh
. "$top/qa/lib/rig.sh"
# shellcheck source=qa/lib/pcp.sh
. "$top/qa/lib/pcp.sh"
# shellcheck source=qa/lib/query.sh
. "$top/qa/lib/query.sh"

readonly PROGRAMS=$top/build/bench ALICE=1001 BOB=1002 STEP_NAMES=(extern batch 0)
# shellcheck disable=SC2034  # for the benchmarks
readonly EIGHT_LEAVES=(cpu.{usage,user,system,usage_percpu} memory.{usage,limit,anon,cache}) \
    SIX_FILES=(cpuacct.{usage,stat,usage_percpu} memory.{usage_in_bytes,limit_in_bytes,stat})
job_count=0

# As many open files as systemd allows pmcd, or else as many as we may have.
ulimit -n 524288 2>/dev/null || ulimit -n "$(ulimit -Hn)"

# Job 1 is alone in being bob's, so that it can be mounted apart.
describe_steps() {
    local job name uid habit
    for ((job = $1; job <= $2; job++)); do
        uid=$((job == 1 ? BOB : ALICE))
        for name in "${STEP_NAMES[@]}"; do
            step_find "$uid" "$job" "$name"
            [[ ${ONLY_STEP_0_RUNS-} && $name != 0 ]] && habit=sleeps || habit=runs
            echo "$uid $habit ${step_leaves[*]}"
        done
    done
}

# grow_to JOBS: adds jobs, each with a memory limit and a process in every step. For v1.
# With ONLY_STEP_0_RUNS set, those of extern and batch sleep.
grow_to() {
    local limit
    need_rig
    echo 1 >"$CGROUP_ROOT/cpuset/cgroup.clone_children"
    describe_steps $((job_count + 1)) "$1" | SLURM_JOB_NAME=crowd "$PROGRAMS/crowd" add ||
        fail "cannot make $1 jobs"
    for limit in "$CGROUP_ROOT"/memory/slurm_node01/uid_*/job_*/memory.limit_in_bytes; do
        echo 1G >"$limit"
    done
    # shellcheck disable=SC2034  # for the contenders and the benchmarks
    job_count=$1 step_count=$(($1 * ${#STEP_NAMES[@]}))
}

# With the configuration as it is shipped.
start_agent() {
    pmcd_start -c "$top/conf/linux_cgroups.conf"
}

# The next two print contenders for compare, over every job or every step.

# by_agent job|step LEAF...
by_agent() {
    local count=$1_count leaves=("${@:2}")
    echo "fetch ${!count} $pmcd_host $(agent_pid) . ${leaves[*]/#/linux_cgroups.$1.}"
}

# by_pread job|step FILE...
by_pread() {
    local count=$1_count below='uid_*/job_*' file
    [[ $1 == job ]] || below+='/step_*'
    printf 'pread %d' "${!count}"
    for file in "${@:2}"; do
        printf ' %s' "$CGROUP_ROOT/${file%%.*}/slurm_node01/$below/$file"
    done
}

# by_pmdaproc LEAF...: it reads every cgroup whatever is asked, so a profile would only slow it.
by_pmdaproc() {
    echo "fetch $step_count $pmcd_host $(pgrep -P "$pmcd_pid" pmdaproc)" \
        "/step_[^/]*\$ ${*/#/cgroup.}"
}

# compare_eight: the eight metrics of every step, by the agent, by bare reads and by pmdaproc.
compare_eight() {
    compare 40 0 "$(by_agent step "${EIGHT_LEAVES[@]}")" "$(by_pread step "${SIX_FILES[@]}")" \
        "$(by_pmdaproc cpuacct.{usage,stat.{user,system},usage_percpu} \
            memory.{usage,limit,stat.total.{rss,cache}})"
    show_times agent "bare pread of six files" pmdaproc
}

# During a long scan the agent tells pmcd that it is not ready.
has_scanned() {
    [[ $(value agent.cpu) =~ ^[0-9]+$ ]]
}

# stir_for SECONDS: once in each.
stir_for() {
    local second timer
    for ((second = 0; second < $1; second++)); do
        sleep 1 &
        timer=$!
        "$PROGRAMS/crowd" stir || fail "the steps did not run"
        wait "$timer"
    done
}

# compare ROUNDS PER_SECOND CONTENDER...: sets the arrays elapsed_ms and cpu_ms.
compare() {
    local elapsed cpu
    "$PROGRAMS/compare" "${BENCH_ROUNDS:-$1}" "${@:2}" >"$tmp/times" || fail "a contender failed"
    elapsed_ms=() cpu_ms=()
    while read -r elapsed cpu; do
        elapsed_ms+=("$elapsed") cpu_ms+=("$cpu")
    done <"$tmp/times"
}

# log_everything INTERVAL: every job and step metric, to a new $tmp/archive.
log_everything() {
    rm -f "$tmp"/archive.*
    echo 'log mandatory on default { linux_cgroups.job linux_cgroups.step }' >"$tmp/logger.conf"
    logger_start "$tmp/archive" "$1" "$tmp/logger.conf"
}

# churn STEPS STEPS_PER_JOB STEPS_PER_REPORT LINGER_SECONDS
churn() {
    local user_cgroup=$CGROUP_ROOT/cpuacct/slurm_node01/uid_$ALICE
    need_rig
    pcp_private_env
    mkdir -p "$user_cgroup"
    "$PROGRAMS/churn" "$user_cgroup" "$@" 2>"$tmp/churn.log" && return
    cat "$tmp/churn.log" >&2
    fail "the churn of steps failed"
}

calculate() {
    awk "BEGIN { printf \"%.6f\", $1 }"
}

# Of the numbers on standard input.
median() {
    sort -g | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# figure LABEL EXPRESSION UNIT [REMARK]
figure() {
    printf '  %-40s %9.2f %-6s %s\n' "$1" "$(calculate "$2")" "$3" "${4-}" | sed 's/ *$//'
}

# target LABEL EXPRESSION UNIT least|most BOUND
target() {
    local operator='<=' verdict=MISSED
    [[ $4 == most ]] || operator='>='
    [[ $(calculate "(($2) $operator $5)") != 1.* ]] || verdict=met
    figure "$1" "$2" "$3" "target: at $4 $5, $verdict"
}

# show_times LABEL...: what compare found for each contender.
show_times() {
    local i=0 label
    for label; do
        figure "$label" "${elapsed_ms[i]}" ms \
            "($(printf %.2f "${cpu_ms[i]}") ms of its own CPU time)"
        i=$((i + 1))
    done
}

# timed_jobs ARGUMENT...: runs pcp jobs on two CPUs, with its output in $tmp/output, and prints its
# seconds, CPU seconds and peak memory in MB.
timed_jobs() {
    "${PCP_PYTHON_PROG:-python3}" -c '
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
began = time.monotonic()
with open(sys.argv[1], "w") as output:
    subprocess.check_call(sys.argv[2:], stdout=output, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
' "$tmp/output" "$top/build/pcp-jobs" "$@"
}
