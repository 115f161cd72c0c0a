#include "jobs/ledger/delivery.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/message.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t sweep_timeout_ns(const struct record_config *config)
{
    return MAX(10 * SECOND, 2 * MIN(config->sweep_ns, 5 * MINUTE));
}

void sweep_progress(const struct sweep *sweep)
{
    alarm((unsigned)(sweep_timeout_ns(sweep->config) / SECOND));
}

/* Keeps the first error, and frees any other. */
static void sweep_fail(struct sweep *sweep, char *error)
{
    if (sweep->error == NULL)
        sweep->error = error;
    else
        free(error);
}

bool sweep_check(struct sweep *sweep, int64_t status, const char *verb,
                 const struct directory *directory, const char *path)
{
    sweep_progress(sweep);
    if (status < 0)
        sweep_fail(sweep, alloc_format("cannot %s %s%s%s: %s", verb, directory->root,
                                       path[0] != '\0' ? "/" : "", path, strerror((int)-status)));
    return status >= 0;
}

bool sweep_has_outlived(const struct sweep *sweep, int64_t end_ns, int64_t keep_ns)
{
    return keep_ns != KEEP_FOR_EVER && (keep_ns == 0 || sweep->now_ns - end_ns >= keep_ns);
}

/* The first delivery leaves this empty file in the central folder. */
#define SIGN ".linux_cgroups"
/* The path of the central folder in which this node has seen it. */
#define SEEN "state/central"

/* The deepest mount point in the table that the path lies under. The caller frees it. */
static char *mount_point_in(const char *table, const char *path)
{
    char *deepest = alloc_string("");
    FILE *stream = setmntent(table, "re");
    if (stream == NULL)
        return deepest;
    for (const struct mntent *entry = NULL; (entry = getmntent(stream)) != NULL;) {
        size_t length = strlen(entry->mnt_dir);
        while (length > 0 && entry->mnt_dir[length - 1] == '/')
            length--;
        if (length > strlen(deepest) && strncmp(path, entry->mnt_dir, length) == 0 &&
            (path[length] == '/' || path[length] == '\0')) {
            free(deepest);
            deepest = alloc_format("%.*s", (int)length, path);
        }
    }
    endmntent(stream);
    return deepest;
}

static bool is_mounted_as_planned(struct sweep *sweep)
{
    char *path = realpath(sweep->central.root, NULL);
    if (path == NULL)
        return sweep_check(sweep, -errno, "open", &sweep->central, "");
    char *planned = mount_point_in("/etc/fstab", path);
    char *actual = mount_point_in("/proc/self/mounts", path);
    bool mounted = strlen(actual) >= strlen(planned);
    if (!mounted)
        sweep_fail(sweep, alloc_format("%s is in /etc/fstab, but is not mounted", planned));
    free(actual);
    free(planned);
    free(path);
    return mounted;
}

static bool was_seen(const struct sweep *sweep)
{
    struct text path = {0};
    file_read_at(sweep->spool.fd, SEEN, PATH_MAX, &path);
    bool seen = strcmp(text_string(&path), sweep->central.root) == 0;
    text_free(&path);
    return seen;
}

static bool leave_sign(struct sweep *sweep)
{
    if (was_seen(sweep)) {
        sweep_fail(sweep, alloc_format("%s has lost its file " SIGN ", so it is taken to be "
                                       "unmounted; if it is not, make that file again",
                                       sweep->central.root));
        return false;
    }
    if (!is_mounted_as_planned(sweep))
        return false;
    int fd = directory_create(&sweep->central, SIGN, O_RDONLY);
    if (fd >= 0)
        close(fd);
    return sweep_check(sweep, fd < 0 ? fd : directory_sync_name(&sweep->central, SIGN), "write in",
                       &sweep->central, "");
}

