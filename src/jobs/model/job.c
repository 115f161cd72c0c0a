#include "jobs/model/job.h"

#include "common/alloc.h"
#include "common/index.h"

#include <sys/param.h>

static int compare_numbers(const struct run *one, const struct run *other, enum field field)
{
    return INDEX_ORDER(run_number(one, field), run_number(other, field));
}

/* A node on which a job ran no process may not know its owner, or the cluster's name. */
static bool may_agree(const struct run *one, const struct run *other, enum field field)
{
    if (!run_has(one, field) || !run_has(other, field))
        return true;
    return (field_is_text(field) ? run_compare_text : compare_numbers)(one, other, field) == 0;
}

/* Copies */

static int compare_record_ids(const struct run *one, const struct run *other)
{
    return strcmp(run_text(one, FIELD_RECORD_ID), run_text(other, FIELD_RECORD_ID));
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
        if (may_agree(kept.items[i], run, FIELD_CLUSTER))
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
                               ? strcmp(cluster, job->cluster) == 0
                               : run->ledger == job->first->ledger;
    int64_t uid = run_number(run, FIELD_UID);
    int64_t pause_ns = run_start(run) - run_until(job->last);
    if (uid == UNKNOWN || job->uid == UNKNOWN)
        return is_same_cluster && pause_ns <= DAY;
    return is_same_cluster && uid == job->uid &&
           pause_ns <= max_pause_ns(job->attempt, run_number(run, FIELD_ATTEMPT));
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
            int64_t overlap_ns =
                MIN(run_until(run), extent.until_ns) - MAX(run_start(run), extent.since_ns);
            if (overlap_ns > longest_ns[i] ||
                (overlap_ns == 0 && run->attempt == UNKNOWN && run_start(run) == run_until(run))) {
                run->attempt = attempt.items[0]->attempt;
                longest_ns[i] = overlap_ns;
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
    for (size_t i = 0; i < runs.count; i++)
        runs.items[i]->attempt = told_attempt(runs.items[i]);
    run_list_sort(runs, compare_in_job);
    if (runs.items[0]->attempt != UNKNOWN)
        return;
    match_known_attempts(runs);
    count_attempts(runs);
    run_list_sort(runs, compare_in_job);
}

struct run_list job_attempt_at(const struct job *job, size_t first)
{
    return run_list_group(job->runs, first, compare_attempts);
}

struct run_list job_last_attempt(const struct job *job)
{
    size_t first = job->runs.count - 1;
    while (first > 0 && job->runs.items[first - 1]->attempt == job->runs.items[first]->attempt)
        first--;
    return job_attempt_at(job, first);
}

static struct run_list of_attempt(struct run_list runs, int64_t attempt)
{
    for (size_t i = 0; i < runs.count; i++) {
        if (runs.items[i]->attempt == attempt)
            return run_list_group(runs, i, compare_attempts);
    }
    return (struct run_list){0};
}

bool job_keep_attempt(struct job *job, int64_t attempt)
{
    struct job kept = {of_attempt(job->runs, attempt), of_attempt(job->steps, attempt)};
    if (kept.runs.count > 0)
        *job = kept;
    return kept.runs.count > 0;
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
    struct run_list last = job_last_attempt(job);
    for (size_t step = job->steps.count; step-- > 0;) {
        if (!run_text_is(job->steps.items[step], FIELD_STEP, "batch"))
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
    if (field == FIELD_ACCOUNT_SOURCE)
        return source_of(job->runs, FIELD_ACCOUNT);
    const struct run *batch = field == FIELD_NAME ? batch_host(job) : NULL;
    return batch != NULL && run_has(batch, field) ? batch : source_of(job->runs, field);
}

const struct run *job_first_run(const struct job *job)
{
    const struct run *first = job->runs.items[0];
    for (size_t i = 1; i < job->runs.count; i++)
        first = compare_starts(job->runs.items[i], first) < 0 ? job->runs.items[i] : first;
    return first;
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

/* A requeued job can change its partition or account, so each attempt has its own. */
static void share_identity(const struct job *job)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (fields[field].over_hosts == HOSTS_AGREE)
            share(job->runs, source_of(job->runs, field), field);
    }
    for (size_t first = 0; first < job->runs.count;) {
        struct run_list attempt = job_attempt_at(job, first);
        const struct run *payer = source_of(attempt, FIELD_ACCOUNT);
        share(attempt, payer, FIELD_ACCOUNT);
        share(attempt, payer, FIELD_ACCOUNT_SOURCE);
        share(attempt, source_of(attempt, FIELD_PARTITION), FIELD_PARTITION);
        first += attempt.count;
    }
}

/* Steps */

/* The agent can see a step's directory a moment before its job's, or after. */
static bool is_step_of(const struct run *step, const struct run *run, struct period extent)
{
    return may_agree(step, run, FIELD_JOB) && may_agree(step, run, FIELD_CLUSTER) &&
           may_agree(step, run, FIELD_UID) && run_start(step) < extent.until_ns + SECOND &&
           run_until(step) >= extent.since_ns - SECOND;
}

static void take_steps(struct job *job, struct run_list *steps)
{
    struct period extent = run_list_extent(job->runs);
    job->steps = (struct run_list){steps->items};
    for (size_t i = 0; i < steps->count; i++) {
        struct run *step = steps->items[i];
        if (!is_step_of(step, job->runs.items[0], extent))
            continue;
        steps->items[i] = steps->items[job->steps.count];
        steps->items[job->steps.count++] = step;
    }

    /* A step that was not told its attempt is in that of the last run to have started. */
    run_list_sort(job->runs, compare_starts);
    run_list_sort(job->steps, compare_starts);
    for (size_t i = 0, run = 0; i < job->steps.count; i++) {
        struct run *step = job->steps.items[i];
        while (run + 1 < job->runs.count && run_start(job->runs.items[run + 1]) <= run_start(step))
            run++;
        step->attempt = told_attempt(step) > 0 ? told_attempt(step) : job->runs.items[run]->attempt;
    }
    run_list_sort(job->runs, compare_in_job);
    run_list_sort(job->steps, compare_in_job);
}

struct job job_join(struct run_list runs, struct run_list *steps)
{
    struct job job = {{runs.items, runs.count}};
    if (runs.count == 1) {
        runs.items[0]->attempt = MAX(told_attempt(runs.items[0]), 1);
    } else {
        number_attempts(runs);
        share_identity(&job);
    }
    if (steps != NULL)
        take_steps(&job, steps);
    return job;
}
