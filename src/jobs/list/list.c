/* pcp jobs list: its options, and the way from them to the rows. */
#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/cli/options.h"
#include "jobs/cli/site.h"
#include "jobs/ledger/served.h"
#include "jobs/list/choose.h"
#include "jobs/message.h"
#include "jobs/model/outcome.h"
#include "jobs/output/file.h"

#include <ctype.h>
#include <pwd.h>
#include <strings.h>
#include <unistd.h>

struct settings {
    struct options options;
    struct list_query query;
    struct list_layout layout;
    bool wants_all_users;
};

static const char *add_id(void *settings, const char *value)
{
    return options_add_names(&((struct settings *)settings)->query.ids, value);
}

static const char *set_all(void *settings, const char *value)
{
    (void)value;
    ((struct settings *)settings)->wants_all_users = true;
    return NULL;
}

static const char *set_disagree(void *context, const char *value)
{
    struct settings *settings = context;
    (void)value;
    settings->query.only_disagreements = settings->layout.shows_disagreements = true;
    return NULL;
}

/* The message of an option that has a fixed set of values. */
static struct text choices;

static const char *set_outcome(void *settings, const char *value)
{
    struct name_list *wanted = &((struct settings *)settings)->query.outcomes;
    const char *error = options_add_names(wanted, value);
    for (size_t i = 0; error == NULL && i < wanted->count; i++) {
        for (char *letter = wanted->names[i]; *letter != '\0'; letter++)
            *letter = (char)tolower((uint8_t)*letter);
        if (strcmp(wanted->names[i], outcomes[outcome_position(wanted->names[i])].name) == 0)
            continue;
        for (size_t known = 0; known < OUTCOME_COUNT; known++)
            text_append_format(&choices, "%s%s", known > 0 ? ", " : "is not a list of ",
                               outcomes[known].name);
        error = choices.data;
    }
    return error;
}

static const char *name_the_columns(const char *unknown)
{
    text_append_format(&choices, "has \"%s\", which is none of", unknown);
    for (size_t i = 0; i < list_column_count(); i++)
        text_append_format(&choices, "%s %s", i > 0 ? "," : "", list_column_at(i).column.heading);
    return choices.data;
}

static const char *set_columns(void *settings, const char *value)
{
    struct list_layout *layout = &((struct settings *)settings)->layout;
    struct name_list names = {0};
    const char *error = options_add_names(&names, value);
    layout->columns =
        alloc_resized(layout->columns, layout->column_count + names.count + 1, sizeof(size_t));
    for (size_t i = 0; error == NULL && i < names.count; i++) {
        size_t position = list_column_find(names.names[i]);
        bool is_new = true;
        for (size_t known = 0; known < layout->column_count; known++)
            is_new &= layout->columns[known] != position;
        if (position == SIZE_MAX)
            error = name_the_columns(names.names[i]);
        else if (is_new)
            layout->columns[layout->column_count++] = position;
    }
    name_list_free(&names);
    return error;
}

static const char *set_sort(void *settings, const char *value)
{
    struct list_layout *layout = &((struct settings *)settings)->layout;
    layout->is_reversed = scan_literal(&value, "-");
    layout->order = strcasecmp(value, "none") == 0 ? ORDER_AS_READ : ORDER_BY_COLUMN;
    layout->sort_column = list_column_find(value);
    return layout->order == ORDER_BY_COLUMN && layout->sort_column == SIZE_MAX
               ? name_the_columns(value)
               : NULL;
}

static const struct command_option options[] = {
    OPTION_USER,
    {"all", '\0', NULL, set_all, "everyone's jobs, in place of your own"},
    OPTION_ACCOUNT,
    OPTION_PARTITION,
    {"outcome", '\0', "KEY,...", set_outcome,
     "completed, failed, timeout, cancelled, out_of_memory, running..."},
    {"disagree", '\0', NULL, set_disagree,
     "only those on which the scheduler and the nodes differ"},
    OPTIONS_WASTE,
    OPTIONS_PERIOD,
    OPTION_TIMEZONE,
    {"sort", '\0', "KEY", set_sort,
     "start, elapsed, time, cpu, memory, gpu, wait, wasted... (-KEY reverses)"},
    OPTION_LIMIT("only the newest N, or with --sort the first"),
    {"columns", '\0', "LIST", set_columns, "these, by heading or JSON name: id,account,wait"},
    OPTION_FORMAT("text, csv or json (an array of jobs)"),
    OPTION_OUTPUT,
    OPTION_LEDGER,
    OPTION_CONFIG,
    {0},
};

