#include "jobs/record/timeline.h"

#include "common/index.h"
#include "common/scan.h"

/* pmcd stamps a fetch once all its agents have answered, so a step can start unseen before that. */
#define LONGEST_FETCH_NS (100 * MILLISECOND)
/* How long a scheduler may take to make a job's or a step's cgroups in all the v1 hierarchies. */
#define LONGEST_BIRTH_NS (5 * SECOND)

static int64_t in_microseconds(int64_t time_ns)
{
    return time_ns - time_ns % MICROSECOND;
}

static int instance_of(const struct reading *reading)
{
    return reading->instance != NULL ? reading->instance->id : 0;
}

static int compare_readings(const void *left, const void *right)
{
    const struct reading *one = left;
    const struct reading *other = right;
    if (one->time_ns != other->time_ns)
        return INDEX_ORDER(one->time_ns, other->time_ns);
    if (one->metric != other->metric)
        return INDEX_ORDER(one->metric, other->metric);
    return INDEX_ORDER(instance_of(one), instance_of(other));
}

static void put(struct readings *line, struct reading reading, int64_t time_ns)
{
    reading.time_ns = time_ns;
    readings_add(line, reading);
}

static bool is_latest(const struct reading *reading)
{
    return reading->time_ns == reading->metric->fetched_ns;
}

/* A cgroup is made with its counters at 0. */
static void put_start(struct readings *line, const struct unit *unit, int64_t time_ns)
{
    for (size_t i = 0; i < unit->readings.count; i++) {
        struct reading reading = unit->readings.items[i];
        const struct metric *metric = reading.metric;
        if (metric->description.sem == PM_SEM_COUNTER && metric->description.type < PM_TYPE_STRING)
            reading.value = NULL;
        else if (metric->fact != FACT_ID && metric->fact != FACT_START)
            continue;
        if (is_latest(&reading))
            put(line, reading, time_ns);
    }
}

/* The sample before came between the making of one v1 cgroup and the next, which began at 0. */
static void put_late_starts(struct readings *line, const struct unit *unit,
                            const struct timeline_rules *rules)
{
    int64_t time_ns = rules->after_ns + MICROSECOND;
    if (!unit->in_archive || !rules->is_continuous ||
        time_ns - unit->facts.numbers[FACT_START] > LONGEST_BIRTH_NS ||
        unit_is_final_at(unit, time_ns + MICROSECOND))
        return;
    for (size_t i = 0; i < unit->readings.count; i++) {
        struct reading reading = unit->readings.items[i];
        const struct metric *metric = reading.metric;
        reading.value = NULL;
        if (metric->description.sem == PM_SEM_COUNTER && metric->fact >= FIRST_FIGURE &&
            metric->fact <= LAST_CGROUP_FIGURE &&
            (unit->facts_new & UINT64_C(1) << metric->fact) != 0 && reading.time_ns > time_ns)
            put(line, reading, time_ns);
    }
}

struct span {
    int64_t start_ns; /* 0 if it cannot be written */
    int64_t end_ns;   /* likewise */
};

static struct span find_span(const struct unit *unit, const struct timeline_rules *rules)
{
    int64_t start_ns = in_microseconds(unit->facts.numbers[FACT_START]);
    int64_t end_ns = in_microseconds(unit->facts.numbers[FACT_END]);
    bool ends = unit_has_ended(unit) && !unit->end_in_archive && end_ns > start_ns;
    bool starts =
        !unit->in_archive && (ends || (!unit_has_ended(unit) && start_ns < rules->now_ns));
    /* Both are moved, so that the rate between them stays true. */
    int64_t late_ns = rules->after_ns + MICROSECOND - start_ns;
    if (starts && late_ns > 0 && late_ns <= LONGEST_FETCH_NS && rules->is_continuous &&
        (ends ? end_ns : start_ns) + late_ns < rules->now_ns) {
        start_ns += late_ns;
        end_ns += late_ns;
    }
    return (struct span){starts && start_ns > rules->after_ns ? start_ns : 0,
                         ends && end_ns > rules->after_ns ? end_ns : 0};
}

