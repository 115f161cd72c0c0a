/* Turns the results of PCP fetches into runs, by the field table. It keeps no global state. */
#ifndef JOBS_PCP_DECODER_H
#define JOBS_PCP_DECODER_H

#include "jobs/model/run.h"
#include "jobs/pcp/archive_reader.h"

/* Whose values a metric has. The first three are types of run. */
enum owner { OWNER_JOB = RUN_JOB, OWNER_STEP = RUN_STEP, OWNER_GPU = RUN_GPU, OWNER_NODE };

/* The name of the metric that gives an owner this field, or null. The caller frees it. */
char *decoder_metric_name(enum owner owner, enum field field);

/* A list of metrics to fetch, and the field that each is read into. */
struct field_metrics {
    struct wanted *wanted;
    struct field_metric {
        enum owner owner;
        enum field field; /* FIELD_COUNT for the first, which shows whether the agent answers */
    } * uses;
    size_t count;
    size_t count_without_steps; /* those of steps come last */
};

/* Adds the fields that these are worked out from, and those that identify a run. */
void field_metrics_init(struct field_metrics *metrics, field_set of_jobs, field_set of_steps);
void field_metrics_free(struct field_metrics *metrics);
/* SIZE_MAX, at which no result has a value, if it is not in the list. */
size_t field_metrics_position(const struct field_metrics *metrics, enum owner owner,
                              enum field field);

/* Collects the last known value of each field, for the jobs, steps and GPUs of one host. */
struct decoder;

struct decoder *decoder_new(const struct field_metrics *metrics);
/* Comes before the results of a pmcd, or of each archive. pmcd.hostname wins over `host`. */
void decoder_begin(struct decoder *decoder, const char *host);
/*
 * Takes results the newest first. `archive` is the one that they come from, or null for a pmcd.
 */
void decoder_add(struct decoder *decoder, const struct fetch_result *result,
                 const struct archive_reader *archive);
/* A view of the jobs so far, the newest first, with only the fields that are read as they are. */
struct run_list decoder_jobs(const struct decoder *decoder);
/* The fields that are the host's. */
const struct run *decoder_node(const struct decoder *decoder);
/*
 * Appends each job, followed by its steps, and frees the decoder. Each run, a GPU's too, has its
 * `instance` and FIELD_INSTANCE, FIELD_TIME if it has no end, and the agent's FIELD_STATE.
 */
void decoder_finish(struct decoder *decoder, struct run_list *runs);

/* All of the above, for one result from a pmcd. */
void decode_result(const struct field_metrics *metrics, const struct fetch_result *result,
                   const char *host, struct run_list *runs);

/*
 * For a report, makes each state of decoder_finish's runs "running", "suspended" or "ended". A run
 * that is over but whose end was not seen ends, incomplete, at the time of its figures. `newest_ns`
 * is the time of the host's last result, or 0 if there was just one. Times are cut to the
 * millisecond, as in the ledger, so that a report is the same from either.
 */
void decoder_finish_for_report(struct run_list runs, int64_t newest_ns);

/* The decoder's rules one by one, for the recorder, which keeps its runs from sample to sample. */

/* Sets a field to one of the values. A number that is negative or too large makes it unknown. */
void decoder_set_field(struct run *run, enum field field, const struct metric_values *values,
                       const pmValue *value);
/* Whether a job's value is that of its GPUs together. */
bool decoder_combines_gpus(enum field field);
/* The value of some GPUs together with one more. */
int64_t decoder_add_gpu(enum field field, int64_t total, int64_t number);

/* In an instance's name, these follow the name of its job: "4711#2.0", "4711::gpu0". */
#define STEP_SEPARATOR "."
#define PART_SEPARATOR "::"
/*
 * The length of the longest start of `name`, shorter than `length`, that the separator follows; or
 * 0. An id may itself hold the separator, so try each until one names a job.
 */
size_t decoder_owner_length(const char *name, size_t length, const char *separator);

/* "0" of step "4711.0". */
const char *decoder_step_id(const struct run *job, const struct run *step);
/* Gives the job those of the host's fields that a job has. */
void decoder_copy_node(struct run *job, const struct run *node);
/* The CPUs that jobs can use, by a run that has the host's fields. */
int64_t decoder_node_cpus(const struct run *run);
/* These work out the fields that no metric gives as they are. `job` must be finished first. */
void decoder_finish_job(struct run *job);
void decoder_finish_step(struct run *step, const struct run *job);

#endif
