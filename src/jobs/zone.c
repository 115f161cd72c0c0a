#include "jobs/zone.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"

#include <ctype.h>
#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { DAY_S = 86400 };

#define RULE_NAME "([A-Za-z]{3,}|<[-+A-Za-z0-9]{3,}>)"
#define RULE_OFFSET "[-+]?([01]?[0-9]|2[0-4])(:[0-5][0-9]){0,2}"
#define RULE_CHANGE ",(J?[0-9]+|M[0-9]+\\.[1-5]\\.[0-6])(/[-+]?[0-9:]+)?"

static bool is_posix_rule(const char *name)
{
    regex_t rule;
    if (regcomp(&rule,
                "^" RULE_NAME RULE_OFFSET "(" RULE_NAME "(" RULE_OFFSET ")?((" RULE_CHANGE
                "){2})?)?$",
                REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&rule, name, 0, NULL, 0) == 0;
    regfree(&rule);
    return matches;
}

static bool is_zone_file(const char *name)
{
    const char *folder = getenv("TZDIR");
    if (folder == NULL || folder[0] == '\0')
        folder = "/usr/share/zoneinfo";
    char *path = alloc_format("%s/%s", name[0] == '/' ? "" : folder, name);
    struct text magic = {0};
    bool found = file_read(path, 4, &magic) >= 0 && strncmp(text_string(&magic), "TZif", 4) == 0;
    text_free(&magic);
    free(path);
    return found;
}

static bool is_utc(const char *name)
{
    return strcasecmp(name, "UTC") == 0 || strcasecmp(name, "GMT") == 0 ||
           strcasecmp(name, "Z") == 0;
}

static const char *fault_of(const char *name)
{
    if (strstr(name, "right/") != NULL)
        return "counts leap seconds, which the ledger does not";
    if (is_utc(name) || is_zone_file(name + (name[0] == ':')) || is_posix_rule(name))
        return NULL;
    return "is not a known time zone, such as Europe/Berlin, UTC or +05:30";
}

bool zone_scan_offset(const char **cursor, int32_t *east_s)
{
    const char *at = *cursor + 1;
    uint32_t hours = 0;
    uint32_t minutes = 0;
    if ((**cursor != '+' && **cursor != '-') || !scan_number32(&at, &hours))
        return false;
    if (at - *cursor == 5) {
        minutes = hours % 100;
        hours /= 100;
    } else if (at - *cursor > 3 || (scan_literal(&at, ":") && (strspn(at, "0123456789") != 2 ||
                                                               !scan_number32(&at, &minutes)))) {
        return false;
    }
    if (hours > 14 || minutes > 59)
        return false;
    *east_s = (**cursor == '+' ? 60 : -60) * (int32_t)(60 * hours + minutes);
    *cursor = at;
    return true;
}

static void set_zone(const char *name)
{
    setenv("TZ", name, 1);
    tzset();
}

const char *zone_choose(const char *name)
{
    if (name == NULL || strcasecmp(name, "local") == 0) {
        name = getenv("TZ");
        tzset();
        return name != NULL && name[0] != '\0' ? fault_of(name) : NULL;
    }
    const char *end = name;
    int32_t east_s = 0;
    if (zone_scan_offset(&end, &east_s) && *end == '\0') {
        int minutes = abs(east_s) / 60;
        char *rule = alloc_format("<%c%02d%02d>%c%d:%02d", name[0], minutes / 60, minutes % 60,
                                  east_s > 0 ? '-' : '+', minutes / 60, minutes % 60);
        set_zone(rule);
        free(rule);
        return NULL;
    }
    bool from_utc = strncasecmp(name, "UTC", 3) == 0 || strncasecmp(name, "GMT", 3) == 0;
    if (from_utc && strpbrk(name, "123456789") != NULL && strchr(name, ',') == NULL)
        return "is east of UTC to some and west to others: write just the offset, as in +02:00";
    const char *fault = fault_of(name);
    if (fault == NULL)
        set_zone(is_utc(name) ? "UTC" : name);
    return fault;
}

char *zone_name(void)
{
    char target[PATH_MAX] = "";
    const char *name = getenv("TZ");
    if (name != NULL && name[0] == '<')
        return alloc_format("%.*s", (int)strcspn(name + 1, ">"), name + 1);
    if (name != NULL && strstr(name, "/etc/localtime") == NULL)
        return alloc_string(name[0] != '\0' ? name + (name[0] == ':') : "UTC");
    if (readlink("/etc/localtime", target, sizeof target - 1) > 0 &&
        (name = strstr(target, "zoneinfo/")) != NULL)
        return alloc_string(name + strlen("zoneinfo/"));
    return alloc_string("local time");
}

static struct tm clock_at(time_t seconds)
{
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    return parts;
}

struct tm zone_clock(int64_t time_ns)
{
    return clock_at(time_ns / SECOND);
}

/* Not mktime, which picks one of two instants, or invents one, without saying so. */
int zone_instants(int64_t reading_s, int64_t instants_s[2])
{
    const long offsets[] = {clock_at(reading_s - DAY_S).tm_gmtoff,
                            clock_at(reading_s + DAY_S).tm_gmtoff};
    int count = 0;
    for (int i = 0; i < (offsets[0] == offsets[1] ? 1 : 2); i++) {
        if (clock_at(reading_s - offsets[i]).tm_gmtoff == offsets[i])
            instants_s[count++] = reading_s - offsets[i];
    }
    return count;
}

int64_t zone_day_start(int32_t day)
{
    int64_t midnight_s = (int64_t)day * DAY_S;
    int64_t instants_s[2];
    if (zone_instants(midnight_s, instants_s) > 0)
        return instants_s[0] * SECOND;
    int64_t before_s = midnight_s - DAY_S;
    int64_t after_s = midnight_s + DAY_S;
    while (after_s - before_s > 1) {
        int64_t middle_s = before_s + (after_s - before_s) / 2;
        *(middle_s + clock_at(middle_s).tm_gmtoff < midnight_s ? &before_s : &after_s) = middle_s;
    }
    return after_s * SECOND;
}

int32_t zone_day_of(int64_t time_ns)
{
    int32_t day = (int32_t)(time_ns / DAY) + 1;
    while (zone_day_start(day) > time_ns)
        day--;
    return day;
}

struct tm zone_date_of(int32_t day)
{
    time_t seconds = (time_t)day * DAY_S;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

int32_t zone_day_from(int year, int month, int day_of_month)
{
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day_of_month};
    return (int32_t)(timegm(&parts) / DAY_S);
}

int32_t zone_first_day(int32_t day, enum calendar_unit unit, int shift)
{
    static const int lengths[] = {[UNIT_MONTH] = 1, [UNIT_QUARTER] = 3, [UNIT_YEAR] = 12};
    if (unit == UNIT_DAY)
        return day + shift;
    struct tm date = zone_date_of(day);
    if (unit == UNIT_WEEK)
        return day - (date.tm_wday + 6) % 7 + 7 * shift;
    int months = lengths[unit];
    return zone_day_from(date.tm_year + 1900, (date.tm_mon / months + shift) * months + 1, 1);
}
