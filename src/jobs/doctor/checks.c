#include "jobs/doctor/checks.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/privacy.h"
#include "common/scan.h"
#include "common/text.h"
#include "jobs/cli/site.h"
#include "jobs/doctor/node_role.h"
#include "jobs/model/run.h"

#include <inttypes.h>
#include <string.h>

/* The settings with which each scheduler gives its jobs what the agent reads. */

enum need {
    NEED_CGROUPS,
    NEED_CPU_TIME,
    NEED_MEMORY,
    NEED_MEMORY_LIMIT,
    NEED_CPUSET,
    NEED_IO,
    NEED_COUNT
};

struct scheduler {
    const char *name; /* as in the metrics */
    const char *title;
    const char *settings[NEED_COUNT];
    const char *v2_settings[NEED_COUNT]; /* where they differ */
};

#define SLURM_GATHER "JobAcctGatherType=jobacct_gather/cgroup in slurm.conf"
#define SLURM_CORES "TaskPlugin=task/cgroup in slurm.conf and ConstrainCores=yes in cgroup.conf"
#define SLURM_ENABLE "EnableControllers=yes in cgroup.conf"
#define LSF_ACCOUNTING "LSF_PROCESS_TRACKING=Y and LSF_LINUX_CGROUP_ACCT=Y in lsf.conf"
#define LSF_ENFORCE "LSB_RESOURCE_ENFORCE=\"cpu memory\" in lsf.conf"
#define PBS_ENABLE(subsystem) "enable " subsystem " in the configuration of the pbs_cgroups hook"
#define TORQUE_BUILD "a build configured with --enable-cgroups, on cgroup v1"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): each string has its designator. */
static const struct scheduler schedulers[] = {
    {"slurm",
     "Slurm",
     {
         [NEED_CGROUPS] = "ProctrackType=proctrack/cgroup and " SLURM_GATHER,
         [NEED_CPU_TIME] = SLURM_GATHER,
         [NEED_MEMORY] = SLURM_GATHER,
         [NEED_MEMORY_LIMIT] =
             "TaskPlugin=task/cgroup and a SelectTypeParameters with memory, such as "
             "CR_Core_Memory, in slurm.conf, and ConstrainRAMSpace=yes in cgroup.conf",
         [NEED_CPUSET] = SLURM_CORES,
         [NEED_IO] = "EnableExtraControllers=io in cgroup.conf, from Slurm 25.05",
     },
     {
         [NEED_MEMORY] = SLURM_ENABLE,
         [NEED_CPUSET] = SLURM_CORES "; with systemd before 244, as in RHEL 8, also " SLURM_ENABLE,
     }},
    {"lsf",
     "LSF",
     {
         [NEED_CGROUPS] = LSF_ACCOUNTING,
         [NEED_CPU_TIME] = LSF_ACCOUNTING,
         [NEED_MEMORY] = LSF_ACCOUNTING,
         [NEED_MEMORY_LIMIT] = LSF_ENFORCE ", and bsub -M",
         [NEED_CPUSET] = LSF_ENFORCE ", and an affinity request",
     }},
    {"pbs",
     "PBS",
     {
         [NEED_CGROUPS] = "qmgr -c \"set hook pbs_cgroups enabled = true\" (OpenPBS: only on "
                          "cgroup v1; on v2 it can take the node offline)",
         [NEED_CPU_TIME] = PBS_ENABLE("cpuacct"),
         [NEED_MEMORY] = PBS_ENABLE("memory"),
         [NEED_MEMORY_LIMIT] = PBS_ENABLE("memory"),
         [NEED_CPUSET] = PBS_ENABLE("cpuset"),
     }},
    {"torque",
     "Torque",
     {
         [NEED_CGROUPS] = TORQUE_BUILD,
         [NEED_CPU_TIME] = TORQUE_BUILD,
         [NEED_MEMORY] = TORQUE_BUILD,
         [NEED_MEMORY_LIMIT] = "request memory with qsub",
         [NEED_CPUSET] = TORQUE_BUILD,
     }},
    {NULL,
     "the scheduler",
     {
         [NEED_CPU_TIME] = "put each job in a cpuacct cgroup",
         [NEED_MEMORY] = "give each job's cgroup the memory controller",
         [NEED_MEMORY_LIMIT] = "set a memory limit on each job's cgroup",
         [NEED_CPUSET] = "give each job's cgroup the cpuset controller",
         [NEED_IO] = "give each job's cgroup the io controller",
     }},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static const struct scheduler *scheduler_named(const char *name)
{
    const struct scheduler *scheduler = schedulers;
    while (scheduler->name != NULL && (name == NULL || strcmp(scheduler->name, name) != 0))
        scheduler++;
    return scheduler;
}

/* In general words, if no setting of this scheduler's is known. */
static const char *scheduler_setting(const struct scheduler *scheduler, enum need need, bool on_v2)
{
    const char *setting = on_v2 && scheduler->v2_settings[need] != NULL
                              ? scheduler->v2_settings[need]
                              : scheduler->settings[need];
    return setting != NULL ? setting : scheduler_named(NULL)->settings[need];
}

#define SECOND_LOOK_NS (250 * MILLISECOND)

static const struct wanted metrics[CHECK_METRIC_COUNT] = {
    [NODE_MODE] = {AGENT_METRIC("node.mode")},
    [NODE_CONTROLLERS] = {AGENT_METRIC("node.controllers")},
    [NODE_SCHEDULERS] = {AGENT_METRIC("node.schedulers")},
    [NODE_HOOKS] = {AGENT_METRIC("node.hooks")},
    [NODE_ESCAPED] = {AGENT_METRIC("node.escaped.count"), .with_instance_names = true},
    [NODE_PRIVACY] = {AGENT_METRIC("node.privacy")},
    [NODE_PRESSURE] = {AGENT_METRIC("node.pressure")},
    [PMCD_HOSTNAME] = {"pmcd.hostname"},
    [PMCD_VERSION] = {"pmcd.version"},
    [AGENT_VERSION] = {AGENT_METRIC("agent.version")},
    [AGENT_USER] = {AGENT_METRIC("agent.user")},
    [CAPABILITIES_HELD] = {AGENT_METRIC("agent.capabilities.held")},
    [CAPABILITIES_MISSING] = {AGENT_METRIC("agent.capabilities.missing")},
    [DENIED] = {AGENT_METRIC("agent.denied")},
    [CONFIG_PROBLEMS] = {AGENT_METRIC("agent.config.problems")},
    [CONFIG_ERRORS] = {AGENT_METRIC("agent.errors.config")},
    [CONFIG_ROOT] = {AGENT_METRIC("agent.config.root")},
    [CONFIG_PERCPU] = {AGENT_METRIC("agent.config.percpu")},
    [JOB_ID] = {AGENT_METRIC("job.info.id")},
    [JOB_STATE] = {AGENT_METRIC("job.info.state")},
    [JOB_SCHEDULER] = {AGENT_METRIC("job.info.scheduler")},
    [JOB_CPU_USAGE] = {AGENT_METRIC("job.cpu.usage")},
    [JOB_CPU_COUNT] = {AGENT_METRIC("job.cpu.count")},
    [JOB_MEMORY_USAGE] = {AGENT_METRIC("job.memory.usage")},
    [JOB_MEMORY_LIMIT] = {AGENT_METRIC("job.memory.limit")},
    [JOB_IO] = {AGENT_METRIC("job.io.read_bytes")},
    [ENDED_READ] = {AGENT_METRIC("agent.ended.read")},
    [ENDED_RECOVERED] = {AGENT_METRIC("agent.ended.recovered")},
    [ENDED_MISSED] = {AGENT_METRIC("agent.ended.missed")},
    [OVERFLOWS] = {AGENT_METRIC("agent.overflows")},
    [ERRORS_READ] = {AGENT_METRIC("agent.errors.read")},
    [ERRORS_PARSE] = {AGENT_METRIC("agent.errors.parse")},
    [ERRORS_IDS] = {AGENT_METRIC("agent.errors.ids")},
    [ERRORS_PERCPU] = {AGENT_METRIC("agent.errors.percpu")},
    [ERRORS_LAYOUTS] = {AGENT_METRIC("agent.errors.layouts")},
    [LIMITS_PERCPU] = {AGENT_METRIC("agent.limits.percpu")},
    [LIMITS_DEPTH] = {AGENT_METRIC("agent.limits.depth")},
    [LIMITS_CGROUPS] = {AGENT_METRIC("agent.limits.cgroups")},
    [LIMITS_WATCHES] = {AGENT_METRIC("agent.limits.watches")},
    [LIMITS_EVENTS] = {AGENT_METRIC("agent.limits.events")},
    [LIMITS_DESCRIPTORS] = {AGENT_METRIC("agent.limits.descriptors")},
    [LIMITS_DESCENDANTS] = {AGENT_METRIC("agent.limits.descendants")},
    [LIMITS_LINGERING] = {AGENT_METRIC("agent.limits.lingering")},
    [LIMITS_FETCH_TIME] = {AGENT_METRIC("agent.limits.fetch_time")},
    [LIMITS_FETCH_TIME_JOBS] = {AGENT_METRIC("agent.limits.fetch_time_jobs")},
    [SENSORS_STATE] = {AGENT_METRIC("node.sensors.state"), .with_instance_names = true},
    [SENSORS_PROBLEM] = {AGENT_METRIC("node.sensors.problem")},
    [ENERGY_SOURCE] = {AGENT_METRIC("node.energy.source")},
    [ENERGY_WHOLE_NODE] = {AGENT_METRIC("node.energy.whole_node")},
    [ERRORS_GPU_IDS] = {AGENT_METRIC("agent.errors.gpu_ids")},
    [CONFIG_GPU_IDS] = {AGENT_METRIC("agent.config.gpu_ids")},
};

void checks_begin(struct checks *checks, const char *host, const char *config_path)
{
    *checks = (struct checks){0};
    site_read(config_path, &checks->config);
    pmcd_client_init(&checks->client, host, metrics, CHECK_METRIC_COUNT);
    if (!pmcd_client_fetch(&checks->client, CHECK_METRIC_COUNT, &checks->earlier))
        return;
    clock_sleep(SECOND_LOOK_NS);
    pmcd_client_fetch(&checks->client, CHECK_METRIC_COUNT, &checks->now);
}

void checks_free(struct checks *checks)
{
    config_free(&checks->config);
    findings_free(&checks->findings);
    fetch_result_free(&checks->earlier);
    fetch_result_free(&checks->now);
    pmcd_client_free(&checks->client);
}

const char *checks_string(const struct checks *checks, enum check_metric metric)
{
    return fetch_result_string(&checks->now, metric, SINGULAR);
}

static int64_t checks_integer(const struct checks *checks, enum check_metric metric)
{
    return fetch_result_integer(&checks->now, metric, SINGULAR);
}

static bool checks_lists(const struct checks *checks, enum check_metric metric, const char *word)
{
    const char *list = checks_string(checks, metric);
    return list != NULL && text_list_has(list, word);
}

static bool checks_is_unified(const struct checks *checks)
{
    return fetch_result_string_is(&checks->now, NODE_MODE, SINGULAR, "unified");
}

static const char *checks_metric_name(enum check_metric metric)
{
    return metrics[metric].name;
}

/* One of PCP's folders, given as "$PCP_LOG_DIR". Another host's stays a variable. */
static const char *checks_folder(const struct checks *checks, const char *variable)
{
    return pmcd_client_is_local(&checks->client) ? pmGetConfig(variable + 1) : variable;
}

/* Checks of pmcd and the agent: whether they run, with what configuration and privileges. */

#define PMCD_SETTINGS "/etc/sysconfig/pmcd or /etc/default/pmcd"
#define INSTALL "as root: cd %s/linux_cgroups && ./Install"

static const char *or_unknown(const char *string)
{
    return string != NULL ? string : "(unknown)";
}

static void advise_on_pmcd(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    if (checks->client.state == PMCD_DENIED)
        findings_remedy(findings, "allow it to fetch, under [access] in %s/pmcd/pmcd.conf",
                        checks_folder(checks, "$PCP_SYSCONF_DIR"));
    else if (pmcd_client_is_local(&checks->client) &&
             (checks->client.error == PM_ERR_TIMEOUT || checks->client.error == -ETIMEDOUT))
        findings_remedy(findings, "see %s/pmcd/pmcd.log; then, as root: systemctl restart pmcd",
                        checks_folder(checks, "$PCP_LOG_DIR"));
    else if (pmcd_client_is_local(&checks->client))
        findings_remedy(findings, "as root: systemctl enable --now pmcd");
    else
        findings_remedy(findings, "check the name; on that host set PMCD_LOCAL=0 in " PMCD_SETTINGS
                                  ", restart pmcd, and open its port (44321) to this one");
}

static void advise_on_agent(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    const char *agents = checks_folder(checks, "$PCP_PMDAS_DIR");
    const char *logs = checks_folder(checks, "$PCP_LOG_DIR");
    if (checks->client.state == PMCD_AGENT_ABSENT)
        findings_remedy(findings, "after \"make install\", " INSTALL, agents);
    else if (checks->client.state == PMCD_AGENT_BUSY)
        findings_remedy(findings, "try again; if it lasts, see %s/pmcd/linux_cgroups.log", logs);
    else
        findings_remedy(findings, "see %s/pmcd/linux_cgroups.log for the cause; then, " INSTALL,
                        logs, agents);
}

void check_connection(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    enum pmcd_state state = checks->client.state;
    if (state == PMCD_ANSWERS) {
        findings_add(findings, "pmcd", SEVERITY_OK, "version %s, on %s",
                     or_unknown(checks_string(checks, PMCD_VERSION)),
                     or_unknown(checks_string(checks, PMCD_HOSTNAME)));
        findings_add(findings, "agent", SEVERITY_OK, "version %s",
                     or_unknown(checks_string(checks, AGENT_VERSION)));
        return;
    }
    char *failure = pmcd_client_error(&checks->client);
    if (state == PMCD_UNREACHABLE || state == PMCD_DENIED) {
        findings_add(findings, "pmcd", SEVERITY_PROBLEM, "%s", failure);
        advise_on_pmcd(checks);
    } else {
        findings_add(findings, "pmcd", SEVERITY_OK, "it answers");
        findings_add(findings, "agent", SEVERITY_PROBLEM, "%s", failure);
        advise_on_agent(checks);
    }
    free(failure);
}

static void report_wrong_lines(struct checks *checks, const char *lines, const char *reported)
{
    for (; *lines != '\0'; lines = scan_next_line(lines)) {
        char *line = alloc_format("%.*s", (int)strcspn(lines, "\n"), lines);
        if (strstr(reported, line) == NULL) {
            findings_add(&checks->findings, "config", SEVERITY_PROBLEM, "%s", line);
            findings_remedy(&checks->findings, "fix the file; then, " INSTALL,
                            checks_folder(checks, "$PCP_PMDAS_DIR"));
        }
        free(line);
    }
}

void check_configuration(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    size_t count_before = findings->count;
    const char *problems = checks_string(checks, CONFIG_PROBLEMS);
    if (problems != NULL)
        report_wrong_lines(checks, problems, "");
    /* The file may have changed since the agent read it, or be why Install refused. */
    if (pmcd_client_is_local(&checks->client))
        report_wrong_lines(checks, text_string(&checks->config.problems),
                           problems != NULL ? problems : "");

    int64_t errors = checks_integer(checks, CONFIG_ERRORS);
    if (findings->count == count_before && errors > 0) {
        findings_add(findings, "config", SEVERITY_PROBLEM, "the agent found wrong lines");
        findings_remedy(findings, "they are named in %s/pmcd/linux_cgroups.log",
                        checks_folder(checks, "$PCP_LOG_DIR"));
    } else if (findings->count == count_before && errors == 0) {
        findings_add(findings, "config", SEVERITY_OK, "no wrong line");
    }

    const char *root = checks_string(checks, CONFIG_ROOT);
    if (root != NULL && root[strspn(root, "/")] != '\0') {
        findings_add(findings, "config", SEVERITY_ADVICE,
                     "the agent reads /proc and /sys beneath %s", root);
        findings_remedy(findings,
                        "to watch the host that it runs on, take \"root\" out of [agent]");
    }
}

static void report_privilege(struct checks *checks, const char *missing, const char *loss,
                             const char *alternative)
{
    findings_add(&checks->findings, "privileges", SEVERITY_PROBLEM, "without %s, %s", missing,
                 loss);
    findings_remedy(&checks->findings,
                    "set PMCD_ROOT_AGENT=1 in " PMCD_SETTINGS
                    ", keep the agent named root in pmcd.conf, and restart pmcd: ours then "
                    "starts as root, keeps what it needs and becomes pcp%s",
                    alternative);
}

void check_privileges(struct checks *checks)
{
    const char *held = checks_string(checks, CAPABILITIES_HELD);
    if (held == NULL)
        return;
    findings_add(&checks->findings, "privileges", SEVERITY_OK, "runs as %s, with %s",
                 or_unknown(checks_string(checks, AGENT_USER)),
                 held[0] != '\0' ? held : "no capability");

    bool no_search = checks_lists(checks, CAPABILITIES_MISSING, "cap_dac_read_search");
    bool no_ptrace = checks_lists(checks, CAPABILITIES_MISSING, "cap_sys_ptrace");
    const char *one = no_search ? "cap_dac_read_search" : "cap_sys_ptrace";
    if (no_search || no_ptrace)
        report_privilege(checks,
                         no_search && no_ptrace ? "cap_dac_read_search and cap_sys_ptrace" : one,
                         "jobs have no names or file I/O, and processes no environments", "");

    bool no_perf = (checks_lists(checks, CAPABILITIES_MISSING, "cap_perfmon") ||
                    checks_lists(checks, CAPABILITIES_MISSING, "cap_sys_admin")) &&
                   !checks_lists(checks, CAPABILITIES_HELD, "cap_sys_admin");
    if (no_perf && checks_is_unified(checks) && checks_integer(checks, CONFIG_PERCPU) != 0)
        report_privilege(checks, "cap_perfmon or cap_sys_admin", "jobs have no per-CPU time",
                         ". Or do without: percpu = off under [agent]");
}

static const struct {
    const char *name; /* as in agent.denied */
    const char *loss;
} denials[] = {
    {"watch", "watch cgroups. It polls them, and misses short jobs and steps"},
    {"priority", "raise its priority. On a busy node it misses the final figures of steps"},
    {"perf", "open perf counters, so jobs on several CPUs have no per-CPU time"},
    {"slurm.conf",
     "read slurm.conf, which says whether jobs are private and how GPUs are numbered"},
    {"dcmi", "reach the BMC, for the node's power"},
    {"sdr", "reach the BMC, for its sensors"},
    {"rapl", "read RAPL's counters"},
    {"nvml", "open the GPUs' devices, so jobs have no GPU figures"},
};

void check_denials(struct checks *checks)
{
    const char *missing = checks_string(checks, CAPABILITIES_MISSING);
    bool lacks_capability = missing != NULL && missing[0] != '\0';
    for (size_t i = 0; i < COUNT_OF(denials); i++) {
        if (!checks_lists(checks, DENIED, denials[i].name))
            continue;
        findings_add(&checks->findings, "denials", SEVERITY_PROBLEM, "the agent may not %s",
                     denials[i].loss);
        if (lacks_capability)
            findings_remedy(&checks->findings, "first give it the privileges that it lacks");
        else
            findings_remedy(
                &checks->findings,
                "with SELinux, as root: semodule -X 200 -i %s/linux_cgroups/linux_cgroups.cil; "
                "then restart pmcd. \"ausearch -m avc\" shows what else it refuses. "
                "Without SELinux, look at what confines pmcd's unit or container",
                checks_folder(checks, "$PCP_PMDAS_DIR"));
    }
}

void check_privacy(struct checks *checks)
{
    const char *cause = checks_string(checks, NODE_PRIVACY);
    if (cause != NULL && strcmp(cause, PRIVACY_NONE) != 0)
        findings_add(&checks->findings, "privacy", SEVERITY_OK, "jobs are private (%s is %s)",
                     checks_metric_name(NODE_PRIVACY), cause);
}

/* Checks of the node: its cgroup mounts, controllers, scheduler and hooks. */

enum { MAX_USERS_NAMED = 5 };

static const struct {
    const char *name;
    const char *loss;
    bool only_v1;
} controllers[] = {
    {"cpuacct", "jobs have no CPU time", .only_v1 = true},
    {"memory", "jobs have no memory figures"},
    {"cpuset", "no job can be confined to its CPUs"},
};

static bool has_mounts(const struct checks *checks)
{
    return !fetch_result_string_is(&checks->now, NODE_MODE, SINGULAR, "none");
}

static void report_controller(struct checks *checks, const char *name, const char *loss)
{
    struct findings *findings = &checks->findings;
    findings_add(findings, "controllers", SEVERITY_PROBLEM, "without the %s controller, %s", name,
                 loss);
    if (checks_is_unified(checks))
        findings_remedy(findings,
                        "boot without cgroup_disable=%s, and mount it on no v1 hierarchy; in a "
                        "container, have it delegated",
                        name);
    else
        findings_remedy(findings,
                        "boot without cgroup_disable=%s or cgroup_no_v1; systemd then mounts it. "
                        "In a container, mount it there too",
                        name);
}

void check_cgroups(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    if (!has_mounts(checks)) {
        findings_add(findings, "cgroups", SEVERITY_PROBLEM, "the agent sees no cgroup mount");
        findings_remedy(findings, "as root: mount -t cgroup2 cgroup2 /sys/fs/cgroup. In a "
                                  "container, mount the host's / and name it as root in [agent]");
        return;
    }
    const char *mode = checks_string(checks, NODE_MODE);
    const char *present = checks_string(checks, NODE_CONTROLLERS);
    if (mode == NULL || present == NULL)
        return;
    findings_add(findings, "cgroups", SEVERITY_OK, "%s, with %s", mode,
                 present[0] != '\0' ? present : "no controller");
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        if (!checks_lists(checks, NODE_CONTROLLERS, controllers[i].name) &&
            !(controllers[i].only_v1 && checks_is_unified(checks)))
            report_controller(checks, controllers[i].name, controllers[i].loss);
    }
}

