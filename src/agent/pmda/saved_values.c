/* docs/internals/storage.md has the format. No value has a tab: each is in its printable form. */
#include "agent/pmda/saved_values.h"

#include "common/scan.h"

#include <stdlib.h>

static bool says_which_job(const struct metric *metric)
{
    const char *name = metric->name;
    return scan_literal(&name, "info.") && metric->kind->semantics == PM_SEM_DISCRETE;
}

static void append_value(struct text *text, const struct metric *metric, const pmAtomValue *value)
{
    text_append(text, "\t");
    text_append_number(text, metric->item);
    text_append(text, "=");
    if (metric->kind->type == PM_TYPE_STRING)
        text_append_printable(text, value->cp);
    else
        text_append_number(text, metric->kind->type == PM_TYPE_U32 ? value->ul : value->ull);
}

static bool find_value(const char *values, const struct metric *metric, struct text *scratch,
                       pmAtomValue *value)
{
    text_truncate(scratch, 0);
    text_append(scratch, "\t");
    text_append_number(scratch, metric->item);
    text_append(scratch, "=");
    const char *at = strstr(values, scratch->data);
    if (at == NULL)
        return false;
    at += scratch->length;
    if (metric->kind->type == PM_TYPE_U32)
        return scan_number32(&at, &value->ul);
    /* A double is saved as its bits. */
    if (metric->kind->type != PM_TYPE_STRING)
        return scan_number(&at, &value->ull);
    text_truncate(scratch, 0);
    text_append_bytes(scratch, at, strcspn(at, "\t"));
    return value_string(value, text_string(scratch));
}

static const struct metric *metric_named(const char *name)
{
    const struct metric *metric = cgroup_metrics;
    while (strcmp(metric->name, name) != 0)
        metric++;
    return metric;
}

static bool find_named(const char *values, const char *name, struct text *scratch,
                       pmAtomValue *value)
{
    return find_value(values, metric_named(name), scratch, value);
}

static bool says_complete(const char *values, struct text *scratch)
{
    pmAtomValue complete = {0};
    return find_named(values, "info.complete", scratch, &complete) && complete.ul != 0;
}

static bool comes_from_cgroup(const struct metric *metric)
{
    const char *name = metric->name;
    return !scan_literal(&name, "info.") && !scan_literal(&name, "energy.") &&
           !scan_literal(&name, "gpu.");
}

bool saved_or_live_value(const struct query *query, const struct metric *metric, pmAtomValue *value)
{
    const struct instance *instance = query->instance;
    const struct run *run =
        instance != NULL && instance->final_values != NULL ? instance_run(instance) : NULL;
    if (run != NULL && run->final_read.uses_saved_figures && comes_from_cgroup(metric))
        return find_value(instance->final_values, metric, query->scratch, value);
    return metric->get(query, value) ||
           (run != NULL && run->life.is_restored &&
            find_value(instance->final_values, metric, query->scratch, value));
}

char *saved_values_format(struct tracker *tracker, const struct instance *instance)
{
    const struct run *run = instance_run(instance);
    uint32_t cluster = instance->serial % FAMILY_COUNT;
    struct text text = {0};
    struct text scratch = {0};
    text_append_number(&text, run->life.closed ? (uint64_t)run->end_ns : 0);
    text_append(&text, " ");
    text_append_number(&text, (uint64_t)run->life.lingering_since_ns);
    for (const struct metric *metric = NULL; (metric = metric_next(cluster, metric)) != NULL;) {
        pmAtomValue value;
        text_truncate(&scratch, 0);
        if (metric_serial(cluster, metric) == instance->serial &&
            (run_is_over(run) || says_which_job(metric)) &&
            saved_or_live_value(&(struct query){tracker, instance, metric->argument, &scratch},
                                metric, &value))
            append_value(&text, metric, &value);
    }
    if (run->final_read.has_finished && !run->life.closed && instance->parent == NULL)
        append_value(&text, metric_named("info.complete"), &(pmAtomValue){.ul = 1});
    char *values = alloc_string(text.data);
    text_free(&text);
    text_free(&scratch);
    return values;
}

/* Its per-CPU instances are made from these. */
static void restore_percpu(struct run *run, const char *values, struct text *scratch)
{
    pmAtomValue value;
    if (find_named(values, "cpu.usage_percpu", scratch, &value) &&
        cpu_times_parse(value.cp, &run->figures.percpu))
        run->figures.known = run->figures.current = FIELDS(PERCPU);
}

bool saved_values_resume(struct tracker *tracker, struct run *run, const char *values)
{
    struct text scratch = {0};
    bool had_finished = says_complete(values, &scratch);
    if (had_finished)
        final_read_resume(tracker, run);
    if (run->final_read.uses_saved_figures)
        restore_percpu(run, values, &scratch);
    text_free(&scratch);
    return had_finished;
}

/* What the run itself must hold, since its labels and the node's totals are made from it. */
static void restore_members(struct tracker *tracker, struct run *run, const char *values)
{
    struct text scratch = {0};
    pmAtomValue value;
    if (run_is_job(run) && find_named(values, "info.uid", &scratch, &value))
        run->owner = users_find(&tracker->users, value.ul);
    /* So that the parts still add up to the node's total. */
    if (run_is_job(run) && find_named(values, "energy.total", &scratch, &value)) {
        run->energy.total_uj = value.ull;
        tracker->energy.total_uj += value.ull;
    }
    restore_percpu(run, values, &scratch);
    /* The Epilog may have yet to run, and that of another attempt must not be taken for it. */
    if (run_is_job(run) && find_named(values, "info.attempt", &scratch, &value))
        details_set_number(&run->details.from_cgroup, DETAIL_ATTEMPT, value.ul);
    text_free(&scratch);
}

struct run *saved_values_restore(struct tracker *tracker, const char *values, struct run *job,
                                 struct period seen)
{
    struct text texts[4] = {0};
    pmAtomValue scheduler;
    pmAtomValue id;
    pmAtomValue path;
    struct ended_run ended = {job, .life = seen};
    const char *at = values;
    int64_t end_ns = 0;
    if (scan_time(&at, &end_ns) && scan_literal(&at, " ") &&
        scan_time(&at, &ended.lingering_since_ns) &&
        find_named(values, "info.scheduler", &texts[0], &scheduler) &&
        find_named(values, "info.id", &texts[1], &id) &&
        find_named(values, "info.path", &texts[2], &path)) {
        ended.scheduler = site_find_scheduler(&tracker->layouts, scheduler.cp);
        ended.id = id.cp;
        ended.path = path.cp;
        ended.life.until_ns = end_ns != 0 ? end_ns : seen.until_ns;
        ended.complete = says_complete(values, &texts[3]);
    }
    bool is_whole =
        ended.scheduler != NULL &&
        (job == NULL || (scan_literal(&ended.id, job->id) && scan_literal(&ended.id, ".")));
    struct run *run = is_whole ? lifecycle_restore(tracker, &ended) : NULL;
    if (run != NULL)
        restore_members(tracker, run, values);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(&texts[i]);
    return run;
}
