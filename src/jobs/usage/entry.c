#include "jobs/usage/entry.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"

#include <math.h>

/* Anything longer comes from a clock that was not set, and would swamp every total. */
#define LONGEST_RUN_NS (3653 * DAY)

enum field_kind { TEXT, TIME, TRUTH, SMALL_NUMBER, LARGE_NUMBER };

/* The numbers come first, then the texts, then what decides whether they are wanted. */
#define AT_TEXT(text) (NUMBER_COUNT + (text))
enum { AT_TYPE = AT_TEXT(TEXT_COUNT), AT_VERSION, FIELD_COUNT };

static const struct {
    const char *name;
    enum field_kind kind;
} fields[FIELD_COUNT] = {
    [NUMBER_START] = {"start", TIME},
    [NUMBER_END] = {"end", TIME},
    [NUMBER_UID] = {"uid", SMALL_NUMBER},
    [NUMBER_ATTEMPT] = {"attempt", SMALL_NUMBER},
    [NUMBER_NODES] = {"nodes", SMALL_NUMBER},
    [NUMBER_COMPLETE] = {"complete", TRUTH},
    [NUMBER_CPUS] = {"cpus_allocated", SMALL_NUMBER},
    [NUMBER_CPU_NS] = {"cpu_ns", LARGE_NUMBER},
    [NUMBER_MEMORY_PEAK] = {"memory_peak_bytes", LARGE_NUMBER},
    [NUMBER_MEMORY_NEEDED] = {"memory_needed_peak_bytes", LARGE_NUMBER},
    [NUMBER_MEMORY_LIMIT] = {"memory_limit_bytes", LARGE_NUMBER},
    [NUMBER_OOM_KILLS] = {"oom_kills", LARGE_NUMBER},
    [NUMBER_GPUS] = {"gpus_allocated", SMALL_NUMBER},
    [NUMBER_GPU_BUSY_NS] = {"gpu_busy_ns", LARGE_NUMBER},
    [NUMBER_GPU_MEASURED_NS] = {"gpu_measured_ns", LARGE_NUMBER},
    [NUMBER_GPU_ENERGY] = {"gpu_energy_uj", LARGE_NUMBER},
    [NUMBER_ENERGY] = {"energy_uj", LARGE_NUMBER},
    [NUMBER_ENERGY_MEASURED_NS] = {"energy_measured_ns", LARGE_NUMBER},
    [NUMBER_ENERGY_ESTIMATE] = {"energy_estimate", TRUTH},
    [NUMBER_ENERGY_WHOLE_NODE] = {"energy_whole_node", TRUTH},
    [NUMBER_MARK_COUNT] = {"count", LARGE_NUMBER},
    [NUMBER_OLDEST_START] = {"oldest_start", TIME},
    [AT_TEXT(TEXT_USER)] = {"user", TEXT},
    [AT_TEXT(TEXT_ACCOUNT)] = {"account", TEXT},
    [AT_TEXT(TEXT_PARTITION)] = {"partition", TEXT},
    [AT_TEXT(TEXT_HOST)] = {"host", TEXT},
    [AT_TEXT(TEXT_CLUSTER)] = {"cluster", TEXT},
    [AT_TEXT(TEXT_RECORD_ID)] = {"record_id", TEXT},
    [AT_TEXT(TEXT_JOB)] = {"job", TEXT},
    [AT_TEXT(TEXT_ARRAY)] = {"array", TEXT},
    [AT_TEXT(TEXT_NAME)] = {"name", TEXT},
    [AT_TEXT(TEXT_ACCOUNT_SOURCE)] = {"account_source", TEXT},
    [AT_TEXT(TEXT_CPUS_SOURCE)] = {"cpus_source", TEXT},
    [AT_TEXT(TEXT_MARK)] = {"mark", TEXT},
    [AT_TEXT(TEXT_REASON)] = {"reason", TEXT},
    [AT_TYPE] = {"type", TEXT},
    [AT_VERSION] = {"version", SMALL_NUMBER},
};

