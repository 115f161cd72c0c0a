#include "jobs/pcp/fetch_result.h"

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

void fetch_result_take_names(struct metric_values *series, int *ids, char **names, size_t count)
{
    series->name_count = count;
    series->names = alloc_zeroed(count, sizeof *series->names);
    for (size_t i = 0; i < count; i++)
        series->names[i] = (struct instance_name){ids[i], alloc_string(names[i])};
    qsort(series->names, count, sizeof *series->names, compare_names);
    free(ids);
    free(names);
}

void fetch_result_sort_values(struct metric_values *series)
{
    pmValue *values = series->values->vlist;
    size_t count = (size_t)MAX(series->values->numval, 0);
    size_t sorted = 1;
    while (sorted < count && values[sorted - 1].inst <= values[sorted].inst)
        sorted++;
    if (sorted < count)
        qsort(values, count, sizeof *values, compare_values);
}

void fetch_result_sort(struct fetch_result *fetched)
{
    for (size_t metric = 0; metric < fetched->series_count; metric++) {
        if (fetched->series[metric].values != NULL)
            fetch_result_sort_values(&fetched->series[metric]);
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

static char *copy_set(struct metric_values *series, char *space)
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

void fetch_result_detach(struct fetch_result *fetched)
{
    size_t bytes = 0;
    for (int i = 0; i < fetched->result->numpmid; i++) {
        pmValueSet *const *sets = fetched->result->vset;
        const pmValue *values = sets[i]->vlist;
        bytes += aligned(MAX(set_bytes(sets[i]), sizeof(pmValueSet)));
        for (size_t block = 0; block < block_count(sets[i]); block++)
            bytes += aligned(values[block].value.pval->vlen);
    }
    char *space = fetched->detached = alloc_resized(NULL, bytes, 1);
    for (size_t metric = 0; metric < fetched->series_count; metric++) {
        if (fetched->series[metric].values != NULL)
            space = copy_set(&fetched->series[metric], space);
    }
    pmFreeResult(fetched->result);
    fetched->result = NULL;
}

void fetch_result_free(struct fetch_result *fetched)
{
    for (size_t metric = 0; metric < fetched->series_count; metric++) {
        struct metric_values *series = &fetched->series[metric];
        for (size_t i = 0; i < series->name_count; i++)
            free(series->names[i].name);
        free(series->names);
    }
    free(fetched->series);
    free(fetched->detached);
    if (fetched->result != NULL)
        pmFreeResult(fetched->result);
    *fetched = (struct fetch_result){0};
}

size_t fetch_result_count(const struct fetch_result *fetched, size_t metric)
{
    const pmValueSet *values =
        metric < fetched->series_count ? fetched->series[metric].values : NULL;
    return values != NULL && values->numval > 0 ? (size_t)values->numval : 0;
}

int fetch_result_instance(const struct fetch_result *fetched, size_t metric, size_t position)
{
    const pmValue *values = fetched->series[metric].values->vlist;
    return values[position].inst;
}

const pmValue *fetch_result_value(const struct fetch_result *fetched, size_t metric, int instance)
{
    size_t count = fetch_result_count(fetched, metric);
    if (count == 0)
        return NULL;
    return bsearch(&(pmValue){.inst = instance}, fetched->series[metric].values->vlist, count,
                   sizeof(pmValue), compare_values);
}

static bool extract(const struct metric_values *values, const pmValue *value, int type,
                    pmAtomValue *atom)
{
    return pmExtractValue(values->values->valfmt, value, values->type, atom, type) >= 0;
}

int64_t metric_values_integer(const struct metric_values *values, const pmValue *value)
{
    pmAtomValue atom;
    return extract(values, value, PM_TYPE_64, &atom) && atom.ll >= 0 ? atom.ll : UNKNOWN;
}

double metric_values_real(const struct metric_values *values, const pmValue *value)
{
    pmAtomValue atom;
    /* A large page reads hundreds of millions of these, and pmExtractValue is slow. */
    if (values->type == PM_TYPE_U64 && values->values->valfmt != PM_VAL_INSITU &&
        value->value.pval->vlen == PM_VAL_HDR_SIZE + sizeof atom.ull) {
        memcpy(&atom.ull, (const char *)value->value.pval + PM_VAL_HDR_SIZE, sizeof atom.ull);
        return (double)atom.ull;
    }
    return extract(values, value, PM_TYPE_DOUBLE, &atom) ? atom.d : NAN;
}

int64_t metric_values_ns(const struct metric_values *values, const pmValue *value)
{
    static const int64_t scales_ns[] = {
        [PM_TIME_NSEC] = 1,     [PM_TIME_USEC] = MICROSECOND, [PM_TIME_MSEC] = MILLISECOND,
        [PM_TIME_SEC] = SECOND, [PM_TIME_MIN] = MINUTE,       [PM_TIME_HOUR] = HOUR};
    if (values->units.dimTime != 1 || values->units.scaleTime >= COUNT_OF(scales_ns))
        return UNKNOWN;
    int64_t scale_ns = scales_ns[values->units.scaleTime];
    int64_t limit = INT64_MAX / scale_ns;
    if (values->type != PM_TYPE_DOUBLE && values->type != PM_TYPE_FLOAT) {
        int64_t number = metric_values_integer(values, value);
        return number != UNKNOWN && number <= limit ? number * scale_ns : UNKNOWN;
    }
    double real = metric_values_real(values, value);
    return real >= 0 && real < (double)limit ? (int64_t)(real * (double)scale_ns) : UNKNOWN;
}

const char *metric_values_string(const struct metric_values *values, const pmValue *value)
{
    if (values->type != PM_TYPE_STRING || values->values->valfmt == PM_VAL_INSITU)
        return NULL;
    const pmValueBlock *block = value->value.pval;
    size_t size = block->vlen > PM_VAL_HDR_SIZE ? (size_t)block->vlen - PM_VAL_HDR_SIZE : 0;
    const char *string = (const char *)block + PM_VAL_HDR_SIZE;
    return strnlen(string, size) < size ? string : NULL;
}

int64_t fetch_result_integer(const struct fetch_result *fetched, size_t metric, int instance)
{
    const pmValue *value = fetch_result_value(fetched, metric, instance);
    return value != NULL ? metric_values_integer(&fetched->series[metric], value) : UNKNOWN;
}

const char *fetch_result_string(const struct fetch_result *fetched, size_t metric, int instance)
{
    const pmValue *value = fetch_result_value(fetched, metric, instance);
    return value != NULL ? metric_values_string(&fetched->series[metric], value) : NULL;
}

bool fetch_result_string_is(const struct fetch_result *fetched, size_t metric, int instance,
                            const char *string)
{
    const char *value = fetch_result_string(fetched, metric, instance);
    return value != NULL && strcmp(value, string) == 0;
}

const char *fetch_result_instance_name(const struct fetch_result *fetched, size_t metric,
                                       int instance)
{
    if (metric >= fetched->series_count || fetched->series[metric].name_count == 0)
        return NULL;
    const struct metric_values *series = &fetched->series[metric];
    const struct instance_name *found =
        bsearch(&(struct instance_name){.instance = instance}, series->names, series->name_count,
                sizeof *series->names, compare_names);
    return found != NULL ? found->name : NULL;
}

bool fetch_result_inherit_names(struct fetch_result *fetched, struct fetch_result *previous,
                                size_t metric)
{
    if (previous->connection != fetched->connection)
        return false;
    /* Other agents may give the number of an instance that has gone to a new one. */
    for (size_t i = 0; i < fetch_result_count(fetched, metric); i++) {
        int instance = fetch_result_instance(fetched, metric, i);
        if (fetch_result_value(previous, metric, instance) == NULL ||
            fetch_result_instance_name(previous, metric, instance) == NULL)
            return false;
    }
    struct metric_values *from = &previous->series[metric];
    fetched->series[metric].names = from->names;
    fetched->series[metric].name_count = from->name_count;
    from->names = NULL;
    from->name_count = 0;
    return true;
}

/* The host's clock is the more exact, but it can be set: ours bounds what it may claim. */
static bool clocks_agree(const struct fetch_result *earlier, const struct fetch_result *later)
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
static bool were_equally_prompt(const struct fetch_result *earlier,
                                const struct fetch_result *later)
{
    int64_t interval_ns = later->time_ns - earlier->time_ns;
    int64_t error_ns = llabs(interval_ns - (later->asked_ns - earlier->asked_ns));
    return error_ns <= MAX(interval_ns / 10, MIN(interval_ns, JITTER_NS));
}

double fetch_result_rate(const struct fetch_result *earlier, const struct fetch_result *later,
                         double growth)
{
    if (earlier->connection == 0 || earlier->connection != later->connection || growth < 0)
        return NAN;
    if (growth == 0)
        return 0;
    if (!clocks_agree(earlier, later) || !were_equally_prompt(earlier, later))
        return NAN;
    return growth * SECOND / (double)(later->time_ns - earlier->time_ns);
}
