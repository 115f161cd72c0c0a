#include "jobs/record/run_table.h"

#include "common/alloc.h"
#include "jobs/record/end_reason.h"

void run_table_init(struct run_table *table, bool is_replay)
{
    *table = (struct run_table){.is_replay = is_replay};
    TAILQ_INIT(&table->jobs);
    run_init(&table->node, RUN_JOB);
}

void run_table_free(struct run_table *table)
{
    for (struct tracked_run *job = TAILQ_FIRST(&table->jobs), *next; job != NULL; job = next) {
        next = TAILQ_NEXT(job, link);
        tracked_free(&table->jobs, job);
    }
    run_clear(&table->node);
    readings_free(&table->context);
}

static bool same_text(const struct tracked_run *one, const struct tracked_run *other,
                      enum field field)
{
    const char *texts[] = {run_text(&one->run, field), run_text(&other->run, field)};
    return texts[0] == NULL || texts[1] == NULL || strcmp(texts[0], texts[1]) == 0;
}

/* The agent gives a job and its steps new instances when it finds the number of a SLUID. */
static bool was_renumbered(const struct tracked_run *tracked, const struct tracked_run *old)
{
    const struct tracked_run *job = old->job != NULL ? old->job : old;
    return job->sluid != NULL && (old->instance == NULL || !old->instance->has_value) &&
           run_has(&old->run, FIELD_PATH) && same_text(tracked, old, FIELD_PATH);
}

/* How surely the two are one run, from 0 for not at all. */
static int likeness(const struct tracked_run *tracked, const struct tracked_run *old)
{
    if (old->record_id == NULL || ((old->instance != NULL || !same_text(tracked, old, FIELD_ID)) &&
                                   !was_renumbered(tracked, old)))
        return 0;
    int64_t start_ns = run_start(&tracked->run);
    bool same_place = same_text(tracked, old, FIELD_PATH);
    if (start_ns == run_start(&old->run))
        return same_place ? 3 : 2;
    /* An agent that has lost its journal dates a job anew. Counted twice, it would be billed so. */
    if (tracked_has_ended(old))
        return same_place &&
               run_number(&tracked->run, FIELD_END) == run_number(&old->run, FIELD_END);
    int64_t until_ns =
        tracked_has_ended(tracked) ? run_number(&tracked->run, FIELD_END) : tracked->seen_ns;
    return same_place && start_ns <= old->seen_ns && old->seen_ns <= until_ns;
}

static struct tracked_run *find_predecessor(struct tracked_runs *siblings,
                                            const struct tracked_run *tracked)
{
    struct tracked_run *best = NULL;
    int best_likeness = 0;
    struct tracked_run *old = NULL;
    TAILQ_FOREACH (old, siblings, link) {
        int found = likeness(tracked, old);
        if (found > best_likeness) {
            best = old;
            best_likeness = found;
        }
    }
    return best;
}

/* What is left of `old` goes with the end of the sample. */
static void take_over(const struct run_table *table, struct tracked_run *tracked,
                      struct tracked_run *old)
{
    tracked->is_redated = old->is_redated || run_start(&tracked->run) != run_start(&old->run);
    /* A step is kept only within its job. */
    if (tracked->is_redated && tracked->job != NULL)
        tracked->job->is_redated = true;
    if (table->is_replay && tracked->seen_ns < old->seen_ns) {
        run_clear(&tracked->run);
        tracked->seen_ns = old->seen_ns;
    }
    stale_inherit(tracked, old);
    run_fill_in(&tracked->run, &old->run, all_fields());
    run_copy_field(&tracked->run, &old->run, FIELD_START);
    if (tracked_has_ended(old))
        tracked->end_seen_ns = old->end_seen_ns;
    tracked->fields_new = (field_set){0};
    tracked->record_id = old->record_id;
    tracked->job_archive = old->job_archive;
    tracked->figures_are_final = old->figures_are_final;
    tracked->done = old->done;
    tracked->is_foreign = old->is_foreign;
    tracked->in_archive = old->in_archive;
    tracked->end_in_archive = old->end_in_archive;
    tracked->ended_unseen = old->ended_unseen;
    tracked->recorded = old->recorded;
    tracked->sluid = old->sluid;
    old->recorded = NULL;
    old->sluid = NULL;
    old->record_id = NULL;
    old->job_archive = NULL;
    old->done = true;

