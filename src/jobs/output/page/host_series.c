#include "jobs/output/page/host_series.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"
#include "jobs/pcp/archive_reader.h"

#include <math.h>
#include <stdlib.h>

#define JOB(name) AGENT_METRIC("job." name)
#define NODE(name) AGENT_METRIC("node." name)
#define PER_MICRO 1e-6

/* The first is the job's CPU time. */
static const struct measure measures[] = {
    {"cpu", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.usage")}},
    {"cpu_system", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.system")}},
    {"cpu_throttled", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("cpu.throttled.time")}},
    {"frequency", SERIES_GAUGE, SCOPE_JOB_CPUS, JOIN_MEAN, {"hinv.cpu.clock"}},

    {"memory_needed", SERIES_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.needed")}},
    {"memory_peak", SERIES_PEAK, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.needed_peak")}},
    {"memory_usage", SERIES_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.usage")}},
    {"memory_swap", SERIES_GAUGE, SCOPE_JOB, JOIN_HIGHEST, {JOB("memory.swap.usage")}},

    {"pressure_cpu", SERIES_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.cpu.some")}},
    {"pressure_memory", SERIES_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.memory.some")}},
    {"pressure_io", SERIES_COUNTER, SCOPE_JOB, JOIN_MEAN, {JOB("pressure.io.some")}},

    {"storage_read", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("storage.read_bytes")}},
    {"storage_write", SERIES_COUNTER, SCOPE_JOB, JOIN_SUM, {JOB("storage.write_bytes")}},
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

    {"cpus_allocated", SERIES_LEVEL, SCOPE_CONSTANT, JOIN_SUM},
    {"memory_limit_bytes", SERIES_LEVEL, SCOPE_CONSTANT, JOIN_HIGHEST},
    {"power_mean_w", SERIES_LEVEL, SCOPE_CONSTANT, JOIN_SUM},
};

enum { MEASURE_COUNT = COUNT_OF(measures), MAX_CPUS = 8192 };

/* The agent lists a CPU once time has been spent on it, so until then its time was 0. */
static struct core *list_core(struct cores *cores, uint32_t number)
{
    if (number >= cores->count) {
        cores->by_number = alloc_resized(cores->by_number, number + 1, sizeof *cores->by_number);
        while (cores->count <= number)
            cores->by_number[cores->count++] = (struct core){.series.kind = SERIES_COUNTER};
    }
    struct core *core = &cores->by_number[number];
    for (size_t i = 0; !core->listed && i < cores->times.count; i++) {
        const struct sample *time = &cores->times.samples[i];
        core->series.broken = time->after_break;
        series_add(&core->series, time->time_s, 0, time->time_s);
    }
    core->listed = true;
    return core;
}

static void cores_set(struct cores *cores, uint32_t number, double used_s)
{
    if (number < MAX_CPUS)
        list_core(cores, number)->used_s = used_s;
}

/* As cpu.usage_percpu has them: "0:706770162,3:1200". */
static void cores_set_pairs(struct cores *cores, const char *pairs)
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

/* Adds the times that were set as one sample of every CPU. */
static void cores_sample(struct cores *cores, double time_s)
{
    for (size_t number = 0; number < cores->count; number++) {
        struct core *core = &cores->by_number[number];
        core->series.broken = cores->times.broken;
        if (core->listed)
            series_add(&core->series, time_s, core->used_s, time_s);
    }
    series_add(&cores->times, time_s, 0, time_s);
}

/* Call it after the last sample. Samples less than `skipped_s` apart may have been left out. */
static void cores_finish(struct cores *cores, struct life life, double skipped_s)
{
    if (cores->allowed != NULL && cores->times.count > 0)
        list_allowed(cores, cores->allowed);
    for (size_t number = 0; number < cores->count; number++) {
        cores->by_number[number].series.skipped_s = skipped_s;
        series_fit_to_life(&cores->by_number[number].series, life);
    }
}

static void cores_free(struct cores *cores)
{
    for (size_t number = 0; number < cores->count; number++)
        series_free(&cores->by_number[number].series);
    free(cores->by_number);
    free(cores->allowed);
    series_free(&cores->times);
    *cores = (struct cores){0};
}

/* Enough to include the samples on either side of the job's life, and so its final values. */
static const double MARGIN_S = 180;

/* The metrics that are read: these three, and then for each measure its addends and its clock. */
enum { PERCPU_USAGE, PERCPU_PAIRS, CPU_LIST, CORE_METRICS };
enum { CLOCK = MAX_ADDENDS, METRICS_PER_MEASURE };
enum { METRIC_COUNT = CORE_METRICS + MEASURE_COUNT * METRICS_PER_MEASURE };

struct selected_instance {
    int id;
    size_t target; /* the position of a line, or the number of a CPU */
};

/* The instances of a metric that matter to this job, in order of id. */
struct selection {
    struct selected_instance *items;
    size_t count;
};

/* The instances that a measure reads, and the lines that they go to. */
struct measure_input {
    struct selection selection;
    size_t first_line;
    size_t line_count;
};

/* What one record has for one line. */
struct line_total {
    double sum;
    double clock_s;
    size_t count;
};

struct reader {
    const struct host_series_request *request;
    struct host_series *host_series;
    struct archive_reader *archive;
    const struct fetch_result *fetched;
    double scales[METRIC_COUNT]; /* to bytes and seconds */
    struct measure_input inputs[MEASURE_COUNT];
    struct line_total *totals;
    struct selection cpus;
    double cores_sampled_s;
};

static size_t metric_of(size_t measure, size_t role)
{
    return CORE_METRICS + measure * METRICS_PER_MEASURE + role;
}

static double scale_of(pmUnits units)
{
    pmUnits plain = units;
    plain.scaleSpace = PM_SPACE_BYTE;
    if (units.dimTime > 0)
        plain.scaleTime = PM_TIME_SEC;
    pmAtomValue scale;
    return pmConvScale(PM_TYPE_DOUBLE, &(pmAtomValue){.d = 1}, &units, &scale, &plain) >= 0
               ? scale.d
               : NAN;
}

static void want_metrics(struct reader *reader)
{
    struct wanted wanted[METRIC_COUNT] = {
        [PERCPU_USAGE] = {JOB("percpu.usage"), .with_instance_names = true},
        [PERCPU_PAIRS] = {JOB("cpu.usage_percpu")},
        [CPU_LIST] = {JOB("cpu.list")},
    };
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        for (size_t role = 0; role < MAX_ADDENDS; role++)
            wanted[metric_of(i, role)].name = measures[i].addends[role];
        wanted[metric_of(i, 0)].with_instance_names = true;
        wanted[metric_of(i, CLOCK)].name = measures[i].clock;
    }
    archive_want(reader->archive, wanted, METRIC_COUNT);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        const pmDesc *description = archive_description(reader->archive, i);
        reader->scales[i] = description != NULL ? scale_of(description->units) : NAN;
    }
}

static bool was_used(const char *cpu, const json_t *host)
{
    const json_t *used = json_object_get(host, "percpu_ns");
    return json_object_size(used) == 0 ||
           (scan_literal(&cpu, "cpu") && json_object_get(used, cpu) != NULL);
}

/* Returns the instance's name, less any "JOB::"; or null if the scope leaves it out. */
static const char *name_in_scope(const char *name, enum scope scope, const json_t *host)
{
    const char *job = json_string_value(json_object_get(host, "instance"));
    switch (scope) {
    case SCOPE_JOB:
        return strcmp(name, job) == 0 ? name : NULL;
    case SCOPE_EACH_PART:
        return scan_literal(&name, job) && scan_literal(&name, "::") ? name : NULL;
    case SCOPE_JOB_CPUS:
        return was_used(name, host) ? name : NULL;
    default:
        return name;
    }
}

static void selection_add(struct selection *selection, int id, size_t target)
{
    selection->items =
        alloc_resized(selection->items, selection->count + 1, sizeof *selection->items);
    selection->items[selection->count++] = (struct selected_instance){id, target};
}

static bool has_parts(const struct measure *measure)
{
    return measure->scope == SCOPE_EACH_PART || measure->scope == SCOPE_EACH_SENSOR;
}

/* Returns the position of the measure's line for this part, which it adds if need be. */
static size_t line_for(struct host_series *host_series, size_t first_line,
                       const struct measure *measure, const char *part)
{
    for (size_t i = first_line; i < host_series->line_count; i++) {
        if (host_series->lines[i].part == NULL || strcmp(host_series->lines[i].part, part) == 0)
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

static void select_for_measure(struct reader *reader, size_t position)
{
    const struct measure *measure = &measures[position];
    const struct metric_values *metric = archive_metric(reader->archive, metric_of(position, 0));
    struct host_series *host_series = reader->host_series;
    struct measure_input *input = &reader->inputs[position];
    input->first_line = host_series->line_count;
    if (measure->scope == SCOPE_NODE)
        selection_add(&input->selection, SINGULAR,
                      line_for(host_series, input->first_line, measure, ""));
    for (size_t i = 0; measure->scope != SCOPE_NODE && i < metric->name_count; i++) {
        const char *part =
            name_in_scope(metric->names[i].name, measure->scope, reader->request->host);
        if (part != NULL)
            selection_add(&input->selection, metric->names[i].instance,
                          line_for(host_series, input->first_line, measure, part));
    }
    input->line_count = host_series->line_count - input->first_line;
}

static void select_cpus(struct reader *reader)
{
    const struct metric_values *metric = archive_metric(reader->archive, PERCPU_USAGE);
    for (size_t i = 0; i < metric->name_count; i++) {
        const char *part =
            name_in_scope(metric->names[i].name, SCOPE_EACH_PART, reader->request->host);
        uint32_t number = 0;
        if (part != NULL && scan_literal(&part, "cpu") && scan_number32(&part, &number))
            selection_add(&reader->cpus, metric->names[i].instance, number);
    }
}

/* Walks a metric's values beside a selection. Both are in order of instance. */
struct value_walk {
    size_t metric;
    const struct selection *selection;
    size_t next_selected;
    int next_value;
    size_t target; /* of the instance that was found */
    double number; /* its value, or not a number */
};

static inline bool next_number(const struct reader *reader, struct value_walk *walk)
{
    const struct metric_values *metric = &reader->fetched->series[walk->metric];
    if (metric->values == NULL)
        return false;
    const pmValue *values = metric->values->vlist;
    while (walk->next_value < metric->values->numval &&
           walk->next_selected < walk->selection->count) {
        const pmValue *value = &values[walk->next_value];
        const struct selected_instance *selected = &walk->selection->items[walk->next_selected];
        walk->next_value += value->inst <= selected->id;
        walk->next_selected += value->inst >= selected->id;
        if (value->inst != selected->id)
            continue;
        walk->target = selected->target;
        walk->number = metric_values_real(metric, value) * reader->scales[walk->metric];
        return true;
    }
    return false;
}

/* A metric that is not in a record is logged at another interval. One with no value has a gap. */
static void read_measure(struct reader *reader, size_t position, double time_s)
{
    const struct measure *measure = &measures[position];
    const struct measure_input *input = &reader->inputs[position];
    if (reader->fetched->series[metric_of(position, 0)].values == NULL)
        return;
    struct line_total *totals = reader->totals;
    size_t end = input->first_line + input->line_count;
    for (size_t i = input->first_line; i < end; i++)
        totals[i] = (struct line_total){.clock_s = measure->clock != NULL ? NAN : time_s};
    for (size_t role = 0; role < MAX_ADDENDS && measure->addends[role] != NULL; role++) {
        for (struct value_walk walk = {metric_of(position, role), &input->selection};
             next_number(reader, &walk);) {
            totals[walk.target].sum += walk.number;
            totals[walk.target].count++;
        }
    }
    for (struct value_walk walk = {metric_of(position, CLOCK), &input->selection};
         next_number(reader, &walk);)
        totals[walk.target].clock_s = walk.number;
    for (size_t i = input->first_line; i < end; i++) {
        double value = totals[i].count > 0 ? totals[i].sum : NAN;
        if (measure->scope == SCOPE_JOB_CPUS)
            value /= (double)totals[i].count;
        series_add(&reader->host_series->lines[i].series, time_s,
                   measure->scale > 0 ? value * measure->scale : value, totals[i].clock_s);
    }
}

/* The first measure is of the job itself. */
static const struct selection *job_instances(const struct reader *reader)
{
    return &reader->inputs[0].selection;
}

static const char *string_of_job(const struct reader *reader, size_t metric)
{
    const struct selection *job = job_instances(reader);
    const char *string = NULL;
    for (size_t i = job->count; string == NULL && i-- > 0;)
        string = fetch_result_string(reader->fetched, metric, job->items[i].id);
    return string;
}

/* Returns whether the record has any CPU's time. */
static bool set_cores(struct reader *reader)
{
    struct cores *cores = &reader->host_series->cores;
    bool found = false;
    for (struct value_walk walk = {PERCPU_USAGE, &reader->cpus}; next_number(reader, &walk);) {
        cores_set(cores, (uint32_t)walk.target, walk.number);
        found = true;
    }
    const char *pairs = found ? NULL : string_of_job(reader, PERCPU_PAIRS);
    if (pairs != NULL)
        cores_set_pairs(cores, pairs);
    return found || pairs != NULL;
}

static void read_cores(struct reader *reader, double time_s)
{
    struct cores *cores = &reader->host_series->cores;
    const struct host_series_request *request = reader->request;
    if (time_s - reader->cores_sampled_s < request->core_interval_s && !cores->times.broken &&
        time_s < request->life.span.until_s - request->core_interval_s)
        return;
    /* A cpuset is made before the scheduler narrows it, so the last list is the right one. */
    const char *list = string_of_job(reader, CPU_LIST);
    if (list != NULL && (cores->allowed == NULL || time_s <= request->life.span.until_s)) {
        free(cores->allowed);
        cores->allowed = alloc_string(list);
    }
    if (set_cores(reader)) {
        cores_sample(cores, time_s);
        reader->cores_sampled_s = time_s;
    }
}

static int read_records(struct reader *reader)
{
    const struct host_series_request *request = reader->request;
    struct host_series *host_series = reader->host_series;
    int status = archive_read_forwards_from(
        reader->archive,
        request->origin_ns + (int64_t)((request->life.span.from_s - MARGIN_S) * SECOND));
    while (status >= 0 && (status = archive_fetch(reader->archive, &reader->fetched)) > 0) {
        double time_s = (double)(reader->fetched->time_ns - request->origin_ns) / SECOND;
        if (time_s > request->life.span.until_s + MARGIN_S)
            return 0;
        if (archive_is_mark(reader->fetched)) {
            for (size_t i = 0; i < host_series->line_count; i++)
                host_series->lines[i].series.broken = true;
            host_series->cores.times.broken = true;
            continue;
        }
        for (size_t i = 0; i < MEASURE_COUNT; i++)
            read_measure(reader, i, time_s);
        read_cores(reader, time_s);
    }
    return status;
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

/* A level line, for a figure that the report has and the archive need not. */
static void add_constant(struct reader *reader, const struct measure *measure)
{
    const json_t *value = json_object_get(reader->request->host, measure->key);
    if (!json_is_number(value))
        return;
    struct host_series *host_series = reader->host_series;
    size_t line = line_for(host_series, host_series->line_count, measure, NULL);
    struct series *series = &host_series->lines[line].series;
    struct span span = reader->request->life.span;
    series->skipped_s = INFINITY;
    series_add(series, span.from_s, json_number_value(value), 0);
    series_add(series, span.until_s, json_number_value(value), 0);
}

int host_series_read(const struct host_series_request *request, struct host_series *host_series)
{
    *host_series = (struct host_series){0};
    struct reader reader = {request, host_series, .cores_sampled_s = -INFINITY};
    int status =
        archive_open(json_string_value(json_object_get(request->host, "archive")), &reader.archive);
    if (status < 0)
        return status;
    want_metrics(&reader);
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        select_for_measure(&reader, i);
    select_cpus(&reader);
    reader.totals = alloc_zeroed(host_series->line_count + 1, sizeof *reader.totals);

    status = read_records(&reader);
    fit_to_life(host_series, request);
    for (size_t i = 0; job_instances(&reader)->count > 0 && i < MEASURE_COUNT; i++) {
        if (measures[i].scope == SCOPE_CONSTANT)
            add_constant(&reader, &measures[i]);
    }

    for (size_t i = 0; i < MEASURE_COUNT; i++)
        free(reader.inputs[i].selection.items);
    free(reader.cpus.items);
    free(reader.totals);
    archive_close(reader.archive);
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