static void put_unit(struct readings *line, struct unit *unit, const struct timeline_rules *rules)
{
    /* In a replay, an earlier process has written that. */
    if (unit->readings.items->time_ns <= rules->after_ns)
        unit->in_archive = true;
    struct span span = find_span(unit, rules);
    size_t count_before = line->count;
    if (span.start_ns != 0)
        put_start(line, unit, span.start_ns);
    put_late_starts(line, unit, rules);
    for (size_t i = 0; i < unit->readings.count; i++) {
        const struct reading *reading = &unit->readings.items[i];
        bool is_final = unit_is_final_at(unit, reading->time_ns);
        bool is_new =
            !unit->end_in_archive || !unit_is_final_at(unit, reading->metric->fetched_before_ns);
        if (is_final && span.end_ns != 0 && is_latest(reading))
            put(line, *reading, span.end_ns);
        /* A job goes on to its closing sample, which has the exit code. A step is written once. */
        bool at_own_time = unit->job == NULL ? !is_final || reading->time_ns > span.end_ns
                                             : !is_final || (span.end_ns == 0 && is_new);
        if (at_own_time && reading->time_ns > MAX(rules->after_ns, span.start_ns) &&
            (unit->in_archive || unit_has_ended(unit) ||
             reading->time_ns > unit->facts.numbers[FACT_START]))
            readings_add(line, *reading);
    }
    unit->in_archive = unit->in_archive || line->count > count_before;
    unit->end_in_archive = unit_has_ended(unit);
}

static void put_all_at(struct readings *line, struct unit *unit, int64_t time_ns)
{
    for (size_t i = 0; i < unit->readings.count; i++)
        put(line, unit->readings.items[i], time_ns);
    unit->in_archive = true;
    unit->end_in_archive = unit_has_ended(unit);
}

static bool is_in_list(const char *list, int cpu)
{
    for (uint32_t first = 0, last = 0; scan_number32(&list, &first); scan_literal(&list, ",")) {
        if (!scan_literal(&list, "-") || !scan_number32(&list, &last))
            last = first;
        if ((uint32_t)cpu >= first && (uint32_t)cpu <= last)
            return true;
    }
    return false;
}

static void put_context(struct readings *line, const struct readings *context, const char *cpus,
                        int64_t after_ns)
{
    for (size_t i = 0; i < context->count; i++) {
        const struct reading *reading = &context->items[i];
        if (reading->time_ns > after_ns && (reading->metric->scope != SCOPE_CPU || cpus == NULL ||
                                            is_in_list(cpus, instance_of(reading))))
            readings_add(line, *reading);
    }
}

struct readings timeline_make(struct unit *job, const struct readings *context,
                              const struct timeline_rules *rules)
{
    struct readings line = {0};
    for (struct unit *unit = job; unit != NULL; unit = unit_next(unit)) {
        if (!unit_is_open(unit) || unit->readings.count == 0)
            continue;
        if (rules->all_at_ns != 0)
            put_all_at(&line, unit, rules->all_at_ns);
        else
            put_unit(&line, unit, rules);
    }
    if (line.count == 0)
        return line;
    put_context(&line, context, job->facts.texts[FACT_CPU_LIST],
                MAX(rules->after_ns, job->facts.numbers[FACT_START]));
    qsort(line.items, line.count, sizeof *line.items, compare_readings);

    /* An archive of pmlogger's can have a metric twice in one instant. */
    size_t kept = 1;
    for (size_t i = 1; i < line.count; i++) {
        if (compare_readings(&line.items[kept - 1], &line.items[i]) != 0)
            line.items[kept++] = line.items[i];
    }
    line.count = kept;
    return line;
}