    struct tracked_run *step = NULL;
    TAILQ_FOREACH (step, &old->steps, link)
        step->job = tracked;
    TAILQ_CONCAT(&tracked->steps, &old->steps, link);
}

static bool is_taken(const struct tracked_runs *jobs, const char *record_id)
{
    const struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, jobs, link) {
        if (job->record_id != NULL && strcmp(job->record_id, record_id) == 0)
            return true;
    }
    return false;
}

static void give_record_id(struct run_table *table, struct tracked_run *tracked, const char *host)
{
    if (tracked->job != NULL) {
        tracked->record_id = tracked_make_record_id(tracked, host);
        return;
    }
    /* Two slurmds on one host start their parts of a job together. */
    char *record_id = tracked_make_record_id(tracked, host);
    while (is_taken(&table->jobs, record_id)) {
        free(record_id);
        run_set_number(&tracked->run, FIELD_START, run_start(&tracked->run) + MILLISECOND);
        record_id = tracked_make_record_id(tracked, host);
    }
    tracked->record_id = record_id;
    tracked_note_sluid(tracked);
}

static bool can_be_named(const struct tracked_run *tracked)
{
    return tracked->record_id == NULL && !tracked->done &&
           run_text(&tracked->run, FIELD_ID) != NULL && run_start(&tracked->run) != UNKNOWN;
}

static void identify(struct run_table *table, struct tracked_run *tracked, struct tracked_run *old,
                     struct spool *spool, const char *host)
{
    if (old != NULL)
        take_over(table, tracked, old);
    else
        give_record_id(table, tracked, host);
    if (tracked->job_archive == NULL && !tracked->done)
        tracked_look_for_record(tracked, spool);
}

/* Slurm uses a cgroup that was left behind for a later step, or for the job's next attempt. */
static void reopen_if_used(struct tracked_run *tracked, const char *host)
{
    bool was_left_behind = tracked->done && tracked->recorded != NULL && tracked->record_id != NULL;
    if (tracked->stale_ns != 0 && tracked->instance != NULL)
        tracked->last_stale_ns = tracked->seen_ns;
    if (!was_left_behind || tracked->stale_ns != 0 || tracked->last_stale_ns == 0)
        return;
    int64_t start_ns = INT64_MAX;
    const struct tracked_run *step = NULL;
    TAILQ_FOREACH (step, &tracked->steps, link) {
        if (run_start(&step->run) >= tracked->last_stale_ns)
            start_ns = MIN(start_ns, run_start(&step->run));
    }
    run_set_number(&tracked->run, FIELD_START,
                   start_ns != INT64_MAX ? start_ns : tracked->last_stale_ns);
    free(tracked->record_id);
    tracked->record_id = tracked_make_record_id(tracked, host);
    tracked->last_stale_ns = 0;
    tracked->is_redated = true;
    tracked->done = false;
}