struct scanner *entry_new_scanner(void)
{
    const char *names[FIELD_COUNT];
    for (size_t at = 0; at < FIELD_COUNT; at++)
        names[at] = fields[at].name;
    return scanner_new(names, FIELD_COUNT);
}

static inline bool value_is(struct value value, enum value_kind kind, const char *text)
{
    return value.kind == kind && value.length == strlen(text) &&
           memcmp(value.text, text, strlen(text)) == 0;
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

static inline const char *read_field(enum field_kind kind, struct value value, int64_t *number)
{
    *number = UNKNOWN;
    if (value.kind == VALUE_NULL)
        return NULL;
    if (kind == TEXT)
        return value.kind == VALUE_STRING ? NULL : "is not a string";
    if (kind == TRUTH) {
        *number = value.kind == VALUE_TRUE;
        return value.kind == VALUE_TRUE || value.kind == VALUE_FALSE ? NULL
                                                                     : "is not true or false";
    }
    if (kind == TIME) {
        if (value.kind == VALUE_STRING)
            *number = ledger_parse_time(value.text, value.length);
        return *number >= 0 ? NULL : "is not a time in RFC 3339";
    }
    if (value.kind != VALUE_NUMBER)
        return "is not a number";
    const char *error = read_whole_number(value, number);
    return error == NULL && kind == SMALL_NUMBER && *number > UINT32_MAX ? "is too large" : error;
}

static inline bool check_field(size_t at, const struct value *values, bool is_needed,
                               int64_t *number, struct text *error)
{
    const char *cause = read_field(fields[at].kind, values[at], number);
    if (cause == NULL && is_needed && values[at].length == 0)
        cause = "is missing";
    if (cause != NULL)
        text_append_format(error, "\"%s\" %s", fields[at].name, cause);
    return cause == NULL;
}

static bool check_fields(const struct value *values, bool is_mark, int64_t numbers[FIELD_COUNT],
                         struct text *error)
{
    size_t identity = is_mark ? AT_TEXT(TEXT_MARK) : AT_TEXT(TEXT_JOB);
    for (size_t at = 0; at < AT_TYPE; at++) {
        bool is_needed = at == NUMBER_START || at == NUMBER_END || at == identity;
        if (!check_field(at, values, is_needed, &numbers[at], error))
            return false;
    }
    int64_t length_ns = numbers[NUMBER_END] - numbers[NUMBER_START];
    if (length_ns < 0)
        text_append(error, "it ends before it starts");
    else if (length_ns > LONGEST_RUN_NS)
        text_append(error, "it lasts more than ten years");
    return length_ns >= 0 && length_ns <= LONGEST_RUN_NS;
}

static struct ledger_entry *new_entry(const int64_t *numbers, const struct value *texts,
                                      bool is_mark)
{
    size_t size = sizeof(struct ledger_entry);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        size += texts[i].length > 0 ? texts[i].length + 1 : 0;
    struct ledger_entry *entry = alloc_checked(malloc(size));
    entry->is_mark = is_mark;
    memcpy(entry->numbers, numbers, sizeof entry->numbers);
    char *room = entry->storage;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        entry->texts[i] = texts[i].length > 0 ? room : NULL;
        if (texts[i].length > 0) {
            room = mempcpy(room, texts[i].text, texts[i].length);
            *room++ = '\0';
        }
    }
    entry->job_hash = is_mark ? 0 : hash_text(0, entry->texts[TEXT_JOB]);
    return entry;
}

static char *make_up_id(const struct value *texts, int64_t start_ns)
{
    struct value host = texts[TEXT_HOST];
    char *host_name = alloc_format("%.*s", (int)host.length, host.length > 0 ? host.text : "");
    char *job = alloc_format("%.*s", (int)texts[TEXT_JOB].length, texts[TEXT_JOB].text);
    char *id = ledger_record_id(host_name, job, NULL, start_ns);
    free(host_name);
    free(job);
    return id;
}

