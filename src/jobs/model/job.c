#include "jobs/model/job.h"

#include "common/alloc.h"
#include "common/hostlist.h"
#include "common/index.h"
#include "jobs/model/outcome.h"

#include <sys/param.h>

/* munge refuses a host whose clock is further out than this, so Slurm cannot start a job there. */
#define MAX_CLOCK_SKEW_NS (5 * MINUTE)

static int compare_numbers(const struct run *one, const struct run *other, enum field field)
{
    return INDEX_ORDER(run_number(one, field), run_number(other, field));
}

/* Below 0 if they do not meet: then by how far. */
static int64_t overlap_ns(const struct run *run, struct period period)
{
    return MIN(run_until(run), period.until_ns) - MAX(run_start(run), period.since_ns);
}

/* Copies */

static int compare_record_ids(const struct run *one, const struct run *other)
{
    return one->type != other->type
               ? INDEX_ORDER(one->type, other->type)
               : strcmp(run_text(one, FIELD_RECORD_ID), run_text(other, FIELD_RECORD_ID));
}

/*
 * Copies differ if one was made from a checkpoint, and the other later from pmlogger's archives.
 * Every field takes part, so that the choice does not depend on the order of reading.
 */
static int compare_copies(const struct run *one, const struct run *other)
{
    int order = compare_record_ids(one, other);
    if (order == 0)
        order = INDEX_ORDER(other->is_recorded, one->is_recorded);
    if (order == 0)
        order = (run_number(one, FIELD_COMPLETE) == 0) - (run_number(other, FIELD_COMPLETE) == 0);
    if (order == 0)
        order = INDEX_ORDER(run_until(other), run_until(one));
    if (order == 0)
        order = -compare_numbers(one, other, FIELD_CPU);
    for (enum field field = 0; order == 0 && field < FIELD_COUNT; field++)
        order = (field_is_text(field) ? run_compare_text : compare_numbers)(other, one, field);
    return order != 0 ? order : INDEX_ORDER(one->ledger, other->ledger);
}

/* Two clusters can have hosts of one name, and so records with one id. */
static struct run *find_copy(struct run_list kept, const struct run *run)
{
    for (size_t i = kept.count; i-- > 0 && compare_record_ids(kept.items[i], run) == 0;) {
        if (run_may_agree(kept.items[i], run, FIELD_CLUSTER))
            return kept.items[i];
    }
    return NULL;
}

void job_drop_copies(struct run_list *runs)
{
    if (runs->count < 2)
        return;
    for (size_t i = 0; i < runs->count; i++)
        run_ensure_record_id(runs->items[i]);
    run_list_sort(*runs, compare_copies);
    struct run_list kept = {runs->items};
    for (size_t i = 0; i < runs->count; i++) {
        struct run *copy = runs->items[i];
        struct run *better = find_copy(kept, copy);
        if (better == NULL) {
            kept.items[kept.count++] = copy;
            continue;
        }
        run_take_details(better, copy);
        run_free(copy);
    }
    runs->count = kept.count;
}

/* Which runs are one job */

/* How long after a run's end another can start and be of its job, if their owner is the same. */
static int64_t max_pause_ns(int64_t earlier_attempt, int64_t later_attempt)
{
    if (earlier_attempt <= 0 || later_attempt <= 0)
        return 7 * DAY;
    return later_attempt > earlier_attempt ? MAX_REQUEUE_NS : DAY;
}

int64_t job_earliest_end(const struct run *first)
{
    /* A requeue counts as a new submission, however long the job then waits. */
    if (run_has(first, FIELD_SUBMIT))
        return MIN(run_number(first, FIELD_SUBMIT), run_start(first)) - DAY;
    int64_t attempt = run_number(first, FIELD_ATTEMPT);
    return run_start(first) - MAX(max_pause_ns(UNKNOWN, attempt), max_pause_ns(1, attempt));
}

