#include "tracker/occupancy.h"

#include "common/clock.h"
#include "common/scan.h"
#include "procfs/process.h"
#include "tracker/inquiry.h"
#include "tracker/lineage.h"
#include "tracker/unit.h"

#include <fcntl.h>

/* A cgroup is empty for a moment at its start and at its end, and is not left behind then. */
#define STALE_AFTER_NS (2 * SECOND)
/* A task is root's from its fork until it has taken the user's identity. */
#define ROOT_OWNS_AFTER_NS SECOND

enum { MAX_PIDS_EXAMINED = 16 };

struct look {
    struct tracker *tracker;
    struct unit *unit;
    size_t hierarchy;
    int32_t budget;
    struct occupants found;
};

static bool wants_owner(const struct unit *unit)
{
    return unit->job->owner == NULL || unit->job->owner->uid == 0;
}

static void learn_owner(struct look *look, uid_t uid)
{
    if (wants_owner(look->unit) && look->unit->group->place.uid == BATCH_NO_UID)
        look->unit->job->owner = users_find(&look->tracker->users, uid);
}

/* Slurm hands each task's directory to the user, even in an allocation where nothing runs. */
static void learn_owner_from_directory(struct look *look, const struct group *task)
{
    const struct hierarchy *hierarchy = &look->tracker->hierarchies.items[look->hierarchy];
    char location[PATH_MAX];
    struct cgroup_status status = {0};
    if (cgroup_locate(hierarchy, task->node.cgroup.path, NULL, location) &&
        cgroup_examine(hierarchy, AT_FDCWD, location, &status) == 0 &&
        !hierarchy_trusts(hierarchy, status.owner))
        learn_owner(look, status.owner);
}

static struct occupants judge_process(struct look *look, const struct group *group, uint32_t pid)
{
    struct unit *unit = look->unit;
    struct occupants users = {OCCUPANCY_USER, pid};
    if (group->place.role == ROLE_DAEMON)
        return (struct occupants){OCCUPANCY_SCHEDULER, 0};
    if (pid != 0 && pid == unit->user_pid && !wants_owner(unit))
        return users;

    /* A process that is hidden from us, or has just gone, is given the benefit of the doubt. */
    struct process_status status = {0};
    if (process_read_status(look->tracker->config->root, pid, &status) < 0)
        return (struct occupants){unit->housekeeping ? OCCUPANCY_SCHEDULER : OCCUPANCY_USER, pid};
    const char *daemon = unit->scheduler->daemon;
    bool is_daemon = daemon != NULL && strcmp(status.command, daemon) == 0;
    users.before_exec = is_daemon;
    if (status.uid != 0) {
        unit->user_pid = is_daemon ? 0 : pid;
        learn_owner(look, status.uid);
        return users;
    }
    bool in_task = group->place.role == ROLE_TASK || !unit->scheduler->has_steps;
    if (is_daemon && !in_task)
        return (struct occupants){OCCUPANCY_SCHEDULER, 0};
    if (unit->housekeeping)
        return (struct occupants){OCCUPANCY_SCHEDULER, pid};
    if (!is_daemon && in_task && unit->job->root_seen_ns == 0)
        unit->job->root_seen_ns = clock_monotonic() - (unit->witnessed ? 0 : ROOT_OWNS_AFTER_NS);
    return users;
}

static void look_at_processes(struct look *look, const struct group *group)
{
    const char *pids =
        reader_read_pids(&look->tracker->reader, &group->node.cgroup, look->hierarchy);
    uint32_t pid = 0;
    for (size_t examined = 0; pids != NULL && examined < MAX_PIDS_EXAMINED &&
                              look->found.level != OCCUPANCY_USER && scan_number32(&pids, &pid);
         examined++, pids = scan_next_line(pids)) {
        struct occupants process = judge_process(look, group, pid);
        if (process.level > look->found.level || look->found.pid == 0)
            look->found = process;
    }
}

static void look_beneath(struct look *look, const struct group *group)
{
    if (group->place.role == ROLE_TASK && wants_owner(look->unit))
        learn_owner_from_directory(look, group);

    /* The scheduler's own subdirectories come first, as that is where the tasks are. */
    bool children_first = batch_is_structural(&group->place);
    if (!children_first)
        look_at_processes(look, group);
    for (struct watch_node *node = TAILQ_FIRST(&group->node.children);
         node != NULL && look->found.level != OCCUPANCY_USER; node = TAILQ_NEXT(node, sibling)) {
        const struct group *child = group_of(node);
        if (child->unit != look->unit ||
            (node->cgroup.present & hierarchy_bit(look->hierarchy)) == 0)
            continue;
        if (lineage_may_visit(child, &look->budget))
            look_beneath(look, child);
        else
            look->found = (struct occupants){OCCUPANCY_USER, 0};
    }
    if (children_first && look->found.level != OCCUPANCY_USER)
        look_at_processes(look, group);
}

