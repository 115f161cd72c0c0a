/* What the files of this folder share. */
#ifndef JOBS_MODEL_ADVICE_ADVISER_H
#define JOBS_MODEL_ADVICE_ADVISER_H

#include "jobs/model/advice/request.h"
#include "jobs/model/summary.h"

#define MIB (1024.0 * 1024)
#define GIB (1024 * MIB)

struct adviser {
    const struct summary *summary;
    const struct sum *sum;
    struct run_list runs;
    json_t *advice;
    struct request_plan *plan;
    bool ran_to_end; /* as far as is known, and its figures are whole */
};

/* A text with no full stop is ended by the plan, with its request. Returns the new entry. */
json_t *advise(const struct adviser *adviser, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool all_have(struct run_list runs, double (*measure)(const struct run *))
{
    for (size_t i = 0; i < runs.count; i++) {
        if (isnan(measure(runs.items[i])))
            return false;
    }
    return true;
}

static inline const char *host_of(const struct run *run)
{
    return run_has(run, FIELD_HOST) ? run_text(run, FIELD_HOST) : "a node";
}

/* request.c */
/* For a step's own --mem. The caller frees it. */
char *request_spell_step_memory(double bytes);

/* Returns the new entry, which `advice` owns. */
json_t *advice_add(json_t *advice, const char *kind, const char *text);
void append_bytes(struct text *text, const char *before, double bytes);

/* memory.c. The first comes before the others. */
void plan_memory(const struct adviser *adviser);
void advise_on_oom(const struct adviser *adviser);
/* Returns whether a want of memory made the job wait. */
bool advise_on_tight_memory(const struct adviser *adviser);
bool advice_lacks_memory_figures(const struct adviser *adviser);

/* cpus.c */
bool advise_on_escaped_work(const struct adviser *adviser);
void advise_on_cpus(const struct adviser *adviser);
bool advice_is_idle(const struct adviser *adviser);
bool advice_lacks_cpu_figures(const struct adviser *adviser);

/* gpus.c */
void advise_on_gpu_errors(const struct adviser *adviser);
void advise_on_gpus(const struct adviser *adviser);
bool advice_may_wait_for_gpus(const struct adviser *adviser);
bool advice_lacks_gpu_figures(const struct adviser *adviser);

#endif