/* A job while its runs are being found. */
struct candidate {
    struct run *first;
    const struct run *last; /* to end */
    const char *cluster;
    int64_t uid;
    int64_t attempt; /* the highest that any has */
};

static bool belongs(const struct run *run, const struct candidate *job)
{
    const char *cluster = run_text(run, FIELD_CLUSTER);
    bool is_same_cluster = cluster != NULL && job->cluster != NULL
                               ? cluster == job->cluster || strcmp(cluster, job->cluster) == 0
                               : run->ledger == job->first->ledger;
    int64_t uid = run_number(run, FIELD_UID);
    int64_t pause_ns = run_start(run) - run_until(job->last);
    if (run_has(run, FIELD_SUBMIT))
        return is_same_cluster && (uid == job->uid || uid == UNKNOWN || job->uid == UNKNOWN) &&
               run_until(job->last) >= job_earliest_end(run);
    if (uid == UNKNOWN || job->uid == UNKNOWN)
        return is_same_cluster && pause_ns <= DAY;
    return is_same_cluster && uid == job->uid &&
           pause_ns <= max_pause_ns(job->attempt, run_number(run, FIELD_ATTEMPT));
}

static bool is_on_its_nodes(const struct run *run, const struct run *scheduled)
{
    return run->ledger == scheduled->ledger && run_has(run, FIELD_HOST) &&
           hostlist_position(run_text(scheduled, FIELD_NODE_LIST), run_text(run, FIELD_HOST),
                             &(size_t){0});
}

/* A node can be wrong about the owner or the cluster, and its run must not be billed again. */
static void learn_from_scheduler(struct run_list runs, const struct run *scheduled)
{
    struct period life = {run_start(scheduled), run_until(scheduled)};
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = runs.items[i];
        if (run->type != RUN_JOB || overlap_ns(run, life) < -MAX_CLOCK_SKEW_NS)
            continue;
        if (!run_may_agree(run, scheduled, FIELD_CLUSTER) && is_on_its_nodes(run, scheduled))
            run_copy_field(run, scheduled, FIELD_CLUSTER);
        if (!run_may_agree(run, scheduled, FIELD_UID) &&
            run_may_agree(run, scheduled, FIELD_CLUSTER) && is_on_its_nodes(run, scheduled))
            run_copy_field(run, scheduled, FIELD_UID);
    }
}

/* A run takes the owner of the next that starts during it, so a requeue is joined either way. */
static void learn_owners(struct run_list runs)
{
    uint32_t last_ledger = 0;
    for (size_t i = 0; i < runs.count; i++)
        last_ledger = MAX(last_ledger, runs.items[i]->ledger);
    const struct run **next_owned = alloc_zeroed(last_ledger + (size_t)1, sizeof(struct run *));
    for (size_t i = runs.count; i-- > 0;) {
        struct run *run = runs.items[i];
        const struct run *next = next_owned[run->ledger];
        if (run_has(run, FIELD_UID))
            next_owned[run->ledger] = run;
        else if (next != NULL && run_start(next) <= run_until(run))
            run_copy_field(run, next, FIELD_UID);
    }
    free(next_owned);
}

static int compare_starts(const struct run *one, const struct run *other)
{
    int order = compare_numbers(one, other, FIELD_START);
    if (order == 0)
        order = run_compare_text(one, other, FIELD_HOST);
    return order != 0 ? order : run_compare_text(one, other, FIELD_RECORD_ID);
}

static int compare_jobs(const struct run *one, const struct run *other)
{
    int order = INDEX_ORDER(one->job, other->job);
    return order != 0 ? order : compare_starts(one, other);
}

