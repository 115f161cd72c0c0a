/*
 * Many hosts, sampled on the same absolute ticks. Each has a thread that keeps time for itself,
 * so neither another host nor the caller can make it late. The caller gets a round for each tick.
 */
#ifndef JOBS_ROUNDS_H
#define JOBS_ROUNDS_H

#include "common/clock.h"

#include <stddef.h>

/* libpcp waits with select(2), which takes descriptors below 1024 only. */
enum { ROUNDS_MOST_HOSTS = 1000 };

/* An interval that never passes, and a time-out that leaves it to libpcp to give up. */
#define ROUNDS_ONCE (36500 * DAY)
#define ROUNDS_PATIENT ROUNDS_ONCE

struct host {
    char *address; /* for libpcp: it may hold a password */
    char *name;    /* for people and records */
};

/* `take` and `close` run on the host's thread, perhaps after rounds_stop. */
struct probe {
    void *(*open)(const char *address, void *context);
    /* Returns a sample, or else sets `failure` to a sentence that is freed for it. */
    void *(*take)(void *state, char **failure);
    void (*discard)(void *sample);
    void (*close)(void *state);
};

struct rounds_plan {
    const struct host *hosts;
    size_t host_count;
    const struct probe *probe;
    void *context;
    int64_t interval_ns;
    /* How long a round waits for a host. It is not waited for again until it answers in time. */
    int64_t timeout_ns;
};

struct reply {
    void *sample;     /* null if the host gave none for this tick */
    void *last;       /* the latest that it did give; null if it never has */
    int64_t delay_ns; /* from the tick to the sample's arrival */
    int64_t took_ns;  /* the part of that since the host was asked */
    char *failure;    /* null if it answered, or was only busy with the tick before */
};

struct round {
    int64_t tick_ns; /* on the monotonic clock */
    int64_t interval_ns;
    bool dropped;          /* whether ticks have been left out, since the caller was too slow */
    struct reply *replies; /* one for each host */
};

struct rounds;

/* Null if there are too many hosts: the caller then frees `refusal`. */
struct rounds *rounds_start(const struct rounds_plan *plan, char **refusal);
/* Does not wait for a host that is silent. */
void rounds_stop(struct rounds *rounds);

/*
 * The next round, which lasts until another is returned. The first is taken as the hosts connect,
 * and the ticks start after it. Null means: call again at `again_ns`, or when the fd is readable.
 */
struct round *rounds_poll(struct rounds *rounds, int64_t *again_ns);
int rounds_fd(const struct rounds *rounds);
struct round *rounds_await(struct rounds *rounds);

/* Moves the ticks so that the next is at this time, if that is sooner. */
void rounds_hurry(struct rounds *rounds, int64_t tick_ns);

#endif
