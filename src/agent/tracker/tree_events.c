#include "agent/tracker/final_read.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/percpu_perf.h"
#include "agent/tracker/proc_requests.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/sampler.h"
#include "agent/tracker/tracker.h"
#include "agent/watch/watch.h"
#include "common/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* PBS renames an ended job's directory, which would bring the job and all that it used back. */
static bool is_known_job(const struct tracker *tracker, const struct watch_node *parent,
                         const char *id)
{
    const struct watch_node *node = NULL;
    const struct run *job = NULL;
    TAILQ_FOREACH (node, &parent->children, sibling) {
        job = group_of(node)->run;
        if (job != NULL && strcmp(job->id, id) == 0)
            return true;
    }
    TAILQ_FOREACH (job, &tracker->pending_jobs, life.pending_link) {
        if (strcmp(job->id, id) == 0)
            return true;
    }
    TAILQ_FOREACH_REVERSE (job, &tracker->ended_jobs.runs, runs, life.waiting_link) {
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
    if (place.role == ROLE_JOB && id->is_orphan && is_known_job(tracker, parent, id->text))
        return (struct batch_place){.role = ROLE_USER_OWNED, .uid = BATCH_NO_UID};
    return place;
}

static struct watch_policy get_policy(void *context, const struct watch_node *parent,
                                      const char *name, bool by_root)
{
    struct batch_id id;
    struct batch_place place = classify(context, parent, name, by_root, &id);
    bool users_own = place.role == ROLE_USER_OWNED || place.role == ROLE_INSIDE;
    return (struct watch_policy){
        .structural = batch_is_structural(&place),
        .user_writable = users_own || place.role == ROLE_TASK ||
                         (place.role == ROLE_STEP && place.uid != BATCH_NO_UID),
        .report_writes = !users_own && place.role != ROLE_STEP_DAEMON,
    };
}

static void start_job(struct tracker *tracker, struct run *job)
{
    TAILQ_INSERT_TAIL(&tracker->jobs, job, job_link);
    TAILQ_INSERT_TAIL(&tracker->metered_jobs, job, energy_link);
    tracker->metered_count++;
    job->energy.number = tracker->groups_added;
    /* The event may have waited, and the job has been using energy meanwhile. */
    int64_t age_ns = MAX(run_age_ns(job), 0);
    job->energy.life = (struct span){clock_monotonic() - age_ns, INT64_MAX};
    if (job->group->place.uid != BATCH_NO_UID)
        job->owner = users_find(&tracker->users, job->group->place.uid);
}

static void start_run(struct tracker *tracker, struct group *group, const struct batch_id *id)
{
    struct run *run = run_create(group, group->run, id);
    group->run = run;
    run->saw_start = tracker->tree.in_create_event;
    run->job->processes.has_had_work |= !run_is_job(run) && !run->is_extern;
    if (run->saw_start) {
        final_read_invalidate(run);
        run->job->final_read.is_ending = false;
    }
    if (run_is_job(run))
        start_job(tracker, run);
    else
        TAILQ_INSERT_TAIL(&run->job->life.unlisted_steps, run, life.waiting_link);
    if (run->sluid.is_unknown)
        sluid_start_lookup(tracker, run);
    sampler_start(tracker, run);
    lifecycle_defer(tracker, run, 0);
}

/* A step is read at its own directory only until it proves to be split in two. */
static void split_step(struct tracker *tracker, struct group *child)
{
    struct run *step = child->run;
    if (step->source == step->group) {
        percpu_perf_free(tracker, step);
        figures_free(&step->figures);
        step->source = NULL;
    }
    if (child->place.role != ROLE_STEP_USER)
        return;
    if (step->had_user_directory) {
        percpu_perf_stop(tracker, step);
        figures_carry(&step->figures, FIELDS_ALL);
    }
    step->source = child;
    step->had_user_directory = true;
}

static const char *why_no_job(const struct batch_place *parent, const struct batch_place *place,
                              const struct batch_id *id, bool by_root)
{
    if (place->role == ROLE_OUTSIDE)
        return parent->role == ROLE_TREE ? "the scheduler gives no job such a name"
                                         : "it matches no scheduler's layout";
    if (parent->role == ROLE_USER_OWNED)
        return "it is beneath a cgroup that a user controls";
    return by_root && id->is_orphan ? "it is the renamed directory of a job that is already known"
                                    : "root does not own it";
}

static void trace_classification(const struct group *group, const struct batch_id *id, bool by_root)
{
    const char *path = group->node.cgroup.path;
    const struct batch_place *parent = &group_of(group->node.parent)->place;
    const struct run *run = group->run;
    enum batch_role role = group->place.role;
    if (role == ROLE_TREE)
        log_unlimited("%s: holds jobs of %s", path, group->place.scheduler->name);
    else if (run == NULL)
        log_unlimited("%s: not a job: %s", path, why_no_job(parent, &group->place, id, by_root));
    else if (run->group == group)
        log_unlimited("%s: " RUN_FORMAT " of %s", path, RUN_ARGUMENTS(run), run->scheduler->name);
    else if (role == ROLE_STEP_DAEMON)
        log_unlimited("%s: the scheduler's daemon, not counted in " RUN_FORMAT, path,
                      RUN_ARGUMENTS(run));
    else
        log_unlimited("%s: part of " RUN_FORMAT "%s", path, RUN_ARGUMENTS(run),
                      parent->role == ROLE_JOB ? ", but not named like a step" : "");
}

/* The site expects a job here, and must learn why there is none. */
static void report_untrusted_layout(const struct tracker *tracker, const struct group *group)
{
    const char *layout = site_layout_of_job(&tracker->layouts, group->node.cgroup.path);
    if (layout != NULL && stats_add(STATS_LAYOUT_ERRORS, 1) == 1)
        log_message("%s matches the layout \"%s\", but is no job: root must own the directories "
                    "above it, or a user could forge jobs there",
                    group->node.cgroup.path, layout);
}

static void node_added(void *context, struct watch_node *node, bool by_root)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    tracker->groups_added++;
    if (node->parent == NULL)
        return;

    struct batch_id id;
    group->place = classify(tracker, node->parent, node->name, by_root, &id);
    group->run = group_of(node->parent)->run;
    if (group->place.role == ROLE_JOB || group->place.role == ROLE_STEP)
        start_run(tracker, group, &id);
    if (group->place.role == ROLE_STEP_USER || group->place.role == ROLE_STEP_DAEMON)
        split_step(tracker, group);
    if (group->run != NULL && group->place.role != ROLE_INSIDE)
        reader_keep_open(&node->cgroup);
    if (group->place.role == ROLE_USER_OWNED)
        report_untrusted_layout(tracker, group);
    if (trace_level >= TRACE_JOBS)
        trace_classification(group, &id, by_root);
}

