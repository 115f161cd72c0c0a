/* Which file holds which field, and which fields are worked out from others. */
#ifndef CGROUP_FILES_H
#define CGROUP_FILES_H

#include "cgroup/hierarchy.h"
#include "cgroup/parse.h"

enum { MAX_CGROUP_FILES = 40 };

struct cgroup_file {
    const char *name;
    bool unified;
    enum controller controller;
    file_parser *parse;
    const struct file_key *keys;
};

/*
 * In the order of reading. v1 comes first, as it holds the figure on a hybrid host; then what
 * matters most in the last moments of a step.
 */
extern const struct cgroup_file cgroup_files[];
extern const size_t cgroup_file_count;

/* Every derivation starts from one of these. */
#define FIELDS_OPERANDS (FIELDS(ANON) | ~(FIELD_BIT(FIELD_FAULTS) - 1))

/* Adds the fields that the wanted ones are worked out from. */
field_set fields_with_operands(field_set wanted, bool memory_is_v1);
void fields_derive(field_set wanted, struct sample *sample);

#endif
