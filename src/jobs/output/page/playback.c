#include "jobs/output/page/playback.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/pcp/compat.h"

#include <math.h>

struct wanted_metric {
    pmDesc description; /* with PM_ID_NULL if the archive lacks it */
    double scale;
    size_t same_as;       /* the first place of a metric that is asked for twice */
    uint64_t last_record; /* that had it, and to which one of these belongs */
    const pmValueSet *values;
    struct stored_values stored;
};

struct playback {
    int context;
    int64_t from_ns;
    struct wanted_metric *metrics;
    /* The places of the metrics, from 1, hashed by their ids. */
    uint16_t places[1024];
    /* The records come from one of these. */
    struct volumes *volumes;
    pmResult *result;
    uint64_t record; /* counts from 1 */
    struct instance_number *numbers;
    size_t capacity;
};

static double scale_of(pmUnits units)
{
    pmUnits plain = units;
    plain.scaleSpace = PM_SPACE_BYTE;
    if (units.dimTime > 0)
        plain.scaleTime = PM_TIME_SEC;
    pmAtomValue scale;
    return pmConvScale(PM_TYPE_DOUBLE, &(pmAtomValue){.d = 1}, &units, &scale, &plain) >= 0
               ? scale.d
               : NAN;
}

static uint16_t *place_of(struct playback *playback, pmID pmid)
{
    size_t at = (pmid * 2654435761U) >> 22;
    while (playback->places[at] != 0 &&
           playback->metrics[playback->places[at] - 1].description.pmid != pmid)
        at = (at + 1) % COUNT_OF(playback->places);
    return &playback->places[at];
}

static void look_up(struct playback *playback, size_t position, const char *name)
{
    struct wanted_metric *metric = &playback->metrics[position];
    pmID pmid = PM_ID_NULL;
    metric->same_as = position;
    if (name == NULL || pmLookupName(1, &name, &pmid) < 0 ||
        pmLookupDesc(pmid, &metric->description) < 0) {
        metric->description = (pmDesc){.pmid = PM_ID_NULL, .indom = PM_INDOM_NULL};
        return;
    }
    metric->scale = scale_of(metric->description.units);
    uint16_t *place = place_of(playback, pmid);
    if (*place == 0)
        *place = (uint16_t)(position + 1);
    metric->same_as = *place - 1U;
}

int playback_open(const char *path, const char *const *names, size_t count, int64_t from_ns,
                  struct playback **playback)
{
    int context = compat_open_archive(path);
    if (context < 0)
        return context;
    *playback = alloc_zeroed(1, sizeof **playback);
    **playback =
        (struct playback){context, from_ns, alloc_zeroed(count, sizeof *(*playback)->metrics),
                          .volumes = volumes_open(path)};
    for (size_t i = 0; i < count; i++)
        look_up(*playback, i, names[i]);
    if ((*playback)->volumes == NULL)
        pmSetMode(PM_MODE_FORW, &(struct timeval){.tv_sec = from_ns / SECOND}, 0);
    return 0;
}

void playback_close(struct playback *playback)
{
    if (playback->result != NULL)
        pmFreeResult(playback->result);
    volumes_close(playback->volumes);
    pmDestroyContext(playback->context);
    free(playback->numbers);
    free(playback->metrics);
    free(playback);
}

size_t playback_instances(const struct playback *playback, size_t metric, int **ids, char ***names)
{
    pmInDom domain = playback->metrics[metric].description.indom;
    int count = domain != PM_INDOM_NULL ? pmGetInDomArchive(domain, ids, names) : 0;
    if (count > 0)
        return (size_t)count;
    *ids = NULL;
    *names = NULL;
    return 0;
}

