/* Turns one host's samples into job archives and ledger records, whether they are live or not. */
#ifndef JOBS_RECORD_RECORDER_H
#define JOBS_RECORD_RECORDER_H

#include "jobs/ledger/layout.h"
#include "jobs/record/checkpoint.h"
#include "jobs/record/marks.h"
#include "jobs/record/problems.h"
#include "jobs/record/run_table.h"

struct recorder {
    const struct record_config *config;
    const struct directory *directory;
    struct problems *problems;
    int archive_lock_fd;
    int64_t max_interval_ns; /* a longer time between samples is a gap */
    int64_t min_gap_ns;      /* that the ledger is told of */
    bool trusts_uptime;      /* there is no boot id to go by */

    char *checkpoint_path;
    struct checkpoint state;
    struct spool *spool; /* null until the host is known */
    struct run_table table;
    int64_t previous_ns;    /* of the last sample, from which a gap counts */
    const char *gap_reason; /* null unless samples have been missed since */
    struct gaps gaps;
    int64_t checkpointed_ns; /* on the monotonic clock; 0 if the checkpoint is not empty */
    size_t jobs_recorded;
    size_t steps_recorded;
};

/* The members above `checkpoint_path` must be set. False after a message. */
bool recorder_open(struct recorder *recorder, const char *checkpoint_path, bool is_replay);
bool recorder_set_host(struct recorder *recorder, const char *host);

void recorder_take(struct recorder *recorder, const struct sample *sample);
/* The first reason counts. */
void recorder_interrupt(struct recorder *recorder, const char *reason);
/* Before a catalog is freed. */
void recorder_release(struct recorder *recorder, struct catalog *catalog);

/* Records all that is in the checkpoint as cut off. */
void recorder_close_interrupted(struct recorder *recorder);
/* Records what has ended, without waiting for more, and saves the rest. */
void recorder_pause(struct recorder *recorder);
/* Tries again to write what is waiting. */
bool recorder_flush(struct recorder *recorder);

/* Returns how many jobs are still without a record. */
size_t recorder_close(struct recorder *recorder);

#endif
