#include "jobs/model/billing.h"

#include "common/alloc.h"
#include "common/hostlist.h"
#include "common/scan.h"

#include <sys/param.h>

/* Slurm's database has GPUs only if AccountingStorageTRES names them. */
static bool scheduler_bills_gpus(struct attempt attempt)
{
    return run_list_maximum(attempt.scheduler_runs, FIELD_GPUS_ALLOCATED) != UNKNOWN ||
           run_list_maximum(attempt.scheduler_runs, FIELD_SHARDS_ALLOCATED) != UNKNOWN;
}

static unsigned attempt_flags(struct attempt attempt)
{
    unsigned flags = attempt_lacks_nodes(attempt.runs) ? FLAG_BIT(FLAG_MISSING_NODES) : 0;
    if (attempt.scheduler_runs.count == 0)
        return flags | FLAG_BIT(FLAG_BILLED_BY_NODES);
    if (attempt.runs.count == 0)
        flags |= FLAG_BIT(FLAG_UNMEASURED) | FLAG_BIT(FLAG_ENERGY_LACKING);
    if (scheduler_bills_gpus(attempt))
        flags |= FLAG_BIT(FLAG_GPUS_BILLED_BY_SCHEDULER);
    return flags | FLAG_BIT(FLAG_BILLED_BY_SCHEDULER);
}

void billing_visit_parts(const struct job *job, uint64_t serial, part_visitor visit, void *context)
{
    const struct run *first = job_first_run(job);
    struct run_part part;
    part.job = serial;
    for (struct attempt attempt = {0}; job_next_attempt(job, &attempt);) {
        unsigned flags = attempt_flags(attempt);
        for (size_t i = 0; i < attempt.runs.count + attempt.scheduler_runs.count; i++) {
            part.run = i < attempt.runs.count
                           ? attempt.runs.items[i]
                           : attempt.scheduler_runs.items[i - attempt.runs.count];
            part.flags =
                flags | run_flags(part.run) | (part.run == first ? FLAG_BIT(FLAG_STARTED) : 0);
            if (run_has_started(part.run))
                visit(&part, attempt, context);
        }
    }
}

/* By host */

static bool add_host(const char *name, void *hosts)
{
    name_list_add(hosts, name, strlen(name));
    return true;
}

/* A node may add its domain to the name that the scheduler has for it. */
static int compare_host(const void *name, const void *item)
{
    const char *host = run_text(*(struct run *const *)item, FIELD_HOST);
    const char *rest = host != NULL ? host : "";
    return scan_literal(&rest, name) && *rest == '.' ? 0
                                                     : strverscmp(name, host != NULL ? host : "");
}

static const struct run *find_host(struct run_list runs, const char *name)
{
    struct run *const *found =
        runs.count > 0 ? bsearch(name, runs.items, runs.count, sizeof(struct run *), compare_host)
                       : NULL;
    return found != NULL ? *found : NULL;
}

/* Sets each host's part of `total`. Both ends of each are rounded down, so that they add up. */
static void divide(int64_t total, struct run_list runs, enum field weight,
                   const struct name_list *hosts, int64_t *parts)
{
    int64_t all = 0;
    bool is_even = false;
    for (size_t i = 0; i < hosts->count && !is_even; i++) {
        const struct run *run = find_host(runs, hosts->names[i]);
        parts[i] = run != NULL ? run_number(run, weight) : UNKNOWN;
        is_even = parts[i] == UNKNOWN;
        all += parts[i];
    }
    is_even = is_even || all == 0;
    amount whole = is_even ? hosts->count : (uint64_t)all;
    amount before = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        amount after = before + (is_even ? 1 : (uint64_t)parts[i]);
        parts[i] = total == UNKNOWN
                       ? UNKNOWN
                       : (int64_t)((amount)total * after / whole - (amount)total * before / whole);
        before = after;
    }
}

