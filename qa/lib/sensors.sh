# shellcheck shell=bash
# Made-up sensors under $root, and GPUs for the test NVML. Needs common.sh, and $root as fixture.sh
# sets it. Make them before the agent starts; after that, the same functions change their readings.
#
#     rapl_zone 0 package-0 1000000; use_gpus; gpu 0 utilization=50
#     fixture_start '[power]' 'interval = 0.1' "$nvml_setting"
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

readonly RAPL_RANGE=262143999938
nvml_folder=$tmp/nvml
nvml_setting="nvml_library = $nvml_folder/libnvidia-ml.so.1"

# sensor_file PATH TEXT: changes it in place and in one write, as the kernel seems to.
sensor_file() {
    [[ -d ${1%/*} ]] || mkdir -p "${1%/*}"
    printf '%-31s\n' "$2" 1<>"$1"
}

# rapl_zone NUMBER NAME MICROJOULES: NUMBER is 0 for a package, and 0:1 for a zone within it.
rapl_zone() {
    local zone=$root/sys/class/powercap/intel-rapl:$1
    mkdir -p "$zone"
    echo "$2" >"$zone/name"
    echo "$RAPL_RANGE" >"$zone/max_energy_range_uj"
    rapl_energy "$1" "$3"
    chmod 600 "$zone/energy_uj"
}

# rapl_energy NUMBER MICROJOULES
rapl_energy() {
    sensor_file "$root/sys/class/powercap/intel-rapl:$1/energy_uj" "$2"
}

# acpi_meter WATTS [FOLDER]: a gauge for the whole node. FOLDER is under /sys/class/hwmon.
acpi_meter() {
    local meter=$root/sys/class/hwmon/${2:-hwmon1}
    sensor_file "$meter/power1_average" $(($1 * 1000000))
    echo power_meter >"$meter/name"
}

# cray_counter JOULES WATTS [PART]: a counter for the whole node, or for cpu, memory or accel0.
cray_counter() {
    local prefix=$root/sys/cray/pm_counters/${3:+$3_}
    sensor_file "${prefix}energy" "$1 J 1700000000000000 us"
    sensor_file "${prefix}power" "$2 W 1700000000000000 us"
}

# use_gpus [v1|v2]: a driver with no cards yet, or an older one.
# shellcheck disable=SC2120  # the argument is optional
use_gpus() {
    rm -rf "$nvml_folder"
    mkdir "$nvml_folder"
    cp "$top/build/qa/nvml${1:+-$1}.so" "$nvml_folder/libnvidia-ml.so.1"
}

# gpu INDEX [KEY=VALUE...]: makes the card, idle, if it is new. An empty VALUE is "not supported".
#   energy_mj        the energy counter. Without it the agent integrates power_mw.
#   burst_ms         works at `utilization` for only this long in each second
#   clock_us         the offset of the driver's samples' times. Without it there are no samples.
#   reasons          the bits that say why it is throttled; also power_capped_ns and too_hot_ns
#   processes        PID:BYTES,... or, with mig=SLICES, PID:BYTES:SLICE,...
#   delay_ms         how long a reading takes
#   lost             1 if it has fallen off the bus
gpu() {
    local index=$1 file=$nvml_folder/gpu$1
    shift
    {
        if [[ -f $file ]]; then
            cat "$file"
        else
            printf '%s\n' "uuid=$(gpu_uuid "$index")" 'model=NVIDIA H100 80GB HBM3' "minor=$index" \
                utilization=0 clock_us=0 power_mw=70000 memory_used=0 memory_total=$((80 << 30)) \
                sm_mhz=1980 memory_mhz=2619 celsius=30 reasons=0 ecc_corrected=0 ecc_uncorrected=0
        fi
        printf '%s\n' "$@"
    } >"$file.new"
    mv "$file.new" "$file"
}

gpu_uuid() {
    printf 'GPU-00000000-0000-0000-0000-%012d\n' "$1"
}

# gpu_driver working|hung|crashing|unloaded|denied
gpu_driver() {
    echo "state=$1" >"$nvml_folder/driver.new"
    mv "$nvml_folder/driver.new" "$nvml_folder/driver"
}

# helper_pid AGENT_PID: the helper's supervisor.
helper_pid() {
    pgrep -P "$1" -x sensors-helper
}

# reader_pid AGENT_PID SOURCE: the process that reads rapl, nvml and so on.
reader_pid() {
    local helper
    helper=$(helper_pid "$1") && pgrep -P "$helper" -x "sensors-$2"
}
