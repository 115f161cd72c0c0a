/* Checks of the jobs that are there now: which figures their cgroups cannot give. */
#include "common/alloc.h"
#include "jobs/doctor/exam.h"
#include "jobs/doctor/schedulers.h"

static const struct figure {
    enum evidence metric;
    enum need need;
    const char *controller;
    enum verdict verdict;
    const char *lack;
} figures[] = {
    {JOB_CPU_USAGE, NEED_CPU_TIME, "cpuacct", VERDICT_PROBLEM, "no CPU time (cpuacct controller)"},
    {JOB_MEMORY_USAGE, NEED_MEMORY, "memory", VERDICT_PROBLEM,
     "no memory figures (memory controller)"},
    {JOB_MEMORY_LIMIT, NEED_MEMORY_LIMIT, "memory", VERDICT_ADVICE, "no memory limit"},
    {JOB_CPU_COUNT, NEED_CPUSET, "cpuset", VERDICT_ADVICE,
     "no CPUs of its own (cpuset controller), and may use the whole node"},
    {JOB_IO, NEED_IO, "io", VERDICT_ADVICE, "no block I/O figures (io controller)"},
};

struct census {
    size_t count;
    const char *example;
    const char *scheduler; /* of the example */
};

static void count_job(struct census *census, const struct exam *exam, int instance)
{
    const char *id = snapshot_string(&exam->now, JOB_ID, instance);
    if (id != NULL && (census->count++ == 0 || strverscmp(id, census->example) < 0)) {
        census->example = id;
        census->scheduler = snapshot_string(&exam->now, JOB_SCHEDULER, instance);
    }
}

static struct census jobs_in_state(const struct exam *exam, const char *state)
{
    struct census census = {0};
    for (size_t i = 0; i < snapshot_count(&exam->now, JOB_STATE); i++) {
        int instance = snapshot_instance(&exam->now, JOB_STATE, i);
        if (snapshot_string_is(&exam->now, JOB_STATE, instance, state))
            count_job(&census, exam, instance);
    }
    return census;
}

static bool runs_without(const struct snapshot *snapshot, enum evidence metric, int instance)
{
    /* A job with no memory cgroup is reported for that, and not for its limit as well. */
    if (metric == JOB_MEMORY_LIMIT && runs_without(snapshot, JOB_MEMORY_USAGE, instance))
        return false;
    return snapshot_string_is(snapshot, JOB_STATE, instance, "running") &&
           snapshot_integer(snapshot, metric, instance) == UNKNOWN;
}

static void check_figure(struct exam *exam, const struct figure *figure)
{
    struct census lacking = {0};
    for (size_t i = 0; i < snapshot_count(&exam->now, JOB_STATE); i++) {
        int instance = snapshot_instance(&exam->now, JOB_STATE, i);
        if (runs_without(&exam->earlier, figure->metric, instance) &&
            runs_without(&exam->now, figure->metric, instance))
            count_job(&lacking, exam, instance);
    }
    if (lacking.count == 0)
        return;
    if (lacking.count == 1)
        findings_add(&exam->findings, "jobs", figure->verdict, "job %s has %s", lacking.example,
                     figure->lack);
    else
        findings_add(&exam->findings, "jobs", figure->verdict,
                     "each of %zu jobs, such as %s, has %s", lacking.count, lacking.example,
                     figure->lack);
    const struct scheduler *scheduler = scheduler_named(lacking.scheduler);
    findings_remedy(&exam->findings, "for %s: %s", scheduler->title,
                    scheduler_setting(scheduler, figure->need));
}

void check_jobs(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    findings_add(findings, "jobs", VERDICT_OK, "%zu running, %zu idle, %zu just ended",
                 jobs_in_state(exam, "running").count, jobs_in_state(exam, "idle").count,
                 jobs_in_state(exam, "ended").count);

    /* No setting of the scheduler's makes up for a controller that the host lacks. */
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (exam_lists(exam, NODE_CONTROLLERS, figures[i].controller))
            check_figure(exam, &figures[i]);
    }

    struct census stale = jobs_in_state(exam, "stale");
    if (stale.count > 0) {
        findings_add(findings, "jobs", VERDICT_ADVICE,
                     "%zu stale, such as %s: empty cgroups that the scheduler left behind",
                     stale.count, stale.example);
        findings_remedy(findings, "if the scheduler no longer lists the job, rmdir the directories "
                                  "at " AGENT_METRIC("job.info.path"));
    }
}
