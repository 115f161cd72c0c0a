#include "jobs/ledger/reader.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/scanner.h"
#include "jobs/ledger/served.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anything longer comes from a clock that was not set, and would swamp every total. */
#define MAX_RUN_NS (3653 * DAY)

/* A read is small enough to be scanned from the processor's cache. */
enum { MAX_LINE_BYTES = 1 << 20, READ_BYTES = 128 << 10, NUMBER_BYTES = 32 };

struct ledger_reader {
    struct record_filter filter;
    struct warnings *warnings;
    struct scanner *scanner;
    char *needle; /* a quote, and as much of the filter's id as every spelling starts with */
    char *buffer;
};

/* One line */

static inline bool value_is(struct value value, const char *text)
{
    return value.length == strlen(text) && memcmp(value.text, text, strlen(text)) == 0;
}

/* Tools such as jq rewrite large integers as reals. */
static const char *read_whole_number(struct value value, int64_t *number)
{
    uint64_t digits = 0;
    size_t i = 0;
    for (; i < value.length && value.text[i] >= '0' && value.text[i] <= '9'; i++)
        digits = 10 * digits + (uint64_t)(value.text[i] - '0');
    if (i == value.length) {
        *number = (int64_t)digits;
        return NULL;
    }
    double real = strtod(value.text, NULL);
    if (real < 0)
        return "is negative";
    if (real >= 0x1p63)
        return "is too large";
    *number = (int64_t)real;
    return real == floor(real) ? NULL : "is not a whole number";
}

/* Returns null, or what is wrong with a value that is present. */
__attribute__((always_inline)) static inline const char *
read_value(enum unit unit, struct value value, int64_t *number)
{
    if (unit == UNIT_TEXT)
        return value.kind == VALUE_STRING ? NULL : "is not a string";
    /* The figures are of use without them, so a record is not refused for its programs. */
    if (unit == UNIT_PROGRAMS)
        return NULL;
    if (unit == UNIT_FLAG) {
        *number = value.kind == VALUE_TRUE;
        return value.kind == VALUE_TRUE || value.kind == VALUE_FALSE ? NULL
                                                                     : "is not true or false";
    }
    if (unit == UNIT_TIME) {
        *number = value.kind == VALUE_STRING ? ledger_parse_time(value.text, value.length) : -1;
        return *number >= 0 ? NULL : "is not a time in RFC 3339";
    }
    if (value.kind != VALUE_NUMBER)
        return "is not a number";
    const char *cause = read_whole_number(value, number);
    return cause == NULL && unit == UNIT_ID && *number > UINT32_MAX ? "is too large" : cause;
}

__attribute__((always_inline)) static inline bool check_field(enum field field,
                                                              const struct value *values,
                                                              bool is_needed, int64_t *number,
                                                              struct text *error)
{
    const char *cause = NULL;
    if (values[field].kind != VALUE_NULL)
        cause = read_value(fields[field].unit, values[field], number);
    if (cause == NULL && is_needed && values[field].length == 0)
        cause = "is missing";
    if (cause != NULL)
        text_append_format(error, "\"%s\" %s", fields[field].name, cause);
    return cause == NULL;
}

static bool read_numbers(struct run *run, const struct value *values, struct text *error)
{
    enum field identity = run->type == RUN_MARK ? FIELD_MARK : FIELD_JOB;
    UNROLL_FIELDS
    for (enum field field = 0; field < END_OF_RECORD; field++) {
        bool is_needed = field == FIELD_START || field == FIELD_END || field == identity;
        if (!check_field(field, values, is_needed, &run->values[field].number, error))
            return false;
    }
    int64_t length_ns = run_until(run) - run_start(run);
    if (length_ns < 0)
        text_append(error, "it ends before it starts");
    else if (length_ns > MAX_RUN_NS)
        text_append(error, "it lasts more than ten years");
    return length_ns >= 0 && length_ns <= MAX_RUN_NS;
}

static bool has_text(const struct value *values, enum field field)
{
    enum value_kind kind = fields[field].unit == UNIT_PROGRAMS ? VALUE_PROGRAMS : VALUE_STRING;
    return values[field].kind == kind && values[field].length > 0 && field_is_text(field);
}

