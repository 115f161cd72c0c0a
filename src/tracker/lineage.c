#include "tracker/lineage.h"

#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"
#include "common/tally.h"

#include <stdlib.h>

enum { EVENT_COUNT = 2, LIMIT_COUNT = 3, OTHER_DIRECTORY_COST = 32, VMSTAT_BYTES = 65536 };
_Static_assert(FIELDS_EVENTS == ((1U << EVENT_COUNT) - 1) << FIELD_OOM_KILLS, "events adjoin");
_Static_assert(FIELDS_LIMITS == ((1U << LIMIT_COUNT) - 1) << FIELD_MEMORY_LIMIT, "limits adjoin");

/* What a group's own files said. */
struct own_values {
    uint64_t round;
    field_set fresh;  /* read in that round */
    field_set summed; /* and totalled over the descendants */
    field_set ever_read;
    field_set ever_found;
    field_set interrupted;
    field_set failed;
    uint64_t node_kills; /* when its own were last read; 0 if unknown */
    uint64_t limits[LIMIT_COUNT];
    uint64_t events[EVENT_COUNT];
    uint64_t departed_events[EVENT_COUNT];
    uint64_t total_events[EVENT_COUNT];
};

bool group_may_visit(const struct group *group, int32_t *budget)
{
    if (group->place.role == ROLE_TASK || group->place.role == ROLE_INSIDE)
        *budget -= group->place.role == ROLE_TASK ? 1 : OTHER_DIRECTORY_COST;
    return *budget >= 0 || batch_is_structural(&group->place);
}

static struct own_values *own_values_of(struct group *group)
{
    if (group->own_values == NULL)
        group->own_values = alloc_zeroed(1, sizeof *group->own_values);
    return group->own_values;
}

static struct own_values *read_own(struct tracker *tracker, struct group *group, field_set wanted)
{
    struct own_values *own = own_values_of(group);
    if (own->round < tracker->round) {
        own->round = tracker->round;
        own->fresh = 0;
        own->summed = 0;
    }
    const struct kill_count *kills = &tracker->node_kills;
    uint64_t steady_kills = kills->steady_round == tracker->round ? kills->count : 0;
    if (steady_kills != 0 && own->node_kills == steady_kills)
        own->fresh |= FIELDS(OOM_KILLS);
    wanted &= ~own->fresh;
    if (wanted == 0)
        return own;

    struct sample *sample = &tracker->side_sample;
    struct cgroup *cgroup = &group->node.cgroup;
    reader_read(&tracker->reader, cgroup, wanted & reader_local_fields(&tracker->reader, cgroup),
                sample);
    for (field_set rest = wanted; rest != 0; rest &= rest - 1) {
        enum field field = field_first(rest);
        bool found = (sample->found & FIELD_BIT(field)) != 0;
        if ((FIELDS_LIMITS & FIELD_BIT(field)) != 0)
            own->limits[field - FIELD_MEMORY_LIMIT] = found ? sample->values[field] : UNLIMITED;
        else if (found && sample->values[field] > own->events[field - FIELD_OOM_KILLS])
            own->events[field - FIELD_OOM_KILLS] = sample->values[field];
    }
    if ((wanted & sample->found & FIELDS(OOM_KILLS)) != 0)
        own->node_kills = steady_kills;
    own->fresh |= wanted;
    own->ever_read |= wanted;
    own->ever_found |= sample->found & wanted;
    own->interrupted = (own->interrupted & ~wanted) | (sample->interrupted & wanted);
    own->failed = (own->failed & ~wanted) | (sample->failed & wanted);
    return own;
}

static void read_limits(struct tracker *tracker, struct group *group, field_set wanted,
                        bool for_run, struct sample *sample)
{
    uint64_t *tightest = &sample->values[FIELD_MEMORY_LIMIT];
    field_set interrupted = 0;
    field_set failed = 0;
    for (struct group *ancestor = group; ancestor != NULL;
         ancestor = group_of(ancestor->node.parent)) {
        const struct own_values *own = ancestor->own_values;
        if (!for_run || ancestor->run != NULL || own == NULL || (wanted & ~own->ever_read) != 0)
            own = read_own(tracker, ancestor, wanted);
        for (field_set rest = wanted; rest != 0; rest &= rest - 1) {
            size_t limit = field_first(rest) - FIELD_MEMORY_LIMIT;
            if (ancestor == group || own->limits[limit] < tightest[limit])
                tightest[limit] = own->limits[limit];
        }
        interrupted |= own->interrupted & wanted;
        failed |= own->failed & wanted;
    }
    sample->found |= wanted & ~(interrupted | failed);
    sample->interrupted |= interrupted & ~failed;
}

