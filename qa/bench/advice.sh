#!/bin/bash
# Whether advice is safe to follow, and near the need: real Slurm on cgroup v1. It takes 40 minutes.
# small: BENCH_ONLY=steady-2
# shellcheck source=qa/lib/bench.sh
. "$(dirname "$0")/../lib/bench.sh"
# shellcheck source=qa/lib/advice_bench.sh
. "$top/qa/lib/advice_bench.sh"
enter_rig legacy "$@"

advice_begin "$tmp/data" 100
define_usual_workloads
advice_measure
