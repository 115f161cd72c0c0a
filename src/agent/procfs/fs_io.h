/*
 * The bytes that a changing set of processes has read and written. A parent inherits the counters
 * of each child that it waits for, so a process that has gone must be counted exactly once.
 */
#ifndef AGENT_PROCFS_FS_IO_H
#define AGENT_PROCFS_FS_IO_H

#include "agent/procfs/process.h"

struct fs_io_row {
    uint32_t pid;
    uint32_t parent;
    uint64_t start_ticks;
    struct process_io io;
    bool is_open;
    int io_fd; /* fails once this very process has gone, so it also saves reading stat */
};

struct fs_io_rows {
    struct fs_io_row *items; /* by pid */
    size_t count;
    size_t capacity;
};

/* All zeros has seen nothing. */
struct fs_io {
    struct fs_io_rows rows;
    size_t allowed_files;       /* that it may keep open */
    struct process_io departed; /* of processes that went, and that no member inherited */
};

/* Takes over `rows`, the members as they are now. No I/O. */
void fs_io_advance(struct fs_io *fs_io, struct fs_io_rows *rows);
struct process_io fs_io_total(const struct fs_io *fs_io);

/*
 * Reads the pids in `pids`, one to a line, and the members so far, leaving out root's `daemon`.
 * Can block: for workers. False, with nothing changed, if a process may not be read.
 */
bool fs_io_sample(struct fs_io *fs_io, const char *root, const char *pids, const char *daemon);
void fs_io_close_files(struct fs_io *fs_io);
void fs_io_free(struct fs_io *fs_io);

#endif
