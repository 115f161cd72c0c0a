# shellcheck shell=bash
# A private pmcd and pmlogger. Needs common.sh, but neither root nor a rig.
# shellcheck disable=SC2154  # top, tmp and full come from common.sh

[[ ! ${AGENT_DOMAIN-} ]] || return 0
readonly AGENT_DOMAIN=471
pmcd_pid='' logger_pid=''
on_exit pcp_release_ports
on_exit 'logger_stop; pmcd_stop'

# The python3 first in PATH may lack PCP's modules, which pmrep needs.
[[ ! -x /usr/bin/python3 ]] || export PCP_PYTHON_PROG=/usr/bin/python3

pcp_setting() {
    sed -n "s/^$1=//p" "${PCP_CONF:-/etc/pcp.conf}"
}

# A port is claimed until the test ends: a client whose pmcd is down must not reach another test's.
readonly PORT_CLAIMS=${TMPDIR:-/tmp} PORT_CLAIMANT=$tmp
pcp_free_port() {
    local port claim
    while :; do
        port=$((20000 + RANDOM % 10000))
        claim=$PORT_CLAIMS/linux_cgroups.port.$port
        grep -qs ":$(printf %04X "$port") " /proc/net/{tcp,tcp6,udp} && continue
        if ln -sT "$PORT_CLAIMANT" "$claim" 2>/dev/null || [[ ! -L $claim ]]; then break; fi
    done
    echo "$port"
}

# Not with find, which fails when another program removes a file there meanwhile.
pcp_release_ports() {
    local claim
    for claim in "$PORT_CLAIMS"/linux_cgroups.port.*; do
        [[ ! $claim -ef $PORT_CLAIMANT ]] || rm "$claim"
    done
}

# Points every PCP program at folders under $tmp.
pcp_private_env() {
    export PCP_VAR_DIR=$tmp/var PCP_RUN_DIR=$tmp/run PCP_LOG_DIR=$tmp/log
    export PCP_TMP_DIR=$tmp/var/tmp PCP_TMPFILE_DIR=$tmp/var/tmp PCP_SYSCONF_DIR=$tmp/etc
    export PMCD_SOCKET=$tmp/run/pmcd.socket PMCD_LOCAL=1 PMLOGGER_LOCAL=1
    mkdir -p "$PCP_VAR_DIR"/{config/pmda,pmns} "$PCP_TMP_DIR"/{pmlogger,pmie} \
        "$PCP_RUN_DIR" "$PCP_LOG_DIR" "$PCP_SYSCONF_DIR/pmrep"
    pmcd_host=unix:$PMCD_SOCKET
    # A client that finds no socket tries the port, which must not be the system pmcd's.
    [[ $pmcd_pid ]] || PMCD_PORT=${PMCD_FIXED_PORT:-$(pcp_free_port)}
    export PMCD_PORT
}

pmcd_write_namespace() {
    local stock parts
    stock=$(pcp_setting PCP_VAR_DIR)/pmns
    {
        cat "$top/domain.h"
        printf 'root {\n    linux_cgroups\n}\n'
        cat "$top/pmns"
    } >"$tmp/agent.pmns" || fail "cannot read the agent's namespace"
    parts=("$stock/root_pmcd" "$tmp/agent.pmns")
    [[ ${WITH_PMDAPROC-} != 1 ]] || parts+=("$stock/root_proc")
    [[ ${WITH_PMDALINUX-} != 1 ]] || parts+=("$stock/root_linux")
    rm -f "$PCP_VAR_DIR/pmns/root"
    "$(pcp_setting PCP_BINADM_DIR)/pmnsmerge" -f "${parts[@]}" "$PCP_VAR_DIR/pmns/root" ||
        fail "cannot merge the namespaces"
}

pmcd_write_config() {
    local pmdas
    pmdas=$(pcp_setting PCP_PMDAS_DIR)
    echo "pmcd 2 dso pmcd_init $pmdas/pmcd/pmda_pmcd.so"
    # -A: without it pmdaproc changes its identity to each client's.
    [[ ${WITH_PMDAPROC-} != 1 ]] ||
        echo "proc 3 pipe binary $pmdas/proc/pmdaproc -d 3 -A -U $(id -un) -l $tmp/proc.log"
    [[ ${WITH_PMDALINUX-} != 1 ]] ||
        echo "linux 60 pipe binary $pmdas/linux/pmdalinux -U $(id -un) -l $tmp/linux.log"
    printf 'linux_cgroups %d pipe binary' "$AGENT_DOMAIN"
    printf ' "%s"' "${AGENT:-$top/build/pmdalinux_cgroups}" -d "$AGENT_DOMAIN" -l "$tmp/agent.log" "$@"
    echo
}

# Prints pmcd.agent.status: 0 running, 1 not ready, more if dead.
agent_status() {
    pminfo -h "$pmcd_host" -f pmcd.agent.status 2>/dev/null |
        sed -n 's/.*"linux_cgroups"\] value //p'
}

