#include "jobs/top/rows.h"

#include "common/index.h"

/* Jobs and steps have these, in this order. */
enum leaf {
    LEAF_ID,
    LEAF_STATE,
    LEAF_START,
    LEAF_END,
    LEAF_CPU,
    LEAF_CPU_COUNT,
    LEAF_NEEDED,
    LEAF_USAGE,
    LEAF_LIMIT,
    LEAF_OOM_KILLS,
    LEAF_COUNT
};

enum metric {
    NODE_MODE,
    HOST_NAME,
    PMCD_PID,
    HOST_CPUS,
    ROOT_CPUS,
    JOB_CLUSTER,
    JOB_NAME,
    JOB_ARRAY,
    JOB_USER,
    JOB_ACCOUNT,
    JOB_ACCOUNT_SOURCE,
    JOB_PARTITION,
    JOB_UID,
    JOB_ATTEMPT,
    JOB_CPUS,
    JOB_GPUS,
    JOB_NODES,
    DEVICES,
    JOB_LEAVES = DEVICES + DEVICE_METRIC_COUNT,
    STEP_LEAVES = JOB_LEAVES + LEAF_COUNT,
    METRIC_COUNT = STEP_LEAVES + LEAF_COUNT
};

#define LEAVES(first, tree)                                                                        \
    [(first) + LEAF_ID] = {AGENT_METRIC(tree ".info.id"), .with_instance_names = true},            \
               [(first) + LEAF_STATE] = {AGENT_METRIC(tree ".info.state")},                        \
               [(first) + LEAF_START] = {AGENT_METRIC(tree ".info.start")},                        \
               [(first) + LEAF_END] = {AGENT_METRIC(tree ".info.end")},                            \
               [(first) + LEAF_CPU] = {AGENT_METRIC(tree ".cpu.usage")},                           \
               [(first) + LEAF_CPU_COUNT] = {AGENT_METRIC(tree ".cpu.count")},                     \
               [(first) + LEAF_NEEDED] = {AGENT_METRIC(tree ".memory.needed")},                    \
               [(first) + LEAF_USAGE] = {AGENT_METRIC(tree ".memory.usage")},                      \
               [(first) + LEAF_LIMIT] = {AGENT_METRIC(tree ".memory.limit")},                      \
               [(first) + LEAF_OOM_KILLS] = {AGENT_METRIC(tree ".memory.oom_kills")}

static const struct wanted metrics[METRIC_COUNT] = {
    [NODE_MODE] = {AGENT_METRIC("node.mode")},
    [HOST_NAME] = {"pmcd.hostname"},
    [PMCD_PID] = {"pmcd.pid"},
    [HOST_CPUS] = {"hinv.ncpu"},
    [ROOT_CPUS] = {AGENT_METRIC("group.cpu.count"), .only_instance = "/"},
    [JOB_CLUSTER] = {AGENT_METRIC("job.info.cluster")},
    [JOB_NAME] = {AGENT_METRIC("job.info.name")},
    [JOB_ARRAY] = {AGENT_METRIC("job.info.array")},
    [JOB_USER] = {AGENT_METRIC("job.info.user")},
    [JOB_ACCOUNT] = {AGENT_METRIC("job.info.account")},
    [JOB_ACCOUNT_SOURCE] = {AGENT_METRIC("job.info.account_source")},
    [JOB_PARTITION] = {AGENT_METRIC("job.info.partition")},
    [JOB_UID] = {AGENT_METRIC("job.info.uid")},
    [JOB_ATTEMPT] = {AGENT_METRIC("job.info.attempt")},
    [JOB_CPUS] = {AGENT_METRIC("job.info.cpus_allocated")},
    [JOB_GPUS] = {AGENT_METRIC("job.info.gpus_allocated")},
    [JOB_NODES] = {AGENT_METRIC("job.info.nodes")},
    [DEVICES] = DEVICE_METRICS,
    LEAVES(JOB_LEAVES, "job"),
    LEAVES(STEP_LEAVES, "step"),
};

struct builder {
    const struct fetch_result *previous;
    const struct fetch_result *current;
    struct rows *rows;
    char *free_space; /* for strings */
    struct named_job *jobs;
    size_t job_count;
};

struct named_job {
    const char *instance_name;
    struct row *row;
};

void rows_init_source(struct pmcd_client *client, const char *host)
{
    pmcd_client_init(client, host, metrics, METRIC_COUNT);
}

bool rows_fetch(struct pmcd_client *client, bool with_steps, struct fetch_result *previous,
                struct fetch_result *fetched)
{
    return pmcd_client_fetch_next(client, with_steps ? METRIC_COUNT : STEP_LEAVES, previous,
                                  fetched);
}

static double ratio(double part, int64_t whole)
{
    return part >= 0 && whole > 0 ? part / (double)whole : NAN;
}

