/* Names and numbers what the tracker finds, for as long as it is listed. */
#ifndef AGENT_PMDA_REGISTRY_H
#define AGENT_PMDA_REGISTRY_H

#include "agent/pmda/indom.h"
#include "agent/pmda/journal.h"

struct registry {
    struct tracker *tracker;
    struct indom indoms[SERIAL_COUNT];
    struct journal journal;
    int32_t id_ceiling; /* on record as above every id */
    int64_t rewritten_ns;
    int64_t outages_saved_ns;
    int64_t changed_ns; /* when a run last started, finished or ended */
    uint64_t listed_groups_added;
    struct instances changed; /* since the last call of registry_maintain */

    /* Until the journal has been read, runs wait here. */
    bool restored;
    struct run **early_runs;
    size_t early_count;
    size_t early_capacity;
};

void registry_init(struct registry *registry, struct tracker *tracker, int pmda_domain,
                   const char *root);
void registry_free(struct registry *registry);
struct tracker_listener registry_listener(struct registry *registry);

/* Groups, mounts, sensors and parts are listed only when a client asks for them. */
void registry_list_groups(struct registry *registry);
void registry_list_mounts(struct registry *registry);
void registry_list_sensors(struct registry *registry);
void registry_list_sources(struct registry *registry);
void registry_list_children(struct registry *registry, struct instance *parent, enum shape shape);

/* Null if the instance has gone, or has not been read. */
const struct figures *instance_figures(const struct instance *instance);

/* The instance's labels as a JSON object, or nothing if it has none. */
void registry_labels(struct registry *registry, const struct instance *instance, bool with_user,
                     struct text *json);

/* Between requests: frees what is gone, and writes the journal out. */
void registry_maintain(struct registry *registry);

/* Writes out what has been added or has changed. */
void registry_flush(struct registry *registry);

/* For restore.c. */

/* Records a ceiling with `room` for new ids. False if the record could not be written. */
bool registry_rewrite_journal(struct registry *registry, int32_t highest_id, int32_t room);
void registry_list_run(struct registry *registry, struct run *run);
void registry_attach_child(struct instance *parent, struct instance *child);
void registry_note_change(struct registry *registry, struct instance *instance);

#endif
