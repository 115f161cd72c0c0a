#include "jobs/snapshot.h"

#include "common/clock.h"
#include "common/index.h"

#include <math.h>
#include <sys/param.h>

/* On a busy node, a request may wait this long for a CPU. */
#define JITTER_NS (25 * MILLISECOND)

static int compare_values(const void *left, const void *right)
{
    return INDEX_ORDER(((const pmValue *)left)->inst, ((const pmValue *)right)->inst);
}

static int compare_names(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct instance_name *)left)->instance,
                       ((const struct instance_name *)right)->instance);
}

void snapshot_sort_names(struct series *series)
{
    if (series->name_count > 1)
        qsort(series->names, series->name_count, sizeof *series->names, compare_names);
}

static void sort_values(pmValue *values, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && values[sorted - 1].inst <= values[sorted].inst)
        sorted++;
    if (sorted < count)
        qsort(values, count, sizeof *values, compare_values);
}

void snapshot_sort(struct snapshot *snapshot)
{
    for (size_t metric = 0; metric < snapshot->series_count; metric++) {
        struct series *series = &snapshot->series[metric];
        if (snapshot_count(snapshot, metric) > 1)
            sort_values(series->values->vlist, snapshot_count(snapshot, metric));
        snapshot_sort_names(series);
    }
}

static size_t aligned(size_t bytes)
{
    return roundup(bytes, sizeof(pmValue));
}

static size_t set_bytes(const pmValueSet *set)
{
    return offsetof(pmValueSet, vlist) + (size_t)MAX(set->numval, 0) * sizeof(pmValue);
}

static size_t block_count(const pmValueSet *set)
{
    return set->numval > 0 && set->valfmt != PM_VAL_INSITU ? (size_t)set->numval : 0;
}

static char *copy_set(struct series *series, char *space)
{
    pmValueSet *copy = (pmValueSet *)(void *)space;
    memcpy(space, series->values, set_bytes(series->values));
    space += aligned(MAX(set_bytes(copy), sizeof *copy));
    pmValue *values = copy->vlist;
    for (size_t i = 0; i < block_count(copy); i++) {
        size_t bytes = values[i].value.pval->vlen;
        values[i].value.pval = memcpy(space, values[i].value.pval, bytes);
        space += aligned(bytes);
    }
    series->values = copy;
    return space;
}

void snapshot_detach(struct snapshot *snapshot)
{
    size_t bytes = 0;
    for (int i = 0; i < snapshot->result->numpmid; i++) {
        pmValueSet *const *sets = snapshot->result->vset;
        const pmValue *values = sets[i]->vlist;
        bytes += aligned(MAX(set_bytes(sets[i]), sizeof(pmValueSet)));
        for (size_t block = 0; block < block_count(sets[i]); block++)
            bytes += aligned(values[block].value.pval->vlen);
    }
    char *space = snapshot->detached = alloc_resized(NULL, bytes, 1);
    for (size_t metric = 0; metric < snapshot->series_count; metric++) {
        if (snapshot->series[metric].values != NULL)
            space = copy_set(&snapshot->series[metric], space);
    }
    pmFreeResult(snapshot->result);
    snapshot->result = NULL;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t metric = 0; metric < snapshot->series_count; metric++) {
        struct series *series = &snapshot->series[metric];
        for (size_t i = 0; i < series->name_count; i++)
            free(series->names[i].name);
        free(series->names);
    }
    free(snapshot->series);
    free(snapshot->detached);
    if (snapshot->result != NULL)
        pmFreeResult(snapshot->result);
    *snapshot = (struct snapshot){0};
}

size_t snapshot_count(const struct snapshot *snapshot, size_t metric)
{
    const pmValueSet *values =
        metric < snapshot->series_count ? snapshot->series[metric].values : NULL;
    return values != NULL && values->numval > 0 ? (size_t)values->numval : 0;
}

int snapshot_instance(const struct snapshot *snapshot, size_t metric, size_t position)
{
    const pmValue *values = snapshot->series[metric].values->vlist;
    return values[position].inst;
}

const pmValue *snapshot_value(const struct snapshot *snapshot, size_t metric, int instance)
{
    size_t count = snapshot_count(snapshot, metric);
    if (count == 0)
        return NULL;
    return bsearch(&(pmValue){.inst = instance}, snapshot->series[metric].values->vlist, count,
                   sizeof(pmValue), compare_values);
}

static bool extract(const struct snapshot *snapshot, size_t metric, int instance, int type,
                    pmAtomValue *atom)
{
    const pmValue *value = snapshot_value(snapshot, metric, instance);
    return value != NULL && pmExtractValue(snapshot->series[metric].values->valfmt, value,
                                           snapshot->series[metric].type, atom, type) >= 0;
}