static bool find_sign(struct sweep *sweep)
{
    if (directory_size(&sweep->central, SIGN) == -ENOENT && !leave_sign(sweep))
        return false;
    struct stat sign;
    if (fstatat(sweep->central.fd, SIGN, &sign, 0) != 0)
        return sweep_check(sweep, -errno, "read", &sweep->central, "");
    sweep->mount = sign.st_ino;
    if (!was_seen(sweep)) {
        struct text path = {0};
        text_append(&path, sweep->central.root);
        sweep_check(sweep, directory_replace(&sweep->spool, SEEN, &path), "write", &sweep->spool,
                    SEEN);
        text_free(&path);
    }
    return true;
}

void central_open(struct sweep *sweep)
{
    int status = directory_open(&sweep->central, sweep->config->central, sweep->config);
    if (sweep_check(sweep, status, "open", &sweep->central, "") && !find_sign(sweep))
        directory_close(&sweep->central);
}

/* YYYY/MM/DD/JOB/HOST/START */
enum { ARCHIVE_DEPTH = 6, OWN_FOLDERS = 2, COPY_BYTES = 1 << 20 };

/* Null too for a path that could lead anywhere else. */
static const char *archive_of(const json_t *record)
{
    const char *path = json_string_value(json_object_get(record, "archive"));
    if (path == NULL || !isdigit((uint8_t)path[0]))
        return NULL;
    size_t depth = 1;
    for (const char *slash = path; (slash = strchr(slash, '/')) != NULL; depth++) {
        if (strchr("./", *++slash) != NULL)
            return NULL;
    }
    return depth == ARCHIVE_DEPTH ? path : NULL;
}

static bool list_files(struct sweep *sweep, const struct directory *directory, const char *archive,
                       struct name_list *files)
{
    const char *name = strrchr(archive, '/') + 1;
    char *folder = alloc_format("%.*s", (int)(name - 1 - archive), archive);
    bool listed = sweep_check(sweep, directory_list(directory, folder, name, "", files), "read",
                              directory, folder);
    free(folder);
    return listed;
}

static int copy_bytes(const struct sweep *sweep, int from_fd, int to_fd)
{
    struct text block = {.data = alloc_zeroed(COPY_BYTES, 1)};
    int status = 0;
    for (ssize_t got = 0; status == 0 && (got = read(from_fd, block.data, COPY_BYTES)) != 0;) {
        block.length = (size_t)got;
        status = got < 0 ? -errno : file_write_all(to_fd, &block);
        sweep_progress(sweep);
    }
    text_free(&block);
    return status;
}

