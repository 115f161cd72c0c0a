#include "agent/sensors/counters.h"
#include "agent/sensors/protocol.h"
#include "common/config_keys.h"
#include "support.h"

#include <inttypes.h>

#define JOULE INT64_C(1000000)
#define WATT JOULE
#define NONE NO_READING

static const struct {
    struct meter_reading before, after;
    int64_t energy_uj;
} two_seconds[] = {
    {{"", 0, NONE, 100, 1000}, {"", 0, NONE, 350, 1000}, 250},
    {{"", 0, NONE, 900, 1000}, {"", 0, NONE, 50, 1000}, 150},
    {{"", 0, NONE, 5, 262143 * JOULE}, {"", 0, NONE, 4, 262143 * JOULE}, NONE},
    {{"", 0, NONE, 900, NONE}, {"", 0, NONE, 50, NONE}, NONE},
    {{"", 0, NONE, 2000, 1000}, {"", 0, NONE, 50, 1000}, NONE},
    {{"", 0, 100 * WATT, NONE, NONE}, {"", 0, 300 * WATT, NONE, NONE}, 400 * JOULE},
    {{"", 0, 100 * WATT, 7, NONE}, {"", 0, 100 * WATT, 9, NONE}, 2},
    {{"", 0, 100 * WATT, 9, NONE}, {"", 0, 100 * WATT, 7, NONE}, 200 * JOULE},
    {{"", 0, NONE, NONE, NONE}, {"", 0, 300 * WATT, 50, 1000}, NONE},
    {{"", 0, INT64_MAX / 4, NONE, NONE}, {"", 0, INT64_MAX / 4, NONE, NONE}, NONE},
};

START_TEST(energy_between_two_readings)
{
    ck_assert_int_eq(meter_energy_uj(&two_seconds[_i].before, &two_seconds[_i].after, 2 * SECOND),
                     two_seconds[_i].energy_uj);
}
END_TEST

static struct config config;
static struct helper_settings settings;
static struct sensor_counters counters;
static const struct node_power *const node = &counters.readings.node;

static const struct {
    int64_t interval_ms, bmc_interval_ms;
    const char *bmc_host;
    int64_t expected_ms;
} bmc_intervals[] = {{1000, 0, NULL, 10000},
                     {7000, 0, NULL, 28000},
                     {1000, 2000, NULL, 2000},
                     {1000, 0, "bmc", 1000}};

START_TEST(the_bmc_in_the_node_is_asked_less_often)
{
    struct config own;
    struct helper_settings chosen;
    config_set_defaults(&own);
    own.power.interval_ns = bmc_intervals[_i].interval_ms * MILLISECOND;
    own.power.bmc_interval_ns = bmc_intervals[_i].bmc_interval_ms * MILLISECOND;
    if (bmc_intervals[_i].bmc_host != NULL)
        own.power.bmc_host = alloc_string(bmc_intervals[_i].bmc_host);
    sensors_helper_settings(&own, 0, 0, &chosen);
    ck_assert_int_eq(chosen.interval_ns[POWER_DCMI], bmc_intervals[_i].expected_ms * MILLISECOND);
    ck_assert_int_eq(chosen.interval_ns[POWER_SDR], chosen.interval_ns[POWER_DCMI]);
    ck_assert_int_eq(chosen.interval_ns[POWER_RAPL], own.power.interval_ns);
    config_free(&own);
}
END_TEST

static void set_baseline(void)
{
    config_set_defaults(&config);
    config.power.enabled[POWER_CRAY] = config.power.enabled[POWER_ACPI] = false;
    config.power.bmc_interval_ns = SECOND;
    sensors_helper_settings(&config, 0, 0, &settings);
    sensor_counters_init(&counters, &config.power, &settings, 0);
}

static void close_books(void)
{
    sensor_counters_free(&counters);
    config_free(&config);
}

