#!/bin/bash
# Real Slurm jobs for 30 minutes, while the agent, pmcd and the recorder are killed at random.
# small: BENCH_SECONDS=10
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/slurm.sh
. "$top/qa/lib/slurm.sh"
# shellcheck source=qa/lib/slurmdbd.sh
. "$top/qa/lib/slurmdbd.sh"
# shellcheck source=qa/lib/guest.sh
. "$top/qa/lib/guest.sh"
if [[ ${BENCH_GUEST-} ]]; then GUEST_TIMEOUT=10800 GUEST_MEMORY_MIB=4096 enter_guest "$@"; fi
[[ ${QA_GUEST-} ]] || enter_rig hybrid "$@"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/record.sh
. "$top/qa/lib/record.sh"

readonly LENGTH_MS=$((${BENCH_SECONDS:-${BENCH_MINUTES:-30} * 60} * 1000)) SEED=${BENCH_SEED:-1}
# A short run is faster in everything, so that it still has kills of each part.
readonly LONGEST_UP_MS=$((LENGTH_MS < 120000 ? LENGTH_MS / 2 : 60000))
readonly LONGEST_DOWN_MS=$((LONGEST_UP_MS / 4))
readonly USERS=(alice bob) SIGNALS=(TERM KILL) evidence=$tmp/evidence
pcp_jobs=$top/build/pcp-jobs
spool=$evidence/spool

# draw VARIABLE LEAST MOST
draw() {
    printf -v "$1" %d $(($2 + (RANDOM << 15 | RANDOM) % ($3 - $2 + 1)))
}

# The plans are lines of "MILLISECONDS COMMAND...".
plan_jobs() {
    local at=0 job=0 pause steps count burn nap status
    RANDOM=$SEED
    while ((at < LENGTH_MS)); do
        job=$((job + 1)) steps=''
        for ((count = RANDOM % 4; count > 0; count--)); do
            draw burn 20 300
            draw nap 0 $((RANDOM % 3 ? 500 : LONGEST_DOWN_MS))
            steps+=" $burn:$nap:$((RANDOM % 5 == 0))"
        done
        status=$((RANDOM % 4 ? 0 : 1 + RANDOM % 9))
        draw pause 0 3000
        case $((RANDOM % 8)) in
        0) echo "$((at + pause + 1)) interfere scancel $job" ;;&
        1) echo "$((at + pause + 1)) interfere scontrol requeue $job" ;;&
        0 | 1) steps+=' 50:3000:0' ;;
        esac
        echo "$at submit_job ${USERS[RANDOM % 2]} $status$steps"
        draw pause 1 $((4000 * ${QA_SLOWDOWN:-1}))
        at=$((at + pause))
    done
}

# Most outages are brief, as under systemd. Some are long, and those of two parts may overlap.
plan_outages() {
    local part at span
    RANDOM=$((SEED + 1))
    for part in agent pmcd recorder; do
        draw at 1000 "$LONGEST_UP_MS"
        while ((at < LENGTH_MS)); do
            echo "$at strike $part ${SIGNALS[RANDOM % 2]}"
            draw span 1 $((RANDOM % 3 ? 500 : LONGEST_DOWN_MS))
            echo "$((at += span)) revive_$part"
            draw span 500 "$LONGEST_UP_MS"
            at=$((at + span))
        done
    done
}

# submit_job USER STATUS STEP...
submit_job() {
    submit "$1" -A "$1-lab" --requeue --mem 50 -o /dev/null /usr/bin/soak-job "$evidence/work" "${@:2}" >/dev/null
}

# The job may have ended, or not begun.
interfere() {
    "$@" >>"$full" 2>&1
}

strike() {
    local pid began=$EPOCHREALTIME
    case $1 in
    agent) [[ $pmcd_pid ]] && pid=$(agent_pid) || return 0 ;;
    pmcd) pid="$pmcd_pid $(agent_pid)" ;;
    recorder) pid=$recorder_pid ;;
    esac
    kill -s "$2" "${pid%% *}" || fail "$1 had ended by itself"
    # An agent must not outlive its pmcd.
    for pid in $pid; do
        wait_for 60 process_gone "$pid"
    done
    echo "$began $EPOCHREALTIME $1 $2" >>"$evidence/kills"
    [[ $1 == recorder ]] || keep_logs "$tmp/agent.log"
    [[ $1 != pmcd ]] || pmcd_pid=''
    [[ $1 != recorder ]] || recorder_pid=''
    struck[$1]=yes
}