/* Says which job each new instance is: a new one, a recorded one, or one known from before. */
static void identify_job(struct run_table *table, struct tracked_run *job, struct spool *spool,
                         const char *host)
{
    if (can_be_named(job))
        identify(table, job, find_predecessor(&table->jobs, job), spool, host);
    if (job->record_id == NULL)
        return;

    /* Set apart, so that a new step is not compared with thousands that are listed. */
    struct tracked_runs unlisted = TAILQ_HEAD_INITIALIZER(unlisted);
    for (struct tracked_run *step = TAILQ_FIRST(&job->steps), *next; step != NULL; step = next) {
        next = TAILQ_NEXT(step, link);
        if (step->instance == NULL || (job->sluid != NULL && !step->instance->has_value)) {
            TAILQ_REMOVE(&job->steps, step, link);
            TAILQ_INSERT_TAIL(&unlisted, step, link);
        }
    }
    struct tracked_run *step = NULL;
    TAILQ_FOREACH (step, &job->steps, link) {
        if (can_be_named(step))
            identify(table, step, find_predecessor(&unlisted, step), spool, host);
    }
    TAILQ_CONCAT(&job->steps, &unlisted, link);
}

/* The run whose name comes before the separator. */
static struct tracked_run *find_parent(const struct domain *parents, const char *name,
                                       const char *separator)
{
    size_t length = strlen(name);
    while (parents != NULL && (length = decoder_owner_length(name, length, separator)) > 0) {
        const struct instance *parent = instances_find_name(&parents->instances, name, length);
        if (parent != NULL)
            return parent->tracked;
    }
    return NULL;
}

/* `is_next_gpu` says that the same sample has given the value of another of the job's GPUs. */
static void set_field(struct run *run, const struct reading *reading, const pmValueSet *set,
                      bool is_next_gpu)
{
    const pmDesc *description = &reading->metric->description;
    enum field field = reading->metric->field;
    int64_t before = is_next_gpu ? run_number(run, field) : 0;
    if (field == FIELD_GPUS_LISTED) {
        run_set_number(run, field, before + 1);
        return;
    }
    struct metric_values values = {(pmValueSet *)set, description->type, description->units};
    decoder_set_field(run, field, &values, reading->value);
    if (is_next_gpu && decoder_combines_gpus(field))
        run_set_number(run, field, decoder_add_gpu(field, before, run_number(run, field)));
}

static void bind_one(struct run_table *table, const struct domain *parents, enum scope scope,
                     struct instance *instance)
{
    if (scope > SCOPE_STEP) {
        if (instance->tracked != NULL)
            instance->tracked->part_count--;
        instance->tracked = find_parent(parents, instance->name, PART_SEPARATOR);
        if (instance->tracked != NULL)
            instance->tracked->part_count++;
        return;
    }
    struct tracked_run *job =
        scope == SCOPE_STEP ? find_parent(parents, instance->name, STEP_SEPARATOR) : NULL;
    if (scope == SCOPE_STEP && job == NULL)
        return;
    instance->tracked = tracked_append(&table->jobs, job);
    instance->tracked->instance = instance;
}

static void bind_all(struct run_table *table, const struct catalog *catalog, enum scope scope)
{
    const struct domain *parents =
        catalog_run_domain(catalog, scope == SCOPE_STEP_PART ? SCOPE_STEP : SCOPE_JOB);
    for (size_t i = 0; i < catalog->domain_count; i++) {
        const struct instances *instances = &catalog->domains[i]->instances;
        for (size_t j = 0; j < instances->count && catalog->domains[i]->scope == scope; j++) {
            const struct tracked_run *tracked = instances->items[j]->tracked;
            if (tracked == NULL || tracked->instance == NULL)
                bind_one(table, parents, scope, instances->items[j]);
        }
    }
}

