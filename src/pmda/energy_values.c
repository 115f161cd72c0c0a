#include "pmda/energy_values.h"

#include "tracker/holdings.h"

#include <sys/param.h>

static bool set_reading(int64_t reading, pmAtomValue *value)
{
    value->ull = (uint64_t)reading;
    return reading != NO_READING;
}

static bool set_watts(int64_t power_uw, pmAtomValue *value)
{
    value->d = (double)power_uw / 1e6;
    return power_uw != NO_READING;
}

static bool set_flag(bool flag, pmAtomValue *value)
{
    value->ul = flag ? 1 : 0;
    return true;
}

/* A counter that stood still while its source was silent would be charted as 0 W. */
static bool has_share(const struct query *query)
{
    const struct run *job = query->instance->run;
    bool has_source = query->tracker->readings->node.source != NULL;
    return (job->energy.measured_ns > 0 || (job->energy.total_uj > 0 && has_source)) &&
           (job->group == NULL || node_has_energy(&query->tracker->readings->node));
}

bool value_job_energy(const struct query *query, pmAtomValue *value)
{
    value->ull = query->instance->run->energy.total_uj;
    return has_share(query);
}

bool value_job_gpu_energy(const struct query *query, pmAtomValue *value)
{
    const struct run *job = query->instance->run;
    bool is_current = job->group == NULL;
    for (size_t i = 0; i < job->energy.gpu_count && !is_current; i++) {
        const struct job_gpu *job_gpu = &job->energy.gpus[i];
        is_current = job_gpu->ownership == OWNERSHIP_SOLE &&
                     query->tracker->readings->gpus[job_gpu->position].energy_uj != NO_READING;
    }
    return is_current && set_reading(job_gpu_energy(&job->energy), value);
}

bool value_job_measured(const struct query *query, pmAtomValue *value)
{
    value->ull = query->instance->run->energy.measured_ns;
    return has_share(query);
}

bool value_job_estimate(const struct query *query, pmAtomValue *value)
{
    return has_share(query) && set_flag(query->instance->run->energy.is_estimate, value);
}

bool value_job_final(const struct query *query, pmAtomValue *value)
{
    const struct readings *readings = query->tracker->readings;
    return (readings->node.source != NULL || readings->gpu_count > 0) &&
           set_flag(query->instance->run->energy.is_final, value);
}

static const struct job_gpu *job_gpu_of(const struct query *query)
{
    return job_gpu_find(&query->instance->parent->run->energy, query->instance->number);
}

static const struct gpu *gpu_of(const struct query *query)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && job_gpu->position != NO_POSITION
               ? &query->tracker->readings->gpus[job_gpu->position]
               : NULL;
}

static bool has_ended(const struct query *query)
{
    return query->instance->parent->run->group == NULL;
}

/* The card's latest readings, if the job has at least this much of it now. */
static const struct gpu *gpu_if_owned(const struct query *query, enum gpu_ownership minimum)
{
    const struct gpu *gpu = gpu_of(query);
    bool is_held = gpu != NULL && gpu->sampled_ns != NO_READING && !has_ended(query) &&
                   job_gpu_of(query)->ownership >= minimum;
    return is_held ? gpu : NULL;
}

bool value_gpu_uuid(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_printable(query, value, job_gpu->uuid);
}

bool value_gpu_model(const struct query *query, pmAtomValue *value)
{
    const struct gpu *gpu = gpu_of(query);
    return gpu != NULL && gpu->model[0] != '\0' && value_printable(query, value, gpu->model);
}

bool value_gpu_source(const struct query *query, pmAtomValue *value)
{
    static const char *const names[GPU_SOURCE_COUNT] = {[GPU_FROM_ENVIRONMENT] = "environment",
                                                        [GPU_FROM_PROCESS] = "process",
                                                        [GPU_FROM_HOOK] = "hook"};
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && value_string(value, names[job_gpu->source]);
}

bool value_gpu_shared(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && set_flag(job_gpu->was_shared, value);
}

