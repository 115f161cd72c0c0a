/* One pmcd, and the metrics wanted from it. It connects again whenever it has to. */
#ifndef JOBS_SOURCE_H
#define JOBS_SOURCE_H

#include "jobs/dial.h"
#include "jobs/snapshot.h"

#define AGENT_METRIC(name) "linux_cgroups." name
#define SOURCE_LOCAL_HOST "local:"

struct wanted {
    const char *name;
    const char *only_instance;
    bool with_instance_names;
};

enum source_state {
    SOURCE_ANSWERS,
    SOURCE_NO_PMCD,
    SOURCE_DENIED,
    SOURCE_AGENT_ABSENT,
    SOURCE_AGENT_BUSY,
    SOURCE_AGENT_DEAD,
};

struct source {
    const char *host;
    const struct wanted *wanted;
    size_t wanted_count;
    pmDesc *descriptions;
    int context; /* negative while there is none */
    uint64_t connections;
    enum source_state state;
    int error;
    /* If set, this calls source_want on each new connection, and no metric need be the agent's. */
    int (*choose)(struct source *source);
    bool among_many; /* other threads have sources too, and must not be held up */
    struct dial dial;
};

/* The first metric must be the agent's, and shows whether it answers. The rest may be absent. */
void source_init(struct source *source, const char *host, const struct wanted *wanted,
                 size_t count);
void source_want(struct source *source, const struct wanted *wanted, size_t count);
void source_free(struct source *source);

/* Fetches at most `count` metrics. On failure the snapshot is empty, and `state` says why. */
bool source_fetch(struct source *source, size_t count, struct snapshot *snapshot);
/* The same, but takes over the instance names of `previous` where they still hold. */
bool source_fetch_next(struct source *source, size_t count, struct snapshot *previous,
                       struct snapshot *snapshot);

/* Why the last fetch failed, in words. The caller frees it. */
char *source_failure(const struct source *source);

/* Whether pmcd runs on this host, so that our files and settings are its too. */
bool source_is_local(const struct source *source);

#endif