static struct ledger_entry *entry_of(struct value values[FIELD_COUNT], struct text *error)
{
    int64_t numbers[FIELD_COUNT];
    if (!check_field(AT_VERSION, values, false, &numbers[AT_VERSION], error))
        return NULL;
    if (numbers[AT_VERSION] > LEDGER_VERSION) {
        text_append_format(error, "its version, %lld, needs a later pcp jobs",
                           (long long)numbers[AT_VERSION]);
        return NULL;
    }
    /* Most lines are steps, whose figures their job's record includes. */
    bool is_mark = value_is(values[AT_TYPE], VALUE_STRING, "mark");
    if (!check_field(AT_TYPE, values, true, &numbers[AT_TYPE], error) ||
        (!is_mark && !value_is(values[AT_TYPE], VALUE_STRING, "job")) ||
        !check_fields(values, is_mark, numbers, error))
        return NULL;

    struct value *texts = &values[AT_TEXT(0)];
    char *id = NULL;
    if (!is_mark && texts[TEXT_RECORD_ID].length == 0) {
        id = make_up_id(texts, numbers[NUMBER_START]);
        texts[TEXT_RECORD_ID] = (struct value){id, (uint32_t)strlen(id), VALUE_STRING};
    }
    struct ledger_entry *entry = new_entry(numbers, texts, is_mark);
    free(id);
    return entry;
}

enum { NUMBER_SIZE = 32 };

static struct value value_of(const json_t *json, char digits[NUMBER_SIZE])
{
    if (json_is_string(json))
        return (struct value){json_string_value(json), (uint32_t)json_string_length(json),
                              VALUE_STRING};
    if (json_is_number(json)) {
        int length = json_is_integer(json)
                         ? snprintf(digits, NUMBER_SIZE, "%lld", json_integer_value(json))
                         : snprintf(digits, NUMBER_SIZE, "%.17e", json_real_value(json));
        return (struct value){digits, (uint32_t)length, VALUE_NUMBER};
    }
    if (json_is_boolean(json))
        return (struct value){.kind = json_is_true(json) ? VALUE_TRUE : VALUE_FALSE};
    return (struct value){.kind = json == NULL || json_is_null(json) ? VALUE_NULL : VALUE_NESTED};
}

static struct ledger_entry *read_with_jansson(const char *line, size_t length, struct text *error)
{
    if (memchr(line, '\0', length) != NULL) {
        text_append(error, "it holds NUL bytes");
        return NULL;
    }
    json_error_t syntax;
    json_t *record = json_loadb(line, length, JSON_DECODE_ANY, &syntax);
    struct ledger_entry *entry = NULL;
    if (record == NULL) {
        text_append_format(error, "it is not JSON (%s)", syntax.text);
    } else if (!json_is_object(record)) {
        text_append(error, "it is not a JSON object");
    } else {
        struct value values[FIELD_COUNT];
        char digits[FIELD_COUNT][NUMBER_SIZE];
        for (size_t at = 0; at < FIELD_COUNT; at++)
            values[at] = value_of(json_object_get(record, fields[at].name), digits[at]);
        entry = entry_of(values, error);
    }
    json_decref(record);
    return entry;
}

const char *entry_read(struct scanner *scanner, const char *line, const char *limit,
                       struct ledger_entry **entry, struct text *error)
{
    static const char byte_order_mark[3] = "\xef\xbb\xbf";
    if (memcmp(line, byte_order_mark, sizeof byte_order_mark) == 0)
        line += sizeof byte_order_mark;
    struct value values[FIELD_COUNT];
    const char *next = scanner_read(scanner, line, values);
    if (next != NULL) {
        *entry = entry_of(values, error);
        return next;
    }
    const char *end = memchr(line, '\n', (size_t)(limit - line));
    bool is_blank = line + strspn(line, " \t\r") == end;
    *entry = is_blank ? NULL : read_with_jansson(line, (size_t)(end - line), error);
    return end + 1;
}

bool entry_text_is(const struct ledger_entry *entry, enum entry_text text, const char *string)
{
    return entry->texts[text] != NULL && strcmp(entry->texts[text], string) == 0;
}
