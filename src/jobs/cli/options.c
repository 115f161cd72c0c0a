#include "jobs/cli/options.h"

#include "common/alloc.h"
#include "jobs/cli/dates.h"
#include "jobs/message.h"

#include <strings.h>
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
                                        [FORMAT_HTML] = "html"};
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
