#include "jobs/top_metrics/values.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/scan.h"

#include <math.h>
#include <stdlib.h>

#define SEPARATORS ", \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"

static bool scan_instance(const char **at, struct request *request)
{
    const char *ends = ",]";
    if (scan_literal(at, "\""))
        ends = "\"";
    else if (scan_literal(at, "'"))
        ends = "'";
    bool quoted = ends[1] == '\0';
    size_t length = strcspn(*at, ends);
    const char *name = *at;
    *at += length;
    while (!quoted && length > 0 && name[length - 1] == ' ')
        length--;
    request->instances =
        alloc_resized(request->instances, request->instance_count + 1, sizeof(char *));
    request->instances[request->instance_count++] = alloc_format("%.*s", (int)length, name);
    return length > 0 && (!quoted || scan_literal(at, ends));
}

static bool scan_instances(const char **at, struct request *request)
{
    do {
        scan_spaces(at);
        if (!scan_instance(at, request))
            return false;
        scan_spaces(at);
    } while (scan_literal(at, ","));
    return scan_literal(at, "]");
}

const char *requests_add(struct requests *requests, const char *list)
{
    const char *at = list + strspn(list, SEPARATORS);
    if (*at == '\0')
        return "names no metric";
    while (*at != '\0') {
        size_t length = strspn(at, NAME_CHARACTERS);
        requests->items =
            alloc_resized(requests->items, requests->count + 1, sizeof(struct request));
        struct request *request = &requests->items[requests->count++];
        *request = (struct request){.name = alloc_format("%.*s", (int)length, at)};
        at += length;
        if (length > 0 && scan_literal(&at, "[") && !scan_instances(&at, request))
            return "has instances that are not written as in disk.dev.read[sda,sdb]";
        if (length == 0 || (*at != '\0' && strchr(SEPARATORS, *at) == NULL))
            return "is not a list of metrics or subtrees, such as kernel.all.intr,disk.dev";
        at += strspn(at, SEPARATORS);
    }
    return NULL;
}

void requests_free(struct requests *requests)
{
    for (struct request *request = requests->items; requests->count > 0;
         requests->count--, request++) {
        for (size_t i = 0; i < request->instance_count; i++)
            free(request->instances[i]);
        free(request->instances);
        free(request->name);
    }
    free(requests->items);
    requests->items = NULL;
}

static bool starts_with_word(const char *text, const char *word, char separator)
{
    return scan_literal(&text, word) && (*text == '\0' || *text == separator);
}

bool request_covers(const struct request *request, const char *metric, const char *instance)
{
    if (!starts_with_word(metric, request->name, '.'))
        return false;
    for (size_t i = 0; instance != NULL && i < request->instance_count; i++) {
        if (starts_with_word(instance, request->instances[i], ' '))
            return true;
    }
    return request->instance_count == 0;
}

/* It comes first on every host, so that there is always something to fetch. */
enum { HOST_NAME, FIRST_CHOSEN };
enum { MAX_UNIT_LENGTH = 80 };
/* Starts the last field of a packed value. */
enum kind { KIND_NONE = '-', KIND_NUMBER = 'n', KIND_STRING = 's' };

