#!/bin/bash
# What pcp jobs record costs on a full node, and whether it stays flat over thousands of jobs.
# small: BENCH_JOBS=3 BENCH_INTERVAL=1 BENCH_CHURN_JOBS=40
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/record.sh
. "$top/qa/lib/record.sh"
enter_rig legacy "$@"

readonly INTERVAL_S=${BENCH_INTERVAL:-10} INTERVALS=6
readonly CHURN_JOBS=${BENCH_CHURN_JOBS:-6000}
readonly WAVE=$((CHURN_JOBS < 400 ? CHURN_JOBS / 2 : 200))
pcp_jobs=$top/build/pcp-jobs

# With that of the sweeps that it has waited for.
cpu_ns() {
    local fields
    read -ra fields <"/proc/$recorder_pid/stat"
    echo $(($(cut -d ' ' -f 1 "/proc/$recorder_pid/schedstat") +
        (fields[15] + fields[16]) * 1000000000 / $(getconf CLK_TCK)))
}

status_mb() {
    awk -v key="$1:" '$1 == key { print $2 * 1024 / 1e6 }' "/proc/$recorder_pid/status"
}

bytes_of() {
    find "$spool" -name "$1" -printf '%s\n' | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

# A stir can take over a second on a full node, and the measurement must still end on time.
stir_by_clock() {
    local until_us=$((${EPOCHREALTIME/./} + $1 * 1000000))
    while ((${EPOCHREALTIME/./} < until_us)); do
        stir_for 1
    done
}

full_node() {
    local cpu_before_ns bytes_before start_s seconds samples
    grow_to "${BENCH_JOBS:-256}"
    recorder_start -t "$INTERVAL_S"
    # Half an interval keeps both ends of the measurement away from a sample.
    stir_by_clock $(((3 * INTERVAL_S + 1) / 2))
    cpu_before_ns=$(cpu_ns) bytes_before=$(bytes_of '*.0') start_s=$EPOCHREALTIME
    stir_by_clock $((INTERVALS * INTERVAL_S))
    seconds=$(calculate "$EPOCHREALTIME - $start_s")

    echo "$job_count jobs and $step_count steps, recorded each $INTERVAL_S s"
    target "recorder's share of a core" "($(cpu_ns) - $cpu_before_ns) / 1e7 / $seconds" % most 1
    target "resident memory, at its peak" "$(status_mb VmHWM)" MB most 64
    figure "growth of one job's archive" \
        "($(bytes_of '*.0') - $bytes_before) / $job_count / $seconds * 86400 / 1e6" MB "a day"
    recorder_stop
    samples=$(pmdumplog "$(archives_of 1)" linux_cgroups.job.cpu.usage | grep -c ' value ')
    ((samples > INTERVALS && $(find "$spool" -name '*.index' | wc -l) == job_count)) ||
        fail "the archives are incomplete"
}

has_records() {
    (($(records job | wc -l) >= $1))
}

# Each wave is a batch of jobs with one step, which end before the next begins.
run_waves() {
    local job user=$CGROUP_ROOT/cpuacct/slurm_node01/uid_$ALICE
    for ((job = $1; job < $2; job += WAVE)); do
        seq -f "$user/job_%.0f/step_0" $((job + 1)) $((job + WAVE)) | xargs mkdir -p
        query job.info.id >/dev/null
        seq $((job + 1)) $((job + WAVE)) | sed "s|.*|$user/job_&/step_0 $user/job_&|" | xargs rmdir
        QA_POLL_S=0.2 wait_for 60 has_records $((job + WAVE))
    done
}

descriptors() {
    find "/proc/$recorder_pid/fd" -mindepth 1 | wc -l
}

# Between samples, when it has no archive open.
fewest_descriptors() {
    for _ in {1..10}; do
        descriptors
        sleep 0.07
    done | sort -n | head -n 1
}

long_life() {
    local half=$((CHURN_JOBS / 2 / WAVE * WAVE)) resident_mb open cpu_before_ns
    recorder_start -t 0.5
    run_waves 0 "$half"
    open=$(fewest_descriptors) resident_mb=$(status_mb VmRSS) cpu_before_ns=$(cpu_ns)
    run_waves "$half" $((2 * half))

    echo "$((2 * half)) short jobs; over the second half"
    target "growth of resident memory" "$(status_mb VmRSS) - $resident_mb" MB most 1
    target "descriptors gained" "$(fewest_descriptors) - $open" "" most 0
    figure "CPU time for a job" "($(cpu_ns) - $cpu_before_ns) / 1e6 / $half" ms
    recorder_stop
    "$pcp_jobs" record --sweep -c "$record_conf" || fail "the sweep failed"
    figure "a short job's archive" "$(bytes_of '*Z.*') / $half / 2 / 1e3" kB
    (($(records job | wc -l) == 2 * half)) || fail "not every job is there once"
}

printf '[agent]\nlinger = 5\n' >"$tmp/agent.conf"
WITH_PMDALINUX=1 pmcd_start -c "$tmp/agent.conf"
long_life
pmcd_stop
# The next agent would list the ended jobs again.
rm -rf "$spool" "${tmp:?}"/{var,run}
WITH_PMDALINUX=1 start_agent
full_node
