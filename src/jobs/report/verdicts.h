/* The kinds of advice. Each looks at the facts, and adds to their `advice` or does not. */
#ifndef JOBS_REPORT_VERDICTS_H
#define JOBS_REPORT_VERDICTS_H

#include <jansson.h>
#include <stdbool.h>

/* Returns the entry, which the facts own. */
json_t *verdict_add(json_t *facts, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether every host has a value for it. */
bool verdict_can_use(const json_t *facts, const char *field);
bool verdict_has_failed(const json_t *facts);
bool verdict_has_gpus(const json_t *facts);
/* Whether each GPU, if there is any, was the job's alone and measured nearly throughout. */
bool verdict_can_use_gpus(const json_t *facts);
/* The host's name, or a word that stands in for it. */
const char *verdict_host(const json_t *record);

/* These two hold for any job. The others need one that is complete and long enough. */
void verdict_on_oom(json_t *facts);
void verdict_on_gpu_errors(json_t *facts);

void verdict_on_tight_memory(json_t *facts);
void verdict_on_spare_memory(json_t *facts);
void verdict_on_cpus(json_t *facts);
void verdict_on_gpus(json_t *facts);

#endif
