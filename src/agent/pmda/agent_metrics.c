/* The agent's own cost, errors, misses and limits. */
#include "agent/pmda/metric.h"
#include "agent/pmda/privileges.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"

enum held { HELD_CGROUPS, HELD_WATCHES, HELD_FILES, HELD_PROBES, HELD_ENDED };

static bool get_stat(const struct query *query, pmAtomValue *value)
{
    value->ull = stats_get(query->argument);
    return true;
}

static bool get_held_count(const struct query *query, pmAtomValue *value)
{
    const struct tracker *tracker = query->tracker;
    const size_t counts[] = {
        [HELD_CGROUPS] = tracker->tree.node_count,
        [HELD_WATCHES] = tracker->tree.watch_count,
        [HELD_FILES] = tracker->reader.descriptors.held[DESCRIPTOR_FILE],
        [HELD_PROBES] = tracker->reader.descriptors.held[DESCRIPTOR_PROBE],
        [HELD_ENDED] = tracker->ended_jobs.count + tracker->ended_steps.count,
    };
    value->ull = counts[query->argument];
    return true;
}

static bool get_version(const struct query *query, pmAtomValue *value)
{
    (void)query;
    return value_string(value, LINUX_CGROUPS_VERSION);
}

static bool get_pid(const struct query *query, pmAtomValue *value)
{
    (void)query;
    value->ul = (uint32_t)getpid();
    return true;
}

static bool get_cpu(const struct query *query, pmAtomValue *value)
{
    (void)query;
    value->ull = (uint64_t)clock_read(CLOCK_PROCESS_CPUTIME_ID);
    return true;
}

static bool get_resident(const struct query *query, pmAtomValue *value)
{
    uint64_t pages = 0;
    file_read("/proc/self/statm", 128, query->scratch);
    const char *text = text_string(query->scratch);
    bool found =
        scan_number(&text, &pages) && scan_literal(&text, " ") && scan_number(&text, &pages);
    value->ull = pages * (uint64_t)sysconf(_SC_PAGESIZE);
    return found;
}

static bool get_user(const struct query *query, pmAtomValue *value)
{
    const struct user *user = users_find(&query->tracker->users, geteuid());
    return user->name != NULL && value_printable(query, value, user->name);
}

static bool get_capabilities(const struct query *query, pmAtomValue *value)
{
    privileges_describe(query->argument != 0, query->scratch);
    return value_string(value, text_string(query->scratch));
}

static void add_if_denied(struct text *list, bool is_denied, const char *name)
{
    if (is_denied)
        text_list_add(list, name);
}

static bool get_denied(const struct query *query, pmAtomValue *value)
{
    const struct tracker *tracker = query->tracker;
    add_if_denied(query->scratch, tracker->tree.is_denied, "watch");
    add_if_denied(query->scratch, privileges_priority_is_denied(), "priority");
    add_if_denied(query->scratch, tracker->perf_denied, "perf");
    add_if_denied(query->scratch, tracker->policy.files.is_denied, "slurm.conf");
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++)
        add_if_denied(query->scratch, tracker->readings->sources[i].is_denied,
                      power_source_names[i]);
    return value_string(value, text_string(query->scratch));
}

static bool get_problems(const struct query *query, pmAtomValue *value)
{
    text_append(query->scratch, text_string(&query->tracker->config->problems));
    text_truncate(query->scratch, query->scratch->length - 1);
    return value_string(value, text_string(query->scratch));
}

static bool get_root(const struct query *query, pmAtomValue *value)
{
    const char *root = query->tracker->config->root;
    return value_printable(query, value, root[0] != '\0' ? root : "/");
}

static bool get_percpu(const struct query *query, pmAtomValue *value)
{
    value->ul = query->tracker->config->percpu ? 1 : 0;
    return true;
}

static bool get_linger(const struct query *query, pmAtomValue *value)
{
    value->d = (double)query->tracker->config->linger_ns / (double)SECOND;
    return true;
}