void job_split(struct run_list runs)
{
    if (runs.count < 2)
        return;
    run_list_sort(runs, compare_starts);
    for (size_t i = 0; i < runs.count; i++) {
        if (run_is_schedulers(runs.items[i]) && run_has_started(runs.items[i]))
            learn_from_scheduler(runs, runs.items[i]);
    }
    learn_owners(runs);
    struct candidate *jobs = alloc_resized(NULL, runs.count, sizeof *jobs);
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = runs.items[i];
        size_t after = count;
        while (after > 0 && !belongs(run, &jobs[after - 1]))
            after--;
        if (after == 0) {
            jobs[count] = (struct candidate){run, run, .uid = UNKNOWN};
            after = ++count;
        }
        struct candidate *job = &jobs[after - 1];
        job->last = run_until(run) >= run_until(job->last) ? run : job->last;
        job->cluster = job->cluster != NULL ? job->cluster : run_text(run, FIELD_CLUSTER);
        job->uid = job->uid != UNKNOWN ? job->uid : run_number(run, FIELD_UID);
        job->attempt = MAX(job->attempt, run_number(run, FIELD_ATTEMPT));
        run->job = after - 1;
    }
    free(jobs);
    if (count > 1)
        run_list_sort(runs, compare_jobs);
}

struct run_list job_runs_at(struct run_list runs, size_t position)
{
    size_t first = position;
    size_t end = position + 1;
    while (first > 0 && runs.items[first - 1]->job == runs.items[position]->job)
        first--;
    while (end < runs.count && runs.items[end]->job == runs.items[position]->job)
        end++;
    return (struct run_list){runs.items + first, end - first};
}

struct run_list job_runs_with(struct run_list runs, const struct run *known)
{
    job_split(runs);
    size_t position = 0;
    while (runs.items[position] != known)
        position++;
    return job_runs_at(runs, position);
}

/* Attempts */

static int compare_attempts(const struct run *one, const struct run *other)
{
    return INDEX_ORDER(one->attempt, other->attempt);
}

static int compare_in_job(const struct run *one, const struct run *other)
{
    int order = compare_attempts(one, other);
    if (order == 0)
        order = run_compare_text(one, other, FIELD_STEP);
    if (order == 0)
        order = run_compare_text(one, other, FIELD_HOST);
    return order != 0 ? order : compare_starts(one, other);
}

/*
 * A run with no attempt takes the one that it overlaps most, since clocks differ and a requeue can
 * follow at once. The runs are sorted by attempt, so those with none come first.
 */
static void match_known_attempts(struct run_list runs)
{
    struct run_list unnumbered = run_list_group(runs, 0, compare_attempts);
    int64_t *longest_ns = alloc_zeroed(unnumbered.count, sizeof *longest_ns);
    for (size_t first = unnumbered.count; first < runs.count;) {
        struct run_list attempt = run_list_group(runs, first, compare_attempts);
        struct period extent = run_list_extent(attempt);
        for (size_t i = 0; i < unnumbered.count; i++) {
            struct run *run = unnumbered.items[i];
            int64_t shared_ns = overlap_ns(run, extent);
            if (shared_ns > longest_ns[i] ||
                (shared_ns == 0 && run->attempt == UNKNOWN && run_start(run) == run_until(run))) {
                run->attempt = attempt.items[0]->attempt;
                longest_ns[i] = shared_ns;
            }
        }
        first += attempt.count;
    }
    free(longest_ns);
}

/* The attempt that is being followed through time. */
struct progress {
    int64_t attempt;
    int64_t until_ns;
    void *hosts; /* an index of its runs */
    int64_t host_count;
};

static int compare_hosts(const void *one, const void *other)
{
    return run_compare_text(one, other, FIELD_HOST);
}

static void keep_run(void *run)
{
    (void)run;
}

/* A node whose turn came late starts no new attempt: the job still lacked it. */
static bool continues(const struct progress *progress, const struct run *run)
{
    if (progress->host_count == 0)
        return false;
    return run_start(run) < progress->until_ns ||
           (progress->host_count < run_number(run, FIELD_NODES) &&
            index_find(&progress->hosts, run, compare_hosts) == NULL);
}

