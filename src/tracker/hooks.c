#include "tracker/hooks.h"

#include "tracker/agenda.h"
#include "tracker/endings.h"
#include "tracker/lineage.h"
#include "tracker/reading.h"
#include "tracker/sampler.h"
#include "tracker/shares.h"
#include "tracker/titles.h"
#include "tracker/unit.h"
#include "watch/watches.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* PBS renames an ended job's directory, which would bring the job and all that it used back. */
static bool is_known_job(const struct tracker *tracker, const struct watch_node *parent,
                         const char *id)
{
    const struct watch_node *node = NULL;
    const struct unit *job = NULL;
    TAILQ_FOREACH (node, &parent->children, sibling) {
        job = group_of(node)->unit;
        if (job != NULL && strcmp(job->id, id) == 0)
            return true;
    }
    TAILQ_FOREACH (job, &tracker->agenda, agenda_link) {
        if (strcmp(job->id, id) == 0)
            return true;
    }
    TAILQ_FOREACH_REVERSE (job, &tracker->ended_jobs.units, units, waiting_link) {
        if (strcmp(job->id, id) == 0)
            return true;
    }
    return false;
}

static struct batch_place classify(const struct tracker *tracker, const struct watch_node *parent,
                                   const char *name, bool by_root, struct batch_id *id)
{
    struct batch_place place = site_classify(&tracker->layouts, &group_of(parent)->place,
                                             parent->cgroup.path, name, by_root, id);
    if (place.role == ROLE_JOB && id->leftover && is_known_job(tracker, parent, id->text))
        return (struct batch_place){.role = ROLE_FOREIGN, .uid = BATCH_NO_UID};
    return place;
}

static struct watch_policy judge(void *context, const struct watch_node *parent, const char *name,
                                 bool by_root)
{
    struct batch_id id;
    struct batch_place place = classify(context, parent, name, by_root, &id);
    bool users_own = place.role == ROLE_FOREIGN || place.role == ROLE_INSIDE;
    return (struct watch_policy){
        .structural = batch_is_structural(&place),
        .user_writable = users_own || place.role == ROLE_TASK ||
                         (place.role == ROLE_STEP && place.uid != BATCH_NO_UID),
        .notice_writes = !users_own && place.role != ROLE_DAEMON,
    };
}

static void start_job(struct tracker *tracker, struct unit *job)
{
    TAILQ_INSERT_TAIL(&tracker->jobs, job, job_link);
    TAILQ_INSERT_TAIL(&tracker->metered_jobs, job, energy_link);
    tracker->metered_count++;
    job->energy.number = tracker->group_births;
    /* The event may have waited, and the job has been using energy meanwhile. */
    int64_t age_ns = MAX(clock_wall() - job->start_ns, 0);
    job->energy.life = (struct span){clock_monotonic() - age_ns, INT64_MAX};
    if (job->group->place.uid != BATCH_NO_UID)
        job->owner = users_find(&tracker->users, job->group->place.uid);
}

static void start_unit(struct tracker *tracker, struct group *group, const struct batch_id *id)
{
    struct unit *unit = unit_new(group, group->unit, id);
    group->unit = unit;
    unit->witnessed = tracker->tree.witnessing;
    if (unit->witnessed)
        endings_unsettle(unit);
    if (unit_is_job(unit))
        start_job(tracker, unit);
    else
        TAILQ_INSERT_TAIL(&unit->job->unlisted_steps, unit, waiting_link);
    if (unit->provisional)
        titles_await(tracker, unit);
    sampler_start(tracker, unit);
    agenda_chores(tracker, unit, 0);
}

/* A step is read at its own directory only until it proves to be split in two. */
static void split_step(struct tracker *tracker, struct group *half)
{
    struct unit *step = half->unit;
    if (step->source == step->group) {
        shares_free(tracker, step);
        figures_free(&step->figures);
        step->source = NULL;
    }
    if (half->place.role != ROLE_PAYLOAD)
        return;
    if (step->had_payload) {
        shares_stop(tracker, step);
        figures_carry(&step->figures, FIELDS_ALL);
    }
    step->source = half;
    step->had_payload = true;
}

