#include "jobs/model/sum.h"

#include "common/alloc.h"

#include <math.h>
#include <sys/param.h>

_Static_assert(AMOUNT_COUNT < 64, "`known` has a bit for each amount");

/* What is held for a time is counted as its product with that time, less any suspension. */
static const struct {
    enum field product;
    enum field held;
    int64_t unit_ns;
    unsigned billed_by_scheduler; /* the flag that says so; 0 if it is always the nodes' figure */
} products[] = {
    {FIELD_CPU_ALLOCATED_TIME, FIELD_CPUS_ALLOCATED, 1, FLAG_BIT(FLAG_BILLED_BY_SCHEDULER)},
    {FIELD_TRES_BILLING_TIME, FIELD_TRES_BILLING, 1, FLAG_BIT(FLAG_BILLED_BY_SCHEDULER)},
    {FIELD_GPU_ALLOCATED_TIME, FIELD_GPUS_ALLOCATED, 1, FLAG_BIT(FLAG_GPUS_BILLED_BY_SCHEDULER)},
    {FIELD_SHARD_ALLOCATED_TIME, FIELD_SHARDS_ALLOCATED, 1,
     FLAG_BIT(FLAG_GPUS_BILLED_BY_SCHEDULER)},
    {FIELD_CPU_USABLE_TIME, FIELD_CPUS_ALLOCATED, 1},
    {FIELD_MEMORY_ALLOCATED_TIME, FIELD_MEMORY_LIMIT, SECOND},
    {FIELD_MEMORY_NEEDED_TIME, FIELD_MEMORY_NEEDED_PEAK, SECOND},
};

static const enum field terms[RATIO_COUNT][2] = {
    [RATIO_CPU] = {FIELD_CPU, FIELD_CPU_USABLE_TIME},
    [RATIO_MEMORY] = {FIELD_MEMORY_NEEDED_TIME, FIELD_MEMORY_ALLOCATED_TIME},
    [RATIO_GPU] = {FIELD_GPU_BUSY, FIELD_GPU_MEASURED},
};

static size_t place_of(enum field figure)
{
    return (size_t)figure - FIRST_FIGURE;
}

static size_t place_of_dividend(enum ratio ratio)
{
    return FIGURE_COUNT + 2 * (size_t)ratio;
}

static uint64_t bit_of(size_t place)
{
    return UINT64_C(1) << place;
}

/* Sensors are read on a timer, so a little of every run goes unmeasured. */
static bool has_all_energy(const struct run *run)
{
    int64_t length_ns = run_elapsed_ns(run);
    int64_t measured_ns = run_number(run, FIELD_ENERGY_MEASURED);
    return run_number(run, FIELD_ENERGY) != UNKNOWN &&
           (measured_ns == UNKNOWN || measured_ns >= length_ns - length_ns / 20 - 10 * SECOND);
}

