/*
 * Many hosts, sampled on the same absolute ticks. Each has a thread that keeps time for itself,
 * so neither another host nor the caller can make it late. The caller gets a round for each tick.
 */
#ifndef JOBS_PCP_HOST_POLLER_H
#define JOBS_PCP_HOST_POLLER_H

#include "common/clock.h"
#include "common/text.h"
#include "jobs/pcp/pmcd_client.h"

#include <stddef.h>

/* libpcp waits with select(2), which takes descriptors below 1024 only. */
enum { POLLER_MAX_HOSTS = 1000 };

/* An interval that never passes, and a time-out that leaves it to libpcp to give up. */
#define POLLER_ONCE (36500 * DAY)
#define POLLER_NO_TIMEOUT POLLER_ONCE

struct host {
    char *address; /* for libpcp: it may hold a password */
    char *name;    /* for people and records */
};

/* All zeros is the empty list. */
struct hosts {
    struct host *items; /* in the order given, each once */
    size_t count;
    size_t capacity;
    void *index;
    struct text error;
};

/* `take` and `close` run on the host's thread, perhaps after poller_stop. */
struct probe {
    void *(*open)(const char *address, void *context);
    /* Returns a sample, or else sets `failure` to a sentence that is freed for it. */
    void *(*take)(void *state, char **failure);
    void (*discard)(void *sample);
    void (*close)(void *state);
};

struct poller_plan {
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

struct host_poller;

/* Null if there are too many hosts: the caller then frees `error`. */
struct host_poller *poller_start(const struct poller_plan *plan, char **error);
/* Likewise, but it prints the error. */
struct host_poller *poller_start_or_print(const struct poller_plan *plan);
/* Does not wait for a host that is silent. */
void poller_stop(struct host_poller *poller);

/*
 * The next round, which lasts until another is returned. The first is taken as the hosts connect,
 * and the ticks start after it. Null means: call again at `again_ns`, or when the fd is readable.
 */
struct round *poller_poll(struct host_poller *poller, int64_t *again_ns);
int poller_fd(const struct host_poller *poller);
struct round *poller_await(struct host_poller *poller);

/* Moves the ticks so that the next is at this time, if that is sooner. */
void poller_hurry(struct host_poller *poller, int64_t tick_ns);

struct host_answer {
    struct fetch_result fetched; /* empty on failure */
    char *failure;               /* a sentence that names the host; null if it answered */
};

/*
 * Fetches from all hosts at the same time, and gives up on the rest once no host has answered for
 * `timeout_ns`. Returns an answer for each, in order. `wanted` is as for pmcd_client_init, and must
 * be static: a thread that waits for its host is left behind.
 */
struct host_answer *hosts_fetch(const struct hosts *hosts, const struct wanted *wanted,
                                size_t wanted_count, int64_t timeout_ns);
void hosts_free_answers(struct host_answer *answers, size_t count);

#endif
