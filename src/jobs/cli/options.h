/* The options that several commands take. Each has one spelling and one meaning in all of them. */
#ifndef JOBS_CLI_OPTIONS_H
#define JOBS_CLI_OPTIONS_H

#include "jobs/cli/command.h"
#include "jobs/cli/hosts.h"
#include "jobs/model/waste.h"
#include "jobs/output/table.h"

#define FORMAT_BIT(format) (1U << (format))

/* The first member of each command's settings. Texts are as they were typed, or null. */
struct options {
    unsigned formats; /* those that the command can write, besides text */
    enum format format;
    const char *output;
    const char *config;
    const char *archive;
    struct hosts hosts;
    bool is_host_list; /* even if it holds only one */
    struct name_list ledgers;
    struct name_list users; /* names or uids */
    struct name_list accounts;
    struct name_list partitions;
    const char *zone;
    const char *since;
    const char *until;
    const char *period;
    struct waste_thresholds min_wasted;
    size_t limit; /* 0 for none */
};

void options_free(struct options *options);

/* Rows for a command's table of options. Some take a help of the command's own. */
// clang-format off
#define OPTION_HOST(help) {"host", 'h', "HOST", options_set_host, help, "PCP_HOST"}
#define OPTION_HOSTS(help) {"hosts", '\0', "LIST", options_set_hosts, help}
#define OPTION_ARCHIVE(help) {"archive", 'a', "ARCHIVE", options_set_archive, help, "PCP_ARCHIVE"}
#define OPTION_FORMAT(help) {"format", '\0', "FORMAT", options_set_format, help}
#define OPTION_OUTPUT {"output", 'o', "FILE", options_set_output, "write to FILE"}
#define OPTION_CONFIG \
    {"config", 'c', "FILE", options_set_config, "read FILE in place of linux_cgroups.conf"}
#define OPTION_LEDGER \
    {"ledger", '\0', "DIR", options_set_ledger, "read this ledger; give it again for another cluster"}
#define OPTION_USER {"user", 'u', "USER,...", options_set_user, "only the jobs of these names or uids"}
#define OPTION_ACCOUNT {"account", '\0', "NAME,...", options_set_account, "only the jobs of these accounts"}
#define OPTION_PARTITION \
    {"partition", '\0', "NAME,...", options_set_partition, "only the jobs in these partitions"}
#define OPTION_TIMEZONE \
    {"timezone", 'Z', "ZONE", options_set_zone, "the zone of dates and times (default: the local one)"}
#define OPTIONS_PERIOD \
    {"since", '\0', "DATE", options_set_since, "from the start of this: 2026-03, yesterday, 7d"}, \
    {"until", '\0', "DATE", options_set_until, "up to the start of this"}, \
    {"period", '\0', "DATE", options_set_period, "all of this: 2026-03, 2026-Q1, \"last month\""}
#define OPTIONS_WASTE \
    {"min-wasted-cpu", '\0', "HOURS", options_set_min_wasted_cpu, "only with so many CPU-hours wasted, or more"}, \
    {"min-wasted-memory", '\0', "HOURS", options_set_min_wasted_memory, "or so many GiB-hours of memory"}, \
    {"min-wasted-gpu", '\0', "HOURS", options_set_min_wasted_gpu, "or so many GPU-hours"}
#define OPTION_LIMIT(help) {"limit", '\0', "N", options_set_limit, help}
// clang-format on

const char *options_set_host(void *context, const char *value);
const char *options_set_hosts(void *options, const char *value);
const char *options_set_archive(void *options, const char *value);
const char *options_set_format(void *context, const char *value);
const char *options_set_output(void *options, const char *value);
const char *options_set_config(void *options, const char *value);
const char *options_set_ledger(void *options, const char *value);
const char *options_set_user(void *options, const char *value);
const char *options_set_account(void *options, const char *value);
const char *options_set_partition(void *options, const char *value);
const char *options_set_zone(void *options, const char *value);
const char *options_set_since(void *options, const char *value);
const char *options_set_until(void *options, const char *value);
const char *options_set_period(void *options, const char *value);
const char *options_set_min_wasted_cpu(void *options, const char *value);
const char *options_set_min_wasted_memory(void *options, const char *value);
const char *options_set_min_wasted_gpu(void *options, const char *value);
const char *options_set_limit(void *options, const char *value);

/* Adds a list with commas. As an option's `set`, it returns null or what is wrong. */
const char *options_add_names(struct name_list *list, const char *value);

/* As the next, but with no --since or --period it starts seven days before its end. */
bool options_read_recent_period(const struct options *options, struct period *period);
/* Applies --timezone, and gives the period: 0 to INT64_MAX by default. False after a message. */
bool options_read_period(const struct options *options, struct period *period);
/* For a command that asks one pmcd: the local one by default. Null, after a message, for a list. */
const char *options_one_host(const struct options *options, const char *command);

#endif
