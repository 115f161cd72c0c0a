#include "jobs/record/table.h"

#include "common/alloc.h"
#include "jobs/record/end_reason.h"
#include "jobs/record/identity.h"

#define PART_SEPARATOR "::"

void table_init(struct table *table, bool is_replay)
{
    *table = (struct table){.is_replay = is_replay};
    TAILQ_INIT(&table->jobs);
    facts_init(&table->node);
}

void table_free(struct table *table)
{
    for (struct unit *job = TAILQ_FIRST(&table->jobs), *next; job != NULL; job = next) {
        next = TAILQ_NEXT(job, link);
        unit_free(&table->jobs, job);
    }
    facts_free(&table->node);
    readings_free(&table->context);
}

/* The unit whose name comes before the separator. Either side of it may hold another. */
static struct unit *find_whole(const struct domain *wholes, const char *name, const char *separator)
{
    for (size_t length = strlen(name); wholes != NULL && length-- > 1;) {
        if (strncmp(name + length, separator, strlen(separator)) != 0)
            continue;
        const struct instance *whole = instances_find_name(&wholes->instances, name, length);
        if (whole != NULL)
            return whole->unit;
    }
    return NULL;
}

static void bind_one(struct table *table, const struct domain *wholes, enum scope scope,
                     struct instance *instance)
{
    if (scope > SCOPE_STEP) {
        if (instance->unit != NULL)
            instance->unit->part_count--;
        instance->unit = find_whole(wholes, instance->name, PART_SEPARATOR);
        if (instance->unit != NULL)
            instance->unit->part_count++;
        return;
    }
    struct unit *job = scope == SCOPE_STEP ? find_whole(wholes, instance->name, ".") : NULL;
    if (scope == SCOPE_STEP && job == NULL)
        return;
    instance->unit = unit_append(&table->jobs, job);
    instance->unit->instance = instance;
}

static void bind_all(struct table *table, const struct catalog *catalog, enum scope scope)
{
    const struct domain *wholes =
        catalog_units(catalog, scope == SCOPE_STEP_PART ? SCOPE_STEP : SCOPE_JOB);
    for (size_t i = 0; i < catalog->domain_count; i++) {
        const struct instances *instances = &catalog->domains[i]->instances;
        for (size_t j = 0; j < instances->count && catalog->domains[i]->scope == scope; j++) {
            const struct unit *unit = instances->items[j]->unit;
            if (unit == NULL || unit->instance == NULL)
                bind_one(table, wholes, scope, instances->items[j]);
        }
    }
}

static void give(const struct table *table, struct unit *unit, const pmValueSet *set,
                 struct reading reading)
{
    const struct metric *metric = reading.metric;
    readings_add(&unit->readings, reading);
    if (table->is_replay && reading.time_ns < unit->seen_ns)
        return;
    unit->seen_ns = reading.time_ns;
    if (metric->fact == FACT_NONE || (metric->fact == FACT_START && unit->record_id != NULL))
        return;
    if (metric->fact >= FIRST_FIGURE && unit->facts.numbers[metric->fact] == UNKNOWN)
        unit->facts_new |= UINT64_C(1) << metric->fact;
    int64_t cpu_before_ns = unit->facts.numbers[FACT_CPU];
    facts_take(&unit->facts, metric->fact,
               (struct datum){reading.value, set->valfmt, metric->description.type},
               unit->last_set == set);
    unit->last_set = set;
    stale_note(unit, metric->fact, reading.time_ns, cpu_before_ns);
    if (reading.time_ns == metric->fetched_ns)
        unit->facts_taken |= UINT64_C(1) << metric->fact;
    if (!unit_has_ended(unit) && unit->facts.numbers[FACT_END] != UNKNOWN)
        unit->end_seen_ns = reading.time_ns;
}

static void route_set(struct table *table, const struct catalog *catalog, const pmValueSet *set,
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
            struct unit *unit = reading.instance != NULL ? reading.instance->unit : NULL;
            if (unit != NULL && !unit->done)
                give(table, unit, set, reading);
            continue;
        }
        if (metric->scope != SCOPE_UNARCHIVED)
            readings_add(&table->context, reading);
        else if (values[i].inst != SINGULAR && values[i].inst != catalog->root_cgroup)
            continue;
        if (metric->fact != FACT_NONE)
            facts_take(&table->node, metric->fact,
                       (struct datum){&values[i], set->valfmt, metric->description.type}, false);
    }
}

