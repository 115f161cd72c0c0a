#include "jobs/page/trace.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"
#include "jobs/page/selection.h"
#include "jobs/source.h"

#include <math.h>

/* Enough for the samples on either side of the job's life, its final figures among them. */
static const double MARGIN_S = 180;

enum { CLOCK = MOST_ADDENDS, METRICS_PER_MEASURE };
enum { PERCPU_USAGE, PERCPU_PAIRS, CPU_LIST, CORE_METRICS };

/* What one record has for one line. */
struct tally_of_line {
    double sum;
    double clock_s;
    size_t count;
};

struct feed {
    struct selection selection; /* each slot is a line's place */
    size_t first_line;
    size_t line_count;
};

struct reading {
    const struct trace_request *request;
    struct trace *trace;
    struct playback *playback;
    struct feed *feeds;
    struct tally_of_line *tallies;
    struct selection job;
    struct selection cpus; /* each slot is a CPU's number */
    double cores_sampled_s;
};

static size_t metric_of(size_t measure, size_t role)
{
    return CORE_METRICS + measure * METRICS_PER_MEASURE + role;
}

static int open_archive(struct reading *reading)
{
    size_t count = metric_of(measure_count, 0);
    const char **names = alloc_zeroed(count, sizeof *names);
    names[PERCPU_USAGE] = AGENT_METRIC("job.percpu.usage");
    names[PERCPU_PAIRS] = AGENT_METRIC("job.cpu.usage_percpu");
    names[CPU_LIST] = AGENT_METRIC("job.cpu.list");
    for (size_t i = 0; i < measure_count; i++) {
        memcpy(&names[metric_of(i, 0)], measures[i].addends, sizeof measures[i].addends);
        names[metric_of(i, CLOCK)] = measures[i].clock;
    }
    const struct trace_request *request = reading->request;
    int status = playback_open(
        json_string_value(json_object_get(request->host, "archive")), names, count,
        request->origin_ns + (int64_t)((request->life.span.from_s - MARGIN_S) * SECOND),
        &reading->playback);
    free(names);
    return status;
}

static bool has_parts(const struct measure *measure)
{
    return measure->scope == SCOPE_EACH_PART || measure->scope == SCOPE_EACH_SENSOR;
}

static size_t line_for(struct trace *trace, size_t first_line, const struct measure *measure,
                       const char *part)
{
    for (size_t i = first_line; i < trace->line_count; i++) {
        if (!has_parts(measure) || strcmp(trace->lines[i].part, part) == 0)
            return i;
    }
    trace->lines = alloc_resized(trace->lines, trace->line_count + 1, sizeof *trace->lines);
    trace->lines[trace->line_count] =
        (struct line){measure,
                      has_parts(measure) ? alloc_string(part) : NULL,
                      {.kind = measure->kind, .has_own_clock = measure->clock != NULL}};
    return trace->line_count++;
}

static void add_fact(struct reading *reading, const struct measure *measure)
{
    const json_t *fact = json_object_get(reading->request->host, measure->key);
    if (!json_is_number(fact))
        return;
    struct trace *trace = reading->trace;
    size_t line = line_for(trace, trace->line_count, measure, NULL);
    struct track *track = &trace->lines[line].track;
    struct span span = reading->request->life.span;
    track->skipped_s = INFINITY;
    track_add(track, span.from_s, json_number_value(fact), 0);
    track_add(track, span.until_s, json_number_value(fact), 0);
}

static void choose_instances(struct reading *reading)
{
    const json_t *host = reading->request->host;
    struct trace *trace = reading->trace;
    reading->feeds = alloc_zeroed(measure_count, sizeof *reading->feeds);
    for (size_t i = 0; i < measure_count; i++) {
        struct feed *feed = &reading->feeds[i];
        feed->selection =
            selection_make(reading->playback, metric_of(i, 0), measures[i].scope, host);
        feed->first_line = trace->line_count;
        for (size_t j = 0; j < feed->selection.count; j++) {
            struct chosen *chosen = &feed->selection.instances[j];
            chosen->slot = line_for(trace, feed->first_line, &measures[i], chosen->part);
        }
        feed->line_count = trace->line_count - feed->first_line;
    }
    reading->tallies = alloc_zeroed(trace->line_count + 1, sizeof *reading->tallies);

    reading->job = selection_make(reading->playback, metric_of(0, 0), SCOPE_JOB, host);
    reading->cpus = selection_make(reading->playback, PERCPU_USAGE, SCOPE_EACH_PART, host);
    for (size_t i = 0; i < reading->cpus.count; i++) {
        const char *part = reading->cpus.instances[i].part;
        uint32_t number = 0;
        bool is_cpu = scan_literal(&part, "cpu") && scan_number32(&part, &number);
        reading->cpus.instances[i].slot = is_cpu ? number : MOST_CPUS;
    }
}

static void tally_metric(struct reading *reading, size_t measure, size_t role)
{
    const struct instance_number *values = NULL;
    int count = playback_numbers(reading->playback, metric_of(measure, role), &values);
    for (int i = 0; i < count; i++) {
        const struct chosen *chosen =
            selection_find(&reading->feeds[measure].selection, values[i].instance);
        if (chosen == NULL)
            continue;
        struct tally_of_line *tally = &reading->tallies[chosen->slot];
        double value = values[i].number;
        if (role == CLOCK) {
            tally->clock_s = value;
        } else {
            tally->sum += value;
            tally->count++;
        }
    }
}