static void take_reading(const struct run_table *table, struct tracked_run *tracked,
                         const pmValueSet *set, struct reading reading)
{
    const struct metric *metric = reading.metric;
    readings_add(&tracked->readings, reading);
    if (table->is_replay && reading.time_ns < tracked->seen_ns)
        return;
    tracked->seen_ns = reading.time_ns;
    if (metric->field == FIELD_COUNT ||
        (metric->field == FIELD_START && tracked->record_id != NULL))
        return;
    if (metric_is_figure(metric) && run_number(&tracked->run, metric->field) == UNKNOWN)
        field_set_put(&tracked->fields_new, metric->field, true);
    int64_t cpu_before_ns = run_number(&tracked->run, FIELD_CPU);
    if (metric->field == FIELD_CPU && cpu_before_ns == UNKNOWN && tracked->in_archive)
        tracked->late_cpu_ns = reading.time_ns;
    set_field(&tracked->run, &reading, set, tracked->last_set == set);
    tracked->last_set = set;
    stale_note(tracked, metric->field, reading.time_ns, cpu_before_ns);
    if (reading.time_ns == metric->fetched_ns)
        field_set_put(&tracked->fields_taken, metric->field, true);
    if (!tracked_has_ended(tracked) && run_number(&tracked->run, FIELD_END) != UNKNOWN)
        tracked->end_seen_ns = reading.time_ns;
}

static void route_set(struct run_table *table, const struct catalog *catalog, const pmValueSet *set,
                      int64_t time_ns)
{
    const struct metric *metric = catalog_find(catalog, set->pmid);
    const pmValue *values = set->vlist;
    for (int i = 0; metric != NULL && i < set->numval; i++) {
        struct reading reading = {time_ns, metric, NULL, &values[i], set->valfmt != PM_VAL_INSITU};
        if (metric->domain != NULL) {
            reading.instance = instances_find(&metric->domain->instances, values[i].inst);
            if (reading.instance == NULL)
                continue;
        }
        if (metric->scope < SCOPE_CPU) {
            struct tracked_run *tracked =
                reading.instance != NULL ? reading.instance->tracked : NULL;
            if (tracked != NULL && (!tracked->done || tracked->recorded != NULL))
                take_reading(table, tracked, set, reading);
            continue;
        }
        if (metric->scope != SCOPE_UNARCHIVED)
            readings_add(&table->context, reading);
        else if (values[i].inst != SINGULAR && values[i].inst != catalog->root_cgroup)
            continue;
        if (metric->field != FIELD_COUNT)
            set_field(&table->node, &reading, set, false);
    }
}

/* An agent that saw a run end lists it with the last figures that it read. */
static bool ended_unseen(const struct tracked_run *tracked, const struct metric *cpu)
{
    field_set taken = tracked->fields_taken;
    bool has_figures = field_set_has(taken, FIELD_CPU) || field_set_has(taken, FIELD_SUSPENDED) ||
                       field_set_has(taken, FIELD_MEMORY_PEAK);
    return tracked->ended_unseen ||
           (cpu != NULL && metric_is_fresh(cpu) && run_number(&tracked->run, FIELD_COMPLETE) == 0 &&
            field_set_has(taken, FIELD_END) && !has_figures);
}

/* At its end the agent takes back the figures that it cannot vouch for. */
static void review_figures(struct tracked_run *tracked, const struct catalog *catalog)
{
    if (tracked->done || tracked->readings.count == 0 || !tracked_has_ended(tracked))
        return;
    enum scope scope = tracked->job == NULL ? SCOPE_JOB : SCOPE_STEP;
    if (ended_unseen(tracked, catalog_find_field(catalog, scope, FIELD_CPU))) {
        tracked->ended_unseen = tracked->figures_are_final = true;
        return;
    }
    for (const struct metric *metric = catalog->metrics; metric < catalog->metrics + catalog->count;
         metric++) {
        if (metric->scope != scope || !metric_is_figure(metric) || !metric_is_fresh(metric) ||
            !tracked_is_final_at(tracked, metric->fetched_ns))
            continue;
        tracked->figures_are_final |= metric->field == FIELD_CPU;
        if (!field_set_has(tracked->fields_taken, metric->field) &&
            field_set_has(tracked->fields_taken, FIELD_END))
            run_set_number(&tracked->run, metric->field, UNKNOWN);
    }
}

