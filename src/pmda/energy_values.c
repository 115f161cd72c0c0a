#include "pmda/energy_values.h"

#include "tracker/holdings.h"

#include <sys/param.h>

static bool give_reading(int64_t reading, pmAtomValue *value)
{
    value->ull = (uint64_t)reading;
    return reading != NO_READING;
}

static bool give_watts(int64_t power_uw, pmAtomValue *value)
{
    value->d = (double)power_uw / 1e6;
    return power_uw != NO_READING;
}

static bool give_flag(bool flag, pmAtomValue *value)
{
    value->ul = flag ? 1 : 0;
    return true;
}

/* A counter that stood still while its source was silent would be charted as 0 W. */
static bool has_share(const struct question *question)
{
    const struct unit *job = question->instance->unit;
    bool has_source = question->tracker->readings->node.source != NULL;
    return (job->energy.measured_ns > 0 || (job->energy.total_uj > 0 && has_source)) &&
           (job->group == NULL || node_answers(&question->tracker->readings->node));
}

bool value_job_energy(const struct question *question, pmAtomValue *value)
{
    value->ull = question->instance->unit->energy.total_uj;
    return has_share(question);
}

bool value_job_gpu_energy(const struct question *question, pmAtomValue *value)
{
    const struct unit *job = question->instance->unit;
    bool is_current = job->group == NULL;
    for (size_t i = 0; i < job->energy.holding_count && !is_current; i++) {
        const struct holding *holding = &job->energy.holdings[i];
        is_current = holding->tenure == TENURE_SOLE &&
                     question->tracker->readings->gpus[holding->card].energy_uj != NO_READING;
    }
    return is_current && give_reading(holdings_energy(&job->energy), value);
}

bool value_job_measured(const struct question *question, pmAtomValue *value)
{
    value->ull = question->instance->unit->energy.measured_ns;
    return has_share(question);
}

bool value_job_estimate(const struct question *question, pmAtomValue *value)
{
    return has_share(question) && give_flag(question->instance->unit->energy.is_estimate, value);
}

bool value_job_final(const struct question *question, pmAtomValue *value)
{
    const struct readings *readings = question->tracker->readings;
    return (readings->node.source != NULL || readings->gpu_count > 0) &&
           give_flag(question->instance->unit->energy.is_final, value);
}

static const struct holding *holding_of(const struct question *question)
{
    return holdings_find(&question->instance->whole->unit->energy, question->instance->part);
}

static const struct gpu *card_of(const struct question *question)
{
    const struct holding *holding = holding_of(question);
    return holding != NULL && holding->card != NO_CARD
               ? &question->tracker->readings->gpus[holding->card]
               : NULL;
}

static bool has_ended(const struct question *question)
{
    return question->instance->whole->unit->group == NULL;
}

/* The card's latest readings, if the job has at least this much of it now. */
static const struct gpu *card_held(const struct question *question, enum tenure least)
{
    const struct gpu *card = card_of(question);
    bool is_held = card != NULL && card->sampled_ns != NO_READING && !has_ended(question) &&
                   holding_of(question)->tenure >= least;
    return is_held ? card : NULL;
}

bool value_gpu_uuid(const struct question *question, pmAtomValue *value)
{
    const struct holding *holding = holding_of(question);
    return holding != NULL && value_printable(question, value, holding->uuid);
}

bool value_gpu_model(const struct question *question, pmAtomValue *value)
{
    const struct gpu *card = card_of(question);
    return card != NULL && card->model[0] != '\0' && value_printable(question, value, card->model);
}

bool value_gpu_source(const struct question *question, pmAtomValue *value)
{
    static const char *const names[GPU_SOURCE_COUNT] = {[GPU_FROM_ENVIRONMENT] = "environment",
                                                        [GPU_FROM_PROCESS] = "process",
                                                        [GPU_FROM_HOOK] = "hook"};
    const struct holding *holding = holding_of(question);
    return holding != NULL && value_string(value, names[holding->source]);
}

bool value_gpu_shared(const struct question *question, pmAtomValue *value)
{
    const struct holding *holding = holding_of(question);
    return holding != NULL && give_flag(holding->was_shared, value);
}

