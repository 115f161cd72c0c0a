# shellcheck shell=bash
# Runs workloads on real Slurm, and again with what the report advises. Needs bench.sh.
# BENCH_ONLY is a pattern for their names. With BENCH_SECONDS under 300 no job is judged.
# shellcheck disable=SC2154  # tmp, top and workload come from common.sh, spool from record.sh
# shellcheck source=qa/lib/slurm.sh
. "$top/qa/lib/slurm.sh"
# shellcheck source=qa/lib/jobs.sh
. "$top/qa/lib/jobs.sh"
# shellcheck source=qa/lib/record.sh
. "$top/qa/lib/record.sh"

pcp_jobs=$top/build/pcp-jobs
names=()
declare -A needs options first_ids
home=/run/home/alice

# advice_begin FOLDER UNIT_MIB: the workloads' sizes are in units, and their files go in the folder.
advice_begin() {
    data=$1 unit=$2
    install -d -o alice "$data"
    mount -t tmpfs -o size=16G tmpfs /dev/shm
    dd if=/dev/urandom of="$data/table" bs=1M count=$((7 * unit)) status=none
    dd if=/dev/zero of="$data/input" bs=1M count=$((40 * unit)) status=none
    sync -f "$data"
    install -m 755 "$top"/conf/slurm-{prolog,epilog} /usr/bin
    # A hypervisor takes free memory back, and the first use after that costs up to six times as much.
    # shellcheck disable=SC2016  # for the Prolog
    printf '#!/bin/sh\n%s alloc-huge "$(cat %s)"\nexec /usr/bin/slurm-prolog\n' \
        "$workload" "$tmp/touch-mib" | install -m 755 /dev/stdin /usr/bin/bench-prolog
    # The jobs that have done their work sleep side by side, and squeue still knows how each ended.
    SLURM_NODES="$(slurmd -C | sed -n '1s/^NodeName=[^ ]* \(.*\) RealMemory=.*/NodeName=node01 NodeAddr=127.0.0.1 \1/p') RealMemory=1000000"
    # shellcheck disable=SC2034  # for slurm.sh
    SLURM_EXTRA_CONF=$'Prolog=/usr/bin/bench-prolog\nEpilog=/usr/bin/slurm-epilog\nMinJobAge=7200'
    start_agent
    slurm_start
    scontrol update partition=main oversubscribe=FORCE:200
    recorder_start -t 10
}

