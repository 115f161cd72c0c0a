#include "jobs/record/daemon.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/stop.h"
#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/sweeper.h"
#include "jobs/message.h"
#include "jobs/record/feed.h"

#include <poll.h>

/* The lock outlives a killed daemon for a moment, in the sweep that it was starting. */
#define LOCK_TIMEOUT_NS SECOND
/* What a busy node may add to an interval, without that being a gap. */
#define DELAY_NS (5 * SECOND)
#define CLOCK_STEP_NS (2 * SECOND)
#define RECONNECT_NS (SECOND / 2)

struct daemon {
    struct recorder *recorder;
    struct feed feed;
    int64_t started_ns; /* 0 once that is in the ledger */
    int64_t asked_ns;   /* for the last sample, on a clock that is never set */
    int64_t answered_ns;
    bool has_closed_spool;
};

static char *read_boot_id(const struct config *config)
{
    char *path = alloc_format("%s/proc/sys/kernel/random/boot_id", config->root);
    struct text id = {0};
    file_read(path, 64, &id);
    free(path);
    text_truncate(&id, strcspn(text_string(&id), "\n"));
    if (id.length == 0)
        text_free(&id);
    return id.data;
}

static void note_boot(struct daemon *daemon, const struct config *config)
{
    struct recorder *recorder = daemon->recorder;
    char *old = recorder->state.boot_id;
    char *id = pmcd_client_is_local(&daemon->feed.client) ? read_boot_id(config) : NULL;
    recorder->trusts_uptime = id == NULL;
    if (old != NULL && id != NULL && strcmp(old, id) != 0) {
        recorder_interrupt(recorder, "reboot");
        recorder_close_interrupted(recorder);
    }
    recorder_interrupt(recorder, "recorder");
    recorder->state.boot_id = id;
    free(old);
}

static void check_pace(struct daemon *daemon, int64_t asked_ns, int64_t time_ns)
{
    struct recorder *recorder = daemon->recorder;
    int64_t answered_ns = clock_read(CLOCK_BOOTTIME);
    int64_t stride_ns = time_ns - recorder->previous_ns;
    recorder->gaps.clock_was_set =
        stride_ns <= 0 ||
        (daemon->asked_ns != 0 && (stride_ns < asked_ns - daemon->answered_ns - CLOCK_STEP_NS ||
                                   stride_ns > answered_ns - daemon->asked_ns + CLOCK_STEP_NS));
    if (recorder->gaps.clock_was_set)
        recorder_interrupt(recorder, "clock");
    else if (stride_ns > recorder->max_interval_ns)
        recorder_interrupt(recorder, "recorder");
    daemon->asked_ns = asked_ns;
    daemon->answered_ns = answered_ns;
}

static void check_interval(struct recorder *recorder, int64_t linger_ns)
{
    int64_t interval_ns = recorder->config->interval_ns;
    char *problem = NULL;
    if (linger_ns != UNKNOWN && interval_ns >= linger_ns)
        problem = alloc_format("the interval (%g s) is not shorter than [agent] linger (%g s), "
                               "so jobs will be lost",
                               (double)interval_ns / SECOND, (double)linger_ns / SECOND);
    problems_set(recorder->problems, PROBLEM_INTERVAL, problem);
}

static void follow_privacy(struct daemon *daemon)
{
    struct recorder *recorder = daemon->recorder;
    if (!daemon->feed.is_private || daemon->has_closed_spool)
        return;
    int status = directory_make_private(recorder->directory);
    daemon->has_closed_spool = status == 0;
    problems_set(recorder->problems, PROBLEM_PRIVACY,
                 status < 0 ? alloc_format("cannot keep other users out of %s: %s",
                                           recorder->directory->root, strerror(-status))
                            : NULL);
}

