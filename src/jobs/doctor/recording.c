/* Checks of the recorder and its spool. The central folder is never touched: it may hang. */
#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/display.h"
#include "jobs/doctor/exam.h"
#include "jobs/ledger/outcome.h"
#include "jobs/ledger/round.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#define START_RECORDER "systemctl enable --now pcp-jobs-record"

enum { MAX_LOCKS_BYTES = 16 << 20, MAX_PROBLEMS_BYTES = 64 << 10 };

/* From the kernel's list, since only the recorder's user may open the lock. */
static bool recorder_runs(const struct shelf *spool)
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

static void check_recorder(struct exam *exam, const struct shelf *spool)
{
    struct findings *findings = &exam->findings;
    if (!recorder_runs(spool)) {
        bool has_run = shelf_size(spool, RECORDER_LOCK) >= 0;
        findings_add(findings, "recorder", has_run ? VERDICT_PROBLEM : VERDICT_ADVICE, "%s",
                     has_run ? "it is not running, so jobs that end now get no record"
                             : "it has never run here, so jobs are recorded only by record -a");
        findings_remedy(findings, START_RECORDER);
        return;
    }
    struct text problems = {0};
    file_read_at(spool->fd, RECORDER_PROBLEMS, MAX_PROBLEMS_BYTES, &problems);
    for (const char *line = text_string(&problems); *line != '\0'; line = scan_next_line(line)) {
        if (*line != '\n')
            findings_add(findings, "recorder", VERDICT_PROBLEM, "%.*s", (int)strcspn(line, "\n"),
                         line);
    }
    if (text_string(&problems)[strspn(text_string(&problems), "\n")] == '\0')
        findings_add(findings, "recorder", VERDICT_OK, "it is running");
    text_free(&problems);
}

static void check_room(struct exam *exam, const struct shelf *spool)
{
    if (!shelf_is_nearly_full(spool))
        return;
    findings_add(&exam->findings, "spool", VERDICT_PROBLEM, "the disk of %s is full, or nearly",
                 spool->root);
    findings_remedy(&exam->findings,
                    "free some space: records that do not fit wait in a reserve, and "
                    "archives that do not fit have gaps");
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
        display_duration(text, now_ns - backlog->oldest_end_ns);
    }
}

/* Null if sweeps are as they should be. The caller frees it. */
static char *sweep_trouble(const struct record_config *config, const struct outcome *outcome,
                           const struct backlog *backlog, int64_t now_ns)
{
    int64_t patience_ns = round_patience_ns(config);
    if (outcome->began_ns > outcome->ended_ns && now_ns - outcome->began_ns > patience_ns)
        return alloc_format("a sweep to %s began long ago and has not ended", config->central);
    if (outcome->fault[0] != '\0')
        return alloc_string(outcome->fault);
    int64_t waiting_since_ns = MAX(outcome->began_ns, backlog->oldest_end_ns);
    if (now_ns - waiting_since_ns > config->sweep_ns + patience_ns)
        return alloc_string("no sweep has run lately");
    return NULL;
}

static void check_delivery(struct exam *exam, const struct shelf *spool)
{
    const struct record_config *config = &exam->config.record;
    struct findings *findings = &exam->findings;
    struct outcome outcome = outcome_read(spool);
    if (config->central == NULL) {
        if (outcome.fault[0] != '\0')
            findings_add(findings, "ledger", VERDICT_PROBLEM, "%s", outcome.fault);
        else
            findings_add(findings, "ledger", VERDICT_OK, "it is the spool, %s", spool->root);
        return;
    }
    struct backlog backlog;
    int status = backlog_count(spool, config->central, &backlog);
    if (status < 0) {
        findings_add(findings, "ledger", VERDICT_ADVICE, "cannot count the backlog in %s: %s",
                     spool->root, strerror(-status));
        return;
    }
    int64_t now_ns = clock_wall();
    struct text waiting = {0};
    describe_backlog(&waiting, &backlog, now_ns);
    char *trouble = sweep_trouble(config, &outcome, &backlog, now_ns);
    if (trouble == NULL) {
        findings_add(findings, "ledger", VERDICT_OK, "%s; sweeps go to %s", text_string(&waiting),
                     config->central);
    } else {
        findings_add(findings, "ledger", VERDICT_PROBLEM, "%s; %s", text_string(&waiting), trouble);
        findings_remedy(findings, "the backlog is safe in the spool, and goes with the first sweep "
                                  "that succeeds. To try one now: pcp jobs record --sweep");
    }
    free(trouble);
    text_free(&waiting);
}

void check_recording(struct exam *exam)
{
    const struct record_config *config = &exam->config.record;
    if (!source_is_local(&exam->source))
        return;
    struct shelf spool;
    int status = shelf_open(&spool, config->spool, config);
    if (status == -ENOENT) {
        findings_add(&exam->findings, "recorder",
                     config->central != NULL ? VERDICT_PROBLEM : VERDICT_ADVICE,
                     "it has never run here, so jobs get no archive or ledger record");
        findings_remedy(&exam->findings, START_RECORDER);
    } else if (status < 0) {
        findings_add(&exam->findings, "spool", VERDICT_ADVICE, "cannot look in %s: %s",
                     config->spool, strerror(-status));
    } else {
        check_recorder(exam, &spool);
        check_room(exam, &spool);
        check_delivery(exam, &spool);
        shelf_close(&spool);
    }
}
