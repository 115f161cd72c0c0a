# shellcheck shell=bash
# Users who read a private ledger through "pcp jobs serve". Needs a rig, jobs.sh and record.sh.
# shellcheck disable=SC2154  # variables come from those and from common.sh

# As pcp-jobs-serve.socket does. Sets $serve_pid.
serve_start() {
    need_command systemd-socket-activate
    install -m 755 "$pcp_jobs" /run/qa/pcp-jobs
    systemd-socket-activate --accept --inetd -l "$PCP_RUN_DIR/pcp-jobs.socket" \
        setpriv --reuid pcp --regid pcp --clear-groups /run/qa/pcp-jobs serve -c "$record_conf" \
        2>"$tmp/serve.log" &
    serve_pid=$!
    disown
    on_exit "stop_process $serve_pid 2>/dev/null; ! grep -E 'Sanitizer|runtime error' $tmp/serve.log"
    wait_for 20 grep Listening "$tmp/serve.log"
    chmod 666 "$PCP_RUN_DIR/pcp-jobs.socket"
}

# jobs_as USER COMMAND ARGUMENT...
jobs_as() {
    local config=(-c "$record_conf")
    [[ $2 != top ]] || config=()
    setpriv --reuid "$1" --regid "$1" --clear-groups /run/qa/pcp-jobs "$2" "${config[@]}" "${@:3}"
}
