#include "jobs/model/run.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/model/json.h"

#include <stdio.h>
#include <sys/param.h>

void run_init(struct run *run, enum run_type type)
{
    *run = (struct run){.type = type, .attempt = UNKNOWN};
    UNROLL_FIELDS
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (!field_is_text(field))
            run->values[field].number = UNKNOWN;
    }
}

static void free_contents(struct run *run)
{
    for (enum field field = 0; !field_set_is_empty(run->owned); field++)
        if (field_set_has(run->owned, field))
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

struct run run_view(const struct run *run)
{
    struct run view = *run;
    view.owned = (field_set){0};
    view.unknown = NULL;
    view.gpus = (struct run_list){0};
    return view;
}

void run_borrow_text(struct run *run, enum field field, const char *text)
{
    if (run_text(run, field) == text)
        return;
    if (field_set_has(run->owned, field))
        free((char *)run_text(run, field));
    field_set_put(&run->owned, field, false);
    run->values[field].text = text;
}

void run_set_text(struct run *run, enum field field, const char *text)
{
    if (text != NULL && field_set_has(run->owned, field) && run_text_is(run, field, text))
        return;
    run_borrow_text(run, field, text != NULL ? alloc_string(text) : NULL);
    field_set_put(&run->owned, field, text != NULL);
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
        if (field_set_has(wanted, field) && !run_has(run, field))
            run_copy_field(run, from, field);
    }
}

void run_take_details(struct run *run, struct run *from)
{
    /* These two say how far the other copy had got. */
    field_set progress = FIELD_SET(FIELD_STATE, FIELD_TIME);
    run_fill_in(run, from, field_set_without(fields_with_use(USE_DETAIL), progress));
    if (run->gpus.count == 0)
        run_list_move(&run->gpus, &from->gpus);
    if (run->unknown == NULL)
        run->unknown = json_incref(from->unknown);
}

double run_quotient(const struct run *run, enum field dividend, enum field divisor)
{
    return run_real(run, divisor) > 0 ? run_real(run, dividend) / run_real(run, divisor) : NAN;
}

double period_seconds(struct period period)
{
    bool is_known = period.since_ns != UNKNOWN && period.until_ns >= period.since_ns;
    return is_known ? (double)(period.until_ns - period.since_ns) / SECOND : NAN;
}

int64_t run_elapsed_ns(const struct run *run)
{
    if (run_start(run) == UNKNOWN || run_until(run) < run_start(run))
        return UNKNOWN;
    int64_t length_ns = run_until(run) - run_start(run);
    int64_t suspended_s = MAX(run_number(run, FIELD_SUSPENDED), 0);
    return suspended_s <= length_ns / SECOND ? length_ns - suspended_s * SECOND : 0;
}

double run_elapsed_s(const struct run *run)
{
    return run_elapsed_ns(run) != UNKNOWN ? (double)run_elapsed_ns(run) / SECOND : NAN;
}

double run_memory_allowed(const struct run *run)
{
    return fmin(run_real(run, FIELD_MEMORY_LIMIT), run_real(run, FIELD_MEMORY_HIGH));
}

/* A record without the agent's bound does not show that any of its highest charge was cache. */
double run_memory_sufficient(const struct run *run)
{
    double bound = run_has(run, FIELD_MEMORY_SUFFICIENT)
                       ? run_real(run, FIELD_MEMORY_SUFFICIENT)
                       : run_real(run, FIELD_MEMORY_PEAK) + fmax(run_real(run, FIELD_SWAP_PEAK), 0);
    return isnan(bound) ? NAN : fmax(bound, run_real(run, FIELD_MEMORY_NEEDED_PEAK));
}

bool run_ran_out_of_memory(const struct run *run)
{
    return run_number(run, FIELD_OOM_KILLS) > 0 && run_number(run, FIELD_MEMORY_LIMIT) > 0 &&
           fmax(run_real(run, FIELD_MEMORY_PEAK), run_real(run, FIELD_MEMORY_NEEDED_PEAK)) >=
               0.9 * run_real(run, FIELD_MEMORY_LIMIT) &&
           !(run_real(run, FIELD_MEMORY_SUFFICIENT) < 0.9 * run_real(run, FIELD_MEMORY_LIMIT));
}

double run_memory_efficiency(const struct run *run)
{
    double share = run_quotient(run, FIELD_MEMORY_NEEDED_PEAK, FIELD_MEMORY_LIMIT);
    return run_ran_out_of_memory(run) ? fmax(share, 1) : share;
}