void check_pressure(struct checks *checks)
{
    if (checks_integer(checks, NODE_PRESSURE) != 0 || !checks_is_unified(checks))
        return;
    findings_add(
        &checks->findings, "pressure", SEVERITY_ADVICE,
        "pressure accounting is off, so nothing shows how long jobs wait for CPUs, memory or I/O");
    findings_remedy(&checks->findings,
                    "boot with psi=1. On the RHEL family: grubby --update-kernel=ALL --args=psi=1");
}

bool check_login_node(struct checks *checks)
{
    const char *trees = checks_string(checks, NODE_SCHEDULERS);
    bool may_be = pmcd_client_is_local(&checks->client) && (trees == NULL || trees[0] == '\0');
    const char *scheduler = may_be ? node_role_login_scheduler() : NULL;
    if (scheduler != NULL)
        findings_add(&checks->findings, "node", SEVERITY_OK,
                     "%s runs no jobs on this host, so it needs neither the agent nor the recorder",
                     scheduler);
    return scheduler != NULL;
}

void check_scheduler(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    const char *found = checks_string(checks, NODE_SCHEDULERS);
    if (found == NULL || !has_mounts(checks))
        return;
    if (found[0] != '\0') {
        findings_add(findings, "scheduler", SEVERITY_OK, "cgroups of %s", found);
        return;
    }
    struct text ways = {0};
    for (const struct scheduler *scheduler = schedulers; scheduler->name != NULL; scheduler++)
        text_append_format(&ways, "%s: %s. ", scheduler->title, scheduler->settings[NEED_CGROUPS]);
    findings_add(findings, "scheduler", SEVERITY_PROBLEM,
                 "no scheduler has a cgroup tree here; some make theirs only for the first job");
    findings_remedy(findings,
                    "%sAny other: a pattern under [layouts] in linux_cgroups.conf, such as "
                    "sge = /sge/job.{job}",
                    text_string(&ways));
    text_free(&ways);
}

