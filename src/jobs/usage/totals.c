#include "jobs/usage/totals.h"

#include "common/clock.h"

#include <math.h>

/* Sensors are read on a timer, so a little of every run goes unmeasured. */
static bool has_all_energy(const int64_t *numbers)
{
    int64_t length_ns = numbers[NUMBER_END] - numbers[NUMBER_START];
    int64_t measured_ns = numbers[NUMBER_ENERGY_MEASURED_NS];
    return numbers[NUMBER_ENERGY] != UNKNOWN &&
           (measured_ns == UNKNOWN || length_ns - measured_ns <= length_ns / 20 + 10 * SECOND);
}

unsigned totals_traits_of(const struct ledger_entry *run)
{
    const int64_t *numbers = run->numbers;
    bool has_energy = numbers[NUMBER_ENERGY] != UNKNOWN;
    const bool traits[TRAIT_COUNT] = {
        [TRAIT_ANY] = true,
        [TRAIT_INCOMPLETE] = numbers[NUMBER_COMPLETE] == 0,
        [TRAIT_UNMEASURED] = numbers[NUMBER_CPU_NS] == UNKNOWN || numbers[NUMBER_CPUS] == UNKNOWN,
        [TRAIT_WHOLE_NODE] = entry_text_is(run, TEXT_CPUS_SOURCE, "node"),
        [TRAIT_ACCOUNT_FROM_ENVIRONMENT] = run->texts[TEXT_ACCOUNT] != NULL &&
                                           entry_text_is(run, TEXT_ACCOUNT_SOURCE, "environment"),
        [TRAIT_ACCOUNT_NOT_FROM_HOOK] = !entry_text_is(run, TEXT_ACCOUNT_SOURCE, "hook"),
        [TRAIT_ENERGY_LACKING] = !has_all_energy(numbers),
        [TRAIT_ENERGY_ESTIMATED] = has_energy && numbers[NUMBER_ENERGY_ESTIMATE] == 1,
        [TRAIT_ENERGY_PERHAPS_ESTIMATED] = has_energy && numbers[NUMBER_ENERGY_ESTIMATE] != 0,
        [TRAIT_ENERGY_OF_PARTS] = has_energy && numbers[NUMBER_ENERGY_WHOLE_NODE] == 0,
        [TRAIT_ENERGY_PERHAPS_OF_PARTS] = has_energy && numbers[NUMBER_ENERGY_WHOLE_NODE] != 1,
    };
    unsigned bits = 0;
    for (unsigned trait = 0; trait < TRAIT_COUNT; trait++)
        bits |= (unsigned)traits[trait] << trait;
    return bits;
}

bool totals_overlap(const struct ledger_entry *run, struct period period)
{
    int64_t start_ns = run->numbers[NUMBER_START];
    return start_ns < period.until_ns &&
           (start_ns >= period.since_ns || run->numbers[NUMBER_END] > period.since_ns);
}

/*
 * What a figure that grows by `figure` every `every_ns` gains in the part. Both ends are rounded
 * down from the run's start, so the parts add up exactly, wherever the run is cut.
 */
static amount gain(const struct part *part, int64_t figure, int64_t every_ns)
{
    int64_t start_ns = part->run->numbers[NUMBER_START];
    amount before = (amount)figure * (uint64_t)(part->period.since_ns - start_ns);
    amount after = (amount)figure * (uint64_t)(part->period.until_ns - start_ns);
    if (every_ns == 1)
        return after - before;
    return after / (uint64_t)every_ns - (before > 0 ? before / (uint64_t)every_ns : 0);
}

static void set_held(struct part *part, enum sum sum, enum entry_number number, int64_t unit_ns)
{
    int64_t held = part->run->numbers[number];
    part->sums[sum] = held != UNKNOWN ? gain(part, held, unit_ns) : 0;
    part->known |= held != UNKNOWN ? BIT(sum) : 0;
}

static void set_spread(struct part *part, enum sum sum, enum entry_number number)
{
    const int64_t *numbers = part->run->numbers;
    int64_t length_ns = numbers[NUMBER_END] - numbers[NUMBER_START];
    if (numbers[number] == UNKNOWN || length_ns != part->period.until_ns - part->period.since_ns) {
        set_held(part, sum, number, length_ns);
    } else {
        part->sums[sum] = (amount)numbers[number];
        part->known |= BIT(sum);
    }
}

