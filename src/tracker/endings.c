#include "tracker/endings.h"

#include "common/clock.h"
#include "procfs/process.h"
#include "tracker/agenda.h"
#include "tracker/inquiry.h"
#include "tracker/occupancy.h"
#include "tracker/reading.h"

#include <errno.h>

enum { ARMING_ATTEMPTS = 3, MAX_EXITS_PER_SECOND = 100 };

void endings_unsettle(struct unit *unit)
{
    unit->settled = false;
    unit->drained = false;
    unit->job->settled = false;
    unit->active_ns = unit->job->active_ns = clock_monotonic();
}

bool endings_is_armed(const struct unit *unit)
{
    return unit->exit_notice.fd >= 0 && unit->occupancy == OCCUPANCY_USER;
}

static void process_exited(struct tracker *tracker, struct notice *notice)
{
    struct unit *unit = CONTAINER_OF(notice, struct unit, exit_notice);
    notice_close(tracker, notice);
    unit->active_ns = unit->job->active_ns = clock_monotonic();
    /* Until its parent has waited for it, its last I/O can still be read. */
    inquire_traffic(tracker, unit->job, 10 * MILLISECOND);
    agenda_check(tracker, unit, CHECK_ENDING);
}

static bool is_live(const struct tracker *tracker, const struct unit *unit)
{
    hierarchy_set present = unit->group->node.cgroup.present;
    return present != 0 && tracker->hierarchies.items[hierarchy_first(present)].live;
}

/*
 * Slurm can remove a v1 step 0.1 ms after its first directory event, but reaps its tasks well
 * before. So we follow one process at a time, and at its exit pick another, down to the last.
 * Returns false if this one has already gone.
 */
static bool follow(struct tracker *tracker, struct unit *unit, uint32_t pid)
{
    if (unit->exit_notice.fd >= 0 && unit->exit_pid == pid)
        return true;
    notice_close(tracker, &unit->exit_notice);
    if (pid == 0 || !is_live(tracker, unit) ||
        event_rate_exceeds(&unit->exit_rate, MAX_EXITS_PER_SECOND) ||
        !descriptors_take(&tracker->reader.descriptors, DESCRIPTOR_PROBE))
        return true;
    int fd = process_open_exit_notice(pid);
    unit->exit_pid = pid;
    unit->exit_notice.ready = process_exited;
    notice_open(tracker, &unit->exit_notice, fd);
    return fd != -ESRCH;
}

static bool has_user_process(struct tracker *tracker, struct unit *unit, enum check_reason *reason)
{
    struct occupants found = occupancy_look(tracker, unit);
    for (size_t i = 0; !follow(tracker, unit, found.pid) && i < ARMING_ATTEMPTS; i++) {
        found = occupancy_look(tracker, unit);
        *reason = CHECK_ENDING;
    }
    unit->occupancy = (uint8_t)found.level;
    unit->moves_at_check = tracker->moves;
    if (found.pid != 0 && unit->shares == NULL) {
        agenda_chores(tracker, unit, CHORE_SHARES);
        agenda_chores(tracker, unit->job, unit->job->shares == NULL ? CHORE_SHARES : 0);
    }
    return found.level == OCCUPANCY_USER;
}

static void settle(struct tracker *tracker, struct unit *unit)
{
    bool was_settled = unit->settled;
    unit->settled = true;
    unit->drained = true;
    reading_new_round(tracker);
    field_set found = reading_unit(tracker, unit, FIELDS_ALL);

    /* Each hierarchy that the unit has must have answered. */
    field_set essential = FIELDS(CPU_USAGE) | FIELDS(MEMORY_USAGE);
    field_set unanswered = tracker->sample.interrupted | tracker->sample.faulty;
    unit->settled = was_settled || ((found & essential) != 0 && (unanswered & essential) == 0);
    unit->checked_usage_ns = unit->figures.values[FIELD_CPU_USAGE];
}

static void check_processes(struct tracker *tracker, struct unit *unit, enum check_reason reason)
{
    if (has_user_process(tracker, unit, &reason)) {
        endings_unsettle(unit);
        /* What went may have been killed, and on v1 the count goes with its directory. */
        if (reason == CHECK_ENDING) {
            reading_new_round(tracker);
            reading_unit(tracker, unit, FIELDS(OOM_KILLS));
        }
    } else if (reason == CHECK_ENDING) {
        /* The job's earlier figures lack this step's last moments. */
        if (!unit->drained)
            unit->job->settled = false;
        settle(tracker, unit);
        if (!unit_is_job(unit))
            agenda_check(tracker, unit->job, CHECK_ENDING);
    }
}

/*
 * A job's directory goes with its last step, so it is read whenever no step has work left. That
 * includes a step whose own last read failed: the job's counters hold all that it used.
 */
static bool steps_are_done(struct tracker *tracker, struct unit *job)
{
    struct watch_node *node = NULL;
    TAILQ_FOREACH_REVERSE (node, &job->group->node.children, watch_children, sibling) {
        const struct unit *step = group_of(node)->unit;
        if (step != job && !step->drained && !step->housekeeping)
            return false;
    }
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        struct unit *step = group_of(node)->unit;
        enum check_reason reason = CHECK_ENDING;
        if (step == job || step->drained)
            continue;
        if (has_user_process(tracker, step, &reason))
            return false;
        settle(tracker, step);
    }
    return true;
}

void endings_run_checks(struct tracker *tracker)
{
    while (!TAILQ_EMPTY(&tracker->checks)) {
        struct unit *unit = TAILQ_FIRST(&tracker->checks);
        enum check_reason reason = unit->check;
        TAILQ_REMOVE(&tracker->checks, unit, check_link);
        unit->check = CHECK_NONE;
        if (unit->group != NULL && (!unit_is_job(unit) || steps_are_done(tracker, unit)))
            check_processes(tracker, unit, reason);
    }
}