void check_hooks(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    int64_t have_run = checks_integer(checks, NODE_HOOKS);
    if (have_run > 0) {
        findings_add(findings, "hooks", SEVERITY_OK, "they have run since boot");
    } else if (have_run == 0 && checks_lists(checks, NODE_SCHEDULERS, "slurm")) {
        const char *agents = checks_folder(checks, "$PCP_PMDAS_DIR");
        findings_add(findings, "hooks", SEVERITY_ADVICE,
                     "none has run since boot, so accounts come from jobs' environments, which "
                     "users can forge");
        findings_remedy(findings,
                        "optional, in slurm.conf: PrologFlags=Contain, "
                        "Prolog=%s/linux_cgroups/slurm-prolog and "
                        "Epilog=%s/linux_cgroups/slurm-epilog. If you have a Prolog or an Epilog, "
                        "call these from it: before Slurm 24.05 a second line replaces the first",
                        agents, agents);
    }
}

void check_escapes(struct checks *checks)
{
    const struct fetch_result *now = &checks->now;
    struct text users = {0};
    size_t count = 0;
    for (size_t i = 0; i < fetch_result_count(now, NODE_ESCAPED); i++) {
        int instance = fetch_result_instance(now, NODE_ESCAPED, i);
        const char *user = fetch_result_instance_name(now, NODE_ESCAPED, instance);
        int64_t processes = fetch_result_integer(now, NODE_ESCAPED, instance);
        if (user != NULL && processes > 0 && count++ < MAX_USERS_NAMED)
            text_append_format(&users, "%s%s (%" PRId64 ")", count > 1 ? ", " : "", user,
                               processes);
    }
    if (count > MAX_USERS_NAMED)
        text_append_format(&users, " and %zu more", count - MAX_USERS_NAMED);
    if (count > 0)
        findings_add(&checks->findings, "processes", SEVERITY_ADVICE,
                     "users with processes outside any job: %s", text_string(&users));
    if (count > 0 && checks_lists(checks, NODE_SCHEDULERS, "slurm"))
        findings_remedy(
            &checks->findings,
            "pam_slurm_adopt puts ssh logins into their jobs. It needs PrologFlags=Contain and "
            "TaskPlugin=task/cgroup in slurm.conf, and no pam_systemd for sshd");
    text_free(&users);
}

