/* The jobs and steps of one host, with their rates since the sample before. */
#ifndef JOBS_TOP_ROWS_H
#define JOBS_TOP_ROWS_H

#include "jobs/output/host_status.h"
#include "jobs/pcp/decoder.h"

/* The state of a job whose hosts give no sample. */
#define STATE_MISSING "missing"

/* How a sum over nodes came about. */
struct spread {
    int64_t reported;
    int64_t missing; /* nodes that are known to have it, but gave no sample */
    bool partial;
    double cpu_efficiency; /* of the nodes that have a rate */
    double imbalance;
    double memory_share; /* the highest */
};

/* What is not known is UNKNOWN or not a number. Only a sample's own rows own their texts. */
struct row {
    struct run run;           /* a sum has no host */
    const struct row *parent; /* of a step */
    int64_t time_ns;          /* of the round */
    int64_t elapsed_ns;
    int64_t delay_ns;
    double cpus_used;
    double watts;
    double gpu_utilization; /* the mean of its GPUs */
    bool is_sum;
    struct spread spread;
};

struct rows {
    int64_t time_ns;
    int64_t node_cpus;
    struct row *items; /* each job is followed by its steps */
    size_t count;
};

/* One host's rows. */
struct job_sample {
    struct sample_head head;
    char *host_name;
    int64_t pmcd_pid;
    double cpus_outside_jobs; /* 0 unless that is surely more than a node's own upkeep */
    struct rows rows;
};

/* The sensors may be read less often than we sample, so a rate lasts until their next reading. */
struct held_rates {
    struct held_rate {
        size_t metric;
        int instance;
        double rate;
        int64_t until_ns;
    } * items;
    size_t count;
    size_t capacity;
};

/* What top fetches. The first call must come before any thread is started. */
const struct field_metrics *rows_metrics(void);

/* `held` is kept from one call to the next. */
struct job_sample *rows_build(const struct fetch_result *previous,
                              const struct fetch_result *current, struct held_rates *held);
void rows_free_sample(struct job_sample *sample);
void rows_free(struct rows *rows);

static inline const struct row *row_job(const struct row *row)
{
    return row->parent != NULL ? row->parent : row;
}

static inline bool row_is_in_state(const struct row *row, const char *state)
{
    return run_text_is(&row->run, FIELD_STATE, state);
}

/* The most active first. A row's rank is its state's place among them. */
enum { STATE_COUNT = 6 };
extern const char *const row_states[STATE_COUNT];
int row_state_rank(const struct row *row);

/* Keeps what the row is of, and makes all its figures unknown. */
void row_forget_figures(struct row *row);
double row_cpu_efficiency(const struct row *row);
/* The part of the limit that is needed; for a sum, on the node where it is highest. */
double row_memory_share(const struct row *row);

#endif
