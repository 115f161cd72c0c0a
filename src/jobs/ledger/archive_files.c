#include "jobs/ledger/archive_files.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* YYYY/MM/DD/JOB/HOST/START */
enum { ARCHIVE_DEPTH = 6, OWN_FOLDERS = 2, COPY_BYTES = 1 << 20, COMPARE_BYTES = 1 << 15 };

const char *archive_of(const json_t *record)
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

int archive_file_open(const struct directory *directory, const char *path)
{
    int fd = openat(directory->fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

bool archive_list_files(struct sweep *sweep, const struct directory *directory, const char *archive,
                        struct name_list *files)
{
    const char *name = strrchr(archive, '/') + 1;
    char *folder = alloc_format("%.*s", (int)(name - 1 - archive), archive);
    bool listed = sweep_check(sweep, directory_list(directory, folder, name, "", files), "read",
                              directory, folder);
    free(folder);
    return listed;
}

static int remove_file(const struct directory *directory, const char *path)
{
    return unlinkat(directory->fd, path, 0) == 0 || errno == ENOENT ? 0 : -errno;
}

static bool are_forms_of_one_file(const char *one, const char *other)
{
    size_t length = plain_name_length(one);
    return length == plain_name_length(other) && memcmp(one, other, length) == 0;
}

/* 1 if the copy is as good as ours, 0 if not, or an error in reading it. */
static int compare_streams(const struct sweep *sweep, FILE *ours, FILE *copy)
{
    char our_bytes[COMPARE_BYTES];
    char its_bytes[COMPARE_BYTES];
    for (size_t length = COMPARE_BYTES; length == COMPARE_BYTES; sweep_progress(sweep)) {
        length = fread(our_bytes, 1, COMPARE_BYTES, ours);
        if (ferror(ours) != 0)
            return 1;
        size_t its_length = fread(its_bytes, 1, COMPARE_BYTES, copy);
        if (ferror(copy) != 0)
            return -errno == ERROR_DAMAGED_FILE ? 0 : -errno;
        if (its_length != length || memcmp(our_bytes, its_bytes, length) != 0)
            return 0;
    }
    return 1;
}

/* Likewise. What someone has compressed in a way that we cannot read is taken to be whole. */
static int compare_files(const struct sweep *sweep, const char *path, const char *copy_path)
{
    FILE *ours = NULL;
    FILE *copy = NULL;
    int status = decompress_open_at(sweep->spool.fd, path, &ours);
    if (status == 0)
        status = decompress_open_at(sweep->central.fd, copy_path, &copy);
    if (status == 0)
        status = compare_streams(sweep, ours, copy);
    if (ours != NULL)
        fclose(ours);
    if (copy != NULL)
        fclose(copy);
    return status == ERROR_OTHER_COMPRESSION ? 1 : status;
}

static int sync_if_recent(const struct sweep *sweep, const char *path)
{
    if (directory_is_written_back(&sweep->central, path))
        return 0;
    int fd = archive_file_open(&sweep->central, path);
    int status = fd < 0 || fsync(fd) == 0 ? fd : -errno;
    if (fd >= 0)
        close(fd);
    return status < 0 ? status : 0;
}

struct delivery {
    struct sweep *sweep;
    struct directory central;
    struct name_list there;
};

/* 1 if the central folder has the file in some form, 0 if not, or an error. */
static int find_copy(const struct delivery *delivery, const char *path)
{
    const struct sweep *sweep = delivery->sweep;
    /* Until a delivery has been synced, a power cut can leave the right size and wrong bytes. */
    bool was_synced = !delivery->central.syncs_later;
    for (size_t i = 0; i < delivery->there.count; i++) {
        const char *copy = delivery->there.names[i];
        if (!are_forms_of_one_file(path, copy))
            continue;
        int found =
            was_synced && strcmp(path, copy) == 0 &&
                    directory_size(&sweep->spool, path) == directory_size(&sweep->central, copy)
                ? 1
                : compare_files(sweep, path, copy);
        /* Not every file system keeps the promise of syncfs: FUSE does not. */
        int status = found > 0 && was_synced ? sync_if_recent(sweep, copy) : 0;
        if (found != 0)
            return status < 0 ? status : found;
    }
    return 0;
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

static bool deliver_file(const struct delivery *delivery, const char *path)
{
    struct sweep *sweep = delivery->sweep;
    const struct directory *central = &delivery->central;
    int found = find_copy(delivery, path);
    if (found != 0)
        return sweep_check(sweep, found, "check", central, path);
    int from_fd = archive_file_open(&sweep->spool, path);
    if (from_fd < 0)
        return sweep_check(sweep, from_fd, "read", &sweep->spool, path);
    char *draft = directory_temporary_name(path);
    int status = directory_create(central, draft, O_WRONLY | O_TRUNC);
    if (status >= 0)
        status = directory_commit(central, path, status, copy_bytes(sweep, from_fd, status));
    free(draft);
    close(from_fd);
    /* The new file replaces a damaged one in another form too, which PCP might prefer. */
    for (size_t i = 0; i < delivery->there.count && status == 0; i++) {
        const char *copy = delivery->there.names[i];
        if (are_forms_of_one_file(path, copy) && strcmp(path, copy) != 0)
            status = remove_file(central, copy);
    }
    return sweep_check(sweep, status, "write", central, path);
}

static bool deliver_files(struct sweep *sweep, const char *archive, bool syncs_later)
{
    struct delivery delivery = {sweep, sweep->central};
    delivery.central.syncs_later = syncs_later;
    struct name_list files = {0};
    bool done =
        archive_list_files(sweep, &sweep->spool, archive, &files) &&
        (files.count == 0 || archive_list_files(sweep, &sweep->central, archive, &delivery.there));
    if (done && files.count > 0 && delivery.there.count == 0)
        done = central_has_unpacked(sweep, ledger_day_of_path(archive));
    for (size_t i = 0; i < files.count && done; i++) {
        if (i == 0 || !are_forms_of_one_file(files.names[i - 1], files.names[i]))
            done = deliver_file(&delivery, files.names[i]);
    }
    name_list_free(&delivery.there);
    name_list_free(&files);
    return done;
}

bool archive_deliver(struct sweep *sweep, const char *archive)
{
    return deliver_files(sweep, archive, true);
}

bool archive_confirm(struct sweep *sweep, const char *archive)
{
    return deliver_files(sweep, archive, false);
}

/* A sweep that was killed while it compressed the file may have left one. */
static void remove_draft(const struct directory *spool, const char *path)
{
    char *copy = alloc_format("%s" ARCHIVE_COMPRESSED, path);
    char *draft = directory_temporary_name(copy);
    remove_file(spool, draft);
    free(draft);
    free(copy);
}

bool archive_remove(struct sweep *sweep, const struct directory *directory, const char *archive,
                    struct disk_space *freed)
{
    struct name_list files = {0};
    bool done = archive_list_files(sweep, directory, archive, &files);
    for (size_t i = 0; i < files.count && done; i++) {
        const char *path = files.names[i];
        struct stat file = {0};
        if (freed != NULL)
            fstatat(directory->fd, path, &file, AT_SYMLINK_NOFOLLOW);
        if (directory == &sweep->spool && !name_is_compressed(path))
            remove_draft(directory, path);
        done = sweep_check(sweep, remove_file(directory, path), "remove", directory, path);
        if (done && freed != NULL)
            *freed = (struct disk_space){freed->bytes + file.st_blocks * 512, freed->files + 1};
    }
    if (freed != NULL && done && files.count > 0)
        freed->files += OWN_FOLDERS;
    name_list_free(&files);
    directory_remove_empty(directory, archive, OWN_FOLDERS);
    return done;
}
