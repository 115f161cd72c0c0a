/* pcp jobs top: its options, and the choice between the screen and a stream. */
#include "common/alloc.h"
#include "common/interval.h"
#include "common/scan.h"
#include "jobs/cli/command.h"
#include "jobs/output/terminal.h"
#include "jobs/top/screen.h"
#include "jobs/top/stream.h"
#include "jobs/top_metrics/top_metrics.h"

#include <sys/param.h>

#define SORT_KEYS "cpu, efficiency, memory, elapsed, job, user, name or state"
#define FOR_EVER UINT64_MAX
/* The default time-out is the interval, within these bounds. */
#define SHORTEST_TIMEOUT_NS (250 * MILLISECOND)
#define LONGEST_TIMEOUT_NS (2 * SECOND)

struct settings {
    const char *host;
    struct hosts hosts;
    struct text metrics;
    int64_t interval_ns;
    int64_t timeout_ns;
    uint64_t samples;
    enum format format;
    struct view view;
    bool sorted;
};

static const char *set_host(void *context, const char *value)
{
    struct settings *settings = context;
    return command_set_text(&settings->host, value);
}

static const char *set_hosts(void *context, const char *value)
{
    return hosts_add(&((struct settings *)context)->hosts, value);
}

static const char *set_per_host(void *context, const char *value)
{
    (void)value;
    ((struct settings *)context)->view.per_host = true;
    return NULL;
}

static const char *set_metrics(void *context, const char *value)
{
    struct settings *settings = context;
    text_append_format(&settings->metrics, "%s,", value);
    struct requests requests = {0};
    const char *error = requests_add(&requests, value);
    requests_free(&requests);
    return error;
}

static const char *set_time(int64_t *length_ns, const char *value)
{
    if (!interval_parse(value, length_ns))
        return "is not a time such as 2, 0.5 or 1min";
    return *length_ns >= MILLISECOND ? NULL : "is less than a millisecond";
}

static const char *set_interval(void *context, const char *value)
{
    return set_time(&((struct settings *)context)->interval_ns, value);
}

static const char *set_timeout(void *context, const char *value)
{
    return set_time(&((struct settings *)context)->timeout_ns, value);
}

static const char *set_samples(void *context, const char *value)
{
    struct settings *settings = context;
    bool valid = scan_number(&value, &settings->samples) && *value == '\0' && settings->samples > 0;
    return valid ? NULL : "is not a whole number above 0";
}

static const char *set_steps(void *context, const char *value)
{
    (void)value;
    ((struct settings *)context)->view.steps = true;
    return NULL;
}

static const char *set_ended(void *context, const char *value)
{
    (void)value;
    ((struct settings *)context)->view.ended = true;
    return NULL;
}

static const char *set_sort(void *context, const char *value)
{
    struct settings *settings = context;
    for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++) {
        if (strcasecmp(value, view_sort_name(key)) == 0) {
            settings->view.sort = key;
            settings->sorted = true;
            return NULL;
        }
    }
    return "is not " SORT_KEYS;
}

static const char *set_user(void *context, const char *value)
{
    struct settings *settings = context;
    return command_set_text(&settings->view.user, value);
}

static const char *set_format(void *context, const char *value)
{
    struct settings *settings = context;
    bool valid = command_parse_format(value, &settings->format) && settings->format != FORMAT_HTML;
    return valid ? NULL : "is not text, csv or json";
}

