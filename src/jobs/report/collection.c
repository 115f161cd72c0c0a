#include "jobs/report/collection.h"

#include "common/clock.h"
#include "common/index.h"
#include "jobs/allocation.h"
#include "jobs/output/writer.h"
#include "jobs/report/fields.h"
#include "jobs/report/metrics.h"
#include "jobs/report/totals.h"

#include <sys/queue.h>

/* An archive that goes on for this long without a job has missed its end. */
#define LONGEST_SILENCE_NS (10 * MINUTE)

struct unit {
    enum tree tree;
    int instance;
    char *name;
    json_t *record;
    bool has[MAX_METRICS];
    int64_t start_ns;
    int64_t seen_ns; /* when its CPU time was last read, or failing that anything of it */
    bool has_cpu;
    size_t named_in_archive;
    TAILQ_ENTRY(unit) link;
};

TAILQ_HEAD(units, unit);

struct collection {
    char *host;
    struct units units[TREE_COUNT]; /* the newest first */
    size_t archives;
    void *by_instance;
    struct unit node;
    int64_t newest_ns;
};

struct collection *collection_new(void)
{
    struct collection *collection = alloc_zeroed(1, sizeof *collection);
    collection->node.record = object_new();
    for (enum tree tree = 0; tree < TREE_COUNT; tree++)
        TAILQ_INIT(&collection->units[tree]);
    return collection;
}

static void keep(void *unit)
{
    (void)unit;
}

void collection_free(struct collection *collection)
{
    tdestroy(collection->by_instance, keep);
    for (enum tree tree = 0; tree < TREE_COUNT; tree++) {
        while (!TAILQ_EMPTY(&collection->units[tree])) {
            struct unit *unit = TAILQ_FIRST(&collection->units[tree]);
            TAILQ_REMOVE(&collection->units[tree], unit, link);
            json_decref(unit->record);
            free(unit->name);
            free(unit);
        }
    }
    json_decref(collection->node.record);
    free(collection->host);
    free(collection);
}

void collection_begin(struct collection *collection, const char *host)
{
    if (collection->host == NULL)
        collection->host = alloc_string(host);
    collection->archives++;
}

static int compare_instances(const void *left, const void *right)
{
    const struct unit *one = left;
    const struct unit *other = right;
    return one->tree != other->tree ? INDEX_ORDER(one->tree, other->tree)
                                    : INDEX_ORDER(one->instance, other->instance);
}

static char *name_instance(const struct fetch_result *fetched, const pmDesc *descriptions,
                           size_t metric, int instance)
{
    const char *listed = fetch_result_instance_name(fetched, metric, instance);
    if (descriptions == NULL)
        return listed != NULL ? alloc_string(listed) : NULL;
    char *name = NULL;
    pmInDom indom = descriptions[metric].indom;
    bool found =
        pmNameInDom(indom, instance, &name) >= 0 || pmNameInDomArchive(indom, instance, &name) >= 0;
    return found ? name : NULL;
}

/* Archives in a folder need not agree on what an id stands for. */
static struct unit *find_unit(struct collection *collection, const struct fetch_result *fetched,
                              const pmDesc *descriptions, size_t metric, int instance)
{
    struct unit key;
    key.tree = metrics_tree(metric);
    key.instance = instance;
    if (key.tree == TREE_NODE)
        return &collection->node;
    struct unit *unit = index_find(&collection->by_instance, &key, compare_instances);
    if (unit != NULL && unit->named_in_archive == collection->archives)
        return unit;

    char *name = name_instance(fetched, descriptions, metric, instance);
    if (unit != NULL && unit->name != NULL && name != NULL && strcmp(unit->name, name) == 0 &&
        fetched->time_ns >= unit->start_ns) {
        free(name);
    } else {
        index_remove(&collection->by_instance, &key, compare_instances);
        unit = alloc_zeroed(1, sizeof *unit);
        *unit = (struct unit){key.tree,
                              instance,
                              name,
                              object_new(),
                              .start_ns = UNKNOWN,
                              .seen_ns = fetched->time_ns};
        TAILQ_INSERT_TAIL(&collection->units[key.tree], unit, link);
        index_add(&collection->by_instance, unit, compare_instances);
    }
    unit->named_in_archive = collection->archives;
    return unit;
}

void collection_add(struct collection *collection, const struct fetch_result *fetched,
                    const pmDesc *descriptions)
{
    if (fetched->time_ns > collection->newest_ns)
        collection->newest_ns = fetched->time_ns;
    for (size_t metric = 0; metric < metrics_count(); metric++) {
        for (size_t i = 0; i < fetch_result_count(fetched, metric); i++) {
            int instance = fetch_result_instance(fetched, metric, i);
            struct unit *unit = find_unit(collection, fetched, descriptions, metric, instance);
            if (unit->has[metric])
                continue;
            unit->has[metric] = metrics_store(metric, fetched, instance, unit->record);
            if (unit->start_ns < 0)
                unit->start_ns = facts_start_ns(unit->record);
            if (!unit->has_cpu && member_integer(unit->record, "cpu_ns") >= 0) {
                unit->has_cpu = true;
                unit->seen_ns = fetched->time_ns;
            }
        }
    }
}

bool collection_has_figures(const struct collection *collection)
{
    const struct unit *job = TAILQ_FIRST(&collection->units[TREE_JOB]);
    return job != NULL && job->has_cpu;
}