/* Where the scheduler has not said, a run that starts after all before it is a new attempt. */
static void count_attempts(struct run_list runs)
{
    struct progress progress = {0};
    run_list_sort(runs, compare_starts);
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = runs.items[i];
        if (run->attempt == UNKNOWN)
            run->attempt = progress.attempt + (continues(&progress, run) ? 0 : 1);
        if (run->attempt != progress.attempt) {
            tdestroy(progress.hosts, keep_run);
            progress = (struct progress){run->attempt};
        }
        progress.until_ns = MAX(progress.until_ns, run_until(run));
        progress.host_count += index_find(&progress.hosts, run, compare_hosts) == NULL;
        index_add(&progress.hosts, run, compare_hosts);
    }
    tdestroy(progress.hosts, keep_run);
}

static int64_t told_attempt(const struct run *run)
{
    return run_number(run, FIELD_ATTEMPT) > 0 ? run_number(run, FIELD_ATTEMPT) : UNKNOWN;
}

static void number_attempts(struct run_list runs)
{
    if (runs.count == 1)
        runs.items[0]->attempt = MAX(told_attempt(runs.items[0]), 1);
    if (runs.count < 2)
        return;
    for (size_t i = 0; i < runs.count; i++)
        runs.items[i]->attempt = told_attempt(runs.items[i]);
    run_list_sort(runs, compare_in_job);
    if (runs.items[0]->attempt != UNKNOWN)
        return;
    match_known_attempts(runs);
    count_attempts(runs);
    run_list_sort(runs, compare_in_job);
}

/*
 * An attempt while the scheduler's records and the nodes' are being matched. Until they are
 * numbered, each run's `attempt` is the position of its slot.
 */
struct slot {
    struct period extent;
    int64_t told;            /* by the run that overlaps it most, or UNKNOWN */
    int64_t best_overlap_ns; /* of that run */
    int64_t number;
};

/* Returns how many slots there are. */
static size_t make_slots(struct run_list scheduled, struct slot *slots)
{
    size_t count = 0;
    for (size_t i = 0; i < scheduled.count; i++) {
        struct run *run = scheduled.items[i];
        if (i == 0 ||
            (run_has_started(run) && run_number(scheduled.items[i - 1], FIELD_RESIZED) <= 0))
            slots[count++] = (struct slot){{run_start(run), run_until(run)}, UNKNOWN, INT64_MIN};
        else if (run_has_started(run))
            slots[count - 1].extent.until_ns = run_until(run);
        run->attempt = (int64_t)count - 1;
    }
    return count;
}

static size_t nearest_slot(const struct run *run, const struct slot *slots, size_t count)
{
    size_t nearest = 0;
    for (size_t i = 1; i < count; i++) {
        if (overlap_ns(run, slots[i].extent) > overlap_ns(run, slots[nearest].extent))
            nearest = i;
    }
    return nearest;
}

/* A run that is merely near is of another attempt, if it is told so. */
static bool fits_slot(const struct run *run, const struct slot *slot)
{
    int64_t shared_ns = overlap_ns(run, slot->extent);
    return shared_ns > 0 || (shared_ns >= -MAX_CLOCK_SKEW_NS &&
                             (told_attempt(run) == slot->told || told_attempt(run) == UNKNOWN ||
                              slot->told == UNKNOWN));
}

/* Gives a slot of its own to each of the nodes' attempts that the scheduler has no record of. */
static size_t fill_slots(struct run_list runs, struct slot *slots, size_t scheduled_count)
{
    for (size_t i = 0; i < runs.count; i++) {
        struct slot *slot = &slots[nearest_slot(runs.items[i], slots, scheduled_count)];
        int64_t shared_ns = overlap_ns(runs.items[i], slot->extent);
        if (told_attempt(runs.items[i]) != UNKNOWN &&
            shared_ns > MAX(slot->best_overlap_ns, -MAX_CLOCK_SKEW_NS))
            *slot = (struct slot){slot->extent, told_attempt(runs.items[i]), shared_ns};
    }
    size_t count = scheduled_count;
    int64_t unmatched = UNKNOWN;
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = runs.items[i];
        size_t position = nearest_slot(run, slots, scheduled_count);
        if (!fits_slot(run, &slots[position])) {
            if (run->attempt != unmatched)
                slots[count++] = (struct slot){{run_start(run), run_until(run)}, told_attempt(run)};
            unmatched = run->attempt;
            position = count - 1;
        }
        run->attempt = (int64_t)position;
    }
    return count;
}

