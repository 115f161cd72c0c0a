#include "jobs/top/monitor.h"

#include "common/alloc.h"
#include "jobs/message.h"
#include "jobs/top/sums.h"

#include <stdatomic.h>
#include <sys/param.h>

/* The kernel charges CPU time in ticks, so a rate over much less than this jumps about. */
#define STEADY_INTERVAL_NS (500 * MILLISECOND)

/* Static, since a host's thread may outlive the monitor. */
static atomic_bool with_steps;

struct host_reader {
    struct pmcd_client client;
    struct fetch_result previous;
    struct held_rates held;
};

static void *open_reader(const char *address, void *context)
{
    struct host_reader *reader = alloc_zeroed(1, sizeof *reader);
    pmcd_client_init(&reader->client, address, rows_metrics()->wanted, rows_metrics()->count);
    reader->client.among_many = ((const struct monitor *)context)->many;
    return reader;
}

static void *take_jobs(void *state, char **failure)
{
    struct host_reader *reader = state;
    struct fetch_result current;
    struct job_sample *sample = NULL;
    size_t count = with_steps ? rows_metrics()->count : rows_metrics()->count_without_steps;
    if (pmcd_client_fetch_next(&reader->client, count, &reader->previous, &current))
        sample = rows_build(&reader->previous, &current, &reader->held);
    else
        *failure = pmcd_client_error(&reader->client);
    fetch_result_free(&reader->previous);
    reader->previous = current;
    return sample;
}

static void discard_jobs(void *sample)
{
    rows_free_sample(sample);
}

static void close_reader(void *state)
{
    struct host_reader *reader = state;
    fetch_result_free(&reader->previous);
    pmcd_client_free(&reader->client);
    free(reader->held.items);
    free(reader);
}

static bool is_same_pmcd(const struct job_sample *one, const struct job_sample *other)
{
    return other != NULL && one->pmcd_pid != UNKNOWN && one->pmcd_pid == other->pmcd_pid &&
           one->host_name != NULL && other->host_name != NULL &&
           strcmp(one->host_name, other->host_name) == 0;
}

/* A node that is listed under two names would count twice in every sum. */
static void identify(struct monitor *monitor, size_t host)
{
    const struct reply *replies = monitor->host_status.round->replies;
    const struct job_sample *sample = replies[host].last;
    struct identity *identity = &monitor->identities[host];
    if (sample == NULL || sample->head.connection == identity->connection)
        return;
    identity->connection = sample->head.connection;
    for (size_t i = 0; i < monitor->host_status.hosts->count && identity->same_as == NULL; i++) {
        const struct identity *other = &monitor->identities[i];
        if (i != host && other->connection != 0 && other->same_as == NULL &&
            is_same_pmcd(sample, replies[i].last))
            identity->same_as = &monitor->host_status.hosts->items[i];
    }
}

/* A node learns its cluster's name from a job, and not from every job. */
static const char *cluster_of(const struct rows *rows)
{
    const char *cluster = NULL;
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        const char *own = run_text(&row->run, FIELD_CLUSTER);
        if (cluster != NULL && own != NULL && strcmp(cluster, own) != 0)
            return NULL;
        cluster = own != NULL ? own : cluster;
    }
    return cluster;
}

static void add_parts(struct monitor *monitor, const struct reply *reply, const char *host)
{
    const struct rows *rows = &((const struct job_sample *)reply->last)->rows;
    struct rows *parts = &monitor->parts;
    struct row *first = parts->items + parts->count;
    const char *cluster = monitor->many ? cluster_of(rows) : NULL;
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        struct row *part = &parts->items[parts->count++];
        *part = *row;
        part->run = run_view(&row->run);
        run_borrow_text(&part->run, FIELD_HOST, host);
        part->time_ns = parts->time_ns;
        part->delay_ns = reply->delay_ns;
        part->parent = row->parent != NULL ? first + (row->parent - rows->items) : NULL;
        if (!run_has(&row->run, FIELD_CLUSTER))
            run_borrow_text(&part->run, FIELD_CLUSTER, cluster);
        if (reply->sample == NULL && !row_is_in_state(row, "ended")) {
            run_borrow_text(&part->run, FIELD_STATE, STATE_MISSING);
            row_forget_figures(part);
        }
    }
    if (reply->sample != NULL)
        parts->node_cpus = fetch_result_sum(parts->node_cpus, rows->node_cpus);
}

static void gather_many(struct monitor *monitor)
{
    const struct host_status *host_status = &monitor->host_status;
    size_t count = 0;
    bool unheard = false;
    for (size_t i = 0; i < host_status->hosts->count; i++) {
        const struct job_sample *sample = host_status->round->replies[i].last;
        count += sample != NULL ? sample->rows.count : 0;
        unheard = unheard || sample == NULL;
        identify(monitor, i);
    }
    monitor->parts = (struct rows){.time_ns = host_status->time_ns,
                                   .items = alloc_resized(NULL, count, sizeof(struct row))};
    for (size_t i = 0; i < host_status->hosts->count; i++) {
        if (host_status->round->replies[i].last != NULL && monitor->identities[i].same_as == NULL)
            add_parts(monitor, &host_status->round->replies[i], host_status->hosts->items[i].name);
    }
    sums_build(&monitor->sums, &monitor->parts, unheard);
    monitor->failure = host_status->present == 0 ? "no host answers" : NULL;
}

