#include "jobs/top_metrics/top_metrics.h"

#include "common/alloc.h"
#include "jobs/message.h"
#include "jobs/output/display.h"
#include "jobs/output/table.h"

struct listing {
    struct host_status host_status;
    struct requests requests;
    bool many;
    bool *told; /* for each host and request: that it gives no value */
    struct table table;
};

/* Without a metric, it says that the host is missing. */
struct value_row {
    int64_t time_ns;
    const char *host;
    struct value value;
    int64_t delay_ns;
};

enum part { TIME, CLOCK, TYPE, HOST, METRIC, INSTANCE, VALUE, VALUE_OR_STATE, UNIT, STATE, DELAY };

static void fill(struct cell *cell, const void *context)
{
    const struct value_row *row = context;
    const struct value *value = &row->value;
    const char *state = value->metric != NULL ? NULL : "missing";
    const char *const texts[DELAY + 1] = {[TYPE] = value->metric != NULL ? "value" : "host",
                                          [HOST] = row->host,
                                          [METRIC] = value->metric,
                                          [INSTANCE] = value->instance,
                                          [VALUE] = value->string,
                                          [VALUE_OR_STATE] = state != NULL ? state : value->string,
                                          [UNIT] = value->unit,
                                          [STATE] = state};
    if (cell->of == TIME || cell->of == DELAY) {
        cell_set_integer(cell, cell->of == TIME ? row->time_ns : row->delay_ns);
    } else if (cell->of == CLOCK) {
        display_clock(&cell->buffer, row->time_ns);
        text_append_format(&cell->buffer, ".%03d", (int)(row->time_ns % SECOND / MILLISECOND));
        cell_set_composed(cell);
    } else if ((cell->of == VALUE || cell->of == VALUE_OR_STATE) && value->number != NULL) {
        cell->kind = CELL_NUMERAL;
        cell->text = value->number;
    } else {
        cell_set_text(cell, texts[cell->of]);
    }
}

/* The instance, which may hold spaces, is last. */
static const struct column text_columns[] = {
    {"TIME", UNIT_TEXT, fill, CLOCK, 12},    {"HOST", UNIT_TEXT, fill, HOST, 15},
    {"METRIC", UNIT_TEXT, fill, METRIC, 36}, {"VALUE", UNIT_REAL, fill, VALUE_OR_STATE, 14},
    {"UNIT", UNIT_TEXT, fill, UNIT, 12},     {"INSTANCE", UNIT_TEXT, fill, INSTANCE},
};

static const struct column record_columns[] = {
    {"time", UNIT_TIME, fill, TIME},         {"type", UNIT_TEXT, fill, TYPE},
    {"host", UNIT_TEXT, fill, HOST},         {"metric", UNIT_TEXT, fill, METRIC},
    {"instance", UNIT_TEXT, fill, INSTANCE}, {"value", UNIT_REAL, fill, VALUE},
    {"unit", UNIT_TEXT, fill, UNIT},         {"state", UNIT_TEXT, fill, STATE},
    {"delay_ns", UNIT_NS, fill, DELAY},
};

static const char *host_name(const struct listing *listing, size_t host)
{
    const struct value_sample *sample = listing->host_status.round->replies[host].last;
    bool own_name = !listing->many && sample != NULL && sample->host_name != NULL;
    return own_name ? sample->host_name : listing->host_status.hosts->items[host].name;
}

static void write_round(struct listing *listing)
{
    for (size_t host = 0; host < listing->host_status.hosts->count; host++) {
        const struct reply *reply = &listing->host_status.round->replies[host];
        struct value_row row = {listing->host_status.time_ns, host_name(listing, host),
                                .delay_ns = reply->sample != NULL ? reply->delay_ns : UNKNOWN};
        if (reply->sample == NULL)
            table_print(&listing->table, &row, stdout);
        for (size_t at = 0; reply->sample != NULL && values_next(reply->sample, &at, &row.value);)
            table_print(&listing->table, &row, stdout);
    }
}

static int error_of(const struct listing *listing, size_t host, size_t request)
{
    const struct value_sample *sample = listing->host_status.round->replies[host].sample;
    return sample != NULL ? sample->errors[request] : 0;
}

static void explain(const char *host, const char *metric, int error)
{
    char cause[PM_MAXERRMSGLEN];
    if (error == PM_ERR_NAME)
        message_print("%s has no metric %s", host, metric);
    else if (error == PM_ERR_INST)
        message_print("%s has no such instance of %s so far", host, metric);
    else if (error == PM_ERR_VALUE)
        message_print("%s has no value for %s so far", host, metric);
    else if (error == PM_ERR_TYPE)
        message_print("%s on %s is neither a number nor a string", metric, host);
    else
        message_print("%s gives no %s: %s", host, metric, pmErrStr_r(error, cause, sizeof cause));
}

static void announce(struct listing *listing)
{
    host_status_announce(&listing->host_status);
    bool *told = listing->told;
    for (size_t host = 0; host < listing->host_status.hosts->count; host++) {
        for (size_t request = 0; request < listing->requests.count; request++, told++) {
            int error = error_of(listing, host, request);
            if (error != 0 && !*told)
                explain(host_name(listing, host), listing->requests.items[request].name, error);
            *told = *told || error != 0;
        }
    }
}

/* A name that no host knows is a typing error, which is better found now than after an hour. */
static bool names_are_known(const struct listing *listing)
{
    const struct host_status *host_status = &listing->host_status;
    bool all_known = true;
    for (size_t request = 0; request < listing->requests.count && host_status->present > 0;
         request++) {
        size_t lacking = 0;
        for (size_t host = 0; host < host_status->hosts->count; host++)
            lacking += error_of(listing, host, request) == PM_ERR_NAME ? 1 : 0;
        if (lacking == host_status->present) {
            message_print("no host that answers has a metric %s",
                          listing->requests.items[request].name);
            all_known = false;
        }
    }
    return all_known;
}

static int list_values(struct listing *listing, struct host_poller *poller, uint64_t samples)
{
    host_status_update(&listing->host_status, poller_await(poller));
    if (!names_are_known(listing))
        return EXIT_FAILURE;
    announce(listing);
    if (listing->host_status.present == 0)
        return EXIT_FAILURE;
    table_print(&listing->table, NULL, stdout);
    for (; samples > 0 && fflush(stdout) == 0; samples--) {
        host_status_update(&listing->host_status, poller_await(poller));
        announce(listing);
        write_round(listing);
    }
    return listing->host_status.present > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int top_metrics_run(const struct hosts *hosts, struct poller_plan plan, struct value_plan wanted,
                    uint64_t samples, enum format format)
{
    plan.probe = &values_probe;
    plan.context = &wanted;
    struct host_poller *poller = poller_start_or_print(&plan);
    if (poller == NULL)
        return EXIT_FAILURE;
    struct listing listing = {.many = wanted.many, .table.format = format};
    if (format == FORMAT_TEXT)
        table_add_all(&listing.table, text_columns, COUNT_OF(text_columns));
    else
        table_add_all(&listing.table, record_columns, COUNT_OF(record_columns));
    host_status_init(&listing.host_status, hosts);
    requests_add(&listing.requests, wanted.list);
    listing.told = alloc_zeroed(hosts->count * listing.requests.count, sizeof *listing.told);

    int status = list_values(&listing, poller, samples);
    poller_stop(poller);
    free(listing.told);
    table_free(&listing.table);
    requests_free(&listing.requests);
    host_status_free(&listing.host_status);
    return status;
}
