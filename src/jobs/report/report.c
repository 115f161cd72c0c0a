/* pcp jobs report: its options, and the way from them to the facts. */
#include "common/interval.h"
#include "common/scan.h"
#include "jobs/cli/site.h"
#include "jobs/report/advice.h"
#include "jobs/report/facts.h"
#include "jobs/report/fields.h"
#include "jobs/report/find.h"
#include "jobs/report/output.h"

#include <sys/param.h>
#include <sys/stat.h>

#define FIRST_PAUSE_NS (100 * MILLISECOND)
#define LONGEST_PAUSE_NS (15 * SECOND)

enum { MAX_PROBLEMS_SHOWN = 10 };

struct settings {
    struct quest quest;
    struct hosts hosts;
    const char *since;
    const char *until;
    const char *config;
    const char *output;
    uint32_t attempt; /* 0 for all */
    int64_t wait_ns;
    enum format format;
};

#define TEXT_SETTER(name, member)                                                                  \
    static const char *name(void *settings, const char *value)                                     \
    {                                                                                              \
        return command_set_text(&((struct settings *)settings)->member, value);                    \
    }

TEXT_SETTER(set_job, quest.id)
TEXT_SETTER(set_archive, quest.archive)
TEXT_SETTER(set_since, since)
TEXT_SETTER(set_until, until)
TEXT_SETTER(set_config, config)
TEXT_SETTER(set_output, output)

static const char *set_ledger(void *context, const char *value)
{
    struct stat status;
    ((struct settings *)context)->quest.ledger = value;
    return stat(value, &status) == 0 && S_ISDIR(status.st_mode) ? NULL : "is not a folder";
}

static const char *set_hosts(void *context, const char *value)
{
    return hosts_add(&((struct settings *)context)->hosts, value);
}

static const char *set_attempt(void *context, const char *value)
{
    uint32_t *attempt = &((struct settings *)context)->attempt;
    bool valid = scan_number32(&value, attempt) && *value == '\0' && *attempt > 0;
    return valid ? NULL : "is not a whole number above 0";
}

static const char *set_wait(void *context, const char *value)
{
    bool valid = interval_parse(value, &((struct settings *)context)->wait_ns);
    return valid ? NULL : "is not a time such as 90 or 15min";
}

static const char *set_format(void *context, const char *value)
{
    enum format *format = &((struct settings *)context)->format;
    bool valid = command_parse_format(value, format) && *format != FORMAT_CSV;
    return valid ? NULL : "is not text, json or html";
}

static const struct command_option options[] = {
    {"hosts", 'h', "LIST", set_hosts, "ask these nodes about a running job", "PCP_HOST"},
    {"archive", 'a', "ARCHIVE", set_archive, "read this; if it holds one job, JOB may be left out",
     "PCP_ARCHIVE"},
    {"attempt", '\0', "N", set_attempt, "only this attempt of a requeued job, from 1"},
    {"since", '\0', "TIME", set_since, "the job ran at or after this time"},
    {"until", '\0', "TIME", set_until, "the job began before this time"},
    {"format", '\0', "FORMAT", set_format, "text, json or html"},
    {"output", 'o', "FILE", set_output, "write to FILE"},
    {"wait", '\0', "TIME", set_wait, "wait up to TIME for every node's record"},
    {"ledger", '\0', "DIR", set_ledger, "read this ledger, and not the site's"},
    {"config", 'c', "FILE", set_config, "read this configuration file"},
    {0},
};

static bool fit_together(const struct settings *settings)
{
    const struct quest *quest = &settings->quest;
    const char *error = NULL;
    if (quest->archive == NULL && quest->id == NULL)
        error = "report needs a JOB, or an --archive";
    else if (quest->archive != NULL &&
             (settings->hosts.count > 0 || quest->ledger != NULL || settings->wait_ns > 0))
        error = "--archive cannot go with --hosts, --ledger or --wait";
    if (error != NULL) {
        command_message("%s", error);
        fputs("Try \"pcp jobs report --help\".\n", stderr);
    }
    return error == NULL;
}

static void await_delivery(const struct quest *quest, int64_t wait_ns)
{
    int64_t began_ns = clock_monotonic();
    for (int64_t pause_ns = FIRST_PAUSE_NS; wait_ns > 0 && !find_is_delivered(quest);
         pause_ns = MIN(pause_ns + pause_ns / 2, LONGEST_PAUSE_NS)) {
        int64_t sleep_ns = MIN(pause_ns, wait_ns - (clock_monotonic() - began_ns));
        if (sleep_ns <= 0)
            break;
        nanosleep(&(struct timespec){sleep_ns / SECOND, sleep_ns % SECOND}, NULL);
    }
}

static bool choose_attempt(struct runs *runs, uint32_t attempt)
{
    long long first = member_integer(array_lowest(runs->hosts, "attempt"), "attempt");
    long long last = member_integer(array_highest(runs->hosts, "attempt"), "attempt");
    runs_keep_attempt(runs, attempt);
    if (json_array_size(runs->hosts) > 0)
        return true;
    if (first == last)
        command_message("no attempt %u was found, only attempt %lld", attempt, first);
    else
        command_message("no attempt %u was found; the first is %lld, and the last %lld", attempt,
                        first, last);
    return false;
}

static void tell_problems(const json_t *problems, bool in_full)
{
    size_t count = json_array_size(problems);
    size_t shown = in_full || count <= MAX_PROBLEMS_SHOWN ? count : MAX_PROBLEMS_SHOWN - 1;
    for (size_t i = 0; i < shown; i++)
        command_message("%s", json_string_value(json_array_get(problems, i)));
    if (shown < count)
        command_message("and %zu more problems, which --format json lists", count - shown);
}

static bool report(const struct settings *settings)
{
    struct runs runs = runs_new();
    json_t *problems = array_new();
    await_delivery(&settings->quest, settings->wait_ns);
    bool done = find_job(&settings->quest, &runs, problems) &&
                (settings->attempt == 0 || choose_attempt(&runs, settings->attempt));
    if (done)
        find_details(&settings->quest, &runs, problems);
    tell_problems(problems, !done);
    if (done) {
        json_t *facts = facts_build(runs.hosts, runs.steps, problems);
        advice_give(facts);
        done = output_write(facts, settings->format, settings->output);
        json_decref(facts);
    }
    json_decref(problems);
    runs_free(&runs);
    return done;
}

static int run(int argc, char **argv)
{
    struct settings settings = {0};
    struct config config = {0};
    settings.quest = (struct quest){.hosts = &settings.hosts, .config = &config.record};
    int status = EXIT_SUCCESS;
    if (command_parse(&report_command, argc, argv, &settings, &status)) {
        if (!fit_together(&settings) ||
            !dates_read_options(NULL, settings.since, settings.until, &settings.quest.period))
            status = EXIT_USAGE;
        /* A wrong line of the site's is no reason to refuse a user their report. */
        else if (!site_load(settings.config, &config) && settings.config != NULL)
            status = EXIT_FAILURE;
        else
            status = report(&settings) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    config_free(&config);
    hosts_free(&settings.hosts);
    return status;
}

const struct command report_command = {"report",
                                       "Say how one job did, and what to ask for next time",
                                       options,
                                       run,
                                       {.operand = "JOB", .set = set_job}};
