/* Instance names that work in every PCP tool: no space, quote, comma or regular expression. */
#ifndef PMDA_NAMES_H
#define PMDA_NAMES_H

#include "common/text.h"

#include <stdbool.h>

/* pmdaCache loads lines of 1,024 bytes at most. */
enum { MAX_BASE_NAME = 512, MAX_NAME = 900 };

/* "771[12]" gives "771_12", and "2+1" gives "2_1". */
void name_append_id(struct text *name, const char *id);

/* Decodes systemd's escapes, and shortens a path that is too long, keeping it distinct. */
void name_append_path(struct text *name, const char *path);

/* "4711#2" gives the length of "4711", and 2. With no such suffix, the whole length and 1. */
size_t name_split_repeat(const char *name, uint32_t *repeat);

bool name_is_valid(const char *name);

#endif
