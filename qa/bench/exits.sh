#!/bin/bash
# How often the I/O of Slurm's scripts and tasks is counted up to their exit, and else is marked.
# small: BENCH_JOBS=2
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
. "$top/qa/lib/slurm.sh"

readonly JOBS=${BENCH_JOBS:-40} WRITE='dd if=/dev/zero of=/dev/null bs=1M count=64 status=none'

enter_rig "$(rig_best_mode)" "$@"
start_agent
slurm_start

# measure TITLE MIB SBATCH_ARGUMENT...
measure() {
    local i job exact=0 whole=0 wrong=0 is_exact is_whole
    for ((i = 0; i < JOBS; i++)); do
        job=$(submit alice "${@:3}")
        QA_POLL_S=0.1 slurm_idle
        # srun and the shells write a little too.
        is_exact=$(($(value job.fs.write_bytes "$job") + 0 >> 20 == $2))
        is_whole=$(($(value job.fs.complete "$job") + 0))
        exact=$((exact + is_exact)) whole=$((whole + is_whole))
        ((is_exact || !is_whole)) || show job.fs | grep -F "[$job]" >&2
        wrong=$((wrong + (is_whole && !is_exact)))
    done
    figure "$1: exact" "100 * $exact / $JOBS" %
    figure "  said to be complete" "100 * $whole / $JOBS" %
    target "  said so, and not exact" $wrong jobs most 0
}

measure_all() {
    measure "a script" 64 --wrap "exec $WRITE"
    measure "two tasks" 128 -n 2 --wrap "srun $WRITE"
    measure "128 tasks" 1024 -n 2 --mem 2G --wrap "srun -O -n 128 ${WRITE/64/8}"
    measure "five steps" 320 --wrap "for i in 1 2 3 4 5; do srun $WRITE; done"
}

echo "$JOBS jobs of each kind, on an idle node"
measure_all
echo "With every CPU busy"
for ((cpu = 0; cpu < $(nproc); cpu++)); do
    "$workload" burn 3600000 &
    on_exit "stop_process $!"
    disown
done
measure_all