/* In the order of their starts, and with the nodes' numbers as far as those keep that order. */
static void number_slots(struct slot *slots, size_t count)
{
    for (int64_t previous = 0;;) {
        struct slot *next = NULL;
        for (struct slot *slot = slots; slot < slots + count; slot++) {
            if (slot->number == 0 &&
                (next == NULL || slot->extent.since_ns < next->extent.since_ns))
                next = slot;
        }
        if (next == NULL)
            return;
        previous = next->number = MAX(previous + 1, next->told);
    }
}

static void take_numbers(struct run_list runs, const struct slot *slots)
{
    for (size_t i = 0; i < runs.count; i++)
        runs.items[i]->attempt = slots[runs.items[i]->attempt].number;
    run_list_sort(runs, compare_in_job);
}

/* sacct before 24.11 does not number attempts, so they are matched by time. */
static void match_scheduler_runs(const struct job *job)
{
    struct slot *slots =
        alloc_resized(NULL, job->scheduler_runs.count + job->runs.count, sizeof *slots);
    number_slots(slots, fill_slots(job->runs, slots, make_slots(job->scheduler_runs, slots)));
    take_numbers(job->scheduler_runs, slots);
    take_numbers(job->runs, slots);
    free(slots);
}

static struct run_list of_attempt(struct run_list runs, size_t from, int64_t number)
{
    while (from < runs.count && runs.items[from]->attempt < number)
        from++;
    if (from < runs.count && runs.items[from]->attempt == number)
        return run_list_group(runs, from, compare_attempts);
    return (struct run_list){runs.count > 0 ? runs.items + from : NULL};
}

static size_t position_after(struct run_list all, struct run_list part)
{
    return part.items != NULL ? (size_t)(part.items - all.items) + part.count : 0;
}

static int64_t attempt_at(struct run_list runs, size_t position, int64_t otherwise)
{
    return position < runs.count ? runs.items[position]->attempt : otherwise;
}

bool job_next_attempt(const struct job *job, struct attempt *attempt)
{
    size_t run = position_after(job->runs, attempt->runs);
    size_t scheduled = position_after(job->scheduler_runs, attempt->scheduler_runs);
    int64_t number = MIN(attempt_at(job->runs, run, INT64_MAX),
                         attempt_at(job->scheduler_runs, scheduled, INT64_MAX));
    if (number != INT64_MAX)
        *attempt = (struct attempt){number, of_attempt(job->runs, run, number),
                                    of_attempt(job->scheduler_runs, scheduled, number)};
    return number != INT64_MAX;
}

struct attempt job_last_attempt(const struct job *job)
{
    struct attempt attempt = {0};
    while (job_next_attempt(job, &attempt))
        continue;
    return attempt;
}

bool job_keep_attempt(struct job *job, int64_t attempt)
{
    struct job kept = {of_attempt(job->runs, 0, attempt), of_attempt(job->steps, 0, attempt),
                       of_attempt(job->scheduler_runs, 0, attempt),
                       job->has_other_account_on_nodes};
    bool exists = kept.runs.count + kept.scheduler_runs.count > 0;
    /* The record of a next attempt that never started says how the job ended, and not this one. */
    while (kept.scheduler_runs.count > 1 &&
           !run_has_started(kept.scheduler_runs.items[kept.scheduler_runs.count - 1]))
        kept.scheduler_runs.count--;
    if (exists)
        *job = kept;
    return exists;
}

