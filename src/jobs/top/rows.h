/* The jobs and steps of a fetch result, with their rates since the one before. */
#ifndef JOBS_TOP_ROWS_H
#define JOBS_TOP_ROWS_H

#include "jobs/allocation.h"
#include "jobs/pcp/host_status.h"
#include "jobs/pcp/pmcd_client.h"
#include "jobs/top/devices.h"

/* The state of a job whose hosts give no sample. */
#define STATE_MISSING "missing"

/* What a step shares with its job. */
struct job_facts {
    const char *id;
    const char *cluster;
    const char *name;
    const char *array;
    const char *user;
    const char *account;
    const char *account_source;
    const char *partition;
    int64_t uid;
    int64_t attempt;
};

/* How a sum over nodes came about. */
struct spread {
    int64_t reported;
    int64_t missing; /* nodes that are known to have it, but gave no sample */
    bool partial;
    double cpu_efficiency; /* of the nodes that have a rate */
    double imbalance;
    double memory_share; /* the highest */
};

/* What is not known is null, UNKNOWN or not a number. The strings are the sample's. */
struct row {
    struct job_facts job;
    const char *host; /* null for a sum */
    const char *id;
    const char *step; /* null for a job */
    const char *state;
    int instance;
    int64_t start_ns;
    int64_t end_ns;
    int64_t elapsed_ns;
    int64_t cpu_ns;
    double cpus_used;
    struct allocation allocation;
    int64_t gpus;
    int64_t needed_bytes;
    int64_t usage_bytes;
    int64_t limit_bytes;
    int64_t oom_kills;
    int64_t nodes; /* that the job was given */
    int64_t delay_ns;
    struct devices devices;
    bool is_sum;
    struct spread spread;
    const struct row *parent; /* of a step */
};

struct rows {
    int64_t time_ns;
    int64_t node_cpus;
    struct row *items; /* each job before its steps */
    size_t count;
};

/* One host's rows, with all that they point to. */
struct job_sample {
    struct sample_head head;
    const char *host_name;
    int64_t pmcd_pid;
    struct rows rows;
    char *strings;
};

void rows_init_source(struct pmcd_client *client, const char *host);
bool rows_fetch(struct pmcd_client *client, bool with_steps, struct fetch_result *previous,
                struct fetch_result *fetched);

/* `gauges` is kept from one call to the next. */
struct job_sample *rows_build(const struct fetch_result *previous,
                              const struct fetch_result *current, struct gauges *gauges);
void rows_free_sample(struct job_sample *sample);
void rows_free(struct rows *rows);

/* Keeps what the row is of, and makes all its figures unknown. */
void row_forget_figures(struct row *row);
bool row_is_in_state(const struct row *row, const char *state);
double row_cpu_efficiency(const struct row *row);
/* The part of the limit that is needed; for a sum, on the node where it is highest. */
double row_memory_share(const struct row *row);

#endif
