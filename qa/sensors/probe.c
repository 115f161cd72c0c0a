/*
 * Usage: sensors-probe CONFIG FILE
 * Runs the agent's end of the sensors, and keeps FILE up to date with lines of "NAME FIELD VALUE",
 * for figures that no metric shows as they are. Aborts if a counter falls.
 */
#include "agent/sensors/sensors.h"
#include "common/alloc.h"
#include "common/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static volatile sig_atomic_t stop_requested;
static struct text view;

static void show(const char *name, const char *field, int64_t value)
{
    if (value != NO_READING)
        text_append_format(&view, "%s %s %" PRId64 "\n", name, field, value);
}

static void show_counter(int64_t *highest, const char *name, const char *field, int64_t value)
{
    if (value != NO_READING && value < *highest) {
        fprintf(stderr, "%s %s fell from %" PRId64 " to %" PRId64 "\n", name, field, *highest,
                value);
        abort();
    }
    *highest = value > *highest ? value : *highest;
    show(name, field, value);
}

static void show_gpu(const struct gpu *gpu, size_t position)
{
    static int64_t highest[64][6];
    char name[32];
    snprintf(name, sizeof name, "gpu%zu", position);
    text_append_format(&view, "%s uuid %s\n%s model %s\n", name, gpu->uuid, name, gpu->model);
    show(name, "index", gpu->index);
    show(name, "minor", gpu->minor);
    show(name, "mig_slices", gpu->mig_slices);
    show_counter(&highest[position][0], name, "measured_ns", gpu->measured_ns);
    show_counter(&highest[position][1], name, "busy_ns", gpu->busy_ns);
    show_counter(&highest[position][2], name, "throttled_ns", gpu->throttled_ns);
    show_counter(&highest[position][3], name, "energy_uj", gpu->energy_uj);
    show_counter(&highest[position][4], name, "ecc_corrected", gpu->ecc_corrected);
    show_counter(&highest[position][5], name, "ecc_uncorrected", gpu->ecc_uncorrected);
    show(name, "power_uw", gpu->power_uw);
    show(name, "memory_used_bytes", gpu->memory_used_bytes);
    show(name, "memory_total_bytes", gpu->memory_total_bytes);
    show(name, "sm_clock_mhz", gpu->sm_clock_mhz);
    show(name, "memory_clock_mhz", gpu->memory_clock_mhz);
    show(name, "temperature_celsius", gpu->temperature_celsius);
    for (size_t i = 0; i < gpu->process_count; i++)
        text_append_format(&view, "%s process:%d %" PRId64 "\n", name, gpu->processes[i].pid,
                           gpu->processes[i].memory_bytes);
}

static void show_readings(const struct readings *readings)
{
    static const char *const states[] = {"off", "starting", "absent", "working", "failing"};
    static int64_t highest[2 + 64];
    const struct node_power *node = &readings->node;
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        text_append_format(&view, "%s state %s\n", power_source_names[i],
                           states[readings->sources[i].state]);
        show(power_source_names[i], "failures", (int64_t)readings->sources[i].failures);
    }
    if (node->source != NULL)
        text_append_format(&view, "node source %s\nnode whole %d\n", node->source,
                           node->whole_node);
    show_counter(&highest[0], "node", "measured_ns", node->measured_ns);
    show_counter(&highest[1], "node", "energy_uj", node->energy_uj);
    show("node", "power_uw", node->power_uw);
    for (size_t i = 0; i < readings->sensor_count && 2 + i < COUNT_OF(highest); i++) {
        const struct power_sensor *sensor = &readings->sensors[i];
        show(sensor->name, "listed", 1);
        show(sensor->name, "power_uw", sensor->power_uw);
        show_counter(&highest[2 + i], sensor->name, "energy_uj", sensor->energy_uj);
    }
    for (size_t i = 0; i < readings->gpu_count; i++)
        show_gpu(&readings->gpus[i], i);
}

static void publish(const struct readings *readings, const char *path)
{
    text_truncate(&view, 0);
    show_readings(readings);
    char *draft = alloc_format("%s.new", path);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || file_write_all(fd, &view) < 0 || close(fd) != 0 || rename(draft, path) != 0) {
        perror(path);
        abort();
    }
    free(draft);
}

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = 1;
}

int main(int argc, char **argv)
{
    struct config config;
    struct text problems = {0};
    if (argc != 3 || config_load(argv[1], true, &config, &problems) > 0) {
        fprintf(stderr, "%sUsage: sensors-probe CONFIG FILE\n", text_string(&problems));
        _exit(EXIT_FAILURE);
    }
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = request_stop}, NULL);
    struct sensors *sensors = sensors_start(&config, NOBODY, NOBODY);
    publish(sensors_readings(sensors), argv[2]);
    while (stop_requested == 0) {
        struct pollfd news = {.fd = sensors_fd(sensors), .events = POLLIN};
        if (poll(&news, 1, 200) > 0 && sensors_dispatch(sensors))
            publish(sensors_readings(sensors), argv[2]);
    }
    sensors_stop(sensors);
    config_free(&config);
    text_free(&view);
    return EXIT_SUCCESS;
}
