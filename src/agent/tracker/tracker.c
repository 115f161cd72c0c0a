#include "agent/tracker/tracker.h"

#include "agent/tracker/final_read.h"
#include "agent/tracker/job_details.h"
#include "agent/tracker/lifecycle.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/saved_counters.h"
#include "agent/watch/watch.h"
#include "common/log.h"
#include "common/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_EPOLL_EVENTS = 64,
    TIMERS_AT_ONCE = 256,
    READS_AT_ONCE = 48,
    SLOW_TICKS = 10,
    POLICY_TICKS = 60,
    DEVICE_TICKS = 600
};

/* A remount must not end every job and then count it again as a new one. */
#define REMOUNT_GRACE_NS (30 * SECOND)
#define WORKER_TIMEOUT_NS (200 * MILLISECOND)
#define POLICY_TIMEOUT_NS (2 * SECOND)

static void apply_events(struct tracker *tracker, struct poll_source *source)
{
    (void)source;
    /* Bounded by what is queued now, so that a flood cannot keep us from pmcd. */
    size_t batches = watch_queued_bytes(&tracker->tree) / (WATCH_BATCH_BYTES / 2) + 1;
    uint64_t overflows = stats_get(STATS_OVERFLOWS);
    while (batches-- > 0 && watch_handle_events(&tracker->tree))
        final_read_do_checks(tracker);
    if (stats_get(STATS_OVERFLOWS) != overflows)
        outages_add(&tracker->outages);
}

static void collect_worker_tasks(struct tracker *tracker, struct poll_source *source)
{
    (void)source;
    workers_collect(tracker->workers, tracker);
}

/* Acted on at the next tick or request, since an automounter can make these come thick and fast. */
static void mark_mounts_stale(struct tracker *tracker, struct poll_source *source)
{
    (void)source;
    tracker->mounts_stale = true;
}

static void handle_ready_sources(struct tracker *tracker)
{
    struct epoll_event events[MAX_EPOLL_EVENTS];
    int count = epoll_wait(tracker->epoll_fd, events, MAX_EPOLL_EVENTS, 0);
    /* Exits come first: their cgroups are about to go, and directory events can wait. */
    bool has_tree_events = false;
    for (int i = 0; i < count; i++) {
        struct poll_source *source = events[i].data.ptr;
        has_tree_events |= source == &tracker->inotify_source;
        if (source->fd >= 0 && source != &tracker->inotify_source)
            source->ready(tracker, source);
    }
    if (has_tree_events)
        apply_events(tracker, &tracker->inotify_source);
    final_read_do_checks(tracker);
}

void tracker_handle_events(struct tracker *tracker)
{
    uint64_t callers_round = tracker->round;
    handle_ready_sources(tracker);
    for (int64_t deadline_ns = 0; lifecycle_do_deferred(tracker);) {
        if (deadline_ns == 0)
            deadline_ns = clock_monotonic() + SECOND;
        if (tracker->listener.still_scanning != NULL)
            tracker->listener.still_scanning();
        if (clock_monotonic() < deadline_ns)
            handle_ready_sources(tracker);
    }
    tracker->round = callers_round;
}

static void update_mounts(struct tracker *tracker)
{
    struct hierarchies *hierarchies = &tracker->hierarchies;
    hierarchy_set before = hierarchies->mounted;
    tracker->mounts_stale = false;
    if (hierarchies_update(hierarchies, tracker->config->root) != 0 ||
        !watch_mount_roots_are_current(&tracker->tree))
        watch_rescan(&tracker->tree);
    if ((before & ~hierarchies->mounted) != 0)
        tracker->unmounted_ns = clock_monotonic();
}

static void remove_unmounted(struct tracker *tracker)
{
    for (size_t i = 0; i < tracker->hierarchies.count; i++) {
        if ((tracker->hierarchies.mounted & hierarchy_bit(i)) == 0)
            watch_remove_hierarchy(&tracker->tree, i);
    }
    tracker->unmounted_ns = 0;
}

