#include "jobs/usage/joiner.h"

#include "common/alloc.h"
#include "common/index.h"
#include "jobs/ledger/layout.h"

#define NOTHING_TO_COME INT64_MIN

/* The runs with one id: one job, or more if the id has wrapped or several clusters use it. */
struct family {
    struct hashed link;
    struct ledger_entry *runs;
    int64_t latest_start_ns;
};

/* One job of a family, while that is sorted out. */
struct kin {
    const struct ledger_entry *first;
    const struct ledger_entry *last; /* to end */
    const char *cluster;
    int64_t uid;
    struct ledger_entry *runs; /* the latest start first */
};

static struct family *family_of(struct joiner *joiner, const struct ledger_entry *run)
{
    struct family *family = hash_first(&joiner->families, run->job_hash);
    for (; family != NULL; family = hash_next(&family->link)) {
        if (strcmp(run->texts[TEXT_JOB], family->runs->texts[TEXT_JOB]) == 0)
            return family;
    }
    family = alloc_checked(malloc(sizeof *family));
    *family = (struct family){0};
    hash_add(&joiner->families, &family->link, run->job_hash);
    joiner->open = alloc_room(joiner->open, &joiner->open_capacity, joiner->open_count + 1,
                              sizeof(struct family *));
    joiner->open[joiner->open_count++] = family;
    return family;
}

static void adopt(struct family *family, struct ledger_entry *run)
{
    run->next = family->runs;
    family->runs = run;
    if (run->numbers[NUMBER_START] > family->latest_start_ns)
        family->latest_start_ns = run->numbers[NUMBER_START];
}

void joiner_add(struct joiner *joiner, struct ledger_entry *run)
{
    if (run->next != NULL)
        hash_prefetch(&joiner->families, run->next->job_hash);
    adopt(family_of(joiner, run), run);
}

static int by_start(const void *left, const void *right)
{
    const struct ledger_entry *one = *(struct ledger_entry *const *)left;
    const struct ledger_entry *other = *(struct ledger_entry *const *)right;
    int order = INDEX_ORDER(one->numbers[NUMBER_START], other->numbers[NUMBER_START]);
    return order != 0 ? order : strcmp(one->texts[TEXT_RECORD_ID], other->texts[TEXT_RECORD_ID]);
}

/* Copies differ if one was made from a checkpoint, and the other later from pmlogger's archives. */
static int by_id_and_merit(const void *left, const void *right)
{
    static const enum entry_number merits[] = {NUMBER_END, NUMBER_CPU_NS};
    const struct ledger_entry *one = *(struct ledger_entry *const *)left;
    const struct ledger_entry *other = *(struct ledger_entry *const *)right;
    int order = strcmp(one->texts[TEXT_RECORD_ID], other->texts[TEXT_RECORD_ID]);
    if (order == 0)
        order = (one->numbers[NUMBER_COMPLETE] == 0) - (other->numbers[NUMBER_COMPLETE] == 0);
    for (size_t i = 0; order == 0 && i < COUNT_OF(merits); i++)
        order = INDEX_ORDER(other->numbers[merits[i]], one->numbers[merits[i]]);
    return order != 0 ? order : INDEX_ORDER(one->ledger, other->ledger);
}

/* Two clusters can have hosts of one name. */
static bool is_copy(const struct ledger_entry *run, struct ledger_entry *const *kept, size_t count)
{
    const char *cluster = run->texts[TEXT_CLUSTER];
    while (count > 0 && entry_text_is(kept[--count], TEXT_RECORD_ID, run->texts[TEXT_RECORD_ID])) {
        const char *other = kept[count]->texts[TEXT_CLUSTER];
        if (cluster == other || cluster == NULL || other == NULL)
            return true;
    }
    return false;
}

/* Keeps the best of each record's copies, and returns how many runs are left. */
static size_t drop_copies(struct ledger_entry **runs, size_t count)
{
    qsort(runs, count, sizeof(struct ledger_entry *), by_id_and_merit);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_copy(runs[i], runs, kept))
            free(runs[i]);
        else
            runs[kept++] = runs[i];
    }
    return kept;
}

/* Moves the family's runs to `sorted`, and returns their number. */
static size_t take_runs(struct joiner *joiner, struct family *family)
{
    size_t count = 0;
    for (; family->runs != NULL; family->runs = family->runs->next) {
        joiner->sorted = alloc_room(joiner->sorted, &joiner->sorted_capacity, count + 1,
                                    sizeof(struct ledger_entry *));
        joiner->sorted[count++] = family->runs;
    }
    family->latest_start_ns = 0;
    if (count > 1) {
        count = drop_copies(joiner->sorted, count);
        qsort(joiner->sorted, count, sizeof(struct ledger_entry *), by_start);
    }
    return count;
}

/* A node on which the job ran no process may not know its owner, or the cluster's name. */
static bool belongs(const struct ledger_entry *run, const struct kin *kin)
{
    const char *cluster = run->texts[TEXT_CLUSTER];
    int64_t uid = run->numbers[NUMBER_UID];
    bool is_same_cluster = cluster != NULL && kin->cluster != NULL
                               ? cluster == kin->cluster
                               : run->ledger == kin->first->ledger;
    int64_t pause_ns = run->numbers[NUMBER_START] - kin->last->numbers[NUMBER_END];
    if (uid == UNKNOWN || kin->uid == UNKNOWN)
        return is_same_cluster && pause_ns <= DAY;
    return is_same_cluster && uid == kin->uid &&
           ledger_same_job(pause_ns, kin->last->numbers[NUMBER_ATTEMPT],
                           run->numbers[NUMBER_ATTEMPT]);
}

