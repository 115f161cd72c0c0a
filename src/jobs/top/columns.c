#include "jobs/top/columns.h"

#include "jobs/output/display.h"

#include <inttypes.h>
#include <sys/param.h>

#define UJ_PER_KWH 3.6e12
#define NEAR_LIMIT 0.895 /* shown as 90% */

static void write_id(struct text *cell, const struct row *row)
{
    display_text(cell, row->id);
}

static void write_host(struct text *cell, const struct row *row)
{
    display_text(cell, row->host);
}

static void write_cluster(struct text *cell, const struct row *row)
{
    display_text(cell, row->job.cluster);
}

static void write_nodes(struct text *cell, const struct row *row)
{
    const struct spread *spread = &row->spread;
    int64_t expected = MAX(row->nodes, spread->reported + spread->missing);
    display_integer(cell, spread->reported);
    if (spread->partial && expected > spread->reported)
        text_append_format(cell, "/%" PRId64, expected);
}

static void mark_partial(struct text *cell, const struct row *row, bool is_known)
{
    text_append(cell, row->spread.partial && is_known ? ">" : "");
}

static void write_array(struct text *cell, const struct row *row)
{
    display_text(cell, row->job.array);
}

static void write_user(struct text *cell, const struct row *row)
{
    if (row->job.user != NULL)
        display_text(cell, row->job.user);
    else
        display_integer(cell, row->job.uid);
}

static void write_account(struct text *cell, const struct row *row)
{
    display_text(cell, row->job.account);
}

static void write_partition(struct text *cell, const struct row *row)
{
    display_text(cell, row->job.partition);
}

static void write_state(struct text *cell, const struct row *row)
{
    display_text(cell, row->state);
}

static void write_elapsed(struct text *cell, const struct row *row)
{
    display_duration(cell, row->elapsed_ns);
}

static void write_cpus_used(struct text *cell, const struct row *row)
{
    mark_partial(cell, row, !isnan(row->cpus_used));
    display_real(cell, row->cpus_used, 2);
}

static void write_allocation(struct text *cell, const struct row *row)
{
    text_append(cell, row->allocation.source == CPUS_OF_NODE ? "*" : "");
    display_integer(cell, row->allocation.cpus);
}

static void write_efficiency(struct text *cell, const struct row *row)
{
    display_real(cell, 100 * row_cpu_efficiency(row), 0);
}

static void write_imbalance(struct text *cell, const struct row *row)
{
    display_real(cell, 100 * row->spread.imbalance, 0);
}

static void write_gpu_utilization(struct text *cell, const struct row *row)
{
    display_real(cell, 100 * row->devices.gpu_utilization, 0);
}

static void write_gpu_memory(struct text *cell, const struct row *row)
{
    mark_partial(cell, row, row->devices.gpu_memory_bytes != UNKNOWN);
    display_bytes(cell, row->devices.gpu_memory_bytes);
}

static void write_power(struct text *cell, const struct row *row)
{
    mark_partial(cell, row, !isnan(row->devices.watts));
    display_real(cell, row->devices.watts, 0);
}

static void write_energy(struct text *cell, const struct row *row)
{
    const struct devices *devices = &row->devices;
    double kwh = devices->energy_uj != UNKNOWN ? (double)devices->energy_uj / UJ_PER_KWH : NAN;
    text_append(cell, !isnan(kwh) && devices->energy_estimate > 0 ? "~" : "");
    display_real(cell, kwh, kwh < 100 ? 3 : 0);
}

static void write_gpus(struct text *cell, const struct row *row)
{
    display_integer(cell, row->gpus);
}

static void write_usage(struct text *cell, const struct row *row)
{
    mark_partial(cell, row, row->usage_bytes != UNKNOWN);
    display_bytes(cell, row->usage_bytes);
}

static void write_needed(struct text *cell, const struct row *row)
{
    mark_partial(cell, row, row->needed_bytes != UNKNOWN);
    display_bytes(cell, row->needed_bytes);
}