/* Checks of the jobs that are there now: which figures their cgroups cannot give. */

static const struct figure {
    enum check_metric metric;
    enum need need;
    const char *controller;
    enum severity severity;
    const char *lack;
} figures[] = {
    {JOB_CPU_USAGE, NEED_CPU_TIME, "cpuacct", SEVERITY_PROBLEM, "no CPU time (cpuacct controller)"},
    {JOB_MEMORY_USAGE, NEED_MEMORY, "memory", SEVERITY_PROBLEM,
     "no memory figures (memory controller)"},
    {JOB_MEMORY_LIMIT, NEED_MEMORY_LIMIT, "memory", SEVERITY_ADVICE, "no memory limit"},
    {JOB_CPU_COUNT, NEED_CPUSET, "cpuset", SEVERITY_ADVICE,
     "no CPUs of its own (cpuset controller), and may use the whole node"},
    {JOB_IO, NEED_IO, "io", SEVERITY_ADVICE, "no block I/O figures (io controller)"},
};

struct tally {
    size_t count;
    const char *example;
    const char *scheduler; /* of the example */
};

static void count_job(struct tally *tally, const struct checks *checks, int instance)
{
    const char *id = fetch_result_string(&checks->now, JOB_ID, instance);
    if (id != NULL && (tally->count++ == 0 || strverscmp(id, tally->example) < 0)) {
        tally->example = id;
        tally->scheduler = fetch_result_string(&checks->now, JOB_SCHEDULER, instance);
    }
}

