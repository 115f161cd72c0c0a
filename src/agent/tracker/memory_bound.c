#include "agent/tracker/memory_bound.h"

#include "agent/tracker/run.h"
#include "common/log.h"

#include <sys/param.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
/* The kernel charges in batches, so differences this small mean nothing. */
#define NOISE_BYTES (4 * MIB)
#define MIN_TOLERANCE_BYTES (32 * MIB)
#define MIN_INTERVAL_NS (20 * MILLISECOND)
#define MAX_INTERVAL_NS (8 * SECOND)
/* A scheduler sets a new cgroup's limit within this time. */
#define SETUP_NS (2 * SECOND)
/* The longest that a run which is growing goes unread, or that a kill goes unnoticed. */
#define MAX_UNREAD_NS (15 * SECOND)

#define FIELDS_ESSENTIAL (FIELDS(MEMORY_USAGE) | FIELDS(NEEDED) | FIELDS(CACHE))

/* Subtraction that stops at 0, and addition that stops at UNLIMITED. */

static uint64_t less(uint64_t left, uint64_t right)
{
    return left == UNLIMITED ? left : left - MIN(left, right);
}

static uint64_t plus(uint64_t left, uint64_t right)
{
    return left + MIN(right, UNLIMITED - left);
}

static uint64_t times(uint64_t count, uint64_t size)
{
    return count < UNLIMITED / size ? count * size : UNLIMITED;
}

