#include "jobs/usage/breakdown.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"

#include <math.h>

const struct key_info row_keys[KEY_COUNT] = {
    [KEY_USER] = {"user", "USER", FIELD_USER},
    [KEY_ACCOUNT] = {"account", "ACCOUNT", FIELD_ACCOUNT},
    [KEY_PARTITION] = {"partition", "PARTITION", FIELD_PARTITION},
    [KEY_QOS] = {"qos", "QOS", FIELD_QOS},
    [KEY_OUTCOME] = {"outcome", "OUTCOME", FIELD_OUTCOME},
    [KEY_PROGRAM] = {"program", "PROGRAM", FIELD_PROGRAM},
    [KEY_HOST] = {"host", "HOST", FIELD_HOST},
    [KEY_CLUSTER] = {"cluster", "CLUSTER", FIELD_CLUSTER},
    [KEY_DAY] = {"day", "DAY"},
    [KEY_WEEK] = {"week", "WEEK"},
    [KEY_MONTH] = {"month", "MONTH"},
    [KEY_QUARTER] = {"quarter", "QUARTER"},
    [KEY_YEAR] = {"year", "YEAR"},
};

/* One day, week or month. The C library is too slow to be asked for each run. */
struct step {
    struct period period;
    int32_t first_day;
};

enum { STEPS_KEPT = 8192 };

void breakdown_init(struct breakdown *breakdown, struct key_list by)
{
    *breakdown = (struct breakdown){by};
    for (size_t i = 0; i < by.count; i++) {
        if (by.keys[i] >= KEY_DAY) {
            breakdown->unit = (enum calendar_unit)(CALENDAR_DAY + by.keys[i] - KEY_DAY);
            breakdown->steps = alloc_zeroed(STEPS_KEPT, sizeof(struct step));
        }
    }
}

static struct step step_at(struct breakdown *breakdown, int64_t time_ns)
{
    /* Every zone's midnight is on a quarter of an hour. */
    struct step *step = &breakdown->steps[time_ns / (15 * MINUTE) % STEPS_KEPT];
    if (time_ns < step->period.since_ns || time_ns >= step->period.until_ns) {
        step->first_day = zone_first_day(zone_day_of(time_ns), breakdown->unit, 0);
        step->period.since_ns = zone_day_start(step->first_day);
        step->period.until_ns = zone_day_start(zone_first_day(step->first_day, breakdown->unit, 1));
    }
    return *step;
}

static struct usage_row *row_of(struct breakdown *breakdown, const struct run *run,
                                int32_t first_day)
{
    const char *names[FIELD_KEY_COUNT] = {0};
    uint64_t hash = hash_number(0, (uint64_t)first_day);
    for (size_t i = 0; i < breakdown->by.count; i++) {
        enum row_key key = breakdown->by.keys[i];
        if (key < FIELD_KEY_COUNT) {
            names[key] = run_text(run, row_keys[key].field);
            hash = hash_number(hash, (uintptr_t)names[key]);
        }
    }
    struct usage_row *row = hash_first(&breakdown->index, hash);
    for (; row != NULL; row = hash_next(&row->link)) {
        if (row->first_day == first_day && memcmp(row->names, names, sizeof names) == 0)
            return row;
    }
    row = alloc_zeroed(1, sizeof *row);
    memcpy(row->names, names, sizeof names);
    row->first_day = first_day;
    hash_add(&breakdown->index, &row->link, hash);
    breakdown->rows = alloc_room(breakdown->rows, &breakdown->capacity, breakdown->count + 1,
                                 sizeof(struct usage_row *));
    breakdown->rows[breakdown->count++] = row;
    return row;
}

void breakdown_add(struct breakdown *breakdown, const struct run_part *part)
{
    struct period left = part->period;
    struct step step = {left};
    if (breakdown->steps != NULL)
        step = step_at(breakdown, left.since_ns);
    if (step.period.until_ns >= left.until_ns) {
        sum_add(&row_of(breakdown, part->run, step.first_day)->sum, part);
        return;
    }
    for (; left.since_ns < left.until_ns; left.since_ns = step.period.until_ns) {
        step = step_at(breakdown, left.since_ns);
        struct run_part piece = {part->run, part->job, part->flags};
        int64_t until_ns =
            step.period.until_ns < left.until_ns ? step.period.until_ns : left.until_ns;
        run_part_cut(&piece, (struct period){left.since_ns, until_ns});
        sum_add(&row_of(breakdown, part->run, step.first_day)->sum, &piece);
    }
}

struct order {
    const struct key_list *by;
    row_weight weight;
};

static int compare_by_key(const struct usage_row *one, const struct usage_row *other,
                          enum row_key key)
{
    if (key >= KEY_DAY)
        return INDEX_ORDER(one->first_day, other->first_day);
    if (one->names[key] == NULL || other->names[key] == NULL)
        return (one->names[key] == NULL) - (other->names[key] == NULL);
    return strverscmp(one->names[key], other->names[key]);
}

static double weight_of(const struct usage_row *row, row_weight weight)
{
    double result = weight != NULL ? weight(&row->sum) : 0;
    return isnan(result) ? -INFINITY : result;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct usage_row *one = *(struct usage_row *const *)left;
    const struct usage_row *other = *(struct usage_row *const *)right;
    const struct order *order = context;
    int result = INDEX_ORDER(weight_of(other, order->weight), weight_of(one, order->weight));
    for (size_t i = 0; result == 0 && i < order->by->count; i++)
        result = compare_by_key(one, other, order->by->keys[i]);
    return result;
}

void breakdown_sort(struct breakdown *breakdown, row_weight weight)
{
    if (breakdown->count > 0)
        qsort_r(breakdown->rows, breakdown->count, sizeof(struct usage_row *), compare_rows,
                &(struct order){&breakdown->by, weight});
}

static double by_cpu_waste(const struct sum *sum)
{
    return waste_hours(sum, WASTE_CPU);
}

static double by_memory_waste(const struct sum *sum)
{
    return waste_hours(sum, WASTE_MEMORY);
}

static double by_gpu_waste(const struct sum *sum)
{
    return waste_hours(sum, WASTE_GPU);
}

const row_weight breakdown_by_waste[WASTE_COUNT] = {by_cpu_waste, by_memory_waste, by_gpu_waste};

void breakdown_keep(struct breakdown *breakdown, const struct waste_thresholds *thresholds,
                    size_t limit)
{
    size_t kept = 0;
    for (size_t i = 0; i < breakdown->count && (limit == 0 || kept < limit); i++) {
        if (waste_passes(thresholds, &breakdown->rows[i]->sum))
            breakdown->rows[kept++] = breakdown->rows[i];
    }
    breakdown->left_out += breakdown->count - kept;
    breakdown->count = kept;
}

void breakdown_free(struct breakdown *breakdown)
{
    hash_free_with_items(&breakdown->index);
    free(breakdown->rows);
    free(breakdown->steps);
}

void breakdown_append_key(struct text *text, const struct usage_row *row, enum row_key key)
{
    if (key < FIELD_KEY_COUNT) {
        text_append(text, row->names[key] != NULL ? row->names[key] : "");
        return;
    }
    struct tm date = zone_date_of(row->first_day);
    text_append_format(text, "%04d", date.tm_year + 1900);
    if (key == KEY_QUARTER)
        text_append_format(text, "-Q%d", date.tm_mon / 3 + 1);
    if (key <= KEY_MONTH)
        text_append_format(text, "-%02d", date.tm_mon + 1);
    if (key <= KEY_WEEK)
        text_append_format(text, "-%02d", date.tm_mday);
}