unsigned run_flags(const struct run *run)
{
    if (run_is_schedulers(run))
        return FLAG_BIT(FLAG_ANY);
    bool has_energy = run_number(run, FIELD_ENERGY) != UNKNOWN;
    int64_t is_estimate = run_number(run, FIELD_ENERGY_ESTIMATE);
    int64_t is_whole_node = run_number(run, FIELD_ENERGY_WHOLE_NODE);
    const bool flags[FLAG_COUNT] = {
        [FLAG_ANY] = true,
        [FLAG_INCOMPLETE] = run_number(run, FIELD_COMPLETE) == 0,
        [FLAG_UNMEASURED] = run_number(run, FIELD_CPU) == UNKNOWN ||
                            run_number(run, FIELD_CPUS_ALLOCATED) == UNKNOWN,
        [FLAG_FS_INCOMPLETE] = run_number(run, FIELD_FS_COMPLETE) != 1,
        [FLAG_KILLS_INCOMPLETE] = run_number(run, FIELD_OOM_KILLS_COMPLETE) == 0,
        [FLAG_WHOLE_NODE] = run_text_is(run, FIELD_CPUS_SOURCE, "node"),
        [FLAG_ACCOUNT_FROM_ENVIRONMENT] = run_text(run, FIELD_ACCOUNT) != NULL &&
                                          run_text_is(run, FIELD_ACCOUNT_SOURCE, "environment"),
        [FLAG_ACCOUNT_UNCONFIRMED] = !run_text_is(run, FIELD_ACCOUNT_SOURCE, "hook") &&
                                     !run_text_is(run, FIELD_ACCOUNT_SOURCE, "scheduler"),
        [FLAG_ENERGY_LACKING] = !has_all_energy(run),
        [FLAG_ENERGY_ESTIMATED] = has_energy && is_estimate > 0,
        [FLAG_ENERGY_PERHAPS_ESTIMATED] = has_energy && is_estimate != 0,
        [FLAG_ENERGY_OF_PARTS] = has_energy && is_whole_node == 0,
        [FLAG_ENERGY_PERHAPS_OF_PARTS] = has_energy && is_whole_node <= 0,
    };
    unsigned bits = 0;
    for (unsigned flag = 0; flag < FLAG_COUNT; flag++)
        bits |= (unsigned)flags[flag] << flag;
    return bits;
}

/* How much of a figure that grows evenly over the run it has reached at this time. */
static amount reached(const struct run *run, int64_t figure, int64_t time_ns)
{
    if (time_ns == run_until(run) || time_ns == run_start(run))
        return time_ns == run_until(run) ? (amount)figure : 0;
    return (amount)figure * (uint64_t)(time_ns - run_start(run)) /
           (uint64_t)(run_until(run) - run_start(run));
}

static void set_amount(struct run_part *part, size_t place, amount value)
{
    part->amounts[place] = value;
    part->known |= bit_of(place);
}

/*
 * Both ends of a part are rounded down from the run's start, so the parts add up exactly, wherever
 * the run is cut.
 */
static void set_figures(struct run_part *part)
{
    const struct run *run = part->run;
    struct period period = part->period;
    bool is_whole = period.since_ns == run_start(run) && period.until_ns == run_until(run);
    UNROLL_FIELDS
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        int64_t value = field_is_text(figure) ? UNKNOWN : run_number(run, figure);
        bool is_divided = !is_whole && fields[figure].over_time == TIME_COUNTER;
        if (value != UNKNOWN)
            set_amount(part, place_of(figure),
                       is_divided ? reached(run, value, period.until_ns) -
                                        reached(run, value, period.since_ns)
                                  : (amount)value);
    }
}

/* Slurm's hook names the whole GPU to each job that has a shard of it. */
static int64_t held_by(const struct run *run, enum field field)
{
    bool has_shards = run->type == RUN_JOB && run_number(run, FIELD_SHARDS_ALLOCATED) > 0;
    return field == FIELD_GPUS_ALLOCATED && has_shards ? 0 : run_number(run, field);
}

/* The run's elapsed time at each end of a part. */
struct elapsed {
    amount before_ns;
    amount after_ns;
};

static amount times_elapsed(int64_t held, struct elapsed elapsed, int64_t unit_ns)
{
    return (amount)held * elapsed.after_ns / (uint64_t)unit_ns -
           (elapsed.before_ns > 0 ? (amount)held * elapsed.before_ns / (uint64_t)unit_ns : 0);
}

static void set_products(struct run_part *part, struct elapsed elapsed)
{
    const struct run *run = part->run;
    UNROLL_FIELDS
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        int64_t held = held_by(run, products[i].held);
        bool is_schedulers = (part->flags & products[i].billed_by_scheduler) != 0;
        if (held != UNKNOWN && is_schedulers == run_is_schedulers(run))
            set_amount(part, place_of(products[i].product),
                       times_elapsed(held, elapsed, products[i].unit_ns));
    }
}

/*
 * As in the advice, one busy thread is full use of its core. CPUs that others took were not idle,
 * and a job that nothing confined may not have asked for the whole node.
 */
