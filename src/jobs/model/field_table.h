/*
 * One row for each field, in the order of a ledger record:
 *
 *   FIELD(ID, name, unit, scope, metric, over hosts, over time, title, .help = ...)
 *
 * field.h explains each part. This file is included once for the enum and once for the table.
 */
// clang-format off

FIELD(VERSION, "version", UNIT_ID, OF_ANY_RECORD, .help = "the version of the record's format")
FIELD(RECORD_ID, "record_id", UNIT_TEXT, OF_ANY_RECORD, .help = "no two records have the same id")
FIELD(TYPE, "type", UNIT_TEXT, OF_ANY_RECORD,
      .help = "`job`, `step`, `scheduler_job`, `scheduler_step` or `mark`")

FIELD(CLUSTER, "cluster", UNIT_TEXT, OF_ANY_RECORD, "info.cluster", HOSTS_AGREE, .title = "CLUSTER",
      .help = "the cluster's name")
FIELD(HOST, "host", UNIT_TEXT, OF_JOB_AND_STEP | OF_MARK, .node_metric = "pmcd.hostname",
      .title = "HOST", .help = "the node's name")
FIELD(SCHEDULER, "scheduler", UNIT_TEXT, OF_ANY_JOB, "info.scheduler", HOSTS_AGREE,
      .help = "the scheduler that ran it")
FIELD(JOB, "job", UNIT_TEXT, OF_ANY_JOB | OF_ANY_STEP, .over_hosts = HOSTS_AGREE, .title = "JOB",
      .help = "the scheduler's id, as a string")
FIELD(STEP, "step", UNIT_TEXT, OF_ANY_STEP, .title = "STEP",
      .help = "the step's id without the job's, such as `0` or `batch`")
FIELD(ATTEMPT, "attempt", UNIT_ID, OF_JOB_AND_STEP, "info.attempt", .title = "ATTEMPT",
      .help = "counts from 1, and grows when the job is requeued")
FIELD(ARRAY, "array", UNIT_TEXT, OF_ANY_JOB, "info.array", HOSTS_AGREE, .title = "ARRAY",
      .help = "an array element's id as the user types it, `100_3`; or for elements that never "
              "started, `100_[4-9]`")
FIELD(ARRAY_SIZE, "array_size", UNIT_ID, OF_JOB, "info.array_size", HOSTS_AGREE,
      .help = "how many elements that array has")
FIELD(HET, "het", UNIT_TEXT, OF_ANY_JOB, "info.het", HOSTS_AGREE, .title = "HET",
      .help = "the id of a heterogeneous job's component as the user types it, `100+1`")
FIELD(NAME, "name", UNIT_TEXT, OF_JOB | OF_SCHEDULER, "info.name", .title = "NAME",
      .help = "the job's name, or the step's")
FIELD(NODES, "nodes", UNIT_ID, OF_JOB | OF_SCHEDULER, "info.nodes", HOSTS_MAXIMUM, .title = "NODES",
      .help = "how many nodes it was given")
FIELD(NODE_LIST, "node_list", UNIT_TEXT, OF_SCHEDULER, .title = "NODELIST",
      .help = "which, as in `node[01-04]`; left out if it never started")
FIELD(UID, "uid", UNIT_ID, OF_ANY_JOB | OF_STEP, "info.uid", HOSTS_AGREE, .title = "UID",
      .help = "the owner's uid")
FIELD(USER, "user", UNIT_TEXT, OF_ANY_JOB | OF_STEP, "info.user", HOSTS_AGREE, .title = "USER",
      .help = "the owner's name")
FIELD(ACCOUNT, "account", UNIT_TEXT, OF_ANY_JOB, "info.account", .title = "ACCOUNT",
      .help = "the account that pays")
FIELD(ACCOUNT_SOURCE, "account_source", UNIT_TEXT, OF_ANY_JOB, "info.account_source",
      .title = "ACCOUNT-FROM", .help = "`scheduler`, `hook`, or `environment`, which the user can forge")
FIELD(PARTITION, "partition", UNIT_TEXT, OF_ANY_JOB, "info.partition", .title = "PARTITION",
      .help = "the partition or queue")
