#include "agent/sensors/counters.h"

#include "agent/sensors/protocol.h"
#include "common/alloc.h"
#include "common/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than the helper ever waits for the driver's own samples. */
#define MAX_CARRIED_NS (2 * SECOND)

/* The driver reports time in lumps, so what does not fit in one interval is owed to the next. */
struct time_counter {
    int64_t total_ns;
    int64_t carried_ns;
};

struct gpu_totals {
    struct gpu last; /* as the driver had it; its processes are not ours */
    int64_t measured_ns;
    struct time_counter busy;
    struct time_counter throttled;
    int64_t energy_uj;
    int64_t ecc_corrected;
    int64_t ecc_uncorrected;
};

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t count_time(struct time_counter *counter, int64_t before_ns, int64_t after_ns,
                          int64_t elapsed_ns)
{
    int64_t rise_ns = elapsed_ns > 0 ? meter_rise(before_ns, after_ns) : NO_READING;
    int64_t due_ns = rise_ns >= 0 ? counter->carried_ns + rise_ns : 0;
    int64_t counted_ns = least(due_ns, elapsed_ns);
    counter->total_ns += counted_ns;
    counter->carried_ns = least(due_ns - counted_ns, MAX_CARRIED_NS);
    return after_ns >= 0 ? counter->total_ns : NO_READING;
}

static int64_t count_errors(int64_t *total, int64_t before, int64_t after, int64_t elapsed_ns)
{
    if (elapsed_ns > 0)
        meter_add(total, meter_rise(before, after));
    return after >= 0 ? *total : NO_READING;
}

static struct meter_reading as_meter(const struct gpu *gpu)
{
    return (struct meter_reading){
        .power_uw = gpu->power_uw, .energy_uj = gpu->energy_uj, .range_uj = NO_READING};
}

static int64_t count_energy(struct gpu_totals *totals, const struct gpu *raw, int64_t elapsed_ns)
{
    struct meter_reading before = as_meter(&totals->last);
    struct meter_reading after = as_meter(raw);
    if (elapsed_ns > 0)
        meter_add(&totals->energy_uj, meter_energy_uj(&before, &after, elapsed_ns));
    return raw->power_uw >= 0 || raw->energy_uj >= 0 ? totals->energy_uj : NO_READING;
}

static void add_gpu_reading(struct gpu_totals *totals, struct gpu *gpu, const struct gpu *raw,
                            int64_t sampled_ns, int64_t elapsed_ns)
{
    const struct gpu *last = &totals->last;
    /* Time counts for all of a card's counters or for none, or utilisation would read low. */
    if (!protocol_gpu_has_readings(last) || !protocol_gpu_has_readings(raw) ||
        (last->busy_ns >= 0) != (raw->busy_ns >= 0))
        elapsed_ns = 0;
    totals->measured_ns += elapsed_ns;

    struct gpu_process *processes =
        alloc_resized(gpu->processes, raw->process_count, sizeof *processes);
    for (size_t i = 0; i < raw->process_count; i++)
        processes[i] = raw->processes[i];
    *gpu = *raw;
    gpu->processes = processes;
    gpu->sampled_ns = protocol_gpu_has_readings(raw) ? sampled_ns : NO_READING;
    gpu->measured_ns = protocol_gpu_has_readings(raw) ? totals->measured_ns : NO_READING;
    gpu->busy_ns = count_time(&totals->busy, last->busy_ns, raw->busy_ns, elapsed_ns);
    gpu->throttled_ns =
        count_time(&totals->throttled, last->throttled_ns, raw->throttled_ns, elapsed_ns);
    gpu->energy_uj = count_energy(totals, raw, elapsed_ns);
    gpu->ecc_corrected =
        count_errors(&totals->ecc_corrected, last->ecc_corrected, raw->ecc_corrected, elapsed_ns);
    gpu->ecc_uncorrected = count_errors(&totals->ecc_uncorrected, last->ecc_uncorrected,
                                        raw->ecc_uncorrected, elapsed_ns);
    totals->last = *raw;
}

static const struct gpu *find_gpu(const struct gpu *gpus, size_t count, const char *uuid)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(gpus[i].uuid, uuid) == 0)
            return &gpus[i];
    }
    return NULL;
}

