# shellcheck shell=bash
# OpenIPMI's BMC simulator on loopback, with DCMI and some sensors. Needs common.sh.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

# shellcheck source=qa/lib/pcp.sh
[[ -v pmcd_pid ]] || . "$top/qa/lib/pcp.sh"

readonly BMC_PASSWORD=Tr0ub4dor-x9 WATTS=6 CELSIUS=1
bmc_pid=
bmc_port=$(pcp_free_port)
bmc_password_file=$tmp/bmc/password
bmc_settings=("bmc_host = 127.0.0.1:$bmc_port" 'bmc_user = monitor'
    "bmc_password_file = $bmc_password_file")
on_exit bmc_stop

need_bmc() {
    need_root
    need_command ipmi_sim ipmitool
    [[ -f $top/build/qa/dcmi.so ]] || notrun "needs OpenIPMI's headers"
    pkg-config --exists libfreeipmi || notrun "needs libfreeipmi"
    mkdir "$tmp/bmc"
    (umask 077 && echo "$BMC_PASSWORD" >"$bmc_password_file")
    : >"$tmp/bmc/sensors"
}

# bmc_sensor NUMBER NAME UNIT FACTOR EXPONENT [BYTE]: it reads BYTE * FACTOR * 10^EXPONENT.
# Without BYTE it is listed, but not fitted.
bmc_sensor() {
    local name
    name=$(printf %s "$2" | od -An -tu1 | xargs)
    {
        if [[ ${6-} ]]; then
            bmc_reading "$1" "$6"
            echo "sensor_add 0x20 0 $1 11 1 poll 50 file \"$tmp/bmc/sensor$1\""
            echo "sensor_set_event_support 0x20 0 $1 enable scanning none" 000000000000000{,,,}
        fi
        echo "main_sdr_add 0x20 $1 0 0x51 1 $((43 + ${#2})) 0x20 0 $1 7 $1 0x67 0 11 1 0 0 0 0 0 0" \
            "0 $3 0 0 $4 0 0 0 0 $((($5 & 15) << 4)) 0 0 0 0 255 0 0 0 0 0 0 0 0 0 0 0 0" \
            "$((0xc0 + ${#2})) $name"
    } >>"$tmp/bmc/sensors"
}

bmc_usual_sensors() {
    bmc_sensor 1 'Pwr Consumption' "$WATTS" 14 0 30
    bmc_sensor 2 'Fan Power' "$WATTS" 5 -1 77
    bmc_sensor 3 'Inlet Temp' "$CELSIUS" 1 0 23
    bmc_sensor 4 'PSU Power' "$WATTS" 10 0 21
    bmc_sensor 5 'PSU Power' "$WATTS" 10 0 0
    bmc_sensor 6 'GPU[1] "Pwr"' "$WATTS" 2 0
}

# bmc_reading NUMBER BYTE
bmc_reading() {
    printf '%-4s\n' "$2" 1<>"$tmp/bmc/sensor$1"
}

# bmc_dcmi WATTS [off]: until this is called, the BMC has no DCMI.
bmc_dcmi() {
    printf '%-16s\n' "$*" 1<>"$tmp/bmc/dcmi"
}

bmc_ipmitool() {
    ipmitool -I lanplus -C 3 -H 127.0.0.1 -p "$bmc_port" -U monitor -f "$bmc_password_file" "$@"
}

# bmc_start [LINE...]: more lines for ipmi_lan(5).
# shellcheck disable=SC2120  # the arguments are optional
bmc_start() {
    rm -rf "$tmp/bmc/state" && mkdir "$tmp/bmc/state"
    printf '%s\n' 'name "bmc"' 'set_working_mc 0x20' 'startlan 1' "addr 127.0.0.1 $bmc_port" \
        'priv_limit admin' allowed_auths_{user,operator,admin}' md5' \
        'guid a123456789abcdefa123456789abcdef' endlan \
        "user 2 true \"monitor\" \"$BMC_PASSWORD\" admin 30 md5" \
        "loadlib \"$top/build/qa/dcmi.so\" \"$tmp/bmc/dcmi\"" "$@" >"$tmp/bmc/lan.conf"
    printf '%s\n' 'mc_setbmc 0x20' 'mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02' \
        "$(<"$tmp/bmc/sensors")" 'mc_enable 0x20' >"$tmp/bmc/commands"
    ipmi_sim -n -c "$tmp/bmc/lan.conf" -f "$tmp/bmc/commands" -s "$tmp/bmc/state" >>"$full" 2>&1 &
    bmc_pid=$!
    disown
    wait_for 20 grep -q " 0100007F:$(printf %04X "$bmc_port") " /proc/net/udp
}

bmc_stop() {
    [[ $bmc_pid ]] || return 0
    kill -KILL "$bmc_pid"
    wait_for 10 process_gone "$bmc_pid"
    bmc_pid=
}

# agree_with_ipmitool IPMITOOL...: DCMI, and every sensor in watts, against the probe's readings.
agree_with_ipmitool() {
    {
        "$@" dcmi power reading | awk '/Instantaneous/ { print "dcmi:node", $4 * 1e6 }'
        "$@" -c sdr list full | awk -F , '$3 == "Watts" && $2 != "" {
            gsub(/ /, "_", $1)
            print "ipmi:" $1 (seen[$1]++ ? "-" seen[$1] : ""), $2 * 1e6
        }'
    } 2>>"$full" | sort >"$tmp/ipmitool"
    wait_for 30 bmc_readings_match "$tmp/ipmitool"
    sed 's/^/as ipmitool has it: /' "$tmp/ipmitool"
}

bmc_readings_match() {
    sed -n 's/^\(dcmi:[^ ]*\|ipmi:[^ ]*\) power_uw/\1/p' "$tmp/readings" | sort | diff "$1" -
}
