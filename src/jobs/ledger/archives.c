#include "jobs/ledger/archives.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/command.h"
#include "jobs/ledger/layout.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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

static bool list_files(struct round *round, const struct shelf *shelf, const char *archive,
                       struct name_list *files)
{
    const char *name = strrchr(archive, '/') + 1;
    char *folder = alloc_format("%.*s", (int)(name - 1 - archive), archive);
    bool listed =
        round_check(round, shelf_list(shelf, folder, name, "", files), "read", shelf, folder);
    free(folder);
    return listed;
}

static int copy_bytes(const struct round *round, int from_fd, int to_fd)
{
    struct text block = {.data = alloc_zeroed(COPY_BYTES, 1)};
    int status = 0;
    for (ssize_t got = 0; status == 0 && (got = read(from_fd, block.data, COPY_BYTES)) != 0;) {
        block.length = (size_t)got;
        status = got < 0 ? -errno : file_write_all(to_fd, &block);
        round_progress(round);
    }
    text_free(&block);
    return status;
}

static bool deliver_file(struct round *round, const char *path)
{
    int64_t size = shelf_size(&round->spool, path);
    if (size >= 0 && shelf_size(&round->central, path) == size)
        return true;
    int from_fd = openat(round->spool.fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (from_fd < 0)
        return round_check(round, -errno, "read", &round->spool, path);
    char *draft = shelf_draft_of(path);
    int status = shelf_create(&round->central, draft, O_WRONLY | O_TRUNC);
    if (status >= 0)
        status = shelf_commit(&round->central, path, status, copy_bytes(round, from_fd, status));
    free(draft);
    close(from_fd);
    return round_check(round, status, "write", &round->central, path);
}

bool archive_deliver(struct round *round, const json_t *record)
{
    const char *archive = archive_of(record);
    if (archive == NULL)
        return true;
    struct name_list files = {0};
    bool done = list_files(round, &round->spool, archive, &files);
    for (size_t i = 0; i < files.count && done; i++)
        done = deliver_file(round, files.names[i]);
    shelf_free_list(&files);
    return done;
}

bool archive_remove(struct round *round, const struct shelf *shelf, const json_t *record)
{
    const char *archive = archive_of(record);
    if (archive == NULL)
        return true;
    struct name_list files = {0};
    bool done = list_files(round, shelf, archive, &files);
    for (size_t i = 0; i < files.count && done; i++) {
        int status = unlinkat(shelf->fd, files.names[i], 0) == 0 || errno == ENOENT ? 0 : -errno;
        done = round_check(round, status, "remove", shelf, files.names[i]);
    }
    shelf_free_list(&files);
    shelf_tidy(shelf, archive, OWN_FOLDERS);
    return done;
}