static int64_t idle_cpu_ns(const struct run *run, int64_t elapsed_ns)
{
    int64_t cpus = run_number(run, FIELD_CPUS_ALLOCATED);
    int64_t cores = run_number(run, FIELD_CORES);
    if (cpus == UNKNOWN || !run_has(run, FIELD_CPU) || run_text_is(run, FIELD_CPUS_SOURCE, "node"))
        return UNKNOWN;
    amount usable_ns = (amount)cpus * (uint64_t)elapsed_ns;
    amount busy_ns =
        (amount)run_number(run, FIELD_CPU) + (uint64_t)MAX(run_number(run, FIELD_CPU_OTHERS), 0);
    if (cores > 0 && cores < cpus)
        busy_ns = busy_ns * (uint64_t)cpus / (uint64_t)cores;
    amount idle_ns = usable_ns - MIN(busy_ns, usable_ns);
    return idle_ns <= INT64_MAX ? (int64_t)idle_ns : UNKNOWN;
}

static int64_t idle_gpu_ns(const struct run *run)
{
    if (!run_has(run, FIELD_GPU_BUSY) || !run_has(run, FIELD_GPU_MEASURED))
        return UNKNOWN;
    return MAX(run_number(run, FIELD_GPU_MEASURED) - run_number(run, FIELD_GPU_BUSY), 0);
}

static int64_t spare_bytes(const struct run *run)
{
    double bytes = run_memory_allowed(run) - run_memory_sufficient(run);
    if (!(bytes < 0x1p62))
        return UNKNOWN;
    return bytes > 0 && !run_ran_out_of_memory(run) ? (int64_t)bytes : 0;
}

static void set_divided(struct run_part *part, enum field figure, int64_t whole)
{
    if (whole != UNKNOWN)
        set_amount(part, place_of(figure),
                   reached(part->run, whole, part->period.until_ns) -
                       reached(part->run, whole, part->period.since_ns));
}

/* What an incomplete record lacks would pass for waste. */
static void set_waste(struct run_part *part, int64_t elapsed_ns, struct elapsed elapsed)
{
    const struct run *run = part->run;
    if (run->type != RUN_JOB || run_number(run, FIELD_COMPLETE) == 0)
        return;
    set_divided(part, FIELD_CPU_WASTED, idle_cpu_ns(run, elapsed_ns));
    set_divided(part, FIELD_GPU_WASTED, idle_gpu_ns(run));
    int64_t bytes = spare_bytes(run);
    if (bytes != UNKNOWN)
        set_amount(part, place_of(FIELD_MEMORY_WASTED), times_elapsed(bytes, elapsed, SECOND));
}

static void set_ratios(struct run_part *part)
{
    for (enum ratio ratio = 0; ratio < RATIO_COUNT; ratio++) {
        size_t dividend = place_of(terms[ratio][0]);
        size_t divisor = place_of(terms[ratio][1]);
        if ((part->known & bit_of(dividend)) == 0 || (part->known & bit_of(divisor)) == 0)
            continue;
        set_amount(part, place_of_dividend(ratio), part->amounts[dividend]);
        set_amount(part, place_of_dividend(ratio) + 1, part->amounts[divisor]);
    }
}

void run_part_cut(struct run_part *part, struct period period)
{
    if (period.since_ns > run_start(part->run))
        part->flags &= ~FLAG_BIT(FLAG_STARTED);
    part->period = (struct period){MAX(period.since_ns, run_start(part->run)),
                                   MIN(period.until_ns, run_until(part->run))};
    part->known = 0;
    if (!run_is_schedulers(part->run))
        set_figures(part);
    int64_t elapsed_ns = run_elapsed_ns(part->run);
    if (elapsed_ns != UNKNOWN) {
        struct elapsed elapsed = {reached(part->run, elapsed_ns, part->period.since_ns),
                                  reached(part->run, elapsed_ns, part->period.until_ns)};
        set_products(part, elapsed);
        set_waste(part, elapsed_ns, elapsed);
    }
    set_ratios(part);
}