/* False if the agent does not answer. */
static bool take_sample(struct daemon *daemon)
{
    struct recorder *recorder = daemon->recorder;
    struct feed *feed = &daemon->feed;
    int64_t asked_ns = clock_read(CLOCK_BOOTTIME);
    if (!feed_fetch(feed)) {
        recorder_flush(recorder);
        return false;
    }
    follow_privacy(daemon);
    if (recorder_set_host(recorder, feed->catalog.host)) {
        if (daemon->started_ns != 0)
            marks_add_start(recorder, daemon->started_ns);
        daemon->started_ns = 0;
        check_pace(daemon, asked_ns, result_time(feed->results[feed->result_count - 1]));
        recorder->gaps.latest = feed->losses;
        recorder_take(recorder,
                      &(struct sample){&feed->catalog, feed->results, feed->result_count});
        check_interval(recorder, feed->linger_ns);
    }
    feed_free_results(feed);
    return true;
}

/* Returns whether the agent has exited. */
static bool wait_until(struct feed *feed, int64_t until_ns, const sigset_t *waiting)
{
    int64_t wait_ns = MAX(until_ns - clock_monotonic(), 0);
    struct pollfd agent = {feed->agent_fd, POLLIN};
    if (ppoll(&agent, 1, &(struct timespec){wait_ns / SECOND, wait_ns % SECOND}, waiting) <= 0)
        return false;
    close(feed->agent_fd);
    feed->agent_fd = -1;
    return true;
}

static void serve(struct daemon *daemon, struct sweeper *sweeper, const sigset_t *waiting)
{
    int64_t interval_ns = daemon->recorder->config->interval_ns;
    int64_t due_ns = clock_monotonic();
    while (!stop_was_requested()) {
        if (clock_monotonic() >= due_ns) {
            int64_t step_ns = take_sample(daemon) ? interval_ns : MIN(interval_ns, RECONNECT_NS);
            due_ns += ((clock_monotonic() - due_ns) / step_ns + 1) * step_ns;
        }
        const struct spool *spool = daemon->recorder->spool;
        int64_t sweep_ns = sweeper_poll(sweeper, spool != NULL ? spool_written_count(spool) : 0);
        /* pmcd may not notice that an agent has died, and start another, until a client asks. */
        if (wait_until(&daemon->feed, MIN(due_ns, sweep_ns), waiting))
            due_ns = MIN(due_ns, clock_monotonic() + RECONNECT_NS);
    }
    if (daemon->feed.ids != NULL)
        take_sample(daemon);
    if (daemon->started_ns == 0)
        marks_add_stop(daemon->recorder);
    recorder_pause(daemon->recorder);
}

static void publish_problems(struct recorder *recorder)
{
    int status = problems_publish(recorder->problems, recorder->directory, RECORDER_PROBLEMS);
    if (status < 0)
        message_print("cannot write %s/" RECORDER_PROBLEMS ": %s", recorder->directory->root,
                      strerror(-status));
}

bool daemon_run(struct recorder *recorder, const struct config *config, const char *config_path,
                const char *host)
{
    sigset_t waiting = stop_catch_signals();
    int lock = directory_lock(recorder->directory, RECORDER_LOCK, LOCK_TIMEOUT_NS);
    if (lock < 0) {
        message_print("cannot record in %s: %s", recorder->directory->root,
                      lock == -EWOULDBLOCK ? "another recorder is running there" : strerror(-lock));
        return false;
    }
    publish_problems(recorder);
    recorder->max_interval_ns = 2 * config->record.interval_ns + DELAY_NS;
    bool fine = recorder_open(recorder, DAEMON_CHECKPOINT, false);
    if (fine) {
        struct daemon daemon = {recorder, .started_ns = clock_wall()};
        char own_name[MAXHOSTNAMELEN + 1] = "";
        gethostname(own_name, MAXHOSTNAMELEN);
        feed_init(&daemon.feed, recorder, host);

        note_boot(&daemon, config);
        struct sweeper *sweeper =
            sweeper_new(&config->record, config_path,
                        pmcd_client_is_local(&daemon.feed.client) ? own_name : host);
        serve(&daemon, sweeper, &waiting);
        fine = recorder->problems->lines[PROBLEM_LEDGER] == NULL;
        feed_free(&daemon.feed);
        sweeper_free(sweeper);
    }
    recorder_close(recorder);
    problems_withdraw(recorder->problems);
    close(lock);
    return fine;
}
