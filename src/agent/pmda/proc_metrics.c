/* Processes. A client sees its own, unless it is root or in admin_group. */
#include "agent/pmda/metric.h"
#include "agent/tracker/process_list.h"

static const struct process_row *row_of(const struct query *query)
{
    return query->instance->process;
}

static bool get_text(const struct query *query, pmAtomValue *value, const char *text)
{
    return text != NULL && value_printable(query, value, text);
}

static bool get_cgroup(const struct query *query, pmAtomValue *value)
{
    return get_text(query, value, row_of(query)->cgroup);
}

static bool get_job(const struct query *query, pmAtomValue *value)
{
    const struct run *run = row_of(query)->run;
    return run != NULL && !run->job->sluid.is_awaited && value_run_id(query, value, run->job);
}

static bool get_in_job(const struct query *query, pmAtomValue *value)
{
    return row_of(query)->cgroup != NULL && value_flag(row_of(query)->run != NULL, value);
}

static bool get_step(const struct query *query, pmAtomValue *value)
{
    const struct run *run = row_of(query)->run;
    return run != NULL && !run_is_job(run) && !run->job->sluid.is_awaited &&
           value_run_id(query, value, run);
}

static bool get_command(const struct query *query, pmAtomValue *value)
{
    return get_text(query, value, row_of(query)->status.command);
}

static bool get_uid(const struct query *query, pmAtomValue *value)
{
    value->ul = row_of(query)->status.uid;
    return true;
}

static bool get_cpus_allowed(const struct query *query, pmAtomValue *value)
{
    return get_text(query, value, row_of(query)->cpus_allowed);
}

enum mode { USER = 1, SYSTEM = 2 };

static bool get_time(const struct query *query, pmAtomValue *value)
{
    const struct process_row *row = row_of(query);
    value->ull = ((query->argument & USER) != 0 ? row->user_ns : 0) +
                 ((query->argument & SYSTEM) != 0 ? row->system_ns : 0);
    return row->has_times;
}

static bool get_resident(const struct query *query, pmAtomValue *value)
{
    value->ull = row_of(query)->resident_bytes;
    return row_of(query)->has_resident;
}

static bool get_environment(const struct query *query, pmAtomValue *value)
{
    const char *environment = row_of(query)->environment;
    return environment != NULL && value_string(value, environment);
}

const struct metric proc_metrics[] = {
    {"cgroup", 0, &kind_text, get_cgroup, .needs = PROCESS_PART_CGROUP,
     .summary = "The process's cgroup",
     .help = "Of the paths that cgroup v1 gives, the deepest in a job; failing that, v2's."},
    {"job", 1, &kind_text, get_job, .needs = PROCESS_PART_CGROUP,
     .summary = "Its job, as job.info.id has it", .help = "No value outside a job."},
    {"step", 2, &kind_text, get_step, .needs = PROCESS_PART_CGROUP,
     .summary = "Its step, as step.info.id has it", .help = "No value outside a step."},
    {"command", 3, &kind_text, get_command, .summary = "The name of its command",
     .help = "As the kernel keeps it: 15 bytes, and no arguments, which can hold secrets."},
    {"uid", 4, &kind_number, get_uid, .summary = "Its real user id"},
    {"cpus_allowed", 5, &kind_text, get_cpus_allowed, .needs = PROCESS_PART_STATUS,
     .summary = "The CPUs that its main thread may run on, such as 0-3"},
    {"environ", 6, &kind_text, get_environment, .needs = PROCESS_PART_ENVIRONMENT,
     .summary = "The environment that it started with, one variable to a line",
     .help = "The first 64 KiB, for its owner and root alone. Never for the pcp user, for\n"
             "pmlogger, pmproxy or pmie, or for a client with no credentials."},
    {"in_job", 7, &kind_number, get_in_job, .needs = PROCESS_PART_CGROUP,
     .summary = "1 if it is in a job, even one whose id is not yet known, and 0 if it is in none"},
    {"cpu.usage", 10, &kind_nanoseconds, get_time, USER | SYSTEM, PROCESS_PART_TIMES,
     .summary = "CPU time used by all its threads"},
    {"cpu.user", 11, &kind_nanoseconds, get_time, USER, PROCESS_PART_TIMES,
     .summary = "CPU time used in user mode"},
    {"cpu.system", 12, &kind_nanoseconds, get_time, SYSTEM, PROCESS_PART_TIMES,
     .summary = "CPU time used in the kernel"},
    {"memory.resident", 20, &kind_bytes, get_resident, .needs = PROCESS_PART_STATUS,
     .summary = "Its resident memory, shared pages included"},
    {0},
};