/* One allocation holds the run and its texts. */
static struct run *new_run_with_texts(enum run_type type, const struct value *values)
{
    size_t size = 0;
    UNROLL_FIELDS
    for (enum field field = 0; field < END_OF_RECORD; field++)
        size += has_text(values, field) ? values[field].length + 1 : 0;
    struct run *run = run_new(type, size);
    char *room = (char *)(run + 1);
    UNROLL_FIELDS
    for (enum field field = 0; field < END_OF_RECORD; field++) {
        if (has_text(values, field)) {
            run->values[field].text = room;
            room = mempcpy(room, values[field].text, values[field].length);
            *room++ = '\0';
        }
    }
    run->is_recorded = true;
    return run;
}

/* Null for a type that is unknown, too: a later release may have added it. */
static struct run *run_of(const struct record_filter *filter, const struct value *values,
                          struct text *error)
{
    int64_t version = UNKNOWN;
    if (!filter->is_lenient && !check_field(FIELD_VERSION, values, false, &version, error))
        return NULL;
    if (version > LEDGER_VERSION) {
        text_append_format(error, "its version, %lld, needs a later pcp jobs", (long long)version);
        return NULL;
    }
    if (!check_field(FIELD_TYPE, values, true, &(int64_t){0}, error))
        return NULL;
    for (enum run_type type = 0; type < RUN_TYPE_COUNT; type++) {
        if ((filter->types & 1U << type) == 0 || !value_is(values[FIELD_TYPE], run_type_name(type)))
            continue;
        struct run *run = new_run_with_texts(type, values);
        if ((read_numbers(run, values, error) &&
             (filter->by_own_id ? run_has_own_id : run_has_id)(run, filter->id)) ||
            filter->is_lenient)
            return run;
        run_free(run);
    }
    return NULL;
}

static struct value value_of(const json_t *json, char digits[NUMBER_BYTES])
{
    if (json_is_string(json))
        return (struct value){json_string_value(json), (uint32_t)json_string_length(json),
                              VALUE_STRING};
    if (json_is_number(json)) {
        int length = json_is_integer(json)
                         ? snprintf(digits, NUMBER_BYTES, "%lld", json_integer_value(json))
                         : snprintf(digits, NUMBER_BYTES, "%.17e", json_real_value(json));
        return (struct value){digits, (uint32_t)length, VALUE_NUMBER};
    }
    if (json_is_boolean(json))
        return (struct value){.kind = json_is_true(json) ? VALUE_TRUE : VALUE_FALSE};
    return (struct value){.kind = json == NULL || json_is_null(json) ? VALUE_NULL : VALUE_NESTED};
}

/* Null unless the field is one that a record can have. */
static const char *name_in_record(enum field field)
{
    return fields[field].use == USE_LEDGER ? fields[field].name : NULL;
}

static struct run *run_of_json(const struct record_filter *filter, json_t *record,
                               struct text *error)
{
    struct value values[END_OF_RECORD] = {0};
    char digits[END_OF_RECORD][NUMBER_BYTES];
    for (enum field field = 0; field < END_OF_RECORD; field++) {
        if (name_in_record(field) != NULL)
            values[field] = value_of(json_object_get(record, fields[field].name), digits[field]);
    }
    struct text programs = {0};
    if (array_read_programs(json_object_get(record, fields[FIELD_PROGRAMS].name), &programs))
        values[FIELD_PROGRAMS] =
            (struct value){programs.data, (uint32_t)programs.length, VALUE_PROGRAMS};
    struct run *run = run_of(filter, values, error);
    text_free(&programs);
    if (run == NULL || run->type != RUN_JOB || !filter->keeps_unknown)
        return run;
    for (enum field field = 0; field < END_OF_RECORD; field++) {
        if (name_in_record(field) != NULL && (fields[field].scope & OF_JOB) != 0)
            json_object_del(record, fields[field].name);
    }
    run->unknown = json_incref(record);
    return run;
}