static void add_gpu(struct gpu_totals_list *list, struct readings *readings, const char *uuid)
{
    if (find_gpu(readings->gpus, readings->gpu_count, uuid) != NULL ||
        readings->gpu_count == MAX_GPUS)
        return;
    size_t last = readings->gpu_count++;
    readings->gpus = alloc_resized(readings->gpus, last + 1, sizeof *readings->gpus);
    list->items = alloc_resized(list->items, last + 1, sizeof *list->items);
    readings->gpus[last] = (struct gpu){0};
    memcpy(readings->gpus[last].uuid, uuid, GPU_UUID_SIZE);
    list->items[last] = (struct gpu_totals){0};
    protocol_clear_gpu(&list->items[last].last);
}

/* A card that has gone keeps its numbers only until another card takes them. */
static struct gpu missing_gpu(const struct gpu *gpu, const struct message *sample)
{
    struct gpu silent = *gpu;
    protocol_clear_gpu(&silent);
    silent.process_count = 0;
    for (size_t i = 0; i < sample->gpu_count; i++) {
        if (sample->gpus[i].index == silent.index)
            silent.index = -1;
        if (sample->gpus[i].minor == silent.minor)
            silent.minor = -1;
    }
    return silent;
}

/* `elapsed_ns` is the time since the previous sample, or 0 if that was not measured. */
static void add_gpu_sample(struct gpu_totals_list *list, struct readings *readings,
                           const struct message *sample, int64_t elapsed_ns)
{
    for (size_t i = 0; i < sample->gpu_count; i++)
        add_gpu(list, readings, sample->gpus[i].uuid);
    for (size_t i = 0; i < readings->gpu_count; i++) {
        struct gpu *gpu = &readings->gpus[i];
        const struct gpu *found = find_gpu(sample->gpus, sample->gpu_count, gpu->uuid);
        struct gpu raw = found != NULL ? *found : missing_gpu(gpu, sample);
        add_gpu_reading(&list->items[i], gpu, &raw, sample->sampled_ns, elapsed_ns);
    }
}

static void clear_gpu_readings(struct gpu_totals_list *list, struct readings *readings)
{
    add_gpu_sample(list, readings, &(struct message){.source = POWER_NVML}, 0);
}

static void free_gpus(struct gpu_totals_list *list, struct readings *readings)
{
    for (size_t i = 0; i < readings->gpu_count; i++)
        free(readings->gpus[i].processes);
    free(readings->gpus);
    free(list->items);
}

struct meter_total {
    enum power_source source;
    struct meter_reading last;
    int64_t energy_uj;
};

static const struct meter_reading no_reading = {
    .power_uw = NO_READING, .energy_uj = NO_READING, .range_uj = NO_READING};

static void add_sensor(struct meter_total_list *list, struct readings *readings,
                       enum power_source source, const char *name)
{
    for (size_t i = 0; i < readings->sensor_count; i++) {
        if (strcmp(readings->sensors[i].name, name) == 0)
            return;
    }
    if (readings->sensor_count == (size_t)MAX_METERS * POWER_SOURCE_COUNT)
        return;
    size_t last = readings->sensor_count++;
    readings->sensors = alloc_resized(readings->sensors, last + 1, sizeof *readings->sensors);
    list->items = alloc_resized(list->items, last + 1, sizeof *list->items);
    snprintf(readings->sensors[last].name, SENSOR_NAME_SIZE, "%s", name);
    list->items[last] = (struct meter_total){.source = source, .last = no_reading};
}

static const struct meter_reading *find_reading(const struct message *sample, const char *name)
{
    for (size_t i = 0; i < sample->meter_count; i++) {
        if (strcmp(sample->meters[i].name, name) == 0)
            return &sample->meters[i];
    }
    return &no_reading;
}

static struct source_total add_meter_reading(struct meter_total *total, struct power_sensor *sensor,
                                             const struct meter_reading *reading,
                                             int64_t elapsed_ns)
{
    struct source_total part = {.known = reading->power_uw >= 0 || reading->energy_uj >= 0,
                                .power_uw = reading->power_uw,
                                .energy_uj = NO_READING};
    if (elapsed_ns > 0)
        part.energy_uj = meter_energy_uj(&total->last, reading, elapsed_ns);
    if (part.power_uw < 0)
        part.power_uw = meter_mean_power_uw(part.energy_uj, elapsed_ns);
    meter_add(&total->energy_uj, part.energy_uj);
    total->last = *reading;
    sensor->power_uw = part.power_uw;
    sensor->energy_uj = part.known ? total->energy_uj : NO_READING;
    return part;
}

