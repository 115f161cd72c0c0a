/* Processes. A client sees its own, unless it is root or in admin_group. */
#include "pmda/metric.h"
#include "tracker/census.h"

static const struct census_row *row_of(const struct question *question)
{
    return question->instance->process;
}

static bool get_text(const struct question *question, pmAtomValue *value, const char *text)
{
    return text != NULL && value_printable(question, value, text);
}

static bool get_cgroup(const struct question *question, pmAtomValue *value)
{
    return get_text(question, value, row_of(question)->cgroup);
}

static bool get_job(const struct question *question, pmAtomValue *value)
{
    const struct unit *unit = row_of(question)->unit;
    return unit != NULL && !unit->job->provisional && value_unit_id(question, value, unit->job);
}

static bool get_step(const struct question *question, pmAtomValue *value)
{
    const struct unit *unit = row_of(question)->unit;
    return unit != NULL && !unit_is_job(unit) && !unit->job->provisional &&
           value_unit_id(question, value, unit);
}

static bool get_command(const struct question *question, pmAtomValue *value)
{
    return get_text(question, value, row_of(question)->status.command);
}

static bool get_uid(const struct question *question, pmAtomValue *value)
{
    value->ul = row_of(question)->status.uid;
    return true;
}

static bool get_cpus_allowed(const struct question *question, pmAtomValue *value)
{
    return get_text(question, value, row_of(question)->cpus_allowed);
}

enum mode { USER = 1, SYSTEM = 2 };

static bool get_time(const struct question *question, pmAtomValue *value)
{
    const struct census_row *row = row_of(question);
    value->ull = ((question->argument & USER) != 0 ? row->user_ns : 0) +
                 ((question->argument & SYSTEM) != 0 ? row->system_ns : 0);
    return row->has_times;
}

static bool get_resident(const struct question *question, pmAtomValue *value)
{
    value->ull = row_of(question)->resident_bytes;
    return row_of(question)->has_resident;
}

static bool get_environment(const struct question *question, pmAtomValue *value)
{
    const char *environment = row_of(question)->environment;
    return environment != NULL && value_string(value, environment);
}

const struct metric proc_metrics[] = {
    {"cgroup", 0, &kind_text, get_cgroup, .needs = CENSUS_CGROUP, .summary = "The process's cgroup",
     .help = "Of the paths that cgroup v1 gives, the deepest in a job; failing that, v2's."},
    {"job", 1, &kind_text, get_job, .needs = CENSUS_CGROUP,
     .summary = "Its job, as job.info.id has it", .help = "No value outside a job."},
    {"step", 2, &kind_text, get_step, .needs = CENSUS_CGROUP,
     .summary = "Its step, as step.info.id has it", .help = "No value outside a step."},
    {"command", 3, &kind_text, get_command, .summary = "The name of its command",
     .help = "As the kernel keeps it: 15 bytes, and no arguments, which can hold secrets."},
    {"uid", 4, &kind_number, get_uid, .summary = "Its real user id"},
    {"cpus_allowed", 5, &kind_text, get_cpus_allowed, .needs = CENSUS_STATUS,
     .summary = "The CPUs that its main thread may run on, such as 0-3"},
    {"environ", 6, &kind_text, get_environment, .needs = CENSUS_ENVIRONMENT,
     .summary = "The environment that it started with, one variable to a line",
     .help = "The first 64 KiB, for its owner and root alone. Never for the pcp user, for\n"
             "pmlogger, pmproxy or pmie, or for a client with no credentials."},
    {"cpu.usage", 10, &kind_nanoseconds, get_time, USER | SYSTEM, CENSUS_TIMES,
     .summary = "CPU time used by all its threads"},
    {"cpu.user", 11, &kind_nanoseconds, get_time, USER, CENSUS_TIMES,
     .summary = "CPU time used in user mode"},
    {"cpu.system", 12, &kind_nanoseconds, get_time, SYSTEM, CENSUS_TIMES,
     .summary = "CPU time used in the kernel"},
    {"memory.resident", 20, &kind_bytes, get_resident, .needs = CENSUS_STATUS,
     .summary = "Its resident memory, shared pages included"},
    {0},
};
