#include "agent/tracker/site_policy.h"

#include "agent/tracker/run.h"
#include "common/file.h"
#include "common/log.h"
#include "common/privacy.h"
#include "common/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLICY_QUEUE (UINT64_MAX - 4)

/* Packages, a configless slurmd, a build from source, and Debian before 11. */
static const char *const usual_paths[] = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                                          "/usr/local/etc/slurm.conf",
                                          "/etc/slurm-llnl/slurm.conf"};

struct policy_task {
    struct worker_task task;
    char *root;
    char *marker_path;
    char *job_conf_path; /* or null */
    char *trusted_path;  /* likewise; the worker may replace it */
    struct site_files files;
    bool has_found;
    bool has_failed; /* in a way that may pass, so that what was known before still holds */
};

/* A user can set SLURM_CONF, and must not choose the node's policy with a file of their own. */
static bool is_trusted(const char *root, const char *path)
{
    char *location = alloc_format("%s%s", root, path);
    char *real = path[0] == '/' ? realpath(location, NULL) : NULL;
    struct stat file;
    bool is = real != NULL && scan_ends_with(real, "/slurm.conf") && stat(real, &file) == 0 &&
              S_ISREG(file.st_mode) && (file.st_mode & S_IWOTH) == 0 &&
              (file.st_uid == 0 || file.st_uid < process_lowest_ordinary_uid(root) ||
               file.st_uid == geteuid());
    free(real);
    free(location);
    return is;
}

/* Jobs are private if any of the files says so. The first gives the GPUs' numbers. */
static bool add_file(struct policy_task *request, const char *path, const char *host)
{
    struct slurm_settings found;
    int status = slurm_conf_read(request->root, path, host, &found);
    request->files.slurm.hides_jobs |= found.hides_jobs;
    request->files.is_denied |= status == -EACCES;
    request->has_failed |= status < 0 && status != -EACCES && !file_has_vanished(status);
    if (status == 0 && !request->has_found)
        request->files.slurm.gpu_ids = found.gpu_ids;
    request->has_found |= status == 0;
    return found.hides_jobs;
}

static void read_files(struct worker_task *task)
{
    struct policy_task *request = (struct policy_task *)task;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    bool trusts_job_conf =
        request->job_conf_path != NULL && is_trusted(request->root, request->job_conf_path);
    if (trusts_job_conf)
        add_file(request, request->job_conf_path, host);
    /* An old copy of slurm.conf must not take the place of one that makes jobs private. */
    bool keeps_trusted =
        request->trusted_path != NULL && add_file(request, request->trusted_path, host);
    if (trusts_job_conf && !keeps_trusted) {
        free(request->trusted_path);
        request->trusted_path = alloc_string(request->job_conf_path);
    }
    for (size_t i = 0; i < COUNT_OF(usual_paths); i++) {
        if (request->trusted_path == NULL || strcmp(usual_paths[i], request->trusted_path) != 0)
            add_file(request, usual_paths[i], host);
    }
    request->files.spool_is_private =
        request->marker_path != NULL && access(request->marker_path, F_OK) == 0;
}

static void take_result(struct tracker *tracker, struct policy_task *request)
{
    struct site_policy *policy = &tracker->policy;
    if (request->files.is_denied && !policy->files.is_denied)
        log_message(
            "may not read slurm.conf, which says whether jobs are private; see pcp jobs doctor");
    if (!request->has_failed || request->files.slurm.hides_jobs || !policy->is_known)
        policy->files = request->files;
    policy->is_known = true;
    policy->is_reading = false;
    free(policy->trusted_path);
    policy->trusted_path = request->trusted_path;
    request->trusted_path = NULL;
    if (policy->is_job_conf_new)
        site_policy_refresh(tracker);
}

static void finish(struct worker_task *task, void *context)
{
    struct policy_task *request = (struct policy_task *)task;
    if (context != NULL)
        take_result(context, request);
    free(request->root);
    free(request->marker_path);
    free(request->job_conf_path);
    free(request->trusted_path);
    free(request);
}

void site_policy_refresh(struct tracker *tracker)
{
    struct site_policy *policy = &tracker->policy;
    const struct config *config = tracker->config;
    /* SELinux audits each refusal. */
    if (policy->is_reading || policy->files.is_denied)
        return;
    struct policy_task *request = alloc_zeroed(1, sizeof *request);
    *request =
        (struct policy_task){.task = {.run = read_files, .finish = finish, .queue = POLICY_QUEUE},
                             .root = alloc_string(config->root)};
    if (config->record.spool != NULL)
        request->marker_path = alloc_format("%s/" PRIVATE_MARKER, config->record.spool);
    if (policy->is_job_conf_new)
        request->job_conf_path = alloc_string(policy->job_conf_path);
    if (policy->trusted_path != NULL)
        request->trusted_path = alloc_string(policy->trusted_path);
    policy->is_job_conf_new = false;
    policy->is_reading = true;
    workers_submit(tracker->workers, &request->task);
}

void site_policy_note_job(struct tracker *tracker, const struct details *details)
{
    struct site_policy *policy = &tracker->policy;
    const char *path = details->texts[DETAIL_SLURM_CONF];
    if (path == NULL || (policy->job_conf_path != NULL && strcmp(path, policy->job_conf_path) == 0))
        return;
    free(policy->job_conf_path);
    policy->job_conf_path = alloc_string(path);
    policy->is_job_conf_new = true;
    site_policy_refresh(tracker);
}

void site_policy_free(struct site_policy *policy)
{
    free(policy->job_conf_path);
    free(policy->trusted_path);
}

const char *site_policy_privacy(const struct tracker *tracker)
{
    const struct site_files *files = &tracker->policy.files;
    enum privacy setting = tracker->config->record.privacy;
    if (setting != PRIVACY_AUTO)
        return setting == PRIVACY_ON ? "setting" : PRIVACY_NONE;
    if (files->slurm.hides_jobs)
        return "PrivateData";
    if (tracker->hierarchies.proc_hides_pids)
        return "hidepid";
    if (files->is_denied)
        return "unreadable";
    if (files->spool_is_private)
        return "spool";
    return tracker->policy.is_known ? PRIVACY_NONE : NULL;
}

bool site_policy_is_private(const struct tracker *tracker)
{
    const char *privacy = site_policy_privacy(tracker);
    return privacy == NULL || strcmp(privacy, PRIVACY_NONE) != 0;
}

enum gpu_ids site_policy_gpu_ids(const struct tracker *tracker)
{
    enum gpu_ids setting = tracker->config->power.gpu_ids;
    return setting != GPU_IDS_AUTO ? setting : tracker->policy.files.slurm.gpu_ids;
}
