#include "agent/tracker/state.h"

#include "agent/procfs/process.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "common/clock.h"
#include "common/scan.h"

#include <fcntl.h>
#include <sys/param.h>

/* A cgroup is empty for a moment at its start and at its end, and is not left behind then. */
#define STALE_AFTER_NS (2 * SECOND)
/* A task is root's from its fork until it has taken the user's identity. */
#define ROOT_OWNS_AFTER_NS SECOND

#define OWNER_POLL_NS (MILLISECOND / 2)

enum { MAX_PIDS_EXAMINED = 16, MAX_OWNER_POLLS = 4000, MAX_OWNER_POLLS_PER_SECOND = 8000 };

struct state_scan {
    struct tracker *tracker;
    struct run *run;
    size_t hierarchy;
    int32_t budget;
    struct scan_result found;
};

static bool wants_owner(const struct run *run)
{
    return run->job->owner == NULL || run->job->owner->uid == 0;
}

static void learn_owner(struct tracker *tracker, struct run *run, uid_t uid)
{
    if (!wants_owner(run) || run->group->place.uid != BATCH_NO_UID)
        return;
    run->job->owner = users_find(&tracker->users, uid);
    lifecycle_report_change(tracker, run->job);
}

/* False once the task has an owner, has gone, or runs a program of root's. */
static bool may_yet_show_owner(struct tracker *tracker, struct run *run)
{
    struct process_status status = {0};
    if (run->job->owner != NULL ||
        process_read_status(tracker->config->root, run->processes.starting_pid, &status) < 0)
        return false;
    if (status.uid != 0)
        learn_owner(tracker, run, status.uid);
    return status.uid == 0 && strcmp(status.command, run->scheduler->daemon) == 0;
}

static void poll_owner(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct run *run = CONTAINER_OF(timer, struct run, processes.owner_timer);
    if (may_yet_show_owner(tracker, run) && ++run->processes.owner_polls < MAX_OWNER_POLLS &&
        !event_rate_exceeds(&tracker->owner_poll_rate, MAX_OWNER_POLLS_PER_SECOND))
        timers_set(&tracker->timers, timer, clock_monotonic() + OWNER_POLL_NS, poll_owner);
}

/* No event tells when a task takes the user's identity, and it may exit a millisecond later. */
static void watch_for_owner(struct tracker *tracker, struct run *run, uint32_t pid)
{
    if (run->job->owner != NULL || run->processes.owner_polls >= MAX_OWNER_POLLS)
        return;
    run->processes.starting_pid = pid;
    timers_set(&tracker->timers, &run->processes.owner_timer, clock_monotonic() + OWNER_POLL_NS,
               poll_owner);
}

void state_note_exit(struct tracker *tracker, struct run *run)
{
    run->processes.active_ns = run->job->processes.active_ns = clock_monotonic();
    /* It keeps its identity until its parent has waited for it. */
    if (run->processes.starting_pid == run->final_read.followed_pid)
        may_yet_show_owner(tracker, run);
}

/* Before 23.02 Slurm hands each task's directory to the user, even where nothing runs. */
static void learn_owner_from_directory(struct state_scan *scan, const struct group *task)
{
    const struct hierarchy *hierarchy = &scan->tracker->hierarchies.items[scan->hierarchy];
    char location[PATH_MAX];
    struct cgroup_status status = {0};
    if (cgroup_file_path(hierarchy, task->node.cgroup.path, NULL, location) &&
        cgroup_stat(hierarchy, AT_FDCWD, location, &status) == 0 &&
        !hierarchy_trusts(hierarchy, status.owner))
        learn_owner(scan->tracker, scan->run, status.owner);
}

