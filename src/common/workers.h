/* Threads for look-ups that can block. They share nothing with the main loop but their task. */
#ifndef COMMON_WORKERS_H
#define COMMON_WORKERS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* The first member of a message that holds both the request and its result. */
struct worker_task {
    void (*run)(struct worker_task *task); /* on a worker */
    /* On the main thread, and frees the task. At shutdown, on any thread with no context. */
    void (*finish)(struct worker_task *task, void *context);
    /* A queue gets only a few threads, so that one user's hung files cannot take them all. */
    uint64_t queue;

    struct workers *workers;
    int64_t submitted_ns;
    int64_t started_ns;
    TAILQ_ENTRY(worker_task) link;
};

struct workers;

/* Null, with errno set, if there is no descriptor to be had. */
struct workers *workers_new(void);
/* Does not wait for a worker that is stuck. */
void workers_free(struct workers *workers);

/* Readable when a task is ready for workers_collect. */
int workers_fd(const struct workers *workers);
void workers_submit(struct workers *workers, struct worker_task *task);

/* Gets what was sent under way. Call it again at the monotonic time that it returns. */
int64_t workers_dispatch(struct workers *workers);
void workers_collect(struct workers *workers, void *context);

/* When the newest task that has not been collected was sent; 0 if there is none. */
int64_t workers_newest_pending(struct workers *workers);

#endif