FIELD(QOS, "qos", UNIT_TEXT, OF_ANY_JOB, "info.qos", .title = "QOS",
      .help = "Slurm's quality of service")

FIELD(SUBMIT, "submit", UNIT_TIME, OF_SCHEDULER, .title = "SUBMIT",
      .help = "when the job was submitted, requeued or resized")
FIELD(START, "start", UNIT_TIME, OF_ANY_RECORD, "info.start", .title = "START",
      .help = "when the cgroup was made on this host, or the scheduler started it")
FIELD(END, "end", UNIT_TIME, OF_ANY_RECORD, "info.end", .title = "END",
      .help = "when the cgroup went, unless it was left behind; or the scheduler ended it")
FIELD(SUSPENDED, "suspended_s", UNIT_SECONDS, OF_ANY_JOB | OF_ANY_STEP, "info.suspended",
      HOSTS_MAXIMUM, .title = "SUSPENDED",
      .help = "how much of that time it was suspended; left out if none")
FIELD(TIME_LIMIT, "time_limit_s", UNIT_SECONDS, OF_ANY_JOB, "info.time_limit", HOSTS_MAXIMUM,
      .title = "LIMIT", .help = "the time limit; a node knows only the one that the job started with")
FIELD(DEADLINE, "deadline", UNIT_TIME, OF_JOB, "info.deadline", HOSTS_MAXIMUM,
      .help = "when that limit was to run out")
FIELD(COMPLETE, "complete", UNIT_FLAG, OF_JOB_AND_STEP, "info.complete",
      .title = "COMPLETE", .help = "whether the final figures were read")
FIELD(END_REASON, "end_reason", UNIT_TEXT, OF_JOB_AND_STEP,
      .help = "`ended`, `missed`, `reboot` or `lost`")
FIELD(OUTCOME, "outcome", UNIT_TEXT, OF_SCHEDULER, .title = "OUTCOME",
      .help = "[how it ended](#outcomes)")
FIELD(RESIZED, "resized", UNIT_FLAG, OF_SCHEDULER_JOB,
      .help = "true if the attempt went on, with another allocation, in the next record")
FIELD(EXIT_CODE, "exit_code", UNIT_ID, OF_JOB | OF_SCHEDULER, "info.exit_code", HOSTS_MAXIMUM,
      .title = "EXIT", .help = "the exit code; on a node, from the Epilog hook. 0 is no proof of success")
FIELD(EXIT_SIGNAL, "exit_signal", UNIT_ID, OF_JOB | OF_SCHEDULER, "info.exit_signal", HOSTS_MAXIMUM,
      .title = "SIGNAL", .help = "the signal that ended it, likewise. 125 is Slurm's mark for out of memory")
FIELD(DERIVED_EXIT_CODE, "derived_exit_code", UNIT_ID, OF_ANY_JOB, "info.derived_exit_code",
      HOSTS_MAXIMUM, .help = "the highest exit code of the job's steps")
FIELD(DERIVED_EXIT_SIGNAL, "derived_exit_signal", UNIT_ID, OF_ANY_JOB, "info.derived_exit_signal",
      HOSTS_MAXIMUM, .help = "or the signal that ended one of them")

FIELD(CPUS_REQUESTED, "cpus_requested", UNIT_ID, OF_SCHEDULER_JOB, .title = "REQ-CPUS",
      .help = "the CPUs that the job asked for")
FIELD(MEMORY_REQUESTED, "memory_requested_bytes", UNIT_BYTES, OF_SCHEDULER_JOB, .title = "REQ-MEM",
      .help = "the memory that it asked for, on all its nodes together")
FIELD(MEMORY_REQUESTED_PER, "memory_requested_per", UNIT_TEXT, OF_JOB, "info.memory_requested_per",
      .title = "REQ-PER", .help = "the form in which it asked: per `cpu`, `node` or `gpu`")
FIELD(MEMORY_REQUESTED_EACH, "memory_requested_each_bytes", UNIT_BYTES, OF_JOB,
      "info.memory_requested_each", .help = "how much it asked for each of those")
FIELD(CPU_OPTION, "cpu_option", UNIT_TEXT, OF_JOB, "info.cpu_option",
      .help = "the option by which it asked for several CPUs, such as `--cpus-per-task=8`")