static struct tally jobs_in_state(const struct checks *checks, const char *state)
{
    struct tally tally = {0};
    for (size_t i = 0; i < fetch_result_count(&checks->now, JOB_STATE); i++) {
        int instance = fetch_result_instance(&checks->now, JOB_STATE, i);
        if (fetch_result_string_is(&checks->now, JOB_STATE, instance, state))
            count_job(&tally, checks, instance);
    }
    return tally;
}

static bool runs_without(const struct fetch_result *fetched, enum check_metric metric, int instance)
{
    /* A job with no memory cgroup is reported for that, and not for its limit as well. */
    if (metric == JOB_MEMORY_LIMIT && runs_without(fetched, JOB_MEMORY_USAGE, instance))
        return false;
    return fetch_result_string_is(fetched, JOB_STATE, instance, "running") &&
           fetch_result_integer(fetched, metric, instance) == UNKNOWN;
}

static void check_figure(struct checks *checks, const struct figure *figure)
{
    struct tally lacking = {0};
    for (size_t i = 0; i < fetch_result_count(&checks->now, JOB_STATE); i++) {
        int instance = fetch_result_instance(&checks->now, JOB_STATE, i);
        if (runs_without(&checks->earlier, figure->metric, instance) &&
            runs_without(&checks->now, figure->metric, instance))
            count_job(&lacking, checks, instance);
    }
    if (lacking.count == 0)
        return;
    if (lacking.count == 1)
        findings_add(&checks->findings, "jobs", figure->severity, "job %s has %s", lacking.example,
                     figure->lack);
    else
        findings_add(&checks->findings, "jobs", figure->severity,
                     "each of %zu jobs, such as %s, has %s", lacking.count, lacking.example,
                     figure->lack);
    const struct scheduler *scheduler = scheduler_named(lacking.scheduler);
    findings_remedy(&checks->findings, "for %s: %s", scheduler->title,
                    scheduler_setting(scheduler, figure->need, checks_is_unified(checks)));
}

