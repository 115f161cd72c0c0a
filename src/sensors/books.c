#include "sensors/books.h"

#include "sensors/meter.h"

#include <stdio.h>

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
    if (config->sdr_total != NULL)
        set_sdr_total(&counters->power, config->sdr_total);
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
    if (message->kind == MESSAGE_SAMPLE)
        add_sample(counters, message);
    else if (message->kind == MESSAGE_FAILED)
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