FIELD(GPUS_REQUESTED, "gpus_requested", UNIT_ID, OF_SCHEDULER_JOB, .title = "REQ-GPUS",
      .help = "the GPUs that it asked for")
FIELD(SHARDS_REQUESTED, "shards_requested", UNIT_ID, OF_SCHEDULER_JOB, .title = "REQ-SHARDS",
      .help = "the shards of GPUs that it asked for")

/* The figures start here. */
FIELD(CPUS_ALLOCATED, "cpus_allocated", UNIT_ID, OF_ANY_JOB | OF_ANY_STEP, .over_hosts = HOSTS_SUM,
      .title = "CPUS", .help = "the CPUs that it had on this host, or that the scheduler bills")
FIELD(CPUS_SOURCE, "cpus_source", UNIT_TEXT, OF_JOB_AND_STEP,
      .help = "how that is known: `hook`, `cpuset`, or `node` if nothing confined it")
FIELD(GPUS_ALLOCATED, "gpus_allocated", UNIT_ID, OF_ANY_JOB, "info.gpus_allocated", HOSTS_SUM,
      .title = "GPUS", .help = "its GPUs, likewise")
FIELD(SHARDS_ALLOCATED, "shards_allocated", UNIT_ID, OF_ANY_JOB, "info.shards_allocated", HOSTS_SUM,
      .title = "SHARDS", .help = "its shards of GPUs. They are billed in place of the GPUs")
FIELD(TRES_BILLING, "tres_billing", UNIT_ID, OF_SCHEDULER_JOB, NULL, HOSTS_SUM, .title = "BILLING",
      .help = "Slurm's `billing` TRES: the allocation, weighted by `TRESBillingWeights`")
FIELD(CPU, "cpu_ns", UNIT_NS, OF_JOB_AND_STEP, "cpu.usage", HOSTS_SUM, TIME_COUNTER,
      "CPU-USED", .help = "CPU time used")
FIELD(CPU_USER, "cpu_user_ns", UNIT_NS, OF_JOB_AND_STEP, "cpu.user", HOSTS_SUM, TIME_COUNTER,
      .help = "CPU time used in user mode")
FIELD(CPU_SYSTEM, "cpu_system_ns", UNIT_NS, OF_JOB_AND_STEP, "cpu.system", HOSTS_SUM, TIME_COUNTER,
      .help = "CPU time used in the kernel")
FIELD(CPU_THROTTLED, "cpu_throttled_ns", UNIT_NS, OF_JOB_AND_STEP, "cpu.throttled.time", HOSTS_SUM,
      TIME_COUNTER, .help = "time held back by its CPU quota")
FIELD(MEMORY_PEAK, "memory_peak_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "memory.peak", HOSTS_FULLEST,
      TIME_PEAK, "CHARGED", .help = "the kernel's highest charge, page cache included")
FIELD(MEMORY_NEEDED_PEAK, "memory_needed_peak_bytes", UNIT_BYTES, OF_JOB_AND_STEP,
      "memory.needed_peak", HOSTS_FULLEST, TIME_PEAK, "NEEDED",
      .help = "the most anonymous memory, shared memory and charged huge pages that it is known to have had")
FIELD(MEMORY_LIMIT, "memory_limit_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "memory.limit",
      HOSTS_FULLEST, .title = "LIMIT", .help = "the memory limit at that time")
FIELD(OOM_KILLS, "oom_kills", UNIT_COUNT, OF_JOB_AND_STEP, "memory.oom_kills", HOSTS_SUM,
      TIME_COUNTER, "OOM", .help = "processes killed because memory ran out")
FIELD(IO_READ, "io_read_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "io.read_bytes", HOSTS_SUM,
      TIME_COUNTER, .help = "read from block devices")
FIELD(IO_WRITE, "io_write_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "io.write_bytes", HOSTS_SUM,
      TIME_COUNTER, .help = "written to block devices")
FIELD(FS_READ, "fs_read_bytes", UNIT_BYTES, OF_JOB, "fs.read_bytes", HOSTS_SUM, TIME_COUNTER,
      .help = "read by all read calls")
