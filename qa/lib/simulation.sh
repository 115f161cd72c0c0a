# shellcheck shell=bash
# A large job of made-up figures, as the recorder keeps it. Needs common.sh and pcp.sh.
# shellcheck disable=SC2154  # top and tmp come from common.sh

# record_simulation LEDGER NODE HOURS CORES STEPS GPUS: see page-node.py.
record_simulation() {
    printf '[record]\nspool = %s\n' "$1" >"$tmp/simulation.conf"
    python3 "$top/qa/bench/page-node.py" "${@:2}" |
        "$top/build/qa/make_archive" "$tmp/simulation" "node$2" || fail "cannot simulate node$2"
    "$top/build/pcp-jobs" record -c "$tmp/simulation.conf" -a "$tmp/simulation" >>"$full" ||
        fail "cannot record node$2"
    rm "$tmp"/simulation.*
}

# simulate_job LEDGER NODES KINDS HOURS CORES STEPS GPUS: job 4711, on node1 and so on. Only the
# first KINDS are recorded. The rest have hard links to the archives of those after node1.
simulate_job() {
    local ledger=$1 nodes=$2 kinds=$3 node model path
    for ((node = 1; node <= kinds; node++)); do
        record_simulation "$ledger" "$node" "${@:4}"
    done
    for (( ; node <= nodes; node++)); do
        model=node$((2 + node % (kinds - 1)))
        for path in "$ledger"/[0-9]*/*/*/"$model"-jobs.jsonl; do
            sed "s/\b$model\b/node$node/g" "$path" >"${path%/*}/node$node-jobs.jsonl"
        done
        path=$(echo "$ledger"/[0-9]*/*/*/4711)
        cp -al "$path/$model" "$path/node$node"
    done
}
