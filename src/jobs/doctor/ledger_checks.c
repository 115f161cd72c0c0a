/* Checks of the recorder and the ledger. Only a child touches the central folder: it may hang. */
#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/doctor/checks.h"
#include "jobs/ledger/delivery.h"
#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/served.h"
#include "jobs/ledger/sweeper.h"
#include "jobs/output/display.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define START_RECORDER "systemctl enable --now pcp-jobs-record"

enum { MAX_LOCKS_BYTES = 16 << 20, MAX_PROBLEMS_BYTES = 64 << 10, CENTRAL_TIMEOUT_S = 5 };

/* From the kernel's list, since only the recorder's user may open the lock. */
static bool recorder_runs(const struct directory *spool)
{
    struct stat lock;
    if (fstatat(spool->fd, RECORDER_LOCK, &lock, 0) != 0)
        return false;
    char *inode = alloc_format(":%ju 0 EOF", (uintmax_t)lock.st_ino);
    struct text locks = {0};
    file_read("/proc/locks", MAX_LOCKS_BYTES, &locks);
    bool held = strstr(text_string(&locks), inode) != NULL;
    text_free(&locks);
    free(inode);
    return held;
}

static void check_recorder(struct checks *checks, const struct directory *spool)
{
    struct findings *findings = &checks->findings;
    if (!recorder_runs(spool)) {
        bool has_run = directory_size(spool, RECORDER_LOCK) >= 0;
        findings_add(findings, "recorder", has_run ? SEVERITY_PROBLEM : SEVERITY_ADVICE, "%s",
                     has_run ? "it is not running, so jobs that end now get no record"
                             : "it has never run here, so jobs are recorded only by record -a");
        findings_remedy(findings, START_RECORDER);
        return;
    }
    struct text problems = {0};
    file_read_at(spool->fd, RECORDER_PROBLEMS, MAX_PROBLEMS_BYTES, &problems);
    for (const char *line = text_string(&problems); *line != '\0'; line = scan_next_line(line)) {
        if (*line != '\n')
            findings_add(findings, "recorder", SEVERITY_PROBLEM, "%.*s", (int)strcspn(line, "\n"),
                         line);
    }
    if (text_string(&problems)[strspn(text_string(&problems), "\n")] == '\0')
        findings_add(findings, "recorder", SEVERITY_OK, "it is running");
    text_free(&problems);
}

static void check_room(struct checks *checks, const struct directory *spool)
{
    struct removals removals = delivery_status_read(spool).removals;
    if (removals.count > 0 && clock_wall() - removals.last_ns <= REMOVALS_REMEMBERED_NS) {
        struct text words = {0};
        removals_describe(&words, &removals, spool->root);
        findings_add(&checks->findings, "spool", SEVERITY_ADVICE, "%s", words.data);
        findings_remedy(&checks->findings, "free some space, move [record] spool to a larger disk, "
                                           "or see that archives reach [record] central");
        text_free(&words);
    }
    if (!directory_is_nearly_full(spool))
        return;
    findings_add(&checks->findings, "spool", SEVERITY_PROBLEM, "the disk of %s is full, or nearly",
                 spool->root);
    findings_remedy(&checks->findings,
                    "free some space: records that do not fit wait in a reserve, and "
                    "archives that do not fit have gaps");
}

static void check_memory(struct checks *checks, const struct directory *spool)
{
    if (!directory_is_in_memory(spool))
        return;
    bool has_central = checks->config.record.central != NULL;
    findings_add(&checks->findings, "spool", has_central ? SEVERITY_ADVICE : SEVERITY_PROBLEM,
                 "%s " SPOOL_IN_MEMORY "%s", spool->root,
                 has_central ? SPOOL_IS_DELIVERED : SPOOL_IS_ONLY_COPY);
    findings_remedy(&checks->findings,
                    has_central ? "if the node has a disk, put [record] spool on it"
                                : "set [record] central, or put [record] spool on a disk");
}

static void describe_backlog(struct text *text, const struct backlog *backlog, int64_t now_ns)
{
    if (backlog->records == 0 && backlog->archives == 0) {
        text_append(text, "nothing is waiting");
        return;
    }
    text_append_format(text, "backlog of %" PRId64 " record%s and %" PRId64 " archive%s",
                       backlog->records, backlog->records == 1 ? "" : "s", backlog->archives,
                       backlog->archives == 1 ? "" : "s");
    if (backlog->oldest_end_ns <= now_ns) {
        text_append(text, ", the oldest for ");
        units_append(text, UNIT_SECONDS,
                     period_seconds((struct period){backlog->oldest_end_ns, now_ns}),
                     SPACING_PROSE);
    }
}

/* Null if sweeps are as they should be. The caller frees it. */
static char *sweep_error(const struct record_config *config, const struct delivery_status *delivery,
                         const struct backlog *backlog, int64_t now_ns)
{
    int64_t timeout_ns = sweep_timeout_ns(config);
    if (delivery->began_ns > delivery->ended_ns && now_ns - delivery->began_ns > timeout_ns)
        return alloc_format("a sweep to %s began long ago and has not ended", config->central);
    if (delivery->error[0] != '\0')
        return alloc_string(delivery->error);
    int64_t waiting_since_ns = MAX(delivery->began_ns, backlog->oldest_end_ns);
    if (now_ns - waiting_since_ns > config->sweep_ns + timeout_ns)
        return alloc_string("no sweep has run lately");
    return NULL;
}

