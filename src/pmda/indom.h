/* An instance domain, and the ids that pmdaCache gives its instances. */
#ifndef PMDA_INDOM_H
#define PMDA_INDOM_H

#include "pmda/compat.h"
#include "pmda/history.h"
#include "tracker/model.h"

/* These three are also the clusters of their metrics, and the serials of their domains. */
enum family { FAMILY_JOB, FAMILY_STEP, FAMILY_GROUP, FAMILY_COUNT };
enum shape { SHAPE_PER_CGROUP, SHAPE_PER_CPU, SHAPE_PER_DEVICE, SHAPE_PER_GPU, SHAPE_COUNT };
enum { /* From here on, instances are made anew for each request, and need no journal. */
       SERIAL_MOUNT = FAMILY_COUNT * SHAPE_COUNT,
       SERIAL_PROCESS,
       SERIAL_USER,
       SERIAL_SENSOR,
       SERIAL_SOURCE,
       SERIAL_COUNT,
       SERIAL_NONE = SERIAL_COUNT
};

/* pmlogger asks for names after values, so what was just fetched is named a moment longer. */
#define NAMED_AFTER_FETCH_NS SECOND

static inline uint32_t serial_of(enum family family, enum shape shape)
{
    return (uint32_t)shape * FAMILY_COUNT + (uint32_t)family;
}

struct instances {
    struct instance **items;
    size_t count;
    size_t capacity;
};

struct instance {
    int32_t id;
    uint32_t serial;
    char *name;
    char *counters;

    /* What it stands for: a unit, a group, a process, or one CPU, device or GPU of a whole. */
    struct run *run;
    struct group *group;
    const struct process_row *process;
    struct instance *parent;
    uint32_t number;           /* which; a mount's hierarchy; a user's count; a sensor */
    struct instances children; /* ordered by serial, then by part */

    bool gone;
    char *last_labels;
    int64_t fetched_ns;

    /* For the fetch in hand. */
    field_set wanted;
    uint64_t request;
    bool was_read;
};

struct indom {
    pmInDom id;
    struct instances instances; /* by id */
    struct history history;
    size_t gone_count;
    int32_t next_id;

    /* pmdaCache keeps 4 to 8 bytes for every entry it has ever had: too much for one a CPU. */
    bool cached;
    int32_t placeholder_id; /* 0 if there is none */
    size_t culled;
};

/* An instance that has no id yet. */
struct instance *instance_new(uint32_t serial, const char *name);
void instance_free(struct instance *instance);

void instances_append(struct instances *list, struct instance *instance);
void instances_free(struct instances *list);

void indom_init(struct indom *indom, int pmda_domain, uint32_t serial);

/*
 * Loads the instances that the domains already hold, in any order, into pmdaCache, and starts the
 * new ids above `ceiling`. Once in the life of a process. Errors are negative PCP codes.
 */
int indoms_load(struct indom *indoms, size_t count, int32_t ceiling);

/* Gives the instance the next id. False if there is none left. */
bool indom_add(struct indom *indom, struct instance *instance);

/* Adds an instance whose id is not ours to choose. Unless they ascend, sort afterwards. */
struct instance *indom_put(struct indom *indom, int32_t id, const char *name);

/* Frees the instances that are gone, and were last fetched before this time. */
void indom_free_gone(struct indom *indom, int64_t fetched_before_ns);

struct instance *indom_find_id(const struct indom *indom, int32_t id);
struct instance *indom_find_name(const struct indom *indom, const char *name);
void indom_sort(struct indom *indom);

/* Frees every instance. pmdaCache has no way to be freed. */
void indom_clear(struct indom *indom);

/* A domain's part of a client's profile, which may be null, with its exceptions sorted. */
pmInDomProfile profile_of(const pmProfile *profile, pmInDom indom);
bool profile_includes(const pmInDomProfile *profile, int32_t id);

#endif