/* Frees the text. */
static void take(struct text *text)
{
    struct message message;
    ck_assert(protocol_parse(text->data, text->length, &message));
    sensor_counters_add_message(&counters, &message);
    protocol_free(&message);
    text_free(text);
}

static void say(const char *source, int64_t ms, const char *rows)
{
    struct text text = {0};
    text_append_format(&text, "%s sample 1 %" PRId64 "\n%s\n", source, ms * MILLISECOND, rows);
    take(&text);
}

static void dcmi_says_400_watts(int64_t ms)
{
    say("dcmi", ms, "meter dcmi:node 1 400000000 - -");
}

static void rapl_says_100_watts(int64_t ms)
{
    struct text row = {0};
    text_append_format(&row, "meter rapl:package-0 1 - %" PRId64 " 65000000",
                       ms * 100000 % 65000000);
    say("rapl", ms, row.data);
    text_free(&row);
}

START_TEST(a_gauge_is_integrated_only_over_measured_time)
{
    dcmi_says_400_watts(1000);
    sensor_counters_end_batch(&counters, SECOND);
    dcmi_says_400_watts(2000);
    say("dcmi", 3000, "meter dcmi:node 1 - - -");
    dcmi_says_400_watts(4000);
    dcmi_says_400_watts(5000);
    dcmi_says_400_watts(5000);
    dcmi_says_400_watts(11001);
    dcmi_says_400_watts(11501);
    sensor_counters_end_batch(&counters, 12 * SECOND);
    ck_assert_int_eq(node->measured_ns, 2500 * MILLISECOND);
    ck_assert_int_eq(node->energy_uj, 1000 * JOULE);
    ck_assert_int_eq(counters.readings.sensors[0].energy_uj, 1000 * JOULE);

    ck_assert_int_eq(sensor_counters_next_due(&counters), 17501 * MILLISECOND);
    ck_assert(!sensor_counters_end_batch(&counters, 17500 * MILLISECOND));
    ck_assert(sensor_counters_end_batch(&counters, 17501 * MILLISECOND));
    ck_assert(node->energy_uj == NONE && node->power_uw == NONE);
    ck_assert_int_eq(counters.readings.sensors[0].energy_uj, NONE);
    ck_assert_int_eq(sensor_counters_next_due(&counters), INT64_MAX);
}
END_TEST

START_TEST(a_slow_bmc_is_waited_for_but_not_for_ever)
{
    for (int64_t ms = 1000; ms <= 5000; ms += 1000) {
        ck_assert_ptr_null(node->source);
        rapl_says_100_watts(ms);
        sensor_counters_end_batch(&counters, ms * MILLISECOND);
    }
    ck_assert_str_eq(node->source, "rapl");
    ck_assert_int_eq(node->energy_uj, 0);
}
END_TEST

/* Whatever the order of events, each batch's energy is its own source's power times its time. */
START_TEST(changing_sources_never_counts_twice)
{
    uint64_t seed = (uint64_t)_i + 1;
    int64_t energy_uj = 0;
    int64_t measured_ns = 0;
    int64_t changes = 0;
    int64_t ms = 0;
    for (int i = 0; i < 3000; i++) {
        bool was_whole = node->whole_node;
        for (uint64_t events = 1 + random_below(&seed, 3); events > 0; events--) {
            ms += 1 + (int64_t)random_below(&seed, 100);
            uint64_t event = random_below(&seed, 20);
            if (event == 0)
                sensor_counters_fail(&counters, POWER_DCMI, "gone");
            else if (event < 6)
                dcmi_says_400_watts(ms);
            else
                rapl_says_100_watts(ms);
        }
        sensor_counters_end_batch(&counters, ms * MILLISECOND);
        if (node->energy_uj == NONE)
            continue;
        int64_t gained_ns = node->measured_ns - measured_ns;
        ck_assert_int_eq(node->energy_uj - energy_uj, gained_ns / 10 * (node->whole_node ? 4 : 1));
        ck_assert_int_le(node->measured_ns, ms * MILLISECOND);
        changes += was_whole != node->whole_node ? 1 : 0;
        energy_uj = node->energy_uj;
        measured_ns = node->measured_ns;
    }
    ck_assert_int_gt(changes, 100);
    ck_assert_int_gt(measured_ns, ms * MILLISECOND / 2);
}
END_TEST

