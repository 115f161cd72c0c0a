#!/bin/bash
# pcp jobs top --hosts against 100 real pmcds on loopback: samples on time, rates held, CPU time.
# BENCH_HOSTS, BENCH_SECONDS (of one trial) and BENCH_RATES (highest first) make it smaller.
# small: BENCH_HOSTS=2 BENCH_SECONDS=0.1 BENCH_RATES=20
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/fixture.sh
. "$top/qa/lib/fixture.sh"
# shellcheck source=qa/lib/cluster.sh
. "$top/qa/lib/cluster.sh"

readonly HOSTS=${BENCH_HOSTS:-100} RUN_S=${BENCH_SECONDS:-2}
read -ra RATES <<<"${BENCH_RATES:-1000 500 200 100 50 20 10}"
readonly MOST_SAMPLES_PER_S=20000 CPU_RATE=50
readonly METRICS=(linux_cgroups.job.{cpu.usage,memory.usage})
AGENT=$top/build/pmdalinux_cgroups
need_command pmdumptext
pcp_private_env

first_hosts() {
    local IFS=,
    echo "127.0.0.1:[${node_ports[*]:1:$1}]"
}

# in_trials COUNT: so many times the length of a trial, rounded up.
in_trials() {
    printf '%.0f\n' "$(calculate "$1 * $RUN_S + 0.49")"
}

# top_of HOSTS RATE ARGUMENT...: sets the array `command`.
top_of() {
    command=("$top/build/pcp-jobs" top --hosts "$(first_hosts "$1")" -t "$(calculate "1 / $2")" "${@:3}")
}

# on_time HOSTS RATE SECONDS ARGUMENT...: the percentage of samples that came before the next tick.
# The times give how many were due, so a tick that was left out counts against it.
on_time() {
    top_of "$1" "$2" --format csv "${@:4}"
    timeout "$(calculate "$3 + 0.5")" "${command[@]}" >"$tmp/rows" 2>>"$full"
    awk -F , -v hosts="$1" -v rate="$2" '
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; width = NF; next }
        NF != width { next }
        $1 != time {
            split(substr($1, 12, 12), part, ":")
            now = part[1] * 3600 + part[2] * 60 + part[3]
            if (time == "") first = now
            time = $1; whole = prompt; delete seen
        }
        $column["delay_ns"] != "" && $column["delay_ns"] < 1e9 / rate && !seen[$column["host"]]++ { prompt++ }
        END {
            due = hosts * int((now - first + (now < first ? 86400 : 0)) * rate + 0.5)
            print (due > 0 ? 100 * whole / due : 0)
        }' "$tmp/rows"
}

# pmdumptext_of HOSTS RATE SAMPLES: sets the array `command`.
pmdumptext_of() {
    local port
    command=(pmdumptext -t "$(calculate "1 / $2")" -s "$3")
    for port in "${node_ports[@]:1:$1}"; do
        command+=("${METRICS[@]/#/127.0.0.1:$port:}")
    done
}

# Its samples carry no delay, so it is judged more kindly: by their number alone.
pmdumptext_on_time() {
    local began
    pmdumptext_of "$1" "$2" $(($(in_trials "$2") + 2))
    "${command[@]}" 2>>"$full" | {
        read -r _ && read -r _ || exit
        began=$EPOCHREALTIME
        timeout "$(calculate "1.1 * $3")" cat >"$tmp/rows"
        calculate "100 * $(grep -vc '?' "$tmp/rows") / ($EPOCHREALTIME - $began) / $2"
    } || fail "pmdumptext gave no sample"
}

# highest_rate LABEL JUDGE HOSTS ARGUMENT...
highest_rate() {
    local rate percent
    for rate in "${RATES[@]}" 0; do
        ((rate > 0 && rate * $3 <= MOST_SAMPLES_PER_S)) || continue
        percent=$("$2" "$3" "$rate" "$RUN_S" "${@:4}") || exit
        echo "$1: $percent% at $rate a second" >>"$full"
        [[ $(calculate "($percent >= 99)") != 1.* ]] || break
    done
    figure "$1" "$rate" /s
}

# cpu_per_sample ROUNDS: of `command`, in µs, with its start and all of its output.
cpu_per_sample() {
    local TIMEFORMAT='%3U + %3S' seconds missed
    seconds=$({ time "${command[@]}" >"$tmp/rows" 2>>"$full"; } 2>&1) || fail "${command[0]} failed"
    missed=$(grep -c '"type":"host"' "$tmp/rows")
    calculate "1e6 * ($seconds) / ($HOSTS * $1 - $missed)"
}

# top_cpu LABEL ARGUMENT...
top_cpu() {
    local microseconds
    top_of "$HOSTS" "$CPU_RATE" -s "$cpu_rounds" --format json --timeout 20 "${@:2}"
    microseconds=$(cpu_per_sample "$cpu_rounds") || exit
    target "$1" "$microseconds" µs most 50
}

for ((node = 1; node <= HOSTS; node++)); do
    node_make "$node"
    node_job "$node" 4711 100 CLUSTER_NAME=bench JOB_ACCOUNT=physics JOB_PARTITION=batch \
        "NODELIST=node[1-$HOSTS]"
done
# shellcheck disable=SC2046  # numbers
cluster_start $(seq "$HOSTS")
metric_list=$(IFS=, && echo "${METRICS[*]}")

echo "$HOSTS hosts with one job, and their pmcds and agents, all on this machine"
target "on time at 10 a second" "$(on_time "$HOSTS" 10 "$(in_trials 10)" --per-host)" % least 99
target "one host, on time at 1,000 a second" "$(on_time 1 1000 "$(in_trials 3)" --per-host)" % least 99

echo "The sampler's CPU time for each sample of a host, at $CPU_RATE a second"
cpu_rounds=$(in_trials $((5 * CPU_RATE)))
top_cpu "jobs, summed"
top_cpu "jobs, --per-host" --per-host
top_cpu "two metrics" --metrics "$metric_list"
pmdumptext_of "$HOSTS" "$CPU_RATE" "$cpu_rounds"
microseconds=$(cpu_per_sample "$cpu_rounds") || exit
figure "two metrics, pmdumptext" "$microseconds" µs

echo "The highest rate with 99% on time, of: ${RATES[*]}"
for count in 1 10 100; do
    ((count <= HOSTS)) || continue
    highest_rate "$count, jobs" on_time "$count" --per-host
    highest_rate "$count, two metrics" on_time "$count" --metrics "$metric_list"
    highest_rate "$count, two metrics, pmdumptext" pmdumptext_on_time "$count"
done
