/* The agent starts as root, and keeps only the capabilities that it needs. */
#ifndef AGENT_PMDA_PRIVILEGES_H
#define AGENT_PMDA_PRIVILEGES_H

#include "common/config.h"

#include <sys/types.h>

struct user_ids {
    uid_t uid;
    gid_t gid;
};

/* Can block on the name service. False if there is no such user. */
bool user_ids_find(const char *name, struct user_ids *ids);

void privileges_raise_priority(const struct config *config);
/* Whether that was refused although the agent had the capability, as by a security policy. */
bool privileges_priority_is_denied(void);

/* Becomes the account, if root. Capabilities belong to threads, so call it before there are any. */
void privileges_drop(const struct user_ids *ids, const struct config *config);

/* Separated by commas: those held, or those needed on this node and not held. */
void privileges_describe(bool held, struct text *names);

#endif
