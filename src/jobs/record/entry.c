#include "jobs/record/entry.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/allocation.h"
#include "jobs/ledger/layout.h"
#include "jobs/output/writer.h"

const char *entry_step_id(const struct facts *job, const struct facts *step)
{
    const char *id = step->texts[FACT_ID];
    bool prefixed = scan_literal(&id, job->texts[FACT_ID]) && scan_literal(&id, ".");
    return prefixed ? id : step->texts[FACT_ID];
}

char *entry_record_id(const char *host, const struct facts *job, const struct facts *step)
{
    return ledger_record_id(host, job->texts[FACT_ID],
                            step != NULL ? entry_step_id(job, step) : NULL,
                            (step != NULL ? step : job)->numbers[FACT_START]);
}

/* Frees `id`. */
static json_t *begin(char *id, const char *type, const char *cluster, const char *host)
{
    json_t *record = object_new();
    object_set_integer(record, "version", LEDGER_VERSION);
    object_set_text(record, "record_id", id);
    object_set_text(record, "type", type);
    object_set_text(record, "cluster", cluster);
    object_set_text(record, "host", host);
    free(id);
    return record;
}

static void add(json_t *record, const struct facts *facts, enum fact fact)
{
    if (fact < TEXT_FACT_COUNT)
        object_set_text(record, facts_name(fact), facts->texts[fact]);
    else
        object_set_integer(record, facts_name(fact), facts->numbers[fact]);
}

static void add_flag(json_t *record, const struct facts *facts, enum fact fact)
{
    if (facts->numbers[fact] != UNKNOWN)
        json_object_set_new(record, facts_name(fact), json_boolean(facts->numbers[fact] != 0));
}

static int64_t either(const struct facts *facts, enum fact first, enum fact second)
{
    return facts->numbers[facts->numbers[first] != UNKNOWN ? first : second];
}

static void add_identity(json_t *record, const struct facts *job, const struct facts *step)
{
    static const enum fact of_job[] = {FACT_ATTEMPT,  FACT_ARRAY, FACT_NAME,    FACT_NODES,
                                       FACT_UID,      FACT_USER,  FACT_ACCOUNT, FACT_ACCOUNT_SOURCE,
                                       FACT_PARTITION};
    if (step == NULL)
        add(record, job, FACT_SCHEDULER);
    object_set_text(record, "job", job->texts[FACT_ID]);
    if (step == NULL) {
        for (size_t i = 0; i < COUNT_OF(of_job); i++)
            add(record, job, of_job[i]);
        return;
    }
    object_set_text(record, "step", entry_step_id(job, step));
    add(record, job, FACT_ATTEMPT);
    add(record, job->numbers[FACT_UID] != UNKNOWN ? job : step, FACT_UID);
    add(record, job->texts[FACT_USER] != NULL ? job : step, FACT_USER);
}

static void add_allocation(json_t *record, const struct facts *job, const struct facts *step)
{
    struct allocation allocation =
        allocation_of_job(job->numbers[FACT_CPUS_GIVEN], job->numbers[FACT_CPUS_IN_SET],
                          either(job, FACT_CPUS_IN_ROOT, FACT_CPUS_IN_HOST));
    if (step != NULL)
        allocation = allocation_of_step(allocation, step->numbers[FACT_CPUS_IN_SET]);
    object_set_integer(record, "cpus_allocated", allocation.cpus);
    object_set_text(record, "cpus_source", allocation_source_name(allocation));
    if (step == NULL)
        object_set_integer(record, "gpus_allocated",
                           either(job, FACT_GPUS_GIVEN, FACT_GPUS_LISTED));
}

json_t *entry_of_unit(const struct entry_input *entry)
{
    const struct facts *job = entry->job;
    const struct facts *own = entry->step != NULL ? entry->step : job;
    json_t *record =
        begin(entry_record_id(entry->host, job, entry->step), entry->step != NULL ? "step" : "job",
              entry->cluster != NULL ? entry->cluster : job->texts[FACT_CLUSTER], entry->host);
    add_identity(record, job, entry->step);

    int64_t start_ns = own->numbers[FACT_START];
    object_set_time(record, "start", start_ns);
    if (entry->end_reason != NULL) {
        /* The clock may have been set back in between. */
        object_set_time(record, "end", entry->end_ns > start_ns ? entry->end_ns : start_ns);
        json_object_set_new(record, "complete",
                            json_boolean(strcmp(entry->end_reason, "ended") == 0));
        object_set_text(record, "end_reason", entry->end_reason);
    }
    add(record, own, FACT_EXIT_CODE);
    add(record, own, FACT_EXIT_SIGNAL);
    add_allocation(record, job, entry->step);
    for (enum fact fact = FIRST_FIGURE; fact < FACT_COUNT; fact++)
        add(record, own, fact);
    if (own->numbers[FACT_ENERGY] != UNKNOWN) {
        add(record, own, FACT_ENERGY_SOURCE);
        add_flag(record, own, FACT_ENERGY_ESTIMATE);
        add_flag(record, own, FACT_ENERGY_WHOLE_NODE);
    }
    object_set_text(record, "archive", entry->archive);
    return record;
}

json_t *entry_of_mark(const char *cluster, const char *host, const char *kind, int64_t start_ns,
                      int64_t end_ns)
{
    json_t *record = begin(ledger_record_id(host, kind, NULL, start_ns), "mark", cluster, host);
    object_set_time(record, "start", start_ns);
    object_set_time(record, "end", end_ns);
    object_set_text(record, "mark", kind);
    return record;
}
