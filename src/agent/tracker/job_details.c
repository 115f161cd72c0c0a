#include "agent/tracker/job_details.h"

#include "agent/tracker/run.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOOK_FOLDER "/run/linux_cgroups"
#define EPILOG_TIMEOUT_NS (10 * MINUTE)

enum { HOOK_FILE_BYTES = 1 << 20 };

/* Whoever owns the configured root stands in for root, as in the hierarchies. */
static bool is_trusted(const struct tracker *tracker, const struct stat *file)
{
    struct stat root;
    return (file->st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
           (file->st_uid == 0 ||
            (stat(tracker->config->root, &root) == 0 && root.st_uid == file->st_uid));
}

static bool has_hook_folder(const struct tracker *tracker)
{
    char path[PATH_MAX];
    struct stat folder;
    return snprintf(path, sizeof path, "%s" HOOK_FOLDER, tracker->config->root) < PATH_MAX &&
           lstat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && is_trusted(tracker, &folder);
}

/* Each hook leaves a file. The folder alone may be from a package or a node's image. */
bool job_details_hooks_have_run(const struct tracker *tracker)
{
    if (!has_hook_folder(tracker))
        return false;
    glob_t files = file_find(tracker->config->root, HOOK_FOLDER "/slurm-*");
    bool has_any = files.gl_pathc > 0;
    globfree(&files);
    return has_any;
}

static bool contradicts(const struct details *details, enum detail detail, uint32_t known)
{
    return details_has(details, detail) && details_number(details, detail) != known;
}

/* Job ids wrap, and a requeued job's later attempt writes to the same file. */
static bool is_of_this_job(const struct run *job, const struct details *details)
{
    if (job->owner != NULL && job->owner->uid != 0 &&
        contradicts(details, DETAIL_UID, job->owner->uid))
        return false;
    const struct details *known =
        job->life.is_restored ? &job->details.from_cgroup : &job->details.from_hook;
    return job->group != NULL || !details_has(known, DETAIL_ATTEMPT) ||
           !contradicts(details, DETAIL_ATTEMPT, details_number(known, DETAIL_ATTEMPT));
}

static bool find_hook_file(const struct tracker *tracker, const struct run *job, const char *suffix,
                           char path[PATH_MAX], struct stat *file)
{
    if (snprintf(path, PATH_MAX, "%s" HOOK_FOLDER "/%s-%s%s", tracker->config->root,
                 job->scheduler->name, job->id, suffix) >= PATH_MAX ||
        lstat(path, file) != 0)
        return false;
    if (S_ISREG(file->st_mode) && is_trusted(tracker, file))
        return true;
    TRACE(TRACE_JOBS, "%s: ignored, since it is not a file that only root can write", path);
    return false;
}

bool job_details_find_number(struct tracker *tracker, const struct run *job, uint32_t *number)
{
    char path[PATH_MAX];
    struct stat file;
    struct text content = {0};
    bool is_found =
        (find_hook_file(tracker, job, "", path, &file) ||
         find_hook_file(tracker, job, ".ended", path, &file)) &&
        has_hook_folder(tracker) && file_read(path, HOOK_FILE_BYTES, &content) == 0 &&
        environment_get_number(&(struct environment){text_string(&content), content.length},
                               "SLURM_JOB_ID", number);
    text_free(&content);
    return is_found;
}

/* Returns whether there is such a record, written no earlier than `since_ns`. */
static bool read_hook_file(struct tracker *tracker, struct run *job, const char *suffix,
                           int64_t since_ns)
{
    char path[PATH_MAX];
    struct stat file;
    if (!find_hook_file(tracker, job, suffix, path, &file))
        return false;
    int64_t written_ns = file.st_mtim.tv_sec * SECOND + file.st_mtim.tv_nsec;
    if (written_ns < since_ns)
        return false;
    if (written_ns + file.st_size == job->details.hook_stamp || !has_hook_folder(tracker))
        return true;

    struct text content = {0};
    struct details details = {0};
    /* The Epilog may have renamed it just now, which leaves its stamp the same. */
    if (file_read(path, HOOK_FILE_BYTES, &content) < 0) {
        text_free(&content);
        return false;
    }
    job->scheduler->details_from_hook(&(struct environment){text_string(&content), content.length},
                                      &details);
    text_free(&content);
    job->details.hook_stamp = written_ns + file.st_size;
    if (details.known == 0 || !is_of_this_job(job, &details)) {
        TRACE(TRACE_JOBS, "%s: ignored, since it is empty or of another user or attempt", path);
        details_free(&details);
        return true;
    }
    TRACE(TRACE_JOBS, RUN_FORMAT ": details read from %s", RUN_ARGUMENTS(job), path);
    details_free(&job->details.from_hook);
    job->details.from_hook = details;
    site_policy_note_job(tracker, &details);
    lifecycle_report_change(tracker, job);
    if (job->owner == NULL && details_has(&details, DETAIL_UID))
        job->owner = users_find(&tracker->users, details_number(&details, DETAIL_UID));
    return true;
}

void job_details_read_hooks(struct tracker *tracker, struct run *job)
{
    if (job->scheduler->details_from_hook == NULL || job->sluid.is_unknown ||
        (job->life.closed && details_has(&job->details.from_hook, DETAIL_EXIT_CODE)))
        return;
    /* Once a job is closed, a record with no end is that of its next attempt. */
    if (job->life.closed || !read_hook_file(tracker, job, "", 0))
        read_hook_file(tracker, job, ".ended", job->start_ns + MIN(run_clock_step_ns(job), 0));
}

void job_details_read_epilogs(struct tracker *tracker)
{
    if (TAILQ_EMPTY(&tracker->ended_jobs.runs) || !has_hook_folder(tracker))
        return;
    struct run *job = NULL;
    TAILQ_FOREACH_REVERSE (job, &tracker->ended_jobs.runs, runs, life.waiting_link) {
        if (clock_monotonic() - job->energy.life.until_ns > EPILOG_TIMEOUT_NS)
            break;
        job_details_read_hooks(tracker, job);
    }
}

const struct details *job_details_source(const struct run *job, enum detail detail)
{
    const struct details *sources[] = {&job->details.from_cgroup, &job->details.from_hook,
                                       &job->details.from_task};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (details_has(sources[i], detail))
            return sources[i];
    }
    return NULL;
}