static void gather_one(struct monitor *monitor)
{
    const struct reply *reply = &monitor->host_status.round->replies[0];
    const struct job_sample *sample = reply->sample;
    monitor->failure = reply->failure;
    if (sample == NULL)
        return;
    monitor->host_name = sample->host_name;
    monitor->parts =
        (struct rows){.time_ns = sample->rows.time_ns,
                      .items = alloc_resized(NULL, sample->rows.count, sizeof(struct row))};
    add_parts(monitor, reply, sample->host_name);
}

static void gather(struct monitor *monitor, const struct round *round)
{
    rows_free(&monitor->parts);
    rows_free(&monitor->sums);
    host_status_update(&monitor->host_status, round);
    if (monitor->many)
        gather_many(monitor);
    else
        gather_one(monitor);
}

bool monitor_start(struct monitor *monitor, const struct hosts *hosts, struct poller_plan plan)
{
    static const struct probe probe = {open_reader, take_jobs, discard_jobs, close_reader};
    with_steps = monitor->view.steps;
    plan.probe = &probe;
    plan.context = monitor;
    monitor->poller = poller_start_or_print(&plan);
    if (monitor->poller == NULL)
        return false;
    host_status_init(&monitor->host_status, hosts);
    monitor->identities = alloc_zeroed(hosts->count, sizeof *monitor->identities);
    gather(monitor, poller_await(monitor->poller));
    return true;
}

void monitor_free(struct monitor *monitor)
{
    rows_free(&monitor->parts);
    rows_free(&monitor->sums);
    poller_stop(monitor->poller);
    host_status_free(&monitor->host_status);
    free(monitor->identities);
}

void monitor_await(struct monitor *monitor)
{
    gather(monitor, poller_await(monitor->poller));
    monitor->samples_left--;
}

bool monitor_poll(struct monitor *monitor, int64_t *again_ns)
{
    const struct round *round = poller_poll(monitor->poller, again_ns);
    if (round != NULL) {
        gather(monitor, round);
        monitor->samples_left--;
    }
    return round != NULL;
}

void monitor_hurry(struct monitor *monitor)
{
    const struct round *round = monitor->host_status.round;
    int64_t delay_ns = 0;
    for (size_t i = 0; i < monitor->host_status.hosts->count; i++)
        delay_ns = MAX(delay_ns, round->replies[i].sample != NULL ? round->replies[i].delay_ns : 0);
    poller_hurry(monitor->poller, round->tick_ns + delay_ns + STEADY_INTERVAL_NS);
}

void monitor_show_steps(struct monitor *monitor, bool steps)
{
    with_steps = monitor->view.steps = steps;
    monitor_hurry(monitor);
}

const struct rows *monitor_jobs(const struct monitor *monitor)
{
    return monitor->many ? &monitor->sums : &monitor->parts;
}

const struct rows *monitor_rows(const struct monitor *monitor)
{
    return monitor->view.per_host ? &monitor->parts : monitor_jobs(monitor);
}

unsigned monitor_features(const struct monitor *monitor, struct selection selection)
{
    unsigned features = selection_features(selection);
    if (!monitor->many)
        return features & ~(unsigned)FEATURE_CLUSTERS;
    return features | (monitor->view.per_host ? FEATURE_PER_HOST : FEATURE_SUMS);
}

void monitor_announce(struct monitor *monitor)
{
    host_status_announce(&monitor->host_status);
    for (size_t i = 0; i < monitor->host_status.hosts->count; i++) {
        struct identity *identity = &monitor->identities[i];
        if (identity->same_as != NULL && !identity->told)
            message_print("%s is the same host as %s, and is counted once",
                          monitor->host_status.hosts->items[i].name, identity->same_as->name);
        identity->told = identity->same_as != NULL;
    }
}

char *monitor_describe_work_outside_jobs(const struct monitor *monitor)
{
    const struct host_status *host_status = &monitor->host_status;
    const char *busiest = NULL;
    double most = 0;
    size_t count = 0;
    for (size_t i = 0; i < host_status->hosts->count; i++) {
        const struct job_sample *sample = host_status->round->replies[i].sample;
        if (sample == NULL || sample->cpus_outside_jobs == 0 ||
            monitor->identities[i].same_as != NULL)
            continue;
        count++;
        busiest = sample->cpus_outside_jobs > most ? host_status->hosts->items[i].name : busiest;
        most = fmax(most, sample->cpus_outside_jobs);
    }
    if (count == 0)
        return NULL;
    struct text words = {0};
    text_append_format(&words, "%.1f CPUs are busy outside any job", most);
    if (monitor->many)
        text_append_format(&words, " on %s", busiest);
    if (count > 1)
        text_append_format(&words, ", and some on %zu more", count - 1);
    text_append(&words, ": see top --processes");
    return words.data;
}

char *monitor_explain_emptiness(const struct monitor *monitor)
{
    if (monitor->failure != NULL)
        return alloc_string(monitor->failure);
    struct text cause = {0};
    text_append(&cause, "no job");
    view_append_users(&cause, &monitor->view, " of user ");
    text_append(&cause, " is running");
    return cause.data;
}

char *monitor_doctor_hint(const struct monitor *monitor)
{
    const char *purpose = monitor->failure != NULL ? "To learn what to do" : "If you expected one";
    const struct host *host = &monitor->host_status.hosts->items[0];
    if (pmcd_client_is_local(&(struct pmcd_client){.host = host->address}) && !monitor->many)
        return alloc_format("%s, run: pcp jobs doctor", purpose);
    return alloc_format("%s, run: pcp jobs doctor -h %s", purpose,
                        monitor->host_status.hosts->count == 1 ? host->name : "HOST");
}