void check_jobs(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    size_t suspended = jobs_in_state(checks, "suspended").count;
    char *also = suspended > 0 ? alloc_format("%zu suspended, ", suspended) : alloc_string("");
    findings_add(findings, "jobs", SEVERITY_OK, "%zu running, %s%zu idle, %zu just ended",
                 jobs_in_state(checks, "running").count, also, jobs_in_state(checks, "idle").count,
                 jobs_in_state(checks, "ended").count);
    free(also);

    /* No setting of the scheduler's makes up for a controller that the host lacks. */
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (checks_lists(checks, NODE_CONTROLLERS, figures[i].controller))
            check_figure(checks, &figures[i]);
    }

    struct tally stale = jobs_in_state(checks, "stale");
    if (stale.count > 0) {
        findings_add(findings, "jobs", SEVERITY_ADVICE,
                     "%zu stale, such as %s: empty cgroups that the scheduler left behind",
                     stale.count, stale.example);
        findings_remedy(findings, "if the scheduler no longer lists the job, rmdir the directories "
                                  "at " AGENT_METRIC("job.info.path"));
    }
}

/* Checks of the sources of power and GPU figures. */

#define WHOLE_NODE_METERS                                                                          \
    "load ipmi_si and ipmi_devintf, or acpi_power_meter if its power1_average_interval can be 10 " \
    "s or less, or name a BMC under [power]; then restart pmcd"

