/* pcp jobs report: its options, and the way from them to the report. */
#include "common/interval.h"
#include "common/scan.h"
#include "jobs/cli/options.h"
#include "jobs/cli/site.h"
#include "jobs/ledger/layout.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/output/file.h"
#include "jobs/output/jobstats.h"
#include "jobs/output/page/page.h"
#include "jobs/output/terminal.h"
#include "jobs/report/describe.h"
#include "jobs/report/text.h"

#include <sys/param.h>

#define FIRST_PAUSE_NS (100 * MILLISECOND)
#define MAX_PAUSE_NS (15 * SECOND)

enum { MIN_LINES = 23, MAX_LINES = 40 };

struct settings {
    struct options options;
    const char *id;
    uint32_t attempt; /* 0 for all */
    int64_t wait_ns;
    bool by_own_id;
};

static const char *set_job(void *settings, const char *value)
{
    return command_set_text(&((struct settings *)settings)->id, value);
}

static const char *set_raw_id(void *settings, const char *value)
{
    (void)value;
    ((struct settings *)settings)->by_own_id = true;
    return NULL;
}

static const char *set_attempt(void *settings, const char *value)
{
    uint32_t *attempt = &((struct settings *)settings)->attempt;
    bool valid = scan_number32(&value, attempt) && *value == '\0' && *attempt > 0;
    return valid ? NULL : "is not a whole number above 0";
}

static const char *set_wait(void *settings, const char *value)
{
    bool valid = interval_parse(value, &((struct settings *)settings)->wait_ns);
    return valid ? NULL : "is not a time such as 90 or 15min";
}

static const struct command_option options[] = {
    OPTION_HOST("ask the pmcd on HOST about a running job"),
    OPTION_HOSTS("ask all of these, as in 'node[01-04,07]' or @FILE"),
    OPTION_ARCHIVE("read this; if it holds one job, JOB may be left out"),
    {"attempt", '\0', "N", set_attempt, "only this attempt of a requeued job, from 1"},
    {"raw-id", '\0', NULL, set_raw_id, "JOB is one job, even if its array has that id too"},
    OPTIONS_PERIOD,
    OPTION_TIMEZONE,
    OPTION_FORMAT("text, json, html or jobstats"),
    OPTION_OUTPUT,
    {"wait", '\0', "TIME", set_wait, "wait up to TIME for every node's record"},
    OPTION_LEDGER,
    OPTION_CONFIG,
    {0},
};

static bool fit_together(const struct settings *settings)
{
    const struct options *given = &settings->options;
    const char *error = NULL;
    if (given->archive == NULL && settings->id == NULL)
        error = "report needs a JOB, or an --archive";
    else if (given->archive != NULL &&
             (given->hosts.count > 0 || given->ledgers.count > 0 || settings->wait_ns > 0))
        error = "--archive cannot go with --hosts, --ledger or --wait";
    if (error != NULL) {
        message_print("%s", error);
        fputs("Try \"pcp jobs report --help\".\n", stderr);
    }
    return error == NULL;
}

static void await_delivery(const struct job_query *query, int64_t wait_ns)
{
    int64_t began_ns = clock_monotonic();
    for (int64_t pause_ns = FIRST_PAUSE_NS; wait_ns > 0 && !find_is_delivered(query);
         pause_ns = MIN(pause_ns + pause_ns / 2, MAX_PAUSE_NS)) {
        int64_t sleep_ns = MIN(pause_ns, wait_ns - (clock_monotonic() - began_ns));
        if (sleep_ns <= 0)
            break;
        clock_sleep(sleep_ns);
    }
}

static bool choose_attempt(struct job *job, uint32_t attempt)
{
    if (attempt == 0 || job_keep_attempt(job, attempt))
        return true;
    struct attempt earliest = {0};
    job_next_attempt(job, &earliest);
    long long first = earliest.number;
    long long last = job_last_attempt(job).number;
    if (first == last)
        message_print("no attempt %u was found, only attempt %lld", attempt, first);
    else
        message_print("no attempt %u was found; the first is %lld, and the last %lld", attempt,
                      first, last);
    return false;
}

/* main() reports a standard output that cannot be written. */
static bool write_report(const json_t *facts, const struct options *given)
{
    if (!output_file_begin(given->output))
        return false;
    if (given->format == FORMAT_HTML) {
        page_write_report(facts, stdout);
    } else if (given->format == FORMAT_JSON) {
        object_print(facts, stdout);
    } else {
        /* One line is left for the prompt. */
        size_t lines = terminal_is_capable() ? terminal_size().lines - 1 : MAX_LINES;
        struct text screen = {0};
        report_text_write(facts, MIN(MAX(lines, MIN_LINES), MAX_LINES), &screen);
        fputs(screen.data, stdout);
        text_free(&screen);
    }
    return output_file_finish(given->output);
}

static bool write_jobstats(const struct job_query *query, struct found_job *found,
                           const char *output)
{
    if (found->member_count > 0) {
        message_print(
            "%s is several jobs, and jobstats' comment is of one: name a member, or add --raw-id",
            query->id);
        return false;
    }
    find_details(query, found);
    find_print_problems(found, false);
    if (!output_file_begin(output))
        return false;
    char *comment = jobstats_comment(&found->job);
    puts(comment);
    free(comment);
    return output_file_finish(output);
}

static bool report(const struct job_query *query, const struct settings *settings)
{
    struct found_job found = {array_new()};
    await_delivery(query, settings->wait_ns);
    bool succeeded = find_job(query, &found) && choose_attempt(&found.job, settings->attempt);
    if (succeeded && settings->options.format == FORMAT_JOBSTATS) {
        succeeded = write_jobstats(query, &found, settings->options.output);
    } else if (succeeded) {
        json_t *facts = describe_found_job(query, &found);
        find_print_problems(&found, false);
        succeeded = write_report(facts, &settings->options);
        json_decref(facts);
    } else {
        find_add_ledger_problems(&found, true);
        find_print_problems(&found, true);
    }
    found_job_free(&found);
    return succeeded;
}

static bool can_list_ledgers(const struct name_list *ledgers)
{
    for (size_t i = 0; i < ledgers->count; i++) {
        int32_t *days = NULL;
        int count = ledger_days_or_message(ledgers->names[i], &days);
        free(days);
        if (count < 0)
            return false;
    }
    return true;
}

static int answer(const struct settings *settings)
{
    const struct options *given = &settings->options;
    struct config config = {0};
    struct job_query query = {settings->id,   .archive = given->archive,
                              given->ledgers, &given->hosts,
                              &config.record, settings->by_own_id || settings->attempt > 0};
    if (!fit_together(settings) || !options_read_period(given, &query.period))
        return EXIT_USAGE;
    /* A wrong line of the site's is no reason to refuse a user their report. */
    bool succeeded = (site_load(given->config, &config) || given->config == NULL) &&
                     can_list_ledgers(&given->ledgers) && report(&query, settings);
    config_free(&config);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {
        {FORMAT_BIT(FORMAT_JSON) | FORMAT_BIT(FORMAT_HTML) | FORMAT_BIT(FORMAT_JOBSTATS)}};
    int status = EXIT_SUCCESS;
    if (command_parse(&report_command, argc, argv, &settings, &status))
        status = answer(&settings);
    options_free(&settings.options);
    return status;
}

const struct command report_command = {"report",
                                       "Say how one job did, and what to ask for next time",
                                       options,
                                       run,
                                       {.operand = "JOB", .set = set_job}};
