/* One pmcd, and the metrics wanted from it. It connects again whenever it has to. */
#ifndef JOBS_PCP_PMCD_CLIENT_H
#define JOBS_PCP_PMCD_CLIENT_H

#include "jobs/pcp/connect.h"
#include "jobs/pcp/fetch_result.h"

#define AGENT_METRIC(name) "linux_cgroups." name
#define PMCD_LOCAL_HOST "local:"

struct wanted {
    const char *name;
    const char *only_instance;
    bool with_instance_names;
};

enum pmcd_state {
    PMCD_ANSWERS,
    PMCD_UNREACHABLE,
    PMCD_DENIED,
    PMCD_AGENT_ABSENT,
    PMCD_AGENT_BUSY,
    PMCD_AGENT_DEAD,
};

struct pmcd_client {
    const char *host;
    const struct wanted *wanted;
    size_t wanted_count;
    pmDesc *descriptions;
    int context; /* negative while there is none */
    uint64_t connections;
    enum pmcd_state state;
    int error;
    /*
     * If set, this calls pmcd_client_want on each new connection, and no metric need be the
     * agent's.
     */
    int (*choose)(struct pmcd_client *client);
    bool among_many; /* other threads have sources too, and must not be held up */
    struct connect_result connected;
};

/* The first metric must be the agent's, and shows whether it answers. The rest may be absent. */
void pmcd_client_init(struct pmcd_client *client, const char *host, const struct wanted *wanted,
                      size_t count);
void pmcd_client_want(struct pmcd_client *client, const struct wanted *wanted, size_t count);
void pmcd_client_free(struct pmcd_client *client);

/* Fetches at most `count` metrics. On failure the fetch result is empty, and `state` says why. */
bool pmcd_client_fetch(struct pmcd_client *client, size_t count, struct fetch_result *fetched);
/* The same, but takes over the instance names of `previous` where they still hold. */
bool pmcd_client_fetch_next(struct pmcd_client *client, size_t count, struct fetch_result *previous,
                            struct fetch_result *fetched);

/* Why the last fetch failed, in words. The caller frees it. */
char *pmcd_client_error(const struct pmcd_client *client);

/* Whether pmcd runs on this host, so that our files and settings are its too. */
bool pmcd_client_is_local(const struct pmcd_client *client);

#endif