/* `elapsed_ns` is the time since the source's previous sample, or 0 if that was not measured. */
static struct source_total add_meter_sample(struct meter_total_list *list,
                                            struct readings *readings, const struct message *sample,
                                            int64_t elapsed_ns)
{
    for (size_t i = 0; i < sample->meter_count; i++)
        add_sensor(list, readings, sample->source, sample->meters[i].name);

    struct source_total total = {.known = true};
    size_t parts = 0;
    for (size_t i = 0; i < readings->sensor_count; i++) {
        struct power_sensor *sensor = &readings->sensors[i];
        if (list->items[i].source != sample->source)
            continue;
        const struct meter_reading *reading = find_reading(sample, sensor->name);
        struct source_total part = add_meter_reading(&list->items[i], sensor, reading, elapsed_ns);
        if (!reading->in_total)
            continue;
        parts++;
        total.known &= part.known;
        meter_add_part(&total.power_uw, part.power_uw);
        meter_add_part(&total.energy_uj, part.energy_uj);
    }
    /* Some BMCs report 0 W when they cannot measure. */
    total.known &= parts > 0 && (sample->source != POWER_SDR || total.power_uw > 0);
    return total;
}

static void clear_meter_readings(struct meter_total_list *list, struct readings *readings,
                                 enum power_source source)
{
    add_meter_sample(list, readings, &(struct message){.source = source}, 0);
}

static void free_meters(struct meter_total_list *list, struct readings *readings)
{
    free(list->items);
    free(readings->sensors);
}

#define NO_SOURCE POWER_SOURCE_COUNT

static void update_node(struct sensor_counters *counters)
{
    struct node_power *node = &counters->readings.node;
    enum power_source source = counters->node_source;
    if (source == NO_SOURCE) {
        node->sampled_ns = node->power_uw = node->energy_uj = NO_READING;
        return;
    }
    node->source = power_source_names[source];
    enum source_state nvml = counters->readings.sources[POWER_NVML].state;
    bool reads_gpus = nvml != SOURCE_OFF && nvml != SOURCE_ABSENT;
    node->includes_gpus = source != POWER_RAPL && counters->config->includes_gpus;
    node->whole_node = node->includes_gpus || (source != POWER_RAPL && reads_gpus);
    node->sampled_ns = counters->sources[source].sampled_ns;
    node->power_uw = counters->sources[source].total.known
                         ? counters->sources[source].total.power_uw
                         : NO_READING;
    node->energy_uj = counters->node_energy_uj;
}

void sensor_counters_init(struct sensor_counters *counters, const struct power_config *config,
                          const struct helper_settings *settings, int64_t now_ns)
{
    *counters = (struct sensor_counters){
        .config = config, .settings = settings, .started_ns = now_ns, .node_source = NO_SOURCE};
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++)
        counters->readings.sources[i].state = config->enabled[i] ? SOURCE_STARTING : SOURCE_OFF;
    update_node(counters);
}

void sensor_counters_free(struct sensor_counters *counters)
{
    free_meters(&counters->power, &counters->readings);
    free_gpus(&counters->gpus, &counters->readings);
}

/* At the start a better source is waited for, since a BMC answers later than RAPL does. */
static enum power_source best_source(const struct sensor_counters *counters, int64_t now_ns)
{
    const struct power_config *config = counters->config;
    for (enum power_source source = 0; source <= POWER_RAPL; source++) {
        if ((config->source != POWER_AUTO && config->source != source) ||
            (source == POWER_SDR && config->sdr_total == NULL))
            continue;
        if (counters->sources[source].total.known)
            return source;
        if (counters->readings.sources[source].state == SOURCE_STARTING &&
            now_ns < counters->started_ns + config->timeout_ns)
            break;
    }
    return NO_SOURCE;
}

