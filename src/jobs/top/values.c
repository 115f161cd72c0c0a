#include "jobs/top/values.h"

#include "common/alloc.h"
#include "common/index.h"

#include <math.h>

/* It comes first on every host, so that there is always something to fetch. */
enum { HOST_NAME, FIRST_CHOSEN };
enum { UNIT_BYTES = 80 };
/* Starts the last field of a packed value. */
enum kind { KIND_NONE = '-', KIND_NUMBER = 'n', KIND_STRING = 's' };

struct reader {
    struct source source;
    struct requests requests;
    struct wanted *wanted;
    size_t count;
    size_t capacity;
    void *names; /* an index of the chosen ones, which owns them */
    char (*units)[UNIT_BYTES];
    struct snapshot previous;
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

static int choose_metrics(struct source *source)
{
    struct reader *reader = CONTAINER_OF(source, struct reader, source);
    forget_metrics(reader);
    want(reader, (struct wanted){"pmcd.hostname"});
    int lost = 0;
    for (size_t i = 0; i < reader->requests.count && lost == 0; i++) {
        int status = pmTraversePMNS_r(reader->requests.items[i].name, add_leaf, reader);
        if (status == PM_ERR_TIMEOUT || status == PM_ERR_IPC ||
            (status < 0 && status > -PM_ERR_BASE))
            lost = status;
    }
    source_want(source, reader->wanted, reader->count);
    return lost;
}

static bool is_counter(const pmDesc *description)
{
    return description->sem == PM_SEM_COUNTER && description->type != PM_TYPE_STRING;
}

/* As pminfo spells them, but in one word: "Kbyte", "millisec/sec". */
static void spell_units(struct reader *reader)
{
    reader->units = alloc_zeroed(reader->count, UNIT_BYTES);
    for (size_t i = 0; i < reader->count; i++) {
        const pmDesc *description = &reader->source.descriptions[i];
        char spaced[UNIT_BYTES - sizeof "/sec"] = "";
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
static long double number_of(const struct snapshot *snapshot, size_t metric, int instance)
{
    const pmValue *value = snapshot_value(snapshot, metric, instance);
    pmAtomValue atom;
    int type = value != NULL ? snapshot->series[metric].type : PM_TYPE_NOSUPPORT;
    int wide = type == PM_TYPE_FLOAT ? PM_TYPE_DOUBLE : type;
    wide = type == PM_TYPE_32 || type == PM_TYPE_U32 ? PM_TYPE_64 : wide;
    if (value == NULL ||
        pmExtractValue(snapshot->series[metric].values->valfmt, value, type, &atom, wide) < 0)
        return NAN;
    if (wide == PM_TYPE_DOUBLE)
        return atom.d;
    return wide == PM_TYPE_64 ? (long double)atom.ll : (long double)atom.ull;
}

struct packing {
    const struct reader *reader;
    const struct snapshot *snapshot;
    struct value_sample *sample;
};

static void pack_kind(struct text *packed, enum kind kind)
{
    text_append_bytes(packed, &(char){(char)kind}, 1);
}

static void pack_number(const struct packing *packing, size_t metric, int instance)
{
    const pmDesc *description = &packing->reader->source.descriptions[metric];
    struct text *packed = &packing->sample->packed;
    long double number = number_of(packing->snapshot, metric, instance);
    if (is_counter(description)) {
        /* A counter that fell has wrapped or was reset, and nothing tells which. */
        const struct snapshot *previous = &packing->reader->previous;
        number -= number_of(previous, metric, instance);
        number = snapshot_rate(previous, packing->snapshot, (double)number);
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
    const char *string = snapshot_string(packing->snapshot, metric, instance);
    if (packing->snapshot->series[metric].type == PM_TYPE_STRING)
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
    const struct snapshot *snapshot = packing->snapshot;
    const struct series *series = &snapshot->series[metric];
    int error = series->values != NULL ? series->values->numval : PM_ERR_NOAGENT;
    if (error >= 0 && (series->type < PM_TYPE_32 || series->type > PM_TYPE_STRING))
        error = PM_ERR_TYPE;
    if (error <= 0) {
        note_error(packing, metric, error < 0 ? error : PM_ERR_VALUE);
        return;
    }
    bool singular = packing->reader->source.descriptions[metric].indom == PM_INDOM_NULL;
    bool any = false;
    for (size_t i = 0; i < snapshot_count(snapshot, metric); i++) {
        int instance = snapshot_instance(snapshot, metric, i);
        const char *name = snapshot_instance_name(snapshot, metric, instance);
        /* An instance without a name went between the fetch and the request for names. */
        if ((singular || name != NULL) && is_requested(packing, metric, name)) {
            pack_value(packing, metric, instance, name);
            any = true;
        }
    }
    if (!any)
        note_error(packing, metric, PM_ERR_INST);
}

static struct value_sample *pack(struct reader *reader, const struct snapshot *snapshot)
{
    if (reader->units == NULL)
        spell_units(reader);
    struct value_sample *sample = alloc_zeroed(1, sizeof *sample);
    const char *host_name = snapshot_string(snapshot, HOST_NAME, SINGULAR);
    *sample = (struct value_sample){.head.connection = snapshot->connection,
                                    .host_name = host_name != NULL ? alloc_string(host_name) : NULL,
                                    .errors = alloc_zeroed(reader->requests.count, sizeof(int))};
    for (size_t i = 0; i < reader->requests.count; i++)
        sample->errors[i] = PM_ERR_NAME;
    struct packing packing = {reader, snapshot, sample};
    for (size_t metric = FIRST_CHOSEN; metric < reader->count; metric++)
        pack_metric(&packing, metric);
    return sample;
}

static void *open_reader(const char *address, void *context)
{
    const struct value_plan *plan = context;
    struct reader *reader = alloc_zeroed(1, sizeof *reader);
    source_init(&reader->source, address, NULL, 0);
    reader->source.choose = choose_metrics;
    reader->source.among_many = plan->many;
    requests_add(&reader->requests, plan->list);
    return reader;
}

static void *take_values(void *state, char **failure)
{
    struct reader *reader = state;
    struct snapshot current;
    struct value_sample *sample = NULL;
    if (source_fetch_next(&reader->source, SIZE_MAX, &reader->previous, &current))
        sample = pack(reader, &current);
    else
        *failure = source_failure(&reader->source);
    snapshot_free(&reader->previous);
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
    snapshot_free(&reader->previous);
    source_free(&reader->source);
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