static void born(void *context, struct watch_node *node, bool by_root)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    tracker->group_births++;
    if (node->parent == NULL)
        return;

    struct batch_id id;
    group->place = classify(tracker, node->parent, node->name, by_root, &id);
    group->unit = group_of(node->parent)->unit;
    if (group->place.role == ROLE_JOB || group->place.role == ROLE_STEP)
        start_unit(tracker, group, &id);
    if (group->place.role == ROLE_PAYLOAD || group->place.role == ROLE_DAEMON)
        split_step(tracker, group);
    if (group->unit != NULL && group->place.role != ROLE_INSIDE)
        reader_keep_open(&node->cgroup);
}

static bool controls(const struct tracker *tracker, size_t hierarchy, enum controller controller)
{
    return (tracker->hierarchies.with[controller] & hierarchy_bit(hierarchy)) != 0;
}

static void expect_process(struct tracker *tracker, struct unit *unit)
{
    endings_unsettle(unit);
    if (endings_is_armed(unit))
        return;
    agenda_check(tracker, unit, CHECK_ARRIVAL);
    sampler_hurry(tracker, unit);
    sampler_hurry(tracker, unit->job);
}

static void unit_source_joined(struct tracker *tracker, struct unit *unit, size_t hierarchy)
{
    const struct hierarchy *mount = &tracker->hierarchies.items[hierarchy];
    if (mount->unified && mount->live)
        watches_add_file(&tracker->tree, &unit->source->node, hierarchy, "cgroup.events");
    if (mount->unified)
        agenda_chores(tracker, unit, unit->witnessed ? CHORE_SMALL_SHARES : CHORE_SHARES);
    else if (controls(tracker, hierarchy, CONTROLLER_MEMORY) &&
             (!unit_is_job(unit) || !unit->scheduler->has_steps))
        agenda_chores(tracker, unit, CHORE_OOM_NOTICE);
    if (unit_is_job(unit))
        agenda_chores(tracker, unit,
                      controls(tracker, hierarchy, CONTROLLER_CPUACCT)
                          ? CHORE_LIMITS | CHORE_BALANCE
                          : CHORE_LIMITS);
}

static void joined(void *context, struct watch_node *node, size_t hierarchy)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    struct unit *unit = group->unit;
    bool is_source = unit != NULL && unit->source == group;
    tracker->group_births += node->anchor ? 1 : 0;
    if (tracker->listener.still_scanning != NULL)
        tracker->listener.still_scanning();

    /* Slurm can remake a job's directory in one hierarchy while another still holds the job. */
    if ((node->cgroup.former & hierarchy_bit(hierarchy)) != 0) {
        field_set restarted = reader_fields_in(&tracker->reader, &node->cgroup, hierarchy);
        if (group->figures != NULL)
            figures_carry(group->figures, restarted);
        if (is_source)
            figures_carry(&unit->figures, restarted);
        if (is_source && unit_is_job(unit))
            tracker->tree.gaps++;
    }
    if (unit != NULL && unit->group == group)
        tracker->listener.unit_joined(tracker->listener.context, unit, hierarchy);
    if (is_source)
        unit_source_joined(tracker, unit, hierarchy);
    if (unit != NULL && group->place.role == ROLE_TASK && tracker->tree.witnessing) {
        expect_process(tracker, unit);
        if (unit->shares == NULL && tracker->hierarchies.items[hierarchy].unified) {
            agenda_chores(tracker, unit, CHORE_SHARES);
            agenda_chores(tracker, unit->job, CHORE_SHARES);
        }
    }
}

static void left(void *context, struct watch_node *node, size_t hierarchy)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    reader_close_in(&tracker->reader, &node->cgroup, hierarchy);
    if (controls(tracker, hierarchy, CONTROLLER_MEMORY) &&
        (reader_local_fields(&tracker->reader, &node->cgroup) & FIELDS_EVENTS) != 0)
        lineage_memory_left(group);
    struct unit *unit = group->unit;
    if (unit != NULL && !unit->settled && group->place.role != ROLE_INSIDE)
        agenda_check(tracker, unit, CHECK_ENDING);
}

