#include "jobs/record/daemon.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/stop.h"
#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/sweep.h"
#include "jobs/message.h"
#include "jobs/pcp/pmcd_client.h"

#include <poll.h>

/* Samples from a pmcd: one fetch each, over a connection that is made again when it has to be. */

struct feed {
    struct recorder *recorder;
    struct pmcd_client client;
    struct catalog catalog; /* empty while there is no connection */
    pmID *ids;
};

static const struct wanted sign_of_life = {AGENT_METRIC("node.mode")};

static void feed_init(struct feed *feed, struct recorder *recorder, const char *host)
{
    *feed = (struct feed){recorder};
    pmcd_client_init(&feed->client, host, &sign_of_life, 1);
}

static void feed_free(struct feed *feed)
{
    recorder_release(feed->recorder, &feed->catalog);
    catalog_free(&feed->catalog);
    pmcd_client_free(&feed->client);
    free(feed->ids);
}

static void disconnect(struct feed *feed)
{
    feed_free(feed);
    feed_init(feed, feed->recorder, feed->client.host);
}

static void fail(struct feed *feed, char *problem)
{
    bool has_pmcd = feed->client.state != PMCD_UNREACHABLE && feed->client.state != PMCD_DENIED;
    recorder_interrupt(feed->recorder, has_pmcd ? "agent" : "pmcd");
    problems_set(feed->recorder->problems, PROBLEM_SOURCE, problem);
    disconnect(feed);
}

/* Returns a PCP error, or 0. */
static int choose_metrics(struct feed *feed)
{
    struct catalog *catalog = &feed->catalog;
    int status = catalog_read(catalog, &feed->recorder->config->metrics);
    if (status < 0 || catalog_run_domain(catalog, SCOPE_JOB) == NULL)
        return status < 0 ? status : PM_ERR_NOAGENT;
    feed->ids = alloc_zeroed(catalog->count, sizeof *feed->ids);
    for (size_t i = 0; i < catalog->count; i++)
        feed->ids[i] = catalog->metrics[i].description.pmid;

    const struct metric *cgroups =
        catalog_find_field(catalog, SCOPE_UNARCHIVED, FIELD_CPUS_IN_ROOT);
    if (cgroups != NULL) {
        pmInDom indom = cgroups->description.indom;
        catalog->root_cgroup = pmLookupInDom(indom, "/");
        pmDelProfile(indom, 0, NULL);
        if (catalog->root_cgroup >= 0)
            pmAddProfile(indom, 1, &catalog->root_cgroup);
    }
    return 0;
}

static char *explain(int error)
{
    char cause[PM_MAXERRMSGLEN];
    return alloc_format("cannot fetch from the linux_cgroups agent: %s",
                        pmErrStr_r(error, cause, sizeof cause));
}

static bool connect_anew(struct feed *feed)
{
    struct fetch_result fetched;
    if (!pmcd_client_fetch(&feed->client, 1, &fetched)) {
        fail(feed, pmcd_client_error(&feed->client));
        return false;
    }
    fetch_result_free(&fetched);
    int status = choose_metrics(feed);
    if (status < 0) {
        fail(feed, explain(status));
        return false;
    }
    const struct text *errors = &feed->catalog.errors;
    problems_set(feed->recorder->problems, PROBLEM_METRICS,
                 errors->length > 0 ? alloc_string(errors->data) : NULL);
    return true;
}

/* Returns pmcd's flags, or an error after telling the recorder whose it is. */
static int fetch(struct feed *feed, pmResult **result)
{
    int status = pmFetch((int)feed->catalog.count, feed->ids, result);
    if (status < 0) {
        recorder_interrupt(feed->recorder, "pmcd");
        return status;
    }
    pmValueSet *const *sets = (*result)->vset;
    size_t position = catalog_find_field(&feed->catalog, SCOPE_JOB, FIELD_ID)->position;
    if ((size_t)(*result)->numpmid != feed->catalog.count)
        status = PM_ERR_IPC;
    else if (sets[position]->numval < 0)
        status = sets[position]->numval;
    /* Ids of metrics and instances may now mean something else. */
    else if ((status & PMCD_AGENT_CHANGE) != 0)
        status = PM_ERR_AGAIN;
    if (status < 0) {
        recorder_interrupt(feed->recorder, "agent");
        pmFreeResult(*result);
    }
    return status;
}

