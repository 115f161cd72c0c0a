/* The instances of proc and of node.escaped, made anew for each request. */
#ifndef PMDA_PROCESSES_H
#define PMDA_PROCESSES_H

#include "pmda/indom.h"
#include "tracker/census.h"

struct processes {
    struct census census;
    uid_t lowest_ordinary_uid;
    void *user_names; /* an instance is never renamed, though a look-up may succeed later */

    /* The rows of the latest fetch, which its client may still ask the names of. */
    struct domain fetched;
    struct viewer fetched_by;
    int64_t fetched_ns;
};

struct process_request {
    struct viewer viewer;
    uint32_t parts;                /* enum census_part */
    const pmInDomProfile *profile; /* its exceptions ascend */
    int64_t deadline_ns;
    bool is_fetch;
};

void processes_init(struct processes *processes, const char *root);
void processes_list(struct processes *processes, struct tracker *tracker, struct domain *domain,
                    const struct process_request *request);
void processes_list_escaped(struct processes *processes, struct tracker *tracker,
                            struct domain *domain, int64_t deadline_ns);

/* After each request: no secret stays in memory longer. */
void processes_release(struct processes *processes, struct domain *domain);
void processes_free(struct processes *processes);

#endif
