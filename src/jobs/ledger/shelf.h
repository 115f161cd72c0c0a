/*
 * An open ledger tree, the spool or the central one, and durable changes to its files. Paths are
 * relative to it. Errors are negative errno values.
 */
#ifndef JOBS_LEDGER_SHELF_H
#define JOBS_LEDGER_SHELF_H

#include "common/config.h"

struct shelf {
    const char *root;
    int fd;
    mode_t dir_mode;
    mode_t file_mode;
};

/* `root` must exist, and outlast the shelf. */
int shelf_open(struct shelf *shelf, const char *root, const struct record_config *config);
void shelf_close(struct shelf *shelf);

/* With its parents. */
int shelf_make_folder(const struct shelf *shelf, const char *path);
/* Opens a regular file, making it and its folders if need be. Returns the descriptor. */
int shelf_create(const struct shelf *shelf, const char *path, int flags);
/* Makes the file's name, or its absence, durable. */
int shelf_sync_name(const struct shelf *shelf, const char *path);

/* Where a file is written before it gets its name. The caller frees it. */
char *shelf_draft_of(const char *path);
/* Closes the draft. Unless `status` is an error, it becomes `path`; otherwise it is removed. */
int shelf_commit(const struct shelf *shelf, const char *path, int draft_fd, int status);
int shelf_replace(const struct shelf *shelf, const char *path, const struct text *content);

/* -ENOENT for no such file. */
int64_t shelf_size(const struct shelf *shelf, const char *path);
bool shelf_is_nearly_full(const struct shelf *shelf);
/* The paths in a folder whose names start and end so, in order. No folder is no error. */
int shelf_list(const struct shelf *shelf, const char *folder, const char *prefix,
               const char *suffix, struct name_list *paths);
void shelf_free_list(struct name_list *paths);
/* Removes the folders above `path`, as far as they are empty. */
void shelf_tidy(const struct shelf *shelf, const char *path, size_t levels);

/* Returns a descriptor, which holds the lock until it is closed. */
int shelf_lock(const struct shelf *shelf, const char *path, int64_t patience_ns);

#endif
