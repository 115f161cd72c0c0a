#!/bin/bash
# Bytes in a job's archive on a node of 256 busy CPUs: for each hour, and for a job of 4 s.
# small: BENCH_CPUS=8 BENCH_SAMPLES=8 BENCH_JOBS=2
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/busy_node.sh
. "$top/qa/lib/busy_node.sh"
enter_rig unified "$@"
need_command xz

readonly CPUS=${BENCH_CPUS:-256} SAMPLES=${BENCH_SAMPLES:-360} SHORT_JOBS=${BENCH_JOBS:-10}
readonly PCP_JOBS=${BENCH_PCP_JOBS:-$top/build/pcp-jobs} SAMPLE_MS=200 SAMPLES_AN_HOUR=360

is_idle() {
    [[ ! $(values job.info.id) ]]
}

# record CPUS_EACH STARTS TICKS TICK_MS TICK_STANDS_FOR_S: one job at a time. Sets jobs, and bytes
# and plain_bytes, those of their archives as they are kept and as they were written.
record() {
    spool=$tmp/spool-$1-$2
    printf '%s\n' '[agent]' "root = $root" '[record]' "spool = $spool" >"$tmp/record.conf"
    "$PCP_JOBS" record -h "$pmcd_host" -c "$tmp/record.conf" -t ${SAMPLE_MS}msec 2>>"$full" &
    local recorder=$!
    wait_for 20 compgen -G "$spool/*/*/*/*-jobs.jsonl"
    busy_node_play 1 "$@"
    wait_for 60 is_idle
    stop_process $recorder
    "$PCP_JOBS" record --sweep -c "$tmp/record.conf" || fail "the sweep failed"
    jobs=$(cat "$spool"/*/*/*/*-jobs.jsonl | grep -c '"archive":')
    ((jobs == $2 + 1)) || fail "only $jobs of $(($2 + 1)) jobs have an archive"
    bytes=$(bytes_in "$spool"/[0-9]*/*/*/*/*/*)
    plain_bytes=$(xz -dcf "$spool"/[0-9]*/*/*/*/*/* | wc -c)
}

# changes METRIC: how many different values the one archive has of it.
changes() {
    pmdumplog "$spool"/[0-9]*/*/*/*/*/*.index "$1" | grep -F ' value ' | sort -u | wc -l
}

# long_job CPUS: the node moves on twice for each sample, so that no two samples are alike.
long_job() {
    record "$1" 0 $((2 * SAMPLES)) $((SAMPLE_MS / 2)) 5
    samples=$(($(changes linux_cgroups.job.cpu.usage) - 1))
    (($(changes linux_cgroups.job.percpu.usage) * 10 >= samples * $1 * 9)) ||
        fail "the archive lacks the job's time on each CPU"
    (($(changes kernel.percpu.cpu.user) > $1 && $(changes hinv.cpu.clock) > $1)) ||
        fail "the archive lacks the node's figures for each CPU"
    to_hour="$SAMPLES_AN_HOUR / $samples / 1e6"
    echo "A job of $1 CPUs and 3 steps, with $samples samples that each stand for 10 s"
    figure "while it runs" "$plain_bytes * $to_hour" MB/h
}

# short_jobs CPUS: each lasts for 0.4 of a sample, as 4 s do by default.
short_jobs() {
    record "$1" $((SHORT_JOBS - 1)) $((4 * SHORT_JOBS - 4)) $((SAMPLE_MS / 10)) 1
    echo "$jobs jobs of $1 CPUs and 3 steps, which each stand for 4 s"
    figure "as written" "$plain_bytes / $jobs / 1e3" kB
}

WITH_PMDALINUX=1 busy_node_start 2500 "$CPUS"

long_job "$CPUS"
target "once it has ended" "$bytes * $to_hour" MB/h most 1.5
for cpus in $((CPUS / 4)) 4; do
    long_job $cpus
    figure "once it has ended" "$bytes * $to_hour" MB/h
done
short_jobs 4
target "once it has ended" "$bytes / $jobs / 1e3" kB most 10
for cpus in $((CPUS / 4)) "$CPUS"; do
    short_jobs "$cpus"
    figure "once it has ended" "$bytes / $jobs / 1e3" kB
done