static void set_pair(struct part *part, enum sum pair, enum sum dividend, enum sum divisor)
{
    bool has_both = (part->known & BIT(dividend)) != 0 && (part->known & BIT(divisor)) != 0;
    part->sums[pair] = has_both ? part->sums[dividend] : 0;
    part->sums[pair + 1] = has_both ? part->sums[divisor] : 0;
    unsigned bits = BIT(pair) | BIT(pair + 1);
    part->known = has_both ? part->known | bits : part->known & ~bits;
}

void totals_cut(struct part *part, struct period period)
{
    const int64_t *numbers = part->run->numbers;
    if (period.since_ns <= numbers[NUMBER_START])
        period.since_ns = numbers[NUMBER_START];
    else
        part->traits &= ~BIT(TRAIT_STARTED);
    if (period.until_ns > numbers[NUMBER_END])
        period.until_ns = numbers[NUMBER_END];
    part->period = period;
    part->known = 0;

    set_spread(part, SUM_CPU_NS, NUMBER_CPU_NS);
    set_spread(part, SUM_OOM_KILLS, NUMBER_OOM_KILLS);
    set_spread(part, SUM_ENERGY_UJ, NUMBER_ENERGY);
    set_spread(part, SUM_GPU_ENERGY_UJ, NUMBER_GPU_ENERGY);
    set_spread(part, SUM_GPU_BUSY_NS, NUMBER_GPU_BUSY_NS);
    set_spread(part, SUM_GPU_MEASURED_NS, NUMBER_GPU_MEASURED_NS);
    set_held(part, SUM_CPU_ALLOCATED_NS, NUMBER_CPUS, 1);
    set_held(part, SUM_GPU_ALLOCATED_NS, NUMBER_GPUS, 1);
    set_held(part, SUM_MEMORY_ALLOCATED_BYTE_S, NUMBER_MEMORY_LIMIT, SECOND);
    set_held(part, SUM_PAIRED_MEMORY_NEEDED_BYTE_S, NUMBER_MEMORY_NEEDED, SECOND);
    set_pair(part, SUM_PAIRED_CPU_NS, SUM_CPU_NS, SUM_CPU_ALLOCATED_NS);
    set_pair(part, SUM_PAIRED_MEMORY_NEEDED_BYTE_S, SUM_PAIRED_MEMORY_NEEDED_BYTE_S,
             SUM_MEMORY_ALLOCATED_BYTE_S);
    set_pair(part, SUM_GPU_BUSY_NS, SUM_GPU_BUSY_NS, SUM_GPU_MEASURED_NS);
}

static void raise_to(int64_t *peak, int64_t figure)
{
    *peak = figure > *peak ? figure : *peak;
}

void totals_add(struct totals *totals, const struct part *part)
{
    const int64_t *numbers = part->run->numbers;
    if (totals->last_job == 0) {
        totals->memory_peak_bytes = totals->memory_needed_peak_bytes = UNKNOWN;
        totals->uid = numbers[NUMBER_UID];
    }
    if (totals->uid != numbers[NUMBER_UID])
        totals->uid = UNKNOWN;
    raise_to(&totals->memory_peak_bytes, numbers[NUMBER_MEMORY_PEAK]);
    raise_to(&totals->memory_needed_peak_bytes, numbers[NUMBER_MEMORY_NEEDED]);
    for (size_t sum = 0; sum < SUM_COUNT; sum++)
        totals->sums[sum] += part->sums[sum];
    totals->known |= part->known;

    unsigned counted = totals->last_job == part->job ? totals->last_job_traits : 0;
    for (unsigned trait = 0; trait < TRAIT_COUNT; trait++)
        totals->jobs[trait] += (part->traits & ~counted) >> trait & 1;
    totals->last_job = part->job;
    totals->last_job_traits = counted | part->traits;
}

bool totals_know(const struct totals *totals, enum sum sum)
{
    return (totals->known & BIT(sum)) != 0;
}

double totals_in_units(const struct totals *totals, enum sum sum, double unit)
{
    return totals_know(totals, sum) ? (double)totals->sums[sum] / unit : NAN;
}

double totals_ratio(const struct totals *totals, enum sum dividend)
{
    amount divisor = totals->sums[dividend + 1];
    return divisor > 0 ? (double)totals->sums[dividend] / (double)divisor : NAN;
}

amount totals_wasted_ns(const struct totals *totals)
{
    amount used = totals->sums[SUM_PAIRED_CPU_NS];
    amount allocated = totals->sums[SUM_PAIRED_CPU_ALLOCATED_NS];
    return allocated > used ? allocated - used : 0;
}