static void check_failures(struct checks *checks)
{
    const struct fetch_result *now = &checks->now;
    for (size_t i = 0; i < fetch_result_count(now, SENSORS_STATE); i++) {
        int source = fetch_result_instance(now, SENSORS_STATE, i);
        const char *name = fetch_result_instance_name(now, SENSORS_STATE, source);
        const char *problem = fetch_result_string(now, SENSORS_PROBLEM, source);
        if (name == NULL || !fetch_result_string_is(now, SENSORS_STATE, source, "failing") ||
            checks_lists(checks, DENIED, name))
            continue;
        findings_add(&checks->findings, "sensors", SEVERITY_PROBLEM, "%s: %s", name,
                     problem != NULL ? problem : "it has stopped answering");
        findings_remedy(&checks->findings,
                        "it is retried by itself; to do without it, switch it off under [power]");
    }
}

static void check_energy(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    const char *source = checks_string(checks, ENERGY_SOURCE);
    if (source == NULL) {
        findings_add(findings, "energy", SEVERITY_ADVICE, "nothing measures the node's power");
        findings_remedy(
            findings,
            "load intel_rapl_msr for the processors alone. For the whole node, " WHOLE_NODE_METERS);
    } else if (checks_integer(checks, ENERGY_WHOLE_NODE) == 1) {
        findings_add(findings, "energy", SEVERITY_OK, "%s measures the whole node", source);
    } else {
        findings_add(findings, "energy", SEVERITY_ADVICE, "%s measures only part of the node",
                     source);
        findings_remedy(findings, "for all of it, " WHOLE_NODE_METERS);
    }
}

static void check_gpu_numbers(struct checks *checks)
{
    int64_t count = checks_integer(checks, ERRORS_GPU_IDS);
    if (count <= 0)
        return;
    findings_add(&checks->findings, "gpus", SEVERITY_PROBLEM,
                 "jobs used GPUs that their allocations do not name (%s is %" PRId64 ")",
                 checks_metric_name(ERRORS_GPU_IDS), count);
    bool by_minor = fetch_result_string_is(&checks->now, CONFIG_GPU_IDS, SINGULAR, "minor");
    findings_remedy(&checks->findings,
                    "if jobs are confined to their GPUs (Slurm: ConstrainDevices=yes), set "
                    "gpu_ids = %s under [power]",
                    by_minor ? "index" : "minor");
}

void check_sensors(struct checks *checks)
{
    check_failures(checks);
    check_energy(checks);
    check_gpu_numbers(checks);
}

/* Checks of the agent's own counts: steps missed, errors, and limits reached. */