/* A metric that is not in a record is logged at another pace; one with no value has a gap. */
static void read_measure(struct reading *reading, size_t position, double time_s)
{
    const struct measure *measure = &measures[position];
    const struct feed *feed = &reading->feeds[position];
    if (feed->line_count == 0 || !playback_has(reading->playback, metric_of(position, 0)))
        return;
    struct tally_of_line *tallies = &reading->tallies[feed->first_line];
    for (size_t i = 0; i < feed->line_count; i++)
        tallies[i] = (struct tally_of_line){.clock_s = measure->clock != NULL ? NAN : time_s};
    for (size_t role = 0; role < MOST_ADDENDS && measure->addends[role] != NULL; role++)
        tally_metric(reading, position, role);
    if (measure->clock != NULL)
        tally_metric(reading, position, CLOCK);
    for (size_t i = 0; i < feed->line_count; i++) {
        struct track *track = &reading->trace->lines[feed->first_line + i].track;
        double value = tallies[i].count > 0 ? tallies[i].sum : NAN;
        if (measure->scope == SCOPE_JOB_CPUS)
            value /= (double)tallies[i].count;
        track_add(track, time_s, measure->scale > 0 ? value * measure->scale : value,
                  tallies[i].clock_s);
    }
}

static const char *string_of_job(struct reading *reading, size_t metric)
{
    const struct instance_number *values = NULL;
    for (int i = playback_numbers(reading->playback, metric, &values); i-- > 0;) {
        if (selection_find(&reading->job, values[i].instance) != NULL)
            return playback_string(reading->playback, metric, i);
    }
    return NULL;
}

static bool set_cores(struct reading *reading)
{
    struct cores *cores = &reading->trace->cores;
    bool found = false;
    const struct instance_number *values = NULL;
    int count = playback_numbers(reading->playback, PERCPU_USAGE, &values);
    for (int i = 0; i < count; i++) {
        const struct chosen *cpu = selection_find(&reading->cpus, values[i].instance);
        if (cpu != NULL)
            cores_set(cores, (uint32_t)cpu->slot, values[i].number);
        found |= cpu != NULL;
    }
    const char *pairs = found ? NULL : string_of_job(reading, PERCPU_PAIRS);
    if (pairs != NULL)
        cores_set_pairs(cores, pairs);
    return found || pairs != NULL;
}

static void read_cores(struct reading *reading, double time_s)
{
    struct cores *cores = &reading->trace->cores;
    const struct trace_request *request = reading->request;
    if (time_s - reading->cores_sampled_s < request->core_interval_s && !cores->moments.broken &&
        time_s < request->life.span.until_s - request->core_interval_s)
        return;
    /* A cpuset is made before the scheduler narrows it, so the last list is the one to go by. */
    const char *list = string_of_job(reading, CPU_LIST);
    if (list != NULL && (cores->allowed == NULL || time_s <= request->life.span.until_s)) {
        free(cores->allowed);
        cores->allowed = alloc_string(list);
    }
    if (set_cores(reading)) {
        cores_sample(cores, time_s);
        reading->cores_sampled_s = time_s;
    }
}

static int read_records(struct reading *reading)
{
    struct trace *trace = reading->trace;
    for (;;) {
        int64_t time_ns = 0;
        int status = playback_next(reading->playback, &time_ns);
        double time_s = (double)(time_ns - reading->request->origin_ns) / SECOND;
        if (status <= PLAYBACK_END || time_s > reading->request->life.span.until_s + MARGIN_S)
            return status < 0 ? status : 0;
        if (status == PLAYBACK_MARK) {
            for (size_t i = 0; i < trace->line_count; i++)
                trace->lines[i].track.broken = true;
            cores_break(&trace->cores);
            continue;
        }
        for (size_t i = 0; i < measure_count; i++)
            read_measure(reading, i, time_s);
        read_cores(reading, time_s);
    }
}

static void fit_to_life(struct trace *trace, const struct trace_request *request)
{
    for (size_t i = 0; i < trace->line_count; i++) {
        enum scope scope = trace->lines[i].measure->scope;
        if (scope == SCOPE_JOB || scope == SCOPE_EACH_PART)
            track_fit_to_life(&trace->lines[i].track, request->life);
    }
    cores_finish(&trace->cores, request->life, request->core_interval_s);
}

int trace_read(const struct trace_request *request, struct trace *trace)
{
    *trace = (struct trace){0};
    struct reading reading = {request, trace, .cores_sampled_s = -INFINITY};
    int status = open_archive(&reading);
    if (status < 0)
        return status;
    choose_instances(&reading);
    status = read_records(&reading);
    fit_to_life(trace, request);
    for (size_t i = 0; reading.job.count > 0 && i < measure_count; i++) {
        if (measures[i].scope == SCOPE_FACT)
            add_fact(&reading, &measures[i]);
    }

    for (size_t i = 0; i < measure_count; i++)
        selection_free(&reading.feeds[i].selection);
    selection_free(&reading.job);
    selection_free(&reading.cpus);
    free(reading.feeds);
    free(reading.tallies);
    playback_close(reading.playback);
    return status;
}

void trace_free(struct trace *trace)
{
    for (size_t i = 0; i < trace->line_count; i++) {
        free(trace->lines[i].part);
        track_free(&trace->lines[i].track);
    }
    free(trace->lines);
    cores_free(&trace->cores);
    *trace = (struct trace){0};
}
