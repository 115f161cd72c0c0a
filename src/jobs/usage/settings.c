#include "jobs/usage/settings.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/cli/site.h"

#include <strings.h>
#include <sys/stat.h>

#define BY_KEYS "user, account, partition, host, cluster, day, week, month, quarter, year"
#define SORT_KEYS "jobs, cpu, allocated, efficiency, wasted, gpu or energy"

static struct usage_settings *settings_of(void *settings)
{
    return settings;
}

static void add_name(struct name_list *list, char *name)
{
    list->names = alloc_resized(list->names, list->count + 1, sizeof name);
    list->names[list->count++] = name;
}

static void free_names(struct name_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
}

/* Splits at commas, and drops the spaces around them. */
static const char *add_names(struct name_list *list, const char *value)
{
    for (const char *at = value;; at++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ",");
        size_t kept = length;
        while (kept > 0 && at[kept - 1] == ' ')
            kept--;
        if (kept == 0)
            return value[0] == '\0' ? "is empty" : "has an empty name in it";
        add_name(list, alloc_format("%.*s", (int)kept, at));
        at += length;
        if (*at == '\0')
            return NULL;
    }
}

static const char *add_key(struct key_list *by, const char *name)
{
    unsigned key = 0;
    while (key < KEY_COUNT && strcasecmp(name, key_names[key]) != 0)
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
    struct question *question = &settings_of(settings)->question;
    struct name_list names = {0};
    const char *error = add_names(&names, value);
    for (size_t i = 0; error == NULL && i < names.count; i++)
        error = add_key(&question->by, names.names[i]);
    free_names(&names);
    question->wants_rows = true;
    return error;
}

static const char *set_user(void *settings, const char *value)
{
    return add_names(&settings_of(settings)->question.users, value);
}

static const char *set_account(void *settings, const char *value)
{
    return add_names(&settings_of(settings)->question.accounts, value);
}

static bool is_same_folder(const char *one, const char *other)
{
    struct stat status[2];
    return stat(one, &status[0]) == 0 && stat(other, &status[1]) == 0 &&
           status[0].st_dev == status[1].st_dev && status[0].st_ino == status[1].st_ino;
}

static const char *set_ledger(void *settings, const char *value)
{
    struct name_list *ledgers = &settings_of(settings)->question.ledgers;
    for (size_t i = 0; i < ledgers->count; i++) {
        if (is_same_folder(ledgers->names[i], value))
            return NULL;
    }
    size_t length = strlen(value);
    while (length > 1 && value[length - 1] == '/')
        length--;
    add_name(ledgers, alloc_format("%.*s", (int)length, value));
    return length > 0 ? NULL : "is empty";
}

static const char *set_since(void *settings, const char *value)
{
    return command_set_text(&settings_of(settings)->since, value);
}

static const char *set_until(void *settings, const char *value)
{
    return command_set_text(&settings_of(settings)->until, value);
}

static const char *set_period(void *settings, const char *value)
{
    return command_set_text(&settings_of(settings)->period, value);
}

static const char *set_zone(void *settings, const char *value)
{
    return command_set_text(&settings_of(settings)->zone, value);
}

static const char *set_config(void *settings, const char *value)
{
    return command_set_text(&settings_of(settings)->config, value);
}

static const char *set_format(void *settings, const char *value)
{
    bool is_known = command_parse_format(value, &settings_of(settings)->format);
    return is_known ? NULL : "is not text, csv, json or html";
}

static const char *set_strict(void *settings, const char *value)
{
    (void)value;
    settings_of(settings)->is_strict = true;
    return NULL;
}

static double by_jobs(const struct totals *totals)
{
    return totals->jobs[TRAIT_ANY];
}

static double by_cpu(const struct totals *totals)
{
    return totals_in_units(totals, SUM_CPU_NS, 1);
}

static double by_allocation(const struct totals *totals)
{
    return totals_in_units(totals, SUM_CPU_ALLOCATED_NS, 1);
}

static double by_inefficiency(const struct totals *totals)
{
    return -totals_ratio(totals, SUM_PAIRED_CPU_NS);
}

static double by_waste(const struct totals *totals)
{
    return (double)totals_wasted_ns(totals);
}

static double by_gpu(const struct totals *totals)
{
    return totals_in_units(totals, SUM_GPU_ALLOCATED_NS, 1);
}

static double by_energy(const struct totals *totals)
{
    return totals_in_units(totals, SUM_ENERGY_UJ, 1);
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
                  {"wasted", by_waste},
                  {"gpu", by_gpu},
                  {"energy", by_energy}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (strcasecmp(value, orders[i].name) == 0) {
            settings_of(settings)->weight = orders[i].weight;
            return NULL;
        }
    }
    return "is not " SORT_KEYS;
}

const struct command_option usage_options[] = {
    {"by", '\0', "KEY,...", set_by,
     "user (default), account, partition, host, cluster, day, month..."},
    {"user", 'u', "USER,...", set_user, "count only the jobs of these names or uids"},
    {"account", '\0', "NAME,...", set_account, "count only the jobs of these accounts"},
    {"since", '\0', "DATE", set_since, "from the start of this: 2026-03, yesterday, 7d"},
    {"until", '\0', "DATE", set_until, "up to the start of this"},
    {"period", '\0', "DATE", set_period, "all of this: 2026-03, 2026-Q1, \"last month\""},
    {"timezone", 'Z', "ZONE", set_zone, "the zone of dates and days (default: the local one)"},
    {"sort", '\0', "KEY", set_sort, SORT_KEYS},
    {"format", '\0', "FORMAT", set_format, "text, csv, json (an array of rows) or html"},
    {"strict", '\0', NULL, set_strict, "exit with status 1 if records may be missing"},
    {"ledger", '\0', "DIR", set_ledger, "read this ledger; give it again for another cluster"},
    {"config", 'c', "FILE", set_config, "find the ledger by this configuration file"},
    {0},
};

static bool read_period(struct usage_settings *settings)
{
    struct period *period = &settings->question.period;
    if (settings->period != NULL && (settings->since != NULL || settings->until != NULL)) {
        command_message("--period takes the place of --since and --until");
        return false;
    }
    if (!dates_read_options(settings->zone, settings->since, settings->until, period))
        return false;
    const char *error =
        settings->period != NULL ? dates_parse(settings->period, clock_wall(), period) : NULL;
    if (error == NULL && period->since_ns == period->until_ns)
        error = "is an instant, not a day, week, month, quarter or year: use --since";
    if (error != NULL)
        command_message("--period: \"%s\" %s", settings->period, error);
    return error == NULL;
}

static bool find_ledger(struct usage_settings *settings)
{
    bool is_named = settings->question.ledgers.count > 0;
    if (is_named && settings->config == NULL)
        return true;
    struct config config;
    bool is_sound = site_load(settings->config, &config);
    if (!is_named)
        set_ledger(settings, site_ledger(&config.record));
    config_free(&config);
    return is_sound;
}

bool settings_complete(struct usage_settings *settings)
{
    struct question *question = &settings->question;
    question->wants_overview = settings->format == FORMAT_HTML;
    if (!question->wants_rows && !question->wants_overview)
        set_by(settings, "user");
    return read_period(settings) && find_ledger(settings);
}

void settings_free(struct usage_settings *settings)
{
    free_names(&settings->question.ledgers);
    free_names(&settings->question.users);
    free_names(&settings->question.accounts);
}
