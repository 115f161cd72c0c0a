/* The data of a report's charts, read from its hosts' archives. */
#ifndef JOBS_OUTPUT_PAGE_CHARTS_H
#define JOBS_OUTPUT_PAGE_CHARTS_H

#include <jansson.h>
#include <stdint.h>

/*
 * An array with an object for each stretch of time in which the job ran, usually an attempt:
 * see Run in decode.js. It takes about `max_bytes` at most. Times count from `origin_ns`.
 * Each archive that cannot be read adds a string to `problems`.
 */
json_t *charts_read(const json_t *hosts, int64_t origin_ns, size_t max_bytes, json_t *problems);

#endif
