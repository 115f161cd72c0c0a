#include "jobs/usage/export.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/output/writer.h"

#include <math.h>

enum shape {
    SHAPE_KEY,
    SHAPE_UID,
    SHAPE_ACCOUNT_SOURCE,
    SHAPE_JOBS,
    SHAPE_SUM,
    SHAPE_HOURS,
    SHAPE_KWH,
    SHAPE_RATIO,
    SHAPE_PEAK,
    SHAPE_NEEDED_PEAK,
    SHAPE_ENERGY_ESTIMATE,
    SHAPE_ENERGY_WHOLE_NODE,
    SHAPE_JOBS_WITHOUT,
};

struct field {
    const char *name;
    enum shape shape;
    unsigned of; /* a key, a trait or a sum */
};

/* A new field goes last, since spreadsheets know columns by their place. */
static const struct field figures[] = {
    {"jobs", SHAPE_JOBS, TRAIT_ANY},
    {"jobs_started", SHAPE_JOBS, TRAIT_STARTED},
    {"cpu_hours", SHAPE_HOURS, SUM_CPU_NS},
    {"cpu_allocated_hours", SHAPE_HOURS, SUM_CPU_ALLOCATED_NS},
    {"cpu_efficiency", SHAPE_RATIO, SUM_PAIRED_CPU_NS},
    {"cpu_ns", SHAPE_SUM, SUM_CPU_NS},
    {"cpu_allocated_ns", SHAPE_SUM, SUM_CPU_ALLOCATED_NS},
    {"memory_peak_bytes", SHAPE_PEAK},
    {"memory_needed_peak_bytes", SHAPE_NEEDED_PEAK},
    {"memory_allocated_byte_s", SHAPE_SUM, SUM_MEMORY_ALLOCATED_BYTE_S},
    {"memory_efficiency", SHAPE_RATIO, SUM_PAIRED_MEMORY_NEEDED_BYTE_S},
    {"oom_kills", SHAPE_SUM, SUM_OOM_KILLS},
    {"gpu_allocated_hours", SHAPE_HOURS, SUM_GPU_ALLOCATED_NS},
    {"gpu_utilization", SHAPE_RATIO, SUM_GPU_BUSY_NS},
    {"gpu_allocated_ns", SHAPE_SUM, SUM_GPU_ALLOCATED_NS},
    {"gpu_busy_ns", SHAPE_SUM, SUM_GPU_BUSY_NS},
    {"gpu_measured_ns", SHAPE_SUM, SUM_GPU_MEASURED_NS},
    {"gpu_energy_uj", SHAPE_SUM, SUM_GPU_ENERGY_UJ},
    {"energy_kwh", SHAPE_KWH, SUM_ENERGY_UJ},
    {"energy_uj", SHAPE_SUM, SUM_ENERGY_UJ},
    {"energy_estimate", SHAPE_ENERGY_ESTIMATE},
    {"energy_whole_node", SHAPE_ENERGY_WHOLE_NODE},
    {"jobs_with_energy", SHAPE_JOBS_WITHOUT, TRAIT_ENERGY_LACKING},
    {"jobs_incomplete", SHAPE_JOBS, TRAIT_INCOMPLETE},
    {"jobs_unmeasured", SHAPE_JOBS, TRAIT_UNMEASURED},
    {"jobs_missing_nodes", SHAPE_JOBS, TRAIT_MISSING_NODES},
    {"jobs_whole_node", SHAPE_JOBS, TRAIT_WHOLE_NODE},
    {"jobs_account_unverified", SHAPE_JOBS, TRAIT_ACCOUNT_FROM_ENVIRONMENT},
    {"account_source", SHAPE_ACCOUNT_SOURCE},
};

struct fields {
    struct field items[KEY_COUNT + 1 + COUNT_OF(figures)];
    size_t count;
};

static struct fields fields_for(const struct key_list *by)
{
    struct fields fields = {0};
    bool by_user = false;
    for (size_t i = 0; i < by->count; i++) {
        fields.items[fields.count++] =
            (struct field){key_names[by->keys[i]], SHAPE_KEY, by->keys[i]};
        by_user |= by->keys[i] == TEXT_USER;
    }
    if (by_user)
        fields.items[fields.count++] = (struct field){"uid", SHAPE_UID};
    memcpy(fields.items + fields.count, figures, sizeof figures);
    fields.count += COUNT_OF(figures);
    return fields;
}

static bool is_text(const struct field *field)
{
    return field->shape == SHAPE_KEY || field->shape == SHAPE_ACCOUNT_SOURCE;
}

static void append_amount(struct text *text, amount number)
{
    if (number > UINT64_MAX) {
        append_amount(text, number / 10);
        number %= 10;
    }
    text_append_number(text, (uint64_t)number);
}

static void append_integer(struct text *text, int64_t number)
{
    if (number != UNKNOWN)
        text_append_number(text, (uint64_t)number);
}

/* To six places, without the zeros at the end. */
static void append_real(struct text *text, double number)
{
    if (!isfinite(number))
        return;
    text_append_format(text, "%.6f", number);
    while (text->data[text->length - 1] == '0' && text->data[text->length - 2] != '.')
        text_truncate(text, text->length - 1);
}

