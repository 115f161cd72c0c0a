# shellcheck shell=bash
# Jobs that end in every way, on slurmdbd.sh's cluster of three, and their comparison with sacct.
# shellcheck disable=SC2154  # variables come from common.sh, jobs.sh and slurmdbd.sh
# shellcheck disable=SC2016  # jobs' scripts are for their own shells

declare -A ids=()

# Node n3 runs no recorder. The ledger is not root's, and the login node has no spool.
mix_start() {
    touch /run/unrecorded-n3
    install -d -o bob -g bob "$central"
    install -m 755 "$pcp_jobs" /run/qa/pcp-jobs
    printf '[record]\nspool = %s\ncentral = %s\n' "$tmp/none" "$central" >"$tmp/login.conf"
    cluster_start 3
}

# site COMMAND ARGUMENT...: pcp jobs, as root on the login node.
site() {
    PMCD_PORT=$NODE_PMCD_PORT "$pcp_jobs" "$1" -c "$tmp/login.conf" "${@:2}"
}

# case_job NAME USER SBATCH_ARGUMENT...: on the recorded nodes, unless it names its own.
case_job() {
    local where=(--exclude n3)
    [[ " $* " != *" -w "* ]] || where=()
    ids[$1]=$(submit "$2" -J "$1" -o /dev/null "${where[@]}" "${@:3}")
}

job_is() {
    [[ $(squeue -h -t all -j "${ids[$1]}" -o %T | sort -u) == "$2" ]]
}

# Those that end by themselves within seconds.
mix_submit_plain() {
    case_job completes alice --wrap 'srun sleep 1'
    case_job fails bob -A biology --qos high -t 5 --wrap 'sleep 1; exit 3'
    case_job step-fails alice --wrap 'srun -J prepare sh -c "exit 3"; srun -J solve sleep 1'
    case_job oom alice --mem 50 --wrap "exec $workload alloc 200"
    case_job array alice --array 1-3 --wrap '[ "$SLURM_ARRAY_TASK_ID" != 2 ] || exit 1; sleep 1'
    case_job nomultithread bob -n 1 --hint nomultithread --mem-per-cpu 300 --wrap 'sleep 2'
    case_job shard alice -w n1 --gres shard:1 --wrap 'sleep 2'
    case_job other-shard bob -w n1 --gres shard:1 --wrap 'sleep 2'
    case_job unrecorded bob -A biology -w n3 --wrap 'sleep 2'
    case_job hostile bob -J $'a|b\n1|1|COMPLETED|\e[2J' --wrap 'sleep 1'
    printf '#!/bin/bash\nsleep 1\nexit 0\n' >/run/home/alice/child
    case_job parent alice --array 5 --wrap 'sbatch -o /dev/null --exclude n3 -J child child; sleep 1'
    printf '%s\n' '#!/bin/bash' '#SBATCH -n 1 -w n1 -J het -o /dev/null' '#SBATCH hetjob' '#SBATCH -n 1 -w n2 -J het' \
        'srun sleep 1 : sleep 1' >/run/home/alice/het
    ids[het]=$(submit alice het)
    case_job never-started alice --hold --wrap true
    case_job never-started-array alice --hold --array 3-9:2 --wrap true
    scancel "${ids[never-started]}" "${ids[never-started-array]}"
}

# Those that someone ends, suspends, requeues or shrinks.
mix_submit_disturbed() {
    local name
    case_job cancelled alice --wrap 'sleep 600'
    case_job requeued bob --requeue --wrap '[ "$SLURM_RESTART_COUNT" ] || sleep 600; sleep 1'
    # It runs on once resumed, since Slurm counts whole seconds and would else often count none.
    case_job suspended alice -A biology -N 2 -t 10 --wrap \
        'srun sh -c "until [ -e go-$SLURM_JOB_ID ]; do sleep 0.2; done; sleep 2"'
    case_job shrunk bob -N 2 --wrap 'sleep 2; scontrol update job $SLURM_JOB_ID NumNodes=1; sleep 1'
    for name in cancelled requeued suspended; do
        wait_for 60 job_is $name RUNNING
    done
    wait_for 30 node_says n2 step.info.state "${ids[suspended]}.0" running
}

# node_says NODE METRIC INSTANCE VALUE
node_says() {
    pminfo -h "$1:$NODE_PMCD_PORT" -f "linux_cgroups.$2" | grep -qE "\"$3\"\] value \"?$4\"?\$"
}

mix_suspend() {
    scancel "${ids[cancelled]}"
    scontrol requeue "${ids[requeued]}"
    scontrol suspend "${ids[suspended]}"
    wait_for 30 node_says n1 job.info.state "${ids[suspended]}" suspended
    wait_for 30 node_says n2 job.info.state "${ids[suspended]}" suspended
}

mix_resume() {
    scontrol resume "${ids[suspended]}"
    touch "/run/home/alice/go-${ids[suspended]}"
}

# Call it when no other job runs.
mix_fail_node() {
    case_job node-fails alice -w n2 --no-requeue --wrap 'sleep 600'
    wait_for 60 node_says n2 job.info.state "${ids[node-fails]}" running
    scontrol update node=n2 state=down reason=test
    # If its slurmd has registered again meanwhile, the node is back already.
    scontrol update node=n2 state=resume 2>>"$full" || [[ $(sinfo -h -n n2 -o %T) != down* ]] ||
        fail "n2 stays down"
}

# The recorded nodes have delivered the end of every attempt that they ran.
mix_is_delivered() {
    local ran delivered
    ran=$(sacct -aDnXP -S now-1days -o nodelist,state | grep -v RESIZING | cut -d '|' -f 1 |
        grep -v None | xargs -n 1 scontrol show hostnames | grep -c 'n[12]')
    delivered=$(cat "$central"/*/*/*/n*-jobs.jsonl | grep -c '"type":"job"')
    ((delivered >= ran + $(sacct -aDnXP -S now-1days -E now -s RESIZING -o jobid | wc -l)))
}

# Prints each difference from sacct, in how a job or step ended or in what an account is billed.
mix_compare() {
    local states=CA,CD,F,TO,NF,PR,OOM,RQ,RS
    sacct -aDnP -S now-1days -E now -s $states -o jobidraw,account,state,cputimeraw >"$tmp/sacct" ||
        fail "sacct failed"
    site list --all --format json >"$tmp/list.json" || fail "list failed"
    site usage --by account --format json >"$tmp/usage.json" 2>>"$full" || fail "usage failed"
    "$python" "$top/qa/lib/mix_compare.py" "$tmp"/{sacct,list.json,usage.json} \
        "$top/build/pcp-jobs" report --ledger "$central" --raw-id --format json
}