static uint64_t page_bytes(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

field_set memory_bound_fields(const struct run *run)
{
    field_set fields = FIELDS_ESSENTIAL | FIELDS(MEMORY_PEAK) | FIELDS(MEMORY_LIMIT) |
                       FIELDS(RECLAIMABLE_SLAB) | FIELDS(FAULTS) | FIELDS(HUGE_FAULTS);
    if (run_is_job(run))
        fields |= FIELDS(SWAP_USAGE) | FIELDS(SWAP_CACHED) | FIELDS(MAPPED) | FIELDS(ACTIVE_FILE) |
                  FIELDS(RECLAIMED_PAGES) | FIELDS(UNCHARGES);
    return fields;
}

/* Pipes, sockets and tmpfs. */
static uint64_t unstored_writes(const struct run *job)
{
    return less(job->figures.values[FIELD_FS_WRITE], job->figures.values[FIELD_STORAGE_WRITE]);
}

/*
 * The kernel moves a page to its active list when it is used a second time. The multi-generational
 * LRU does not do so for read calls, so there any read that storage did not serve may be one.
 * That includes pipes: the counters cannot tell them from a file that is read again and sent on.
 */
static uint64_t find_working_set(const struct node_counters *node, const struct run *job,
                                 const struct sample *sample)
{
    const uint64_t *totals = job->figures.values;
    uint64_t reused = sample_value_or(sample, FIELD_ACTIVE_FILE, UNLIMITED);
    if (node->has_multi_gen_lru && figures_has(&job->figures, FIELD_FS_READ))
        reused = plus(reused, less(totals[FIELD_FS_READ], totals[FIELD_STORAGE_READ]));
    uint64_t charged = MIN(sample->values[FIELD_CACHE],
                           plus(sample_value_or(sample, FIELD_MAPPED, UNLIMITED), reused));
    return MAX(charged, job->bound.process_mapped);
}

static uint64_t droppable_in(const struct sample *sample)
{
    return plus(sample->values[FIELD_CACHE], sample_value_or(sample, FIELD_RECLAIMABLE_SLAB, 0));
}

static struct memory_point make_point(struct node_counters *node, const struct run *run,
                                      const struct sample *sample)
{
    const uint64_t *values = sample->values;
    struct memory_point point = {
        .time_ns = clock_monotonic(),
        .peak = sample_value_or(sample, FIELD_MEMORY_PEAK, UNLIMITED),
        .limit = sample_value_or(sample, FIELD_MEMORY_LIMIT, UNLIMITED),
        .needed = values[FIELD_NEEDED],
        .droppable = droppable_in(sample),
        .swap = less(sample_value_or(sample, FIELD_SWAP_USAGE, 0),
                     sample_value_or(sample, FIELD_SWAP_CACHED, 0)),
        /* One fault for a page of hugetlbfs can take a gigabyte. */
        .faults = sample_value_or(sample, FIELD_HUGETLB, 0) == 0
                      ? sample_value_or(sample, FIELD_FAULTS, UNLIMITED)
                      : UNLIMITED,
        .evictions = sample_value_or(sample, FIELD_RECLAIMED_PAGES,
                                     sample_value_or(sample, FIELD_UNCHARGES, UNLIMITED)),
        .kills = run->figures.values[FIELD_OOM_KILLS],
    };
    point.held = MAX(less(values[FIELD_MEMORY_USAGE], point.droppable), point.needed);
    if (run_is_job(run))
        point.working_set = find_working_set(node, run, sample);
    /*
     * v1 counts these only for the whole node, which is at least as many. With no faults of the
     * run's own, the count is only where the next interval starts, so one that is too low is safe.
     */
    point.huge_faults = (sample->found & FIELDS(HUGE_FAULTS)) != 0
                            ? values[FIELD_HUGE_FAULTS]
                            : node_huge_faults(node, point.faults == run->bound.last.faults);
    return point;
}

/* The time between two samples. */
struct interval {
    struct memory_point before;
    struct memory_point now;
    bool has_start; /* `before` is known */
};

static uint64_t counted(uint64_t before, uint64_t now)
{
    return before <= now && now != UNLIMITED ? now - before : UNLIMITED;
}

/* Anonymous memory comes only through page faults. */
static uint64_t faulted_bytes(const struct interval *interval)
{
    uint64_t faults =
        interval->has_start ? counted(interval->before.faults, interval->now.faults) : UNLIMITED;
    uint64_t huge = MIN(faults, counted(interval->before.huge_faults, interval->now.huge_faults));
    /* A huge page is what one page of pointers would map. */
    return plus(times(faults - huge, page_bytes()),
                times(huge, page_bytes() / sizeof(uint64_t) * page_bytes()));
}

/* If the high-water mark rose, the part of it that is more than this much cache. Otherwise 0. */
static uint64_t new_peak_without(const struct interval *interval, uint64_t droppable)
{
    bool has_risen = interval->now.peak > interval->before.peak && interval->now.peak != UNLIMITED;
    return has_risen ? less(interval->now.peak, droppable) : 0;
}

/* A spike that came and went unseen is in the high-water mark, and in the count of faults. */
static void raise_needed_peak(struct run *run, const struct interval *interval)
{
    const struct memory_point *before = &interval->before;
    const struct memory_point *now = &interval->now;
    if (before->time_ns == 0 || faulted_bytes(interval) == UNLIMITED)
        return;
    /* The kernel kills only when it has dropped what cache it can. */
    uint64_t spike = now->kills > before->kills
                         ? less(now->peak, MIN(before->droppable, now->droppable))
                         : new_peak_without(interval, MAX(before->droppable, now->droppable));
    spike = less(spike, MAX(before->held - before->needed, now->held - now->needed));
    spike = MIN(spike, plus(before->needed, faulted_bytes(interval)));
    uint64_t seen = run->figures.values[FIELD_NEEDED_PEAK];
    if (now->peak == UNLIMITED || spike <= seen + seen / 64 + NOISE_BYTES)
        return;
    figures_raise(&run->figures, FIELD_NEEDED_PEAK, spike);
    figures_raise(&run->job->figures, FIELD_NEEDED_PEAK, spike);
}

static void follow_limit(struct run *run, const struct interval *interval)
{
    struct memory_bound *bound = &run->bound;
    uint64_t needed_peak = run->figures.values[FIELD_NEEDED_PEAK];
    uint64_t limit = interval->now.limit;
    bool is_set_up = run_age_ns(run) > SETUP_NS || needed_peak > limit;
    /* Which of the two held at the peak is not known, but it fitted within the higher. */
    if (is_set_up && interval->before.limit != UNLIMITED)
        limit = MAX(limit, interval->before.limit);
    if (needed_peak > bound->needed_peak || !is_set_up || bound->limit_at_peak == 0 ||
        bound->limit_at_peak == UNLIMITED)
        bound->limit_at_peak = limit;
}

/* A rise ends when memory falls below its start, or pauses for a quarter of its length. */
static void follow_rise(struct run *run, const struct interval *interval)
{
    struct memory_bound *bound = &run->bound;
    struct memory_rise *rise = &bound->rise;
    const struct memory_point *before = &interval->before;
    int64_t now_ns = interval->now.time_ns;
    uint64_t needed_peak = run->figures.values[FIELD_NEEDED_PEAK];
    bool is_new_peak = needed_peak > bound->needed_peak;
    uint64_t highest = is_new_peak ? needed_peak : interval->now.needed;
    int64_t kill_ns = run->job->bound.first_kill_ns;
    if (before->time_ns == 0 || (kill_ns != 0 && before->time_ns > kill_ns))
        return;
    if (rise->from_ns == 0 || before->needed <= rise->from ||
        before->time_ns - rise->to_ns > MAX(2 * SECOND, (rise->to_ns - rise->from_ns) / 4))
        *rise =
            (struct memory_rise){before->time_ns, before->time_ns, before->needed, before->needed};
    if (highest <= rise->to + NOISE_BYTES)
        return;
    rise->to = highest;
    rise->to_ns = now_ns;
    if (is_new_peak)
        bound->peak_rise = *rise;
}

/* The least cache that there can have been. A spike can push it out, and more I/O bring it back. */
static uint64_t least_droppable(const struct interval *interval, const struct sample *sample)
{
    const struct memory_point *before = &interval->before;
    const struct memory_point *now = &interval->now;
    uint64_t evicted = counted(before->evictions, now->evictions);
    /* v1's count includes freed anonymous pages, and has a large folio as one. */
    if ((sample->found & FIELDS(RECLAIMED_PAGES)) == 0)
        evicted = now->peak > now->limit - now->limit / 32
                      ? UNLIMITED
                      : less(evicted, counted(before->faults, now->faults));
    return MIN(less(before->droppable, times(evicted, page_bytes())), now->droppable);
}

/* The interval in which there would be only as much slack as makes no difference to a request. */
static int64_t interval_for(const struct memory_bound *bound, uint64_t slack, int64_t length_ns,
                            int64_t previous_ns)
{
    uint64_t tolerance =
        MAX(MAX(MIN_TOLERANCE_BYTES, bound->held_peak / 8), bound->last.limit / 64);
    double interval_ns = (double)length_ns * (double)tolerance / (double)MAX(slack, 1);
    if (previous_ns != 0)
        interval_ns = MIN(interval_ns, 1.5 * (double)previous_ns);
    /* With no limit there is no request to advise on. */
    if (interval_ns > (double)MAX_INTERVAL_NS || slack == UNLIMITED ||
        bound->last.limit == UNLIMITED)
        return 0;
    return MAX((int64_t)interval_ns, MIN_INTERVAL_NS);
}

static unsigned long long in_mib(uint64_t bytes)
{
    return bytes / MIB;
}

static void raise_bound(struct run *job, const struct interval *interval,
                        const struct sample *sample)
{
    struct memory_bound *bound = &job->bound;
    const struct memory_point *before = &interval->before;
    const struct memory_point *now = &interval->now;
    uint64_t most_charged = now->peak != UNLIMITED ? now->peak : MAX(now->limit, before->limit);
    uint64_t shown =
        MAX(now->held, new_peak_without(interval, MAX(before->droppable, now->droppable)));
    uint64_t by_peak = MAX(shown, less(most_charged, least_droppable(interval, sample)));
    uint64_t by_faults = MAX(shown, MIN(by_peak, plus(before->held, faulted_bytes(interval))));
    /* v1 counts each page that leaves the cgroup, so also those of a deleted file in tmpfs. */
    if ((sample->found & FIELDS(UNCHARGES)) != 0)
        by_peak =
            MIN(by_peak,
                plus(by_faults, times(counted(before->evictions, now->evictions), page_bytes())));

    /* The charge has the working set in it, unless another cgroup pays for that. */
    uint64_t swap = MAX(before->swap, now->swap);
    uint64_t working_set = MAX(before->working_set, now->working_set);
    uint64_t ceiling = MAX(plus(most_charged, bound->process_mapped), shown);
    struct memory_estimate *open = &bound->since_writes;
    open->by_peak = MAX(open->by_peak, plus(MIN(plus(by_peak, working_set), ceiling), swap));
    open->by_faults = MAX(open->by_faults, plus(MIN(plus(by_faults, working_set), ceiling), swap));
    bound->is_unbounded |= open->by_faults == UNLIMITED;
    bound->sufficient = MAX(bound->sufficient, bound->is_unbounded ? 0 : open->by_faults);
    bound->working_set_peak = MAX(bound->working_set_peak, working_set);
    bound->swap_peak = MAX(bound->swap_peak, swap);
    bound->held_peak = MAX(bound->held_peak, shown);

    TRACE(TRACE_READS,
          RUN_FORMAT ": in MiB it holds %llu, and had at most %llu by its peak, or %llu by its "
                     "faults; its working set is %llu, of %llu of cache",
          RUN_ARGUMENTS(job), in_mib(now->held), in_mib(by_peak), in_mib(by_faults),
          in_mib(working_set), in_mib(now->droppable));

    /* Cache that grows and is deleted before the next sample would count as needed. */
    uint64_t slack =
        MAX(less(by_faults, bound->held_peak), less(now->droppable, before->droppable));
    if (before->time_ns != 0)
        bound->interval_ns =
            interval_for(bound, slack, now->time_ns - before->time_ns, bound->interval_ns);
}

bool memory_bound_stat_lags(const struct node_counters *node, const struct run *run,
                            const struct sample *sample)
{
    const struct memory_point *last = &run->bound.last;
    if ((sample->found & FIELDS_ESSENTIAL) != FIELDS_ESSENTIAL || node->root[0] != '\0' ||
        (last->time_ns == 0 && !run->saw_start))
        return false;
    /* The kernel's own memory is the rest of the charge, and seldom changes quickly. */
    uint64_t parts =
        plus(plus(sample->values[FIELD_NEEDED], droppable_in(sample)), last->held - last->needed);
    uint64_t usage = sample->values[FIELD_MEMORY_USAGE];
    /* Each CPU holds back a batch of the charge, and one of the parts. */
    uint64_t noise = MAX(4 * NOISE_BYTES, 2 * 64 * page_bytes() * node->cpu_count);
    return MAX(parts, usage) - MIN(parts, usage) > noise;
}

/* A sample is passed over while memory.stat lags, which makes the interval longer. */
static bool is_usable(const struct node_counters *node, struct run *run,
                      const struct sample *sample)
{
    struct memory_bound *bound = &run->bound;
    if ((sample->found & FIELDS_ESSENTIAL) != FIELDS_ESSENTIAL) {
        bound->interval_ns = 0;
        return false;
    }
    if (!run->final_read.is_done && memory_bound_stat_lags(node, run, sample)) {
        bound->lagging_since_ns =
            bound->lagging_since_ns != 0 ? bound->lagging_since_ns : clock_monotonic();
        if (clock_monotonic() - bound->lagging_since_ns <= STAT_LAG_NS + SECOND / 4)
            return false;
    }
    bound->lagging_since_ns = 0;
    return true;
}

void memory_bound_update(struct node_counters *node, struct run *run, const struct sample *sample)
{
    struct memory_bound *bound = &run->bound;
    if (!is_usable(node, run, sample))
        return;
    struct interval interval = {bound->last, make_point(node, run, sample),
                                run->saw_start || bound->last.time_ns != 0};
    bound->last = interval.now;
    raise_needed_peak(run, &interval);
    follow_limit(run, &interval);
    follow_rise(run, &interval);
    bound->needed_peak = run->figures.values[FIELD_NEEDED_PEAK];
    if (run_is_job(run))
        raise_bound(run, &interval, sample);
}

void memory_bound_resume(struct run *job)
{
    job->bound.needed_peak = job->figures.values[FIELD_NEEDED_PEAK];
}

uint64_t memory_bound_sufficient(const struct run *job)
{
    const struct memory_bound *bound = &job->bound;
    if (bound->last.time_ns == 0 || bound->is_unbounded)
        return UNLIMITED;
    /* With no I/O counters, anything may have been written to tmpfs. */
    uint64_t unchecked =
        figures_has(&job->figures, FIELD_FS_WRITE) ? 0 : bound->since_writes.by_peak;
    return MAX(MAX(bound->sufficient, unchecked), job->figures.values[FIELD_NEEDED_PEAK]);
}

int64_t memory_bound_due_ns(const struct run *job)
{
    const struct memory_bound *bound = &job->bound;
    int64_t due_ns = bound->interval_ns != 0 ? bound->last.time_ns + bound->interval_ns : INT64_MAX;
    if (bound->lagging_since_ns != 0)
        due_ns = clock_monotonic() + SECOND / 10;
    if (bound->writes_interval_ns != 0)
        due_ns = MIN(due_ns, clock_monotonic() + bound->writes_interval_ns);
    return due_ns;
}

/* How far writes to tmpfs could have taken the job beyond its bound, were there enough of them. */
static uint64_t room_for_writes(const struct memory_bound *bound)
{
    return less(bound->since_writes.by_peak, bound->since_writes.by_faults);
}

bool memory_bound_wants_writes(const struct run *job)
{
    const struct memory_bound *bound = &job->bound;
    if (bound->writes_interval_ns != 0)
        return clock_monotonic() - bound->unstored_ns >= bound->writes_interval_ns / 2;
    /* A job that has begun to read files may be passing them through a pipe. */
    return bound->interval_ns != 0 && room_for_writes(bound) > MIN_TOLERANCE_BYTES &&
           clock_monotonic() - bound->unstored_ns >= 8 * bound->interval_ns;
}

bool memory_bound_awaits_read(const struct run *job)
{
    return less(unstored_writes(job), job->bound.unstored) > NOISE_BYTES;
}

void memory_bound_add_writes(struct run *job)
{
    struct memory_bound *bound = &job->bound;
    if (!figures_has(&job->figures, FIELD_FS_WRITE))
        return;
    int64_t now_ns = clock_monotonic();
    uint64_t slack = MIN(less(unstored_writes(job), bound->unstored), room_for_writes(bound));
    if (!bound->is_unbounded)
        bound->sufficient = MAX(bound->sufficient, plus(bound->since_writes.by_faults, slack));
    bound->writes_interval_ns =
        interval_for(bound, slack, now_ns - bound->unstored_ns, bound->writes_interval_ns);
    bound->since_writes = (struct memory_estimate){0};
    bound->unstored = unstored_writes(job);
    bound->unstored_ns = now_ns;
}

bool memory_bound_wants_mapped(struct run *job)
{
    struct memory_bound *bound = &job->bound;
    int64_t now_ns = clock_monotonic();
    if (bound->last.faults == bound->faults_at_mapped || now_ns - bound->mapped_ns < SECOND / 2)
        return false;
    bound->faults_at_mapped = bound->last.faults;
    bound->mapped_ns = now_ns;
    return true;
}

void memory_bound_set_mapped(struct run *job, uint64_t bytes)
{
    struct memory_bound *bound = &job->bound;
    bound->process_mapped = bytes;
    bound->working_set_peak = MAX(bound->working_set_peak, bytes);
    bound->sufficient =
        MAX(bound->sufficient, plus(plus(bound->last.held, bound->last.swap), bytes));
}

void memory_bound_note_kill(struct run *job)
{
    if (job->bound.first_kill_ns == 0)
        job->bound.first_kill_ns = clock_monotonic();
}

const struct memory_rise *memory_bound_rise_at_kill(const struct run *run)
{
    const struct memory_rise *rise = &run->bound.peak_rise;
    int64_t kill_ns = run->job->bound.first_kill_ns;
    bool had_ended = run->group == NULL && run->energy.life.until_ns < kill_ns &&
                     run->figures.values[FIELD_OOM_KILLS] == 0;
    bool was_growing =
        kill_ns - rise->to_ns <= MAX(MAX_UNREAD_NS, (rise->to_ns - rise->from_ns) / 4);
    return kill_ns != 0 && rise->to_ns != 0 && was_growing && !had_ended ? rise : NULL;
}
