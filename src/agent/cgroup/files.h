/* The formats of cgroup files. No parser does I/O. */
#ifndef AGENT_CGROUP_FILES_H
#define AGENT_CGROUP_FILES_H

#include "agent/cgroup/hierarchy.h"
#include "agent/cgroup/sample.h"

enum file_unit { UNIT_PLAIN, UNIT_MICROSECONDS, UNIT_TICKS, UNIT_LIMIT };

/* Where a field is in its file. A list of them ends with a null key. */
struct file_key {
    const char *key; /* "" where the format has no keys */
    enum field field;
    enum file_unit unit;
};

/*
 * Stores the `wanted` fields that the text has, and adds them to sample->found. A field whose
 * text is malformed goes to sample->failed, and costs no other field its value.
 */
typedef void file_parser(const char *text, const struct file_key *keys, field_set wanted,
                         struct sample *sample);

file_parser parse_numbers;     /* "max 100000" */
file_parser parse_keyed;       /* "anon 4096\nfile 0\n" */
file_parser parse_pressure;    /* "some avg10=0.00 avg60=0.00 avg300=0.00 total=12\n" */
file_parser parse_percpu;      /* "0 0 1951114470 " */
file_parser parse_cpu_list;    /* "0-3,64-67" */
file_parser parse_io_stat;     /* "8:0 rbytes=1 wbytes=2 rios=3 wios=4\n" */
file_parser parse_blkio_table; /* "8:0 Read 1\n8:0 Write 2\nTotal 3\n" */

/* Which file holds which field, and which fields are worked out from others. */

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