/* A problem is what a setting can fix. The rest is advice, since a count lasts until a restart. */
static const struct loss {
    enum check_metric metric;
    enum severity severity;
    const char *meaning;
    const char *remedy; /* null to point to the log */
} losses[] = {
    {OVERFLOWS, SEVERITY_PROBLEM, "the kernel's event queue overflowed, and steps may be missing",
     "raise the sysctl fs.inotify.max_queued_events, and restart pmcd"},
    {LIMITS_WATCHES, SEVERITY_PROBLEM, "inotify ran out of watches, and short steps may be missing",
     "raise the sysctl fs.inotify.max_user_watches, and restart pmcd"},
    {LIMITS_DESCRIPTORS, SEVERITY_PROBLEM, "the agent ran out of descriptors, and reads are slower",
     "raise pmcd's hard limit on open files (systemctl edit pmcd: LimitNOFILE=524288), and restart "
     "pmcd"},
    {ERRORS_IDS, SEVERITY_PROBLEM, "the id journal failed, and a restart may renumber instances",
     "let the agent's user write in $PCP_VAR_DIR/config/pmda, free space there, and restart pmcd"},
    {ERRORS_LAYOUTS, SEVERITY_PROBLEM,
     "cgroups match a pattern of [layouts], but are no jobs, since root does not own their tree",
     "have root make the scheduler's cgroups, or take the pattern out. The agent's log names one"},
    {LIMITS_PERCPU, SEVERITY_ADVICE,
     "too many jobs and steps shared the CPUs for all to have per-CPU time",
     "confine jobs to their CPUs (Slurm: " SLURM_CORES ")"},
    {ERRORS_READ, SEVERITY_ADVICE, "cgroup files could not be read"},
    {ERRORS_PARSE, SEVERITY_ADVICE, "cgroup files were empty or malformed"},
    {ERRORS_PERCPU, SEVERITY_ADVICE, "per-CPU counters could not be opened"},
    {LIMITS_DEPTH, SEVERITY_ADVICE,
     "cgroups lay too deep to be listed; their ancestors count them"},
    {LIMITS_CGROUPS, SEVERITY_ADVICE, "an owner had too many cgroups for all to be listed"},
    {LIMITS_EVENTS, SEVERITY_ADVICE,
     "a user's cgroups changed too fast to follow, and were polled"},
    {LIMITS_DESCENDANTS, SEVERITY_ADVICE,
     "a step had too many cgroups to add up its memory events"},
    {LIMITS_LINGERING, SEVERITY_ADVICE, "ended jobs or steps were dropped early, being too many",
     "shorten linger under [agent], and have pmlogger sample more often than that"},
    {LIMITS_FETCH_TIME_JOBS, SEVERITY_ADVICE,
     "jobs and steps were too many to read for one request, and some were left without values",
     "have clients such as pmlogger fetch fewer of their metrics at once: a group for each "
     "subtree"},
    {LIMITS_FETCH_TIME, SEVERITY_ADVICE,
     "cgroups or processes were left without values, to answer in time",
     "have clients fetch fewer " AGENT_METRIC("group") " or " AGENT_METRIC(
         "proc") " metrics or instances at once"},
};

static void check_endings(struct checks *checks)
{
    int64_t read = checks_integer(checks, ENDED_READ);
    int64_t recovered = checks_integer(checks, ENDED_RECOVERED);
    int64_t missed = checks_integer(checks, ENDED_MISSED);
    if (read == UNKNOWN || recovered == UNKNOWN || missed == UNKNOWN)
        return;
    findings_add(&checks->findings, "endings", missed > 0 ? SEVERITY_ADVICE : SEVERITY_OK,
                 "final figures of jobs and steps: %" PRId64 " read, %" PRId64
                 " recovered, %" PRId64 " missed",
                 read, recovered, missed);
    if (missed > 0)
        findings_remedy(
            &checks->findings,
            "those missed have info.complete 0. If they are many, keep "
            "a CPU free for system daemons (Slurm: CoreSpecCount=1 on its NodeName line)");
}

void check_losses(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    check_endings(checks);
    size_t count_before = findings->count;
    for (const struct loss *loss = losses; loss < losses + COUNT_OF(losses); loss++) {
        int64_t count = checks_integer(checks, loss->metric);
        if (count <= 0 || (loss->metric == LIMITS_FETCH_TIME &&
                           count == checks_integer(checks, LIMITS_FETCH_TIME_JOBS)))
            continue;
        findings_add(findings, "limits", loss->severity, "%s (%s is %" PRId64 ")", loss->meaning,
                     checks_metric_name(loss->metric), count);
        if (loss->remedy != NULL)
            findings_remedy(findings, "%s", loss->remedy);
        else
            findings_remedy(findings, "see %s/pmcd/linux_cgroups.log",
                            checks_folder(checks, "$PCP_LOG_DIR"));
    }
    if (findings->count == count_before)
        findings_add(findings, "limits", SEVERITY_OK, "none reached, and no error counted");
}