static struct run *read_with_jansson(const struct record_filter *filter, const char *line,
                                     size_t length, struct text *error)
{
    if (memchr(line, '\0', length) != NULL) {
        text_append(error, "it holds NUL bytes");
        return NULL;
    }
    json_error_t cause;
    json_t *record = json_loadb(line, length, JSON_DECODE_ANY, &cause);
    struct run *run = NULL;
    if (record == NULL)
        text_append_format(error, "it is not JSON (%s)", cause.text);
    else if (!json_is_object(record))
        text_append(error, "it is not a JSON object");
    else
        run = run_of_json(filter, record, error);
    json_decref(record);
    return run;
}

const char *ledger_read_line(struct ledger_reader *reader, const char *line, const char *limit,
                             struct run **run, struct text *error)
{
    static const char byte_order_mark[3] = "\xef\xbb\xbf";
    if (memcmp(line, byte_order_mark, sizeof byte_order_mark) == 0)
        line += sizeof byte_order_mark;
    struct value values[END_OF_RECORD];
    const char *next = scanner_read(reader->scanner, line, values);
    /* The scanner passes over the members that it does not know. */
    if (next != NULL && !(reader->filter.keeps_unknown && value_is(values[FIELD_TYPE], "job"))) {
        *run = run_of(&reader->filter, values, error);
        return next;
    }
    const char *end = memchr(line, '\n', (size_t)(limit - line));
    bool is_blank = line + strspn(line, " \t\r") == end;
    *run = is_blank ? NULL : read_with_jansson(&reader->filter, line, (size_t)(end - line), error);
    return end + 1;
}

/* One job's lines */

bool run_has_own_id(const struct run *run, const char *typed)
{
    return typed == NULL || ledger_id_matches(run_text(run, FIELD_JOB), typed) ||
           ledger_id_matches(run_text(run, FIELD_ID), typed);
}

bool run_has_id(const struct run *run, const char *typed)
{
    return run_has_own_id(run, typed) || ledger_id_matches(run_text(run, FIELD_ARRAY), typed) ||
           run_text_is(run, FIELD_HET, typed) || run_is_member_of(run, typed) ||
           member_id_range_has(run_text(run, FIELD_ARRAY), typed);
}

static bool follows_id_key(const char *line, const char *value)
{
    while (value > line && (value[-1] == ' ' || value[-1] == '\t' || value[-1] == ':'))
        value--;
    size_t room = (size_t)(value - line);
    return (room >= 5 && memcmp(value - 5, "\"job\"", 5) == 0) ||
           (room >= 5 && memcmp(value - 5, "\"het\"", 5) == 0) ||
           (room >= 7 && memcmp(value - 7, "\"array\"", 7) == 0);
}

/* Much quicker than reading the line. */
static bool may_have_id(const char *needle, const char *line, const char *end)
{
    size_t length = strlen(needle);
    for (const char *at = line; (at = memmem(at, (size_t)(end - at), needle, length)) != NULL;
         at += length) {
        if (!isalnum((uint8_t)at[length]) && follows_id_key(line, at))
            return true;
    }
    return false;
}

/* Likewise. It looks only for the form that we write, with the name after the uid. */
static bool may_have_owner(const struct name_list *users, const char *line, const char *end)
{
    const char *uid = memmem(line, (size_t)(end - line), "\"uid\":", strlen("\"uid\":"));
    if (uid == NULL)
        return true;
    uid += strlen("\"uid\":");
    const char *name = uid + strspn(uid, "0123456789");
    size_t uid_length = (size_t)(name - uid);
    if (!scan_literal(&name, ",\"user\":\""))
        return true;
    size_t name_length = strcspn(name, "\"\\\n");
    for (size_t i = 0; i < users->count; i++) {
        if (value_is((struct value){uid, (uint32_t)uid_length}, users->names[i]) ||
            value_is((struct value){name, (uint32_t)name_length}, users->names[i]))
            return true;
    }
    return name[name_length] != '"';
}

static bool may_be_wanted(const struct ledger_reader *reader, const char *line, const char *end)
{
    return (reader->needle == NULL || may_have_id(reader->needle, line, end)) &&
           (reader->filter.users == NULL || may_have_owner(reader->filter.users, line, end));
}

/* Files */

struct file_position {
    const char *path;
    size_t line_number;
    uint32_t ledger;
    struct run_list *runs;
};