bool run_is_among(const struct run *run, enum field field, const struct name_list *texts)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (run_text_is(run, field, texts->names[i]))
            return true;
    }
    return texts->count == 0;
}

bool users_include(const struct name_list *users, const char *name, int64_t uid)
{
    for (size_t i = 0; i < users->count; i++) {
        const char *end = users->names[i];
        uint32_t number = 0;
        if ((name != NULL && strcmp(name, users->names[i]) == 0) ||
            (scan_number32(&end, &number) && *end == '\0' && number == uid))
            return true;
    }
    return users->count == 0;
}

bool run_is_owned_by(const struct run *run, const struct name_list *users)
{
    return users_include(users, run_text(run, FIELD_USER), run_number(run, FIELD_UID));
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
    /* Slurm's own key for an attempt is its id and its submit time. No host's name has a colon. */
    bool is_schedulers = run_is_schedulers(run);
    run->values[FIELD_RECORD_ID].text = run_make_record_id(
        is_schedulers ? "scheduler:" : run_text(run, FIELD_HOST),
        run_text(run, run->type == RUN_MARK ? FIELD_MARK : FIELD_JOB),
        run_is_step(run) ? run_text(run, FIELD_STEP) : NULL,
        is_schedulers && run_has(run, FIELD_SUBMIT) ? run_number(run, FIELD_SUBMIT)
                                                    : run_start(run));
    field_set_put(&run->owned, FIELD_RECORD_ID, true);
}

const char *run_type_name(enum run_type type)
{
    static const char *const names[RUN_TYPE_COUNT] = {[RUN_JOB] = "job",
                                                      [RUN_STEP] = "step",
                                                      [RUN_GPU] = "gpu",
                                                      [RUN_MARK] = "mark",
                                                      [RUN_SCHEDULER_JOB] = "scheduler_job",
                                                      [RUN_SCHEDULER_STEP] = "scheduler_step"};
    return names[type];
}

bool per_cpu_next(const char **cursor, uint32_t *cpu, uint64_t *used_ns)
{
    const char *at = *cursor;
    if (!scan_number32(&at, cpu) || !scan_literal(&at, ":") || !scan_number(&at, used_ns))
        return false;
    scan_literal(&at, ",");
    *cursor = at;
    return true;
}

/* "0:706770162,3:1200" becomes an object, unless it is malformed. */
static void set_per_cpu(json_t *object, const char *name, const char *pairs)
{
    json_t *times = object_new();
    uint32_t cpu = 0;
    uint64_t ns = 0;
    while (per_cpu_next(&pairs, &cpu, &ns)) {
        char key[16];
        snprintf(key, sizeof key, "%u", cpu);
        object_set_integer(times, key, (int64_t)ns);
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
    case UNIT_PROGRAMS: {
        struct programs programs = {0};
        programs_add_list(&programs, run_text(run, field));
        object_set_programs(object, name, &programs);
        programs_free(&programs);
        break;
    }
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
        if (field_set_has(wanted, field) && is_in_scope)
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

const struct run *run_list_highest(struct run_list list, enum field field)
{
    const struct run *highest = NULL;
    for (size_t i = 0; i < list.count; i++) {
        if (run_number(list.items[i], field) > (highest != NULL ? run_number(highest, field) : -1))
            highest = list.items[i];
    }
    return highest;
}

int64_t run_list_maximum(struct run_list list, enum field field)
{
    const struct run *highest = run_list_highest(list, field);
    return highest != NULL ? run_number(highest, field) : UNKNOWN;
}

const struct run *run_list_best(struct run_list list, double (*measure)(const struct run *),
                                double sign)
{
    const struct run *best = NULL;
    double record = -INFINITY;
    for (size_t i = 0; i < list.count; i++) {
        double value = sign * measure(list.items[i]);
        if (value > record) {
            record = value;
            best = list.items[i];
        }
    }
    return best;
}

const char *run_list_cpus_source(struct run_list list)
{
    static const char *const sources[] = {"node", "cpuset", "hook"};
    for (size_t source = 0; source < COUNT_OF(sources); source++) {
        for (size_t i = 0; i < list.count; i++) {
            if (run_text_is(list.items[i], FIELD_CPUS_SOURCE, sources[source]))
                return sources[source];
        }
    }
    return NULL;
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

bool run_may_agree(const struct run *one, const struct run *other, enum field field)
{
    if (!run_has(one, field) || !run_has(other, field))
        return true;
    return field_is_text(field) ? run_compare_text(one, other, field) == 0
                                : run_number(one, field) == run_number(other, field);
}
