# shellcheck shell=bash
# Records metrics with pmlogger, and replays them by instance name. Needs pcp.sh.
# Metrics are named without "linux_cgroups.".
# shellcheck disable=SC2154  # tmp comes from common.sh

archive=$tmp/archive

# archive_start INTERVAL METRIC...
archive_start() {
    {
        echo 'log mandatory on default {'
        printf 'linux_cgroups.%s\n' "${@:2}"
        echo '}'
    } >"$tmp/pmlogger.conf"
    logger_start "$archive" "$1" "$tmp/pmlogger.conf"
}

# archive_history METRIC: "INSTANCE VALUE" for every value recorded, oldest first.
archive_history() {
    pmdumplog "$archive" "linux_cgroups.$1" |
        sed -n 's/.*inst \[[0-9]* or "\{0,1\}\([^"]*\)"\{0,1\}\] value "\{0,1\}\([^"]*\)"\{0,1\}$/\1 \2/p'
}

# archive_finals METRIC: each instance's last value, sorted for join.
archive_finals() {
    archive_history "$1" | tac | sort -s -u -k 1,1
}

# archive_final METRIC INSTANCE
archive_final() {
    archive_finals "$1" | awk -v wanted="$2" '$1 "" == wanted { print $2 }'
}

# archive_has METRIC INSTANCE VALUE
archive_has() {
    archive_history "$1" | grep -Fx "$2 $3" >/dev/null
}

# archive_labels METRIC: "INSTANCE LABELS" for every set of instance labels recorded, once each.
archive_labels() {
    local indom
    indom=$(pminfo -a "$archive" -d "linux_cgroups.$1" | sed -n 's/.*InDom: \([0-9.]*\).*/\1/p')
    pmdumplog -i "$archive" | sed -n "/^InDom: $indom\$/,/^InDom/p" |
        sed -n 's/^ *\([0-9]*\) or "\(.*\)"/\1 \2/p' | sort -u >"$tmp/archive-names"
    pmdumplog -e "$archive" | sed -n "s/^ *InDom $indom\[\([0-9]*\)\] labels .*): /\1 /p" |
        sort -u | join "$tmp/archive-names" - | cut -d ' ' -f 2- | sort
}

# Stops pmlogger. pmlogcheck prints nothing about a sound archive.
archive_finish() {
    logger_stop || fail "pmlogger did not last"
    pmlogcheck -w "$archive" || fail "pmlogcheck rejects the archive"
}
