# shellcheck shell=bash
# The node whose files are kept in qa/fixtures/released. Needs fixture.sh, jobs.sh and
# record.sh.
# shellcheck disable=SC2154,SC2034  # variables come from those, or are for them

# shellcheck source=qa/lib/sensors.sh
. "$top/qa/lib/sensors.sh"

PMCD_NAME=node01
central=$tmp/central
journal=$PCP_VAR_DIR/config/pmda/$AGENT_DOMAIN.ids

# The journal knows a cgroup by its inode, which packing does not keep.
cat >"$tmp/agent" <<END
#!/bin/sh
export ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD="$top/build/qa/one_inode.so \$LD_PRELOAD"
exec "${RELEASED_AGENT:-$AGENT}" "\$@"
END
chmod +x "$tmp/agent"
AGENT=$tmp/agent

# use_release FOLDER
use_release() {
    fixture_reset
    rm -rf "$spool" "$central"
    tar -xzf "$1/node.tar.gz" --no-same-owner -C "$tmp" || fail "cannot unpack $1"
    install -D -m 644 "$tmp/ids" "$journal"
    record_settings "central = $central"
    # The one file that holds a path.
    printf %s "$central" >"$spool/state/central"
}

# start_node WATTS GPU_SETTING...
start_node() {
    acpi_meter "$1"
    use_gpus
    gpu 0 memory_used=$((10 * G)) "${@:2}"
    fixture_start '[power]' 'interval = 0.1' "$nvml_setting"
}

# What must be the same after an upgrade, for job 4, which is running.
kept_by_agent() {
    pminfo -h "$pmcd_host" -f linux_cgroups.{job,step}.info.start \
        linux_cgroups.job.{memory.needed_peak,gpu.uuid} | grep -E '^linux|"4[".:]'
}
