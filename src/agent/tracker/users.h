/* User names, looked up by workers because a directory server can take any time. */
#ifndef AGENT_TRACKER_USERS_H
#define AGENT_TRACKER_USERS_H

#include "common/workers.h"

#include <stdint.h>
#include <sys/types.h>

#define USERS_NO_GID UINT32_MAX

/* Lives as long as its table. */
struct user {
    uid_t uid;
    char *name;      /* null until known */
    gid_t admin_gid; /* of admin_group; USERS_NO_GID until known */
    bool is_admin;
    bool pending;
    int64_t first_asked_ns;
    int64_t expires_ns;
};

struct users {
    const char *root;
    const char *admin_group; /* may be null */
    struct workers *workers;
    void *by_uid;
};

/* Never waits. Starts a look-up if the name is missing or old. */
const struct user *users_find(struct users *users, uid_t uid);
void users_free(struct users *users);

#endif
