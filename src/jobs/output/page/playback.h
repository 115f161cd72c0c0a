/* An archive's records as they were written, with no interpolation. One thread uses a playback. */
#ifndef JOBS_OUTPUT_PAGE_PLAYBACK_H
#define JOBS_OUTPUT_PAGE_PLAYBACK_H

#include "jobs/output/page/volumes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PLAYBACK_END = 0, PLAYBACK_VALUES, PLAYBACK_MARK };

struct playback;

/* Errors are PCP's. A metric is known by its place in `names`; the archive may lack any. */
int playback_open(const char *path, const char *const *names, size_t count, int64_t from_ns,
                  struct playback **playback);
void playback_close(struct playback *playback);

/* Every instance that the metric ever had. The caller frees both arrays, but not each name. */
size_t playback_instances(const struct playback *playback, size_t metric, int **ids, char ***names);

/* Moves to the next record. Returns one of PLAYBACK_*, or an error. */
int playback_next(struct playback *playback, int64_t *time_ns);

/*
 * Returns how many values this record has for the metric. Sizes are in bytes and times in
 * seconds. The array lasts until the next call.
 */
int playback_numbers(struct playback *playback, size_t metric,
                     const struct instance_number **numbers);
bool playback_has(const struct playback *playback, size_t metric);
/* Null if it is none. It lasts until the next record. */
const char *playback_string(const struct playback *playback, size_t metric, int position);

#endif