/* On v1 a unit goes one hierarchy at a time, and a scan may come after its CPU time has gone. */
static bool was_found_half_removed(const struct tracker *tracker, const struct unit *unit)
{
    hierarchy_set accounting = hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
    const struct watch_node *node = &unit->group->node;
    if (unit->witnessed || ((node->cgroup.present | node->cgroup.former) & accounting) != 0)
        return false;
    for (node = node->parent; node->parent != NULL; node = node->parent) {
        if (((node->cgroup.present | node->cgroup.former) & accounting) != 0)
            return true;
    }
    return false;
}

static void end_unit(struct tracker *tracker, struct unit *unit)
{
    unit->found_too_late = was_found_half_removed(tracker, unit);
    unit->settled = unit->settled && !unit->found_too_late;
    if (!unit->listed && unit->group->node.created_ns < unit->start_ns)
        unit->start_ns = unit->group->node.created_ns;
    unit->end_ns = clock_wall();
    unit->energy.life.until_ns = clock_monotonic();
    unit->group = NULL;
    if (unit->job->primary_step == unit)
        unit->job->primary_step = NULL;
    notice_close(tracker, &unit->exit_notice);
    notice_close(tracker, &unit->oom_notice);
    timers_cancel(&tracker->timers, &unit->sample_timer);
    agenda_chores(tracker, unit, CHORE_CLOSE);
    if (tracker->stopping)
        titles_give_up(tracker, unit);
    if (unit_is_job(unit))
        return;
    agenda_chores(tracker, unit->job, CHORE_BALANCE);
    if (!unit->drained)
        unit->job->settled = false;
    if (!unit->job->settled)
        agenda_check(tracker, unit->job, CHECK_ENDING);
}

static void died(void *context, struct watch_node *node)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    struct unit *unit = group->unit;
    if (unit != NULL && unit->source == group) {
        /* No file is left to read: this collects the events that its descendants handed up. */
        reading_new_round(tracker);
        if (!tracker->stopping)
            reading_unit(tracker, unit, FIELDS_EVENTS);
        unit->figures.shown = unit->figures.known;
        unit->source = NULL;
    }
    if (unit != NULL && unit->group == group)
        end_unit(tracker, unit);
    if (group->listing != NULL)
        tracker->listener.group_dropped(tracker->listener.context, group);
    if (group->figures != NULL)
        figures_free(group->figures);
    free(group->figures);
    lineage_died(group);
    reader_forget(&tracker->reader, &node->cgroup);
}

static void cpus_changed(struct tracker *tracker, struct group *group)
{
    for (struct watch_node *node = &group->node; node != NULL;
         node = watch_next(node, &group->node)) {
        struct unit *unit = group_of(node)->unit;
        if (unit != NULL && unit->source == group_of(node))
            agenda_chores(tracker, unit, CHORE_SMALL_SHARES);
    }
}

/* A captured tree has no kernel to announce an ending, so every change to it is read at once. */
static void captured_file_changed(struct tracker *tracker, struct unit *unit)
{
    reading_new_round(tracker);
    reading_unit(tracker, unit, FIELDS_ALL);
    agenda_check(tracker, unit, CHECK_ENDING);
}

static void file_changed(void *context, struct watch_node *node, size_t hierarchy, const char *name)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    struct unit *unit = group->unit;
    bool moves_process = strcmp(name, "cgroup.procs") == 0 || strcmp(name, "tasks") == 0;

    tracker->moves += moves_process ? 1 : 0;
    if (strncmp(name, "cpuset.", strlen("cpuset.")) == 0)
        cpus_changed(tracker, group);
    if (unit == NULL) {
        reading_new_round(tracker);
        if (!moves_process)
            lineage_review(tracker, group);
    } else if (!tracker->hierarchies.items[hierarchy].live) {
        captured_file_changed(tracker, unit);
    } else if (moves_process) {
        expect_process(tracker, unit);
    } else if (strcmp(name, "cgroup.events") == 0) {
        agenda_check(tracker, unit, CHECK_ENDING);
    }
}

const struct watch_hooks tracker_hooks = {
    sizeof(struct group), judge, born, joined, left, died, file_changed,
};