static bool controls(const struct tracker *tracker, size_t hierarchy, enum controller controller)
{
    return (tracker->hierarchies.with[controller] & hierarchy_bit(hierarchy)) != 0;
}

static void expect_process(struct tracker *tracker, struct run *run)
{
    final_read_invalidate(run);
    if (final_read_has_pidfd(run))
        return;
    final_read_queue_check(tracker, run, CHECK_ARRIVAL);
    sampler_restart(tracker, run);
    sampler_restart(tracker, run->job);
}

static bool is_v1_job_counter(const struct tracker *tracker, const struct group *group,
                              size_t hierarchy)
{
    return group->place.role == ROLE_JOB && group->place.scheduler->has_steps &&
           !tracker->hierarchies.items[hierarchy].unified && !tracker->stopping &&
           controls(tracker, hierarchy, CONTROLLER_CPUACCT);
}

static void source_directory_added(struct tracker *tracker, struct run *run, size_t hierarchy)
{
    const struct hierarchy *mount = &tracker->hierarchies.items[hierarchy];
    run->final_read.has_cpu_counter |= controls(tracker, hierarchy, CONTROLLER_CPUACCT);
    if (mount->unified && mount->live)
        watches_add_file(&tracker->tree, &run->source->node, hierarchy, "cgroup.events");
    if (mount->unified)
        lifecycle_defer(tracker, run, run->saw_start ? DEFER_PERCPU_IF_FEW : DEFER_PERCPU);
    else if (controls(tracker, hierarchy, CONTROLLER_MEMORY) &&
             (!run_is_job(run) || !run->scheduler->has_steps))
        lifecycle_defer(tracker, run, DEFER_OOM_EVENTFD);
    if (run_is_job(run))
        lifecycle_defer(tracker, run,
                        controls(tracker, hierarchy, CONTROLLER_CPUACCT)
                            ? DEFER_LIMITS | DEFER_CPU_RECOVERY
                            : DEFER_LIMITS);
}