void row_forget_figures(struct row *row)
{
    row->elapsed_ns = row->cpu_ns = row->gpus = row->oom_kills = row->delay_ns = UNKNOWN;
    row->needed_bytes = row->usage_bytes = row->limit_bytes = UNKNOWN;
    row->cpus_used = NAN;
    row->allocation = (struct allocation){UNKNOWN, CPUS_UNKNOWN};
    row->devices = NO_DEVICES;
}

bool row_is_in_state(const struct row *row, const char *state)
{
    return row->state != NULL && strcmp(row->state, state) == 0;
}

double row_cpu_efficiency(const struct row *row)
{
    return row->is_sum ? row->spread.cpu_efficiency : ratio(row->cpus_used, row->allocation.cpus);
}

double row_memory_share(const struct row *row)
{
    return row->is_sum ? row->spread.memory_share
                       : ratio((double)row->needed_bytes, row->limit_bytes);
}

static size_t string_bytes(const struct fetch_result *fetched)
{
    size_t bytes = 0;
    for (size_t metric = 0; metric < fetched->series_count; metric++) {
        const struct metric_values *series = &fetched->series[metric];
        size_t count = series->type == PM_TYPE_STRING ? fetch_result_count(fetched, metric) : 0;
        const pmValue *values = count > 0 ? series->values->vlist : NULL;
        for (size_t i = 0; i < count && series->values->valfmt != PM_VAL_INSITU; i++)
            bytes += values[i].value.pval->vlen;
    }
    return bytes;
}

/* The fetch result stays with the host's thread, for the next rates. */
static const char *keep_string(struct builder *builder, size_t metric, int instance)
{
    const char *string = fetch_result_string(builder->current, metric, instance);
    if (string == NULL)
        return NULL;
    char *copy = builder->free_space;
    builder->free_space = mempcpy(copy, string, strlen(string) + 1);
    return copy;
}

static double cpus_used(const struct builder *builder, size_t leaves, const struct row *row)
{
    int64_t before_ns = fetch_result_integer(builder->previous, leaves + LEAF_CPU, row->instance);
    if (before_ns == UNKNOWN || row->cpu_ns < before_ns || row_is_in_state(row, "ended"))
        return NAN;
    return fetch_result_rate(builder->previous, builder->current,
                             (double)(row->cpu_ns - before_ns)) /
           SECOND;
}

static int64_t elapsed_ns(const struct row *row, int64_t now_ns)
{
    int64_t until_ns = row_is_in_state(row, "ended") ? row->end_ns : now_ns;
    if (row->start_ns == UNKNOWN || until_ns == UNKNOWN)
        return UNKNOWN;
    return until_ns > row->start_ns ? until_ns - row->start_ns : 0;
}

static struct row *add_row(struct builder *builder, size_t leaves, int instance)
{
    const struct fetch_result *fetched = builder->current;
    struct row *row = &builder->rows->items[builder->rows->count++];
    *row = (struct row){
        .instance = instance,
        .id = keep_string(builder, leaves + LEAF_ID, instance),
        .state = keep_string(builder, leaves + LEAF_STATE, instance),
        .start_ns = fetch_result_seconds_as_ns(fetched, leaves + LEAF_START, instance),
        .end_ns = fetch_result_seconds_as_ns(fetched, leaves + LEAF_END, instance),
        .cpu_ns = fetch_result_integer(fetched, leaves + LEAF_CPU, instance),
        .needed_bytes = fetch_result_integer(fetched, leaves + LEAF_NEEDED, instance),
        .usage_bytes = fetch_result_integer(fetched, leaves + LEAF_USAGE, instance),
        .limit_bytes = fetch_result_integer(fetched, leaves + LEAF_LIMIT, instance),
        .oom_kills = fetch_result_integer(fetched, leaves + LEAF_OOM_KILLS, instance),
        .gpus = UNKNOWN,
        .nodes = UNKNOWN,
        .devices = NO_DEVICES,
    };
    if (row->id == NULL)
        row->id = "";
    row->elapsed_ns = elapsed_ns(row, fetched->time_ns);
    row->cpus_used = cpus_used(builder, leaves, row);
    return row;
}

static void add_job(struct builder *builder, int instance)
{
    const struct fetch_result *fetched = builder->current;
    struct row *row = add_row(builder, JOB_LEAVES, instance);
    row->job = (struct job_facts){
        .id = row->id,
        .cluster = keep_string(builder, JOB_CLUSTER, instance),
        .name = keep_string(builder, JOB_NAME, instance),
        .array = keep_string(builder, JOB_ARRAY, instance),
        .user = keep_string(builder, JOB_USER, instance),
        .account = keep_string(builder, JOB_ACCOUNT, instance),
        .account_source = keep_string(builder, JOB_ACCOUNT_SOURCE, instance),
        .partition = keep_string(builder, JOB_PARTITION, instance),
        .uid = fetch_result_integer(fetched, JOB_UID, instance),
        .attempt = fetch_result_integer(fetched, JOB_ATTEMPT, instance),
    };
    row->gpus = fetch_result_integer(fetched, JOB_GPUS, instance);
    row->nodes = fetch_result_integer(fetched, JOB_NODES, instance);
    row->allocation =
        allocation_of_job(fetch_result_integer(fetched, JOB_CPUS, instance),
                          fetch_result_integer(fetched, JOB_LEAVES + LEAF_CPU_COUNT, instance),
                          builder->rows->node_cpus);

    const char *name = fetch_result_instance_name(fetched, JOB_LEAVES + LEAF_ID, instance);
    if (name != NULL)
        builder->jobs[builder->job_count++] = (struct named_job){name, row};
}

