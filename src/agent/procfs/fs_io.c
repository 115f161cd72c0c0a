#include "agent/procfs/fs_io.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/index.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { FILE_BYTES = 1024, CHILDREN_BYTES = 65536, MAX_ATTEMPTS = 8, MAX_GENERATIONS = 64 };

#define UNKNOWN_START UINT64_MAX

struct sampling {
    const struct fs_io_query *query;
    int64_t spare_files;
    struct fs_io_rows rows;
    bool refused;
};

static int compare_pids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct fs_io_row *)left)->pid,
                       ((const struct fs_io_row *)right)->pid);
}

static struct fs_io_row *find(const struct fs_io_rows *rows, uint32_t pid)
{
    if (rows->count == 0)
        return NULL;
    return bsearch(&(struct fs_io_row){.pid = pid}, rows->items, rows->count, sizeof *rows->items,
                   compare_pids);
}

struct fs_io_row *fs_io_find_same(const struct fs_io_rows *rows, const struct fs_io_row *row)
{
    struct fs_io_row *found = find(rows, row->pid);
    return found != NULL && found->start_ticks == row->start_ticks ? found : NULL;
}

struct fs_io_row *fs_io_find_reaper(const struct fs_io_rows *old, const struct fs_io_rows *new,
                                    const struct fs_io_row *row)
{
    for (size_t generation = 0; generation < MAX_GENERATIONS; generation++) {
        struct fs_io_row *parent = find(old, row->parent);
        if (parent == NULL || fs_io_find_same(new, parent) != NULL)
            return parent;
        row = parent;
    }
    return NULL;
}

static uint64_t growth(uint64_t before, uint64_t now)
{
    return now - MIN(before, now);
}

/* Counts as inherited as much of `io` as the reaper has grown by. Returns whether that was all. */
static bool deduct_inherited(struct process_io *io, struct process_io *reaper_before,
                             const struct process_io *reaper_now)
{
    bool was_all = true;
    for (size_t i = 0; i < PROCESS_IO_COUNT; i++) {
        uint64_t inherited =
            MIN(io->bytes[i], growth(reaper_before->bytes[i], reaper_now->bytes[i]));
        reaper_before->bytes[i] += inherited;
        io->bytes[i] -= inherited;
        was_all = was_all && io->bytes[i] == 0;
    }
    return was_all;
}

static void add_io(struct process_io *total, const struct process_io *io)
{
    for (size_t i = 0; i < PROCESS_IO_COUNT; i++)
        total->bytes[i] += io->bytes[i];
}

static void add_departed(struct fs_io *fs_io, const struct fs_io_rows *rows,
                         const struct fs_io_row *row)
{
    struct process_io rest = row->io;
    const struct fs_io_row *parent = find(&fs_io->rows, row->parent);
    struct fs_io_row *reaper = fs_io_find_reaper(&fs_io->rows, rows, row);
    const struct fs_io_row *now = reaper != NULL ? fs_io_find_same(rows, reaper) : NULL;
    bool is_inherited = now != NULL && deduct_inherited(&rest, &reaper->io, &now->io);
    add_io(&fs_io->departed, &rest);
    fs_io->departed_steps += row->daemon.is_done ? 1 : 0;
    /* The extern step's one task only sleeps, and the child that srun leaves behind only waits. */
    bool is_idle = (parent != NULL && parent->role == FS_IO_EXTERN_DAEMON) ||
                   (row->is_launcher && row->io.bytes[BYTES_WRITTEN] == 0);
    fs_io->has_lost_some |= row->role == FS_IO_USER && !row->is_zombie && !is_inherited && !is_idle;
}

static void find_finished_daemons(struct fs_io_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i].daemon.is_done = rows->items[i].daemon.children_faults > 0;
    /* Tasks that have exited first, so that one which still runs has the last word. */
    for (int is_zombie = 1; is_zombie >= 0; is_zombie--) {
        for (size_t i = 0; i < rows->count; i++) {
            struct fs_io_row *parent = find(rows, rows->items[i].parent);
            if (parent != NULL && parent->role == FS_IO_DAEMON &&
                rows->items[i].is_zombie == is_zombie)
                parent->daemon.is_done = is_zombie;
        }
    }
}

void fs_io_advance(struct fs_io *fs_io, struct fs_io_rows *rows)
{
    for (size_t i = 0; i < fs_io->rows.count; i++) {
        if (fs_io_find_same(rows, &fs_io->rows.items[i]) == NULL)
            add_departed(fs_io, rows, &fs_io->rows.items[i]);
    }
    find_finished_daemons(rows);
    free(fs_io->rows.items);
    fs_io->rows = *rows;
    *rows = (struct fs_io_rows){0};
}