static struct scan_result classify_process(struct state_scan *scan, const struct group *group,
                                           uint32_t pid)
{
    struct run *run = scan->run;
    struct scan_result users = {STATE_RUNNING, pid};
    if (group->place.role == ROLE_STEP_DAEMON)
        return (struct scan_result){STATE_SCHEDULER_ONLY, 0};
    if (pid != 0 && pid == run->processes.user_pid && !wants_owner(run))
        return users;

    /* A process that is hidden from us, or has just gone, is given the benefit of the doubt. */
    struct process_status status = {0};
    if (process_read_status(scan->tracker->config->root, pid, &status) < 0)
        return (struct scan_result){run->is_extern ? STATE_SCHEDULER_ONLY : STATE_RUNNING, pid};
    const char *daemon = run->scheduler->daemon;
    bool is_daemon = daemon != NULL && strcmp(status.command, daemon) == 0;
    users.before_exec = is_daemon;
    if (status.uid != 0) {
        run->processes.user_pid = is_daemon ? 0 : pid;
        learn_owner(scan->tracker, scan->run, status.uid);
        return users;
    }
    bool in_task = group->place.role == ROLE_TASK || !run->scheduler->has_steps;
    if (is_daemon && !in_task)
        return (struct scan_result){STATE_SCHEDULER_ONLY, 0};
    if (run->is_extern)
        return (struct scan_result){STATE_SCHEDULER_ONLY, pid};
    if (!is_daemon && in_task && run->job->processes.root_seen_ns == 0)
        run->job->processes.root_seen_ns =
            clock_monotonic() - (run->saw_start ? 0 : ROOT_OWNS_AFTER_NS);
    return users;
}

static void scan_processes(struct state_scan *scan, const struct group *group)
{
    const char *pids =
        reader_read_pids(&scan->tracker->reader, &group->node.cgroup, scan->hierarchy);
    uint32_t pid = 0;
    for (size_t examined = 0; pids != NULL && examined < MAX_PIDS_EXAMINED &&
                              scan->found.level != STATE_RUNNING && scan_number32(&pids, &pid);
         examined++, pids = scan_next_line(pids)) {
        struct scan_result process = classify_process(scan, group, pid);
        if (process.level > scan->found.level || scan->found.pid == 0)
            scan->found = process;
    }
}

static void scan_subtree(struct state_scan *scan, const struct group *group)
{
    if (group->place.role == ROLE_TASK && wants_owner(scan->run))
        learn_owner_from_directory(scan, group);

    /* The scheduler's own subdirectories come first, as that is where the tasks are. */
    bool children_first = batch_is_structural(&group->place);
    if (!children_first)
        scan_processes(scan, group);
    for (struct watch_node *node = TAILQ_FIRST(&group->node.children);
         node != NULL && scan->found.level != STATE_RUNNING; node = TAILQ_NEXT(node, sibling)) {
        const struct group *child = group_of(node);
        if (child->run != scan->run || (node->cgroup.present & hierarchy_bit(scan->hierarchy)) == 0)
            continue;
        if (group_may_visit(child, &scan->budget))
            scan_subtree(scan, child);
        else
            scan->found = (struct scan_result){STATE_RUNNING, 0};
    }
    if (children_first && scan->found.level != STATE_RUNNING)
        scan_processes(scan, group);
}

struct scan_result state_scan(struct tracker *tracker, struct run *run)
{
    const struct hierarchies *hierarchies = &tracker->hierarchies;
    const hierarchy_set by_preference[] = {hierarchies->with[CONTROLLER_CPUACCT],
                                           hierarchies->with[CONTROLLER_FREEZER], UINT32_MAX};
    struct state_scan scan = {.tracker = tracker, .run = run};
    hierarchy_set unseen = run->group->node.cgroup.present;
    for (size_t i = 0; i < COUNT_OF(by_preference); i++) {
        while ((unseen & by_preference[i]) != 0 && scan.found.level == STATE_EMPTY) {
            scan.hierarchy = hierarchy_first(unseen & by_preference[i]);
            scan.budget = WALK_BUDGET;
            unseen &= ~hierarchy_bit(scan.hierarchy);
            scan_subtree(&scan, run->group);
        }
    }
    if (scan.found.level == STATE_RUNNING && !scan.found.before_exec)
        proc_request_environment(tracker, run, scan.found.pid);
    if (scan.found.level == STATE_RUNNING && run->is_extern)
        run->processes.has_had_work = run->job->processes.has_had_work = true;
    if (scan.found.level == STATE_RUNNING && !run->is_extern)
        run->job->processes.was_seen_working = true;
    if (scan.found.before_exec)
        watch_for_owner(tracker, run, scan.found.pid);
    if (scan.found.level != STATE_EMPTY)
        run->processes.active_ns = run->job->processes.active_ns = clock_monotonic();
    return scan.found;
}