const struct run *attempt_scheduler_run(struct attempt attempt)
{
    struct run_list runs = attempt.scheduler_runs;
    for (size_t i = runs.count; i-- > 0;) {
        if (run_has_started(runs.items[i]))
            return runs.items[i];
    }
    return runs.count > 0 ? runs.items[runs.count - 1] : NULL;
}

int64_t attempt_suspended_s(struct attempt attempt)
{
    int64_t total_s = 0;
    for (size_t i = 0; i < attempt.scheduler_runs.count; i++) {
        const struct run *run = attempt.scheduler_runs.items[i];
        total_s += (run_until(run) - run_start(run) - run_elapsed_ns(run)) / SECOND;
    }
    if (attempt.scheduler_runs.count > 0)
        return total_s;
    return MIN(MAX(run_list_maximum(attempt.runs, FIELD_SUSPENDED), 0), INT64_MAX / SECOND);
}

double attempt_elapsed_s(struct attempt attempt)
{
    double total_s = 0;
    for (size_t i = 0; i < attempt.scheduler_runs.count; i++) {
        struct run *const *run = &attempt.scheduler_runs.items[i];
        /* After a resize, Slurm 22.05 bills the new allocation from the job's first start. */
        int64_t repeated_ns = i > 0 ? MAX(run_until(run[-1]) - run_start(*run), 0) : 0;
        total_s += fmax(run_elapsed_s(*run) - (double)repeated_ns / SECOND, 0);
    }
    if (attempt.scheduler_runs.count > 0)
        return total_s;
    total_s = period_seconds(run_list_extent(attempt.runs)) - (double)attempt_suspended_s(attempt);
    return total_s < 0 ? 0 : total_s;
}

bool attempt_is_unrecorded(struct attempt attempt)
{
    return attempt.runs.count == 0 && run_has_started(attempt.scheduler_runs.items[0]);
}

bool attempt_is_hosts_last(struct run_list attempt, size_t position)
{
    return position + 1 == attempt.count ||
           compare_hosts(attempt.items[position], attempt.items[position + 1]) != 0;
}

size_t attempt_host_count(struct run_list attempt)
{
    size_t count = 0;
    for (size_t i = 0; i < attempt.count; i++)
        count += attempt_is_hosts_last(attempt, i);
    return count;
}

bool attempt_lacks_nodes(struct run_list attempt)
{
    return (int64_t)attempt_host_count(attempt) < run_list_maximum(attempt, FIELD_NODES);
}

/* What the runs tell each other */

/* The user can forge the environment, and cannot forge the hook. */
static int authority(const struct run *run, enum field field)
{
    if (!run_has(run, field))
        return 0;
    return field == FIELD_ACCOUNT && run_text_is(run, FIELD_ACCOUNT_SOURCE, "hook") ? 2 : 1;
}

/* The best authority, then the latest attempt, then the first to start: mostly the batch host. */
static const struct run *source_of(struct run_list runs, enum field field)
{
    const struct run *best = runs.items[0];
    for (size_t i = 1; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        int order = authority(run, field) - authority(best, field);
        if (order == 0)
            order = compare_attempts(run, best);
        if (order > 0 || (order == 0 && compare_starts(run, best) < 0))
            best = run;
    }
    return best;
}

/* On the other nodes, a job can have the name of a step. */
static const struct run *batch_host(const struct job *job)
{
    struct run_list last = job_last_attempt(job).runs;
    for (size_t step = job->steps.count; step-- > 0;) {
        if (job->steps.items[step]->type != RUN_STEP ||
            !run_text_is(job->steps.items[step], FIELD_STEP, "batch"))
            continue;
        for (size_t i = 0; i < last.count; i++) {
            if (compare_hosts(last.items[i], job->steps.items[step]) == 0)
                return last.items[i];
        }
        break;
    }
    return NULL;
}

