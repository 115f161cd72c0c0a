#include "agent/sensors/protocol.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define RAPL "rapl sample 1 2\n"
#define NVML "nvml sample 1 2\n"
#define GPU "gpu GPU-1 0 - 0 1 2 3 4 5 6 7 8 9 10 - Tesla V100\n"

/* From an exact copy, so that the sanitizer sees a read past the end. */
static bool parses(const char *text, size_t length)
{
    char *copy = alloc_zeroed(length + 1, 1);
    memcpy(copy, text, length);
    struct message message;
    bool good = protocol_parse(copy, length, &message);
    if (good)
        protocol_free(&message);
    free(copy);
    return good;
}

static const char *const bad[] = {
    "",
    "\n",
    "rapl",
    "rapl absent",
    "raplx absent\n",
    "fans absent\n",
    "rapl absent\nmeter a 0 1 2 3\n",
    "rapl failed\n",
    "rapl sample 1\n",
    "rapl sample 1 -\n",
    "rapl sample 1 2 3\n",
    "rapl sample 1 9223372036854775807\n",
    RAPL "\n",
    RAPL "meter a 0 1 2 3",
    RAPL "meter a 0 1 2\n",
    RAPL "meter a 2 1 2 3\n",
    RAPL "meter a 0 -1 2 3\n",
    RAPL "meter a 0 1.5 2 3\n",
    RAPL "meter a 0 1 99999999999999999999 3\n",
    RAPL "meter  0 1 2 3\n",
    RAPL "meter a[1] 0 1 2 3\n",
    RAPL "meter a123456789012345678901234567890123456789012345678901234567890123 0 1 2 3\n",
    RAPL "meter a 1 1 2 3\nmeter a 1 1 2 3\n",
    RAPL GPU,
    NVML "meter a 0 1 2 3\n",
    NVML "process 1 2\n",
    NVML GPU GPU,
    NVML GPU "process 1 2\nprocess 2147483648 2\n",
    NVML "gpu GPU-1 - 0 0 1 2 3 4 5 6 7 8 9 10 11 m\n",
    NVML "gpu GPU-1 0 0 0 1 2 3 4 5 6 7 8 9 10 m\n",
};

START_TEST(a_bad_message_is_refused_whole)
{
    ck_assert(!parses(bad[_i], strlen(bad[_i])));
}
END_TEST

START_TEST(only_whole_lines_parse_and_no_damage_does_harm)
{
    static const char good[] = NVML GPU "process 41 -\nprocess 42 7\n";
    for (size_t length = 1; length < sizeof good; length++)
        ck_assert_int_eq(parses(good, length), good[length - 1] == '\n');
    ck_assert(!parses(good, sizeof good));

    uint64_t seed = 7;
    for (int i = 0; i < 5000; i++) {
        char damaged[sizeof good];
        memcpy(damaged, good, sizeof good);
        damaged[random_below(&seed, sizeof good - 1)] = (char)random_below(&seed, 256);
        bool has_nul = strlen(damaged) < sizeof good - 1;
        ck_assert(!parses(damaged, sizeof good - 1) || !has_nul);
    }
}
END_TEST

START_TEST(there_is_a_limit_to_the_rows)
{
    struct text text = {0};
    text_append(&text, RAPL);
    for (int i = 0; i < MAX_METERS; i++)
        text_append_format(&text, "meter m%d 0 1 - -\n", i);
    ck_assert(parses(text.data, text.length));
    text_append(&text, "meter more 0 1 - -\n");
    ck_assert(!parses(text.data, text.length));
    text_free(&text);
}
END_TEST

START_TEST(a_gpu_is_written_and_read_back)
{
    struct gpu_process process = {41, NO_READING};
    struct gpu gpu = {"GPU-1", "two\nlines", 6, -1, .processes = &process, .process_count = 1};
    protocol_clear_gpu(&gpu);
    ck_assert(!protocol_gpu_has_readings(&gpu));
    gpu.energy_uj = INT64_MAX;
    gpu.temperature_celsius = 61;
    struct text text = {0};
    text_append(&text, NVML);
    protocol_append_gpu(&text, &gpu);

    struct message message;
    ck_assert(protocol_parse(text.data, text.length, &message));
    assert_text(&text, NVML "gpu GPU-1 6 - 0 - - - - - - - - - - 61 two%0Alines\nprocess 41 -\n");
    ck_assert_str_eq(message.gpus[0].model, "two%0Alines");
    ck_assert(message.gpus[0].index == 6 && message.gpus[0].minor == -1);
    ck_assert_int_eq(message.gpus[0].temperature_celsius, 61);
    ck_assert_int_eq(message.gpus[0].processes[0].memory_bytes, NO_READING);
    protocol_free(&message);
}
END_TEST

SUITE(sensor_protocol)
{
    ADD_TABLE(tests, a_bad_message_is_refused_whole, bad);
    tcase_add_test(tests, only_whole_lines_parse_and_no_damage_does_harm);
    tcase_add_test(tests, there_is_a_limit_to_the_rows);
    tcase_add_test(tests, a_gpu_is_written_and_read_back);
}
