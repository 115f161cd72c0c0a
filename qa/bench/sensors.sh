#!/bin/bash
# What the sensors cost a node with two sockets and a BMC, at the default interval.
# small: BENCH_SECONDS=1
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/sensors.sh
. "$top/qa/lib/sensors.sh"
# shellcheck source=qa/lib/bmc.sh
. "$top/qa/lib/bmc.sh"

seconds=${BENCH_SECONDS:-30}
root=$tmp/root

cpu_ns() {
    awk '{ sum += $1 } END { printf "%.0f\n", sum }' "/proc/$1/task/"*/schedstat
}

is_working() {
    (($(values node.sensors.state | grep -c working) == 3))
}

need_bmc
mkdir "$root"
bmc_usual_sensors
bmc_dcmi 412
bmc_start
for socket in 0 1; do
    rapl_zone "$socket" "package-$socket" 0
    rapl_zone "$socket:0" dram 0
done
printf '%s\n' '[agent]' "root = $root" '[power]' "${bmc_settings[@]}" 'bmc_privilege = admin' \
    >"$tmp/agent.conf"
pmcd_start -c "$tmp/agent.conf"
wait_for 30 is_working

agent=$(agent_pid)
declare -A pids=([agent]=$agent [supervisor]=$(helper_pid "$agent")) before
for source in rapl dcmi sdr; do
    pids[$source]=$(reader_pid "$agent" "$source")
done
for name in "${!pids[@]}"; do
    before[$name]=$(cpu_ns "${pids[$name]}")
done
sleep "$seconds"

echo "CPU time for each second, with RAPL on files and a simulated BMC over IPMI 2.0"
for name in agent supervisor rapl dcmi sdr; do
    figure "$name" "($(cpu_ns "${pids[$name]}") - ${before[$name]}) / 1e6 / $seconds" ms \
        "($(awk '/^Pss:/ { print $2 }' "/proc/${pids[$name]}/smaps_rollup") KiB of memory)"
done
