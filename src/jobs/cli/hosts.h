/* The value of --hosts, and one fetch from all of them. */
#ifndef JOBS_CLI_HOSTS_H
#define JOBS_CLI_HOSTS_H

#include "common/text.h"
#include "jobs/pcp/host_poller.h"
#include "jobs/pcp/pmcd_client.h"

#define HOSTS_HELP "such as 'node[01-04,07]' or 'node[1-4]:44321', or @FILE"

/* All zeros is the empty list. */
struct hosts {
    struct host *items; /* in the order given, each once */
    size_t count;
    size_t capacity;
    void *index;
    struct text error;
};

/*
 * Adds a list as Slurm writes it, or those in a file: "@FILE", "@-", or a path with a "/".
 * As an option's `set`, it returns null or what is wrong with the value.
 */
const char *hosts_add(struct hosts *hosts, const char *value);
void hosts_free(struct hosts *hosts);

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