static void directory_added(void *context, struct watch_node *node, size_t hierarchy)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    struct run *run = group->run;
    bool is_source = run != NULL && run->source == group;
    TRACE(TRACE_EVENTS, "%s: %s in %s", cgroup_display_path(&node->cgroup),
          tracker->tree.in_create_event ? "created" : "found",
          tracker->hierarchies.items[hierarchy].point);
    tracker->groups_added += node->on_mount_path ? 1 : 0;
    if (tracker->listener.still_scanning != NULL)
        tracker->listener.still_scanning();

    /* Slurm can remake a job's directory in one hierarchy while another still holds the job. */
    if ((node->cgroup.former & hierarchy_bit(hierarchy)) != 0) {
        field_set restarted = reader_fields_in(&tracker->reader, &node->cgroup, hierarchy);
        if (group->figures != NULL)
            figures_carry(group->figures, restarted);
        if (is_source)
            figures_carry(&run->figures, restarted);
        if (is_source && run_is_job(run)) {
            cpu_recovery_reset(run);
            cpu_recovery_forget_tree(tracker);
        }
    }
    if (run != NULL && run->group == group)
        tracker->listener.run_directory_added(tracker->listener.context, run, hierarchy);
    if (is_v1_job_counter(tracker, group, hierarchy))
        cpu_recovery_note_counter(tracker, run, false);
    /* A user's directory that has already gone took unseen jobs with it. */
    if (group->place.role == ROLE_TREE && controls(tracker, hierarchy, CONTROLLER_CPUACCT) &&
        cgroup_identity(&node->cgroup, hierarchy) == 0)
        cpu_recovery_forget_tree(tracker);
    if (is_source)
        source_directory_added(tracker, run, hierarchy);
    if (run != NULL && group->place.role == ROLE_TASK && tracker->tree.in_create_event) {
        /* Slurm makes a task's cpuacct directory first, so its job's has come and gone unseen. */
        if (!run->is_extern && !run->final_read.has_cpu_counter)
            cpu_recovery_forget_tree(tracker);
        expect_process(tracker, run);
        if (run->perf == NULL && tracker->hierarchies.items[hierarchy].unified) {
            lifecycle_defer(tracker, run, DEFER_PERCPU);
            lifecycle_defer(tracker, run->job, DEFER_PERCPU);
        }
    }
}

static void directory_removed(void *context, struct watch_node *node, size_t hierarchy)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    if (!tracker->stopping)
        TRACE(TRACE_EVENTS, "%s: removed from %s", cgroup_display_path(&node->cgroup),
              tracker->hierarchies.items[hierarchy].point);
    reader_close_in(&tracker->reader, &node->cgroup, hierarchy);
    if (controls(tracker, hierarchy, CONTROLLER_MEMORY))
        group->v1_limit = (struct v1_limit){0};
    if (controls(tracker, hierarchy, CONTROLLER_MEMORY) &&
        (reader_local_fields(&tracker->reader, &node->cgroup) & FIELDS_EVENTS) != 0)
        inherited_memory_directory_removed(group);
    struct run *run = group->run;
    if (is_v1_job_counter(tracker, group, hierarchy))
        cpu_recovery_note_counter(tracker, run, true);
    if (group == tracker->tree_recovery.top && controls(tracker, hierarchy, CONTROLLER_CPUACCT))
        cpu_recovery_forget_tree(tracker);
    if (run == NULL || group->place.role == ROLE_INSIDE)
        return;
    if (!run->final_read.is_done)
        final_read_queue_check(tracker, run, CHECK_ENDING);
    else if (controls(tracker, hierarchy, CONTROLLER_MEMORY) ||
             controls(tracker, hierarchy, CONTROLLER_CPUACCT))
        lifecycle_defer(tracker, run, 0);
}

/* On v1 a run goes one hierarchy at a time, and a scan may come after its CPU time has gone. */
static bool was_found_half_removed(const struct tracker *tracker, const struct run *run)
{
    hierarchy_set accounting = hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
    const struct watch_node *node = &run->group->node;
    /* From Slurm 26.05 an extern step has no such directory, even while its job is at work. */
    if (run->saw_start || run->final_read.was_idle_allocation ||
        (run->is_extern && run->job->processes.was_seen_working) ||
        run->final_read.uses_saved_figures ||
        ((node->cgroup.present | node->cgroup.former) & accounting) != 0)
        return false;
    for (node = node->parent; node->parent != NULL; node = node->parent) {
        if (((node->cgroup.present | node->cgroup.former) & accounting) != 0)
            return true;
    }
    return false;
}

static void end_run(struct tracker *tracker, struct run *run)
{
    run->final_read.found_too_late = was_found_half_removed(tracker, run);
    run->final_read.is_done = run->final_read.is_done && !run->final_read.found_too_late;
    lifecycle_correct_start_time(run);
    run->end_ns = run_now_ns(run);
    run->energy.life.until_ns = clock_monotonic();
    run->group = NULL;
    suspension_update(tracker, run);
    if (run->job->details.primary_step == run)
        run->job->details.primary_step = NULL;
    poll_source_close(tracker, &run->final_read.pidfd);
    poll_source_close(tracker, &run->sampler.oom_eventfd);
    timers_cancel(&tracker->timers, &run->sampler.timer);
    timers_cancel(&tracker->timers, &run->sampler.memory_timer);
    timers_cancel(&tracker->timers, &run->processes.owner_timer);
    lifecycle_defer(tracker, run, DEFER_CLOSE);
    if (tracker->stopping || !run->sluid.is_awaited)
        sluid_end_lookup(tracker, run);
    if (run->job->requests.has_unread_exit || !run->final_read.was_tried)
        proc_request_fs_io_after_exit(tracker, run->job);
    if (run_is_job(run))
        return;
    /* The step's daemon has been at work until now, though no process of the user's was. */
    if (!state_is_stale(run->job))
        run->job->processes.active_ns = clock_monotonic();
    run->job->requests.ended_steps += run->is_extern ? 0 : 1;
    lifecycle_defer(tracker, run->job, DEFER_CPU_RECOVERY);
    if (!run->final_read.was_tried)
        final_read_repeat(run);
    if (!run->job->final_read.is_done)
        final_read_queue_check(tracker, run->job, CHECK_ENDING);
}

