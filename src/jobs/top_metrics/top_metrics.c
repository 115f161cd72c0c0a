#include "jobs/top_metrics/top_metrics.h"

#include "common/alloc.h"
#include "jobs/output/display.h"
#include "jobs/top/line.h"

enum { HOST_WIDTH = 15, METRIC_WIDTH = 36, VALUE_WIDTH = 14, UNIT_WIDTH = 12 };

struct listing {
    struct host_status host_status;
    struct requests requests;
    bool many;
    bool *told; /* for each host and request: that it gives no value */
    struct line line;
};

static void add_cell(struct text *line, const char *cell, size_t width, bool to_right)
{
    struct text shown = {0};
    display_text(&shown, cell);
    size_t used = display_width(text_string(&shown));
    size_t padding = used < width ? width - used : 0;
    display_spaces(line, 1 + (to_right ? padding : 0));
    text_append(line, text_string(&shown));
    if (!to_right && padding > 0)
        display_spaces(line, padding);
    text_free(&shown);
}

/* The instance, which may hold spaces, is last. */
static void write_plain(struct listing *listing, const char *host, const struct value *value)
{
    struct text *line = &listing->line.text;
    if (listing->line.is_header) {
        text_append(line, "TIME        ");
    } else {
        display_clock(line, listing->host_status.time_ns);
        text_append_format(line, ".%03d",
                           (int)(listing->host_status.time_ns % SECOND / MILLISECOND));
    }
    add_cell(line, host, HOST_WIDTH, false);
    add_cell(line, value->metric, METRIC_WIDTH, false);
    add_cell(line, value->number != NULL ? value->number : value->string, VALUE_WIDTH, true);
    add_cell(line, value->unit, UNIT_WIDTH, false);
    add_cell(line, value->instance, 0, false);
    line_end(&listing->line);
}

/* Without a metric, it says that the host is missing. */
static void write_value(struct listing *listing, const char *host, const struct value *value,
                        int64_t delay_ns)
{
    struct line *line = &listing->line;
    if (line->format == FORMAT_TEXT) {
        write_plain(listing, host, value);
        return;
    }
    line_time(line, "time", listing->host_status.time_ns);
    line_text(line, "type", value->metric != NULL ? "value" : "host");
    line_text(line, "host", host);
    line_text(line, "metric", value->metric);
    line_text(line, "instance", value->instance);
    if (value->string != NULL)
        line_text(line, "value", value->string);
    else
        line_literal(line, "value", value->number);
    line_text(line, "unit", value->unit);
    line_text(line, "state", value->metric != NULL ? NULL : "missing");
    line_integer(line, "delay_ns", delay_ns);
    line_end(line);
}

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
        const char *name = host_name(listing, host);
        struct value value = {.string = listing->line.format == FORMAT_TEXT ? "missing" : NULL};
        if (reply->sample == NULL)
            write_value(listing, name, &value, UNKNOWN);
        for (size_t at = 0; reply->sample != NULL && values_next(reply->sample, &at, &value);)
            write_value(listing, name, &value, reply->delay_ns);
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
        command_message("%s has no metric %s", host, metric);
    else if (error == PM_ERR_INST)
        command_message("%s has no such instance of %s so far", host, metric);
    else if (error == PM_ERR_VALUE)
        command_message("%s has no value for %s so far", host, metric);
    else if (error == PM_ERR_TYPE)
        command_message("%s on %s is neither a number nor a string", metric, host);
    else
        command_message("%s gives no %s: %s", host, metric, pmErrStr_r(error, cause, sizeof cause));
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

/* A name that no host knows is a slip, which is better found now than after an hour. */
static bool names_are_known(const struct listing *listing)
{
    const struct host_status *host_status = &listing->host_status;
    bool all_known = true;
    for (size_t request = 0; request < listing->requests.count && host_status->present > 0;
         request++) {
        size_t ignorant = 0;
        for (size_t host = 0; host < host_status->hosts->count; host++)
            ignorant += error_of(listing, host, request) == PM_ERR_NAME ? 1 : 0;
        if (ignorant == host_status->present) {
            command_message("no host that answers has a metric %s",
                            listing->requests.items[request].name);
            all_known = false;
        }
    }
    return all_known;
}

static int list_values(struct listing *listing, struct host_poller *poller, uint64_t samples)
{
    static const struct value titles = {"METRIC", "INSTANCE", "UNIT", "VALUE"};
    host_status_update(&listing->host_status, poller_await(poller));
    if (!names_are_known(listing))
        return EXIT_FAILURE;
    announce(listing);
    if (listing->host_status.present == 0)
        return EXIT_FAILURE;
    listing->line.is_header = listing->line.format != FORMAT_JSON;
    if (listing->line.is_header)
        write_value(listing, "HOST", &titles, UNKNOWN);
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
    char *error = NULL;
    struct host_poller *poller = poller_start(&plan, &error);
    if (poller == NULL) {
        command_message("%s", error);
        free(error);
        return EXIT_FAILURE;
    }
    struct listing listing = {.many = wanted.many, .line.format = format};
    host_status_init(&listing.host_status, hosts);
    requests_add(&listing.requests, wanted.list);
    listing.told = alloc_zeroed(hosts->count * listing.requests.count, sizeof *listing.told);

    int status = list_values(&listing, poller, samples);
    poller_stop(poller);
    free(listing.told);
    text_free(&listing.line.text);
    requests_free(&listing.requests);
    host_status_free(&listing.host_status);
    return status;
}