static void add_uid(struct name_list *users, uid_t uid)
{
    char *digits = alloc_format("%u", uid);
    name_list_add(users, digits, SIZE_MAX);
    free(digits);
}

/* A record can lack its owner's name, so names stand beside their uids. */
static void choose_users(struct settings *settings)
{
    struct name_list *users = &settings->options.users;
    settings->layout.shows_user =
        settings->wants_all_users || users->count > 1 || settings->query.ids.count > 0;
    if (users->count == 0 && !settings->wants_all_users && settings->query.ids.count == 0)
        add_uid(users, getuid());
    for (size_t i = users->count; i-- > 0;) {
        const struct passwd *entry = getpwnam(users->names[i]);
        if (entry != NULL)
            add_uid(users, entry->pw_uid);
    }
}

static bool complete_query(struct settings *settings)
{
    const struct options *given = &settings->options;
    struct list_query *query = &settings->query;
    if (settings->wants_all_users && given->users.count > 0) {
        message_print("--all cannot go with --user");
        return false;
    }
    if (!(query->ids.count > 0 ? options_read_period : options_read_recent_period)(given,
                                                                                   &query->period))
        return false;
    query->min_wasted = given->min_wasted;
    choose_users(settings);
    query->users = given->users;
    query->accounts = given->accounts;
    query->partitions = given->partitions;
    query->ledgers = given->ledgers;
    return true;
}

/* Whoever gives a threshold wants the worst first. */
static void complete_layout(struct settings *settings)
{
    const struct options *given = &settings->options;
    struct list_layout *layout = &settings->layout;
    layout->format = given->format;
    layout->limit = given->limit;
    layout->min_wasted = given->min_wasted;
    enum waste waste = waste_first_threshold(&given->min_wasted);
    if (waste < WASTE_COUNT && layout->order == ORDER_BY_START)
        set_sort(settings, wastes[waste].sort_key);
}

static bool write_list(const struct settings *settings, const struct record_config *config,
                       bool is_own)
{
    if (!output_file_begin(settings->options.output))
        return false;
    struct list_rows rows;
    list_rows_begin(&rows, &settings->layout, stdout);
    struct list_query query = settings->query;
    query.config = config;
    bool succeeded = list_choose(&query, &rows);
    if (served_was_used() && !is_own && query.ids.count == 0)
        message_print("the ledger is private, and shows only your own jobs");
    if (succeeded && rows.added == 0)
        message_print(is_own && !served_was_used()
                          ? "no jobs of yours were found; --all lists everyone's"
                          : "no jobs were found");
    list_rows_finish(&rows);
    /* main() reports a standard output that cannot be written. */
    fflush(stdout);
    return output_file_finish(settings->options.output) && succeeded;
}

static int answer(struct settings *settings)
{
    const struct options *given = &settings->options;
    bool is_own =
        !settings->wants_all_users && given->users.count == 0 && settings->query.ids.count == 0;
    struct config config = {0};
    complete_layout(settings);
    if (!complete_query(settings))
        return EXIT_USAGE;
    /* A wrong line of the site's is no reason to refuse a user their list. */
    bool succeeded = (site_load(given->config, &config) || given->config == NULL) &&
                     write_list(settings, &config.record, is_own);
    config_free(&config);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {{FORMAT_BIT(FORMAT_CSV) | FORMAT_BIT(FORMAT_JSON)}};
    int status = EXIT_SUCCESS;
    if (command_parse(&list_command, argc, argv, &settings, &status))
        status = answer(&settings);
    options_free(&settings.options);
    name_list_free(&settings.query.ids);
    name_list_free(&settings.query.outcomes);
    free(settings.layout.columns);
    text_free(&choices);
    return status;
}

const struct command list_command = {
    "list",
    "List jobs, with how each ended and how well it used what it had",
    options,
    run,
    {.operand = "[ID]...", .set = add_id}};
