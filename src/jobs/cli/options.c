#include "jobs/cli/options.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/cli/dates.h"
#include "jobs/message.h"

#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>

static struct options *options_of(void *options)
{
    return options;
}

void options_free(struct options *options)
{
    hosts_free(&options->hosts);
    name_list_free(&options->ledgers);
    name_list_free(&options->users);
    name_list_free(&options->accounts);
    name_list_free(&options->partitions);
}

#define TEXT_SETTER(member)                                                                        \
    const char *options_set_##member(void *options, const char *value)                             \
    {                                                                                              \
        return command_set_text(&options_of(options)->member, value);                              \
    }

TEXT_SETTER(archive)
TEXT_SETTER(output)
TEXT_SETTER(config)
TEXT_SETTER(zone)
TEXT_SETTER(since)
TEXT_SETTER(until)
TEXT_SETTER(period)

const char *options_set_hosts(void *options, const char *value)
{
    options_of(options)->is_host_list = true;
    return hosts_add(&options_of(options)->hosts, value);
}

const char *options_set_host(void *context, const char *value)
{
    struct options *options = context;
    if (hosts_is_list(value))
        return options_set_hosts(options, value);
    hosts_add_address(&options->hosts, value);
    options->is_host_list |= options->hosts.count > 1;
    return value[0] != '\0' ? NULL : "is empty";
}

const char *options_one_host(const struct options *options, const char *command)
{
    if (options->hosts.count <= 1)
        return options->hosts.count == 1 ? options->hosts.items[0].address : PMCD_LOCAL_HOST;
    message_print("%s takes one host, and -h names %zu", command, options->hosts.count);
    return NULL;
}

const char *options_set_format(void *context, const char *value)
{
    static const char *const names[] = {[FORMAT_TEXT] = "text",
                                        [FORMAT_CSV] = "csv",
                                        [FORMAT_JSON] = "json",
                                        [FORMAT_HTML] = "html",
                                        [FORMAT_JOBSTATS] = "jobstats"};
    static char error[64];
    struct options *options = context;
    char *end = stpcpy(error, "is not");
    for (unsigned left = options->formats | FORMAT_BIT(FORMAT_TEXT); left != 0; left &= left - 1) {
        options->format = (enum format)__builtin_ctz(left);
        if (strcasecmp(value, names[options->format]) == 0)
            return NULL;
        if (options->format != FORMAT_TEXT)
            end = stpcpy(end, (left & (left - 1)) != 0 ? "," : " or");
        end = stpcpy(stpcpy(end, " "), names[options->format]);
    }
    return error;
}

const char *options_add_names(struct name_list *list, const char *value)
{
    for (const char *at = value;; at++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ",");
        size_t kept = length;
        while (kept > 0 && at[kept - 1] == ' ')
            kept--;
        if (kept == 0)
            return value[0] == '\0' ? "is empty" : "has an empty name in it";
        name_list_add(list, at, kept);
        at += length;
        if (*at == '\0')
            return NULL;
    }
}

const char *options_set_user(void *options, const char *value)
{
    return options_add_names(&options_of(options)->users, value);
}

const char *options_set_account(void *options, const char *value)
{
    return options_add_names(&options_of(options)->accounts, value);
}

const char *options_set_partition(void *options, const char *value)
{
    return options_add_names(&options_of(options)->partitions, value);
}

static const char *set_min_wasted(struct options *options, enum waste waste, const char *value)
{
    char *end = NULL;
    options->min_wasted.is_set[waste] = true;
    options->min_wasted.hours[waste] = strtod(value, &end);
    bool is_valid = end != value && *end == '\0' && value[strspn(value, "0123456789.")] == '\0';
    return is_valid ? NULL : "is not a number of hours, such as 100 or 0.5";
}

const char *options_set_min_wasted_cpu(void *options, const char *value)
{
    return set_min_wasted(options, WASTE_CPU, value);
}

const char *options_set_min_wasted_memory(void *options, const char *value)
{
    return set_min_wasted(options, WASTE_MEMORY, value);
}

const char *options_set_min_wasted_gpu(void *options, const char *value)
{
    return set_min_wasted(options, WASTE_GPU, value);
}

const char *options_set_limit(void *options, const char *value)
{
    uint32_t limit = 0;
    bool is_valid = scan_number32(&value, &limit) && *value == '\0' && limit > 0;
    options_of(options)->limit = limit;
    return is_valid ? NULL : "is not a whole number above 0";
}

static bool is_same_folder(const char *one, const char *other)
{
    struct stat status[2];
    return stat(one, &status[0]) == 0 && stat(other, &status[1]) == 0 &&
           status[0].st_dev == status[1].st_dev && status[0].st_ino == status[1].st_ino;
}

const char *options_set_ledger(void *options, const char *value)
{
    struct name_list *ledgers = &options_of(options)->ledgers;
    for (size_t i = 0; i < ledgers->count; i++) {
        if (is_same_folder(ledgers->names[i], value))
            return NULL;
    }
    size_t length = strlen(value);
    while (length > 1 && value[length - 1] == '/')
        length--;
    name_list_add(ledgers, value, length);
    return length > 0 ? NULL : "is empty";
}

bool options_read_period(const struct options *options, struct period *period)
{
    if (options->period != NULL && (options->since != NULL || options->until != NULL)) {
        message_print("--period takes the place of --since and --until");
        return false;
    }
    if (!dates_read_options(options->zone, options->since, options->until, period))
        return false;
    const char *error =
        options->period != NULL ? dates_parse(options->period, clock_wall(), period) : NULL;
    if (error == NULL && period->since_ns == period->until_ns)
        error = "is an instant, not a day, week, month, quarter or year: use --since";
    if (error != NULL)
        message_print("--period: \"%s\" %s", options->period, error);
    return error == NULL;
}

bool options_read_recent_period(const struct options *options, struct period *period)
{
    if (!options_read_period(options, period))
        return false;
    if (options->since == NULL && options->period == NULL)
        period->since_ns = MAX(MIN(period->until_ns, clock_wall()) - 7 * DAY, 0);
    return true;
}