static const struct own_values *sum_events(struct tracker *tracker, struct group *group,
                                           field_set wanted, int32_t *budget)
{
    struct own_values *own = read_own(tracker, group, wanted);
    if ((wanted & ~own->summed) == 0)
        return own;

    int32_t own_budget = WALK_BUDGET;
    if (group->run == NULL || group->run->group == group)
        budget = &own_budget;
    for (size_t i = 0; i < EVENT_COUNT; i++)
        own->total_events[i] = own->events[i] + own->departed_events[i];

    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &group->node.children, sibling) {
        struct group *child = group_of(node);
        if (!group_may_visit(child, budget)) {
            if (stats_add(STATS_LIMIT_DESCENDANTS, 1) == 1)
                log_message("%s has too many descendants to count the memory events of all",
                            group->node.cgroup.path);
            break;
        }
        if (child->own_values == NULL &&
            (reader_local_fields(&tracker->reader, &node->cgroup) & wanted) == 0)
            continue;
        const struct own_values *below = sum_events(tracker, child, wanted, budget);
        for (size_t i = 0; i < EVENT_COUNT; i++)
            own->total_events[i] += below->total_events[i];
    }
    own->summed = wanted;
    return own;
}

static void read_events(struct tracker *tracker, struct group *group, field_set wanted,
                        struct sample *sample)
{
    int32_t budget = WALK_BUDGET;
    const struct own_values *own = sum_events(tracker, group, wanted, &budget);
    for (field_set rest = wanted & ~own->failed; rest != 0; rest &= rest - 1) {
        enum field field = field_first(rest);
        sample->values[field] = own->total_events[field - FIELD_OOM_KILLS];
        if ((own->ever_found & FIELD_BIT(field)) != 0 || sample->values[field] > 0)
            sample->found |= FIELD_BIT(field);
    }
}

void inherited_read(struct tracker *tracker, struct group *group, field_set wanted, bool for_run,
                    struct sample *sample)
{
    if ((wanted & FIELDS_EVENTS) != 0)
        read_events(tracker, group, wanted & FIELDS_EVENTS, sample);
    if ((wanted & FIELDS_LIMITS) != 0)
        read_limits(tracker, group, wanted & FIELDS_LIMITS, for_run, sample);
}

void inherited_count_node_kills(struct tracker *tracker)
{
    struct text content = {0};
    uint64_t count = 0;
    /* A captured tree's files change with no kill. */
    if (tracker->config->root[0] == '\0')
        file_read("/proc/vmstat", VMSTAT_BYTES, &content);
    const char *line = strstr(text_string(&content), "\noom_kill ");
    bool known = line != NULL && scan_literal(&line, "\noom_kill ") && scan_number(&line, &count);
    text_free(&content);

    /* The kernel counts a kill for the node just before it does for the cgroup. */
    struct kill_count *kills = &tracker->node_kills;
    if (!known || kills->count != count + 1)
        *kills = (struct kill_count){known ? count + 1 : 0, clock_monotonic()};
    else if (clock_monotonic() - kills->changed_ns > SECOND)
        kills->steady_round = tracker->round;
}

void inherited_reread_ancestors(struct tracker *tracker, struct group *job)
{
    field_set limits = reader_local_fields(&tracker->reader, &job->node.cgroup) & FIELDS_LIMITS;
    for (struct watch_node *node = job->node.parent; node != NULL && limits != 0;
         node = node->parent)
        read_own(tracker, group_of(node), limits);
}

void inherited_reread_limits(struct tracker *tracker, struct group *group)
{

    if (group->own_values != NULL)
        read_own(tracker, group, group->own_values->ever_read & FIELDS_LIMITS);
}

void inherited_add_departed(struct group *group, enum field event, uint64_t count)
{
    if (count == 0)
        return;
    own_values_of(group)->departed_events[event - FIELD_OOM_KILLS] += count;
    group->own_values->summed = 0;
}

void inherited_memory_directory_removed(struct group *group)
{
    for (size_t i = 0; group->own_values != NULL && i < EVENT_COUNT; i++) {
        group->own_values->departed_events[i] += group->own_values->events[i];
        group->own_values->events[i] = 0;
    }
}

void inherited_group_removed(struct group *group)
{
    if (group->own_values == NULL)
        return;
    for (size_t i = 0; group->node.parent != NULL && i < EVENT_COUNT; i++)
        inherited_add_departed(group_of(group->node.parent), (enum field)(FIELD_OOM_KILLS + i),
                               group->own_values->departed_events[i]);
    free(group->own_values);
    group->own_values = NULL;
}
