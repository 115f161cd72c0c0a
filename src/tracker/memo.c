/* The format is the noted fields, with 0 for unknown, the per-CPU times, energy and other peaks. */
#include "tracker/memo.h"

#include "common/scan.h"
#include "tracker/energy_memo.h"
#include "tracker/lineage.h"
#include "tracker/reading.h"
#include "tracker/shares.h"

#include <stdlib.h>

static const enum field noted_fields[] = {FIELD_NEEDED_PEAK, FIELD_OOM_KILLS, FIELD_LIMIT_HITS,
                                          FIELD_FS_READ, FIELD_FS_WRITE};

bool memo_covers(const struct unit *unit, field_set fields)
{
    return (fields &
            (FIELDS_TRACKED | FIELDS_EVENTS | (unit->shares != NULL ? FIELDS(PERCPU) : 0))) != 0;
}

/* The first peak is among the leading numbers, where version 0.1.0 put it. */
static void format_peaks(const struct figures *figures, struct text *memo)
{
    text_append(memo, ";P");
    for (size_t i = 1; i < PEAK_COUNT; i++) {
        text_append(memo, " ");
        text_append_number(memo, figures->values[sampled_peaks[i].peak]);
    }
}

void memo_note(struct tracker *tracker, struct unit *unit)
{
    if (!unit->listed || unit->group == NULL)
        return;
    struct text memo = {0};
    for (size_t i = 0; i < COUNT_OF(noted_fields); i++) {
        text_append_number(&memo, unit->figures.values[noted_fields[i]]);
        text_append(&memo, " ");
    }
    if (unit->shares != NULL)
        cpu_times_format(&unit->figures.percpu, &memo);
    energy_memo_format(&unit->energy, &memo);
    format_peaks(&unit->figures, &memo);
    uint64_t hash = text_hash(text_string(&memo));
    if (hash != unit->memo_hash)
        tracker->listener.unit_noted(tracker->listener.context, unit, text_string(&memo));
    unit->memo_hash = hash;
    text_free(&memo);
}

static void restore_field(struct unit *unit, enum field field, uint64_t value)
{
    uint64_t present = unit->figures.values[field];
    if (value <= present)
        return;
    if ((FIELDS_EVENTS & FIELD_BIT(field)) != 0)
        lineage_add_departed(unit->source, field, value - present);
    figures_raise(&unit->figures, field, value);
}

static void restore_figures(struct tracker *tracker, struct unit *unit, const char *memo)
{
    uint64_t values[COUNT_OF(noted_fields)];
    struct cpu_times percpu = {0};
    bool valid = unit->source != NULL;
    for (size_t i = 0; valid && i < COUNT_OF(values); i++)
        valid = scan_number(&memo, &values[i]) && scan_literal(&memo, " ");
    if (valid && cpu_times_parse(memo, &percpu)) {
        reading_new_round(tracker);
        if (values[1] > 0 || values[2] > 0)
            reading_unit(tracker, unit, FIELDS_EVENTS);
        for (size_t i = 0; i < COUNT_OF(values); i++)
            restore_field(unit, noted_fields[i], values[i]);
        if (shares_apply(tracker, unit) && percpu.count > 0) {
            /* Whatever was divided since the start knew nothing of these. */
            shares_free(tracker, unit);
            unit->figures.percpu.count = 0;
            cpu_times_raise(&unit->figures.percpu, &percpu, NULL);
            reading_cover_cpus(tracker, unit, false);
        }
    }
    cpu_times_free(&percpu);
}

static void restore_peaks(struct unit *unit, const char *memo)
{
    const char *at = strstr(memo, ";P");
    if (at == NULL)
        return;
    at += strlen(";P");
    uint64_t value = 0;
    for (size_t i = 1; i < PEAK_COUNT && scan_literal(&at, " ") && scan_number(&at, &value); i++)
        restore_field(unit, sampled_peaks[i].peak, value);
}

void memo_restore(struct tracker *tracker, struct unit *unit, const char *memo)
{
    size_t length = strcspn(memo, ";");
    char *figures = alloc_checked(strndup(memo, length));
    restore_figures(tracker, unit, figures);
    free(figures);
    restore_peaks(unit, memo);
    if (!unit_is_job(unit))
        return;
    energy_memo_parse(memo + length, &unit->energy);
    /* So that the parts still add up to the node's total. */
    tracker->energy.total_uj += unit->energy.total_uj;
}
