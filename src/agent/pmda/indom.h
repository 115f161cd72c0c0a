/* Instance names that work in every PCP tool: no space, quote, comma or regular expression. */
#ifndef AGENT_PMDA_INDOM_H
#define AGENT_PMDA_INDOM_H

#include "agent/pmda/compat.h"
#include "agent/tracker/run.h"
#include "common/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

/* pmdaCache loads lines of 1,024 bytes at most. */
enum { MAX_BASE_NAME = 512, MAX_NAME = 900 };

/* "771[12]" gives "771_12", and "2+1" gives "2_1". */
void name_append_id(struct text *name, const char *id);

/* Decodes systemd's escapes, and shortens a path that is too long, keeping it distinct. */
void name_append_path(struct text *name, const char *path);

/* "4711#2" gives the length of "4711", and 2. With no such suffix, the whole length and 1. */
size_t name_split_repeat(const char *name, uint32_t *repeat);

bool name_is_valid(const char *name);

/* The names that were listed lately, so that no archive holds one name for two instances. */

enum { HISTORY_SECONDS = 48 * 3600, MAX_HISTORY = 32768 };

struct past_name {
    TAILQ_ENTRY(past_name) link;
    const char *base; /* without its "#2" */
    int64_t last_used_s;
    uint32_t repeat; /* the highest one used */
};

struct history {
    void *by_base;
    TAILQ_HEAD(, past_name) oldest_first;
    size_t count;
};

void history_init(struct history *history);
void history_remember(struct history *history, const char *name, int64_t last_used_s);

/* 0 if the name is free. */
uint32_t history_last_repeat(const struct history *history, const char *base, int64_t now_s);
void history_forget_old(struct history *history, int64_t now_s);
void history_free(struct history *history);

/* An instance domain, and the ids that pmdaCache gives its instances. */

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
    char *final_values; /* as saved_values.h has them; null unless they are in the journal */
    bool has_changed;   /* it waits in the registry's list of such */

    /* What it stands for: a run, a group, a process, or one CPU, device or GPU of its parent. */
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

/* The instance itself, or the one that it is a CPU, device or GPU of. */
static inline struct instance *instance_holder(const struct instance *instance)
{
    return instance->parent != NULL ? instance->parent : (struct instance *)instance;
}

/* Null unless it is, or is part of, a job or a step. */
static inline struct run *instance_run(const struct instance *instance)
{
    return instance_holder(instance)->run;
}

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
