/* The archives that a name stands for: one, a folder of them, or a list of either with commas. */
#ifndef JOBS_REPORT_ARCHIVES_H
#define JOBS_REPORT_ARCHIVES_H

#include <jansson.h>

/*
 * Returns an array with an object for each host: its `path`, which libpcp can open as a whole, and
 * its `archives`, each with a `path`, the newest first. A folder that has no archives of its own is
 * taken to have a folder for each host.
 */
json_t *archives_list(const char *name);

#endif
