/* Checks of the node: its cgroup mounts, controllers, scheduler and hooks. */
#include "common/alloc.h"
#include "common/text.h"
#include "jobs/doctor/exam.h"
#include "jobs/doctor/schedulers.h"

#include <inttypes.h>

enum { MOST_USERS_NAMED = 5 };

static const struct {
    const char *name;
    const char *loss;
    bool only_v1;
} controllers[] = {
    {"cpuacct", "jobs have no CPU time", .only_v1 = true},
    {"memory", "jobs have no memory figures"},
    {"cpuset", "no job can be confined to its CPUs"},
};

static bool has_mounts(const struct exam *exam)
{
    return !snapshot_string_is(&exam->now, NODE_MODE, SINGULAR, "none");
}

static void report_controller(struct exam *exam, const char *name, const char *loss)
{
    struct findings *findings = &exam->findings;
    findings_add(findings, "controllers", VERDICT_PROBLEM, "without the %s controller, %s", name,
                 loss);
    if (exam_is_unified(exam))
        findings_remedy(findings,
                        "boot without cgroup_disable=%s, and mount it on no v1 hierarchy; in a "
                        "container, have it delegated",
                        name);
    else
        findings_remedy(findings,
                        "boot without cgroup_disable=%s or cgroup_no_v1, and mount it: "
                        "mount -t cgroup -o %s cgroup /sys/fs/cgroup/%s",
                        name, name, name);
}

void check_cgroups(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    if (!has_mounts(exam)) {
        findings_add(findings, "cgroups", VERDICT_PROBLEM, "the agent sees no cgroup mount");
        findings_remedy(findings, "as root: mount -t cgroup2 cgroup2 /sys/fs/cgroup. In a "
                                  "container, mount the host's / and name it as root in [agent]");
        return;
    }
    const char *mode = exam_string(exam, NODE_MODE);
    const char *present = exam_string(exam, NODE_CONTROLLERS);
    if (mode == NULL || present == NULL)
        return;
    findings_add(findings, "cgroups", VERDICT_OK, "%s, with %s", mode,
                 present[0] != '\0' ? present : "no controller");
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        if (!exam_lists(exam, NODE_CONTROLLERS, controllers[i].name) &&
            !(controllers[i].only_v1 && exam_is_unified(exam)))
            report_controller(exam, controllers[i].name, controllers[i].loss);
    }
}

void check_scheduler(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    const char *found = exam_string(exam, NODE_SCHEDULERS);
    if (found == NULL || !has_mounts(exam))
        return;
    if (found[0] != '\0') {
        findings_add(findings, "scheduler", VERDICT_OK, "cgroups of %s", found);
        return;
    }
    struct text ways = {0};
    for (const struct scheduler *scheduler = schedulers; scheduler->name != NULL; scheduler++)
        text_append_format(&ways, "%s: %s. ", scheduler->title, scheduler->settings[NEED_CGROUPS]);
    findings_add(findings, "scheduler", VERDICT_PROBLEM,
                 "no scheduler has a cgroup tree here; some make theirs only for the first job");
    findings_remedy(findings,
                    "%sAny other: a pattern under [layouts] in linux_cgroups.conf, such as "
                    "sge = /sge/{job}",
                    text_string(&ways));
    text_free(&ways);
}

void check_hooks(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    int64_t have_run = exam_integer(exam, NODE_HOOKS);
    if (have_run > 0) {
        findings_add(findings, "hooks", VERDICT_OK, "they have run since boot");
    } else if (have_run == 0 && exam_lists(exam, NODE_SCHEDULERS, "slurm")) {
        const char *agents = exam_folder(exam, "$PCP_PMDAS_DIR");
        findings_add(findings, "hooks", VERDICT_ADVICE,
                     "none has run since boot, so accounts come from jobs' environments, which "
                     "users can forge");
        findings_remedy(findings,
                        "optional, in slurm.conf: Prolog=%s/linux_cgroups/slurm-prolog, "
                        "Epilog=%s/linux_cgroups/slurm-epilog and PrologFlags=Alloc (or Contain)",
                        agents, agents);
    }
}

void check_escapes(struct exam *exam)
{
    const struct snapshot *now = &exam->now;
    struct text users = {0};
    size_t count = 0;
    for (size_t i = 0; i < snapshot_count(now, NODE_ESCAPED); i++) {
        int instance = snapshot_instance(now, NODE_ESCAPED, i);
        const char *user = snapshot_instance_name(now, NODE_ESCAPED, instance);
        int64_t processes = snapshot_integer(now, NODE_ESCAPED, instance);
        if (user != NULL && processes > 0 && count++ < MOST_USERS_NAMED)
            text_append_format(&users, "%s%s (%" PRId64 ")", count > 1 ? ", " : "", user,
                               processes);
    }
    if (count > MOST_USERS_NAMED)
        text_append_format(&users, " and %zu more", count - MOST_USERS_NAMED);
    if (count > 0)
        findings_add(&exam->findings, "processes", VERDICT_ADVICE,
                     "users with processes outside any job: %s", text_string(&users));
    if (count > 0 && exam_lists(exam, NODE_SCHEDULERS, "slurm"))
        findings_remedy(&exam->findings, "pam_slurm_adopt, with PrologFlags=Contain in "
                                         "slurm.conf, puts ssh logins into their jobs");
    text_free(&users);
}