static void warn_of_line(struct ledger_reader *reader, const struct file_position *at,
                         const char *cause)
{
    warnings_add(reader->warnings, WARNING_DAMAGED, "%s:%zu: skipped: %s", at->path,
                 at->line_number, cause);
}

static void warn_of_file(struct warnings *warnings, const char *path, const char *cause)
{
    warnings_add(warnings, WARNING_UNREADABLE, "cannot read %s: %s", path, cause);
}

static void read_lines(struct ledger_reader *reader, struct file_position *at, const char *line,
                       const char *limit)
{
    struct text error = {0};
    for (; line < limit; at->line_number++) {
        bool is_choosy = reader->needle != NULL || reader->filter.users != NULL;
        const char *end = is_choosy ? rawmemchr(line, '\n') : NULL;
        if (end != NULL && !may_be_wanted(reader, line, end)) {
            line = end + 1;
            continue;
        }
        struct run *run = NULL;
        const char *start = line;
        line = ledger_read_line(reader, line, limit, &run, &error);
        if (run != NULL && reader->filter.visit_line != NULL) {
            reader->filter.visit_line(run, start, (size_t)(line - start), reader->filter.context);
            run_free(run);
        } else if (run != NULL) {
            run->ledger = at->ledger;
            run_list_add(at->runs, run);
        } else if (error.length > 0) {
            warn_of_line(reader, at, error.data);
        }
        text_truncate(&error, 0);
    }
    text_free(&error);
}

/* Returns a negative errno value. The last line is read even without its newline. */
static int read_contents(struct ledger_reader *reader, struct file_position *at, FILE *stream)
{
    char *buffer = reader->buffer;
    size_t held = 0; /* the start of a line */
    bool is_too_long = false;
    for (;;) {
        size_t length = feof(stream) != 0 ? 0 : fread(buffer + held, 1, READ_BYTES, stream);
        int status = ferror(stream) != 0 ? -errno : 0;
        char *fresh = buffer + held;
        char *end = fresh + length;
        if (length == 0 && status == 0 && held > 0)
            *end++ = '\n';

        char *line = buffer;
        char *first_end = memchr(fresh, '\n', (size_t)(end - fresh));
        if (!is_too_long && (first_end != NULL ? first_end : end) - buffer > MAX_LINE_BYTES) {
            warn_of_line(reader, at, "it is longer than 1 MiB");
            is_too_long = true;
        }
        if (first_end != NULL) {
            line = (char *)memrchr(fresh, '\n', (size_t)(end - fresh)) + 1;
            at->line_number += is_too_long;
            read_lines(reader, at, is_too_long ? first_end + 1 : buffer, line);
            is_too_long = false;
        }
        if (length == 0 || status < 0)
            return status;
        held = is_too_long ? 0 : (size_t)(end - line);
        memmove(buffer, line, held);
    }
}

/* In a private ledger: the caller's own records of a day file, or of a day. */
static void read_served(struct ledger_reader *reader, struct file_position at)
{
    int status = served_open(VERB_RECORDS, at.path, reader->filter.types, reader->filter.id);
    if (status >= 0) {
        FILE *stream = alloc_checked(fdopen(status, "r"));
        status = read_contents(reader, &at, stream);
        fclose(stream);
    }
    if (status < 0)
        warn_of_file(reader->warnings, at.path, strerror(-status));
}