agent_answers() {
    [[ $(agent_status) == 0 ]]
}

pmcd_settled() {
    local status
    status=$(agent_status)
    [[ $status && $status != 1 ]] || process_gone "$pmcd_pid"
}

# pmcd_start [AGENT_ARGS...]: $PMCD_NAME stands in for the host's name. In a rig, $PMCD_ADDRESS and
# $PMCD_FIXED_PORT say where it listens.
# shellcheck disable=SC2120  # the arguments are optional
pmcd_start() {
    local slowdown=${QA_SLOWDOWN:-1}
    [[ ! $pmcd_pid ]] || fail "pmcd is already running"
    need_command pminfo pgrep
    pcp_private_env
    export PMCD_CONNECT_TIMEOUT=$((5 * slowdown)) PMCD_REQUEST_TIMEOUT=$((10 * slowdown))
    pmcd_write_namespace
    pmcd_write_config "$@" >"$tmp/pmcd.conf"
    [[ ! ${PMCD_ADDRESS-} ]] || unset PMCD_LOCAL
    # No pmdaroot, so the agent is pmcd's child; no restarts, so crashes show.
    PMCD_ROOT_AGENT=0 PMCD_RESTART_AGENTS=0 "$(pcp_setting PCP_BINADM_DIR)/pmcd" -f -A \
        -c "$tmp/pmcd.conf" -n "$PCP_VAR_DIR/pmns/root" -s "$PMCD_SOCKET" -p "$PMCD_PORT" \
        -q $((3 * slowdown)) -t $((5 * slowdown)) -l "$tmp/pmcd.log" -x "$tmp/pmcd.log" \
        ${PMCD_NAME:+-H "$PMCD_NAME"} ${PMCD_ADDRESS:+-i "$PMCD_ADDRESS"} \
        >>"$full" 2>&1 &
    pmcd_pid=$!
    disown
    wait_for 20 pmcd_settled
    agent_answers && return
    cat "$tmp/agent.log" "$tmp/pmcd.log" >&2
    fail "the agent did not start"
}

pmcd_stop() {
    local agents agent status=0
    [[ $pmcd_pid ]] || return 0
    agents=$(pgrep -P "$pmcd_pid") || true
    stop_process "$pmcd_pid" || status=1
    for agent in $agents; do
        poll 10 process_gone "$agent" && continue
        echo "agent $agent outlived pmcd" >&2
        kill -KILL "$agent"
        status=1
    done
    pmcd_pid=
    keep_logs "$tmp/pmcd.log" "$tmp/agent.log"
    return "$status"
}

agent_pid() {
    pgrep -P "$pmcd_pid" -f -- " -d $AGENT_DOMAIN "
}

# while_agent_stopped CMD...
while_agent_stopped() {
    local agent
    agent=$(agent_pid)
    on_exit "process_gone $agent || kill -CONT $agent"
    kill -STOP "$agent"
    wait_for 10 process_stopped "$agent"
    "$@"
    kill -CONT "$agent"
}

# A pmcd that has yet to notice the agent's death does nothing on SIGHUP, so this is repeated.
agent_revived() {
    agent_pid && return
    kill -HUP "$pmcd_pid"
    return 1
}

# pmcd drops a new agent if a second SIGHUP interrupts their handshake, so it may take another.
agent_is_back() {
    agent_revived && agent_answers
}

# agent_restart [SIGNAL [CMD...]]: CMD runs while no agent does.
# shellcheck disable=SC2120  # the arguments are optional
agent_restart() {
    local old
    old=$(agent_pid) || fail "the agent is not running"
    kill -s "${1:-TERM}" "$old"
    wait_for 10 process_gone "$old"
    keep_logs "$tmp/agent.log"
    "${@:2}"
    wait_for 40 agent_is_back
}

# An archive's first record is pmlogger's own prologue.
logger_settled() {
    (($(pmdumplog "$1" 2>/dev/null | grep -c '^[0-9][0-9]:') >= 2)) || process_gone "$logger_pid"
}

# logger_start ARCHIVE INTERVAL CONFIG_FILE; INTERVAL is the configuration's "default".
logger_start() {
    [[ $pmcd_pid ]] || fail "logger_start needs pmcd_start first"
    [[ ! $logger_pid ]] || fail "pmlogger is already running"
    pmlogger -h "$pmcd_host" -t "$2" -c "$3" -l "$tmp/pmlogger.log" "$1" >>"$full" 2>&1 &
    logger_pid=$!
    disown
    wait_for 20 logger_settled "$1"
    process_gone "$logger_pid" || return 0
    logger_pid=
    cat "$tmp/pmlogger.log" >&2
    fail "pmlogger did not start"
}

logger_stop() {
    local pid=$logger_pid status=0
    [[ $pid ]] || return 0
    logger_pid=
    if process_gone "$pid"; then
        echo "pmlogger exited by itself" >&2
        status=1
    else
        stop_process "$pid" || status=1
    fi
    keep_logs "$tmp/pmlogger.log"
    return "$status"
}