static void tick(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    int64_t now_ns = clock_monotonic();
    tracker->ticks++;
    if (tracker->mounts_stale || tracker->mounts_source.fd < 0)
        update_mounts(tracker);
    if (tracker->unmounted_ns != 0 && now_ns - tracker->unmounted_ns > REMOUNT_GRACE_NS)
        remove_unmounted(tracker);
    watch_poll(&tracker->tree, tracker->ticks % SLOW_TICKS == 0);
    job_details_read_epilogs(tracker);
    if (tracker->ticks % POLICY_TICKS == 0)
        site_policy_refresh(tracker);
    if (tracker->ticks % DEVICE_TICKS == 0) {
        devices_clear(&tracker->devices);
        topology_clear(&tracker->topology);
    }
    timers_set(&tracker->timers, timer, (now_ns / SECOND + 1) * SECOND, tick);
}

static void run_timers(struct tracker *tracker)
{
    int64_t now_ns = clock_monotonic();
    uint64_t last_read = stats_get(STATS_FILE_READS) + READS_AT_ONCE;
    for (size_t i = 0; i < TIMERS_AT_ONCE && stats_get(STATS_FILE_READS) < last_read; i++) {
        if (!timers_run_one(&tracker->timers, now_ns, tracker))
            return;
        /* Here, so that their reads count too. */
        final_read_do_checks(tracker);
    }
}

int64_t tracker_dispatch(struct tracker *tracker, bool is_readable)
{
    if (is_readable)
        handle_ready_sources(tracker);
    tracker->outages.watched_ns = clock_wall();
    run_timers(tracker);
    if (!TAILQ_EMPTY(&tracker->checks) || !TAILQ_EMPTY(&tracker->pending_jobs))
        tracker_handle_events(tracker);
    int64_t expiry_ns = lifecycle_expire(tracker, clock_monotonic());
    int64_t timer_ns = timers_next_due(&tracker->timers);
    int64_t workers_ns = workers_dispatch(tracker->workers);
    return MIN(MIN(expiry_ns, timer_ns), workers_ns);
}

void tracker_catch_up(struct tracker *tracker)
{
    tracker_handle_events(tracker);
    if (tracker->mounts_stale || !LIST_EMPTY(&tracker->tree.polled_nodes)) {
        if (tracker->mounts_stale)
            update_mounts(tracker);
        watch_poll(&tracker->tree, false);
        tracker_handle_events(tracker);
    }
    reading_new_round(tracker);
}

static void wait_for_event(struct tracker *tracker, int64_t until_ns)
{
    struct pollfd sources = {.fd = tracker->epoll_fd, .events = POLLIN};
    int64_t workers_ns = workers_dispatch(tracker->workers);
    poll(&sources, 1, clock_milliseconds_until(MIN(until_ns, workers_ns)));
}

void tracker_wait(struct tracker *tracker, int64_t until_ns)
{
    wait_for_event(tracker, until_ns);
    tracker_handle_events(tracker);
}

void tracker_wait_for_workers(struct tracker *tracker)
{
    int64_t now_ns = clock_monotonic();
    int64_t limit_ns = now_ns + WORKER_TIMEOUT_NS;
    for (;; now_ns = clock_monotonic()) {
        int64_t deadline_ns = workers_newest_pending(tracker->workers) + WORKER_TIMEOUT_NS;
        deadline_ns = MIN(deadline_ns, limit_ns);
        if (now_ns >= deadline_ns)
            return;
        tracker_wait(tracker, deadline_ns);
    }
}

static bool add_to_epoll(struct tracker *tracker, struct poll_source *source, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = source};
    return epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, source->fd, &event) == 0;
}

/* The table is always readable, and wakes its pollers on a change. A captured one cannot. */
static void watch_mount_table(struct tracker *tracker)
{
    char *path = alloc_format("%s/proc/self/mountinfo", tracker->config->root);
    struct poll_source *source = &tracker->mounts_source;
    *source =
        (struct poll_source){open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), mark_mounts_stale};
    free(path);
    if (source->fd >= 0 && !add_to_epoll(tracker, source, EPOLLIN | EPOLLET)) {
        close(source->fd);
        source->fd = -1;
    }
}