struct process_io fs_io_total(const struct fs_io *fs_io)
{
    struct process_io total = fs_io->departed;
    for (size_t i = 0; i < fs_io->rows.count; i++)
        add_io(&total, &fs_io->rows.items[i].io);
    return total;
}

size_t fs_io_finished_steps(const struct fs_io *fs_io)
{
    size_t count = fs_io->departed_steps;
    for (size_t i = 0; i < fs_io->rows.count; i++)
        count += fs_io->rows.items[i].daemon.is_done ? 1 : 0;
    return count;
}

static void append(struct fs_io_rows *rows, struct fs_io_row row)
{
    rows->items = alloc_room(rows->items, &rows->capacity, rows->count + 1, sizeof row);
    rows->items[rows->count++] = row;
}

/* By its real user id, since slurmstepd takes the user's effective one to open files. */
static bool runs_daemon(const struct fs_io_query *query, uint32_t pid)
{
    const char *daemon = query->scheduler->daemon;
    struct process_status status = {0};
    return daemon != NULL && process_read_status(query->root, pid, &status) == 0 &&
           strcmp(status.command, daemon) == 0 && status.uid == 0;
}

static bool is_named(const struct process_stat *stat, const char *command)
{
    return command != NULL && strcmp(stat->command, command) == 0;
}

/* Until its exec a task is a copy of the daemon, which is its parent. */
static enum fs_io_role find_role(const struct fs_io_query *query, uint32_t pid, int process_fd,
                                 const struct process_stat *stat)
{
    if (query->scheduler->job_id_from_title == NULL || !is_named(stat, query->scheduler->daemon) ||
        !runs_daemon(query, pid) || runs_daemon(query, stat->parent))
        return FS_IO_USER;
    struct text title = {0};
    struct batch_id id = {0};
    process_read(process_fd, "cmdline", FILE_BYTES, &title);
    query->scheduler->job_id_from_title(text_string(&title), &id);
    text_free(&title);
    return id.is_extern ? FS_IO_EXTERN_DAEMON : FS_IO_DAEMON;
}

static void close_row(struct fs_io_row *row)
{
    if (row->is_open)
        close(row->io_fd);
    row->is_open = false;
}

static int read_io(int io_fd, struct process_io *io)
{
    char text[FILE_BYTES];
    ssize_t length = pread(io_fd, text, sizeof text - 1, 0);
    if (length < 0)
        return -errno;
    text[length] = '\0';
    return process_parse_io(text, io) ? 0 : -ESRCH;
}