FIELD(FS_WRITE, "fs_write_bytes", UNIT_BYTES, OF_JOB, "fs.write_bytes", HOSTS_SUM, TIME_COUNTER,
      .help = "written by all write calls")
FIELD(ENERGY, "energy_uj", UNIT_MICROJOULES, OF_JOB, "energy.total", HOSTS_SUM, TIME_COUNTER,
      "ENERGY", .help = "the job's share of the node's energy, its GPUs included")
FIELD(ENERGY_MEASURED, "energy_measured_ns", UNIT_NS, OF_JOB, "energy.measured", HOSTS_SUM,
      TIME_COUNTER, .help = "the time that `energy_uj` covers")
FIELD(GPU_ENERGY, "gpu_energy_uj", UNIT_MICROJOULES, OF_JOB | OF_GPU, "energy.gpu", HOSTS_SUM,
      TIME_COUNTER, .gpu_metric = "gpu.energy", .help = "the energy of the job's GPUs")
FIELD(GPU_BUSY, "gpu_busy_ns", UNIT_NS, OF_JOB | OF_GPU, NULL, HOSTS_SUM, TIME_COUNTER,
      .gpu_metric = "gpu.busy", .help = "how long the GPUs were busy, summed over them")
FIELD(GPU_MEASURED, "gpu_measured_ns", UNIT_NS, OF_JOB | OF_GPU, NULL, HOSTS_SUM, TIME_COUNTER,
      .gpu_metric = "gpu.measured",
      .help = "how long they were measured; busy over measured is their utilisation")
FIELD(GPU_MEMORY_PEAK, "gpu_memory_peak_bytes", UNIT_BYTES, OF_JOB | OF_GPU, NULL, HOSTS_MAXIMUM,
      TIME_PEAK, .gpu_metric = "gpu.memory.peak", .help = "the most memory used on any one GPU")
FIELD(MEMORY_MAPPED_PEAK, "memory_mapped_peak_bytes", UNIT_BYTES, OF_JOB_AND_STEP,
      "memory.mapped_peak", HOSTS_MAXIMUM, TIME_PEAK, "MAPPED", .column = true,
      .help = "the most file memory that a job had mapped on one node")
FIELD(STORAGE_READ, "storage_read_bytes", UNIT_BYTES, OF_JOB, "storage.read_bytes", HOSTS_SUM,
      TIME_COUNTER, "READ", .help = "read from disks and file servers")
FIELD(STORAGE_WRITE, "storage_write_bytes", UNIT_BYTES, OF_JOB, "storage.write_bytes", HOSTS_SUM,
      TIME_COUNTER, "WRITTEN", .help = "written to them")
FIELD(MEMORY_SUFFICIENT, "memory_sufficient_bytes", UNIT_BYTES, OF_JOB, "memory.sufficient",
      HOSTS_MAXIMUM, TIME_PEAK, "ENOUGH",
      .help = "a limit that [would have been enough](advice.md#what-would-have-been-enough)")
FIELD(MEMORY_WORKING_SET, "memory_working_set_peak_bytes", UNIT_BYTES, OF_JOB,
      "memory.working_set_peak", HOSTS_MAXIMUM, TIME_PEAK,
      .help = "the most page cache that it had mapped or read again")
FIELD(SWAP_PEAK, "swap_peak_bytes", UNIT_BYTES, OF_JOB, "memory.swap.peak", HOSTS_MAXIMUM, TIME_PEAK,
      .help = "the most swap that it was seen to use")
FIELD(CPU_OTHERS, "cpu_others_ns", UNIT_NS, OF_JOB, "cpu.others", HOSTS_SUM, TIME_COUNTER,
      .help = "time that others used on its CPUs; left out if nothing confined it to them")
FIELD(ESCAPED_CPU, "escaped_cpu_ns", UNIT_NS, OF_JOB, "escaped.cpu", HOSTS_SUM, TIME_COUNTER,
      .help = "CPU time that its owner was seen to use outside any job, in processes younger than it")
FIELD(ESCAPED_MEMORY, "escaped_memory_bytes", UNIT_BYTES, OF_JOB, "escaped.memory", HOSTS_MAXIMUM,
      TIME_PEAK, .help = "the most memory that those were seen to have")
/* A new figure goes above this line, so that the columns of CSV keep their places. */