int tracker_init(struct tracker *tracker, const struct config *config,
                 const struct tracker_listener *listener)
{
    static const struct readings no_readings;
    *tracker = (struct tracker){.config = config,
                                .listener = *listener,
                                .round = 1,
                                .latest_round = 1,
                                .readings = &no_readings};
    tracker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    tracker->workers = tracker->epoll_fd >= 0 ? workers_new() : NULL;
    if (tracker->workers == NULL) {
        int error = errno;
        if (tracker->epoll_fd >= 0)
            close(tracker->epoll_fd);
        return -error;
    }
    tracker->energy.attributed_ns = INT64_MAX;
    TAILQ_INIT(&tracker->jobs);
    TAILQ_INIT(&tracker->metered_jobs);
    TAILQ_INIT(&tracker->checks);
    TAILQ_INIT(&tracker->pending_jobs);
    TAILQ_INIT(&tracker->ended_jobs.runs);
    TAILQ_INIT(&tracker->ended_steps.runs);
    tracker->devices.root = config->root;
    tracker->topology.root = config->root;
    node_counters_init(&tracker->node, config->root);
    tracker->users = (struct users){
        .root = config->root, .admin_group = config->admin_group, .workers = tracker->workers};
    site_layouts_init(&tracker->layouts, config);
    reader_init(&tracker->reader, &tracker->hierarchies);
    watch_tree_init(&tracker->tree, &tracker->hierarchies, &tree_event_callbacks, tracker);

    tracker->inotify_source = (struct poll_source){tracker->tree.events_fd, apply_events};
    tracker->workers_source =
        (struct poll_source){workers_fd(tracker->workers), collect_worker_tasks};
    add_to_epoll(tracker, &tracker->inotify_source, EPOLLIN);
    add_to_epoll(tracker, &tracker->workers_source, EPOLLIN);
    watch_mount_table(tracker);
    return 0;
}

void tracker_start(struct tracker *tracker)
{
    int64_t policy_due_ns = clock_monotonic() + POLICY_TIMEOUT_NS;
    site_policy_refresh(tracker);
    update_mounts(tracker);
    tracker_handle_events(tracker);
    /* Until the policy is known, no client is told whose a job is. */
    while (!tracker->policy.is_known && clock_monotonic() < policy_due_ns)
        tracker_wait(tracker, policy_due_ns);
    while (tracker->jobs_awaiting_id > 0) {
        wait_for_event(tracker, timers_next_due(&tracker->timers));
        run_timers(tracker);
        tracker_handle_events(tracker);
    }
    timers_set(&tracker->timers, &tracker->tick_timer, clock_monotonic() + SECOND, tick);
}

void tracker_finish(struct tracker *tracker)
{
    tracker_handle_events(tracker);
    tracker_wait_for_workers(tracker);
    tracker->outages.watched_ns = clock_wall();
}

int tracker_fd(const struct tracker *tracker)
{
    return tracker->epoll_fd;
}

void tracker_free(struct tracker *tracker)
{
    struct watch_node *root = tracker->tree.root;
    for (struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        struct run *run = group_of(node)->run;
        if (run == NULL || run->group != group_of(node))
            continue;
        if (run->perf != NULL)
            reading_update_run(tracker, run, FIELDS(PERCPU));
        saved_counters_save(tracker, run);
    }

    /* From here on every run seems to end, which the listener must not record. */
    tracker->stopping = true;
    watch_tree_free(&tracker->tree);
    final_read_do_checks(tracker);
    while (lifecycle_do_deferred(tracker))
        continue;
    lifecycle_expire(tracker, INT64_MAX);

    workers_free(tracker->workers);
    users_free(&tracker->users);
    site_policy_free(&tracker->policy);
    timers_free(&tracker->timers);
    devices_clear(&tracker->devices);
    topology_clear(&tracker->topology);
    node_counters_free(&tracker->node);
    reader_free(&tracker->reader);
    sample_free(&tracker->sample);
    sample_free(&tracker->side_sample);
    hierarchies_free(&tracker->hierarchies);
    if (tracker->mounts_source.fd >= 0)
        close(tracker->mounts_source.fd);
    close(tracker->epoll_fd);
}
