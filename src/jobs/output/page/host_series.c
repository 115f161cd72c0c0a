#include "jobs/output/page/host_series.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"
#include "common/scan.h"
#include "jobs/output/page/playback.h"
#include "jobs/pcp/fetch_result.h"
#include "jobs/pcp/pmcd_client.h"

#include <math.h>
#include <stdlib.h>

#define JOB(name) AGENT_METRIC("job." name)
#define NODE(name) AGENT_METRIC("node." name)
#define PER_MICRO 1e-6

const struct measure measures[] = {
    {"cpu", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.usage")}},
    {"cpu_system", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.system")}},
    {"cpu_throttled", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.throttled.time")}},
    {"frequency", SERIES_GAUGE, SCOPE_JOB_CPUS, JOIN_MEAN, {"hinv.cpu.clock"}},

    {"memory_needed", SERIES_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.needed")}},
    {"memory_peak", SERIES_LEVEL, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.needed_peak")}},
    {"memory_usage", SERIES_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.usage")}},
    {"memory_swap", SERIES_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.swap.usage")}},

    {"pressure_cpu", SERIES_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.cpu.some")}},
    {"pressure_memory", SERIES_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.memory.some")}},
    {"pressure_io", SERIES_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.io.some")}},

    {"fs_read", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("fs.read_bytes")}},
    {"fs_write", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("fs.write_bytes")}},
    {"io_read", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("io.read_bytes")}},
    {"io_write", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("io.write_bytes")}},

    {"power",
     SERIES_COUNTER,
     SCOPE_JOB,
     JOIN_SUM,
     {JOB("energy.total")},
     JOB("energy.measured"),
     PER_MICRO},
    {"node_power", SERIES_GAUGE, SCOPE_NODE, JOIN_SUM, {NODE("power.total")}},
    {"sensor", SERIES_GAUGE, SCOPE_EACH_SENSOR, JOIN_SUM, {NODE("power.sensor")}},

    {"gpu_busy",
     SERIES_COUNTER,
     SCOPE_EACH_PART,
     JOIN_MEAN,
     {JOB("gpu.busy")},
     JOB("gpu.measured")},
    {"gpu_throttled",
     SERIES_COUNTER,
     SCOPE_EACH_PART,
     JOIN_MEAN,
     {JOB("gpu.throttled")},
     JOB("gpu.measured")},
    {"gpu_memory", SERIES_GAUGE, SCOPE_EACH_PART, JOIN_HIGHEST, {JOB("gpu.memory.used")}},
    {"gpu_power", SERIES_GAUGE, SCOPE_EACH_PART, JOIN_SUM, {JOB("gpu.power")}},
    {"gpu_clock", SERIES_GAUGE, SCOPE_EACH_PART, JOIN_MEAN, {JOB("gpu.clock.sm")}},
    {"gpu_temperature", SERIES_GAUGE, SCOPE_EACH_PART, JOIN_HIGHEST, {JOB("gpu.temperature")}},

    {"node_cpu",
     SERIES_COUNTER,
     SCOPE_NODE,
     JOIN_SUM,
     {"kernel.all.cpu.user", "kernel.all.cpu.nice", "kernel.all.cpu.sys"}},
    {"node_cpus", SERIES_LEVEL, SCOPE_NODE, JOIN_SUM, {"hinv.ncpu"}},
    {"node_memory", SERIES_LEVEL, SCOPE_NODE, JOIN_MEAN, {"mem.physmem"}},
    {"node_memory_available", SERIES_GAUGE, SCOPE_NODE, JOIN_MEAN, {"mem.util.available"}},
    {"node_disk_read", SERIES_COUNTER, SCOPE_NODE, JOIN_SUM, {"disk.all.read_bytes"}},
    {"node_disk_write", SERIES_COUNTER, SCOPE_NODE, JOIN_SUM, {"disk.all.write_bytes"}},
    {"node_network_in", SERIES_COUNTER, SCOPE_NODE, JOIN_SUM, {"network.all.in.bytes"}},
    {"node_network_out", SERIES_COUNTER, SCOPE_NODE, JOIN_SUM, {"network.all.out.bytes"}},

    {"cpus_allocated", SERIES_LEVEL, SCOPE_FACT, JOIN_SUM},
    {"memory_limit_bytes", SERIES_LEVEL, SCOPE_FACT, JOIN_HIGHEST},
    {"power_mean_w", SERIES_LEVEL, SCOPE_FACT, JOIN_SUM},
};

const size_t measure_count = COUNT_OF(measures);

/* The agent lists a CPU once time has been spent on it, so until then its time was 0. */
static struct core *list_core(struct cores *cores, uint32_t number)
{
    if (number >= cores->count) {
        cores->by_number = alloc_resized(cores->by_number, number + 1, sizeof *cores->by_number);
        while (cores->count <= number)
            cores->by_number[cores->count++] = (struct core){.series.kind = SERIES_COUNTER};
    }
    struct core *core = &cores->by_number[number];
    for (size_t i = 0; !core->listed && i < cores->moments.count; i++) {
        const struct sample *moment = &cores->moments.samples[i];
        core->series.broken = moment->after_break;
        series_add(&core->series, moment->time_s, 0, moment->time_s);
    }
    core->listed = true;
    return core;
}

void cores_set(struct cores *cores, uint32_t number, double used_s)
{
    if (number < MAX_CPUS)
        list_core(cores, number)->used_s = used_s;
}

void cores_set_pairs(struct cores *cores, const char *pairs)
{
    uint32_t number = 0;
    uint64_t used_ns = 0;
    while (scan_number32(&pairs, &number) && scan_literal(&pairs, ":") &&
           scan_number(&pairs, &used_ns)) {
        cores_set(cores, number, (double)used_ns / SECOND);
        scan_literal(&pairs, ",");
    }
}

static void list_allowed(struct cores *cores, const char *list)
{
    for (uint32_t first = 0; scan_number32(&list, &first); scan_literal(&list, ",")) {
        uint32_t last = first;
        if (scan_literal(&list, "-"))
            scan_number32(&list, &last);
        for (uint32_t number = first; number <= last && number < MAX_CPUS; number++)
            list_core(cores, number);
    }
}

void cores_sample(struct cores *cores, double time_s)
{
    for (size_t number = 0; number < cores->count; number++) {
        struct core *core = &cores->by_number[number];
        core->series.broken = cores->moments.broken;
        if (core->listed)
            series_add(&core->series, time_s, core->used_s, time_s);
    }
    series_add(&cores->moments, time_s, 0, time_s);
}

void cores_break(struct cores *cores)
{
    cores->moments.broken = true;
}

void cores_finish(struct cores *cores, struct life life, double skipped_s)
{
    if (cores->allowed != NULL && cores->moments.count > 0)
        list_allowed(cores, cores->allowed);
    for (size_t number = 0; number < cores->count; number++) {
        cores->by_number[number].series.skipped_s = skipped_s;
        series_fit_to_life(&cores->by_number[number].series, life);
    }
}

void cores_free(struct cores *cores)
{
    for (size_t number = 0; number < cores->count; number++)
        series_free(&cores->by_number[number].series);
    free(cores->by_number);
    free(cores->allowed);
    series_free(&cores->moments);
    *cores = (struct cores){0};
}

/* The instances of a metric that belong to one job, or to its context. */

struct chosen {
    int id;
    char *part;  /* what follows "JOB::" in its name, or else all of it */
    size_t slot; /* for the caller */
};

struct selection {
    struct chosen *instances; /* by id */
    size_t count;
    size_t next; /* records mostly have their values in that order too */
};

static int compare_ids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct chosen *)left)->id, ((const struct chosen *)right)->id);
}

static const struct chosen *selection_search(const struct selection *selection, int id)
{
    return bsearch(&(struct chosen){.id = id}, selection->instances, selection->count,
                   sizeof *selection->instances, compare_ids);
}

/* Null if it is not one of them. */
static inline const struct chosen *selection_find(struct selection *selection, int id)
{
    if (selection->count == 0)
        return NULL;
    size_t next = selection->next < selection->count ? selection->next : 0;
    const struct chosen *found = &selection->instances[next];
    if (found->id != id)
        found = selection_search(selection, id);
    if (found != NULL)
        selection->next = (size_t)(found - selection->instances) + 1;
    return found;
}

static const char *part_of_job(const char *name, const char *job)
{
    return scan_literal(&name, job) && scan_literal(&name, "::") ? name : NULL;
}

static bool was_used(const char *cpu, const json_t *host)
{
    const json_t *used = json_object_get(host, "percpu_ns");
    return json_object_size(used) == 0 ||
           (scan_literal(&cpu, "cpu") && json_object_get(used, cpu) != NULL);
}

static const char *choose(const char *name, enum scope scope, const json_t *host)
{
    const char *job = json_string_value(json_object_get(host, "instance"));
    switch (scope) {
    case SCOPE_JOB:
        return strcmp(name, job) == 0 ? name : NULL;
    case SCOPE_EACH_PART:
        return part_of_job(name, job);
    case SCOPE_JOB_CPUS:
        return was_used(name, host) ? name : NULL;
    default:
        return name;
    }
}

/* `host` is an item of the facts' `hosts`. */
static struct selection selection_make(const struct playback *playback, size_t metric,
                                       enum scope scope, const json_t *host)
{
    struct selection selection = {0};
    size_t capacity = 0;
    int *ids = NULL;
    char **names = NULL;
    size_t count = playback_instances(playback, metric, &ids, &names);
    for (size_t i = 0; i < (scope == SCOPE_NODE ? 1 : count); i++) {
        const char *part = scope == SCOPE_NODE ? "" : choose(names[i], scope, host);
        if (part == NULL)
            continue;
        selection.instances = alloc_room(selection.instances, &capacity, selection.count + 1,
                                         sizeof *selection.instances);
        selection.instances[selection.count++] =
            (struct chosen){scope == SCOPE_NODE ? SINGULAR : ids[i], alloc_string(part)};
    }
    free(ids);
    free(names);
    if (selection.count > 1)
        qsort(selection.instances, selection.count, sizeof *selection.instances, compare_ids);
    return selection;
}

static void selection_free(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        free(selection->instances[i].part);
    free(selection->instances);
    *selection = (struct selection){0};
}

/* Enough for the samples on either side of the job's life, its final figures among them. */
static const double MARGIN_S = 180;

enum { CLOCK = MAX_ADDENDS, METRICS_PER_MEASURE };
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
    const struct host_series_request *request;
    struct host_series *host_series;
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
    const struct host_series_request *request = reading->request;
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

static size_t line_for(struct host_series *host_series, size_t first_line,
                       const struct measure *measure, const char *part)
{
    for (size_t i = first_line; i < host_series->line_count; i++) {
        if (!has_parts(measure) || strcmp(host_series->lines[i].part, part) == 0)
            return i;
    }
    host_series->lines =
        alloc_resized(host_series->lines, host_series->line_count + 1, sizeof *host_series->lines);
    host_series->lines[host_series->line_count] =
        (struct named_series){measure,
                              has_parts(measure) ? alloc_string(part) : NULL,
                              {.kind = measure->kind, .has_own_clock = measure->clock != NULL}};
    return host_series->line_count++;
}

static void add_fact(struct reading *reading, const struct measure *measure)
{
    const json_t *fact = json_object_get(reading->request->host, measure->key);
    if (!json_is_number(fact))
        return;
    struct host_series *host_series = reading->host_series;
    size_t line = line_for(host_series, host_series->line_count, measure, NULL);
    struct series *series = &host_series->lines[line].series;
    struct span span = reading->request->life.span;
    series->skipped_s = INFINITY;
    series_add(series, span.from_s, json_number_value(fact), 0);
    series_add(series, span.until_s, json_number_value(fact), 0);
}

static void choose_instances(struct reading *reading)
{
    const json_t *host = reading->request->host;
    struct host_series *host_series = reading->host_series;
    reading->feeds = alloc_zeroed(measure_count, sizeof *reading->feeds);
    for (size_t i = 0; i < measure_count; i++) {
        struct feed *feed = &reading->feeds[i];
        feed->selection =
            selection_make(reading->playback, metric_of(i, 0), measures[i].scope, host);
        feed->first_line = host_series->line_count;
        for (size_t j = 0; j < feed->selection.count; j++) {
            struct chosen *chosen = &feed->selection.instances[j];
            chosen->slot = line_for(host_series, feed->first_line, &measures[i], chosen->part);
        }
        feed->line_count = host_series->line_count - feed->first_line;
    }
    reading->tallies = alloc_zeroed(host_series->line_count + 1, sizeof *reading->tallies);

    reading->job = selection_make(reading->playback, metric_of(0, 0), SCOPE_JOB, host);
    reading->cpus = selection_make(reading->playback, PERCPU_USAGE, SCOPE_EACH_PART, host);
    for (size_t i = 0; i < reading->cpus.count; i++) {
        const char *part = reading->cpus.instances[i].part;
        uint32_t number = 0;
        bool is_cpu = scan_literal(&part, "cpu") && scan_number32(&part, &number);
        reading->cpus.instances[i].slot = is_cpu ? number : MAX_CPUS;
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
    for (size_t role = 0; role < MAX_ADDENDS && measure->addends[role] != NULL; role++)
        tally_metric(reading, position, role);
    if (measure->clock != NULL)
        tally_metric(reading, position, CLOCK);
    for (size_t i = 0; i < feed->line_count; i++) {
        struct series *series = &reading->host_series->lines[feed->first_line + i].series;
        double value = tallies[i].count > 0 ? tallies[i].sum : NAN;
        if (measure->scope == SCOPE_JOB_CPUS)
            value /= (double)tallies[i].count;
        series_add(series, time_s, measure->scale > 0 ? value * measure->scale : value,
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
    struct cores *cores = &reading->host_series->cores;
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
    struct cores *cores = &reading->host_series->cores;
    const struct host_series_request *request = reading->request;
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
    struct host_series *host_series = reading->host_series;
    for (;;) {
        int64_t time_ns = 0;
        int status = playback_next(reading->playback, &time_ns);
        double time_s = (double)(time_ns - reading->request->origin_ns) / SECOND;
        if (status <= PLAYBACK_END || time_s > reading->request->life.span.until_s + MARGIN_S)
            return status < 0 ? status : 0;
        if (status == PLAYBACK_MARK) {
            for (size_t i = 0; i < host_series->line_count; i++)
                host_series->lines[i].series.broken = true;
            cores_break(&host_series->cores);
            continue;
        }
        for (size_t i = 0; i < measure_count; i++)
            read_measure(reading, i, time_s);
        read_cores(reading, time_s);
    }
}

static void fit_to_life(struct host_series *host_series, const struct host_series_request *request)
{
    for (size_t i = 0; i < host_series->line_count; i++) {
        enum scope scope = host_series->lines[i].measure->scope;
        if (scope == SCOPE_JOB || scope == SCOPE_EACH_PART)
            series_fit_to_life(&host_series->lines[i].series, request->life);
    }
    cores_finish(&host_series->cores, request->life, request->core_interval_s);
}

int host_series_read(const struct host_series_request *request, struct host_series *host_series)
{
    *host_series = (struct host_series){0};
    struct reading reading = {request, host_series, .cores_sampled_s = -INFINITY};
    int status = open_archive(&reading);
    if (status < 0)
        return status;
    choose_instances(&reading);
    status = read_records(&reading);
    fit_to_life(host_series, request);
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

void host_series_free(struct host_series *host_series)
{
    for (size_t i = 0; i < host_series->line_count; i++) {
        free(host_series->lines[i].part);
        series_free(&host_series->lines[i].series);
    }
    free(host_series->lines);
    cores_free(&host_series->cores);
    *host_series = (struct host_series){0};
}