bool collection_has_origin(const struct collection *collection, const char *id,
                           struct period period, int64_t after_ns)
{
    const struct unit *job = NULL;
    TAILQ_FOREACH (job, &collection->units[TREE_JOB], link) {
        if (job->start_ns > after_ns && member_integer(job->record, "attempt") == 1 &&
            job->start_ns < period.until_ns && run_is_named(job->record, id))
            return true;
    }
    return false;
}

/* A stale cgroup's job is over, and when it ended is not known. */
static void set_state(const struct collection *collection, const struct unit *unit, bool cut_short)
{
    json_t *run = unit->record;
    bool ended = member_text(run, "end") != NULL;
    bool lost = !ended && (cut_short || member_is(run, "state", "ended") ||
                           member_is(run, "state", "stale") ||
                           collection->newest_ns - unit->seen_ns > LONGEST_SILENCE_NS);
    object_set_text(run, "state", ended || lost ? "ended" : "running");
    if (!ended)
        object_set_time(run, lost ? "end" : "time", unit->seen_ns);
    if (lost)
        json_object_set_new(run, "complete", json_false());
}

static void set_allocation(json_t *run, struct allocation allocation)
{
    json_object_del(run, "cpus_in_set");
    object_set_integer(run, "cpus_allocated", allocation.cpus);
    object_set_text(run, "cpus_source", allocation_source_name(allocation));
}

/* What follows the job's name and `separator` in a part's name; null if it is not this job's. */
static const char *part_name(const struct unit *job, const struct unit *part, const char *separator)
{
    size_t length = strlen(job->name);
    if (part->name == NULL || strncmp(part->name, job->name, length) != 0 ||
        strncmp(part->name + length, separator, strlen(separator)) != 0 ||
        part->seen_ns < job->start_ns ||
        (!facts_is_running(job->record) && part->start_ns > facts_until_ns(job->record) + SECOND))
        return NULL;
    return part->name + length + strlen(separator);
}

static int compare_gpus(const json_t *left, const json_t *right)
{
    return member_compare(left, right, "gpu");
}

static void add_gpus(const struct collection *collection, const struct unit *job)
{
    json_t *gpus = array_new();
    json_t *names = object_new();
    const struct unit *unit = NULL;
    TAILQ_FOREACH (unit, &collection->units[TREE_GPU], link) {
        const char *name = part_name(job, unit, "::");
        if (name == NULL || json_object_get(names, name) != NULL)
            continue;
        json_object_set_new(names, name, json_true());
        object_set_text(unit->record, "gpu", name);
        json_array_append(gpus, unit->record);
    }
    json_decref(names);
    array_sort(gpus, compare_gpus);
    if (json_array_size(gpus) > 0 && member_integer(job->record, "gpus_allocated") < 0)
        object_set_integer(job->record, "gpus_allocated", (int64_t)json_array_size(gpus));
    totals_set_sum(job->record, gpus, "gpu_busy_ns");
    totals_set_sum(job->record, gpus, "gpu_measured_ns");
    member_copy(job->record, array_highest(gpus, "gpu_memory_peak_bytes"), "gpu_memory_peak_bytes");
    json_object_set_new(job->record, "gpus", gpus);
}

static void add_steps(const struct collection *collection, const struct unit *job,
                      struct allocation allocation, struct runs *runs)
{
    static const char *const inherited[] = {"cluster", "host", "job", "attempt", "uid"};
    const struct unit *unit = NULL;
    TAILQ_FOREACH (unit, &collection->units[TREE_STEP], link) {
        const char *name = part_name(job, unit, ".");
        json_t *run = unit->record;
        if (name == NULL || member_text(run, "type") != NULL)
            continue;
        const char *id = member_text(run, "step");
        const char *dot = id != NULL ? strrchr(id, '.') : NULL;
        object_set_text(run, "step", dot != NULL ? dot + 1 : name);
        object_set_text(run, "type", "step");
        for (size_t i = 0; i < COUNT_OF(inherited); i++)
            member_copy(run, job->record, inherited[i]);
        set_state(collection, unit, !facts_is_running(job->record));
        set_allocation(run, allocation_of_step(allocation, member_integer(run, "cpus_in_set")));
        runs_add(runs, run);
    }
}

static void finish_job(const struct collection *collection, const struct unit *job,
                       struct runs *runs)
{
    const json_t *node = collection->node.record;
    json_t *run = job->record;
    object_set_text(run, "type", "job");
    object_set_text(run, "host", collection->host);
    member_copy(run, node, "host");
    object_set_text(run, "instance", job->name);
    set_state(collection, job, false);
    int64_t node_cpus = member_integer(node, "root_cpus");
    struct allocation allocation =
        allocation_of_job(member_integer(run, "cpus_allocated"), member_integer(run, "cpus_in_set"),
                          node_cpus > 0 ? node_cpus : member_integer(node, "cpus"));
    set_allocation(run, allocation);
    if (member_integer(run, "energy_uj") >= 0) {
        member_copy(run, node, "energy_source");
        member_copy(run, node, "energy_whole_node");
    }
    add_gpus(collection, job);
    runs_add(runs, run);
    add_steps(collection, job, allocation, runs);
}

void collection_finish(struct collection *collection, const char *id, struct runs *runs)
{
    const struct unit *job = NULL;
    TAILQ_FOREACH (job, &collection->units[TREE_JOB], link) {
        if (job->name == NULL)
            continue;
        if (member_text(job->record, "job") == NULL)
            json_object_set_new(job->record, "job",
                                json_stringn(job->name, strcspn(job->name, "#")));
        if (run_is_named(job->record, id))
            finish_job(collection, job, runs);
    }
}
