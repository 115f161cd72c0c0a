#include "jobs/top_processes/processes.h"

#include "common/alloc.h"

#include <math.h>

enum metric { MODE, HOST_NAME, COMMAND, UID, IN_JOB, JOB, STEP, CPU, RESIDENT, METRIC_COUNT };

static const struct wanted metrics[METRIC_COUNT] = {
    [MODE] = {AGENT_METRIC("node.mode")},
    [HOST_NAME] = {"pmcd.hostname"},
    [COMMAND] = {AGENT_METRIC("proc.command")},
    [UID] = {AGENT_METRIC("proc.uid")},
    [IN_JOB] = {AGENT_METRIC("proc.in_job")},
    [JOB] = {AGENT_METRIC("proc.job")},
    [STEP] = {AGENT_METRIC("proc.step")},
    [CPU] = {AGENT_METRIC("proc.cpu.usage")},
    [RESIDENT] = {AGENT_METRIC("proc.memory.resident")},
};

struct reader {
    struct pmcd_client client;
    struct fetch_result previous;
};

static void *open_reader(const char *address, void *is_among_many)
{
    struct reader *reader = alloc_zeroed(1, sizeof *reader);
    pmcd_client_init(&reader->client, address, metrics, METRIC_COUNT);
    reader->client.among_many = *(const bool *)is_among_many;
    return reader;
}

static char *copy_string(const struct fetch_result *fetched, enum metric metric, int instance)
{
    const char *string = fetch_result_string(fetched, metric, instance);
    return string != NULL ? alloc_string(string) : NULL;
}

static struct process read_process(const struct fetch_result *previous,
                                   const struct fetch_result *current, int pid)
{
    struct process process = {pid,
                              fetch_result_integer(current, UID, pid),
                              copy_string(current, COMMAND, pid),
                              fetch_result_integer(current, IN_JOB, pid),
                              copy_string(current, JOB, pid),
                              copy_string(current, STEP, pid),
                              NAN,
                              fetch_result_integer(current, CPU, pid),
                              fetch_result_integer(current, RESIDENT, pid)};
    int64_t before_ns = fetch_result_integer(previous, CPU, pid);
    if (before_ns != UNKNOWN && process.cpu_ns >= before_ns)
        process.cpus_used =
            fetch_result_rate(previous, current, (double)(process.cpu_ns - before_ns)) / SECOND;
    return process;
}

static struct process_sample *read_sample(const struct fetch_result *previous,
                                          const struct fetch_result *current)
{
    struct process_sample *sample = alloc_zeroed(1, sizeof *sample);
    sample->head.connection = current->connection;
    sample->host_name = copy_string(current, HOST_NAME, SINGULAR);
    sample->count = fetch_result_count(current, COMMAND);
    sample->items = alloc_zeroed(sample->count + 1, sizeof *sample->items);
    for (size_t i = 0; i < sample->count; i++)
        sample->items[i] =
            read_process(previous, current, fetch_result_instance(current, COMMAND, i));
    return sample;
}

static void *take_sample(void *state, char **failure)
{
    struct reader *reader = state;
    struct fetch_result current;
    struct process_sample *sample = NULL;
    if (pmcd_client_fetch(&reader->client, METRIC_COUNT, &current))
        sample = read_sample(&reader->previous, &current);
    else
        *failure = pmcd_client_error(&reader->client);
    fetch_result_free(&reader->previous);
    reader->previous = current;
    return sample;
}

static void discard_sample(void *discarded)
{
    struct process_sample *sample = discarded;
    for (size_t i = 0; i < sample->count; i++) {
        free(sample->items[i].command);
        free(sample->items[i].job);
        free(sample->items[i].step);
    }
    free(sample->items);
    free(sample->host_name);
    free(sample);
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    fetch_result_free(&reader->previous);
    pmcd_client_free(&reader->client);
    free(reader);
}

const struct probe processes_probe = {open_reader, take_sample, discard_sample, close_reader};
