/* pcp jobs usage: its options, and the way from them to the totals. */
#include "common/alloc.h"
#include "jobs/cli/options.h"
#include "jobs/cli/site.h"
#include "jobs/message.h"
#include "jobs/output/file.h"
#include "jobs/output/page/page.h"
#include "jobs/usage/columns.h"
#include "jobs/usage/page_facts.h"

#include <strings.h>

#define BY_KEYS                                                                                    \
    "user, account, partition, qos, outcome, program, host, cluster, day, week, month, quarter, "  \
    "year"
#define SORT_KEYS                                                                                  \
    "jobs, cpu, allocated, efficiency, gpu, energy, wasted, wasted-memory or wasted-gpu"

struct settings {
    struct options options;
    struct usage_query query;
    row_weight weight;
    bool is_strict;
};

static const char *add_key(struct key_list *by, const char *name)
{
    enum row_key key = 0;
    while (key < KEY_COUNT && strcasecmp(name, row_keys[key].name) != 0)
        key++;
    if (key == KEY_COUNT)
        return strcasecmp(name, "none") == 0 ? NULL : "is not a list of " BY_KEYS;
    for (size_t i = 0; i < by->count; i++) {
        if (by->keys[i] == key)
            return NULL;
        if (by->keys[i] >= KEY_DAY && key >= KEY_DAY)
            return "may have only one of day, week, month, quarter and year";
    }
    by->keys[by->count++] = key;
    return NULL;
}

static const char *set_by(void *settings, const char *value)
{
    struct usage_query *query = &((struct settings *)settings)->query;
    struct name_list names = {0};
    const char *error = options_add_names(&names, value);
    for (size_t i = 0; error == NULL && i < names.count; i++)
        error = add_key(&query->by, names.names[i]);
    name_list_free(&names);
    query->wants_rows = true;
    return error;
}

static const char *set_strict(void *settings, const char *value)
{
    (void)value;
    ((struct settings *)settings)->is_strict = true;
    return NULL;
}

static double by_jobs(const struct sum *sum)
{
    return sum->jobs[FLAG_ANY];
}

static double by_cpu(const struct sum *sum)
{
    return sum_real(sum, FIELD_CPU);
}

static double by_allocation(const struct sum *sum)
{
    return sum_real(sum, FIELD_CPU_ALLOCATED_TIME);
}

static double by_inefficiency(const struct sum *sum)
{
    return -sum_ratio(sum, RATIO_CPU);
}

static double by_gpu(const struct sum *sum)
{
    return sum_real(sum, FIELD_GPU_ALLOCATED_TIME);
}

static double by_energy(const struct sum *sum)
{
    return sum_real(sum, FIELD_ENERGY);
}

static const char *set_sort(void *settings, const char *value)
{
    static const struct {
        const char *name;
        row_weight weight;
    } orders[] = {{"jobs", by_jobs},
                  {"cpu", by_cpu},
                  {"allocated", by_allocation},
                  {"efficiency", by_inefficiency},
                  {"gpu", by_gpu},
                  {"energy", by_energy}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (strcasecmp(value, orders[i].name) == 0) {
            ((struct settings *)settings)->weight = orders[i].weight;
            return NULL;
        }
    }
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        if (strcasecmp(value, wastes[waste].sort_key) == 0) {
            ((struct settings *)settings)->weight = breakdown_by_waste[waste];
            return NULL;
        }
    }
    return "is not " SORT_KEYS;
}

static const struct command_option options[] = {
    {"by", '\0', "KEY,...", set_by,
     "user (default), account, partition, qos, outcome, program, host, cluster, day, month..."},
    OPTION_USER,
    OPTION_ACCOUNT,
    OPTION_PARTITION,
    OPTIONS_PERIOD,
    OPTION_TIMEZONE,
    {"sort", '\0', "KEY", set_sort, SORT_KEYS},
    OPTIONS_WASTE,
    OPTION_LIMIT("only the first N rows"),
    OPTION_FORMAT("text, csv, json (an array of rows) or html"),
    OPTION_OUTPUT,
    {"strict", '\0', NULL, set_strict, "exit with status 1 if records may be missing"},
    OPTION_LEDGER,
    OPTION_CONFIG,
    {0},
};

static bool find_ledger(struct options *given)
{
    bool is_named = given->ledgers.count > 0;
    if (is_named && given->config == NULL)
        return true;
    struct config config;
    bool is_valid = site_load(given->config, &config);
    if (!is_named)
        options_set_ledger(given, site_ledger(&config.record));
    config_free(&config);
    return is_valid;
}

static bool write_totals(struct aggregate *aggregate, const struct options *given)
{
    if (!output_file_begin(given->output))
        return false;
    if (given->format == FORMAT_HTML) {
        json_t *facts = page_facts_gather(aggregate);
        page_write_usage(facts, stdout);
        json_decref(facts);
    } else {
        usage_print(aggregate, given->format, stdout);
    }
    /* main() reports a standard output that cannot be written. */
    fflush(stdout);
    return output_file_finish(given->output);
}

/* After the totals, where they will be seen. Returns whether the totals can be relied on. */
static bool print_warnings(struct aggregate *aggregate, const struct settings *settings)
{
    struct warnings *warnings = &aggregate->warnings;
    bool is_whole = warnings->count == 0;
    if (settings->options.format != FORMAT_TEXT)
        usage_explain_flags(&aggregate->total, false, warnings);
    if (aggregate->total.jobs[FLAG_ANY] == 0)
        message_print("no jobs were found");
    for (size_t i = 0; i < warnings->count; i++)
        message_print("%s", warnings->items[i].text);
    return settings->is_strict ? is_whole : warnings->counts[WARNING_UNREADABLE] == 0;
}

static int answer(struct settings *settings)
{
    struct usage_query *query = &settings->query;
    if (!options_read_period(&settings->options, &query->period) ||
        !find_ledger(&settings->options))
        return EXIT_USAGE;
    query->ledgers = settings->options.ledgers;
    query->users = settings->options.users;
    query->accounts = settings->options.accounts;
    query->partitions = settings->options.partitions;
    query->wants_overview = settings->options.format == FORMAT_HTML;
    enum waste waste = waste_first_threshold(&settings->options.min_wasted);
    bool chooses_rows = waste < WASTE_COUNT || settings->options.limit > 0;
    if (!query->wants_rows && (!query->wants_overview || chooses_rows))
        set_by(settings, "user");
    if (settings->weight == NULL && waste < WASTE_COUNT)
        settings->weight = breakdown_by_waste[waste];

    struct aggregate aggregate;
    bool succeeded = aggregate_run(&aggregate, query);
    if (succeeded) {
        breakdown_sort(&aggregate.rows, settings->weight);
        breakdown_keep(&aggregate.rows, &settings->options.min_wasted, settings->options.limit);
        succeeded = write_totals(&aggregate, &settings->options);
        succeeded = print_warnings(&aggregate, settings) && succeeded;
    }
    aggregate_free(&aggregate);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {
        {FORMAT_BIT(FORMAT_CSV) | FORMAT_BIT(FORMAT_JSON) | FORMAT_BIT(FORMAT_HTML)}};
    int status = EXIT_SUCCESS;
    if (command_parse(&usage_command, argc, argv, &settings, &status))
        status = answer(&settings);
    options_free(&settings.options);
    return status;
}

const struct command usage_command = {
    "usage", "Total the ledger by user, account, program, host or day", options, run};