void run_table_route(struct run_table *table, const struct sample *sample, struct spool *spool,
                     const char *host)
{
    for (enum scope scope = SCOPE_JOB; scope <= SCOPE_STEP_PART; scope++)
        bind_all(table, sample->catalog, scope);
    for (size_t i = 0; i < sample->count; i++) {
        const pmResult *result = sample->results[i];
        pmValueSet *const *sets = result->vset;
        for (int j = 0; j < result->numpmid; j++)
            route_set(table, sample->catalog, sets[j], result_time(result));
    }

    struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, &table->jobs, link) {
        if (job->instance != NULL)
            decoder_copy_node(&job->run, &table->node);
        identify_job(table, job, spool, host);
        for (struct tracked_run *tracked = job; tracked != NULL; tracked = tracked_next(tracked)) {
            reopen_if_used(tracked, host);
            review_figures(tracked, sample->catalog);
        }
    }
}

static bool release_instance(const struct instances *instances, struct instance *instance,
                             void *context)
{
    (void)instances;
    struct run_table *table = context;
    struct tracked_run *tracked = instance->tracked;
    if (tracked != NULL && tracked->instance != instance) {
        tracked->part_count--;
    } else if (tracked != NULL) {
        tracked->instance = NULL;
        table->nameless += tracked->job == NULL && tracked->record_id == NULL;
    }
    return false;
}

static bool keep_if_listed(const struct instances *instances, struct instance *instance,
                           void *context)
{
    const struct run_table *table = context;
    const struct tracked_run *tracked = instance->tracked;
    if (instance->has_value)
        return true;
    /* An agent that is short of time leaves some instances without values. */
    if (!table->is_replay && tracked != NULL && tracked->instance == instance && !tracked->done &&
        pmLookupInDom(instances->indom, instance->name) == instance->id)
        return true;
    return release_instance(instances, instance, context);
}

/* Longer than an agent that still lists a run is out of reach. */
#define REDATED_MEMORY_NS DAY

static bool is_needed(const struct tracked_run *tracked)
{
    return tracked->instance != NULL || tracked->part_count > 0 || !TAILQ_EMPTY(&tracked->steps) ||
           tracked_is_kept(tracked);
}

static void tidy_runs(struct run_table *table, struct tracked_runs *runs)
{
    for (struct tracked_run *tracked = TAILQ_FIRST(runs), *next; tracked != NULL; tracked = next) {
        next = TAILQ_NEXT(tracked, link);
        tidy_runs(table, &tracked->steps);
        readings_free(&tracked->readings);
        tracked->fields_taken = tracked->fields_new = (field_set){0};
        tracked->last_set = NULL;
        if (tracked->done && (table->now_ns - tracked->seen_ns > REDATED_MEMORY_NS ||
                              (tracked->job != NULL && !tracked_is_kept(tracked->job))))
            tracked->is_redated = false;
        if (!is_needed(tracked))
            tracked_free(&table->jobs, tracked);
    }
}

static bool was_fetched(const struct catalog *catalog, const struct domain *domain)
{
    for (const struct metric *metric = catalog->metrics; metric < catalog->metrics + catalog->count;
         metric++) {
        if (metric->domain == domain && metric_is_fresh(metric) &&
            (domain->scope > SCOPE_STEP || metric->field == FIELD_START))
            return true;
    }
    return false;
}

void run_table_tidy(struct run_table *table, struct catalog *catalog, int64_t now_ns)
{
    table->now_ns = now_ns;
    for (size_t i = 0; i < catalog->domain_count; i++) {
        if (was_fetched(catalog, catalog->domains[i]))
            instances_prune(&catalog->domains[i]->instances, keep_if_listed, table);
    }
    for (size_t i = 0; i < catalog->count; i++)
        catalog->metrics[i].fetched_before_ns = catalog->metrics[i].fetched_ns;
    tidy_runs(table, &table->jobs);
    table->context.count = 0;
}

void run_table_release(struct run_table *table, struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->domain_count; i++)
        instances_prune(&catalog->domains[i]->instances, release_instance, table);
    tidy_runs(table, &table->jobs);
}