struct reader {
    struct pmcd_client client;
    struct requests requests;
    struct wanted *wanted;
    size_t count;
    size_t capacity;
    void *names; /* an index of the chosen ones, which owns them */
    char (*units)[MAX_UNIT_LENGTH];
    struct fetch_result previous;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void want(struct reader *reader, struct wanted wanted)
{
    reader->wanted =
        alloc_room(reader->wanted, &reader->capacity, reader->count + 1, sizeof wanted);
    reader->wanted[reader->count++] = wanted;
}

static void add_leaf(const char *name, void *context)
{
    struct reader *reader = context;
    if (index_find(&reader->names, name, compare_names) != NULL)
        return;
    char *copy = alloc_string(name);
    index_add(&reader->names, copy, compare_names);
    want(reader, (struct wanted){copy, .with_instance_names = true});
}

static void forget_metrics(struct reader *reader)
{
    tdestroy(reader->names, free);
    free(reader->units);
    reader->names = NULL;
    reader->units = NULL;
    reader->count = 0;
}

static int choose_metrics(struct pmcd_client *client)
{
    struct reader *reader = CONTAINER_OF(client, struct reader, client);
    forget_metrics(reader);
    want(reader, (struct wanted){"pmcd.hostname"});
    int lost = 0;
    for (size_t i = 0; i < reader->requests.count && lost == 0; i++) {
        int status = pmTraversePMNS_r(reader->requests.items[i].name, add_leaf, reader);
        if (status == PM_ERR_TIMEOUT || status == PM_ERR_IPC ||
            (status < 0 && status > -PM_ERR_BASE))
            lost = status;
    }
    pmcd_client_want(client, reader->wanted, reader->count);
    return lost;
}

static bool is_counter(const pmDesc *description)
{
    return description->sem == PM_SEM_COUNTER && description->type != PM_TYPE_STRING;
}

/* As pminfo spells them, but in one word: "Kbyte", "millisec/sec". */
static void spell_units(struct reader *reader)
{
    reader->units = alloc_zeroed(reader->count, MAX_UNIT_LENGTH);
    for (size_t i = 0; i < reader->count; i++) {
        const pmDesc *description = &reader->client.descriptions[i];
        char spaced[MAX_UNIT_LENGTH - sizeof "/sec"] = "";
        if (description->pmid != PM_ID_NULL)
            pmUnitsStr_r(&description->units, spaced, sizeof spaced);
        char *unit = reader->units[i];
        for (const char *at = spaced; *at != '\0'; at++) {
            if (*at != ' ' || (at[1] != '/' && (at == spaced || at[-1] != '/')))
                *unit++ = *at;
        }
        if (is_counter(description))
            memcpy(unit, "/sec", sizeof "/sec");
    }
}

/* Exact for every integer type, where long double has 64 bits of mantissa. */
static long double number_of(const struct fetch_result *fetched, size_t metric, int instance)
{
    const pmValue *value = fetch_result_value(fetched, metric, instance);
    pmAtomValue atom;
    int type = value != NULL ? fetched->series[metric].type : PM_TYPE_NOSUPPORT;
    int wide = type == PM_TYPE_FLOAT ? PM_TYPE_DOUBLE : type;
    wide = type == PM_TYPE_32 || type == PM_TYPE_U32 ? PM_TYPE_64 : wide;
    if (value == NULL ||
        pmExtractValue(fetched->series[metric].values->valfmt, value, type, &atom, wide) < 0)
        return NAN;
    if (wide == PM_TYPE_DOUBLE)
        return atom.d;
    return wide == PM_TYPE_64 ? (long double)atom.ll : (long double)atom.ull;
}

struct packing {
    const struct reader *reader;
    const struct fetch_result *fetched;
    struct value_sample *sample;
};

static void pack_kind(struct text *packed, enum kind kind)
{
    text_append_bytes(packed, &(char){(char)kind}, 1);
}

static void pack_number(const struct packing *packing, size_t metric, int instance)
{
    const pmDesc *description = &packing->reader->client.descriptions[metric];
    struct text *packed = &packing->sample->packed;
    long double number = number_of(packing->fetched, metric, instance);
    if (is_counter(description)) {
        /* A counter that fell has wrapped or was reset, and nothing tells which. */
        const struct fetch_result *previous = &packing->reader->previous;
        number -= number_of(previous, metric, instance);
        number = fetch_result_rate(previous, packing->fetched, (double)number);
    }
    bool known = isfinite((double)number);
    pack_kind(packed, known ? KIND_NUMBER : KIND_NONE);
    if (!known)
        return;
    if (is_counter(description) && number < 1e9L) {
        text_append_format(packed, "%.9g", (double)number);
    } else if (description->type == PM_TYPE_FLOAT || description->type == PM_TYPE_DOUBLE ||
               is_counter(description)) {
        text_append_format(packed, "%.*g", description->type == PM_TYPE_FLOAT ? 7 : 15,
                           (double)number);
    } else {
        text_append(packed, number < 0 ? "-" : "");
        text_append_number(packed, (uint64_t)fabsl(number));
    }
}

static void pack_field(struct text *packed, const char *field)
{
    text_append_bytes(packed, field, strlen(field) + 1);
}

static void pack_value(const struct packing *packing, size_t metric, int instance, const char *name)
{
    struct text *packed = &packing->sample->packed;
    pack_field(packed, packing->reader->wanted[metric].name);
    pack_field(packed, name != NULL ? name : "");
    pack_field(packed, packing->reader->units[metric]);
    const char *string = fetch_result_string(packing->fetched, metric, instance);
    if (packing->fetched->series[metric].type == PM_TYPE_STRING)
        pack_kind(packed, string != NULL ? KIND_STRING : KIND_NONE);
    else
        pack_number(packing, metric, instance);
    pack_field(packed, string != NULL ? string : "");
}

static void note_error(const struct packing *packing, size_t metric, int error)
{
    const struct requests *requests = &packing->reader->requests;
    for (size_t i = 0; i < requests->count; i++) {
        const struct request whole = {.name = requests->items[i].name};
        if (packing->sample->errors[i] == PM_ERR_NAME &&
            request_covers(&whole, packing->reader->wanted[metric].name, NULL))
            packing->sample->errors[i] = error;
    }
}

static bool is_requested(const struct packing *packing, size_t metric, const char *instance)
{
    const struct requests *requests = &packing->reader->requests;
    bool requested = false;
    for (size_t i = 0; i < requests->count; i++) {
        if (request_covers(&requests->items[i], packing->reader->wanted[metric].name, instance)) {
            packing->sample->errors[i] = 0;
            requested = true;
        }
    }
    return requested;
}

static void pack_metric(const struct packing *packing, size_t metric)
{
    const struct fetch_result *fetched = packing->fetched;
    const struct metric_values *series = &fetched->series[metric];
    int error = series->values != NULL ? series->values->numval : PM_ERR_NOAGENT;
    if (error >= 0 && (series->type < PM_TYPE_32 || series->type > PM_TYPE_STRING))
        error = PM_ERR_TYPE;
    if (error <= 0) {
        note_error(packing, metric, error < 0 ? error : PM_ERR_VALUE);
        return;
    }
    bool singular = packing->reader->client.descriptions[metric].indom == PM_INDOM_NULL;
    bool any = false;
    for (size_t i = 0; i < fetch_result_count(fetched, metric); i++) {
        int instance = fetch_result_instance(fetched, metric, i);
        const char *name = fetch_result_instance_name(fetched, metric, instance);
        /* An instance without a name went between the fetch and the request for names. */
        if ((singular || name != NULL) && is_requested(packing, metric, name)) {
            pack_value(packing, metric, instance, name);
            any = true;
        }
    }
    if (!any)
        note_error(packing, metric, PM_ERR_INST);
}

static struct value_sample *pack(struct reader *reader, const struct fetch_result *fetched)
{
    if (reader->units == NULL)
        spell_units(reader);
    struct value_sample *sample = alloc_zeroed(1, sizeof *sample);
    const char *host_name = fetch_result_string(fetched, HOST_NAME, SINGULAR);
    *sample = (struct value_sample){.head.connection = fetched->connection,
                                    .host_name = host_name != NULL ? alloc_string(host_name) : NULL,
                                    .errors = alloc_zeroed(reader->requests.count, sizeof(int))};
    for (size_t i = 0; i < reader->requests.count; i++)
        sample->errors[i] = PM_ERR_NAME;
    struct packing packing = {reader, fetched, sample};
    for (size_t metric = FIRST_CHOSEN; metric < reader->count; metric++)
        pack_metric(&packing, metric);
    return sample;
}

static void *open_reader(const char *address, void *context)
{
    const struct value_plan *plan = context;
    struct reader *reader = alloc_zeroed(1, sizeof *reader);
    pmcd_client_init(&reader->client, address, NULL, 0);
    reader->client.choose = choose_metrics;
    reader->client.among_many = plan->many;
    requests_add(&reader->requests, plan->list);
    return reader;
}

static void *take_values(void *state, char **failure)
{
    struct reader *reader = state;
    struct fetch_result current;
    struct value_sample *sample = NULL;
    if (pmcd_client_fetch_next(&reader->client, SIZE_MAX, &reader->previous, &current))
        sample = pack(reader, &current);
    else
        *failure = pmcd_client_error(&reader->client);
    fetch_result_free(&reader->previous);
    reader->previous = current;
    return sample;
}

static void discard_values(void *discarded)
{
    struct value_sample *sample = discarded;
    text_free(&sample->packed);
    free(sample->errors);
    free(sample->host_name);
    free(sample);
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    fetch_result_free(&reader->previous);
    pmcd_client_free(&reader->client);
    forget_metrics(reader);
    requests_free(&reader->requests);
    free(reader->wanted);
    free(reader);
}

const struct probe values_probe = {open_reader, take_values, discard_values, close_reader};

static const char *unpack_field(const struct value_sample *sample, size_t *position)
{
    const char *field = sample->packed.data + *position;
    *position += strlen(field) + 1;
    return *field != '\0' ? field : NULL;
}

bool values_next(const struct value_sample *sample, size_t *position, struct value *value)
{
    if (*position >= sample->packed.length)
        return false;
    value->metric = unpack_field(sample, position);
    value->instance = unpack_field(sample, position);
    value->unit = unpack_field(sample, position);
    const char *last = sample->packed.data + *position;
    unpack_field(sample, position);
    value->number = last[0] == KIND_NUMBER ? last + 1 : NULL;
    value->string = last[0] == KIND_STRING ? last + 1 : NULL;
    return true;
}
