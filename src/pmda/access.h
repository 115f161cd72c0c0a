/* Who each client of pmcd is, and so which processes it may see. The default is none. */
#ifndef PMDA_ACCESS_H
#define PMDA_ACCESS_H

#include "tracker/census.h"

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

#endif
