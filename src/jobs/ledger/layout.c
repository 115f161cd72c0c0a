#include "jobs/ledger/layout.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/privacy.h"
#include "common/scan.h"
#include "common/text.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/served.h"
#include "jobs/message.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Room is left for the suffixes of ledgers and drafts. */
enum { LONGEST_NAME = NAME_MAX - 64 };

char *ledger_name(const char *name)
{
    struct text safe = {0};
    for (const char *at = name; *at != '\0' && safe.length < LONGEST_NAME; at++) {
        bool plain = isascii(*at) && (isalnum(*at) || (at != name && strchr("._-", *at) != NULL));
        if (plain)
            text_append_bytes(&safe, at, 1);
        else if (*at == '[' && at != name)
            text_append(&safe, "_");
        else if (*at != ']')
            text_append_format(&safe, "%%%02X", (uint8_t)*at);
    }
    return safe.length > 0 ? safe.data : alloc_string("%00");
}

static struct tm calendar_of(int64_t time_ns)
{
    time_t seconds = time_ns / SECOND;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

char *ledger_day_folder(const char *root, int32_t day)
{
    struct tm parts = calendar_of(day * DAY);
    return alloc_format("%s%s%04d/%02d/%02d", root != NULL ? root : "", root != NULL ? "/" : "",
                        parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

char *ledger_day_path(const char *root, int32_t day, const char *name)
{
    char *folder = ledger_day_folder(root, day);
    char *path = alloc_format("%s/%s", folder, name);
    free(folder);
    return path;
}

char *ledger_file(const char *root, int32_t day, const char *host)
{
    char *name = ledger_name(host);
    char *file = alloc_format("%s" LEDGER_SUFFIX, name);
    char *path = ledger_day_path(root, day, file);
    free(file);
    free(name);
    return path;
}

char *ledger_archive(const char *job, const char *host, int64_t start_ns)
{
    struct tm parts = calendar_of(start_ns);
    char day[32];
    char start[32];
    strftime(day, sizeof day, "%Y/%m/%d", &parts);
    strftime(start, sizeof start, "%Y%m%dT%H%M%S", &parts);
    char *job_name = ledger_name(job);
    char *host_name = ledger_name(host);
    /* No dot before the milliseconds: PCP would take them for the number of a volume. */
    char *path = alloc_format("%s/%s/%s/%s_%03dZ", day, job_name, host_name, start,
                              (int)(start_ns % SECOND / MILLISECOND));
    free(job_name);
    free(host_name);
    return path;
}

/* -1 unless all are digits. */
static int32_t digits_at(const char *text, size_t count)
{
    int32_t number = 0;
    for (size_t i = 0; i < count; i++) {
        if (text[i] < '0' || text[i] > '9')
            return -1;
        number = 10 * number + (text[i] - '0');
    }
    return number;
}

/* -1 for no such date. Not timegm, which is slow and takes 30 February for a day in March. */
static int32_t day_of_date(int32_t year, int32_t month, int32_t day)
{
    static const int32_t before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    /* Nanoseconds run out in 2262, and the end of a time's year must fit, in any zone. */
    if (year < 1970 || year > 2260 || month < 1 || month > 12)
        return -1;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day < 1 || day > before[month] - before[month - 1] + (leap && month == 2))
        return -1;
    int32_t leap_days = (year - 1969) / 4 - (year - 1901) / 100 + (year - 1601) / 400;
    return 365 * (year - 1970) + leap_days + before[month - 1] + (leap && month > 2) + day - 1;
}

int32_t ledger_day_of_path(const char *path)
{
    return day_of_date(digits_at(path, 4), digits_at(path + 5, 2), digits_at(path + 8, 2));
}

static bool is_packed(const char *name)
{
    return plain_name_ends_with(name, ".tar") || scan_ends_with(name, ".tgz") ||
           scan_ends_with(name, ".zip");
}

char *ledger_packed_day(const char *root, int32_t day)
{
    char *folder = ledger_day_folder(root, day);
    glob_t found = access(folder, F_OK) != 0 ? file_find(folder, ".*") : (glob_t){0};
    char *packed = NULL;
    for (size_t i = 0; i < found.gl_pathc && packed == NULL; i++)
        packed = is_packed(found.gl_pathv[i]) ? alloc_string(found.gl_pathv[i]) : NULL;
    globfree(&found);
    free(folder);
    return packed;
}

struct day_list {
    int32_t *days;
    size_t count;
    size_t capacity;
};

static void add_day(struct day_list *list, int32_t day)
{
    list->days = alloc_room(list->days, &list->capacity, list->count + 1, sizeof day);
    if (day >= 0 && (list->count == 0 || list->days[list->count - 1] != day))
        list->days[list->count++] = day;
}

/* `date` has the year, the month and the day, of which `depth` are known. */
static int add_days(struct day_list *list, const char *path, int32_t date[3], size_t depth)
{
    if (depth == 3) {
        add_day(list, day_of_date(date[0], date[1], date[2]));
        return 0;
    }
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return depth > 0 && (errno == ENOENT || errno == ENOTDIR) ? 0 : -errno;
    int status = 0;
    size_t width = depth == 0 ? 4 : 2;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        size_t length = depth == 2 && is_packed(name) ? strcspn(name, ".") : strlen(name);
        date[depth] = length == width ? digits_at(name, width) : -1;
        if (status == 0 && date[depth] > 0) {
            char *child = alloc_format("%s/%s", path, name);
            status = add_days(list, child, date, depth + 1);
            free(child);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

static void say_if_private(const char *root)
{
    static bool has_said;
    char *marker = alloc_format("%s/" PRIVATE_MARKER, root);
    if (!has_said && access(marker, F_OK) == 0) {
        message_print("%s is private. For users to read their own jobs there, it must be this "
                      "host's spool or central folder, and pcp-jobs-serve.socket must be started",
                      root);
        has_said = true;
    }
    free(marker);
}

static int add_served_days(struct day_list *list, const char *root)
{
    struct text reply = {0};
    int status = served_read(VERB_DAYS, root, &reply);
    uint32_t day = 0;
    list->count = 0;
    for (const char *at = text_string(&reply); scan_number32(&at, &day); at = scan_next_line(at))
        add_day(list, (int32_t)day);
    text_free(&reply);
    if (status == -EACCES)
        say_if_private(root);
    return status;
}

int ledger_days(const char *root, int32_t **days)
{
    struct day_list list = {0};
    int32_t date[3] = {0};
    int status = add_days(&list, root, date, 0);
    if (status == -EACCES)
        status = add_served_days(&list, root);
    if (status < 0) {
        free(list.days);
        return status;
    }
    *days = list.days;
    return (int)list.count;
}

/* HH:MM, or -1. */
static int64_t clock_at(const char *text)
{
    int32_t hours = digits_at(text, 2);
    int32_t minutes = digits_at(text + 3, 2);
    bool valid = hours >= 0 && hours < 24 && text[2] == ':' && minutes >= 0 && minutes < 60;
    return valid ? hours * HOUR + minutes * MINUTE : -1;
}

int64_t ledger_parse_time(const char *text, size_t length)
{
    if (length < sizeof "2000-01-01T00:00:00" || text[4] != '-' || text[7] != '-' ||
        (text[10] != 'T' && text[10] != 't' && text[10] != ' ') || text[16] != ':')
        return -1;
    int32_t day = day_of_date(digits_at(text, 4), digits_at(text + 5, 2), digits_at(text + 8, 2));
    int64_t clock_ns = clock_at(text + 11);
    int32_t seconds = digits_at(text + 17, 2);
    if (day < 0 || clock_ns < 0 || seconds < 0 || seconds > 60)
        return -1;

    int64_t time_ns = day * DAY + clock_ns + seconds * SECOND;
    size_t at = 19;
    if (text[at] == '.') {
        for (int64_t worth = SECOND / 10; ++at < length && isdigit((uint8_t)text[at]); worth /= 10)
            time_ns += worth * (text[at] - '0');
    }
    if (at + 1 == length && (text[at] == 'Z' || text[at] == 'z'))
        return time_ns;
    if (at + 6 != length || (text[at] != '+' && text[at] != '-') || clock_at(text + at + 1) < 0)
        return -1;
    return time_ns + (text[at] == '+' ? -1 : 1) * clock_at(text + at + 1);
}

int64_t ledger_record_time(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return ledger_parse_time(json_string_value(value), json_string_length(value));
}

int64_t ledger_record_until(const json_t *record)
{
    return ledger_record_time(record, json_object_get(record, "end") != NULL ? "end" : "time");
}

/* `771[12]` is also `771_12`, and PBS's users leave the server's name out of `9021.head`. */
bool ledger_id_matches(const char *id, const char *typed)
{
    if (id == NULL)
        return false;
    char *name = ledger_name(id);
    char *typed_name = ledger_name(typed);
    const char *rest = name;
    bool matches = scan_literal(&rest, typed_name) && (*rest == '\0' || *rest == '.');
    free(name);
    free(typed_name);
    return matches;
}

int ledger_days_or_message(const char *root, int32_t **days)
{
    int count = ledger_days(root, days);
    if (count < 0)
        message_print("cannot read the ledger in %s: %s", root, strerror(-count));
    return count;
}

json_t *ledger_make_record(struct run *run)
{
    run_set_number(run, FIELD_VERSION, LEDGER_VERSION);
    run_borrow_text(run, FIELD_TYPE, run_type_name(run->type));
    return run_to_json(run, fields_with_use(USE_LEDGER));
}

struct run ledger_mark(const char *cluster, const char *host, const char *kind,
                       struct period period)
{
    struct run mark;
    run_init(&mark, RUN_MARK);
    run_borrow_text(&mark, FIELD_CLUSTER, cluster);
    run_borrow_text(&mark, FIELD_HOST, host);
    run_borrow_text(&mark, FIELD_MARK, kind);
    run_set_number(&mark, FIELD_START, period.since_ns);
    run_set_number(&mark, FIELD_END, period.until_ns);
    run_ensure_record_id(&mark);
    return mark;
}

/* A job of no length may be a cgroup that was left behind before recording began. */
bool ledger_shows_node(const struct run *run, int32_t day)
{
    return run_has(run, FIELD_HOST) && ledger_day_of(run_until(run)) == day &&
           (run->type == RUN_MARK || run_start(run) < run_until(run));
}

bool ledger_is_midnight(const struct run *run)
{
    return run->type == RUN_MARK && run_text_is(run, FIELD_MARK, "midnight");
}

int64_t ledger_first_time(const struct run *run)
{
    return run_has(run, FIELD_SUBMIT) ? MIN(run_number(run, FIELD_SUBMIT), run_start(run))
                                      : run_start(run);
}
