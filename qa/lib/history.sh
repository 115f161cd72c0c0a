# shellcheck shell=bash
# Redis, pmproxy and Prometheus, each with the shipped configuration and a loopback port of its own.
# Needs pcp.sh, and the rig for its network.
# shellcheck disable=SC2154,SC2034  # variables come from common.sh, or are for the tests

readonly HISTORY=$top/conf/history

# server_start NAME COMMAND...: sets server_pid.
server_start() {
    need_rig
    "${@:2}" >>"$tmp/$1.out" 2>&1 &
    server_pid=$!
    disown
    on_exit "stop_process $server_pid; keep_logs $tmp/$1.out $tmp/$1.log"
}

redis() {
    redis-cli -h 127.0.0.1 -p "$redis_port" "$@"
}

redis_start() {
    need_command redis-server redis-cli pmseries
    redis_port=$(pcp_free_port)
    server_start redis redis-server "$HISTORY/redis.conf" --port "$redis_port" --dir "$tmp"
    wait_for 20 redis ping
}

redis_bytes() {
    redis info memory | sed -n 's/^used_memory:\([0-9]*\).*/\1/p'
}

# history_configure [SED_SCRIPT]: the shipped file for pmproxy and pmseries, turned to this Redis.
# shellcheck disable=SC2120  # the argument is optional
history_configure() {
    pcp_private_env
    export PCP_ARCHIVE_DIR=$tmp/archives
    mkdir -p "$PCP_ARCHIVE_DIR" "$PCP_SYSCONF_DIR"/{pmproxy,pmseries}
    sed -e "s/^servers = .*/servers = 127.0.0.1:$redis_port/" -e "${1-}" "$HISTORY/pmproxy.conf" |
        tee "$PCP_SYSCONF_DIR/pmseries/pmseries.conf" >"$PCP_SYSCONF_DIR/pmproxy/pmproxy.conf"
}

series() {
    pmseries -c "$PCP_SYSCONF_DIR/pmseries/pmseries.conf" "$@"
}

# proxy_start CONFIG [COMMAND_PREFIX...]: sets proxy_url and proxy_pid.
proxy_start() {
    local port
    need_command curl
    port=$(pcp_free_port)
    proxy_url=http://127.0.0.1:$port
    install -m 666 /dev/null "$tmp/pmproxy.log"
    server_start pmproxy "${@:2}" "$(pcp_setting PCP_BINADM_DIR)/pmproxy" -f -A -c "$1" \
        -i 127.0.0.1 -p "$port" -s "/run/lock/pmproxy.$port" -l "$tmp/pmproxy.log" -x "$tmp/pmproxy.log"
    proxy_pid=$server_pid
    wait_for 20 http "$proxy_url/"
}

http() {
    curl -sS --noproxy '*' --max-time 20 "$@"
}

# prometheus_start SCRAPE_INTERVAL TARGET...: with the shipped scrape configuration.
prometheus_start() {
    local port targets=("${@:2}")
    need_command prometheus
    port=$(pcp_free_port)
    prometheus_url=http://127.0.0.1:$port
    sed -e "s/^\( *scrape_interval:\).*/\1 $1/" \
        -e "s|targets: .*|targets: [$(printf '"%s",' "${targets[@]#http://}")]|" \
        "$HISTORY/prometheus.yml" >"$tmp/prometheus.yml"
    server_start prometheus prometheus --config.file "$tmp/prometheus.yml" \
        --storage.tsdb.path "$tmp/prometheus" --web.listen-address "127.0.0.1:$port"
    prometheus_pid=$server_pid
    wait_for 60 http -f "$prometheus_url/-/ready"
}

# promql QUERY [TIME]: Prometheus's results, as JSON.
promql() {
    http "$prometheus_url/api/v1/query" --data-urlencode "query=$1" ${2:+-d "time=$2"} |
        jq -e '.data.result // error(.error)'
}

# redis_sync [OPTION...] CENTRAL
redis_sync() {
    "$HISTORY/redis-sync" -h 127.0.0.1 -p "$redis_port" "$@"
}

# As if their time had come: deletes every key that has an expiry, and prints how many.
expire_values() {
    redis eval "local count = 0
        for _, key in ipairs(redis.call('KEYS', '*')) do
            if redis.call('TTL', key) >= 0 then count = count + redis.call('DEL', key) end
        end
        return count" 0
}

# logger_config GROUP: what pmlogconf makes of a shipped group, at the default interval.
logger_config() {
    echo 'log mandatory on default {'
    grep '^\s' "$top/conf/pcp/pmlogconf/$1"
    echo '}'
}