static void check_delivery(struct checks *checks, const struct directory *spool)
{
    const struct record_config *config = &checks->config.record;
    struct findings *findings = &checks->findings;
    struct delivery_status delivery = delivery_status_read(spool);
    if (config->central == NULL) {
        if (delivery.error[0] != '\0')
            findings_add(findings, "ledger", SEVERITY_PROBLEM, "%s", delivery.error);
        else
            findings_add(findings, "ledger", SEVERITY_OK, "it is the spool, %s", spool->root);
        return;
    }
    struct backlog backlog;
    int status = backlog_count(spool, config->central, &backlog);
    if (status < 0) {
        findings_add(findings, "ledger", SEVERITY_ADVICE, "cannot count the backlog in %s: %s",
                     spool->root, strerror(-status));
        return;
    }
    int64_t now_ns = clock_wall();
    struct text waiting = {0};
    describe_backlog(&waiting, &backlog, now_ns);
    char *error = sweep_error(config, &delivery, &backlog, now_ns);
    if (error == NULL) {
        findings_add(findings, "ledger", SEVERITY_OK, "%s; sweeps go to %s", text_string(&waiting),
                     config->central);
    } else {
        findings_add(findings, "ledger", SEVERITY_PROBLEM, "%s; %s", text_string(&waiting), error);
        findings_remedy(findings, "the backlog is safe in the spool, and goes with the first sweep "
                                  "that succeeds. To try one now: pcp jobs record --sweep");
    }
    free(error);
    text_free(&waiting);
}

static bool is_served(const char *root)
{
    struct text days = {0};
    int status = served_read(VERB_DAYS, root, &days);
    text_free(&days);
    return status == 0;
}

static void report_unserved(struct checks *checks, const char *root)
{
    findings_add(&checks->findings, "privacy", SEVERITY_PROBLEM,
                 "%s is private, and users cannot read their own jobs there", root);
    findings_remedy(&checks->findings, "as root: systemctl enable --now pcp-jobs-serve.socket");
}

/* Returns whether the caller can see the spool's state. */
static bool check_private_spool(struct checks *checks, const struct directory *spool)
{
    if (!directory_is_private(spool))
        return true;
    if (!is_served(spool->root))
        report_unserved(checks, spool->root);
    if (directory_size(spool, RECORDER_STATE) != -EACCES)
        return true;
    findings_add(&checks->findings, "recorder", SEVERITY_ADVICE,
                 "it was not checked, since the spool is private");
    findings_remedy(&checks->findings, "run this as root");
    return false;
}

void check_recording(struct checks *checks)
{
    const struct record_config *config = &checks->config.record;
    if (!pmcd_client_is_local(&checks->client))
        return;
    struct directory spool;
    int status = directory_open(&spool, config->spool, config);
    if (status == -ENOENT) {
        findings_add(&checks->findings, "recorder",
                     config->central != NULL ? SEVERITY_PROBLEM : SEVERITY_ADVICE,
                     "it has never run here, so jobs get no archive or ledger record");
        findings_remedy(&checks->findings, START_RECORDER);
    } else if (status < 0) {
        findings_add(&checks->findings, "spool", SEVERITY_ADVICE, "cannot look in %s: %s",
                     config->spool, strerror(-status));
    } else {
        if (check_private_spool(checks, &spool)) {
            check_recorder(checks, &spool);
            check_memory(checks, &spool);
            check_room(checks, &spool);
            check_delivery(checks, &spool);
        }
        directory_close(&spool);
    }
}

enum { EXIT_UNSERVED = 255 };

/* In a child. Returns 0, an errno value, or EXIT_UNSERVED. */
static int try_central(const struct record_config *config)
{
    struct directory central;
    int32_t *days = NULL;
    signal(SIGALRM, SIG_DFL);
    alarm(CENTRAL_TIMEOUT_S);
    int status = directory_open(&central, config->central, config);
    if (status == 0 && directory_is_private(&central) && !is_served(central.root))
        return EXIT_UNSERVED;
    if (status == 0)
        status = ledger_days(central.root, &days);
    free(days);
    return status == 0 ? ENODATA : -MIN(status, 0);
}

void check_central(struct checks *checks)
{
    struct findings *findings = &checks->findings;
    const char *central = checks->config.record.central;
    if (central == NULL) {
        findings_add(findings, "ledger", SEVERITY_ADVICE,
                     "no central folder is set, so jobs have no figures from their nodes here");
        findings_remedy(findings, "set [record] central, here and on the compute nodes");
        return;
    }
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(try_central(&checks->config.record));
    int error = child < 0 || waitpid(child, &status, 0) < 0 ? errno : WEXITSTATUS(status);
    if (WIFSIGNALED(status))
        error = ETIMEDOUT;
    if (error == 0) {
        findings_add(findings, "ledger", SEVERITY_OK, "%s can be read", central);
    } else if (error == EXIT_UNSERVED) {
        report_unserved(checks, central);
    } else if (error == ENODATA) {
        findings_add(findings, "ledger", SEVERITY_ADVICE, "%s holds no records", central);
        findings_remedy(findings, "see that it is mounted, and run this on a compute node");
    } else {
        findings_add(findings, "ledger", SEVERITY_PROBLEM, "cannot read %s: %s", central,
                     strerror(error));
        findings_remedy(findings, "mount it here, as on the compute nodes");
    }
}