void billing_visit_hosts(const struct run_part *part, struct attempt attempt,
                         void (*visit)(struct run *piece, const struct run_part *part,
                                       void *context),
                         void *context)
{
    static const enum field billed[][2] = {{FIELD_CPUS_ALLOCATED, FIELD_CPUS_ALLOCATED},
                                           {FIELD_TRES_BILLING, FIELD_CPUS_ALLOCATED},
                                           {FIELD_GPUS_ALLOCATED, FIELD_GPUS_ALLOCATED},
                                           {FIELD_SHARDS_ALLOCATED, FIELD_SHARDS_ALLOCATED}};
    struct run piece = run_view(part->run);
    struct name_list hosts = {0};
    if (hostlist_walk(run_text(part->run, FIELD_NODE_LIST), add_host, &hosts) != NULL)
        name_list_free(&hosts);
    if (hosts.count == 0) {
        visit(&piece, part, context);
        return;
    }
    int64_t *parts = alloc_zeroed(COUNT_OF(billed) * hosts.count, sizeof *parts);
    for (size_t i = 0; i < COUNT_OF(billed); i++)
        divide(run_number(part->run, billed[i][0]), attempt.runs, billed[i][1], &hosts,
               parts + i * hosts.count);
    struct run_part rest = {part->run, part->job, part->flags, part->period};
    for (size_t host = 0; host < hosts.count; host++) {
        const struct run *own = find_host(attempt.runs, hosts.names[host]);
        run_borrow_text(&piece, FIELD_HOST,
                        own != NULL ? run_text(own, FIELD_HOST) : hosts.names[host]);
        for (size_t i = 0; i < COUNT_OF(billed); i++)
            run_set_number(&piece, billed[i][0], parts[i * hosts.count + host]);
        visit(&piece, &rest, context);
        rest.flags &= ~FLAG_BIT(FLAG_STARTED);
    }
    free(parts);
    name_list_free(&hosts);
}

/* Disagreements */

const char *const disagreement_names[DISAGREEMENT_COUNT] = {
    [DISAGREE_UNRECORDED] = "unrecorded",
    [DISAGREE_UNKNOWN_JOB] = "unknown_job",
    [DISAGREE_NODES] = "nodes",
    [DISAGREE_CPUS] = "cpus",
    [DISAGREE_GPUS] = "gpus",
    [DISAGREE_TIME] = "time",
    [DISAGREE_ACCOUNT] = "account",
};

/* The scheduler's time includes the Prolog, and a node's the time that a killed job takes to end.
 */
static const double max_time_difference_s = 60;
static const double max_time_difference_share = 0.01;

static bool differs_in(struct attempt attempt, enum field field)
{
    int64_t on_nodes = 0;
    for (size_t i = 0; i < attempt.runs.count; i++) {
        if (!run_has(attempt.runs.items[i], field))
            return false;
        if (attempt_is_hosts_last(attempt.runs, i))
            on_nodes += run_number(attempt.runs.items[i], field);
    }
    int64_t billed = run_list_maximum(attempt.scheduler_runs, field);
    return billed != UNKNOWN && billed != on_nodes;
}

static unsigned compare_attempt(struct attempt attempt)
{
    if (!run_has(attempt_scheduler_run(attempt), FIELD_END))
        return 0;
    if (attempt.runs.count == 0)
        return attempt_is_unrecorded(attempt) ? 1U << DISAGREE_UNRECORDED : 0;
    double billed_s = attempt_elapsed_s(attempt);
    double difference_s =
        fabs(attempt_elapsed_s((struct attempt){.runs = attempt.runs}) - billed_s);
    bool has_all_nodes = !attempt_lacks_nodes(attempt.runs);
    return (unsigned)!has_all_nodes << DISAGREE_NODES |
           (unsigned)(has_all_nodes && differs_in(attempt, FIELD_CPUS_ALLOCATED)) << DISAGREE_CPUS |
           (unsigned)(has_all_nodes && differs_in(attempt, FIELD_GPUS_ALLOCATED)) << DISAGREE_GPUS |
           (unsigned)(difference_s > max_time_difference_s + max_time_difference_share * billed_s)
               << DISAGREE_TIME;
}

unsigned billing_disagreements(const struct job *job,
                               bool (*is_imported)(int64_t end_ns, void *context), void *context)
{
    unsigned found = (unsigned)job->has_other_account_on_nodes << DISAGREE_ACCOUNT;
    for (struct attempt attempt = {0}; job_next_attempt(job, &attempt);) {
        if (attempt.scheduler_runs.count > 0)
            found |= compare_attempt(attempt);
        else if (is_imported(run_list_extent(attempt.runs).until_ns, context))
            found |= 1U << DISAGREE_UNKNOWN_JOB;
    }
    return found;
}
