/* The keys of the configuration file: their defaults, and the values that each takes. */
#ifndef COMMON_CONFIG_KEYS_H
#define COMMON_CONFIG_KEYS_H

#include "common/config.h"

struct config_key {
    const char *section;
    const char *name;
    size_t offset; /* of its setting in struct config */
    /* Returns null, or what is wrong with the value. */
    const char *(*set)(void *setting, const char *value);
    bool adds_up;    /* over several lines */
    bool never_echo; /* a password may have been put there by mistake */
};

extern const struct config_key config_keys[];
extern const size_t config_key_count;

void config_set_defaults(struct config *config);
const char *config_add_layout(struct config *config, const char *name, const char *pattern);

#endif
