#!/bin/bash
# Bytes that a job takes in the ledger, Redis and Prometheus, and what stays in Redis.
# small: BENCH_JOBS=4 BENCH_ROUNDS=24
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/busy_node.sh
. "$top/qa/lib/busy_node.sh"
# shellcheck source=qa/lib/history.sh
. "$top/qa/lib/history.sh"
enter_rig unified "$@"
need_command jq promtool

# Many short jobs show what a job costs, and a few long ones what a sample adds.
readonly SHORT=${BENCH_JOBS:-1000} LONG=4 TICKS=${BENCH_ROUNDS:-360} TICK_MS=100 SAMPLES_AN_HOUR=360
readonly CPUS=64

total() {
    awk '{ sum += $1 } END { printf "%d\n", sum }'
}

is_idle() {
    [[ ! $(values job.info.id) ]]
}

# Prints how many jobs Redis has the name of, and fails if none.
loaded_jobs() {
    redis hvals pcp:map:inst.name | grep -cE '^[0-9]+$'
}

# record SPOOL RUNNING STARTS TICKS: sets jobs.
record() {
    printf '%s\n' '[agent]' "root = $root" '[record]' "spool = $1" >"$tmp/record.conf"
    server_start recorder "$top/build/pcp-jobs" record -h "$pmcd_host" -c "$tmp/record.conf" \
        -t $((2 * TICK_MS))msec
    wait_for 20 compgen -G "$1/*/*/*/*-jobs.jsonl"
    busy_node_play "$2" $CPUS "${@:3}" $TICK_MS 5
    wait_for 60 is_idle
    stop_process "$server_pid"
    jobs=$(cat "$1"/*/*/*/*-jobs.jsonl | grep -c '"type":"job"')
    ((jobs * 100 >= ($2 + $3) * 95)) || fail "the ledger has only $jobs of $(($2 + $3)) jobs"
    "$top/build/pcp-jobs" record --sweep -c "$tmp/record.conf" || fail "the sweep failed"
}

# load SPOOL: sets held, the bytes that it adds to Redis, and samples, over all its jobs.
load() {
    local before
    before=$(redis_bytes)
    redis_sync "$1" >>"$full" || fail "cannot load $1"
    held=$(($(redis_bytes) - before))
    samples=$(series linux_cgroups.job.cpu.usage | sed 's/^/xlen pcp:values:series:/' | redis | total)
}

# split LABEL SHORT_BYTES LONG_BYTES: solves for the cost of a job and that of a sample.
split() {
    local each="($3 / $LONG - $2 / $short_jobs) / ($samples / $LONG - $short_samples / $short_jobs)"
    figure "$1, a job" "($2 - $each * $short_samples) / $short_jobs / 1e3" kB
    figure "$1, each hour of it" "$each * $SAMPLES_AN_HOUR / 1e3" kB
}

# scrape JOB COUNT: OpenMetrics of the shipped list of metrics, as if a minute lay between two scrapes.
scrape() {
    local minute names
    names=$(grep -o 'linux_cgroups\.[a-z_.]*' "$HISTORY/prometheus.yml" | paste -s -d ,)
    wait_for 60 value_is job.info.user "$1" alice
    for ((minute = 0; minute < $2; minute++)); do
        sleep "$(calculate "$TICK_MS / 1000")"
        http "$proxy_url/metrics?names=$names" | sed -n "/^linux/s/\$/ $((1440000000 + 60 * minute))/p"
    done
}

WITH_PMDALINUX=1 busy_node_start 2500 $((LONG * CPUS))

# With the metrics of jobs let in, pmproxy follows pmlogger into a Redis of its own.
redis_start
history_configure 's/,linux_cgroups[^,]*//g; s/,471[^,]*//g'
followed_empty=$(redis_bytes)
mkdir "$PCP_ARCHIVE_DIR/node01"
proxy_start "$PCP_SYSCONF_DIR/pmproxy/pmproxy.conf"
logger_config jobs >"$tmp/logger.conf"
logger_start "$PCP_ARCHIVE_DIR/node01/today" 2sec "$tmp/logger.conf"
record /run/short 3 $((SHORT - 3)) $((SHORT > 12 ? SHORT : 12))
short_jobs=$jobs
wait_for 60 loaded_jobs
logger_stop
stop_process "$proxy_pid"
expire_values >>"$full"
followed_left=$(($(redis_bytes) - followed_empty)) followed_keys=$(redis dbsize)
followed_jobs=$(loaded_jobs)

redis_start
history_configure
load /run/short
short_held=$held short_samples=$samples
expire_values >>"$full"
redis_sync /run/short >>"$full"
keys_left=$(redis dbsize)

proxy_start "$HISTORY/pmproxy-node.conf"
scrape $((next_job + LONG - 1)) $((TICKS / 3)) >"$tmp/scraped" &
scraper=$!
record /run/long $LONG 0 $((2 * TICKS))
wait $scraper
load /run/long

sort -s -t '{' -k 1,1 "$tmp/scraped" | cat - <(echo '# EOF') >"$tmp/openmetrics"
promtool tsdb create-blocks-from openmetrics "$tmp/openmetrics" "$tmp/blocks" >>"$full" 2>&1 ||
    fail "promtool refuses what was scraped"
sed 's/} .*//' "$tmp/scraped" | sort -u >"$tmp/series"

echo "$short_jobs jobs of $((short_samples / short_jobs)) samples and $LONG of $((samples / LONG)), with $CPUS CPUs and 3 steps"
figure "ledger, a job and its steps" "$(bytes_in /run/short/*/*/*/*-jobs.jsonl) / $short_jobs / 1e3" kB
split Redis "$short_held" "$held"
figure "Redis, 1,000 short jobs" "$short_held / $short_jobs / 1e3" MB
figure "keys that stay when all have expired" "$keys_left" keys
figure "keys a job, were pmproxy to load them" "$followed_keys / $followed_jobs" keys
figure "their size, for 1,000 jobs" "$followed_left / $followed_jobs / 1e3" MB "(from $followed_jobs jobs)"
figure "Prometheus, a node" "$(grep -cv jobid= "$tmp/series")" series
figure "Prometheus, a job" "$(grep -c jobid= "$tmp/series") / $LONG" series
figure "Prometheus, a sample" "$(bytes_in "$tmp"/blocks/*/chunks/*) / $(wc -l <"$tmp/scraped")" bytes
