#include "jobs/model/run.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/model/json.h"

#include <stdio.h>
#include <sys/param.h>

void run_init(struct run *run, enum run_type type)
{
    *run = (struct run){.type = type, .attempt = UNKNOWN};
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (!field_is_text(field))
            run->values[field].number = UNKNOWN;
    }
}

static void free_contents(struct run *run)
{
    for (enum field field = 0; run->owned != 0; field++)
        if ((run->owned & FIELD_BIT(field)) != 0)
            run_borrow_text(run, field, NULL);
    json_decref(run->unknown);
    run_list_free(&run->gpus);
}

void run_clear(struct run *run)
{
    free_contents(run);
    run_init(run, run->type);
}

struct run *run_new(enum run_type type, size_t room)
{
    struct run *run = alloc_checked(malloc(sizeof *run + room));
    run_init(run, type);
    return run;
}

void run_free(struct run *run)
{
    if (run != NULL)
        free_contents(run);
    free(run);
}

void run_borrow_text(struct run *run, enum field field, const char *text)
{
    if (run_text(run, field) == text)
        return;
    if ((run->owned & FIELD_BIT(field)) != 0)
        free((char *)run_text(run, field));
    run->owned &= ~FIELD_BIT(field);
    run->values[field].text = text;
}

void run_set_text(struct run *run, enum field field, const char *text)
{
    if (text != NULL && (run->owned & FIELD_BIT(field)) != 0 && run_text_is(run, field, text))
        return;
    run_borrow_text(run, field, text != NULL ? alloc_string(text) : NULL);
    run->owned |= text != NULL ? FIELD_BIT(field) : 0;
}

void run_copy_field(struct run *run, const struct run *from, enum field field)
{
    if (!run_has(from, field))
        return;
    if (field_is_text(field))
        run_set_text(run, field, run_text(from, field));
    else
        run_set_number(run, field, run_number(from, field));
}

void run_fill_in(struct run *run, const struct run *from, field_set wanted)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if ((wanted & FIELD_BIT(field)) != 0 && !run_has(run, field))
            run_copy_field(run, from, field);
    }
}

void run_take_details(struct run *run, struct run *from)
{
    /* These two say how far the other copy had got. */
    field_set progress = FIELD_BIT(FIELD_STATE) | FIELD_BIT(FIELD_TIME);
    run_fill_in(run, from, fields_with_use(USE_DETAIL) & ~progress);
    if (run->gpus.count == 0)
        run_list_move(&run->gpus, &from->gpus);
}

bool run_overlaps(const struct run *run, struct period period)
{
    return run_start(run) < period.until_ns &&
           (run_start(run) >= period.since_ns || run_until(run) > period.since_ns);
}

char *run_make_record_id(const char *host, const char *job, const char *step, int64_t start_ns)
{
    return alloc_format("%s/%s%s%s/%lld", host != NULL ? host : "", job != NULL ? job : "",
                        step != NULL ? "." : "", step != NULL ? step : "",
                        (long long)(start_ns / MILLISECOND));
}

void run_ensure_record_id(struct run *run)
{
    if (run_text(run, FIELD_RECORD_ID) != NULL)
        return;
    run->values[FIELD_RECORD_ID].text = run_make_record_id(
        run_text(run, FIELD_HOST), run_text(run, FIELD_JOB),
        run->type == RUN_STEP ? run_text(run, FIELD_STEP) : NULL, run_start(run));
    run->owned |= FIELD_BIT(FIELD_RECORD_ID);
}

/* "0:706770162,3:1200" becomes an object, unless it is malformed. */
static void set_per_cpu(json_t *object, const char *name, const char *pairs)
{
    json_t *times = object_new();
    uint32_t cpu = 0;
    uint64_t ns = 0;
    while (scan_number32(&pairs, &cpu) && scan_literal(&pairs, ":") && scan_number(&pairs, &ns)) {
        char key[16];
        snprintf(key, sizeof key, "%u", cpu);
        object_set_integer(times, key, (int64_t)ns);
        scan_literal(&pairs, ",");
    }
    if (*pairs == '\0')
        json_object_set(object, name, times);
    json_decref(times);
}

void run_set_member(json_t *object, const struct run *run, enum field field)
{
    const char *name = fields[field].name;
    if (!run_has(run, field))
        return;
    switch (fields[field].unit) {
    case UNIT_TEXT:
        object_set_text(object, name, run_text(run, field));
        break;
    case UNIT_PER_CPU:
        set_per_cpu(object, name, run_text(run, field));
        break;
    case UNIT_TIME:
        object_set_time(object, name, run_number(run, field));
        break;
    case UNIT_FLAG:
        json_object_set_new(object, name, json_boolean(run_number(run, field) != 0));
        break;
    default:
        object_set_integer(object, name, run_number(run, field));
    }
}

json_t *run_to_json(const struct run *run, field_set wanted)
{
    json_t *object = object_new();
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        bool is_in_scope = (fields[field].scope & 1U << run->type) != 0;
        if ((wanted & FIELD_BIT(field)) != 0 && is_in_scope)
            run_set_member(object, run, field);
    }
    if (run->unknown != NULL)
        json_object_update_missing(object, run->unknown);
    return object;
}

void run_list_add(struct run_list *list, struct run *run)
{
    list->items = alloc_room(list->items, &list->capacity, list->count + 1, sizeof(struct run *));
    list->items[list->count++] = run;
}

void run_list_move(struct run_list *list, struct run_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        run_list_add(list, from->items[i]);
    free(from->items);
    *from = (struct run_list){0};
}

struct order {
    int (*compare)(const struct run *, const struct run *);
};

static int compare_items(const void *left, const void *right, void *order)
{
    return ((struct order *)order)
        ->compare(*(struct run *const *)left, *(struct run *const *)right);
}

void run_list_sort(struct run_list list, int (*compare)(const struct run *, const struct run *))
{
    if (list.count > 1)
        qsort_r(list.items, list.count, sizeof(struct run *), compare_items,
                &(struct order){compare});
}

struct run_list run_list_group(struct run_list list, size_t first,
                               int (*compare)(const struct run *, const struct run *))
{
    size_t end = first + 1;
    while (end < list.count && compare(list.items[first], list.items[end]) == 0)
        end++;
    return (struct run_list){list.items + first, end - first};
}

struct period run_list_extent(struct run_list list)
{
    struct period extent = {UNKNOWN, UNKNOWN};
    for (size_t i = 0; i < list.count; i++) {
        int64_t start_ns = run_start(list.items[i]);
        if (start_ns != UNKNOWN && (extent.since_ns == UNKNOWN || start_ns < extent.since_ns))
            extent.since_ns = start_ns;
        extent.until_ns = MAX(extent.until_ns, run_until(list.items[i]));
    }
    return extent;
}

void run_list_free(struct run_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        run_free(list->items[i]);
    free(list->items);
    *list = (struct run_list){0};
}

int run_compare_text(const struct run *one, const struct run *other, enum field field)
{
    const char *left = run_text(one, field);
    const char *right = run_text(other, field);
    return left == right ? 0 : strverscmp(left != NULL ? left : "", right != NULL ? right : "");
}
