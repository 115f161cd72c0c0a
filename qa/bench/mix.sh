#!/bin/bash
# Over 100 jobs that end in every way, on real slurmdbd and three slurmds, compared with sacct.
# small: BENCH_ROUNDS=1 BENCH_RUNNING_S=1 BENCH_SUSPENDED_S=3
# shellcheck disable=SC2016  # jobs' scripts are for their own shells
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/slurm.sh
. "$top/qa/lib/slurm.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/slurmdbd.sh
. "$top/qa/lib/slurmdbd.sh"
# shellcheck source=qa/lib/mix.sh
. "$top/qa/lib/mix.sh"
enter_rig legacy "$@"

# sacct_field NAME COLUMN
sacct_field() {
    sacct -nXP -j "${ids[$1]}" -o "$2"
}

SLURM_EXTRA_CONF=$'PreemptType=preempt/partition_prio\nPreemptMode=CANCEL
PartitionName=spare Nodes=n1 PriorityTier=0 PreemptMode=CANCEL'
mix_start

case_job preempted bob -p spare -w n1 --wrap 'sleep 600'
wait_for 60 job_is preempted RUNNING
case_job times-out alice -w n1 -t 1 --wrap 'srun sleep 600'
wait_for 60 job_is preempted PREEMPTED

mix_submit_disturbed
sleep "${BENCH_RUNNING_S:-60}"
mix_suspend
resume_at=$((SECONDS + ${BENCH_SUSPENDED_S:-300}))
for ((round = 0; round < ${BENCH_ROUNDS:-6}; round++)); do
    mix_submit_plain
    # Imports run among the jobs, and for one round the database is away.
    ((round != 2)) || slurmdbd_stop
    wait_for 120 job_is het COMPLETED
    site import >>"$full" 2>&1 || ((round == 2)) || fail "an import failed"
    ((round != 2)) || slurmdbd_start
done
((SECONDS >= resume_at)) || sleep $((resume_at - SECONDS))
mix_resume
slurm_idle 200
mix_fail_node
cluster_idle
wait_for 60 mix_is_delivered

echo "the suspended job, from the nodes' records alone"
mkdir "$tmp/nodes"
(cd "$central" && cp --parents ./*/*/*/n*-jobs.jsonl "$tmp/nodes")
read -r suspended_s billed_ns < <("$pcp_jobs" report --ledger "$tmp/nodes" "${ids[suspended]}" --format json |
    fields suspended_s cpu_allocated_ns)
figure suspended "$suspended_s" s "sacct: $(sacct_field suspended suspended)"
figure billed "$billed_ns / 1e9" CPU-s "sacct: $(sacct_field suspended cputimeraw)"

# Without PrologFlags=Contain, an allocation has a cgroup only while a step runs.
sed -i /^PrologFlags/d "$SLURM_CONF"
scontrol reconfigure
wait_for 60 slurm_node_ready
as_user alice salloc -Q -J two-sruns -w n1 sh -c 'srun sleep 1; sleep 2; srun sleep 1' || fail "salloc failed"
ids[two-sruns]=$(sacct -anXP -S now-1days --name two-sruns -o jobidraw)
cluster_idle
site report "${ids[two-sruns]}" --wait 60 >>"$full"

site import >>"$full" || fail "the last import failed"
mix_compare 2>&1 || fail "pcp jobs differs from sacct"
site report "${ids[two-sruns]}" --format json | fields nodes nodes_reported attempts | grep -qx '1 1 1' ||
    fail "the two sruns are not one attempt on one node"
