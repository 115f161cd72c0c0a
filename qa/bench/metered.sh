#!/bin/bash
# As logged, while the agent divides a meter's energy and follows eight GPUs.
# small: BENCH_JOBS=2 BENCH_INTERVAL=1
BENCH_SENSORS=1 exec "$(dirname "$0")/logged.sh" "$@"
