/* Asks a scheduler about jobs, through its own commands. Each scheduler has one file. */
#ifndef JOBS_SCHEDULER_CLIENT_H
#define JOBS_SCHEDULER_CLIENT_H

#include "jobs/model/run.h"

struct scheduler_query {
    /* These jobs, as users type them; or with none, those of the period and of these users. */
    struct name_list ids;
    struct period period;
    struct name_list users; /* none means all */
    bool only_ended;        /* in the period. Otherwise all that waited or ran in it */
    bool with_steps;
    const char *cluster; /* the site's name for it, or null */
    int64_t timeout_ns;

    /*
     * Takes over each run, a job's before its steps'. One that has not ended has a `state` and a
     * `time`. After a failure, those that were visited are only some of them.
     */
    void (*visit)(struct run *run, void *context);
    void *context;
    /* Only the newest record with each id, and only if an administrator has given it no comment. */
    bool only_uncommented;
};

enum scheduler_status {
    SCHEDULER_ANSWERED,
    SCHEDULER_ABSENT,   /* this host has no such scheduler, or that has no such source */
    SCHEDULER_TOO_MUCH, /* it would answer for a shorter period */
    SCHEDULER_FAILED,
};

/* Unless it was answered, each appends the cause to `error`. */
struct scheduler_client {
    const char *name; /* as in the field `scheduler` */
    bool (*is_id)(const char *typed);
    enum scheduler_status (*ask_database)(const struct scheduler_query *query, struct text *error);
    /* For one id. It knows only the last attempt, and forgets it minutes after its end. */
    enum scheduler_status (*ask_controller)(const struct scheduler_query *query,
                                            struct text *error);
    /* Whether the scheduler or its database hides users' jobs from each other. */
    enum scheduler_status (*ask_privacy)(int64_t timeout_ns, bool *is_private, struct text *error);
    /* Whether this release of the scheduler stores a comment as it is given. */
    bool (*can_store_comments)(int64_t timeout_ns, struct text *error);
    /* Sets the administrator's comment on the newest record with the run's id. */
    enum scheduler_status (*store_comment)(const struct run *run, const char *comment,
                                           int64_t timeout_ns, struct text *error);
};

extern const struct scheduler_client slurm_client;

/* How long a person is kept waiting for an answer. */
#define SCHEDULER_PROMPT_TIMEOUT_NS (5 * SECOND)

/* A visitor that appends to a struct run_list. */
static inline void scheduler_collect(struct run *run, void *runs)
{
    run_list_add(runs, run);
}

#endif