START_TEST(an_interval_that_another_source_has_counted_is_left_out)
{
    rapl_says_100_watts(1000);
    dcmi_says_400_watts(1000);
    sensor_counters_end_batch(&counters, SECOND);
    dcmi_says_400_watts(1500);
    sensor_counters_end_batch(&counters, 1500 * MILLISECOND);
    sensor_counters_fail(&counters, POWER_DCMI, "gone");
    sensor_counters_end_batch(&counters, 1500 * MILLISECOND);
    rapl_says_100_watts(1600);
    rapl_says_100_watts(1700);
    sensor_counters_end_batch(&counters, 1700 * MILLISECOND);
    ck_assert_int_eq(node->energy_uj, (200 + 10) * JOULE);
}
END_TEST

START_TEST(busy_time_that_comes_in_lumps_is_spread_and_not_lost)
{
    say("nvml", 1000, "gpu G 0 0 0 0 - - - - - - - - - - m");
    say("nvml", 1100, "gpu G 0 0 0 250000000 - - - - - - - - - - m");
    const struct gpu *gpu = &counters.readings.gpus[0];
    ck_assert_int_eq(gpu->busy_ns, 100 * MILLISECOND);
    say("nvml", 1400, "gpu G 0 0 0 250000000 - - - - - - - - - - m");
    ck_assert_int_eq(gpu->busy_ns, 250 * MILLISECOND);
    ck_assert_int_eq(gpu->measured_ns, 400 * MILLISECOND);
}
END_TEST

START_TEST(a_card_that_has_gone_gives_up_its_numbers)
{
    say("nvml", 1000, "gpu A 0 3 0 0 - - - - - - - - - - m\nprocess 5 6");
    say("nvml", 2000, "gpu B 0 4 0 0 - - - - - - - - - - m");
    const struct gpu *gone = &counters.readings.gpus[0];
    ck_assert(gone->index == -1 && gone->minor == 3);
    ck_assert(gone->busy_ns == NONE && gone->process_count == 0);
}
END_TEST

START_TEST(waits_double_up_to_five_minutes)
{
    ck_assert_int_eq(backoff_next(0, SECOND, 0), SECOND);
    ck_assert_int_eq(backoff_next(4 * SECOND, SECOND, 29 * SECOND), 8 * SECOND);
    ck_assert_int_eq(backoff_next(256 * SECOND, SECOND, 0), 5 * MINUTE);
    ck_assert_int_eq(backoff_next(5 * MINUTE, SECOND, 30 * SECOND), SECOND);
}
END_TEST

SUITE(sensor_books)
{
    tcase_add_checked_fixture(tests, set_baseline, close_books);
    ADD_TABLE(tests, energy_between_two_readings, two_seconds);
    tcase_add_test(tests, a_gauge_is_integrated_only_over_measured_time);
    tcase_add_test(tests, a_slow_bmc_is_waited_for_but_not_for_ever);
    tcase_add_loop_test(tests, changing_sources_never_counts_twice, 0, 3);
    ADD_TABLE(tests, the_bmc_in_the_node_is_asked_less_often, bmc_intervals);
    tcase_add_test(tests, an_interval_that_another_source_has_counted_is_left_out);
    tcase_add_test(tests, busy_time_that_comes_in_lumps_is_spread_and_not_lost);
    tcase_add_test(tests, a_card_that_has_gone_gives_up_its_numbers);
    tcase_add_test(tests, waits_double_up_to_five_minutes);
}
