/* Who each client of pmcd is, and so which processes it may see. The default is none. */
#ifndef AGENT_PMDA_PROCESSES_H
#define AGENT_PMDA_PROCESSES_H

#include "agent/pmda/indom.h"
#include "agent/tracker/process_list.h"

struct client {
    uint32_t attributes; /* a bit for each that pmcd has sent */
    uint32_t uid;
    uint32_t gid;
    uint32_t pid;
};

struct access {
    struct client *clients; /* by pmcd's context number */
    size_t count;
    uid_t pcp_uid; /* pmlogger's and pmproxy's */
};

void access_set_attribute(struct access *access, int context, int attribute, const char *value,
                          size_t length);
void access_end(struct access *access, int context);
struct viewer access_viewer(struct access *access, struct tracker *tracker, int context);
void access_clear(struct access *access);

/* The instances of proc and of node.escaped, made anew for each request. */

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
