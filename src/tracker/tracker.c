#include "tracker/tracker.h"

#include "common/tally.h"
#include "common/workers.h"
#include "tracker/chores.h"
#include "tracker/dossier.h"
#include "tracker/endings.h"
#include "tracker/hooks.h"
#include "tracker/memo.h"
#include "tracker/reading.h"
#include "watch/events.h"
#include "watch/rescan.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_NOTICES = 64,
    TIMERS_AT_ONCE = 256,
    READS_AT_ONCE = 48,
    SLOW_TICKS = 10,
    DEVICE_TICKS = 600
};

/* A remount must not end every job and then count it again as a new one. */
#define REMOUNT_GRACE_NS (30 * SECOND)
#define ANSWER_PATIENCE_NS (200 * MILLISECOND)

static void apply_events(struct tracker *tracker, struct notice *notice)
{
    (void)notice;
    /* Bounded by what is queued now, so that a flood cannot keep us from pmcd. */
    size_t batches = watch_queued_bytes(&tracker->tree) / (WATCH_BATCH_BYTES / 2) + 1;
    while (batches-- > 0 && watch_handle_events(&tracker->tree))
        endings_run_checks(tracker);
}

static void collect_errands(struct tracker *tracker, struct notice *notice)
{
    (void)notice;
    workers_collect(tracker->workers, tracker);
}

/* Acted on at the next tick or request, since an automounter can make these come thick and fast. */
static void note_mount_change(struct tracker *tracker, struct notice *notice)
{
    (void)notice;
    tracker->mounts_stale = true;
}

static void handle_notices(struct tracker *tracker)
{
    struct epoll_event events[MAX_NOTICES];
    int count = epoll_wait(tracker->epoll_fd, events, MAX_NOTICES, 0);
    for (int i = 0; i < count; i++) {
        struct notice *notice = events[i].data.ptr;
        if (notice->fd >= 0)
            notice->ready(tracker, notice);
    }
    endings_run_checks(tracker);
}

void tracker_attend(struct tracker *tracker)
{
    uint64_t callers_round = tracker->round;
    handle_notices(tracker);
    for (int64_t deadline_ns = 0; chores_do_next(tracker);) {
        if (deadline_ns == 0)
            deadline_ns = clock_monotonic() + SECOND;
        if (tracker->listener.still_scanning != NULL)
            tracker->listener.still_scanning();
        if (clock_monotonic() < deadline_ns)
            handle_notices(tracker);
    }
    tracker->round = callers_round;
}

static void update_mounts(struct tracker *tracker)
{
    struct hierarchies *hierarchies = &tracker->hierarchies;
    hierarchy_set before = hierarchies->mounted;
    tracker->mounts_stale = false;
    if (hierarchies_update(hierarchies, tracker->config->root) != 0 ||
        !watch_tops_are_current(&tracker->tree))
        watch_rescan(&tracker->tree);
    if ((before & ~hierarchies->mounted) != 0)
        tracker->unmounted_ns = clock_monotonic();
}

static void abandon_unmounted(struct tracker *tracker)
{
    for (size_t i = 0; i < tracker->hierarchies.count; i++) {
        if ((tracker->hierarchies.mounted & hierarchy_bit(i)) == 0)
            watch_abandon(&tracker->tree, i);
    }
    tracker->unmounted_ns = 0;
}

static void tick(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    int64_t now_ns = clock_monotonic();
    tracker->ticks++;
    if (tracker->mounts_stale || tracker->mounts_notice.fd < 0)
        update_mounts(tracker);
    if (tracker->unmounted_ns != 0 && now_ns - tracker->unmounted_ns > REMOUNT_GRACE_NS)
        abandon_unmounted(tracker);
    watch_poll(&tracker->tree, tracker->ticks % SLOW_TICKS == 0);
    dossier_read_epilogs(tracker);
    if (tracker->ticks % DEVICE_TICKS == 0)
        devices_clear(&tracker->devices);
    timers_set(&tracker->timers, timer, (now_ns / SECOND + 1) * SECOND, tick);
}

static void run_timers(struct tracker *tracker)
{
    int64_t now_ns = clock_monotonic();
    uint64_t last_read = tally_get(TALLY_FILE_READS) + READS_AT_ONCE;
    for (size_t i = 0; i < TIMERS_AT_ONCE && tally_get(TALLY_FILE_READS) < last_read; i++) {
        if (!timers_run_one(&tracker->timers, now_ns, tracker))
            return;
        /* Here, so that their reads count too. */
        endings_run_checks(tracker);
    }
}

int64_t tracker_run(struct tracker *tracker, bool is_readable)
{
    if (is_readable)
        handle_notices(tracker);
    run_timers(tracker);
    if (!TAILQ_EMPTY(&tracker->checks) || !TAILQ_EMPTY(&tracker->agenda))
        tracker_attend(tracker);
    int64_t expiry_ns = chores_expire(tracker, clock_monotonic());
    int64_t timer_ns = timers_next_due(&tracker->timers);
    int64_t workers_ns = workers_dispatch(tracker->workers);
    return MIN(MIN(expiry_ns, timer_ns), workers_ns);
}