# define NAME NEED OPTIONS SCRIPT. NEED is for one node, in units; so is each "@N" in the rest.
# The need of a workload whose name starts with "warm" is in the page cache before its first run.
define() {
    local text="$3"$'\n'"$4"
    # shellcheck disable=SC2053  # a pattern
    [[ $1 == ${BENCH_ONLY:-*} ]] || return 0
    while [[ $text =~ @([0-9]+) ]]; do
        text=${text/"${BASH_REMATCH[0]}"/$((BASH_REMATCH[1] * unit))}
    done
    names+=("$1")
    needs[$1]=$(($2 * unit)) options[$1]=${text%%$'\n'*}
    cat >"$home/$1" <<END
#!/bin/bash
set -e
trap 'touch "$home/done.\$SLURM_JOB_ID"; rm -f /dev/shm/\$SLURM_JOB_ID' EXIT
cd "$data"
w=$workload shm=/dev/shm/\$SLURM_JOB_ID out=out.\$SLURM_JOB_ID
stream() { dd if=\$1 of=/dev/null bs=1M status=none "\${@:2}"; }
${text#*$'\n'}
rm -f \$out \$shm
touch "$home/done.\$SLURM_JOB_ID"
sleep \$((\$1 > SECONDS ? \$1 - SECONDS : 0))
END
}

work_is_done() {
    local id
    for id in $(squeue -h -r -j "$1" -o %A); do
        [[ -e $home/done.$id ]] || return 1
    done
}

# run_workload NAME warm|cold SECONDS [OPTION...]: prints its id once it has only to sleep.
run_workload() {
    local file id
    for file in table input; do
        dd if="$data/$file" iflag=nocache count=0 status=none
    done
    [[ $2 == cold ]] || cat "$data/table" >/dev/null
    echo $((${needs[$1]} + 4 * unit)) >"$tmp/touch-mib"
    # shellcheck disable=SC2086  # several options
    id=$(submit alice --time 120 ${options[$1]} "${@:4}" "$1" "$3") || exit
    QA_POLL_S=${BENCH_POLL_S:-0.3} wait_for 300 work_is_done "$id"
    # The agent reads it before the next run drops its files from the cache and takes huge pages.
    show job.memory.sufficient >>"$full"
    echo "$id"
}

report_of() {
    "$pcp_jobs" report -c "$record_conf" --format json --wait 60 "$1" 2>>"$full"
}

# describe_run ID: "OK CPU_SECONDS MAJOR_FAULTS READ_MIB SWAP_MIB ENOUGH_MIB REQUEST_MIB OPTION..."
describe_run() {
    local faults=0 id own
    report_of "$1" >"$tmp/report.json" || fail "no report of job $1"
    for id in $(squeue -h -r -t all -j "$1" -o %A); do
        own=$(history_of "$(archives_of "$id")" job.memory.faults.major)
        faults=$((faults + ${own##* }))
    done
    "$python" - "$tmp/report.json" "$faults" <<'END'
import json, sys
report = json.load(open(sys.argv[1]))
jobs = report.get("members", [report])
def most(name): return max(job.get(name, 0) for job in jobs) >> 20
advice = [entry for entry in report["advice"] if "request" in entry]
print(int(all(job.get("outcome") == "completed" and job["oom_kills"] == 0 for job in jobs)),
      report["cpu_ns"] / 1e9, sys.argv[2], sum(job["storage_read_bytes"] for job in jobs) >> 20,
      most("swap_peak_bytes"), most("memory_sufficient_bytes"),
      max([entry.get("request_bytes", 0) for entry in advice] + [0]) >> 20,
      *(entry["request"] for entry in advice))
END
}

asked_mib() {
    report_of "$1" | "$python" -c 'import json, sys
report = json.load(sys.stdin)
print(report.get("members", [report])[0]["memory_limit_bytes"] >> 20)'
}

least() {
    printf '%s\n' "$@" | sort -g | head -n 1
}

# BENCH_RUNS runs with each request follow in turn, and the least CPU time counts. The run that was
# advised on is not compared, as its long sleep costs CPU time that the others do not have.
advice_measure() {
    local -r runs=${BENCH_RUNS:-2}
    local name state asked enough request advice before after run own advised own_cpu advised_cpu
    local followed=0 killed=0 stalled=0 slowest=0 wasteful=0 near=0
    for name in "${names[@]}"; do
        [[ $name == warm* ]] && state=warm || state=cold
        first_ids[$name]=$(run_workload "$name" $state "${BENCH_SECONDS:-302}") || exit
    done
    QA_POLL_S=2 slurm_idle 400
    printf '  %-22s %6s %6s %6s %7s  %s\n' MiB: need asked enough advised \
        'CPU seconds, major faults, MiB read: before and after'
    for name in "${names[@]}"; do
        read -ra before < <(describe_run "${first_ids[$name]}")
        [[ ${before[0]-} == 1 ]] || fail "$name failed: $(cat "$home"/slurm-"${first_ids[$name]}"[._]*)"
        asked=$(asked_mib "${first_ids[$name]}") enough=${before[5]} request=${before[6]}
        advice=("${before[@]:7}") own=() advised=() own_cpu=() advised_cpu=()
        printf '  %-22s %6d %6d %6d %7d' "$name" "${needs[$name]}" "$asked" "$enough" "$request"
        if ((asked >= 3 * ${needs[$name]})); then
            wasteful=$((wasteful + 1))
            near=$((near + (request > 0 && 2 * request <= 3 * ${needs[$name]})))
        fi
        if ((${#advice[@]} == 0)); then
            echo
            continue
        fi
        for ((run = 0; run < runs; run++)); do
            own[run]=$(run_workload "$name" cold 0) || exit
            advised[run]=$(run_workload "$name" cold 0 "${advice[@]}") || exit
        done
        slurm_idle
        for ((run = 0; run < runs; run++)); do
            read -ra before < <(describe_run "${own[run]}")
            read -ra after < <(describe_run "${advised[run]}")
            own_cpu+=("${before[1]}") advised_cpu+=("${after[1]}")
            killed=$((killed + 1 - after[0]))
            # A job that cannot keep its files in memory reads them again, or swaps.
            stalled=$((stalled + (10 * after[2] > 12 * before[2] + 5000 ||
                10 * after[3] > 12 * before[3] + 10 * unit || after[4] > unit)))
        done
        before[1]=$(least "${own_cpu[@]}") after[1]=$(least "${advised_cpu[@]}")
        printf '  %5.1f %5.1f %6d %6d %5d %5d  %s\n' "${before[1]}" "${after[1]}" "${before[2]}" \
            "${after[2]}" "${before[3]}" "${after[3]}" "${advice[*]}"
        followed=$((followed + 1))
        slowest=$(calculate "(${after[1]} / ${before[1]} > $slowest ? ${after[1]} / ${before[1]} : $slowest)")
    done
    figure "workloads run again with the advice" $followed "" "of ${#names[@]}"
    target "killed" $killed runs most 0
    target "stalled on page faults, or read again" $stalled runs most 0
    target "CPU time against its own request, at most" "$slowest" times most 1.2
    ((wasteful == 0)) ||
        target "advised within 1.5 times the need" "100 * $near / $wasteful" % least 80
    figure "of those that asked for three times it" $wasteful ""
}

# shellcheck disable=SC2016  # for the jobs' shells
define_usual_workloads() {
    local ms size big='--mem @30'
    for size in 2 6 20; do
        define "steady-$size" $size "--mem @$((size * 4))" "\$w alloc @$size burn 2000 sleep 1500"
    done
    define steady-short 6 "$big" '$w burn 1000 alloc @6'
    define steady-huge-pages 6 "$big" '$w alloc-huge @6 burn 2000'
    define steady-fitting 6 '--mem @8' '$w alloc @6 burn 2000'
    define steady-per-cpu 6 '-c 2 --mem-per-cpu @15' '$w alloc @6 burn 2000'
    define growing 8 "$big" '$w $(printf "alloc @1 burn 300 %.0s" {1..8})'
    define growing-at-exit 8 "$big" '$w alloc @1 burn 3000 alloc @7'
    define sawtooth 6 "$big" '$w $(printf "alloc @2 burn 50 alloc @4 free %.0s" {1..10})'
    for ms in 50 200 1000; do
        define "spike-$ms-ms" 8 "$big" \
            "\$w alloc @1 burn 1000 sleep 99000 & sleep 2.3; \$w alloc-huge @7 sleep $ms; kill \$!"
    done
    define spike-small-pages 8 "$big" '$w alloc @1 burn 1000 sleep 99000 & sleep 2.3; $w alloc @7; kill $!'
    define spike-and-pipe 8 "$big" '$w alloc @1 burn 1000 sleep 99000 &
        head -c @4M /dev/zero | cat >/dev/null; sleep 2; $w alloc @7 sleep 200; kill $!'
    define spike-after-stream 8 '--mem @60' 'stream input; sleep 2; $w alloc @8 sleep 50'
    define spike-in-full-cache 8 "$big" 'stream input; sleep 2; $w alloc @8 sleep 50'
    define spike-while-streaming 8 "$big" \
        '{ stream input count=@32; $w alloc-huge @8 sleep 50 & stream input skip=@32; wait; }'
    define spike-before-stream 8 "$big" 'sleep 2.1; $w alloc-huge @8; stream input'
    define shm-held 6 "$big" 'head -c @5M /dev/zero >$shm; $w alloc @1 burn 2000'
    define shm-spike 7 "$big" '$w burn 1000 sleep 1300; head -c @7M /dev/zero >$shm; rm $shm'
    define shm-mapped 6 "$big" 'head -c @6M /dev/zero >$shm; $w map $shm @6 scan 100 burn 1000'
    define shm-in-full-cache 7 "$big" \
        'stream input count=@32; sleep 2; head -c @7M /dev/zero >$shm; rm $shm; stream input skip=@32'
    define mapped 7 "$big" '$w map table @7 scan 2000'
    define mapped-and-heap 10 '--mem @40' '$w alloc @3 map table @7 scan 1000'
    define mapped-briefly 7 "$big" 'for i in {1..12}; do $w map table @7 scan 20; $w burn 100; done'
    define mapped-beside-stream 7 "$big" '$w map table @7 scan 3000 & sleep 1; stream input; wait'
    define warm-mapped 7 "$big" '$w map table @7 scan 2000 sleep 1000'
    define read-again 7 "$big" 'for i in {1..25}; do stream table; done'
    define read-again-and-heap 10 '--mem @40' \
        '$w alloc @3 sleep 3000 & for i in {1..25}; do stream table; done; wait'
    define stream-read 4 '--mem @60' '$w alloc @4 burn 2000 sleep 2000 & stream input; wait'
    define stream-read-full 4 '--mem @16' '$w alloc @4 burn 2000 sleep 2000 & stream input; wait'
    define stream-read-later 4 '--mem @60' '$w alloc @4 burn 2000 sleep 4000 & sleep 3.1; stream input; wait'
    define stream-write 4 '--mem @60' '$w alloc @4 burn 1000 write $out @25'
    define stream-write-full 4 '--mem @16' '$w alloc @4 burn 1000 write $out @25'
    define stream-copy 4 '--mem @20' \
        '$w alloc @4 burn 2000 sleep 2000 & dd if=input of=$out bs=1M count=@25 conv=fsync status=none; wait'
    define stream-pipe 4 '--mem @16' '$w alloc @4 burn 1000 sleep 2000 & cat input | md5sum; wait'
    define stream-and-churn 5 '--mem @20' '$w alloc @4 burn 1000 sleep 3000 &
        $w $(printf "alloc @1 free burn 50 %.0s" {1..30}) & stream input; wait'
    define checkpoints 4 "$big" '$w alloc @4 burn 1000 sleep 5000 &
        for i in 1 2 3; do $w write $out @5 sleep 1000; rm $out; done; wait'
    define tasks-2 8 '-n 2 --mem @30' 'srun $w alloc @4 burn 1000 sleep 1000'
    define tasks-per-cpu 8 '-n 2 --mem-per-cpu @15' 'srun $w alloc @4 burn 1000 sleep 1000'
    define tasks-8 8 '-n 2 --mem @30' 'srun -O -n 8 $w alloc @1 burn 200 sleep 2000'
    define steps-in-turn 6 "$big" 'for size in @2 @6 @3; do srun $w alloc $size burn 500; done'
    define steps-uneven 10 '-n 2 --mem-per-cpu @20' 'srun --exact -n 1 $w alloc @1 burn 1000 &
        srun --exact -n 1 $w alloc @5 burn 1000; wait $!'
    define steps-own-limit 6 "$big" 'srun --mem @6 $w alloc @4 burn 1000'
    define array-even 4 "--array 1-3 $big" '$w alloc @4 burn 700'
    define array-uneven 9 "--array 1-3 $big" '$w alloc $((SLURM_ARRAY_TASK_ID * @3)) burn 700'
    define array-one-spikes 8 '--array 1-3 --mem-per-cpu @30' \
        '$w alloc @1 burn 700 sleep 1500; ((SLURM_ARRAY_TASK_ID != 2)) || $w alloc-huge @8 sleep 50'
}