const struct run *job_source_of(const struct job *job, enum field field)
{
    /* That the scheduler gives a job no array or account is as sure as that it gives one. */
    struct run_list scheduled = job->scheduler_runs;
    if (scheduled.count > 0 &&
        ((fields[field].scope & OF_SCHEDULER_JOB) != 0 || job->runs.count == 0) &&
        (field != FIELD_USER || run_has(scheduled.items[scheduled.count - 1], field) ||
         job->runs.count == 0))
        return scheduled.items[scheduled.count - 1];
    if (field == FIELD_ACCOUNT_SOURCE)
        return source_of(job->runs, FIELD_ACCOUNT);
    /* On other nodes these come from a step's environment, and may be the step's own. */
    bool is_scripts =
        field == FIELD_NAME || field == FIELD_MEMORY_REQUESTED_PER || field == FIELD_CPU_OPTION;
    const struct run *batch = is_scripts ? batch_host(job) : NULL;
    return batch != NULL && run_has(batch, field) ? batch : source_of(job->runs, field);
}

static const struct run *first_of(struct run_list runs, const struct run *first)
{
    for (size_t i = 0; i < runs.count; i++)
        first = first == NULL || compare_starts(runs.items[i], first) < 0 ? runs.items[i] : first;
    return first;
}

const struct run *job_first_run(const struct job *job)
{
    return first_of(job->runs, first_of(job->scheduler_runs, NULL));
}

static void share(struct run_list runs, const struct run *source, enum field field)
{
    for (size_t i = 0; i < runs.count; i++) {
        if (field_is_text(field))
            run_borrow_text(runs.items[i], field, run_text(source, field));
        else
            run_set_number(runs.items[i], field, run_number(source, field));
    }
}

static void share_nodes_view(struct run_list runs)
{
    const struct run *payer = source_of(runs, FIELD_ACCOUNT);
    share(runs, payer, FIELD_ACCOUNT);
    share(runs, payer, FIELD_ACCOUNT_SOURCE);
    share(runs, source_of(runs, FIELD_PARTITION), FIELD_PARTITION);
    share(runs, source_of(runs, FIELD_QOS), FIELD_QOS);
    const char *outcome = outcome_from_hooks(runs);
    for (size_t i = 0; i < runs.count; i++)
        run_borrow_text(runs.items[i], FIELD_OUTCOME, outcome);
}

static void share_schedulers_view(struct job *job, struct attempt attempt)
{
    static const enum field shared[] = {FIELD_ACCOUNT, FIELD_ACCOUNT_SOURCE, FIELD_PARTITION,
                                        FIELD_QOS, FIELD_OUTCOME};
    const struct run *scheduled = attempt_scheduler_run(attempt);
    int64_t nodes = run_list_maximum(attempt.scheduler_runs, FIELD_NODES);
    for (size_t i = 0; i < attempt.runs.count; i++) {
        struct run *run = attempt.runs.items[i];
        job->has_other_account_on_nodes |= !run_may_agree(run, scheduled, FIELD_ACCOUNT);
        run_set_number(run, FIELD_NODES, nodes);
        /* A node's record lacks it if its agent was away, or is of version 0.1.0. */
        if (!run_has(run, FIELD_SUSPENDED) && attempt_suspended_s(attempt) > 0)
            run_set_number(run, FIELD_SUSPENDED, attempt_suspended_s(attempt));
    }
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        share(attempt.runs, scheduled, shared[i]);
    for (size_t i = 0; i < attempt.scheduler_runs.count; i++) {
        if (run_number(attempt.scheduler_runs.items[i], FIELD_RESIZED) > 0)
            share((struct run_list){&attempt.scheduler_runs.items[i], 1}, scheduled, FIELD_OUTCOME);
    }
}

/* A requeued job can change its partition or account, so each attempt has its own. */
static void share_identity(struct job *job)
{
    if (job->runs.count + job->scheduler_runs.count > 1) {
        UNROLL_FIELDS
        for (enum field field = 0; field < END_OF_RECORD; field++) {
            if (fields[field].over_hosts == HOSTS_AGREE)
                share(job->runs, job_source_of(job, field), field);
        }
    }
    for (struct attempt attempt = {0}; job_next_attempt(job, &attempt);) {
        if (attempt.scheduler_runs.count > 0)
            share_schedulers_view(job, attempt);
        else if (attempt.runs.count > 0)
            share_nodes_view(attempt.runs);
    }
}