static void join(struct kin *kin, struct ledger_entry *run)
{
    if (run->numbers[NUMBER_END] >= kin->last->numbers[NUMBER_END])
        kin->last = run;
    if (kin->cluster == NULL)
        kin->cluster = run->texts[TEXT_CLUSTER];
    if (kin->uid == UNKNOWN)
        kin->uid = run->numbers[NUMBER_UID];
    run->next = kin->runs;
    kin->runs = run;
}

/* So that a requeue is joined whichever of its nodes starts first. */
static void borrow_owner(struct ledger_entry *run, struct ledger_entry *const *later, size_t count)
{
    for (size_t i = 0; i < count && later[i]->numbers[NUMBER_START] <= run->numbers[NUMBER_END];
         i++) {
        if (later[i]->numbers[NUMBER_UID] == UNKNOWN || later[i]->ledger != run->ledger)
            continue;
        run->numbers[NUMBER_UID] = later[i]->numbers[NUMBER_UID];
        return;
    }
}

/* Empties the family into `kin`, by start, and returns their number. */
static size_t sort_out(struct joiner *joiner, struct family *family)
{
    size_t run_count = take_runs(joiner, family);
    size_t count = 0;
    for (size_t i = 0; i < run_count; i++) {
        struct ledger_entry *run = joiner->sorted[i];
        if (run->numbers[NUMBER_UID] == UNKNOWN)
            borrow_owner(run, joiner->sorted + i + 1, run_count - i - 1);
        size_t after = count;
        while (after > 0 && !belongs(run, &joiner->kin[after - 1]))
            after--;
        if (after == 0) {
            after = ++count;
            joiner->kin = alloc_room(joiner->kin, &joiner->kin_capacity, count, sizeof(struct kin));
            joiner->kin[count - 1] = (struct kin){run, run, .uid = UNKNOWN};
        }
        join(&joiner->kin[after - 1], run);
    }
    return count;
}

/* Whether a run still to come could be part of the job that starts thus. */
static bool may_grow(int64_t start_ns, int64_t attempt, int64_t horizon_ns)
{
    return horizon_ns != NOTHING_TO_COME &&
           (ledger_same_job(start_ns - horizon_ns, UNKNOWN, attempt) ||
            ledger_same_job(start_ns - horizon_ns, 1, attempt));
}

static void give_up(struct joiner *joiner, const struct kin *kin)
{
    struct job job = {joiner->sorted};
    for (const struct ledger_entry *run = kin->runs; run != NULL; run = run->next)
        job.count++;
    size_t place = job.count;
    for (struct ledger_entry *run = kin->runs; run != NULL; run = run->next)
        job.runs[--place] = run;
    joiner->take(job, joiner->context);
    for (size_t i = 0; i < job.count; i++)
        free(job.runs[i]);
}

/* Gives up the jobs after the last that may grow. */
static void sift_family(struct joiner *joiner, struct family *family, int64_t horizon_ns)
{
    size_t count = sort_out(joiner, family);
    for (; count > 0; count--) {
        const int64_t *numbers = joiner->kin[count - 1].first->numbers;
        if (may_grow(numbers[NUMBER_START], numbers[NUMBER_ATTEMPT], horizon_ns))
            break;
        give_up(joiner, &joiner->kin[count - 1]);
    }
    for (size_t i = 0; i < count; i++) {
        while (joiner->kin[i].runs != NULL) {
            struct ledger_entry *run = joiner->kin[i].runs;
            joiner->kin[i].runs = run->next;
            adopt(family, run);
        }
    }
}

static bool is_ripe(const struct family *family, int64_t horizon_ns)
{
    return !may_grow(family->latest_start_ns, 1, horizon_ns);
}

/* A family was last touched a week of records ago, and has long left the processor's cache. */
static void look_ahead(const struct joiner *joiner, size_t position, int64_t horizon_ns)
{
    const size_t lead = 4;
    if (position + 2 * lead >= joiner->open_count)
        return;
    __builtin_prefetch(joiner->open[position + 2 * lead]);
    const struct family *family = joiner->open[position + lead];
    if (is_ripe(family, horizon_ns)) {
        hash_prefetch(&joiner->families, family->link.hash);
        entry_prefetch(family->runs);
    }
}

static void sift(struct joiner *joiner, int64_t horizon_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < joiner->open_count; i++) {
        struct family *family = joiner->open[i];
        look_ahead(joiner, i, horizon_ns);
        if (is_ripe(family, horizon_ns))
            sift_family(joiner, family, horizon_ns);
        if (family->runs != NULL) {
            joiner->open[kept++] = family;
        } else {
            hash_remove(&joiner->families, &family->link);
            free(family);
        }
    }
    joiner->open_count = kept;
    joiner->count_when_sifted = kept;
}

void joiner_advance(struct joiner *joiner, int64_t horizon_ns)
{
    /* Sifting visits every family, so it waits until there is something to gain. */
    if (joiner->open_count > joiner->count_when_sifted + joiner->count_when_sifted / 3)
        sift(joiner, horizon_ns);
}

void joiner_finish(struct joiner *joiner)
{
    sift(joiner, NOTHING_TO_COME);
    hash_free(&joiner->families);
    free(joiner->open);
    free(joiner->sorted);
    free(joiner->kin);
}
