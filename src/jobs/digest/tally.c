#include "jobs/digest/tally.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/ledger/scan.h"
#include "jobs/model/advice/advice.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"

#include <pwd.h>
#include <sys/param.h>

/* Null if the owner has no name, and so no address. */
static const char *name_owner(struct tally *tally, const struct run *facts)
{
    if (run_has(facts, FIELD_USER) || !run_has(facts, FIELD_UID))
        return hash_intern(&tally->names, run_text(facts, FIELD_USER));
    const struct passwd *entry = getpwuid((uid_t)run_number(facts, FIELD_UID));
    return entry != NULL ? hash_intern(&tally->names, entry->pw_name) : NULL;
}

static const char *id_of_whole(struct tally *tally, const struct run *facts)
{
    const char *typed = run_typed_id(facts);
    size_t stem = member_id_stem(typed);
    char *id = alloc_checked(strndup(typed, stem > 0 ? stem : SIZE_MAX));
    const char *interned = hash_intern(&tally->names, id);
    free(id);
    return interned;
}

static struct tallied_job *find_or_add(struct tally *tally, struct tallied_job wanted)
{
    uint64_t hash = hash_number(hash_number(0, (uintptr_t)wanted.user), (uintptr_t)wanted.id);
    struct tallied_job *job = hash_first(&tally->index, hash);
    for (; job != NULL; job = hash_next(&job->link)) {
        if (job->user == wanted.user && job->id == wanted.id && job->ledger == wanted.ledger)
            return job;
    }
    job = alloc_zeroed(1, sizeof *job);
    *job = wanted;
    hash_add(&tally->index, &job->link, hash);
    tally->jobs =
        alloc_room(tally->jobs, &tally->capacity, tally->count + 1, sizeof(struct tallied_job *));
    return tally->jobs[tally->count++] = job;
}

static bool is_asked_for(const struct tally *tally, const struct run *facts)
{
    const struct options *options = tally->options;
    int64_t end_ns = run_number(facts, FIELD_END);
    return end_ns >= tally->period.since_ns && end_ns < tally->period.until_ns &&
           run_is_owned_by(facts, &options->users) &&
           run_is_among(facts, FIELD_ACCOUNT, &options->accounts) &&
           run_is_among(facts, FIELD_PARTITION, &options->partitions);
}

/*
 * A large job that runs well still leaves many hours idle, and so does one whose CPUs wait for its
 * GPUs. Neither gets advice, and neither owner should get mail.
 */
static bool find_avoidable_waste(const struct summary *summary, double hours[WASTE_COUNT])
{
    json_t *object = alloc_checked(json_pack("{s[]}", "advice"));
    advice_give(summary, object);
    bool has_any = false;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        hours[waste] =
            advice_is_on_waste(object, waste) ? fmax(waste_hours(&summary->sum, waste), 0) : 0;
        has_any |= hours[waste] > 0;
    }
    json_decref(object);
    return has_any;
}

static void count_job(const struct job *job, void *context)
{
    struct tally *tally = context;
    struct summary summary = summary_of(job, false);
    const struct run *facts = &summary.facts;
    double hours[WASTE_COUNT];
    if (!is_asked_for(tally, facts) || !find_avoidable_waste(&summary, hours))
        return;
    struct tallied_job wanted = {.user = name_owner(tally, facts),
                                 id_of_whole(tally, facts),
                                 job_first_run(job)->ledger,
                                 {INT64_MAX, 0}};
    if (wanted.user == NULL || sent_jobs_have(tally->sent, wanted.user, wanted.id))
        return;
    struct tallied_job *tallied = find_or_add(tally, wanted);
    tallied->extent = (struct period){MIN(tallied->extent.since_ns, run_start(facts)),
                                      MAX(tallied->extent.until_ns, run_until(facts))};
    const struct waste_thresholds *thresholds = &tally->options->min_wasted;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        tallied->hours[waste] += hours[waste];
        if (thresholds->is_set[waste])
            tallied->weight += hours[waste] / fmax(thresholds->hours[waste], 1e-9);
    }
}

static int compare_jobs(const void *left, const void *right)
{
    const struct tallied_job *one = *(struct tallied_job *const *)left;
    const struct tallied_job *other = *(struct tallied_job *const *)right;
    int order = strverscmp(one->user, other->user);
    if (order == 0)
        order = INDEX_ORDER(other->weight, one->weight);
    return order != 0 ? order : strverscmp(one->id, other->id);
}

bool tally_run(struct tally *tally)
{
    struct warnings warnings = {0};
    /* A job that ended as the period began did not run in it. */
    struct period period = {MAX(tally->period.since_ns - 1, 0), tally->period.until_ns};
    struct ledger_scan scan = {&tally->options->ledgers, period, NULL, count_job, tally, &warnings};
    if (!ledger_scan_list_days(&scan))
        return false;
    ledger_scan_run(&scan);
    if (tally->count > 1)
        qsort(tally->jobs, tally->count, sizeof(struct tallied_job *), compare_jobs);
    return warnings_print(&warnings);
}

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < tally->count; i++)
        json_decref(tally->jobs[i]->facts);
    free(tally->jobs);
    hash_free_with_items(&tally->index);
    hash_free_with_items(&tally->names);
}