static bool get_gpu_ids(const struct query *query, pmAtomValue *value)
{
    return value_string(value,
                        site_policy_gpu_ids(query->tracker) == GPU_IDS_MINOR ? "minor" : "index");
}

static bool get_outages(const struct query *query, pmAtomValue *value)
{
    outages_format(&query->tracker->outages, query->scratch);
    return value_string(value, text_string(query->scratch));
}

static bool get_dropped(const struct query *query, pmAtomValue *value)
{
    value->d = (double)query->tracker->outages.dropped_ns / (double)SECOND;
    return true;
}

#define STATS(name) &kind_events, get_stat, STATS_##name
#define HELD(name) &kind_count, get_held_count, HELD_##name

const struct metric agent_metrics[] = {
    {"version", 0, &kind_identity, get_version, .summary = "The agent's version"},
    {"cpu", 1, &kind_nanoseconds, get_cpu, .summary = "CPU time that the agent has used"},
    {"resident", 2, &kind_bytes, get_resident, .summary = "The agent's resident memory"},
    {"fetch.count", 3, STATS(FETCHES), .summary = "Fetches answered"},
    {"fetch.time", 4, &kind_nanoseconds, get_stat, STATS_FETCH_NS,
     .summary = "Time spent on fetches"},
    {"reads", 5, STATS(FILE_READS), .summary = "Reads of cgroup files"},
    {"events", 6, STATS(EVENTS), .summary = "inotify events handled"},
    {"overflows", 7, STATS(OVERFLOWS), .summary = "Times that the inotify queue overflowed",
     .help = "Each causes a rescan, which cannot find a step that has already gone."},
    {"rescans", 8, STATS(RESCANS), .summary = "Scans of all hierarchies",
     .help = "One at the start, then one for each overflow or change of the cgroup mounts."},
    {"pid", 9, &kind_number, get_pid, .summary = "The agent's process id"},

    {"held.cgroups", 10, HELD(CGROUPS), .summary = "Cgroups tracked"},
    {"held.watches", 11, HELD(WATCHES), .summary = "inotify watches in use"},
    {"held.files", 12, HELD(FILES), .summary = "Cgroup files kept open"},
    {"held.probes", 13, HELD(PROBES),
     .summary = "Descriptors for per-CPU counters and for notices of exits and OOM kills"},
    {"held.ended", 14, HELD(ENDED), .summary = "Ended jobs and steps that are still listed"},

    {"ended.read", 20, STATS(ENDED_READ),
     .summary = "Jobs and steps whose final figures were read"},
    {"ended.recovered", 21, STATS(ENDED_RECOVERED),
     .summary = "Jobs and steps whose last read was missed, and whose CPU time was worked out"},
    {"ended.missed", 22, STATS(ENDED_MISSED),
     .summary = "Jobs and steps that ended with info.complete 0"},
    {"dropped_until", 23, &kind_seconds, get_dropped,
     .summary = "Every job and step that is no longer listed had ended by this time",
     .help = "In seconds since the epoch. A client whose previous fetch came later has missed no\n"
             "ending."},
    {"outages", 24, &kind_identity, get_outages,
     .summary = "When the agent was not running, or lost events: FROM-UNTIL,FROM-UNTIL",
     .help = "In nanoseconds since the epoch, oldest first. The first one is from 0 until the\n"
             "agent first ran after boot. Beyond 16, the oldest are joined into one."},

    {"errors.read", 30, STATS(READ_ERRORS),
     .summary = "Cgroup files or directories that could not be read",
     .help = "A file that is absent, or whose cgroup has just gone, is no error."},
    {"errors.parse", 31, STATS(PARSE_ERRORS),
     .summary = "Reads of an empty or malformed cgroup file"},
    {"errors.config", 32, STATS(CONFIG_ERRORS), .summary = "Wrong lines in the configuration file"},
    {"errors.ids", 33, STATS(ID_ERRORS), .summary = "Failures to read or write the id journal"},
    {"errors.percpu", 34, STATS(PERCPU_ERRORS), .summary = "Failures to open per-CPU counters"},
    {"errors.gpu_ids", 35, STATS(GPUS_UNALLOCATED),
     .summary = "Times that a job used a GPU which its allocation does not name",
     .help = "Either [power] gpu_ids is wrong, or the scheduler does not confine devices."},
    {"errors.layouts", 36, STATS(LAYOUT_ERRORS),
     .summary = "Cgroups that match a pattern of [layouts], but lie in a tree that is not root's",
     .help = "They are no jobs, since a user could forge them."},

    {"limits.depth", 40, STATS(LIMIT_DEPTH), .summary = "Cgroups left out for lying too deep",
     .help = "What they use is still counted in their ancestors."},
    {"limits.cgroups", 41, STATS(LIMIT_CGROUPS),
     .summary = "Times that a cgroup was left out because its owner has too many",
     .help = "Jobs and steps are never left out."},
    {"limits.watches", 42, STATS(LIMIT_WATCHES), .summary = "Times that inotify had no watch left",
     .help = "Such directories are polled. Raise fs.inotify.max_user_watches."},
    {"limits.events", 43, STATS(LIMIT_EVENTS),
     .summary = "Times that a user's directory changed too fast to follow, and was polled"},
    {"limits.descriptors", 44, STATS(LIMIT_DESCRIPTORS),
     .summary = "Times that a descriptor could not be kept",
     .help = "Reads are then slower. Raise pmcd's hard limit on open files."},
    {"limits.descendants", 45, STATS(LIMIT_DESCENDANTS),
     .summary = "Times that a step had too many descendants to add up their memory events"},
    {"limits.lingering", 46, STATS(LIMIT_LINGERING),
     .summary = "Ended jobs and steps dropped early because too many had ended"},
    {"limits.fetch_time", 47, STATS(LIMIT_FETCH_TIME),
     .summary = "Instances left without values to answer a fetch in time"},
    {"limits.fetch_time_jobs", 48, STATS(LIMIT_FETCH_TIME_RUNS),
     .summary = "Those of limits.fetch_time that were jobs or steps"},
    {"limits.percpu", 49, STATS(LIMIT_PERCPU),
     .summary = "Times that a job or step got no per-CPU counters, because too many were in use",
     .help = "There are 16 for each CPU, and at least 1,024. Those that may run on every CPU get\n"
             "half of them at most."},
    {"user", 50, &kind_identity, get_user, .summary = "The user that the agent runs as"},
    {"capabilities.held", 51, &kind_identity, get_capabilities, 1,
     .summary = "The capabilities that it has kept, separated by commas"},
    {"capabilities.missing", 52, &kind_identity, get_capabilities, 0,
     .summary = "The capabilities that it needs on this node and was not given",
     .help = "It serves all that it can without them."},
    {"denied", 53, &kind_text, get_denied,
     .summary = "What the system has refused the agent, separated by commas",
     .help = "watch, priority, perf, slurm.conf, or a kind of sensor. The usual cause is SELinux.\n"
             "None of them is tried again until the agent restarts."},
    {"config.problems", 60, &kind_identity, get_problems,
     .summary = "What is wrong in the configuration file, one FILE:LINE: cause to a line"},
    {"config.root", 61, &kind_identity, get_root, .summary = "[agent] root, as it is in force"},
    {"config.percpu", 62, &kind_number, get_percpu, .summary = "1 unless [agent] percpu is off"},
    {"config.linger", 63, &kind_seconds, get_linger,
     .summary = "How long an ended job or step stays listed: [agent] linger"},
    {"config.gpu_ids", 64, &kind_identity, get_gpu_ids,
     .summary = "What the scheduler's GPU numbers are taken for: index or minor",
     .help = "From [power] gpu_ids, or else from Slurm's gres.conf."},
    {0},
};
