/* The archive of one job, continued from wherever an earlier process left it. */
#ifndef JOBS_RECORD_JOB_ARCHIVE_H
#define JOBS_RECORD_JOB_ARCHIVE_H

#include "jobs/ledger/directory.h"
#include "jobs/pcp/archive_writer.h"
#include "jobs/record/tracked_run.h"

/*
 * Says which process may write a job's archive: the daemon, or a "record -a" beside it. Each lock
 * is on one byte of a file, so it costs no descriptor and ends with its process.
 */

/* Returns a descriptor, or a negative errno value. */
int archive_lock_open(const struct directory *spool);
/* False if another process has it. */
bool archive_lock_take(int fd, const char *name);
void archive_lock_drop(int fd, const char *name);

/* What a job's archive must be told before it can hold some readings. */

/* What one archive knows of one catalog. All zeros until metadata_resume. */
struct metadata {
    const struct catalog *catalog;
    uint8_t *metric_states;
    struct domain_state *domain_states;
    uint64_t context_hash;
    bool is_described;
};

/* `records` are those that the archive has already. */
void metadata_resume(struct metadata *metadata, const struct catalog *catalog,
                     const struct text *records);
void metadata_free(struct metadata *metadata);

struct sample_info {
    const struct catalog *catalog;
    const struct readings *context;
    const char *cluster;     /* null for the job's own */
    int64_t first_ns;        /* of the sample's first result */
    int64_t now_ns;          /* of its last */
    int64_t previous_ns;     /* of the sample before; 0 after a gap */
    int64_t max_interval_ns; /* a longer time without a sample is a gap */
    bool is_replay;
};

struct job_archive *job_archive_new(const struct directory *spool, const char *host,
                                    const struct tracked_run *job);
void job_archive_free(struct job_archive *job_archive);
/* Before the catalog is freed. */
void job_archive_forget_catalog(struct job_archive *job_archive);

/* Errors are negative errno values. After one, the archive gets a mark and goes on. */
int job_archive_add(struct tracked_run *job, const struct sample_info *info);
/*
 * Repairs and syncs it. `name` is its base name in the spool, or null if there is nothing to keep.
 */
int job_archive_finish(struct job_archive *job_archive, const char **name);
void job_archive_discard(struct job_archive *job_archive);

#endif