revive_agent() {
    [[ $pmcd_pid && ${struck[agent]-} ]] || return 0
    wait_for 60 agent_revived
    struck[agent]=''
}

# A killed pmcd leaves its socket, which its start-up script removes.
revive_pmcd() {
    rm -f "$PMCD_SOCKET"
    WITH_PMDALINUX=1 start_agent
    struck[agent]=''
}

revive_recorder() {
    recorder_launch -t 1
}

follow_plan() {
    local began_us=${EPOCHREALTIME/./} at command early_ms
    while read -ru 3 at command; do
        early_ms=$((at - (${EPOCHREALTIME/./} - began_us) / 1000))
        ((early_ms <= 0)) || sleep "${early_ms}e-3"
        echo "$EPOCHREALTIME $command" >>"$full"
        $command 3<&-
    done 3<"$evidence/plan"
}

nothing_is_open() {
    (($(wc -l <"$spool/state/recorder/checkpoint.jsonl") == 1))
}

# One more job, in peace, shows that all has recovered.
finish() {
    local last
    QA_POLL_S=0.5 slurm_idle 300
    wait_for 60 agent_answers
    wait_for 60 sampled_after "${EPOCHREALTIME/./}000"
    submit_job alice 0 200:500:0
    QA_POLL_S=0.2 slurm_idle
    last=$(sed -n '$s/^JobId=\([0-9]*\).*/\1/p' "$evidence/completed")
    QA_POLL_S=0.2 wait_for 60 recorded "$last"
    QA_POLL_S=0.2 wait_for 60 nothing_is_open
    recorder_stop
    wait_for 60 "$pcp_jobs" record -c "$record_conf" --sweep
    cluster_idle
    "$pcp_jobs" import -c "$record_conf" >>"$full" || fail "the import failed"
    cp "$tmp/slurmd-node01.log" "$evidence/slurmd.log"
}

keep_evidence() {
    mkdir -p "$BENCH_KEEP" && cp -a "$evidence/." "$BENCH_KEEP" && cp "$full" "$BENCH_KEEP/log" &&
        cp "$recorder_log" "$tmp"/slurm*.log "$BENCH_KEEP"
}

declare -A struck
mkdir -p "$evidence/central" && mkdir -m 1777 "$evidence/work" && : >"$evidence/kills" || exit
[[ ! ${BENCH_KEEP-} ]] || on_exit keep_evidence
install -m 755 "$top"/conf/slurm-{prolog,epilog} "$top/qa/bench/soak-job" "$workload" /usr/bin
# Slurm now and then starts a requeued job without its Prolog, so this tells when it ran.
cat >/usr/bin/site-prolog <<END
#!/bin/sh
echo "\$SLURM_JOB_ID \$((SLURM_JOB_RESTART_COUNT + 1))" >>$evidence/prologs
exec /usr/bin/slurm-prolog
END
chmod 755 /usr/bin/site-prolog
record_settings "central = $evidence/central" 'sweep = 3'
{ plan_jobs && plan_outages; } | sort -s -n -k 1,1 >"$evidence/plan"

SLURM_EXTRA_CONF="Prolog=/usr/bin/site-prolog
Epilog=/usr/bin/slurm-epilog
JobCompType=jobcomp/filetxt
JobCompLoc=$evidence/completed
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1" slurm_start_munge
database_start
slurmdbd_start
sacctmgr -i add cluster test >>"$full" || fail "cannot add the cluster"
slurm_start_controller
slurm_start_node
# On a node, PCP's run folder is in memory, where the journal does not wait for the database's syncs.
{ mkdir -p "$tmp/run" && mount -t tmpfs tmpfs "$tmp/run"; } || fail "cannot mount the run folder"
on_exit "umount -l $tmp/run"
revive_pmcd
recorder_start -t 1
follow_plan
finish

echo "$((LENGTH_MS / 1000)) s with seed $SEED"
"$python" "$top/qa/bench/soak-compare.py" "$evidence"