/* Null if the agent does not answer; the recorder has then been told why. The caller frees it. */
static pmResult *feed_fetch(struct feed *feed)
{
    pmResult *result = NULL;
    int status = PM_ERR_NOTCONN;
    if (feed->ids != NULL) {
        status = fetch(feed, &result);
        if (status < 0) {
            disconnect(feed);
        } else if ((status & PMCD_NAMES_CHANGE) != 0 && feed->catalog.errors.length > 0) {
            /* A metric that the site asked for may have come into being. */
            pmFreeResult(result);
            disconnect(feed);
        }
    }
    if (feed->ids == NULL) {
        if (!connect_anew(feed))
            return NULL;
        status = fetch(feed, &result);
    }
    if (status < 0) {
        fail(feed, explain(status));
        return NULL;
    }
    problems_set(feed->recorder->problems, PROBLEM_SOURCE, NULL);
    catalog_learn(&feed->catalog, result);
    return result;
}

/* The lock outlives a killed daemon for a moment, in the sweep that it was starting. */
#define LOCK_TIMEOUT_NS SECOND
/* What a busy node may add to an interval, without that being a gap. */
#define DELAY_NS (5 * SECOND)
#define CLOCK_STEP_NS (2 * SECOND)

struct daemon {
    struct recorder *recorder;
    struct feed feed;
    int64_t started_ns; /* 0 once that is in the ledger */
    int64_t asked_ns;   /* for the last sample, on a clock that is never set */
    int64_t answered_ns;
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
    if (stride_ns <= 0 || stride_ns < asked_ns - daemon->answered_ns - CLOCK_STEP_NS ||
        stride_ns > answered_ns - daemon->asked_ns + CLOCK_STEP_NS)
        recorder_interrupt(recorder, "clock");
    else if (stride_ns > recorder->max_interval_ns)
        recorder_interrupt(recorder, "recorder");
    daemon->asked_ns = asked_ns;
    daemon->answered_ns = answered_ns;
}

static void check_interval(struct recorder *recorder)
{
    int64_t interval_ns = recorder->config->interval_ns;
    int64_t linger_ns = recorder->table.node.values[FIELD_LINGER].number;
    char *problem = NULL;
    if (linger_ns != UNKNOWN && interval_ns >= linger_ns)
        problem = alloc_format("the interval (%g s) is not shorter than [agent] linger (%g s), "
                               "so jobs will be lost",
                               (double)interval_ns / SECOND, (double)linger_ns / SECOND);
    problems_set(recorder->problems, PROBLEM_INTERVAL, problem);
}

static void take_sample(struct daemon *daemon)
{
    struct recorder *recorder = daemon->recorder;
    int64_t asked_ns = clock_read(CLOCK_BOOTTIME);
    pmResult *result = feed_fetch(&daemon->feed);
    if (result == NULL) {
        recorder_flush(recorder);
        return;
    }
    if (recorder_set_host(recorder, daemon->feed.catalog.host)) {
        if (daemon->started_ns != 0)
            recorder_mark(recorder, "start", daemon->started_ns);
        daemon->started_ns = 0;
        check_pace(daemon, asked_ns, result_time(result));
        recorder_take(recorder, &(struct sample){&daemon->feed.catalog, &result, 1});
        check_interval(recorder);
    }
    pmFreeResult(result);
}

static void serve(struct daemon *daemon, struct sweeper *sweeper, const sigset_t *waiting)
{
    int64_t interval_ns = daemon->recorder->config->interval_ns;
    int64_t due_ns = clock_monotonic();
    while (!stop_was_requested()) {
        if (clock_monotonic() >= due_ns) {
            take_sample(daemon);
            int64_t late_ns = clock_monotonic() - due_ns;
            due_ns += (late_ns / interval_ns + 1) * interval_ns;
        }
        int64_t sweep_ns = sweeper_poll(sweeper);
        int64_t wait_ns = MAX(MIN(due_ns, sweep_ns) - clock_monotonic(), 0);
        ppoll(NULL, 0, &(struct timespec){wait_ns / SECOND, wait_ns % SECOND}, waiting);
    }
    if (daemon->feed.ids != NULL)
        take_sample(daemon);
    if (daemon->started_ns == 0)
        recorder_mark(daemon->recorder, "stop", clock_wall());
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
