# shellcheck shell=bash
# PCP's own tools with the shipped files. Needs pcp.sh; the system's services, Install and Remove
# also need the rig.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

agent_dir=$(pcp_setting PCP_PMDAS_DIR)/linux_cgroups
var_config=$(pcp_setting PCP_VAR_DIR)/config
sysconf=$(pcp_setting PCP_SYSCONF_DIR)
log_dir=$(pcp_setting PCP_LOG_DIR)

make_target() {
    need_rig
    need_command make
    make -s -C "$top" "$@" >>"$full" 2>&1 || fail "make $* failed"
}

# service pmcd|pmlogger|pmie start|stop
service() {
    need_rig
    "$(pcp_setting PCP_RC_DIR)/$1" "$2" >>"$full" 2>&1
}

system_pmcd_start() {
    need_command pminfo
    pmcd_host=local:
    export PCPQA_SYSTEMD=no PMCD_LOCAL=1 PMLOGGER_LOCAL=1
    service pmcd start
    on_exit "service pmcd stop; keep_logs $log_dir/pmcd/linux_cgroups.log"
    wait_for 30 pminfo -h "$pmcd_host" -f pmcd.version
}

# run Install|Remove: prints its status and its own messages.
run() {
    need_rig
    (cd "$agent_dir" && "./$1") </dev/null >"$tmp/said" 2>&1
    echo "$1: status $?"
    keep_logs "$tmp/said"
    grep -E "^(Install:|Remove:|Restarting|$sysconf)" "$tmp/said" |
        sed -e "s,$agent_dir,AGENT_DIR,g; s,$sysconf,SYSCONF,g" \
            -e "s,$var_config,VAR_CONFIG,g; s,$log_dir,LOG_DIR,g"
}

# Replaces the installed agent with one that accepts its configuration and then exits.
break_agent() {
    need_rig
    rm "$agent_dir/pmdalinux_cgroups"
    # shellcheck disable=SC2016  # for the script being written
    printf '#!/bin/sh\ntest "$1" = --check\n' >"$agent_dir/pmdalinux_cgroups"
    chmod +x "$agent_dir/pmdalinux_cgroups"
}

# Puts the files where the tools of the private environment look, as Install does for the system's.
private_tools() {
    pcp_private_env
    unset PCP_DERIVED_CONFIG
    export HOME=$tmp
    mkdir -p "$tmp/agent/tools" "$PCP_VAR_DIR/config/pmieconf"
    cp -r "$top"/conf/pcp/*/ "$tmp/agent/tools"
    cp -rL "$var_config/pmieconf/global" "$PCP_VAR_DIR/config/pmieconf"
    (cd "$tmp/agent" && sh -c '. "$1" && place_files' Install "$top/conf/pcp/tools.sh") ||
        fail "cannot place the files"
}

# make_archive NAME <SCRIPT: see qa/src/make_archive.c.
make_archive() {
    "$top/build/qa/make_archive" "$tmp/$1" node01 || fail "cannot make the archive $1"
}

# second_sample SUBTREE PMREP_OPTION...: sorted lines of "METRIC-INSTANCE VALUE", a second after the
# first sample. PCP 7 heads a column METRIC[INSTANCE].
second_sample() {
    pmrep "${@:2}" -t 1 -s 2 -o csv "$1" | awk -F , -v subtree="$1." '
        NR == 1 { gsub(/["\]]/, ""); gsub(subtree, ""); gsub(/\[/, "-"); split($0, names) }
        NR == 3 { gsub(/"/, ""); for (i = 2; i <= NF; i++) if ($i != "") print names[i], $i }' | sort
}

# To a tool that lists all metrics, PCP 7 names each derived one that lacks an operand, its own too.
without_operand_warnings() {
    case $(pcp_setting PCP_VERSION) in
    [56].*) cat ;;
    *) grep -v 'Semantic error: derived metric .*: Unknown operand metric$' ;;
    esac
}