bool value_gpu_counter(const struct question *question, pmAtomValue *value)
{
    enum gpu_counter counter = question->argument;
    const struct holding *holding = holding_of(question);
    const struct gpu *card =
        card_held(question, counter == GPU_ENERGY ? TENURE_SOLE : TENURE_DISPUTED);
    bool is_counting = card != NULL && holding_reading(card, counter) != NO_READING;
    return holding != NULL && (is_counting || has_ended(question)) &&
           give_reading(holding->counters[counter], value);
}

bool value_gpu_memory_used(const struct question *question, pmAtomValue *value)
{
    return card_held(question, TENURE_SHARED) != NULL &&
           give_reading(holding_of(question)->memory_bytes, value);
}

bool value_gpu_memory_peak(const struct question *question, pmAtomValue *value)
{
    const struct holding *holding = holding_of(question);
    return holding != NULL && give_reading(holding->memory_peak_bytes, value);
}

bool value_gpu_memory_total(const struct question *question, pmAtomValue *value)
{
    const struct holding *holding = holding_of(question);
    return holding != NULL && give_reading(holding->memory_total_bytes, value);
}

bool value_gpu_gauge(const struct question *question, pmAtomValue *value)
{
    const char *card = (const char *)card_held(question, TENURE_DISPUTED);
    int64_t reading = NO_READING;
    if (card != NULL)
        memcpy(&reading, card + question->argument, sizeof reading);
    value->ul = (uint32_t)reading;
    return reading != NO_READING;
}

bool value_gpu_power(const struct question *question, pmAtomValue *value)
{
    const struct gpu *card = card_held(question, TENURE_SOLE);
    return card != NULL && give_watts(card->power_uw, value);
}

bool value_node_energy(const struct question *question, pmAtomValue *value)
{
    memcpy(&value->ull, (const char *)&question->tracker->energy + question->argument,
           sizeof value->ull);
    return node_answers(&question->tracker->readings->node);
}

bool value_node_source(const struct question *question, pmAtomValue *value)
{
    const char *source = question->tracker->readings->node.source;
    return source != NULL && value_string(value, source);
}

bool value_node_is_whole(const struct question *question, pmAtomValue *value)
{
    const struct node_power *node = &question->tracker->readings->node;
    return node->source != NULL && give_flag(node->whole_node, value);
}

bool value_node_power(const struct question *question, pmAtomValue *value)
{
    const struct readings *readings = question->tracker->readings;
    int64_t power_uw = readings->node.power_uw;
    if (readings->node.source == NULL || power_uw == NO_READING)
        return false;
    for (size_t i = 0; !readings->node.includes_gpus && i < readings->gpu_count; i++)
        power_uw += MAX(readings->gpus[i].power_uw, 0);
    return give_watts(power_uw, value);
}

/* The GPUs are numbered on from the other sensors. */
static struct power_sensor sensor_of(const struct question *question)
{
    const struct readings *readings = question->tracker->readings;
    size_t position = question->instance->part;
    if (position < readings->sensor_count)
        return readings->sensors[position];
    const struct gpu *card = &readings->gpus[position - readings->sensor_count];
    return (struct power_sensor){.power_uw = card->power_uw, .energy_uj = card->energy_uj};
}

bool value_sensor_energy(const struct question *question, pmAtomValue *value)
{
    return give_reading(sensor_of(question).energy_uj, value);
}

bool value_sensor_power(const struct question *question, pmAtomValue *value)
{
    return give_watts(sensor_of(question).power_uw, value);
}

bool value_source_state(const struct question *question, pmAtomValue *value)
{
    static const char *const names[] = {[SOURCE_OFF] = "off",
                                        [SOURCE_STARTING] = "starting",
                                        [SOURCE_ABSENT] = "absent",
                                        [SOURCE_WORKING] = "working",
                                        [SOURCE_FAILING] = "failing"};
    return value_string(
        value, names[question->tracker->readings->sources[question->instance->part].state]);
}

bool value_source_problem(const struct question *question, pmAtomValue *value)
{
    const char *problem = question->tracker->readings->sources[question->instance->part].problem;
    return problem[0] != '\0' && value_printable(question, value, problem);
}

bool value_source_failures(const struct question *question, pmAtomValue *value)
{
    value->ull = question->tracker->readings->sources[question->instance->part].failures;
    return true;
}