static void node_removed(void *context, struct watch_node *node)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    struct run *run = group->run;
    if (group == tracker->tree_recovery.top)
        cpu_recovery_forget_tree(tracker);
    if (run != NULL && run->source == group) {
        /* No file is left to read: this collects the events that its descendants handed up. */
        reading_new_round(tracker);
        if (!tracker->stopping)
            reading_update_run(tracker, run, FIELDS_EVENTS);
        run->figures.current = run->figures.known;
        run->source = NULL;
    }
    if (run != NULL && run->group == group)
        end_run(tracker, run);
    if (group->listener_data != NULL)
        tracker->listener.group_dropped(tracker->listener.context, group);
    if (group->figures != NULL)
        figures_free(group->figures);
    free(group->figures);
    inherited_group_removed(group);
    reader_close_all(&tracker->reader, &node->cgroup);
}

static void cpus_changed(struct tracker *tracker, struct group *group)
{
    for (struct watch_node *node = &group->node; node != NULL;
         node = watch_next(node, &group->node)) {
        struct run *run = group_of(node)->run;
        if (run != NULL && run->source == group_of(node))
            lifecycle_defer(tracker, run, DEFER_PERCPU_IF_FEW);
    }
}

/* A captured tree has no kernel to announce an ending, so every change to it is read at once. */
static void captured_file_changed(struct tracker *tracker, struct run *run)
{
    reading_new_round(tracker);
    reading_update_run(tracker, run, FIELDS_ALL);
    final_read_queue_check(tracker, run, CHECK_ENDING);
}

static bool is_freezer_alone(const struct tracker *tracker, size_t hierarchy)
{
    const struct hierarchy *mount = &tracker->hierarchies.items[hierarchy];
    return mount->live && !mount->unified && controls(tracker, hierarchy, CONTROLLER_FREEZER) &&
           !controls(tracker, hierarchy, CONTROLLER_CPU) &&
           !controls(tracker, hierarchy, CONTROLLER_CPUACCT);
}

static void file_changed(void *context, struct watch_node *node, size_t hierarchy, const char *name)
{
    struct tracker *tracker = context;
    struct group *group = group_of(node);
    struct run *run = group->run;
    bool moves_process = strcmp(name, "cgroup.procs") == 0 || strcmp(name, "tasks") == 0;

    TRACE(TRACE_EVENTS, "%s: %s changed", cgroup_display_path(&node->cgroup), name);
    sleeping_note_write(group, name);
    if (run != NULL && run->source == group && suspension_is_set_by(name)) {
        suspension_update(tracker, run);
        /* Slurm thaws each step just before it removes it. */
        if (!run->final_read.was_tried && !run->is_extern)
            final_read_queue_check(tracker, run, CHECK_ENDING);
    }
    /* Nothing else that is written there is news: a process that moves does so in cpuacct too. */
    if (is_freezer_alone(tracker, hierarchy))
        return;
    tracker->moves += moves_process ? 1 : 0;
    if (strncmp(name, "cpuset.", strlen("cpuset.")) == 0)
        cpus_changed(tracker, group);
    if (run == NULL) {
        reading_new_round(tracker);
        if (!moves_process)
            inherited_reread_limits(tracker, group);
        else if (group->place.role == ROLE_TREE)
            cpu_recovery_forget_tree(tracker);
    } else if (!tracker->hierarchies.items[hierarchy].live) {
        captured_file_changed(tracker, run);
    } else if (moves_process) {
        /* A process in the job's own directory uses time that no step accounts for. */
        if (run_is_job(run) && controls(tracker, hierarchy, CONTROLLER_CPUACCT))
            cpu_recovery_reset(run);
        expect_process(tracker, run);
    } else if (strcmp(name, "cgroup.events") == 0) {
        final_read_queue_check(tracker, run, CHECK_ENDING);
    }
}

const struct watch_callbacks tree_event_callbacks = {
    sizeof(struct group), get_policy,   node_added,   directory_added,
    directory_removed,    node_removed, file_changed,
};
