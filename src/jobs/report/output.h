/* Writes a report in the format asked for. */
#ifndef JOBS_REPORT_OUTPUT_H
#define JOBS_REPORT_OUTPUT_H

#include "jobs/cli/command.h"

#include <jansson.h>

/*
 * To standard output if `path` is null. A file appears whole or not at all, and replaces nothing
 * but a regular file. False after a message.
 */
bool output_write(const json_t *facts, enum format format, const char *path);

#endif