static int compare_jobs(const void *left, const void *right)
{
    return strcmp(((const struct named_job *)left)->instance_name,
                  ((const struct named_job *)right)->instance_name);
}

/* By instance name, since two attempts of a job share their id. Either part may hold dots. */
static const struct row *find_job(const struct builder *builder, const char *step_name)
{
    char *name = alloc_string(step_name);
    const struct named_job *found = NULL;
    for (char *dot = strrchr(name, '.'); dot != NULL && found == NULL; dot = strrchr(name, '.')) {
        *dot = '\0';
        found = bsearch(&(struct named_job){name}, builder->jobs, builder->job_count,
                        sizeof *builder->jobs, compare_jobs);
    }
    free(name);
    return found != NULL ? found->row : NULL;
}

static void add_step(struct builder *builder, int instance)
{
    const struct fetch_result *fetched = builder->current;
    const char *name = fetch_result_instance_name(fetched, STEP_LEAVES + LEAF_ID, instance);
    const struct row *job = name != NULL ? find_job(builder, name) : NULL;
    if (job == NULL)
        return;

    struct row *row = add_row(builder, STEP_LEAVES, instance);
    size_t length = strlen(job->id);
    bool prefixed = strncmp(row->id, job->id, length) == 0 && row->id[length] == '.';
    row->step = prefixed ? row->id + length + 1 : row->id;
    row->parent = job;
    row->job = job->job;
    row->allocation = allocation_of_step(
        job->allocation, fetch_result_integer(fetched, STEP_LEAVES + LEAF_CPU_COUNT, instance));
}

static int64_t node_cpus(const struct fetch_result *fetched)
{
    if (fetch_result_count(fetched, ROOT_CPUS) > 0)
        return fetch_result_integer(fetched, ROOT_CPUS,
                                    fetch_result_instance(fetched, ROOT_CPUS, 0));
    return fetch_result_integer(fetched, HOST_CPUS, SINGULAR);
}

static void add_devices(const struct builder *builder, struct gauges *gauges)
{
    struct device_reading reading = {builder->previous, builder->current, DEVICES};
    struct gauges next = {0};
    for (size_t i = 0; i < builder->job_count; i++) {
        const struct named_job *job = &builder->jobs[i];
        job->row->devices =
            devices_read(&reading, job->row->instance, job->instance_name, gauges, &next);
        if (row_is_in_state(job->row, "ended"))
            job->row->devices.watts = job->row->devices.gpu_utilization = NAN;
    }
    free(gauges->items);
    *gauges = next;
}

struct job_sample *rows_build(const struct fetch_result *previous,
                              const struct fetch_result *current, struct gauges *gauges)
{
    size_t jobs = fetch_result_count(current, JOB_LEAVES + LEAF_ID);
    size_t steps = fetch_result_count(current, STEP_LEAVES + LEAF_ID);
    struct job_sample *sample = alloc_zeroed(1, sizeof *sample);
    *sample = (struct job_sample){.head.connection = current->connection,
                                  .pmcd_pid = fetch_result_integer(current, PMCD_PID, SINGULAR),
                                  .rows = {.time_ns = current->time_ns,
                                           .node_cpus = node_cpus(current),
                                           .items = alloc_zeroed(jobs + steps, sizeof(struct row))},
                                  .strings = alloc_zeroed(string_bytes(current), 1)};
    struct builder builder = {previous, current, &sample->rows, sample->strings,
                              .jobs = alloc_zeroed(jobs, sizeof *builder.jobs)};
    sample->host_name = keep_string(&builder, HOST_NAME, SINGULAR);

    for (size_t i = 0; i < jobs; i++)
        add_job(&builder, fetch_result_instance(current, JOB_LEAVES + LEAF_ID, i));
    add_devices(&builder, gauges);
    qsort(builder.jobs, builder.job_count, sizeof *builder.jobs, compare_jobs);
    for (size_t i = 0; i < steps; i++)
        add_step(&builder, fetch_result_instance(current, STEP_LEAVES + LEAF_ID, i));
    free(builder.jobs);
    return sample;
}

void rows_free_sample(struct job_sample *sample)
{
    rows_free(&sample->rows);
    free(sample->strings);
    free(sample);
}

void rows_free(struct rows *rows)
{
    free(rows->items);
    *rows = (struct rows){0};
}
