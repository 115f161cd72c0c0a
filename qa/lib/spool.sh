# shellcheck shell=bash
# Made-up spools, and sweeps of them to $central. Needs common.sh, pcp.sh and jobs.sh.
# shellcheck disable=SC2154  # tmp and pcp_jobs come from those

central=$tmp/central
spools=$tmp/spools

# configure HOST [SETTING...]
configure() {
    mkdir -p "$spools/$1"
    printf '%s\n' '[record]' "spool = $spools/$1" "${@:2}" >"$spools/$1.conf"
}

# end_job HOST JOB AGE_S: a job with an archive, and a step, as the recorder would leave them.
end_job() {
    local host=$1 job=$2 end_s=$((EPOCHSECONDS - $3)) day end archive
    printf -v day '%(%Y/%m/%d)T' "$end_s"
    printf -v end '%(%FT%T)T.000Z' "$end_s"
    archive=$day/$job/$host/start
    mkdir -p "$spools/$host/${archive%/*}"
    echo "metadata of $job" >"$spools/$host/$archive.meta"
    # They do not compress.
    head -c "${ARCHIVE_BYTES:-100}" /dev/urandom >"$spools/$host/$archive.0"
    local shared="\"host\":\"$host\",\"job\":\"$job\",\"start\":\"$end\",\"end\":\"$end\""
    {
        echo "{\"record_id\":\"$host/$job.0\",\"type\":\"step\",$shared,\"step\":\"0\"}"
        echo "{\"record_id\":\"$host/$job\",\"type\":\"job\",$shared,\"archive\":\"$archive\"}"
    } >>"$spools/$host/$day/$host-jobs.jsonl"
}

undated() {
    sed -E 's|[0-9]{4}/[0-9]{2}/[0-9]{2}|DAY|g; s/oldest for [^;]+/oldest for TIME/'
}

# sweep HOST
sweep() {
    "$pcp_jobs" record --sweep -c "$spools/$1.conf" 2>&1 | steady | undated
    return "${PIPESTATUS[0]}"
}

# holdings ROOT: the record of each line, which must be whole, and the archives.
holdings() {
    local records archives
    records=$(find "$1" -path '*/state' -prune -o -name '*-jobs.jsonl' -exec cat {} + |
        sed -E 's/^\{"record_id":"([^"]*)"[^{}]*\}$/\1/' | sort -V | paste -s -d ' ')
    archives=$(find "$1" -name 'start.meta*' | sed -E 's|.*/([^/]*)/([^/]*)/[^/]*$|\2/\1|' | sort -V |
        paste -s -d ' ')
    echo "${1##*/}: records ${records:-none}; archives ${archives:-none}"
}

# backlog HOST: what doctor says of it.
backlog() {
    "$pcp_jobs" doctor -c "$spools/$1.conf" | grep -E '^[a-z]+ +(ledger|spool) ' | grep -vF 'is in memory' |
        steady | undated
}

start_afresh() {
    rm -rf "$spools" "$central"
    mkdir "$central"
}
