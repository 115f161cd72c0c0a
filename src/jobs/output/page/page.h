/* Web pages: one file each, which needs no network. */
#ifndef JOBS_OUTPUT_PAGE_PAGE_H
#define JOBS_OUTPUT_PAGE_PAGE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Both return false, with errno set and no message, only if the stream could not be written. */

/*
 * The facts are those of docs/reference/report.md. The charts come from the archives that `hosts`
 * names; one that cannot be read gets a message, and a line in the page.
 */
bool page_write_report(const json_t *facts, FILE *stream);

/* The facts are those of jobs/usage/page_facts.h. */
bool page_write_usage(const json_t *facts, FILE *stream);

#endif
