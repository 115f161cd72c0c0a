/* pcp jobs top: its options, and the choice between the screen and a stream. */
#include "common/alloc.h"
#include "common/interval.h"
#include "common/scan.h"
#include "jobs/cli/options.h"
#include "jobs/message.h"
#include "jobs/output/file.h"
#include "jobs/output/terminal.h"
#include "jobs/top/screen.h"
#include "jobs/top/stream.h"
#include "jobs/top_metrics/top_metrics.h"
#include "jobs/top_processes/top_processes.h"

#include <sys/param.h>

#define SORT_KEYS "cpu, efficiency, memory, elapsed, job, user, name or state"
#define FOR_EVER UINT64_MAX
/* The default time-out is the interval, within these bounds. */
#define MIN_TIMEOUT_NS (250 * MILLISECOND)
#define MAX_TIMEOUT_NS (2 * SECOND)

struct settings {
    struct options options;
    struct text metrics;
    int64_t interval_ns;
    int64_t timeout_ns;
    uint64_t samples;
    struct view view;
    bool sorted;
    bool shows_processes;
};

static const char *set_processes(void *context, const char *value)
{
    (void)value;
    ((struct settings *)context)->shows_processes = true;
    return NULL;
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

static const struct command_option options[] = {
    OPTION_HOST("ask the pmcd on HOST"),
    OPTION_HOSTS("sum over hosts, as in 'node[01-04,07]' or @FILE"),
    {"per-host", '\0', NULL, set_per_host, "with --hosts, show a row for each job and host"},
    {"timeout", '\0', "TIME", set_timeout, "with --hosts, how long to wait for a host"},
    {"metrics", '\0', "LIST", set_metrics, "sample these PCP metrics or subtrees instead of jobs"},
    {"processes", '\0', NULL, set_processes,
     "show processes instead of jobs, each with its job or none"},
    OPTION_LIMIT("with --processes, only the busiest N"),
    {"interval", 't', "TIME", set_interval, "time between samples (default: 2 seconds)",
     "PCP_INTERVAL"},
    {"samples", 's', "N", set_samples, "stop after N samples", "PCP_SAMPLES"},
    {"steps", '\0', NULL, set_steps, "show each job's steps too"},
    {"ended", '\0', NULL, set_ended, "show what has just ended too"},
    {"sort", '\0', "KEY", set_sort, SORT_KEYS},
    OPTION_USER,
    OPTION_TIMEZONE,
    OPTION_FORMAT("text, csv or json (one object to a line)"),
    OPTION_OUTPUT,
    {0},
};

static const char *find_conflict(const struct settings *settings)
{
    const struct view *view = &settings->view;
    bool many = settings->options.is_host_list;
    if (!many && (view->per_host || settings->timeout_ns > 0))
        return "--per-host and --timeout need --hosts";
    if (settings->metrics.length > 0 &&
        (view->steps || view->ended || view->users.count > 0 || settings->sorted))
        return "--steps, --ended, --sort and --user are for jobs, and do not go with --metrics";
    if (settings->shows_processes && (view->steps || view->ended || view->per_host ||
                                      settings->sorted || settings->metrics.length > 0))
        return "--steps, --ended, --sort, --per-host and --metrics do not go with --processes";
    if (!settings->shows_processes && settings->options.limit > 0)
        return "--limit needs --processes";
    return NULL;
}

static int show_jobs(const struct settings *settings, const struct hosts *hosts,
                     struct poller_plan plan)
{
    bool on_screen = settings->options.format == FORMAT_TEXT && terminal_is_capable();
    struct monitor monitor = {.many = settings->options.is_host_list,
                              .view = settings->view,
                              .samples_left = settings->samples};
    if (!monitor_start(&monitor, hosts, plan))
        return EXIT_FAILURE;
    if (monitor.many)
        monitor_announce(&monitor);
    if (monitor.failure != NULL) {
        stream_explain_emptiness(&monitor);
    } else if (on_screen) {
        if (settings->samples == FOR_EVER)
            monitor_hurry(&monitor);
        screen_run(&monitor);
    } else {
        stream_run(&monitor, settings->options.format);
    }
    int status = monitor.failure != NULL ? EXIT_FAILURE : EXIT_SUCCESS;
    monitor_free(&monitor);
    return status;
}

static int show(const struct settings *settings)
{
    const struct options *given = &settings->options;
    if (!output_file_begin(given->output) || !output_file_finish(given->output))
        return EXIT_FAILURE;
    struct poller_plan plan = {.hosts = given->hosts.items,
                               .host_count = given->hosts.count,
                               .interval_ns = settings->interval_ns,
                               .timeout_ns =
                                   given->is_host_list ? settings->timeout_ns : POLLER_NO_TIMEOUT};
    if (plan.timeout_ns == 0)
        plan.timeout_ns = MIN(MAX(plan.interval_ns, MIN_TIMEOUT_NS), MAX_TIMEOUT_NS);
    if (settings->shows_processes)
        return top_processes_run(given, plan, settings->samples);
    if (settings->metrics.length == 0)
        return show_jobs(settings, &given->hosts, plan);
    struct value_plan wanted = {text_string(&settings->metrics), given->is_host_list};
    return top_metrics_run(&given->hosts, plan, wanted, settings->samples, given->format);
}

static int run(int argc, char **argv)
{
    struct settings settings = {{FORMAT_BIT(FORMAT_CSV) | FORMAT_BIT(FORMAT_JSON)},
                                .interval_ns = 2 * SECOND,
                                .samples = FOR_EVER,
                                .view.sort = SORT_CPU};
    int status = EXIT_SUCCESS;
    if (command_parse(&top_command, argc, argv, &settings, &status)) {
        settings.view.users = settings.options.users;
        if (settings.options.hosts.count == 0)
            hosts_add_address(&settings.options.hosts, PMCD_LOCAL_HOST);
        const char *conflict = find_conflict(&settings);
        if (conflict != NULL)
            message_print("%s", conflict);
        bool is_valid =
            conflict == NULL && (settings.options.zone == NULL ||
                                 options_read_period(&settings.options, &(struct period){0}));
        status = is_valid ? show(&settings) : EXIT_USAGE;
    }
    options_free(&settings.options);
    text_free(&settings.metrics);
    return status;
}

const struct command top_command = {
    "top", "Show the jobs on one node or many, with their use of CPU and memory", options, run};
