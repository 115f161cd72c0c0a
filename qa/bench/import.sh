#!/bin/bash
# The import of 7,000 jobs a day, each with three steps, from real slurmdbd and MariaDB.
# small: BENCH_DAYS=2 BENCH_JOBS=50
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/slurm.sh
. "$top/qa/lib/slurm.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/slurmdbd.sh
. "$top/qa/lib/slurmdbd.sh"
enter_rig legacy "$@"

# BENCH_DAYS=365 takes 8 GB, half of it in memory.
readonly DAYS=${BENCH_DAYS:-30} PER_DAY=${BENCH_JOBS:-7000}
first_s=$((($(date +%s) / 86400 - DAYS) * 86400))
cluster_start 1

# No Slurm here can run so many jobs, so their rows are put in its tables.
database_sql slurm_acct_db >>"$full" <<END || fail "cannot fill the database"
set sql_mode = '';
insert into test_job_table (job_db_inx, id_job, id_array_task, het_job_offset, job_name, account, \`partition\`,
    id_user, id_qos, state, timelimit, nodelist, nodes_alloc, tres_alloc, tres_req, time_end, time_start,
    time_submit, time_eligible)
select seq, seq, 4294967294, 4294967294, 'relax', 'physics', 'main', 1001, 1, 3, 120, 'n1', 1,
    '1=2,2=400,4=1,5=2', '1=2,2=400,4=1,5=2', end, end - 1 - seq % 7200, end - 7300, end - 7300
from (select seq, $first_s + (seq - 1) * 86400 div $PER_DAY as end from seq_1_to_$((DAYS * PER_DAY))) as jobs;
insert into test_step_table (job_db_inx, id_step, step_het_comp, step_name, state, nodelist, nodes_alloc,
    tres_alloc, time_start, time_end)
select straight_join job_db_inx, id, 4294967294, name, 3, 'n1', 1, '1=2,2=400,4=1', time_start, time_end
from test_job_table, (select -5 as id, 'batch' as name union select -4, 'extern' union select 0, 'solve') as steps;
analyze table test_job_table, test_step_table;
END
billed=$(database_sql slurm_acct_db -e 'select sum(2 * (time_end - time_start)) from test_job_table')

read -r _ _ day_mb < <(timed_jobs import --ledger "$central" --since "@$first_s" --until "@$((first_s + 86400))") ||
    fail "the import of one day failed"
read -r all_s all_cpu_s all_mb < <(timed_jobs import --ledger "$central") || fail "the import failed"
totals=$("$top/build/pcp-jobs" usage --ledger "$central" --by none --format json 2>/dev/null)
grep -q "\"jobs\":$((DAYS * PER_DAY)),.*\"cpu_allocated_ns\":${billed}000000000," <<<"$totals" ||
    fail "the database has $((DAYS * PER_DAY)) jobs and $billed CPU seconds, and the ledger: $totals"
(($(cat "$central"/*/*/*/scheduler-steps.jsonl | wc -l) == 3 * DAYS * PER_DAY)) || fail "steps are missing"
read -r again_s _ < <(timed_jobs import --ledger "$central") || fail "the second import failed"

echo "$DAYS days of $PER_DAY jobs, with the database on the same two CPUs"
figure "time for a day, rests included" "$all_s / ($DAYS - 1)" s
figure "CPU time for a day, with sacct's" "$all_cpu_s / ($DAYS - 1)" s
figure "peak memory for one day, or sacct's" "$day_mb" MB
target "peak memory for all, against that" "$all_mb / $day_mb" times most 1.5
figure "disk for a day" "$(du -sb "$central" | cut -f 1) / 1e6 / $DAYS" MB
figure "an import that finds no news" "$again_s" s
