#!/bin/bash
# As logged, while the agent divides a meter's energy and follows eight GPUs.
BENCH_SENSORS=1 exec "$(dirname "$0")/logged.sh" "$@"
