/* Each part is a message from the sensors helper. */
#include "fuzz.h"

#include "agent/sensors/counters.h"
#include "common/config_keys.h"

enum { MAX_WATCHED = 16, GPU_COUNTERS = 6 };

/* The highest that each counter has shown. */
struct marks {
    int64_t node[2];
    int64_t sensors[MAX_WATCHED];
    int64_t gpus[MAX_WATCHED][GPU_COUNTERS];
};

static void check_counter(int64_t *mark, int64_t value)
{
    REQUIRE(value == NO_READING || value >= *mark);
    if (value != NO_READING)
        *mark = value;
}

static void check_gpu(int64_t marks[GPU_COUNTERS], const struct gpu *gpu)
{
    const int64_t counters[GPU_COUNTERS] = {gpu->measured_ns,   gpu->busy_ns,
                                            gpu->throttled_ns,  gpu->energy_uj,
                                            gpu->ecc_corrected, gpu->ecc_uncorrected};
    for (size_t i = 0; i < GPU_COUNTERS; i++)
        check_counter(&marks[i], counters[i]);
    REQUIRE(gpu->busy_ns <= gpu->measured_ns && gpu->throttled_ns <= gpu->measured_ns);
}

static void check_readings(struct marks *marks, const struct readings *readings, int64_t now_ns)
{
    check_counter(&marks->node[0], readings->node.energy_uj);
    check_counter(&marks->node[1], readings->node.measured_ns);
    REQUIRE(readings->node.power_uw >= NO_READING && readings->node.measured_ns <= now_ns);
    for (size_t i = 0; i < readings->sensor_count && i < MAX_WATCHED; i++) {
        const struct power_sensor *sensor = &readings->sensors[i];
        check_counter(&marks->sensors[i], sensor->energy_uj);
        REQUIRE(sensor->power_uw >= NO_READING && sensor->name[0] != '\0');
        for (size_t other = 0; other < i; other++)
            REQUIRE(strcmp(sensor->name, readings->sensors[other].name) != 0);
    }
    for (size_t i = 0; i < readings->gpu_count && i < MAX_WATCHED; i++) {
        check_gpu(marks->gpus[i], &readings->gpus[i]);
        for (size_t other = 0; other < i; other++)
            REQUIRE(strcmp(readings->gpus[i].uuid, readings->gpus[other].uuid) != 0);
    }
}

static struct text write_sample(struct message *message)
{
    struct text text = {0};
    text_append_format(&text, "%s sample 1 1\n", power_source_names[message->source]);
    for (size_t i = 0; i < message->meter_count; i++)
        protocol_append_meter(&text, &message->meters[i]);
    for (size_t i = 0; i < message->gpu_count; i++) {
        /* Escapes could make it too long to come back whole. */
        message->gpus[i].model[8] = '\0';
        protocol_append_gpu(&text, &message->gpus[i]);
    }
    return text;
}

static void check_round_trip(struct message *message)
{
    struct message read;
    struct text first = write_sample(message);
    REQUIRE(protocol_parse(first.data, first.length, &read));
    REQUIRE(read.meter_count == message->meter_count && read.gpu_count == message->gpu_count);
    for (size_t i = 0; i < read.gpu_count; i++)
        memcpy(read.gpus[i].model, message->gpus[i].model, sizeof read.gpus[i].model);
    struct text second = write_sample(&read);
    REQUIRE(strcmp(first.data, second.data) == 0);
    protocol_free(&read);
    text_free(&first);
    text_free(&second);
}

TARGET(sensors)
{
    static struct helper_settings settings;
    struct config config;
    config_set_defaults(&config);
    config.power.sdr_total = alloc_string("Total");
    sensors_helper_settings(&config, 0, 0, &settings);
    struct sensor_counters counters;
    struct marks marks = {0};
    int64_t now_ns = 0;
    sensor_counters_init(&counters, &config.power, &settings, now_ns);
    while (input.length > 0) {
        struct text packet = input_part(&input);
        struct message message;
        if (protocol_parse(packet.data, packet.length, &message)) {
            now_ns = message.sampled_ns > now_ns ? message.sampled_ns : now_ns;
            sensor_counters_add_message(&counters, &message);
            check_round_trip(&message);
            protocol_free(&message);
        }
        sensor_counters_end_batch(&counters, now_ns);
        check_readings(&marks, &counters.readings, now_ns);
        /* Or the agent would spin. */
        sensor_counters_end_batch(&counters, now_ns);
        REQUIRE(sensor_counters_next_due(&counters) > now_ns);
        text_free(&packet);
    }
    sensor_counters_free(&counters);
    config_free(&config);
}