/* A member whose pid has passed to another reads as gone. */
static int open_row(const struct fs_io_query *query, struct fs_io_row *row)
{
    struct process_stat stat = {0};
    int process_fd = process_open(query->root, row->pid);
    if (process_fd < 0)
        return process_fd;
    int status = process_read_stat(process_fd, &stat);
    if (status == 0 && row->start_ticks == UNKNOWN_START)
        row->role = find_role(query, row->pid, process_fd, &stat);
    else if (status == 0 && row->start_ticks != stat.start_ticks)
        status = -ESRCH;
    if (status == 0) {
        row->stat = stat;
        row->parent = stat.parent;
        row->start_ticks = stat.start_ticks;
        /* One whose first thread has exited looks like a zombie too, but stays in its cgroup. */
        row->is_zombie = stat.is_zombie && !row->is_listed;
        row->is_launcher = is_named(&stat, query->scheduler->launcher);
        row->io_fd = openat(process_fd, "io", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        row->is_open = row->io_fd >= 0;
        status = row->is_open ? 0 : -errno;
    }
    close(process_fd);
    return status;
}

static struct process_io read_threads(int process_fd)
{
    struct process_io total = {0};
    struct text content = {0};
    size_t count = 0;
    uint32_t *threads = process_list_ids(process_fd, "task", &count);
    for (size_t i = 0; i < count; i++) {
        char name[32];
        struct process_io io = {0};
        snprintf(name, sizeof name, "task/%u/io", threads[i]);
        if (process_read(process_fd, name, FILE_BYTES, &content) == 0 &&
            process_parse_io(text_string(&content), &io))
            add_io(&total, &io);
    }
    free(threads);
    text_free(&content);
    return total;
}

/*
 * What its live threads do not have is its children's, or that of threads which have exited. So it
 * is taken only when a child was waited for, and no more than the whole has grown by.
 */
static void update_daemon(struct fs_io_row *row, const struct process_io *whole,
                          const struct process_io *threads, uint64_t children_faults)
{
    struct fs_io_daemon *daemon = &row->daemon;
    for (size_t i = 0; i < PROCESS_IO_COUNT; i++) {
        uint64_t rest = growth(threads->bytes[i], whole->bytes[i]);
        if (children_faults != daemon->children_faults)
            row->io.bytes[i] += MIN(growth(daemon->not_by_threads.bytes[i], rest),
                                    growth(daemon->whole.bytes[i], whole->bytes[i]));
        daemon->not_by_threads.bytes[i] = rest;
    }
    daemon->whole = *whole;
    daemon->children_faults = children_faults;
}

static bool is_same_io(const struct process_io *one, const struct process_io *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

/* The threads must be read while the whole stands still. One that is never still is near enough. */
static int read_daemon(const struct fs_io_query *query, struct fs_io_row *row)
{
    struct process_io whole = {0};
    int status = read_io(row->io_fd, &whole);
    if (status < 0 || is_same_io(&whole, &row->daemon.whole))
        return status;
    int process_fd = process_open(query->root, row->pid);
    if (process_fd < 0)
        return process_fd;
    struct process_stat stat = {0};
    struct process_io threads = {0};
    status = process_read_stat(process_fd, &stat);
    for (size_t attempt = 1; status == 0; attempt++) {
        struct process_io before = whole;
        uint64_t children_faults = stat.children_faults;
        threads = read_threads(process_fd);
        status = read_io(row->io_fd, &whole);
        status = status < 0 ? status : process_read_stat(process_fd, &stat);
        if (children_faults == stat.children_faults &&
            (is_same_io(&before, &whole) || attempt >= MAX_ATTEMPTS))
            break;
    }
    if (status == 0) {
        update_daemon(row, &whole, &threads, stat.children_faults);
        row->stat = stat;
    }
    close(process_fd);
    return status;
}

static int read_row(struct sampling *sampling, struct fs_io_row *row)
{
    bool was_open = row->is_open;
    int status = was_open ? 0 : open_row(sampling->query, row);
    /* The read of io that follows shows that the pid had not passed to another process. */
    if (was_open && row->role == FS_IO_USER)
        status = process_read_stat_by_pid(sampling->query->root, row->pid, &row->stat);
    if (status == 0 && row->role == FS_IO_DAEMON)
        status = read_daemon(sampling->query, row);
    else if (status == 0)
        status = read_io(row->io_fd, row->role == FS_IO_USER ? &row->io : &row->daemon.whole);
    bool keep = status == 0 && (was_open || sampling->spare_files > 0);
    if (!keep)
        close_row(row);
    else if (!was_open)
        sampling->spare_files--;
    return status;
}

static void sort_rows(struct fs_io_rows *rows)
{
    if (rows->count > 1)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_pids);
}

/* The members so far and the pids listed: a zombie is in no cgroup, but still has its counters. */
static void list_rows(struct fs_io *fs_io, struct sampling *sampling)
{
    struct fs_io_rows *rows = &sampling->rows;
    for (size_t i = 0; i < fs_io->rows.count; i++) {
        fs_io->rows.items[i].is_listed = false;
        append(rows, fs_io->rows.items[i]);
        fs_io->rows.items[i].is_open = false;
    }
    const char *pids = sampling->query->pids;
    for (uint32_t pid = 0; scan_number32(&pids, &pid); pids = scan_next_line(pids)) {
        const struct fs_io_row *known = find(&fs_io->rows, pid);
        if (known != NULL)
            rows->items[known - fs_io->rows.items].is_listed = true;
        else
            append(rows, (struct fs_io_row){pid, .start_ticks = UNKNOWN_START, .is_listed = true});
    }
    for (size_t i = 0; i < rows->count; i++) {
        /* Opening it again shows whether it has exited. */
        if (!rows->items[i].is_listed && rows->items[i].role == FS_IO_USER)
            close_row(&rows->items[i]);
        sampling->spare_files -= rows->items[i].is_open ? 1 : 0;
    }
    sort_rows(rows);
}

static void add_if_new(const struct fs_io_rows *rows, uint32_t pid, struct fs_io_rows *found)
{
    if (find(rows, pid) == NULL)
        append(found, (struct fs_io_row){pid, .start_ticks = UNKNOWN_START});
}

static void find_tasks(const struct sampling *sampling, uint32_t daemon, struct fs_io_rows *found)
{
    int process_fd = process_open(sampling->query->root, daemon);
    if (process_fd < 0)
        return;
    char name[32];
    struct text children = {0};
    snprintf(name, sizeof name, "task/%u/children", daemon);
    process_read(process_fd, name, CHILDREN_BYTES, &children);
    const char *at = text_string(&children);
    for (uint32_t pid = 0; scan_number32(&at, &pid); scan_spaces(&at))
        add_if_new(&sampling->rows, pid, found);
    text_free(&children);
    close(process_fd);
}

/* A daemon need not be in the job's cgroups, and a task that has exited is in none. */
static bool add_daemons_and_tasks(struct sampling *sampling, const struct fs_io_rows *before)
{
    struct fs_io_rows *rows = &sampling->rows;
    struct fs_io_rows found = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct fs_io_row *row = &rows->items[i];
        if (row->role == FS_IO_DAEMON && sampling->query->after_exit)
            find_tasks(sampling, row->pid, &found);
        else if (row->role == FS_IO_USER && fs_io_find_same(before, row) == NULL &&
                 find(rows, row->parent) == NULL && runs_daemon(sampling->query, row->parent))
            add_if_new(rows, row->parent, &found);
    }
    for (size_t i = 0; i < found.count; i++)
        append(rows, found.items[i]);
    sort_rows(rows);
    free(found.items);
    return found.count > 0;
}