int64_t snapshot_integer(const struct snapshot *snapshot, size_t metric, int instance)
{
    pmAtomValue atom;
    return extract(snapshot, metric, instance, PM_TYPE_64, &atom) && atom.ll >= 0 ? atom.ll
                                                                                  : UNKNOWN;
}

int64_t snapshot_seconds_as_ns(const struct snapshot *snapshot, size_t metric, int instance)
{
    const int64_t most_s = INT64_MAX / SECOND;
    pmAtomValue atom;
    if (extract(snapshot, metric, instance, PM_TYPE_DOUBLE, &atom) && atom.d >= 0 &&
        atom.d < (double)most_s)
        return (int64_t)(atom.d * SECOND);
    return UNKNOWN;
}

const char *snapshot_string(const struct snapshot *snapshot, size_t metric, int instance)
{
    const pmValue *value = snapshot_value(snapshot, metric, instance);
    if (value == NULL || snapshot->series[metric].type != PM_TYPE_STRING ||
        snapshot->series[metric].values->valfmt == PM_VAL_INSITU)
        return NULL;
    const pmValueBlock *block = value->value.pval;
    size_t size = block->vlen > PM_VAL_HDR_SIZE ? (size_t)block->vlen - PM_VAL_HDR_SIZE : 0;
    const char *string = (const char *)block + PM_VAL_HDR_SIZE;
    return strnlen(string, size) < size ? string : NULL;
}

bool snapshot_string_is(const struct snapshot *snapshot, size_t metric, int instance,
                        const char *string)
{
    const char *value = snapshot_string(snapshot, metric, instance);
    return value != NULL && strcmp(value, string) == 0;
}

const char *snapshot_instance_name(const struct snapshot *snapshot, size_t metric, int instance)
{
    if (metric >= snapshot->series_count || snapshot->series[metric].name_count == 0)
        return NULL;
    const struct series *series = &snapshot->series[metric];
    const struct instance_name *found =
        bsearch(&(struct instance_name){.instance = instance}, series->names, series->name_count,
                sizeof *series->names, compare_names);
    return found != NULL ? found->name : NULL;
}

bool snapshot_inherit_names(struct snapshot *snapshot, struct snapshot *previous, size_t metric)
{
    if (previous->connection != snapshot->connection)
        return false;
    /* Other agents may give the number of an instance that has gone to a new one. */
    for (size_t i = 0; i < snapshot_count(snapshot, metric); i++) {
        int instance = snapshot_instance(snapshot, metric, i);
        if (snapshot_value(previous, metric, instance) == NULL ||
            snapshot_instance_name(previous, metric, instance) == NULL)
            return false;
    }
    struct series *from = &previous->series[metric];
    snapshot->series[metric].names = from->names;
    snapshot->series[metric].name_count = from->name_count;
    from->names = NULL;
    from->name_count = 0;
    return true;
}

/* The host's clock is the more exact, but it can be set: ours bounds what it may claim. */
static bool clocks_agree(const struct snapshot *earlier, const struct snapshot *later)
{
    int64_t interval_ns = later->time_ns - earlier->time_ns;
    int64_t shortest_ns = later->asked_ns - earlier->answered_ns;
    int64_t longest_ns = later->answered_ns - earlier->asked_ns;
    int64_t drift_ns = longest_ns / 100;
    return interval_ns > 0 && interval_ns >= shortest_ns - drift_ns &&
           interval_ns <= longest_ns + drift_ns;
}

/*
 * pmcd stamps a result once its slowest agent has answered, so a counter was read at some time
 * between the request and the stamp. A stall there would give a dip, and then a spike.
 */
static bool were_equally_prompt(const struct snapshot *earlier, const struct snapshot *later)
{
    int64_t interval_ns = later->time_ns - earlier->time_ns;
    int64_t doubt_ns = llabs(interval_ns - (later->asked_ns - earlier->asked_ns));
    return doubt_ns <= MAX(interval_ns / 10, MIN(interval_ns, JITTER_NS));
}

double snapshot_rate(const struct snapshot *earlier, const struct snapshot *later, double growth)
{
    if (earlier->connection == 0 || earlier->connection != later->connection || growth < 0)
        return NAN;
    if (growth == 0)
        return 0;
    if (!clocks_agree(earlier, later) || !were_equally_prompt(earlier, later))
        return NAN;
    return growth * SECOND / (double)(later->time_ns - earlier->time_ns);
}