static const char *account_source_of(const struct totals *totals)
{
    if (totals->jobs[TRAIT_ACCOUNT_FROM_ENVIRONMENT] > 0)
        return "environment";
    return totals->jobs[TRAIT_ANY] > 0 && totals->jobs[TRAIT_ACCOUNT_NOT_FROM_HOOK] == 0 ? "hook"
                                                                                         : "";
}

/* `if_any` if any job surely has the trait, and its opposite if none can have. */
static void append_energy_truth(struct text *text, const struct totals *totals, enum trait surely,
                                enum trait perhaps, bool if_any)
{
    bool is_so = totals->jobs[surely] > 0;
    if (is_so || (totals_know(totals, SUM_ENERGY_UJ) && totals->jobs[perhaps] == 0))
        text_append(text, is_so == if_any ? "true" : "false");
}

/* Replaces the text. It is left empty if the value is unknown. */
static void spell(struct text *text, const struct field *field, const struct usage_row *row)
{
    const struct totals *totals = &row->totals;
    text_truncate(text, 0);
    switch (field->shape) {
    case SHAPE_KEY:
        breakdown_append_key(text, row, field->of);
        break;
    case SHAPE_UID:
        append_integer(text, totals->uid);
        break;
    case SHAPE_ACCOUNT_SOURCE:
        text_append(text, account_source_of(totals));
        break;
    case SHAPE_JOBS:
        text_append_number(text, totals->jobs[field->of]);
        break;
    case SHAPE_JOBS_WITHOUT:
        text_append_number(text, totals->jobs[TRAIT_ANY] - totals->jobs[field->of]);
        break;
    case SHAPE_SUM:
        if (totals_know(totals, field->of))
            append_amount(text, totals->sums[field->of]);
        break;
    case SHAPE_HOURS:
    case SHAPE_KWH:
        append_real(text, totals_in_units(totals, field->of,
                                          field->shape == SHAPE_KWH ? UJ_PER_KWH : (double)HOUR));
        break;
    case SHAPE_RATIO:
        append_real(text, totals_ratio(totals, field->of));
        break;
    case SHAPE_PEAK:
    case SHAPE_NEEDED_PEAK:
        if (totals->jobs[TRAIT_ANY] > 0)
            append_integer(text, field->shape == SHAPE_PEAK ? totals->memory_peak_bytes
                                                            : totals->memory_needed_peak_bytes);
        break;
    case SHAPE_ENERGY_ESTIMATE:
        append_energy_truth(text, totals, TRAIT_ENERGY_ESTIMATED, TRAIT_ENERGY_PERHAPS_ESTIMATED,
                            true);
        break;
    case SHAPE_ENERGY_WHOLE_NODE:
        append_energy_truth(text, totals, TRAIT_ENERGY_OF_PARTS, TRAIT_ENERGY_PERHAPS_OF_PARTS,
                            false);
        break;
    }
}

void export_json(const struct breakdown *rows, FILE *stream)
{
    struct fields fields = fields_for(&rows->by);
    struct text value = {0};
    struct text line = {0};
    fputc('[', stream);
    for (size_t row = 0; row < rows->count; row++) {
        text_truncate(&line, 0);
        for (const struct field *field = fields.items; field < fields.items + fields.count;
             field++) {
            spell(&value, field, rows->rows[row]);
            if (value.length == 0)
                continue;
            text_append(&line, line.length > 0 ? ",\"" : "\"");
            text_append(&line, field->name);
            text_append(&line, "\":");
            (is_text(field) ? text_append_json : text_append)(&line, text_string(&value));
        }
        fprintf(stream, "\n{%s}%s", text_string(&line), row + 1 < rows->count ? "," : "\n");
    }
    fputs("]\n", stream);
    text_free(&value);
    text_free(&line);
}

void export_csv(const struct breakdown *rows, FILE *stream)
{
    struct fields fields = fields_for(&rows->by);
    struct text value = {0};
    for (size_t i = 0; i < fields.count; i++)
        fprintf(stream, "%s%c", fields.items[i].name, i + 1 < fields.count ? ',' : '\n');
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t i = 0; i < fields.count; i++) {
            spell(&value, &fields.items[i], rows->rows[row]);
            if (is_text(&fields.items[i]))
                writer_csv_text(text_string(&value), stream);
            else
                fputs(text_string(&value), stream);
            fputc(i + 1 < fields.count ? ',' : '\n', stream);
        }
    }
    text_free(&value);
}

json_t *export_row(const struct usage_row *row, const struct key_list *by)
{
    struct fields fields = fields_for(by);
    struct text value = {0};
    json_t *record = object_new();
    for (const struct field *field = fields.items; field < fields.items + fields.count; field++) {
        spell(&value, field, row);
        if (value.length > 0 && is_text(field)) {
            object_set_text(record, field->name, value.data);
        } else if (value.length > 0) {
            json_t *exact = json_loads(value.data, JSON_DECODE_ANY, NULL);
            json_object_set_new(record, field->name,
                                exact != NULL ? exact : json_real(strtod(value.data, NULL)));
        }
    }
    text_free(&value);
    return record;
}
