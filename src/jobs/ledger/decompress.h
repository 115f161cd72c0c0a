/*
 * Reads files that may have been compressed, by a sweep or by hand. A name's suffix says how. The
 * "forms" of a file are the file itself and its compressed copies. Errors are negative errno
 * values.
 */
#ifndef JOBS_LEDGER_DECOMPRESS_H
#define JOBS_LEDGER_DECOMPRESS_H

#include "common/text.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>

enum { ERROR_DAMAGED_FILE = -EBADMSG, ERROR_OTHER_COMPRESSION = -EMEDIUMTYPE };

/* The length of the name without the suffixes of compressors. */
size_t plain_name_length(const char *name);
/* The caller frees it. */
char *plain_name(const char *name);
bool name_is_compressed(const char *name);
bool plain_name_ends_with(const char *name, const char *suffix);

/* Adds the paths of those that exist, the plain one first. */
void find_forms(int directory_fd, const char *plain_path, struct name_list *paths);

/* 0 if the name is plain, or of gzip or xz; otherwise ERROR_OTHER_COMPRESSION. */
int decompress_check_name(const char *name);
/* Takes over `fd`, even if it fails. Only the stream of a plain file can seek. */
int decompress_open(int fd, const char *name, FILE **stream);
int decompress_open_at(int directory_fd, const char *path, FILE **stream);
/* As strerror, with words for the two errors above. */
const char *decompress_error(int error);

#endif