static void write_limit(struct text *cell, const struct row *row)
{
    display_bytes(cell, row->limit_bytes);
}

static void write_memory_share(struct text *cell, const struct row *row)
{
    display_real(cell, 100 * row_memory_share(row), 0);
}

static void write_oom_kills(struct text *cell, const struct row *row)
{
    display_integer(cell, row->oom_kills);
}

static void write_name(struct text *cell, const struct row *row)
{
    display_text(cell, row->job.name);
}

static bool is_near_limit(const struct row *row)
{
    return row_memory_share(row) >= NEAR_LIMIT;
}

static bool has_oom_kills(const struct row *row)
{
    return row->oom_kills > 0;
}

static bool is_partial(const struct row *row)
{
    return row->spread.partial;
}

static bool is_missing(const struct row *row)
{
    return row_is_in_state(row, STATE_MISSING);
}

#define LABEL .is_text = true, .of_job_only = true, .optional = true

const struct column columns[COLUMN_COUNT] = {
    {"JOB", write_id, 14, 0, .is_text = true, .is_key = true},
    {"HOST", write_host, 15, 1, .is_text = true, .is_key = true, .feature = FEATURE_PER_HOST},
    {"CLUSTER", write_cluster, 8, 5, LABEL, .feature = FEATURE_CLUSTERS},
    {"ARRAY", write_array, 0, 21, LABEL},
    {"USER", write_user, 10, 4, .is_text = true, .of_job_only = true},
    {"ACCOUNT", write_account, 0, 23, LABEL},
    {"PARTITION", write_partition, 0, 24, LABEL},
    {"STATE", write_state, 7, 13, .is_text = true, .is_alarming = is_missing},
    {"ELAPSED", write_elapsed, 11, 15},
    {"NODES", write_nodes, 7, 2, .feature = FEATURE_SUMS, .is_alarming = is_partial},
    {"CPU", write_cpus_used, 6, 7},
    {"ALLOC", write_allocation, 5, 8},
    {"CPU%", write_efficiency, 4, 3},
    {"IMB%", write_imbalance, 4, 9, .feature = FEATURE_SUMS},
    {"GPUS", write_gpus, 0, 22, .of_job_only = true, .optional = true},
    {"GPU%", write_gpu_utilization, 4, 10, .of_job_only = true, .feature = FEATURE_GPUS},
    {"GPUMEM", write_gpu_memory, 6, 19, .of_job_only = true, .feature = FEATURE_GPUS},
    {"USAGE", write_usage, 5, 20},
    {"NEEDED", write_needed, 6, 6},
    {"LIMIT", write_limit, 5, 12},
    {"MEM%", write_memory_share, 4, 17, .is_alarming = is_near_limit},
    {"OOM", write_oom_kills, 3, 14, .optional = true, .is_alarming = has_oom_kills},
    {"WATTS", write_power, 6, 11, .of_job_only = true, .feature = FEATURE_POWER},
    {"KWH", write_energy, 7, 18, .of_job_only = true, .feature = FEATURE_POWER},
    {"NAME", write_name, 4, 16, LABEL},
};

const char *column_note(unsigned feature)
{
    switch (feature) {
    case FEATURE_WHOLE_NODE:
        return "* the whole node: nothing confines the job to fewer CPUs";
    case FEATURE_PARTIAL:
        return "> partial: the sum leaves out some of the job's nodes";
    case FEATURE_ESTIMATE:
        return "~ an estimate, as are the watts: the job has shared a node";
    default:
        return NULL;
    }
}

bool column_applies(const struct column *column, unsigned features)
{
    return (column->feature & ~features) == 0;
}

void column_align(struct text *line, const struct column *column, const char *cell, size_t width)
{
    size_t used = display_width(cell);
    size_t padding = used < width ? width - used : 0;
    display_spaces(line, column->is_text ? 0 : padding);
    text_append(line, cell);
    display_spaces(line, column->is_text ? padding : 0);
}
