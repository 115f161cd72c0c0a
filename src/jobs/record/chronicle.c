#include "jobs/record/chronicle.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"
#include "jobs/record/leftover.h"
#include "jobs/record/metadata.h"
#include "jobs/record/timeline.h"

/* Whoever reads a growing archive from its end need go back no further for a discrete value. */
enum { SAMPLES_BETWEEN_SETTINGS = 60 };
/* JOB/HOST */
enum { OWN_FOLDERS = 2 };

struct chronicle {
    struct archive archive;
    struct metadata metadata; /* has no catalog unless the archive is sound, and resumed */
    int64_t covered_ns;       /* the last sample that was looked at, and written if need be */
    uint32_t samples;
};

struct chronicle *chronicle_new(const struct shelf *spool, const char *host, const struct unit *job)
{
    struct chronicle *chronicle = alloc_zeroed(1, sizeof *chronicle);
    chronicle->archive = (struct archive){
        spool, ledger_archive(job->facts.texts[FACT_ID], host, job->facts.numbers[FACT_START])};
    return chronicle;
}

void chronicle_forget_catalog(struct chronicle *chronicle)
{
    metadata_free(&chronicle->metadata);
}

void chronicle_free(struct chronicle *chronicle)
{
    metadata_free(&chronicle->metadata);
    free(chronicle->archive.base);
    free(chronicle);
}

static int resume(struct chronicle *chronicle, const struct catalog *catalog)
{
    struct text records = {0};
    int status = archive_resume(&chronicle->archive, &records);
    if (status == 0 && catalog != NULL)
        metadata_resume(&chronicle->metadata, catalog, &records);
    chronicle->samples = 0;
    text_free(&records);
    return status;
}