FIELD(MEMORY_NEEDED, "memory_needed_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "memory.needed", HOSTS_SUM,
      .title = "NEEDED", .use = USE_LIVE, .help = "anonymous and shared memory")
FIELD(MEMORY_USAGE, "memory_usage_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "memory.usage", HOSTS_SUM,
      .title = "USAGE", .use = USE_LIVE, .help = "the kernel's charge, page cache included")
FIELD(GPU_MEMORY_USED, "gpu_memory_used_bytes", UNIT_BYTES, OF_JOB | OF_GPU, NULL, HOSTS_SUM,
      .gpu_metric = "gpu.memory.used", .title = "GPUMEM", .use = USE_LIVE,
      .help = "memory used on the GPUs")
FIELD(CPU_ALLOCATED_TIME, "cpu_allocated_ns", UNIT_NS, OF_JOB_AND_STEP, NULL, HOSTS_SUM,
      TIME_COUNTER, .use = USE_DERIVED, .title = "CPU-BILLED", .help = "CPUs billed, times how long")
FIELD(CPU_USABLE_TIME, "cpu_usable_ns", UNIT_NS, OF_JOB_AND_STEP, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .help = "the CPUs that the nodes let it use, times how long")
FIELD(GPU_ALLOCATED_TIME, "gpu_allocated_ns", UNIT_NS, OF_JOB, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .title = "GPU-BILLED", .help = "GPUs billed, times how long")
FIELD(SHARD_ALLOCATED_TIME, "shard_allocated_ns", UNIT_NS, OF_JOB, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .help = "shards billed, times how long")
FIELD(TRES_BILLING_TIME, "tres_billing_ns", UNIT_NS, OF_JOB, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .help = "`tres_billing`, times how long")
FIELD(MEMORY_ALLOCATED_TIME, "memory_allocated_byte_s", UNIT_COUNT, OF_JOB_AND_STEP, NULL,
      HOSTS_SUM, TIME_COUNTER, .use = USE_DERIVED, .help = "the memory limit, times how long")
FIELD(MEMORY_NEEDED_TIME, "memory_needed_byte_s", UNIT_COUNT, OF_JOB_AND_STEP, NULL, HOSTS_SUM,
      TIME_COUNTER, .use = USE_DERIVED, .help = "the needed peak, times how long")
FIELD(CPU_WASTED, "cpu_wasted_ns", UNIT_NS, OF_JOB, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .help = "how long its CPUs were idle")
FIELD(MEMORY_WASTED, "memory_wasted_byte_s", UNIT_COUNT, OF_JOB, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .help = "the memory that it could have done without, times how long")
FIELD(GPU_WASTED, "gpu_wasted_ns", UNIT_NS, OF_JOB, NULL, HOSTS_SUM, TIME_COUNTER,
      .use = USE_DERIVED, .help = "how long its GPUs were idle")
/* The figures end here. */

FIELD(FS_COMPLETE, "fs_complete", UNIT_FLAG, OF_JOB, "fs.complete",
      .help = "unless this is true, `fs_*` and `storage_*` are lower bounds")
FIELD(OOM_KILLS_COMPLETE, "oom_kills_complete", UNIT_FLAG, OF_JOB, "memory.oom_kills_complete",
      .help = "false if `oom_kills` is a lower bound; otherwise left out")
FIELD(CORES, "cores_allocated", UNIT_ID, OF_JOB, "cpu.cores",
      .help = "the cores that its CPUs are threads of")
FIELD(CORES_USED, "cores_used", UNIT_ID, OF_JOB, "cpu.cores_used",
      .help = "the cores that did at least a tenth as much of its work as the busiest")
FIELD(MEMORY_HIGH, "memory_high_bytes", UNIT_BYTES, OF_JOB, "memory.high",
      .help = "its `memory.high`, above which the kernel slows it down; left out unless below the limit")
FIELD(MEMORY_HIGH_HITS, "memory_high_hits", UNIT_COUNT, OF_JOB, "memory.high_hits",
      .help = "how often it went above that")
FIELD(OOM_GROWTH, "oom_growth_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "memory.oom_growth.bytes",
      .help = "how far its memory rose, without a pause, up to the job's first OOM kill")
