#include "agent/procfs/fs_io.h"

#include "common/file.h"
#include "common/index.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_BYTES = 1024, MAX_ATTEMPTS = 8, MAX_GENERATIONS = 64 };

#define UNKNOWN_START UINT64_MAX

struct sampling {
    const char *root;
    const char *daemon;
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

static struct fs_io_row *find_same(const struct fs_io_rows *rows, const struct fs_io_row *row)
{
    struct fs_io_row *found = find(rows, row->pid);
    return found != NULL && found->start_ticks == row->start_ticks ? found : NULL;
}

/* The nearest ancestor, in the old rows, that is still there in the new. */
static struct fs_io_row *find_reaper(const struct fs_io_rows *old, const struct fs_io_rows *new,
                                     const struct fs_io_row *row)
{
    for (size_t generation = 0; generation < MAX_GENERATIONS; generation++) {
        struct fs_io_row *parent = find(old, row->parent);
        if (parent == NULL || find_same(new, parent) != NULL)
            return parent;
        row = parent;
    }
    return NULL;
}

/* Counts as inherited as much of `bytes` as the parent has grown by. Returns the rest. */
static uint64_t deduct_inherited(uint64_t bytes, uint64_t *reaper_before, uint64_t reaper_now)
{
    uint64_t growth = reaper_now > *reaper_before ? reaper_now - *reaper_before : 0;
    uint64_t inherited = bytes < growth ? bytes : growth;
    *reaper_before += inherited;
    return bytes - inherited;
}

void fs_io_advance(struct fs_io *fs_io, struct fs_io_rows *rows)
{
    for (size_t i = 0; i < fs_io->rows.count; i++) {
        const struct fs_io_row *row = &fs_io->rows.items[i];
        if (find_same(rows, row) != NULL)
            continue;
        struct process_io rest = row->io;
        struct fs_io_row *reaper = find_reaper(&fs_io->rows, rows, row);
        const struct fs_io_row *now = reaper != NULL ? find_same(rows, reaper) : NULL;
        if (now != NULL) {
            rest.read_bytes =
                deduct_inherited(rest.read_bytes, &reaper->io.read_bytes, now->io.read_bytes);
            rest.write_bytes =
                deduct_inherited(rest.write_bytes, &reaper->io.write_bytes, now->io.write_bytes);
        }
        fs_io->departed.read_bytes += rest.read_bytes;
        fs_io->departed.write_bytes += rest.write_bytes;
    }
    free(fs_io->rows.items);
    fs_io->rows = *rows;
    *rows = (struct fs_io_rows){0};
}

struct process_io fs_io_total(const struct fs_io *fs_io)
{
    struct process_io total = fs_io->departed;
    for (size_t i = 0; i < fs_io->rows.count; i++) {
        total.read_bytes += fs_io->rows.items[i].io.read_bytes;
        total.write_bytes += fs_io->rows.items[i].io.write_bytes;
    }
    return total;
}

static void append(struct fs_io_rows *rows, struct fs_io_row row)
{
    rows->items = alloc_room(rows->items, &rows->capacity, rows->count + 1, sizeof row);
    rows->items[rows->count++] = row;
}

static bool is_daemon(int process_fd, const struct process_stat *stat, const char *daemon)
{
    struct stat directory;
    return daemon != NULL && strcmp(stat->command, daemon) == 0 &&
           fstat(process_fd, &directory) == 0 && directory.st_uid == 0;
}

static void close_row(struct fs_io_row *row)
{
    if (row->is_open)
        close(row->io_fd);
    row->is_open = false;
}

static int read_io(struct fs_io_row *row)
{
    char text[FILE_BYTES];
    ssize_t length = pread(row->io_fd, text, sizeof text - 1, 0);
    if (length < 0)
        return -errno;
    text[length] = '\0';
    return process_parse_io(text, &row->io) ? 0 : -ESRCH;
}

/* A daemon reads as gone, and so does a member whose pid has passed to another. */
static int open_row(const struct sampling *sampling, struct fs_io_row *row)
{
    struct text content = {0};
    struct process_stat stat = {0};
    int process_fd = process_open(sampling->root, row->pid);
    if (process_fd < 0)
        return process_fd;
    int status = process_read(process_fd, "stat", FILE_BYTES, &content);
    if (status == 0 &&
        (!process_parse_stat(text_string(&content), &stat) ||
         is_daemon(process_fd, &stat, sampling->daemon) ||
         (row->start_ticks != UNKNOWN_START && row->start_ticks != stat.start_ticks)))
        status = -ESRCH;
    if (status == 0) {
        row->parent = stat.parent;
        row->start_ticks = stat.start_ticks;
        row->io_fd = openat(process_fd, "io", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        row->is_open = row->io_fd >= 0;
        status = row->is_open ? 0 : -errno;
    }
    close(process_fd);
    text_free(&content);
    return status;
}

static int read_row(struct sampling *sampling, struct fs_io_row *row)
{
    bool was_open = row->is_open;
    int status = was_open ? 0 : open_row(sampling, row);
    if (status == 0)
        status = read_io(row);
    bool keep = status == 0 && (was_open || sampling->spare_files > 0);
    if (!keep)
        close_row(row);
    else if (!was_open)
        sampling->spare_files--;
    return status;
}

/* The members so far and the pids listed: a zombie is in no cgroup, but still has its counters. */
static void list_rows(struct fs_io *fs_io, const char *pids, struct sampling *sampling)
{
    struct fs_io_rows *rows = &sampling->rows;
    for (size_t i = 0; i < fs_io->rows.count; i++) {
        append(rows, fs_io->rows.items[i]);
        sampling->spare_files -= fs_io->rows.items[i].is_open ? 1 : 0;
        fs_io->rows.items[i].is_open = false;
    }
    for (uint32_t pid = 0; scan_number32(&pids, &pid); pids = scan_next_line(pids)) {
        if (find(&fs_io->rows, pid) == NULL)
            append(rows, (struct fs_io_row){.pid = pid, .start_ticks = UNKNOWN_START});
    }
    if (rows->count > 1)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_pids);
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
        bool is_child = find(rows, row->parent) != NULL;
        int status = read_row(sampling, row);
        sampling->refused |= status < 0 && !file_has_vanished(status);
        child_went |= status < 0 && is_child;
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
        int process_fd = process_open(sampling->root, row->pid);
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

bool fs_io_sample(struct fs_io *fs_io, const char *root, const char *pids, const char *daemon)
{
    struct sampling sampling = {root, daemon, (int64_t)fs_io->allowed_files};
    list_rows(fs_io, pids, &sampling);

    /* If a child goes during a pass, its parent's counters may or may not have its: read again. */
    bool steady = false;
    for (size_t attempt = 0; attempt < MAX_ATTEMPTS && !steady; attempt++)
        steady = !read_rows(&sampling) && !children_have_gone(&sampling);
    if (steady && !sampling.refused) {
        fs_io_advance(fs_io, &sampling.rows);
        return true;
    }
    close_rows(&sampling.rows);
    free(sampling.rows.items);
    return false;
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
