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
    enum privacy privacy;
    bool syncs_later; /* no change is durable until directory_sync_all */
};

struct disk_space {
    int64_t bytes;
    int64_t files;
};

/* `root` must exist, and outlast the directory. */
int directory_open(struct directory *directory, const char *root,
                   const struct record_config *config);
void directory_close(struct directory *directory);

/* Whether other users are to be kept out: by the site's setting, or else by the tree's marker. */
bool directory_is_private(const struct directory *directory);
/* Marks the tree as private, and closes the folders at its top to other users. */
int directory_make_private(const struct directory *directory);

/* With its parents. */
int directory_make_folder(const struct directory *directory, const char *path);
/* Opens a regular file, making it and its folders if need be. Returns the descriptor. */
int directory_create(const struct directory *directory, const char *path, int flags);
/* Makes the file's name, or its absence, durable. */
int directory_sync_name(const struct directory *directory, const char *path);
/* One call for all that has been written to the file system, by any process. */
int directory_sync_all(const struct directory *directory);
/* Whether the file was last changed so long ago that any file system has written it out. */
bool directory_is_written_back(const struct directory *directory, const char *path);

/* Where a file is written before it gets its name. The caller frees it. */
char *directory_temporary_name(const char *path);
/* Closes the draft. Unless `status` is an error, it becomes `path`; otherwise it is removed. */
int directory_commit(const struct directory *directory, const char *path, int draft_fd, int status);
int directory_replace(const struct directory *directory, const char *path,
                      const struct text *content);

/* -ENOENT for no such file. */
int64_t directory_size(const struct directory *directory, const char *path);

/* Whether it is on tmpfs or ramfs, as on a diskless node. */
bool directory_is_in_memory(const struct directory *directory);

/* The last twentieth of the disk, or 64 MiB if that is less, is left to records. */
bool directory_has_room(const struct directory *directory, size_t archive_bytes);
bool directory_is_nearly_full(const struct directory *directory);
/* Whether less than a tenth is free, or less than 1 GiB on a large disk: old archives must go. */
bool directory_is_low(const struct directory *directory);
/* What must then be freed. That is half as much again, so that it lasts for a while. */
struct disk_space directory_shortfall(const struct directory *directory);

/* The paths in a folder whose plain names start and end so, in order. No folder is no error. */
int directory_list(const struct directory *directory, const char *folder, const char *prefix,
                   const char *suffix, struct name_list *paths);
/* Removes the folders above `path`, as far as they are empty. */
void directory_remove_empty(const struct directory *directory, const char *path, size_t levels);

/* Returns a descriptor, which holds the lock until it is closed. */
int directory_lock(const struct directory *directory, const char *path, int64_t timeout_ns);

#endif