FIELD(OOM_GROWTH_TIME, "oom_growth_ns", UNIT_NS, OF_JOB_AND_STEP, "memory.oom_growth.time",
      .help = "how long that took, at most")
FIELD(ENERGY_SOURCE, "energy_source", UNIT_TEXT, OF_JOB,
      .node_metric = "linux_cgroups.node.energy.source", .help = "what measured the energy")
FIELD(ENERGY_ESTIMATE, "energy_estimate", UNIT_FLAG, OF_JOB, "energy.estimate",
      .help = "true if the job shared the node, or had only part of it")
FIELD(ENERGY_WHOLE_NODE, "energy_whole_node", UNIT_FLAG, OF_JOB,
      .node_metric = "linux_cgroups.node.energy.whole_node",
      .help = "true if the source covers all of the node")
FIELD(PROGRAMS, "programs", UNIT_PROGRAMS, OF_JOB, "programs", .title = "PROGRAMS",
      .help = "the [programs](#programs) that used most CPU time, the most first")
FIELD(ARCHIVE, "archive", UNIT_TEXT, OF_JOB, .help = "the archive's base name, relative to `ROOT`")

FIELD(MARK, "mark", UNIT_TEXT, OF_MARK, .help = "what the mark says")
FIELD(MARK_REASON, "reason", UNIT_TEXT, OF_MARK, .help = "the cause of a gap; of a `start`, `new_spool`")
FIELD(MARK_COUNT, "count", UNIT_COUNT, OF_MARK, .help = "records dropped, or jobs running")
FIELD(OLDEST_START, "oldest_start", UNIT_TIME, OF_MARK, .help = "of the jobs running at a midnight or a stop")

FIELD(STATE, "state", UNIT_TEXT, OF_JOB_AND_STEP, "info.state", .title = "STATE",
      .use = USE_DETAIL, .help = "whether it runs")
FIELD(TIME, "time", UNIT_TIME, OF_JOB_AND_STEP, .use = USE_DETAIL,
      .help = "when the figures were read, if it has no end yet")
FIELD(OUTCOME_SOURCE, "outcome_source", UNIT_TEXT, OF_SCHEDULER, .title = "OUTCOME-FROM",
      .use = USE_DETAIL, .help = "`scheduler` or `hook`")
FIELD(PROGRAM, "program", UNIT_TEXT, .title = "PROGRAM", .use = USE_DETAIL,
      .help = "the main program of the whole job")
FIELD(INSTANCE, "instance", UNIT_TEXT, OF_JOB, .use = USE_DETAIL,
      .help = "its instance's name in PCP")
FIELD(PER_CPU, "percpu_ns", UNIT_PER_CPU, OF_JOB, "cpu.usage_percpu", .use = USE_DETAIL,
      .help = "CPU time used on each CPU")
FIELD(CPU_PRESSURE, "cpu_pressure_ns", UNIT_NS, OF_JOB, "pressure.cpu.some", .use = USE_DETAIL,
      .help = "how long some task waited for a CPU")
FIELD(GPU, "gpu", UNIT_TEXT, OF_GPU, .use = USE_DETAIL, .help = "its name on the host, `gpu0`")
FIELD(GPU_UUID, "uuid", UNIT_TEXT, OF_GPU, .gpu_metric = "gpu.uuid", .use = USE_DETAIL,
      .help = "the GPU's UUID")
FIELD(GPU_MODEL, "model", UNIT_TEXT, OF_GPU, .gpu_metric = "gpu.model", .use = USE_DETAIL,
      .help = "the GPU's model")
FIELD(GPU_MINOR, "minor", UNIT_ID, OF_GPU, .gpu_metric = "gpu.minor", .use = USE_DETAIL,
      .help = "the N of its /dev/nvidiaN")
FIELD(GPU_SHARED, "gpu_shared", UNIT_FLAG, OF_GPU, .gpu_metric = "gpu.shared", .use = USE_DETAIL,
      .help = "true if another job used it too")
FIELD(GPU_THROTTLED, "gpu_throttled_ns", UNIT_NS, OF_GPU, .gpu_metric = "gpu.throttled",
      .use = USE_DETAIL, .help = "how long heat or the hardware slowed it")