static const struct command_option options[] = {
    {"host", 'h', "HOST", set_host, "ask the pmcd on HOST", "PCP_HOST"},
    {"hosts", '\0', "LIST", set_hosts, "sum over hosts, as in 'node[01-04,07]' or @FILE"},
    {"per-host", '\0', NULL, set_per_host, "with --hosts, show a row for each job and host"},
    {"timeout", '\0', "TIME", set_timeout, "with --hosts, how long to wait for a host"},
    {"metrics", '\0', "LIST", set_metrics, "sample these PCP metrics or subtrees instead of jobs"},
    {"interval", 't', "TIME", set_interval, "time between samples (default: 2 seconds)",
     "PCP_INTERVAL"},
    {"samples", 's', "N", set_samples, "stop after N samples", "PCP_SAMPLES"},
    {"steps", '\0', NULL, set_steps, "show each job's steps too"},
    {"ended", '\0', NULL, set_ended, "show what has just ended too"},
    {"sort", '\0', "KEY", set_sort, SORT_KEYS},
    {"user", 'u', "USER", set_user, "show only the jobs of this user name or uid"},
    {"format", '\0', "FORMAT", set_format, "text, csv or json (one object to a line)"},
    {0},
};

static const char *find_conflict(const struct settings *settings)
{
    const struct view *view = &settings->view;
    bool many = settings->hosts.count > 0;
    if (many && settings->host != NULL)
        return "give either -h or --hosts, not both";
    if (!many && (view->per_host || settings->timeout_ns > 0))
        return "--per-host and --timeout need --hosts";
    if (settings->metrics.length > 0 &&
        (view->steps || view->ended || view->user != NULL || settings->sorted))
        return "--steps, --ended, --sort and --user are for jobs, and do not go with --metrics";
    return NULL;
}

static int show_jobs(const struct settings *settings, const struct hosts *hosts,
                     struct poller_plan plan)
{
    bool on_screen = settings->format == FORMAT_TEXT && terminal_is_capable();
    struct monitor monitor = {.many = settings->hosts.count > 0,
                              .view = settings->view,
                              .samples_left = settings->samples,
                              .wants_sums = on_screen};
    char *error = NULL;
    if (!monitor_start(&monitor, hosts, plan, &error)) {
        command_message("%s", error);
        free(error);
        return EXIT_FAILURE;
    }
    if (monitor.many)
        monitor_announce(&monitor);
    if (monitor.failure != NULL) {
        stream_explain_emptiness(&monitor);
    } else if (on_screen) {
        if (settings->samples == FOR_EVER)
            monitor_hurry(&monitor);
        screen_run(&monitor);
    } else {
        stream_run(&monitor, settings->format);
    }
    int status = monitor.failure != NULL ? EXIT_FAILURE : EXIT_SUCCESS;
    monitor_free(&monitor);
    return status;
}

static int show(const struct settings *settings)
{
    const char *address = settings->host != NULL ? settings->host : PMCD_LOCAL_HOST;
    struct host one = {alloc_string(address),
                       alloc_format("%.*s", (int)strcspn(address, "?"), address)};
    bool many = settings->hosts.count > 0;
    struct hosts hosts = many ? settings->hosts : (struct hosts){.items = &one, .count = 1};
    struct poller_plan plan = {.hosts = hosts.items,
                               .host_count = hosts.count,
                               .interval_ns = settings->interval_ns,
                               .timeout_ns = many ? settings->timeout_ns : POLLER_NO_TIMEOUT};
    if (plan.timeout_ns == 0)
        plan.timeout_ns = MIN(MAX(plan.interval_ns, SHORTEST_TIMEOUT_NS), LONGEST_TIMEOUT_NS);

    struct value_plan wanted = {text_string(&settings->metrics), many};
    int status = settings->metrics.length > 0
                     ? top_metrics_run(&hosts, plan, wanted, settings->samples, settings->format)
                     : show_jobs(settings, &hosts, plan);
    free(one.address);
    free(one.name);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings = {
        .interval_ns = 2 * SECOND, .samples = FOR_EVER, .view.sort = SORT_CPU};
    int status = EXIT_SUCCESS;
    if (command_parse(&top_command, argc, argv, &settings, &status)) {
        const char *conflict = find_conflict(&settings);
        if (conflict != NULL)
            command_message("%s", conflict);
        status = conflict != NULL ? EXIT_USAGE : show(&settings);
    }
    hosts_free(&settings.hosts);
    text_free(&settings.metrics);
    return status;
}

const struct command top_command = {
    "top", "Show the jobs on one node or many, with their use of CPU and memory", options, run};