/* Steps */

/* The agent can see a step's directory a moment before its job's, or after. */
static bool is_step_of(const struct run *step, const struct run *run, struct period extent)
{
    return run_may_agree(step, run, FIELD_JOB) && run_may_agree(step, run, FIELD_CLUSTER) &&
           run_may_agree(step, run, FIELD_UID) && run_start(step) < extent.until_ns + SECOND &&
           run_until(step) >= extent.since_ns - SECOND;
}

/* The scheduler's record of a step has the submit time of the record that it belongs to. */
static const struct run *scheduler_run_of(const struct job *job, const struct run *step)
{
    for (size_t i = 0; i < job->scheduler_runs.count; i++) {
        const struct run *run = job->scheduler_runs.items[i];
        if (run_may_agree(step, run, FIELD_JOB) && run_may_agree(step, run, FIELD_CLUSTER) &&
            compare_numbers(step, run, FIELD_SUBMIT) == 0)
            return run;
    }
    return NULL;
}

/* The runs are sorted by start. */
static void number_steps(const struct job *job)
{
    run_list_sort(job->steps, compare_starts);
    for (size_t i = 0, run = 0; i < job->steps.count; i++) {
        struct run *step = job->steps.items[i];
        const struct run *scheduled = run_is_schedulers(step) ? scheduler_run_of(job, step) : NULL;
        if (scheduled != NULL) {
            step->attempt = scheduled->attempt;
            continue;
        }
        /* A step that was not told its attempt is in that of the last run to have started. */
        while (run + 1 < job->runs.count && run_start(job->runs.items[run + 1]) <= run_start(step))
            run++;
        const struct run *latest = job->runs.items[run];
        bool is_elsewhere = told_attempt(step) > 0 && told_attempt(step) != told_attempt(latest);
        step->attempt = is_elsewhere ? told_attempt(step) : latest->attempt;
    }
}

static void take_steps(struct job *job, struct run_list *steps)
{
    struct period extent = run_list_extent(job->runs);
    job->steps = (struct run_list){steps->items};
    for (size_t i = 0; i < steps->count; i++) {
        struct run *step = steps->items[i];
        if (run_is_schedulers(step)
                ? scheduler_run_of(job, step) == NULL
                : job->runs.count == 0 || !is_step_of(step, job->runs.items[0], extent))
            continue;
        steps->items[i] = steps->items[job->steps.count];
        steps->items[job->steps.count++] = step;
    }
    run_list_sort(job->runs, compare_starts);
    number_steps(job);
    run_list_sort(job->runs, compare_in_job);
    run_list_sort(job->steps, compare_in_job);
}

/* A requeue can follow within the second, and then only the submit times tell the order. */
static int compare_sources(const struct run *one, const struct run *other)
{
    int order = INDEX_ORDER(one->type, other->type);
    if (order == 0)
        order = compare_numbers(one, other, FIELD_SUBMIT);
    return order != 0 ? order : compare_starts(one, other);
}

struct job job_join(struct run_list runs, struct run_list *steps)
{
    size_t scheduled = 0;
    for (size_t i = 0; i < runs.count; i++)
        scheduled += run_is_schedulers(runs.items[i]);
    if (scheduled > 0)
        run_list_sort(runs, compare_sources);
    struct job job = {{runs.items, runs.count - scheduled},
                      .scheduler_runs = {runs.items + runs.count - scheduled, scheduled}};
    number_attempts(job.runs);
    if (scheduled > 0)
        match_scheduler_runs(&job);
    share_identity(&job);
    if (steps != NULL)
        take_steps(&job, steps);
    return job;
}
