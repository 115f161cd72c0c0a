/* What people type. The first line says what the rest is. */
#include "fuzz.h"

#include "common/clock.h"
#include "common/config.h"
#include "common/hostlist.h"
#include "common/interval.h"
#include "jobs/cli/dates.h"
#include "jobs/cli/hosts.h"
#include "jobs/top_metrics/values.h"

/* 2026-10-25 00:30 UTC, shortly before Europe's clocks go back. */
#define NOW_NS (1792888200 * SECOND)

enum { MAX_HOSTS = 300 };

static bool is_folder(const char *path)
{
    return path == NULL || (path[0] == '/' && path[strlen(path) - 1] != '/');
}

static void check_config(const struct text *content)
{
    struct config config;
    struct text problems = {0};
    scratch_folder();
    scratch_append("file", content);
    size_t count = config_load("file", true, &config, &problems);
    REQUIRE(is_printable(text_string(&problems)));
    for (const char *at = text_string(&problems); *at != '\0'; at = strchr(at, '\n') + 1, count--)
        REQUIRE(count > 0 && strncmp(at, "file:", 5) == 0);
    REQUIRE(count == 0);

    const struct record_config *record = &config.record;
    const struct power_config *power = &config.power;
    REQUIRE(config.linger_ns >= 0 && record->keep_local_ns >= 0 && record->keep_archives_ns >= 0);
    REQUIRE(record->interval_ns >= 10 * MILLISECOND && record->sweep_ns >= 10 * MILLISECOND);
    REQUIRE(power->interval_ns >= 100 * MILLISECOND && power->interval_ns <= 10 * SECOND);
    REQUIRE(power->source <= POWER_RAPL || power->source == POWER_AUTO);
    REQUIRE(is_folder(record->spool) && is_folder(record->central));
    REQUIRE((record->dir_mode & ~07077U) == 0700 && (record->file_mode & ~07177U) == 0600);
    REQUIRE(power->bmc_host == NULL || strchr(power->bmc_host, '@') == NULL);
    for (size_t i = 0; i < config.layout_count; i++)
        REQUIRE(config.layouts[i].name[0] != '\0' && strstr(config.layouts[i].pattern, "{job}"));
    text_free(&problems);
    config_free(&config);
}

static void check_interval(const struct text *text)
{
    int64_t length_ns = -1;
    REQUIRE(interval_parse(text->data, &length_ns) == (length_ns >= 0));
    REQUIRE(length_ns <= 100 * 365 * DAY);
}

static void check_date(const struct text *text)
{
    struct period period = {-1, -1};
    if (dates_parse(text->data, NOW_NS, &period) != NULL) {
        REQUIRE(period.since_ns == -1 && period.until_ns == -1);
        return;
    }
    REQUIRE(period.since_ns >= 0 && period.until_ns >= period.since_ns);
    int32_t day = zone_day_of(period.since_ns);
    REQUIRE(zone_day_start(day) <= period.since_ns && period.since_ns < zone_day_start(day + 1));

    /* What we print can be typed, unless it comes twice or is just outside the years. */
    struct text printed = {0};
    struct period again = {0};
    dates_append(&printed, period.since_ns);
    const char *error = dates_parse(printed.data, NOW_NS, &again);
    REQUIRE(error != NULL ? strstr(error, "twice") != NULL || strstr(error, "between") != NULL
                          : again.since_ns / SECOND == period.since_ns / SECOND ||
                                again.since_ns == zone_day_start(day));
    text_free(&printed);
}

static void check_dates(const struct text *text)
{
    /* With changes of the clock by night, at midnight, and by half an hour. */
    static const char *const zones[] = {"UTC0", "CET-1CEST,M3.5.0,M10.5.0/3",
                                        "CST5CDT,M3.2.0/0,M11.1.0/1",
                                        "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        setenv("TZ", zones[i], 1);
        tzset();
        check_date(text);
    }
    setenv("TZ", "UTC", 1);
    tzset();
}

static bool count_host(const char *name, void *count)
{
    (void)name;
    return ++*(size_t *)count < MAX_HOSTS;
}

/* Wherever the list may be split, no item stands for many hosts. */
static bool has_few_hosts(const char *list)
{
    size_t count = 0;
    for (const char *at = list; *at != '\0' && count < MAX_HOSTS; at++) {
        if (*at != '[')
            continue;
        char *item = alloc_format("%.*s", (int)strcspn(at, "\"#\r\n"), at);
        hostlist_walk(item, count_host, &count);
        free(item);
    }
    return count < MAX_HOSTS;
}

static void check_hosts(const char *value)
{
    struct hosts hosts = {0};
    REQUIRE(hosts_add(&hosts, value) != NULL || hosts.count > 0);
    for (size_t i = 0; i < hosts.count; i++) {
        const struct host *host = &hosts.items[i];
        /* A password can follow the question mark. */
        REQUIRE(host->name[0] != '\0' && host->name[0] != '-' && strchr(host->name, '?') == NULL);
        for (size_t other = 0; other < i; other++)
            REQUIRE(strcmp(host->address, hosts.items[other].address) != 0);
    }
    hosts_free(&hosts);
}

static void check_host_list(const struct text *text)
{
    bool names_file = text->data[0] == '@' || text->data[strcspn(text->data, "/:")] == '/';
    if (!names_file && has_few_hosts(text->data))
        check_hosts(text->data);
}

static void check_host_file(const struct text *text)
{
    scratch_folder();
    scratch_append("file", text);
    if (has_few_hosts(text->data))
        check_hosts("@file");
}

static void check_metrics(const struct text *text)
{
    struct requests requests = {0};
    bool is_sound = requests_add(&requests, text->data) == NULL;
    for (size_t i = 0; is_sound && i < requests.count; i++) {
        const struct request *request = &requests.items[i];
        REQUIRE(request->name[0] != '\0');
        for (size_t n = 0; n < request->instance_count; n++)
            REQUIRE(request_covers(request, request->name, request->instances[n]));
    }
    requests_free(&requests);
}

TARGET(settings)
{
    static const struct {
        const char *name;
        void (*check)(const struct text *text);
    } kinds[] = {{"config", check_config},  {"interval", check_interval},
                 {"date", check_dates},     {"hosts", check_host_list},
                 {"file", check_host_file}, {"metrics", check_metrics}};
    struct text kind = input_line(&input);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        bool is_file = kinds[i].check == check_config || kinds[i].check == check_host_file;
        while (input.length > 0 && strcmp(kind.data, kinds[i].name) == 0) {
            struct text text = is_file ? input_part(&input) : input_line(&input);
            kinds[i].check(&text);
            text_free(&text);
        }
    }
    text_free(&kind);
}
