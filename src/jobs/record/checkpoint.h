/* The jobs and steps that have no record yet, kept for the time after a crash or a reboot. */
#ifndef JOBS_RECORD_CHECKPOINT_H
#define JOBS_RECORD_CHECKPOINT_H

#include "jobs/ledger/directory.h"
#include "jobs/record/tracked_run.h"

/* Each string may be null. */
struct checkpoint {
    char *host;
    char *cluster;
    char *boot_id;
    int64_t time_ns; /* of the last sample; 0 if there was none */
};

/* Errors are negative errno values. No file is no error; a damaged line gets a message. */
int checkpoint_load(const struct directory *spool, const char *path, struct checkpoint *checkpoint,
                    struct tracked_runs *jobs);
int checkpoint_save(const struct directory *spool, const char *path,
                    const struct checkpoint *checkpoint, const struct tracked_runs *jobs);
void checkpoint_free(struct checkpoint *checkpoint);

#endif