/* At its end the agent takes back the figures that it cannot vouch for. */
static void review_figures(struct unit *unit, const struct catalog *catalog)
{
    if (unit->done || unit->readings.count == 0 || !unit_has_ended(unit))
        return;
    enum scope scope = unit->job == NULL ? SCOPE_JOB : SCOPE_STEP;
    for (const struct metric *metric = catalog->metrics; metric < catalog->metrics + catalog->count;
         metric++) {
        if (metric->scope != scope || metric->fact < FIRST_FIGURE || !metric_is_fresh(metric) ||
            !unit_is_final_at(unit, metric->fetched_ns))
            continue;
        unit->figures_are_final |= metric->fact == FACT_CPU;
        if ((unit->facts_taken & UINT64_C(1) << metric->fact) == 0 &&
            (unit->facts_taken & UINT64_C(1) << FACT_END) != 0)
            unit->facts.numbers[metric->fact] = UNKNOWN;
    }
}

void table_route(struct table *table, const struct sample *sample, struct spool *spool,
                 const char *host)
{
    static const enum fact of_node[] = {FACT_CPUS_IN_ROOT, FACT_CPUS_IN_HOST, FACT_ENERGY_SOURCE,
                                        FACT_ENERGY_WHOLE_NODE};
    for (enum scope scope = SCOPE_JOB; scope <= SCOPE_STEP_PART; scope++)
        bind_all(table, sample->catalog, scope);
    for (size_t i = 0; i < sample->count; i++) {
        const pmResult *result = sample->results[i];
        pmValueSet *const *sets = result->vset;
        for (int j = 0; j < result->numpmid; j++)
            route_set(table, sample->catalog, sets[j], result_time(result));
    }

    struct unit *job = NULL;
    TAILQ_FOREACH (job, &table->jobs, link) {
        for (size_t i = 0; i < COUNT_OF(of_node) && job->instance != NULL; i++)
            facts_copy(&job->facts, &table->node, of_node[i]);
        identity_settle(table, job, spool, host);
        for (struct unit *unit = job; unit != NULL; unit = unit_next(unit))
            review_figures(unit, sample->catalog);
    }
}

static bool let_go(const struct instances *instances, struct instance *instance, void *context)
{
    (void)instances;
    struct table *table = context;
    struct unit *unit = instance->unit;
    if (unit != NULL && unit->instance != instance) {
        unit->part_count--;
    } else if (unit != NULL) {
        unit->instance = NULL;
        table->nameless += unit->job == NULL && unit->record_id == NULL;
    }
    return false;
}

static bool keep_if_listed(const struct instances *instances, struct instance *instance,
                           void *context)
{
    const struct table *table = context;
    const struct unit *unit = instance->unit;
    if (instance->has_value)
        return true;
    /* An agent that is short of time leaves some instances without values. */
    if (!table->is_replay && unit != NULL && unit->instance == instance && !unit->done &&
        pmLookupInDom(instances->indom, instance->name) == instance->id)
        return true;
    return let_go(instances, instance, context);
}

/* Longer than an agent that still lists a unit is out of reach. */
#define REDATED_MEMORY_NS DAY

static bool is_needed(const struct unit *unit)
{
    return unit->instance != NULL || unit->part_count > 0 || !TAILQ_EMPTY(&unit->steps) ||
           unit_is_kept(unit);
}

static void tidy_units(struct table *table, struct units *units)
{
    for (struct unit *unit = TAILQ_FIRST(units), *next; unit != NULL; unit = next) {
        next = TAILQ_NEXT(unit, link);
        tidy_units(table, &unit->steps);
        readings_free(&unit->readings);
        unit->facts_taken = unit->facts_new = 0;
        unit->last_set = NULL;
        if (unit->done && (table->now_ns - unit->seen_ns > REDATED_MEMORY_NS ||
                           (unit->job != NULL && !unit_is_kept(unit->job))))
            unit->is_redated = false;
        if (!is_needed(unit))
            unit_free(&table->jobs, unit);
    }
}

static bool was_fetched(const struct catalog *catalog, const struct domain *domain)
{
    for (const struct metric *metric = catalog->metrics; metric < catalog->metrics + catalog->count;
         metric++) {
        if (metric->domain == domain && metric_is_fresh(metric) &&
            (domain->scope > SCOPE_STEP || metric->fact == FACT_START))
            return true;
    }
    return false;
}

void table_tidy(struct table *table, struct catalog *catalog, int64_t now_ns)
{
    table->now_ns = now_ns;
    for (size_t i = 0; i < catalog->domain_count; i++) {
        if (was_fetched(catalog, catalog->domains[i]))
            instances_prune(&catalog->domains[i]->instances, keep_if_listed, table);
    }
    for (size_t i = 0; i < catalog->count; i++)
        catalog->metrics[i].fetched_before_ns = catalog->metrics[i].fetched_ns;
    tidy_units(table, &table->jobs);
    table->context.count = 0;
}

void table_release(struct table *table, struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->domain_count; i++)
        instances_prune(&catalog->domains[i]->instances, let_go, table);
    tidy_units(table, &table->jobs);
}