/* An interval counts only if it begins after the last that did, whichever source that came from. */
static void count_for_node(struct sensor_counters *counters, const struct message *sample,
                           int64_t elapsed_ns)
{
    int64_t energy_uj = counters->sources[sample->source].total.energy_uj;
    if (sample->source != counters->node_source ||
        sample->source != best_source(counters, sample->sampled_ns) || energy_uj < 0 ||
        sample->sampled_ns - elapsed_ns < counters->node_counted_until_ns)
        return;
    meter_add(&counters->node_energy_uj, energy_uj);
    counters->readings.node.measured_ns += elapsed_ns;
    counters->node_counted_until_ns = sample->sampled_ns;
    counters->node_grew = true;
}

static void add_sample(struct sensor_counters *counters, const struct message *sample)
{
    struct source_counters *source_counters = &counters->sources[sample->source];
    struct source_status *status = &counters->readings.sources[sample->source];
    int64_t elapsed_ns = sample->sampled_ns - source_counters->sampled_ns;
    if (elapsed_ns <= 0)
        return;
    if (status->state != SOURCE_WORKING || sample->run != source_counters->run ||
        elapsed_ns > helper_settings_timeout_ns(counters->settings, sample->source))
        elapsed_ns = 0;
    *status = (struct source_status){.state = SOURCE_WORKING, .failures = status->failures};
    source_counters->run = sample->run;
    source_counters->sampled_ns = sample->sampled_ns;
    if (sample->source == POWER_NVML) {
        add_gpu_sample(&counters->gpus, &counters->readings, sample, elapsed_ns);
    } else {
        source_counters->total =
            add_meter_sample(&counters->power, &counters->readings, sample, elapsed_ns);
        count_for_node(counters, sample, elapsed_ns);
    }
}

void sensor_counters_fail(struct sensor_counters *counters, enum power_source source,
                          const char *problem)
{
    struct source_status *status = &counters->readings.sources[source];
    status->failures += status->state != SOURCE_FAILING ? 1 : 0;
    status->state = SOURCE_FAILING;
    snprintf(status->problem, sizeof status->problem, "%s", problem);
    counters->sources[source].total.known = false;
    if (source == POWER_NVML)
        clear_gpu_readings(&counters->gpus, &counters->readings);
    else
        clear_meter_readings(&counters->power, &counters->readings, source);
}

void sensor_counters_add_message(struct sensor_counters *counters, const struct message *message)
{
    struct source_status *status = &counters->readings.sources[message->source];
    status->is_denied |= message->kind == MESSAGE_DENIED;
    if (message->kind == MESSAGE_SAMPLE)
        add_sample(counters, message);
    else if (message->kind != MESSAGE_ABSENT)
        sensor_counters_fail(counters, message->source, message->problem);
    else if (status->state != SOURCE_WORKING)
        *status = (struct source_status){.state = SOURCE_ABSENT, .failures = status->failures};
}

static int64_t expiry_ns(const struct sensor_counters *counters, enum power_source source)
{
    if (counters->readings.sources[source].state != SOURCE_WORKING)
        return INT64_MAX;
    return counters->sources[source].sampled_ns +
           helper_settings_timeout_ns(counters->settings, source);
}

bool sensor_counters_end_batch(struct sensor_counters *counters, int64_t now_ns)
{
    bool changed = false;
    for (enum power_source source = 0; source < POWER_SOURCE_COUNT; source++) {
        if (expiry_ns(counters, source) > now_ns)
            continue;
        char problem[SENSOR_PROBLEM_SIZE];
        snprintf(problem, sizeof problem, "%s does not answer", power_source_names[source]);
        sensor_counters_fail(counters, source, problem);
        changed = true;
    }
    /* The caller must see the old source's last energy as the old source's. */
    enum power_source best = best_source(counters, now_ns);
    if (best != counters->node_source && !counters->node_grew) {
        counters->node_source = best;
        changed = true;
    }
    counters->node_grew = false;
    update_node(counters);
    return changed;
}

int64_t sensor_counters_next_due(const struct sensor_counters *counters)
{
    if (counters->node_source != NO_SOURCE && !counters->sources[counters->node_source].total.known)
        return 0;
    int64_t due_ns = INT64_MAX;
    for (enum power_source source = 0; source < POWER_SOURCE_COUNT; source++) {
        if (expiry_ns(counters, source) < due_ns)
            due_ns = expiry_ns(counters, source);
    }
    return due_ns;
}
