/* The values that are reported for a cgroup: its latest sample, combined with earlier ones. */
#ifndef AGENT_TRACKER_FIGURES_H
#define AGENT_TRACKER_FIGURES_H

#include "agent/cgroup/sample.h"

/* All zeros knows nothing. */
struct figures {
    field_set known;   /* has a last good value */
    field_set current; /* which is also the answer to the latest read */
    uint64_t values[FIELD_EXPORTED_COUNT];
    char *cpu_list;
    struct cpu_times percpu;
    struct io_table io;
    struct figures *carried; /* counted in directories that have since been replaced */
};

static inline bool figures_has(const struct figures *figures, enum field field)
{
    return (figures->current & FIELD_BIT(field)) != 0;
}

/* A counter never falls, and a read that was interrupted leaves the last good value. */
void figures_merge(struct figures *figures, field_set wanted, const struct sample *sample);

/* Sets a rising field, unless it is already higher. */
void figures_raise(struct figures *figures, enum field field, uint64_t value);
void figures_unset(struct figures *figures, field_set fields);

/* These fields start again from 0 in the kernel: what they have reached is added from now on. */
void figures_carry(struct figures *figures, field_set fields);
void figures_free(struct figures *figures);

#endif