bool state_is_followed(const struct tracker *tracker, const struct run *step)
{
    return step->final_read.pidfd.fd >= 0 && !wants_owner(step) &&
           (step->processes.level != STATE_RUNNING ||
            !proc_requests_want_environment(tracker, step)) &&
           LIST_EMPTY(&tracker->tree.polled_nodes) &&
           (step->group->node.cgroup.present & tracker->hierarchies.with[CONTROLLER_CPUACCT] &
            watch_reports_writes(&tracker->hierarchies)) != 0;
}

static void update_step(struct tracker *tracker, struct run *step)
{
    bool is_unchanged =
        state_is_followed(tracker, step) && step->processes.moves_at_check == tracker->moves;
    if (step->processes.round < tracker->round && !is_unchanged) {
        struct scan_result found = state_scan(tracker, step);
        if (found.pid == step->final_read.followed_pid)
            step->processes.moves_at_check = tracker->moves;
        step->processes.level = (uint8_t)found.level;
    }
    step->processes.round = tracker->round;
}

void state_update(struct tracker *tracker, struct run *run)
{
    if (run->group == NULL)
        return;
    if (!run_is_job(run)) {
        update_step(tracker, run);
        return;
    }
    uint8_t level = STATE_EMPTY;
    size_t passed = 0;
    for (struct watch_node *node = TAILQ_LAST(&run->group->node.children, watch_children);
         node != NULL && level != STATE_RUNNING; node = TAILQ_PREV(node, watch_children, sibling)) {
        struct run *step = group_of(node)->run;
        if (step == run)
            continue;
        /* Events and samples keep the older ones current. */
        bool never_seen = !step->saw_start && step->processes.round == 0;
        if (++passed <= MANY_STEPS || never_seen || step->processes.level == STATE_RUNNING)
            update_step(tracker, step);
        level = step->processes.level > level ? step->processes.level : level;
    }
    uint8_t own = level != STATE_RUNNING ? (uint8_t)state_scan(tracker, run).level : level;
    run->processes.level = own > level ? own : level;
}

bool state_is_stale(const struct run *run)
{
    return run->group != NULL && run->processes.level == STATE_EMPTY &&
           (run->processes.active_ns == 0 ||
            clock_monotonic() - run->processes.active_ns >= STALE_AFTER_NS);
}

int64_t state_empty_since_ns(const struct run *run)
{
    if (!state_is_stale(run) || run->processes.active_ns == 0)
        return 0;
    /* In whole milliseconds, so that two reads of the clocks seldom give two answers. */
    int64_t since_ns = run_now_ns(run) - (clock_monotonic() - run->processes.active_ns);
    return MAX(since_ns / MILLISECOND * MILLISECOND, run->start_ns);
}

const char *state_name(const struct run *run)
{
    if (run->group == NULL)
        return "ended";
    if (suspension_is_on(run))
        return "suspended";
    if (run->processes.level == STATE_RUNNING)
        return "running";
    return state_is_stale(run) ? "stale" : "idle";
}

const struct user *state_owner(struct tracker *tracker, struct run *run)
{
    struct run *job = run->job;
    if (job->owner == NULL && job->processes.root_seen_ns != 0 &&
        (job->group == NULL ||
         clock_monotonic() - job->processes.root_seen_ns >= ROOT_OWNS_AFTER_NS))
        job->owner = users_find(&tracker->users, 0);
    /* Asking again retries a name that could not be looked up. */
    if (job->owner != NULL && job->owner->name == NULL)
        users_find(&tracker->users, job->owner->uid);
    return job->owner;
}
