/*
 * An open ledger tree, the spool or the central one, and durable changes to its files. Paths are
 * relative to it. Errors are negative errno values.
 */
#ifndef JOBS_LEDGER_DIRECTORY_H
#define JOBS_LEDGER_DIRECTORY_H

#include "common/config.h"

struct directory {
    const char *root;
    int fd;
    mode_t dir_mode;
    mode_t file_mode;
};

/* `root` must exist, and outlast the directory. */
int directory_open(struct directory *directory, const char *root,
                   const struct record_config *config);
void directory_close(struct directory *directory);

/* With its parents. */
int directory_make_folder(const struct directory *directory, const char *path);
/* Opens a regular file, making it and its folders if need be. Returns the descriptor. */
int directory_create(const struct directory *directory, const char *path, int flags);
/* Makes the file's name, or its absence, durable. */
int directory_sync_name(const struct directory *directory, const char *path);

/* Where a file is written before it gets its name. The caller frees it. */
char *directory_temporary_name(const char *path);
/* Closes the draft. Unless `status` is an error, it becomes `path`; otherwise it is removed. */
int directory_commit(const struct directory *directory, const char *path, int draft_fd, int status);
int directory_replace(const struct directory *directory, const char *path,
                      const struct text *content);

/* -ENOENT for no such file. */
int64_t directory_size(const struct directory *directory, const char *path);
bool directory_is_nearly_full(const struct directory *directory);
/* The paths in a folder whose names start and end so, in order. No folder is no error. */
int directory_list(const struct directory *directory, const char *folder, const char *prefix,
                   const char *suffix, struct name_list *paths);
/* Removes the folders above `path`, as far as they are empty. */
void directory_remove_empty(const struct directory *directory, const char *path, size_t levels);

/* Returns a descriptor, which holds the lock until it is closed. */
int directory_lock(const struct directory *directory, const char *path, int64_t timeout_ns);

#endif