static void add_amounts(struct sum *sum, const amount *amounts, uint64_t known)
{
    UNROLL_FIELDS
    for (size_t place = 0; place < AMOUNT_COUNT; place++) {
        if ((known & bit_of(place)) == 0)
            continue;
        if (place < FIGURE_COUNT && fields[FIRST_FIGURE + place].over_time == TIME_PEAK)
            sum->amounts[place] = MAX(sum->amounts[place], amounts[place]);
        else
            sum->amounts[place] += amounts[place];
    }
    sum->known |= known;
}

void sum_add(struct sum *sum, const struct run_part *part)
{
    add_amounts(sum, part->amounts, part->known);
    sum->lacking |= run_is_schedulers(part->run) ? 0 : ~part->known;
    int64_t uid = run_number(part->run, FIELD_UID);
    sum->uid = sum->last_job == 0 || sum->uid == uid ? uid : UNKNOWN;

    unsigned counted = sum->last_job == part->job ? sum->last_job_flags : 0;
    for (unsigned left = part->flags & ~counted; left != 0; left &= left - 1)
        sum->jobs[__builtin_ctz(left)]++;
    sum->last_job = part->job;
    sum->last_job_flags = counted | part->flags;
}

void sum_add_run(struct sum *sum, const struct run *run)
{
    struct run_part part = {run, 1, run_flags(run)};
    run_part_cut(&part, (struct period){INT64_MIN, INT64_MAX});
    sum_add(sum, &part);
}

struct sum sum_of_runs(struct run_list runs)
{
    struct sum sum = {0};
    for (size_t i = 0; i < runs.count; i++)
        sum_add_run(&sum, runs.items[i]);
    return sum;
}

void sum_add_amounts(struct sum *sum, const struct sum *other)
{
    add_amounts(sum, other->amounts, other->known);
    sum->lacking |= other->lacking | ~other->known;
}

bool sum_has(const struct sum *sum, enum field figure)
{
    return (sum->known & bit_of(place_of(figure))) != 0;
}

bool sum_is_whole(const struct sum *sum, enum field figure)
{
    return sum_has(sum, figure) && (sum->lacking & bit_of(place_of(figure))) == 0;
}

bool sum_is_lower_bound(const struct sum *sum, enum field figure)
{
    const field_set of_processes =
        FIELD_SET(FIELD_FS_READ, FIELD_FS_WRITE, FIELD_STORAGE_READ, FIELD_STORAGE_WRITE);
    const uint32_t *jobs = sum->jobs;
    if (!sum_has(sum, figure) || fields[figure].use != USE_LEDGER ||
        fields[figure].over_time != TIME_COUNTER)
        return false;
    return !sum_is_whole(sum, figure) || jobs[FLAG_INCOMPLETE] > 0 ||
           jobs[FLAG_MISSING_NODES] > 0 ||
           (jobs[FLAG_FS_INCOMPLETE] > 0 && field_set_has(of_processes, figure)) ||
           (jobs[FLAG_KILLS_INCOMPLETE] > 0 && figure == FIELD_OOM_KILLS) ||
           (figure == FIELD_ESCAPED_CPU && sum_amount(sum, figure) > 0);
}

amount sum_amount(const struct sum *sum, enum field figure)
{
    return sum->amounts[place_of(figure)];
}

int64_t sum_number(const struct sum *sum, enum field figure)
{
    amount value = sum_amount(sum, figure);
    return sum_has(sum, figure) && value <= INT64_MAX ? (int64_t)value : UNKNOWN;
}

double sum_real(const struct sum *sum, enum field figure)
{
    return sum_has(sum, figure) ? (double)sum_amount(sum, figure) : NAN;
}

double sum_ratio(const struct sum *sum, enum ratio ratio)
{
    const amount *pair = &sum->amounts[place_of_dividend(ratio)];
    return pair[1] > 0 ? (double)pair[0] / (double)pair[1] : NAN;
}