static uint64_t hash_settings(const struct unit *unit)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < unit->readings.count; i++) {
        const struct reading *reading = &unit->readings.items[i];
        if (reading->metric->description.sem != PM_SEM_DISCRETE)
            continue;
        const pmValueBlock *block = reading->in_block ? reading->value->value.pval : NULL;
        const void *bytes = block != NULL ? (const void *)block : &reading->value->value.lval;
        hash += reading->metric->position;
        for (size_t at = 0; at < (block != NULL ? (size_t)block->vlen : sizeof(int)); at++)
            hash = (hash ^ ((const uint8_t *)bytes)[at]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* PCP carries a discrete value forward, as far as a mark. */
static void choose_settings(struct unit *job, bool all)
{
    for (struct unit *unit = job; unit != NULL; unit = unit_next(unit)) {
        uint64_t hash = hash_settings(unit);
        unit->settings_due = all || unit_has_ended(unit) || hash != unit->settings_hash;
        unit->settings_hash = unit->in_archive ? hash : 0;
    }
}

static bool is_due(const struct chronicle *chronicle, const struct reading *reading)
{
    const struct metric *metric = reading->metric;
    return metadata_takes(&chronicle->metadata, metric) &&
           (metric->scope >= SCOPE_CPU || metric->description.sem != PM_SEM_DISCRETE ||
            reading->instance->unit->settings_due);
}

/* `mark_ns` is where one belongs among the readings, or 0. */
static void encode(const struct chronicle *chronicle, const struct readings *line, int64_t mark_ns,
                   struct text *data)
{
    struct archive_value *values = alloc_resized(NULL, line->count, sizeof *values);
    size_t count = 0;
    for (const struct reading *at = line->items, *end = at + line->count; at < end; at++) {
        if (mark_ns != 0 && at->time_ns > mark_ns) {
            format_sample(data, mark_ns, NULL, 0);
            mark_ns = 0;
        }
        if (is_due(chronicle, at))
            values[count++] = (struct archive_value){
                &at->metric->description, at->value,
                at->instance != NULL ? at->instance->id : SINGULAR, at->in_block};
        if (count > 0 && (at + 1 == end || at[1].time_ns != at->time_ns)) {
            format_sample(data, at->time_ns, values, count);
            count = 0;
        }
    }
    free(values);
}

static bool has_new_end(const struct unit *job)
{
    for (const struct unit *unit = job; unit != NULL; unit = unit_next(unit)) {
        if (!unit->done && unit_has_ended(unit) && !unit->end_in_archive)
            return true;
    }
    return job->end_reason != NULL;
}

/* A job that was long under way when it was first seen did not run evenly from 0 to there. */
static int64_t mark_after_start(const struct unit *job, const struct readings *line,
                                const struct occasion *occasion)
{
    int64_t start_ns = line->items->time_ns;
    if (unit_has_ended(job) || occasion->now_ns - start_ns <= occasion->longest_stride_ns)
        return 0;
    int64_t unseen_ns = start_ns;
    for (size_t i = 0; i < line->count && unseen_ns == start_ns; i++) {
        if (line->items[i].metric->fact == FACT_CPU && line->items[i].metric->scope == SCOPE_JOB)
            unseen_ns = line->items[i].time_ns;
    }
    return unseen_ns - start_ns > occasion->longest_stride_ns ? unseen_ns - MICROSECOND : 0;
}

static int write_line(struct unit *job, const struct readings *line, int64_t mark_ns,
                      const struct occasion *occasion)
{
    struct chronicle *chronicle = job->chronicle;
    const struct catalog *catalog = occasion->catalog;
    struct addition addition = {.first_ns = line->items->time_ns,
                                .last_ns = line->items[line->count - 1].time_ns};
    if (mark_ns != 0)
        addition.first_ns = MIN(addition.first_ns, mark_ns);
    if (!archive_exists(&chronicle->archive)) {
        struct text label = {0};
        format_label(&label, catalog->host, catalog->zone, addition.first_ns);
        memcpy(chronicle->archive.label, label.data, LABEL_BYTES);
        text_free(&label);
    }
    encode(chronicle, line, mark_ns, &addition.data);
    int status = 0;
    if (addition.data.length > 0) {
        const char *cluster = occasion->cluster;
        metadata_add(&chronicle->metadata, job,
                     cluster != NULL ? cluster : job->facts.texts[FACT_CLUSTER], line, &addition);
        status = archive_append(&chronicle->archive, &addition);
    }
    text_free(&addition.meta);
    text_free(&addition.data);
    return status;
}

static int add_sample(struct unit *job, const struct occasion *occasion)
{
    struct chronicle *chronicle = job->chronicle;
    int64_t last_ns = chronicle->archive.end.time_ns;
    /* The clock has been set back. In a replay it only means that the archive has this already. */
    bool is_behind = !occasion->is_replay && occasion->now_ns <= last_ns + MICROSECOND;
    if ((is_behind || leftover_is_abandoned(job, occasion->now_ns)) && !has_new_end(job))
        return 0;
    bool is_continuous = (occasion->is_replay && occasion->first_ns <= last_ns) ||
                         (!is_behind && occasion->previous_ns != 0 &&
                          occasion->previous_ns == chronicle->covered_ns);
    int64_t mark_ns = last_ns != 0 && !is_continuous ? last_ns + MICROSECOND : 0;
    struct timeline_rules rules = {MAX(last_ns, mark_ns), occasion->now_ns, is_continuous,
                                   .all_at_ns = is_behind ? mark_ns + MICROSECOND : 0};

    choose_settings(job, chronicle->samples++ % SAMPLES_BETWEEN_SETTINGS == 0 || mark_ns != 0);
    struct readings line = timeline_make(job, occasion->context, &rules);
    int status = 0;
    if (line.count > 0)
        status = write_line(
            job, &line, last_ns == 0 ? mark_after_start(job, &line, occasion) : mark_ns, occasion);
    if (!is_behind && (line.count > 0 || is_continuous))
        chronicle->covered_ns = occasion->now_ns;
    readings_free(&line);
    return status;
}

int chronicle_add(struct unit *job, const struct occasion *occasion)
{
    struct chronicle *chronicle = job->chronicle;
    int status = chronicle->metadata.catalog == NULL ? resume(chronicle, occasion->catalog) : 0;
    if (status == 0)
        status = add_sample(job, occasion);
    if (status < 0) {
        metadata_free(&chronicle->metadata);
        chronicle->covered_ns = 0;
        for (struct unit *unit = job; unit != NULL; unit = unit_next(unit))
            unit->in_archive = unit->end_in_archive = false;
    }
    return status;
}

int chronicle_finish(struct chronicle *chronicle, const char **name)
{
    int status = chronicle->metadata.catalog == NULL ? resume(chronicle, NULL) : 0;
    if (status == 0 && archive_exists(&chronicle->archive))
        status = archive_seal(&chronicle->archive);
    /* A full disk can tear the last entry of the index. */
    if (status < 0)
        resume(chronicle, NULL);
    *name = archive_exists(&chronicle->archive) ? chronicle->archive.base : NULL;
    if (*name == NULL)
        shelf_tidy(chronicle->archive.shelf, chronicle->archive.base, OWN_FOLDERS);
    return status;
}

void chronicle_discard(struct chronicle *chronicle)
{
    archive_discard(&chronicle->archive);
    shelf_tidy(chronicle->archive.shelf, chronicle->archive.base, OWN_FOLDERS);
}
