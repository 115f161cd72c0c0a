/* Sends standard output to the file that --output names. */
#ifndef JOBS_OUTPUT_FILE_H
#define JOBS_OUTPUT_FILE_H

#include <stdbool.h>

/*
 * Both do nothing for a null path, and return false after a message. The first writes to a draft
 * beside the file, and the second puts the draft in its place. So the file appears whole or not at
 * all, and replaces nothing but a regular file. A stream with no end calls the second at once.
 */
bool output_file_begin(const char *path);
bool output_file_finish(const char *path);

#endif
