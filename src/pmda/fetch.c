#include "pmda/fetch.h"

#include "common/tally.h"
#include "pmda/metric.h"
#include "tracker/tracker.h"

enum { CHUNK_BYTES = 64 * 1024 };

static void *new_chunk(size_t size)
{
    return alloc_resized(NULL, size, 1);
}

void fetcher_init(struct fetcher *fetcher, struct registry *registry)
{
    *fetcher = (struct fetcher){.refresh = {.registry = registry}};
    processes_init(&fetcher->refresh.processes, registry->tracker->config->root);
    obstack_specify_allocation(&fetcher->memory, CHUNK_BYTES, 0, new_chunk, free);
}

void fetcher_free(struct fetcher *fetcher)
{
    obstack_free(&fetcher->memory, NULL);
    refresh_free(&fetcher->refresh);
    text_free(&fetcher->scratch);
}

static void *allocate(struct fetcher *fetcher, size_t size)
{
    return obstack_alloc(&fetcher->memory, (int)size);
}

static void pack(struct fetcher *fetcher, int type, const pmAtomValue *atom, pmValue *value)
{
    if (type == PM_TYPE_U32) {
        value->value.lval = atom->l;
        return;
    }
    const void *bytes = type == PM_TYPE_STRING ? (const void *)atom->cp : atom;
    size_t length = type == PM_TYPE_STRING ? strlen(atom->cp) + 1 : sizeof(uint64_t);
    pmValueBlock *block = allocate(fetcher, sizeof *block + length);
    block->vtype = (unsigned int)type & 0xffU;
    block->vlen = (unsigned int)(PM_VAL_HDR_SIZE + length) & 0xffffffU;
    memcpy((char *)block + PM_VAL_HDR_SIZE, bytes, length);
    value->value.pval = block;
}

static void add_value(struct fetcher *fetcher, const struct metric *metric,
                      const struct instance *instance, pmValueSet *set)
{
    struct query query = {fetcher->refresh.registry->tracker, instance, metric->argument,
                          &fetcher->scratch};
    pmAtomValue atom;
    text_truncate(&fetcher->scratch, 0);
    if (!metric->get(&query, &atom))
        return;
    pmValue *value = (pmValue *)(void *)((char *)set + offsetof(pmValueSet, vlist)) + set->numval++;
    value->inst = instance != NULL ? instance->id : (int)PM_IN_NULL;
    pack(fetcher, metric->kind->type, &atom, value);
}

static pmValueSet *value_set(struct fetcher *fetcher, pmID pmid, int64_t now_ns)
{
    const struct metric *metric = metric_find(pmid);
    uint32_t serial = metric != NULL ? metric_serial(pmID_cluster(pmid), metric) : SERIAL_NONE;
    const struct instances *chosen =
        serial != SERIAL_NONE ? &fetcher->refresh.chosen[serial] : NULL;
    pmValueSet *set =
        allocate(fetcher, sizeof *set + (chosen != NULL ? chosen->count : 0) * sizeof(pmValue));
    set->pmid = pmid;
    set->numval = metric != NULL ? 0 : PM_ERR_PMID;
    set->valfmt = metric == NULL || metric->kind->type == PM_TYPE_U32 ? PM_VAL_INSITU : PM_VAL_SPTR;

    if (metric != NULL && chosen == NULL)
        add_value(fetcher, metric, NULL, set);
    for (size_t i = 0; chosen != NULL && i < chosen->count; i++) {
        if (refresh_has_values(&fetcher->refresh, chosen->items[i])) {
            chosen->items[i]->fetched_ns = now_ns;
            add_value(fetcher, metric, chosen->items[i], set);
        }
    }
    return set;
}

pmdaResult *fetch_values(struct fetcher *fetcher, size_t count, const pmID *pmids,
                         const pmProfile *profile)
{
    int64_t start_ns = clock_monotonic();
    refresh_begin(&fetcher->refresh, true);
    for (size_t i = 0; i < count; i++) {
        const struct metric *metric = metric_find(pmids[i]);
        uint32_t serial =
            metric != NULL ? metric_serial(pmID_cluster(pmids[i]), metric) : SERIAL_NONE;
        if (serial != SERIAL_NONE)
            refresh_want(&fetcher->refresh, serial, metric->needs);
        else if (metric != NULL)
            fetcher->refresh.totals_needs |= metric->needs;
    }
    refresh_run(&fetcher->refresh, profile);

    /* The timestamp carries flags to pmcd, and we have none to raise. */
    pmdaResult *result = allocate(fetcher, sizeof *result + count * sizeof(pmValueSet *));
    memset(result, 0, sizeof *result);
    result->numpmid = (int)count;
    pmValueSet **sets = (pmValueSet **)(void *)((char *)result + offsetof(pmdaResult, vset));
    int64_t read_ns = clock_monotonic();
    for (size_t i = 0; i < count; i++)
        sets[i] = value_set(fetcher, pmids[i], read_ns);
    /* A large result takes as long again to send. Not sooner, or its values could disagree. */
    if (clock_monotonic() - read_ns > MILLISECOND / 2)
        tracker_handle_events(fetcher->refresh.registry->tracker);

    stats_add(STATS_FETCHES, 1);
    stats_add(STATS_FETCH_NS, (uint64_t)(clock_monotonic() - start_ns));
    return result;
}

void fetch_release(struct fetcher *fetcher, pmdaResult *result)
{
    obstack_free(&fetcher->memory, result);
}
