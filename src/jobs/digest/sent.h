/*
 * The file "digest.sent": the jobs that users have been told of, as lines of "END_S USER ID". END_S
 * is in seconds since 1970. Errors are negative errno values.
 */
#ifndef JOBS_DIGEST_SENT_H
#define JOBS_DIGEST_SENT_H

#include "common/text.h"
#include "jobs/model/hash.h"

#define SENT_FILE "digest.sent"

struct sent_jobs {
    int fd; /* negative unless it may be written */
    struct hash_table keys;
    int64_t size; /* before the last sent_jobs_append */
};

/* Reads those that can belong to jobs since then. For writing, it holds a lock until it is closed.
 */
int sent_jobs_open(struct sent_jobs *sent, const char *folder, bool for_writing, int64_t since_ns);
void sent_jobs_close(struct sent_jobs *sent);

bool sent_jobs_have(const struct sent_jobs *sent, const char *user, const char *id);

void sent_jobs_format(struct text *lines, int64_t end_ns, const char *user, const char *id);
/* Durably. */
int sent_jobs_append(struct sent_jobs *sent, const struct text *lines);
/* Takes the last lines that were appended back. */
int sent_jobs_undo(const struct sent_jobs *sent);

#endif