struct occupants occupancy_look(struct tracker *tracker, struct unit *unit)
{
    const struct hierarchies *hierarchies = &tracker->hierarchies;
    const hierarchy_set by_preference[] = {hierarchies->with[CONTROLLER_CPUACCT],
                                           hierarchies->with[CONTROLLER_FREEZER], UINT32_MAX};
    struct look look = {.tracker = tracker, .unit = unit};
    hierarchy_set unseen = unit->group->node.cgroup.present;
    for (size_t i = 0; i < COUNT_OF(by_preference); i++) {
        while ((unseen & by_preference[i]) != 0 && look.found.level == OCCUPANCY_EMPTY) {
            look.hierarchy = hierarchy_first(unseen & by_preference[i]);
            look.budget = WALK_BUDGET;
            unseen &= ~hierarchy_bit(look.hierarchy);
            look_beneath(&look, unit->group);
        }
    }
    if (look.found.level == OCCUPANCY_USER && !look.found.before_exec)
        inquire_environment(tracker, unit, look.found.pid);
    if (look.found.level != OCCUPANCY_EMPTY)
        unit->active_ns = unit->job->active_ns = clock_monotonic();
    return look.found;
}

/* The process that we follow has not exited, and we would have heard of any that was moved. */
static bool is_unchanged(const struct tracker *tracker, const struct unit *step)
{
    return step->exit_notice.fd >= 0 && step->moves_at_check == tracker->moves &&
           !wants_owner(step) && !inquiry_wants_environment(tracker, step) &&
           LIST_EMPTY(&tracker->tree.polled_nodes) &&
           (step->group->node.cgroup.present & tracker->hierarchies.with[CONTROLLER_CPUACCT] &
            watch_hears_writes(&tracker->hierarchies)) != 0;
}

static void update_step(struct tracker *tracker, struct unit *step)
{
    if (step->occupancy_round < tracker->round && !is_unchanged(tracker, step)) {
        struct occupants found = occupancy_look(tracker, step);
        if (found.pid == step->exit_pid)
            step->moves_at_check = tracker->moves;
        step->occupancy = (uint8_t)found.level;
    }
    step->occupancy_round = tracker->round;
}

void occupancy_update(struct tracker *tracker, struct unit *unit)
{
    if (unit->group == NULL)
        return;
    if (!unit_is_job(unit)) {
        update_step(tracker, unit);
        return;
    }
    uint8_t level = OCCUPANCY_EMPTY;
    size_t passed = 0;
    for (struct watch_node *node = TAILQ_LAST(&unit->group->node.children, watch_children);
         node != NULL && level != OCCUPANCY_USER;
         node = TAILQ_PREV(node, watch_children, sibling)) {
        struct unit *step = group_of(node)->unit;
        if (step == unit)
            continue;
        /* Events and samples keep the older ones current. */
        bool never_seen = !step->witnessed && step->occupancy_round == 0;
        if (++passed <= MANY_STEPS || never_seen || step->occupancy == OCCUPANCY_USER)
            update_step(tracker, step);
        level = step->occupancy > level ? step->occupancy : level;
    }
    uint8_t own = level != OCCUPANCY_USER ? (uint8_t)occupancy_look(tracker, unit).level : level;
    unit->occupancy = own > level ? own : level;
}

bool occupancy_is_stale(const struct unit *unit)
{
    return unit->group != NULL && unit->occupancy == OCCUPANCY_EMPTY &&
           (unit->active_ns == 0 || clock_monotonic() - unit->active_ns >= STALE_AFTER_NS);
}

const char *occupancy_state(const struct unit *unit)
{
    if (unit->group == NULL)
        return "ended";
    if (unit->occupancy == OCCUPANCY_USER)
        return "running";
    return occupancy_is_stale(unit) ? "stale" : "idle";
}

const struct user *occupancy_owner(struct tracker *tracker, struct unit *unit)
{
    struct unit *job = unit->job;
    if (job->owner == NULL && job->root_seen_ns != 0 &&
        (job->group == NULL || clock_monotonic() - job->root_seen_ns >= ROOT_OWNS_AFTER_NS))
        job->owner = users_find(&tracker->users, 0);
    /* Asking again retries a name that could not be looked up. */
    if (job->owner != NULL && job->owner->name == NULL)
        users_find(&tracker->users, job->owner->uid);
    return job->owner;
}