/* False, and no warning, if it need not exist and does not. */
static bool read_file(struct ledger_reader *reader, struct file_position at, bool must_exist)
{
    const char *path = at.path;
    /* Without O_NONBLOCK, a FIFO would hold this up for ever. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat file = {0};
    int status = fd < 0 || fstat(fd, &file) != 0 ? -errno : 0;
    if (status == -ENOENT && !must_exist)
        return false;
    if (status == -EACCES) {
        read_served(reader, at);
        return true;
    }
    FILE *stream = NULL;
    if (status == 0 && S_ISREG(file.st_mode))
        status = decompress_open(fd, path, &stream);
    else if (fd >= 0)
        close(fd);
    if (stream != NULL) {
        status = read_contents(reader, &at, stream);
        fclose(stream);
    }
    if (status < 0 || !S_ISREG(file.st_mode))
        warn_of_file(reader->warnings, path,
                     status < 0 ? decompress_error(status) : "it is not a plain file");
    return true;
}

void ledger_read_listed(struct ledger_reader *reader, const char *path, uint32_t ledger,
                        struct run_list *runs)
{
    read_file(reader, (struct file_position){path, 1, ledger, runs}, true);
}

void ledger_read_file(struct ledger_reader *reader, const char *path, uint32_t ledger,
                      struct run_list *runs)
{
    struct name_list forms = {0};
    find_forms(AT_FDCWD, path, &forms);
    for (size_t i = 0; i < forms.count; i++)
        ledger_read_listed(reader, forms.names[i], ledger, runs);
    name_list_free(&forms);
}

void ledger_read_indexed(struct ledger_reader *reader, const char *path, uint32_t ledger,
                         struct run_list *runs)
{
    if (read_file(reader, (struct file_position){path, 1, ledger, runs}, false))
        return;
    char *plain = plain_name(path);
    ledger_read_file(reader, plain, ledger, runs);
    free(plain);
}

static int holds_records(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return name[0] != '.' &&
           (strstr(name, LEDGER_SUFFIX) != NULL || scan_literal(&name, SCHEDULER_JOBS_FILE));
}

void ledger_list_day(struct warnings *warnings, const char *root, int32_t day,
                     struct name_list *paths)
{
    char *folder = ledger_day_folder(root, day);
    struct dirent **files = NULL;
    int count = scandir(folder, &files, holds_records, alphasort);
    /* A day of a private ledger is served as a whole, and is listed as if it were one file. */
    if (count < 0 && errno == EACCES)
        name_list_add(paths, folder, SIZE_MAX);
    else if (count < 0 && errno != ENOENT)
        warn_of_file(warnings, folder, strerror(errno));
    char *packed = count < 0 ? ledger_packed_day(root, day) : NULL;
    if (packed != NULL)
        warn_of_file(warnings, packed, LEDGER_PACKED_DAY);
    for (int i = 0; i < count; i++) {
        char *path = alloc_format("%s/%s", folder, files[i]->d_name);
        bool is_day_file = plain_name_ends_with(path, LEDGER_SUFFIX) ||
                           plain_name_ends_with(path, "/" SCHEDULER_JOBS_FILE);
        if (is_day_file && decompress_check_name(path) == 0)
            name_list_add(paths, path, SIZE_MAX);
        else if (name_is_compressed(path))
            warn_of_file(warnings, path,
                         is_day_file ? decompress_error(ERROR_OTHER_COMPRESSION)
                                     : "it is compressed, and not named as a day file");
        free(path);
        free(files[i]);
    }
    free(files);
    free(packed);
    free(folder);
}

void ledger_read_day(struct ledger_reader *reader, const char *root, int32_t day, uint32_t ledger,
                     struct run_list *runs)
{
    struct name_list paths = {0};
    ledger_list_day(reader->warnings, root, day, &paths);
    for (size_t i = 0; i < paths.count; i++)
        ledger_read_listed(reader, paths.names[i], ledger, runs);
    name_list_free(&paths);
}

struct ledger_reader *ledger_reader_new(struct record_filter filter, struct warnings *warnings)
{
    const char *names[END_OF_RECORD];
    for (enum field field = 0; field < END_OF_RECORD; field++)
        names[field] = name_in_record(field);
    struct ledger_reader *reader = alloc_zeroed(1, sizeof *reader);
    *reader = (struct ledger_reader){filter, warnings, scanner_new(names, END_OF_RECORD)};
    reader->buffer = alloc_zeroed(MAX_LINE_BYTES + READ_BYTES + SCANNER_PADDING, 1);
    if (filter.id != NULL) {
        int stem = 0;
        while (isascii(filter.id[stem]) && isalnum(filter.id[stem]))
            stem++;
        reader->needle = alloc_format("\"%.*s", stem, filter.id);
    }
    return reader;
}

void ledger_reader_free(struct ledger_reader *reader)
{
    scanner_free(reader->scanner);
    free(reader->buffer);
    free(reader->needle);
    free(reader);
}
