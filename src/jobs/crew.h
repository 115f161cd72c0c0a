/* The threads behind the rounds, and what they share. */
#ifndef JOBS_CREW_H
#define JOBS_CREW_H

#include "jobs/rounds.h"

#include <pthread.h>
#include <sys/queue.h>

/* The time of a tick that is not known yet. */
#define CREW_NEVER INT64_MAX

/* What came of one tick: a sample or a failure. */
struct delivery {
    int64_t tick_ns;
    int64_t arrived_ns;
    int64_t took_ns;
    void *sample;
    char *failure;
    STAILQ_ENTRY(delivery) link;
};

struct worker {
    struct crew *crew;
    char *address;
    void *state;
    pthread_t thread;
    pthread_cond_t wake;
    int64_t due_ns;   /* the tick that it is taking or waiting for: it is past all before */
    int64_t retry_ns; /* the pause after its last failure */
    bool busy;
    bool down;    /* it failed or was too slow, and is not waited for */
    bool awaited; /* it is counted in the crew's `awaited` */
    STAILQ_HEAD(, delivery) deliveries;
};

/* `lock` guards all that changes, in the workers too. The last to leave frees the crew. */
struct crew {
    pthread_mutex_t lock;
    const struct probe *probe;
    int64_t interval_ns;
    int64_t timeout_ns;
    int64_t origin_ns;      /* the ticks are whole intervals from this */
    int64_t collecting_ns;  /* the tick of the next round */
    int64_t first_delay_ns; /* from the start to the first sample of any host */
    int64_t arrived_ns;     /* of the latest sample; 0 before the first */
    bool dropped;           /* a tick was left out, since the rounds were not collected */
    size_t awaited;
    int ready_fd; /* an eventfd, written when `awaited` falls to 0 */
    bool stopping;
    size_t members;
    struct worker *workers;
    size_t count;
};

/* Every worker takes a first sample at once, and then waits for the origin. As rounds_start. */
struct crew *crew_start(const struct rounds_plan *plan, char **refusal);
void crew_stop(struct crew *crew);

/* These need the lock. */
void crew_set_origin(struct crew *crew, int64_t origin_ns);
/* The first tick after a time. */
int64_t crew_tick_after(const struct crew *crew, int64_t time_ns);

#endif