void tracker_catch_up(struct tracker *tracker)
{
    tracker_attend(tracker);
    if (tracker->mounts_stale || !LIST_EMPTY(&tracker->tree.polled_nodes)) {
        if (tracker->mounts_stale)
            update_mounts(tracker);
        watch_poll(&tracker->tree, false);
        tracker_attend(tracker);
    }
    reading_new_round(tracker);
}

static void wait_for_notice(struct tracker *tracker, int64_t until_ns)
{
    struct pollfd notices = {.fd = tracker->epoll_fd, .events = POLLIN};
    int64_t workers_ns = workers_dispatch(tracker->workers);
    poll(&notices, 1, clock_milliseconds_until(MIN(until_ns, workers_ns)));
}

void tracker_wait(struct tracker *tracker, int64_t until_ns)
{
    wait_for_notice(tracker, until_ns);
    tracker_attend(tracker);
}

void tracker_await_answers(struct tracker *tracker)
{
    int64_t now_ns = clock_monotonic();
    int64_t limit_ns = now_ns + ANSWER_PATIENCE_NS;
    for (;; now_ns = clock_monotonic()) {
        int64_t deadline_ns = workers_newest_unanswered(tracker->workers) + ANSWER_PATIENCE_NS;
        deadline_ns = MIN(deadline_ns, limit_ns);
        if (now_ns >= deadline_ns)
            return;
        tracker_wait(tracker, deadline_ns);
    }
}

static bool listen_to(struct tracker *tracker, struct notice *notice, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = notice};
    return epoll_ctl(tracker->epoll_fd, EPOLL_CTL_ADD, notice->fd, &event) == 0;
}

/* The table is always readable, and wakes its pollers on a change. A captured one cannot. */
static void listen_to_mounts(struct tracker *tracker)
{
    char *path = alloc_format("%s/proc/self/mountinfo", tracker->config->root);
    struct notice *notice = &tracker->mounts_notice;
    *notice = (struct notice){open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), note_mount_change};
    free(path);
    if (notice->fd >= 0 && !listen_to(tracker, notice, EPOLLIN | EPOLLET)) {
        close(notice->fd);
        notice->fd = -1;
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
    tracker->energy.booked_ns = INT64_MAX;
    TAILQ_INIT(&tracker->jobs);
    TAILQ_INIT(&tracker->metered_jobs);
    TAILQ_INIT(&tracker->checks);
    TAILQ_INIT(&tracker->agenda);
    TAILQ_INIT(&tracker->ended_jobs.units);
    TAILQ_INIT(&tracker->ended_steps.units);
    tracker->devices.root = config->root;
    tracker->users = (struct users){
        .root = config->root, .admin_group = config->admin_group, .workers = tracker->workers};
    site_layouts_init(&tracker->layouts, config);
    reader_init(&tracker->reader, &tracker->hierarchies);
    watch_tree_init(&tracker->tree, &tracker->hierarchies, &tracker_hooks, tracker);

    tracker->tree_notice = (struct notice){tracker->tree.events_fd, apply_events};
    tracker->workers_notice = (struct notice){workers_fd(tracker->workers), collect_errands};
    listen_to(tracker, &tracker->tree_notice, EPOLLIN);
    listen_to(tracker, &tracker->workers_notice, EPOLLIN);
    listen_to_mounts(tracker);
    return 0;
}

void tracker_start(struct tracker *tracker)
{
    update_mounts(tracker);
    tracker_attend(tracker);
    while (tracker->jobs_awaiting_id > 0) {
        wait_for_notice(tracker, timers_next_due(&tracker->timers));
        run_timers(tracker);
        tracker_attend(tracker);
    }
    timers_set(&tracker->timers, &tracker->tick_timer, clock_monotonic() + SECOND, tick);
}

int tracker_fd(const struct tracker *tracker)
{
    return tracker->epoll_fd;
}

void tracker_free(struct tracker *tracker)
{
    struct watch_node *root = tracker->tree.root;
    for (struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        struct unit *unit = group_of(node)->unit;
        if (unit == NULL || unit->group != group_of(node))
            continue;
        if (unit->shares != NULL)
            reading_unit(tracker, unit, FIELDS(PERCPU));
        memo_note(tracker, unit);
    }

    /* From here on every unit seems to end, which the listener must not record. */
    tracker->stopping = true;
    watch_tree_free(&tracker->tree);
    endings_run_checks(tracker);
    while (chores_do_next(tracker))
        continue;
    chores_expire(tracker, INT64_MAX);

    workers_free(tracker->workers);
    users_free(&tracker->users);
    timers_free(&tracker->timers);
    devices_clear(&tracker->devices);
    reader_free(&tracker->reader);
    sample_free(&tracker->sample);
    sample_free(&tracker->side_sample);
    hierarchies_free(&tracker->hierarchies);
    if (tracker->mounts_notice.fd >= 0)
        close(tracker->mounts_notice.fd);
    close(tracker->epoll_fd);
}
