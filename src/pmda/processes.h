/* The instances of proc and of node.escaped, made anew for each request. */
#ifndef PMDA_PROCESSES_H
#define PMDA_PROCESSES_H

#include "pmda/indom.h"
#include "tracker/census.h"

struct processes {
    struct process_list list;
    uid_t lowest_ordinary_uid;
    void *user_names; /* an instance is never renamed, though a look-up may succeed later */

    /* The rows of the latest fetch, which its client may still ask the names of. */
    struct indom fetched;
    struct viewer fetched_by;
    int64_t fetched_ns;
};

struct process_request {
    struct viewer viewer;
    uint32_t parts;                /* enum process_part */
    const pmInDomProfile *profile; /* its exceptions ascend */
    int64_t deadline_ns;
    bool is_fetch;
};

void processes_init(struct processes *processes, const char *root);
void processes_refresh(struct processes *processes, struct tracker *tracker, struct indom *indom,
                       const struct process_request *request);
void processes_refresh_escaped(struct processes *processes, struct tracker *tracker,
                               struct indom *indom, int64_t deadline_ns);

/* After each request: no secret stays in memory longer. */
void processes_release(struct processes *processes, struct indom *indom);
void processes_free(struct processes *processes);

#endif
