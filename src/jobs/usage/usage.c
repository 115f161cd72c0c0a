#include "jobs/output/page/page.h"
#include "jobs/usage/doubts.h"
#include "jobs/usage/export.h"
#include "jobs/usage/facts.h"
#include "jobs/usage/listing.h"
#include "jobs/usage/settings.h"

static void write_totals(struct survey *survey, enum format format)
{
    if (format == FORMAT_TEXT) {
        listing_write(survey, stdout);
    } else if (format == FORMAT_CSV) {
        export_csv(&survey->rows, stdout);
    } else if (format == FORMAT_JSON) {
        export_json(&survey->rows, stdout);
    } else {
        /* main() reports a stream that cannot be written. */
        json_t *facts = facts_gather(survey);
        page_write_usage(facts, stdout);
        json_decref(facts);
    }
}

/* After the totals, where they will be seen. Returns whether the totals can be relied on. */
static bool tell_warnings(struct survey *survey, const struct usage_settings *settings)
{
    struct warnings *warnings = &survey->warnings;
    bool is_whole = warnings->count == 0;
    if (settings->format != FORMAT_TEXT)
        doubts_explain(&survey->total, false, warnings);
    if (survey->total.jobs[TRAIT_ANY] == 0)
        command_message("no jobs were found");
    for (size_t i = 0; i < warnings->count; i++)
        command_message("%s", warnings->items[i].text);
    return settings->is_strict ? is_whole : warnings->counts[WARNING_UNREADABLE] == 0;
}

static int answer(const struct usage_settings *settings)
{
    struct survey survey;
    bool is_sound = survey_run(&survey, &settings->question);
    if (is_sound) {
        breakdown_sort(&survey.rows, settings->weight);
        write_totals(&survey, settings->format);
        fflush(stdout);
        is_sound = tell_warnings(&survey, settings);
    }
    survey_free(&survey);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct usage_settings settings = {0};
    int status = EXIT_SUCCESS;
    if (command_parse(&usage_command, argc, argv, &settings, &status))
        status = settings_complete(&settings) ? answer(&settings) : EXIT_USAGE;
    settings_free(&settings);
    return status;
}

const struct command usage_command = {
    "usage", "Total the ledger by user, account, partition, host or day", usage_options, run};
