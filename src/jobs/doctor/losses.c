/* Checks of the agent's own counts: steps missed, errors, and limits reached. */
#include "common/alloc.h"
#include "jobs/doctor/exam.h"

#include <inttypes.h>

/* A problem is what a setting mends. The rest is advice, since a count lasts until a restart. */
static const struct loss {
    enum evidence metric;
    enum verdict verdict;
    const char *meaning;
    const char *remedy; /* null to point to the log */
} losses[] = {
    {OVERFLOWS, VERDICT_PROBLEM, "the kernel's event queue overflowed, and steps may be missing",
     "raise the sysctl fs.inotify.max_queued_events, and restart pmcd"},
    {LIMITS_WATCHES, VERDICT_PROBLEM, "inotify ran out of watches, and short steps may be missing",
     "raise the sysctl fs.inotify.max_user_watches, and restart pmcd"},
    {LIMITS_DESCRIPTORS, VERDICT_PROBLEM, "the agent ran out of descriptors, and reads are slower",
     "raise pmcd's hard limit on open files (LimitNOFILE in pmcd.service), and restart pmcd"},
    {ERRORS_IDS, VERDICT_PROBLEM, "the id journal failed, and a restart may renumber instances",
     "let the agent's user write in $PCP_VAR_DIR/config/pmda, free space there, and restart pmcd"},
    {ERRORS_READ, VERDICT_ADVICE, "cgroup files could not be read"},
    {ERRORS_PARSE, VERDICT_ADVICE, "cgroup files were empty or malformed"},
    {ERRORS_PERCPU, VERDICT_ADVICE, "per-CPU counters could not be opened"},
    {LIMITS_DEPTH, VERDICT_ADVICE, "cgroups lay too deep to be listed; their ancestors count them"},
    {LIMITS_CGROUPS, VERDICT_ADVICE, "an owner had too many cgroups for all to be listed"},
    {LIMITS_EVENTS, VERDICT_ADVICE, "a user's cgroups changed too fast to follow, and were polled"},
    {LIMITS_DESCENDANTS, VERDICT_ADVICE, "a step had too many cgroups to add up its memory events"},
    {LIMITS_LINGERING, VERDICT_ADVICE, "ended jobs or steps were dropped early, being too many",
     "shorten linger under [agent], and have pmlogger sample more often than that"},
    {LIMITS_FETCH_TIME, VERDICT_ADVICE, "instances were left without values, to answer in time",
     "have clients fetch fewer " AGENT_METRIC("group") " metrics or instances at once"},
};

static void check_endings(struct exam *exam)
{
    int64_t read = exam_integer(exam, ENDED_READ);
    int64_t recovered = exam_integer(exam, ENDED_RECOVERED);
    int64_t missed = exam_integer(exam, ENDED_MISSED);
    if (read == UNKNOWN || recovered == UNKNOWN || missed == UNKNOWN)
        return;
    findings_add(&exam->findings, "endings", missed > 0 ? VERDICT_ADVICE : VERDICT_OK,
                 "final figures of jobs and steps: %" PRId64 " read, %" PRId64
                 " recovered, %" PRId64 " missed",
                 read, recovered, missed);
    if (missed > 0)
        findings_remedy(&exam->findings,
                        "those missed have info.complete 0. If they are many, keep "
                        "a CPU free for system daemons (Slurm: CoreSpecCount)");
}

void check_losses(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    check_endings(exam);
    size_t count_before = findings->count;
    for (const struct loss *loss = losses; loss < losses + COUNT_OF(losses); loss++) {
        int64_t count = exam_integer(exam, loss->metric);
        if (count <= 0)
            continue;
        findings_add(findings, "limits", loss->verdict, "%s (%s is %" PRId64 ")", loss->meaning,
                     exam_metric_name(loss->metric), count);
        if (loss->remedy != NULL)
            findings_remedy(findings, "%s", loss->remedy);
        else
            findings_remedy(findings, "see %s/pmcd/linux_cgroups.log",
                            exam_folder(exam, "$PCP_LOG_DIR"));
    }
    if (findings->count == count_before)
        findings_add(findings, "limits", VERDICT_OK, "none reached, and no error counted");
}
