/*
 * The bytes that a changing set of processes has read and written. A parent inherits the counters
 * of each child that it waits for, so a process that has gone must be counted exactly once.
 */
#ifndef AGENT_PROCFS_FS_IO_H
#define AGENT_PROCFS_FS_IO_H

#include "agent/batch/batch.h"
#include "agent/procfs/process.h"

/*
 * A step's daemon is the parent of its tasks, so it has their last counts. It also reads and writes
 * for itself, which is left out.
 */
struct fs_io_daemon {
    struct process_io whole;          /* as /proc/PID/io had it at the last read */
    struct process_io not_by_threads; /* likewise, less that of its live threads */
    uint64_t children_faults;         /* grows with each child that it waits for */
    bool is_done;                     /* its tasks have all exited, and are counted */
};

enum fs_io_role { FS_IO_USER, FS_IO_DAEMON, FS_IO_EXTERN_DAEMON };

struct fs_io_row {
    uint32_t pid;
    uint32_t parent;
    uint64_t start_ticks;
    struct process_io io;
    enum fs_io_role role;
    bool is_zombie; /* so `io` is final */
    bool is_launcher;
    bool is_listed; /* in a cgroup, for the sample being taken */
    bool is_open;
    int io_fd; /* fails once this very process has gone */
    struct fs_io_daemon daemon;
    /* For program_times.h. */
    struct process_stat stat;
    double busy_cpus;
};

struct fs_io_rows {
    struct fs_io_row *items; /* by pid */
    size_t count;
    size_t capacity;
    int64_t time_ns; /* of the sample, by CLOCK_BOOTTIME */
};

/* The row of the same process, or null. */
struct fs_io_row *fs_io_find_same(const struct fs_io_rows *rows, const struct fs_io_row *row);
/* The nearest ancestor, in the old rows, that is still there in the new. */
struct fs_io_row *fs_io_find_reaper(const struct fs_io_rows *old, const struct fs_io_rows *new,
                                    const struct fs_io_row *row);

/* All zeros has seen nothing. */
struct fs_io {
    struct fs_io_rows rows;
    size_t allowed_files;       /* that it may keep open */
    struct process_io departed; /* of processes that went, and that no member inherited */
    size_t departed_steps;      /* whose daemons went when they were done */
    bool has_lost_some;         /* a process went unread, and no member inherited its counts */
};

/* Takes over `rows`, the members as they are now. No I/O. */
void fs_io_advance(struct fs_io *fs_io, struct fs_io_rows *rows);
struct process_io fs_io_total(const struct fs_io *fs_io);

/* How many steps have had all their tasks counted up to their exit. */
size_t fs_io_finished_steps(const struct fs_io *fs_io);

struct fs_io_query {
    const char *root;
    const char *pids; /* one to a line */
    const struct scheduler *scheduler;
    bool after_exit; /* look for tasks that exited before they were ever seen */
};

/*
 * Reads the pids and the members so far. Can block: for workers. False, with nothing changed, if a
 * process may not be read.
 */
bool fs_io_sample(struct fs_io *fs_io, const struct fs_io_query *query);
/* The most file memory that any one member has mapped, whichever cgroup is charged for it. */
uint64_t fs_io_most_mapped(const struct fs_io *fs_io, const char *root);
void fs_io_close_files(struct fs_io *fs_io);
void fs_io_free(struct fs_io *fs_io);

#endif
