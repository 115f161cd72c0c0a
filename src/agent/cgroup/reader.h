/* The process's budget of descriptors. Running short makes reads slower, never wrong. */
#ifndef AGENT_CGROUP_READER_H
#define AGENT_CGROUP_READER_H

#include "agent/cgroup/cgroup.h"
#include "agent/cgroup/files.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum descriptor_use {
    DESCRIPTOR_FILE,  /* a cgroup file kept open, for speed */
    DESCRIPTOR_PROBE, /* a per-CPU counter, or a notice of an exit or an OOM */
    DESCRIPTOR_USE_COUNT
};

struct descriptors {
    size_t total;
    size_t held[DESCRIPTOR_USE_COUNT];
};

/*
 * How many more may be held. Files leave some for probes, and this is negative when they must
 * yield.
 */
int64_t descriptors_room(const struct descriptors *descriptors, enum descriptor_use use);

/* Reserves room for one more, if there is any. */
bool descriptors_take(struct descriptors *descriptors, enum descriptor_use use);

/* Gives the room back, and closes `fd` unless it is negative. */
void descriptors_release(struct descriptors *descriptors, enum descriptor_use use, int fd);

/* Reads the fields asked for from the fewest files. */

struct reader {
    const struct hierarchies *hierarchies;
    struct descriptors descriptors;
    field_set file_fields[MAX_CGROUP_FILES];
    uint64_t field_files[FIELD_COUNT]; /* a bit for each file that holds the field */
    char *buffer;
};

void reader_init(struct reader *reader, const struct hierarchies *hierarchies);
void reader_free(struct reader *reader);

/* Replaces the content of `sample`, which may gain more fields than were wanted. */
void reader_read(struct reader *reader, struct cgroup *cgroup, field_set wanted,
                 struct sample *sample);

/*
 * The limits that this cgroup's files give without regard to its ancestors, and the event
 * counters that they give without its descendants.
 */
field_set reader_local_fields(const struct reader *reader, const struct cgroup *cgroup);

/* The fields that a hierarchy supplies for this cgroup. */
field_set reader_fields_in(const struct reader *reader, const struct cgroup *cgroup,
                           size_t hierarchy);

/*
 * Some of the pids in cgroup.procs, one to a line, until the next read. Null if it cannot be read.
 */
const char *reader_read_pids(struct reader *reader, const struct cgroup *cgroup, size_t hierarchy);

/* From now on the cgroup's files stay open: opening one costs twice as much as reading it. */
void reader_keep_open(struct cgroup *cgroup);
/* Closes the files that were not read since the last call: each pins a page of kernel memory. */
void reader_close_unused(struct reader *reader, struct cgroup *cgroup);
void reader_close_in(struct reader *reader, struct cgroup *cgroup, size_t hierarchy);
void reader_close_all(struct reader *reader, struct cgroup *cgroup);

#endif
