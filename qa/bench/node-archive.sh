#!/bin/bash
# Bytes a day in pmlogger's archive of a node of 256 CPUs, with 64 jobs running and 1,000 a day.
# small: BENCH_JOBS=4 BENCH_MINUTES=4 BENCH_MINUTE_MS=700
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/busy_node.sh
. "$top/qa/lib/busy_node.sh"
# shellcheck source=qa/lib/history.sh
. "$top/qa/lib/history.sh"
enter_rig unified "$@"
need_command xz

# On a busy machine, lengthen the minute: pmlogger 6.0.3 can exit when it cannot keep its interval.
readonly MINUTES=${BENCH_MINUTES:-480} MINUTE_MS=${BENCH_MINUTE_MS:-300} GROUP=${BENCH_GROUP:-jobs}
readonly RUNNING=${BENCH_JOBS:-64} STARTS=$((${BENCH_STARTS:-1000} * MINUTES / 1440))
readonly CPUS=${BENCH_CPUS:-256}

busy_node_start $((MINUTE_MS * 150 / 60)) "$CPUS"
logger_config "$GROUP" >"$tmp/logger.conf"
logger_start "$tmp/archive" "${MINUTE_MS}msec" "$tmp/logger.conf"
busy_node_play "$RUNNING" $((CPUS / RUNNING)) $STARTS "$MINUTES" "$MINUTE_MS" 60

# The figures are scaled by the samples that hold jobs.
holds_the_jobs() {
    read -r samples jobs < <(pmdumplog "$tmp/archive" linux_cgroups.job.info.id | awk '
        /linux_cgroups.job.info.id/ && !/No values/ { samples++ }
        / value "/ && !seen[$NF]++ { jobs++ }
        END { print samples + 0, jobs + 0 }')
    ((jobs * 100 >= (RUNNING + STARTS) * 95))
}
poll 5 holds_the_jobs 2>>"$full"
logger_stop
holds_the_jobs || fail "the archive has only $jobs of $((RUNNING + STARTS)) jobs"
to_day="1440 / $samples / 1e6"

echo "Group $GROUP: $samples samples, each for a minute, of $jobs jobs with 3 steps, $RUNNING at a time on $CPUS CPUs"
figure "values" "$(bytes_in "$tmp"/archive.[0-9]*) * $to_day" MB/day
figure "names and index" "$(bytes_in "$tmp"/archive.{meta,index}) * $to_day" MB/day
xz -0 --block-size=10MiB "$tmp"/archive.{meta,[0-9]*}
figure "all, as pmlogger_daily compresses it" "$(bytes_in "$tmp"/archive.*) * $to_day" MB/day