/* An orphan gets a new parent, which only opening it again will show. */
static bool close_orphans(const struct fs_io_rows *before, struct fs_io_rows *kept,
                          int64_t *spare_files)
{
    bool any = false;
    for (size_t i = 0; i < kept->count; i++) {
        struct fs_io_row *row = &kept->items[i];
        if (!row->is_open || find(before, row->parent) == NULL || find(kept, row->parent) != NULL)
            continue;
        close_row(row);
        ++*spare_files;
        any = true;
    }
    return any;
}

/* Drops the rows that cannot be read, and says whether any was the child or parent of another. */
static bool read_rows(struct sampling *sampling)
{
    struct fs_io_rows *rows = &sampling->rows;
    struct fs_io_rows kept = {0};
    bool child_went = false;
    for (size_t i = 0; i < rows->count; i++) {
        struct fs_io_row *row = &rows->items[i];
        if (i > 0 && row->pid == row[-1].pid)
            continue; /* it moved while the cgroups were listed */
        /* The parent of one that was never opened is not known. */
        bool may_be_child = row->start_ticks == UNKNOWN_START || find(rows, row->parent) != NULL;
        int status = read_row(sampling, row);
        sampling->refused |= status < 0 && !file_has_vanished(status);
        child_went |= status < 0 && may_be_child;
        if (status == 0)
            append(&kept, *row);
    }
    bool parent_went = close_orphans(rows, &kept, &sampling->spare_files);
    free(rows->items);
    *rows = kept;
    return child_went || parent_went;
}

static bool children_have_gone(const struct sampling *sampling)
{
    for (size_t i = 0; i < sampling->rows.count; i++) {
        const struct fs_io_row *row = &sampling->rows.items[i];
        if (find(&sampling->rows, row->parent) == NULL)
            continue;
        int process_fd = process_open(sampling->query->root, row->pid);
        if (process_fd < 0)
            return true;
        close(process_fd);
    }
    return false;
}

static void close_rows(struct fs_io_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        close_row(&rows->items[i]);
}

bool fs_io_sample(struct fs_io *fs_io, const struct fs_io_query *query)
{
    struct sampling sampling = {query, (int64_t)fs_io->allowed_files};
    list_rows(fs_io, &sampling);

    /* If a child goes during a pass, its parent's counters may or may not have its: read again. */
    bool steady = false;
    for (size_t attempt = 0; attempt < MAX_ATTEMPTS && !steady; attempt++)
        steady = !read_rows(&sampling) && !add_daemons_and_tasks(&sampling, &fs_io->rows) &&
                 !children_have_gone(&sampling);
    if (steady && !sampling.refused) {
        sampling.rows.time_ns = clock_read(CLOCK_BOOTTIME);
        fs_io_advance(fs_io, &sampling.rows);
        return true;
    }
    close_rows(&sampling.rows);
    free(sampling.rows.items);
    return false;
}

uint64_t fs_io_most_mapped(const struct fs_io *fs_io, const char *root)
{
    struct text status = {0};
    uint64_t most = 0;
    for (size_t i = 0; i < fs_io->rows.count; i++) {
        const struct fs_io_row *row = &fs_io->rows.items[i];
        int process_fd = row->role == FS_IO_USER ? process_open(root, row->pid) : -1;
        if (process_fd < 0)
            continue;
        uint64_t bytes = 0;
        if (process_read(process_fd, "status", STATUS_BYTES, &status) == 0 &&
            process_status_bytes(text_string(&status), "RssFile", &bytes))
            most = MAX(most, bytes);
        close(process_fd);
    }
    text_free(&status);
    return most;
}

void fs_io_close_files(struct fs_io *fs_io)
{
    close_rows(&fs_io->rows);
}

void fs_io_free(struct fs_io *fs_io)
{
    close_rows(&fs_io->rows);
    free(fs_io->rows.items);
    *fs_io = (struct fs_io){0};
}