static bool deliver_file(struct sweep *sweep, const char *path)
{
    int64_t size = directory_size(&sweep->spool, path);
    if (size >= 0 && directory_size(&sweep->central, path) == size)
        return true;
    int from_fd = openat(sweep->spool.fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (from_fd < 0)
        return sweep_check(sweep, -errno, "read", &sweep->spool, path);
    char *draft = directory_temporary_name(path);
    int status = directory_create(&sweep->central, draft, O_WRONLY | O_TRUNC);
    if (status >= 0)
        status =
            directory_commit(&sweep->central, path, status, copy_bytes(sweep, from_fd, status));
    free(draft);
    close(from_fd);
    return sweep_check(sweep, status, "write", &sweep->central, path);
}

bool archive_deliver(struct sweep *sweep, const json_t *record)
{
    const char *archive = archive_of(record);
    if (archive == NULL)
        return true;
    struct name_list files = {0};
    bool done = list_files(sweep, &sweep->spool, archive, &files);
    for (size_t i = 0; i < files.count && done; i++)
        done = deliver_file(sweep, files.names[i]);
    name_list_free(&files);
    return done;
}

bool archive_remove(struct sweep *sweep, const struct directory *directory, const json_t *record)
{
    const char *archive = archive_of(record);
    if (archive == NULL)
        return true;
    struct name_list files = {0};
    bool done = list_files(sweep, directory, archive, &files);
    for (size_t i = 0; i < files.count && done; i++) {
        int status =
            unlinkat(directory->fd, files.names[i], 0) == 0 || errno == ENOENT ? 0 : -errno;
        done = sweep_check(sweep, status, "remove", directory, files.names[i]);
    }
    name_list_free(&files);
    directory_remove_empty(directory, archive, OWN_FOLDERS);
    return done;
}

struct archive_run {
    struct sweep *sweep;
    struct delivery_offsets *offsets;
    size_t failures;
    size_t outlived;
};

/* One archive that cannot be copied holds up no other; many mean that none can. */
enum { MAX_FAILURES = 20 };

static bool deliver_archive_of(void *context, const struct ledger_line *line)
{
    struct archive_run *run = context;
    json_t *record = ledger_line_is_step(line) ? NULL : ledger_line_parse(line);
    if (json_object_get(record, "archive") != NULL) {
        if (sweep_has_outlived(run->sweep, ledger_record_time(record, "end"),
                               run->sweep->config->keep_archives_ns))
            run->outlived++;
        else if (!archive_deliver(run->sweep, record))
            run->failures++;
    }
    json_decref(record);
    if (run->failures == 0)
        run->offsets->archived = line->end;
    return run->failures < MAX_FAILURES;
}

void deliver_archives(struct sweep *sweep, const char *day_file, int64_t size,
                      struct delivery_offsets *offsets)
{
    struct archive_run run = {sweep, offsets};
    int64_t offset = offsets->archived;
    sweep_check(sweep,
                day_file_read(&sweep->spool, day_file, &offset, size, deliver_archive_of, &run),
                "read", &sweep->spool, day_file);
    if (run.outlived > 0)
        message_print("%s: archives that are already older than keep_archives are not "
                      "delivered: %zu",
                      day_file, run.outlived);
}

struct record_run {
    struct idset there;
    struct text lacking;
};

static bool gather_if_lacking(void *context, const struct ledger_line *line)
{
    struct record_run *run = context;
    if (idset_add(&run->there, ledger_line_hash(line)))
        text_append_bytes(&run->lacking, line->text, line->length);
    return true;
}

/* The central day file itself says what it has, so a crash at any point cannot double or lose a
 * line.
 */
static bool add_lacking(struct sweep *sweep, const char *day_file, int64_t *offset, int64_t size,
                        bool is_news)
{
    int fd = day_file_open(&sweep->central, day_file);
    if (!sweep_check(sweep, fd, "write", &sweep->central, day_file))
        return false;
    struct record_run run = {0};
    int64_t central_offset = 0;
    bool gathered =
        sweep_check(sweep,
                    day_file_read_ids(&sweep->central, day_file, &central_offset, &run.there),
                    "read", &sweep->central, day_file) &&
        sweep_check(sweep,
                    day_file_read(&sweep->spool, day_file, offset, size, gather_if_lacking, &run),
                    "read", &sweep->spool, day_file);
    int64_t status = day_file_finish(&sweep->central, day_file, fd, &run.lacking);
    /*
     * New lines may be there already, from a sweep that was cut short before it came to the index.
     */
    int dropped = is_news || run.lacking.length > 0 ? day_index_drop(&sweep->central, day_file) : 0;
    idset_free(&run.there);
    text_free(&run.lacking);
    return sweep_check(sweep, status < 0 ? status : dropped, "write", &sweep->central, day_file) &&
           gathered;
}

void deliver_records(struct sweep *sweep, const char *day_file, int64_t size,
                     struct delivery_offsets *offsets)
{
    int64_t offset = offsets->delivered;
    if (add_lacking(sweep, day_file, &offset, size, true))
        offsets->delivered = offset;
}

bool deliver_again(struct sweep *sweep, const char *day_file, int64_t size)
{
    int64_t offset = 0;
    return add_lacking(sweep, day_file, &offset, size, false) && offset == size;
}