bool value_gpu_counter(const struct query *query, pmAtomValue *value)
{
    enum gpu_counter counter = query->argument;
    const struct job_gpu *job_gpu = job_gpu_of(query);
    const struct gpu *gpu =
        gpu_if_owned(query, counter == GPU_ENERGY ? OWNERSHIP_SOLE : OWNERSHIP_DISPUTED);
    bool is_counting = gpu != NULL && gpu_counter_reading(gpu, counter) != NO_READING;
    return job_gpu != NULL && (is_counting || has_ended(query)) &&
           set_reading(job_gpu->counters[counter], value);
}

bool value_gpu_memory_used(const struct query *query, pmAtomValue *value)
{
    return gpu_if_owned(query, OWNERSHIP_SHARED) != NULL &&
           set_reading(job_gpu_of(query)->memory_bytes, value);
}

bool value_gpu_memory_peak(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && set_reading(job_gpu->memory_peak_bytes, value);
}

bool value_gpu_memory_total(const struct query *query, pmAtomValue *value)
{
    const struct job_gpu *job_gpu = job_gpu_of(query);
    return job_gpu != NULL && set_reading(job_gpu->memory_total_bytes, value);
}

bool value_gpu_gauge(const struct query *query, pmAtomValue *value)
{
    const char *gpu = (const char *)gpu_if_owned(query, OWNERSHIP_DISPUTED);
    int64_t reading = NO_READING;
    if (gpu != NULL)
        memcpy(&reading, gpu + query->argument, sizeof reading);
    value->ul = (uint32_t)reading;
    return reading != NO_READING;
}

bool value_gpu_power(const struct query *query, pmAtomValue *value)
{
    const struct gpu *gpu = gpu_if_owned(query, OWNERSHIP_SOLE);
    return gpu != NULL && set_watts(gpu->power_uw, value);
}

bool value_node_energy(const struct query *query, pmAtomValue *value)
{
    memcpy(&value->ull, (const char *)&query->tracker->energy + query->argument, sizeof value->ull);
    return node_has_energy(&query->tracker->readings->node);
}

bool value_node_source(const struct query *query, pmAtomValue *value)
{
    const char *source = query->tracker->readings->node.source;
    return source != NULL && value_string(value, source);
}

bool value_node_is_whole(const struct query *query, pmAtomValue *value)
{
    const struct node_power *node = &query->tracker->readings->node;
    return node->source != NULL && set_flag(node->whole_node, value);
}

bool value_node_power(const struct query *query, pmAtomValue *value)
{
    const struct readings *readings = query->tracker->readings;
    int64_t power_uw = readings->node.power_uw;
    if (readings->node.source == NULL || power_uw == NO_READING)
        return false;
    for (size_t i = 0; !readings->node.includes_gpus && i < readings->gpu_count; i++)
        power_uw += MAX(readings->gpus[i].power_uw, 0);
    return set_watts(power_uw, value);
}

/* The GPUs are numbered on from the other sensors. */
static struct power_sensor sensor_of(const struct query *query)
{
    const struct readings *readings = query->tracker->readings;
    size_t position = query->instance->number;
    if (position < readings->sensor_count)
        return readings->sensors[position];
    const struct gpu *gpu = &readings->gpus[position - readings->sensor_count];
    return (struct power_sensor){.power_uw = gpu->power_uw, .energy_uj = gpu->energy_uj};
}

bool value_sensor_energy(const struct query *query, pmAtomValue *value)
{
    return set_reading(sensor_of(query).energy_uj, value);
}

bool value_sensor_power(const struct query *query, pmAtomValue *value)
{
    return set_watts(sensor_of(query).power_uw, value);
}

bool value_source_state(const struct query *query, pmAtomValue *value)
{
    static const char *const names[] = {[SOURCE_OFF] = "off",
                                        [SOURCE_STARTING] = "starting",
                                        [SOURCE_ABSENT] = "absent",
                                        [SOURCE_WORKING] = "working",
                                        [SOURCE_FAILING] = "failing"};
    return value_string(value,
                        names[query->tracker->readings->sources[query->instance->number].state]);
}

bool value_source_problem(const struct query *query, pmAtomValue *value)
{
    const char *problem = query->tracker->readings->sources[query->instance->number].problem;
    return problem[0] != '\0' && value_printable(query, value, problem);
}

bool value_source_failures(const struct query *query, pmAtomValue *value)
{
    value->ull = query->tracker->readings->sources[query->instance->number].failures;
    return true;
}
