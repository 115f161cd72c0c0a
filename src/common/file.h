/* Whole small files. Errors are negative errno values. */
#ifndef COMMON_FILE_H
#define COMMON_FILE_H

#include "common/text.h"

#include <glob.h>
#include <stdbool.h>

/* Replaces `content` with the first `limit` bytes at most. A FIFO reads as empty. */
int file_read(const char *path, size_t limit, struct text *content);
int file_read_at(int directory_fd, const char *path, size_t limit, struct text *content);
/* Appends what is left of an open file, until `content` holds `limit` bytes. */
int file_read_all(int fd, size_t limit, struct text *content);
int file_write_all(int fd, const struct text *content);

/* A descriptor that turns readable when the process exits. Needs Linux 5.3. */
int file_open_pidfd(uint32_t pid);

/* Whether the error says no more than that a cgroup or a process has gone. */
bool file_has_vanished(int error);

/* The paths under `root` that match, in order. Free them with globfree. */
glob_t file_find(const char *root, const char *pattern);

#endif