static int next_from_library(struct playback *playback, int64_t *time_ns)
{
    if (playback->result != NULL)
        pmFreeResult(playback->result);
    int status = pmFetchArchive(&playback->result);
    if (status < 0) {
        playback->result = NULL;
        return status == PM_ERR_EOL ? PLAYBACK_END : status;
    }
    const pmResult *result = playback->result;
    pmValueSet *const *sets = result->vset;
    *time_ns = result->timestamp.tv_sec * SECOND + result->timestamp.tv_usec * MICROSECOND;
    for (int i = 0; i < result->numpmid; i++) {
        uint16_t place = *place_of(playback, sets[i]->pmid);
        if (place == 0)
            continue;
        playback->metrics[place - 1].values = sets[i];
        playback->metrics[place - 1].last_record = playback->record;
    }
    return result->numpmid > 0 ? PLAYBACK_VALUES : PLAYBACK_MARK;
}

static int next_from_volumes(struct playback *playback, int64_t *time_ns)
{
    struct stored_record record;
    do {
        int status = volumes_next(playback->volumes, &record);
        if (status <= 0)
            return status < 0 ? status : PLAYBACK_END;
    } while (record.time_ns < playback->from_ns);
    *time_ns = record.time_ns;
    if (record.sets_left == 0)
        return PLAYBACK_MARK;
    while (record.sets_left > 0) {
        struct stored_values values;
        if (!stored_next_set(&record, &values))
            return PM_ERR_LOGREC;
        uint16_t place = *place_of(playback, values.pmid);
        if (place == 0)
            continue;
        playback->metrics[place - 1].stored = values;
        playback->metrics[place - 1].last_record = playback->record;
    }
    return PLAYBACK_VALUES;
}

int playback_next(struct playback *playback, int64_t *time_ns)
{
    playback->record++;
    return playback->volumes != NULL ? next_from_volumes(playback, time_ns)
                                     : next_from_library(playback, time_ns);
}

static const struct wanted_metric *metric_at(const struct playback *playback, size_t position)
{
    return &playback->metrics[playback->metrics[position].same_as];
}

bool playback_has(const struct playback *playback, size_t metric)
{
    return metric_at(playback, metric)->last_record == playback->record;
}

static void extract_numbers(const struct wanted_metric *metric, struct instance_number *numbers)
{
    const pmValue *values = metric->values->vlist;
    for (int i = 0; i < metric->values->numval; i++) {
        pmAtomValue atom;
        int status = pmExtractValue(metric->values->valfmt, &values[i], metric->description.type,
                                    &atom, PM_TYPE_DOUBLE);
        numbers[i] =
            (struct instance_number){values[i].inst, status >= 0 ? atom.d * metric->scale : NAN};
    }
}

int playback_numbers(struct playback *playback, size_t metric,
                     const struct instance_number **numbers)
{
    const struct wanted_metric *found = metric_at(playback, metric);
    if (!playback_has(playback, metric))
        return 0;
    int count = found->values != NULL ? found->values->numval : found->stored.count;
    if (count <= 0)
        return 0;
    if ((size_t)count > playback->capacity)
        playback->numbers = alloc_room(playback->numbers, &playback->capacity, (size_t)count,
                                       sizeof *playback->numbers);
    if (found->values != NULL)
        extract_numbers(found, playback->numbers);
    else
        stored_numbers(&found->stored, found->description.type, found->scale, playback->numbers);
    *numbers = playback->numbers;
    return count;
}

const char *playback_string(const struct playback *playback, size_t metric, int position)
{
    const struct wanted_metric *found = metric_at(playback, metric);
    if (found->description.type != PM_TYPE_STRING)
        return NULL;
    if (found->values == NULL)
        return stored_string(&found->stored, position);
    const pmValue *values = found->values->vlist;
    if (found->values->valfmt == PM_VAL_INSITU)
        return NULL;
    const pmValueBlock *block = values[position].value.pval;
    const char *string = (const char *)block + PM_VAL_HDR_SIZE;
    return block->vlen > PM_VAL_HDR_SIZE && string[block->vlen - PM_VAL_HDR_SIZE - 1] == '\0'
               ? string
               : NULL;
}