FIELD(GPU_MEMORY_TOTAL, "gpu_memory_total_bytes", UNIT_BYTES, OF_GPU,
      .gpu_metric = "gpu.memory.total", .use = USE_DETAIL, .help = "the memory that it has")
FIELD(GPU_ECC_CORRECTED, "gpu_ecc_corrected", UNIT_COUNT, OF_GPU, .gpu_metric = "gpu.ecc.corrected",
      .use = USE_DETAIL, .help = "memory errors that were corrected")
FIELD(GPU_ECC_UNCORRECTED, "gpu_ecc_uncorrected", UNIT_COUNT, OF_GPU,
      .gpu_metric = "gpu.ecc.uncorrected", .use = USE_DETAIL,
      .help = "memory errors that could not be corrected")

FIELD(ID, "id", UNIT_TEXT, OF_JOB_AND_STEP, "info.id", .title = "JOB", .use = USE_INPUT,
      .help = "`4711`, or for a step `4711.0`")
FIELD(ELAPSED, "elapsed_ns", UNIT_NS, OF_JOB_AND_STEP, "info.elapsed", .use = USE_INPUT,
      .help = "the time since its start, by a clock that is never set")
FIELD(EMPTY_SINCE, "empty_since", UNIT_TIME, OF_JOB_AND_STEP, "info.empty_since", .use = USE_INPUT,
      .help = "when the last process left its cgroup, if that is stale")
FIELD(CPUS_GIVEN, "cpus_given", UNIT_ID, OF_JOB, "info.cpus_allocated", .use = USE_INPUT,
      .help = "the CPUs that the Prolog hook named")
FIELD(CPUS_IN_SET, "cpus_in_set", UNIT_ID, OF_JOB_AND_STEP, "cpu.count", .use = USE_INPUT,
      .help = "the CPUs in its CPU set")
FIELD(CPUS_IN_ROOT, "cpus_in_root", UNIT_ID, OF_JOB, .node_metric = "linux_cgroups.group.cpu.count",
      .use = USE_INPUT, .help = "the CPUs in the root cgroup's CPU set")
FIELD(CPUS_IN_HOST, "cpus_in_host", UNIT_ID, OF_JOB, .node_metric = "hinv.ncpu", .use = USE_INPUT,
      .help = "the CPUs of the host")
FIELD(LIMIT_AT_PEAK, "limit_at_peak_bytes", UNIT_BYTES, OF_JOB_AND_STEP, "memory.limit_at_peak",
      .use = USE_INPUT, .help = "the memory limit when it needed most")
FIELD(GPUS_LISTED, "gpus_listed", UNIT_ID, OF_JOB, .use = USE_INPUT,
      .help = "the GPUs that the sensors list for it")
FIELD(PATH, "path", UNIT_TEXT, OF_JOB_AND_STEP, "info.path", .use = USE_INPUT,
      .help = "its cgroup")
FIELD(CPU_LIST, "cpu_list", UNIT_TEXT, OF_JOB, "cpu.list", .use = USE_INPUT,
      .help = "its CPU set, such as `0-3,64-67`")
FIELD(ENERGY_FINAL, "energy_final", UNIT_FLAG, OF_JOB, "energy.final", .use = USE_INPUT,
      .help = "whether the sensors have been read since its end")

/* These are the host's, and no run has them. */
FIELD(UPTIME, "uptime_ns", UNIT_NS, .node_metric = "kernel.all.uptime", .use = USE_INPUT,
      .help = "the time since the host booted")
FIELD(NODE_CPU, "node_cpu_ns", UNIT_NS, .node_metric = "linux_cgroups.group.cpu.usage",
      .use = USE_LIVE, .help = "CPU time used in the root cgroup and all beneath it")
FIELD(NODE_JOBS_CPU, "node_jobs_cpu_ns", UNIT_NS, .node_metric = "linux_cgroups.node.jobs.cpu.usage",
      .use = USE_LIVE, .help = "the part of that which jobs used")
FIELD(PMCD_PID, "pmcd_pid", UNIT_ID, .node_metric = "pmcd.pid", .use = USE_INPUT,
      .help = "tells two pmcds on one host from two names for one")

// clang-format on
