#include "jobs/ledger/day_index.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME "jobs.index"
#define FIRST_LINE "jobs index 1\n"
#define LAST_LINE "\nend\n"

enum { MAX_INDEX_BYTES = 1 << 30 };

static char *index_of(int32_t day)
{
    char *folder = ledger_day_folder(NULL, day);
    char *path = alloc_format("%s/" NAME, folder);
    free(folder);
    return path;
}

static void add_id(struct text *index, const char *id)
{
    char *name = id != NULL ? ledger_name(id) : NULL;
    if (name != NULL)
        text_append_format(index, " %s", name);
    free(name);
}

static void add_ids(struct text *index, struct ledger_reader *reader, const char *root,
                    const char *file)
{
    char *path = alloc_format("%s/%s", root, file);
    struct run_list runs = {0};
    ledger_read_file(reader, path, 0, &runs);
    for (size_t i = 0; i < runs.count; i++) {
        add_id(index, run_text(runs.items[i], FIELD_JOB));
        add_id(index, run_text(runs.items[i], FIELD_ARRAY));
    }
    run_list_free(&runs);
    free(path);
}

static int write_index(const struct directory *tree, int32_t day, int fd)
{
    char *folder = ledger_day_folder(NULL, day);
    struct name_list day_files = {0};
    struct text index = {0};
    text_append(&index, FIRST_LINE);
    int status = directory_list(tree, folder, "", LEDGER_SUFFIX, &day_files);
    struct warnings warnings = {0};
    struct ledger_reader *reader =
        ledger_reader_new((struct record_filter){OF_JOB, .ids_only = true}, &warnings);
    for (size_t i = 0; i < day_files.count && status == 0; i++) {
        const char *name = strrchr(day_files.names[i], '/') + 1;
        text_append(&index, name);
        add_ids(&index, reader, tree->root, day_files.names[i]);
        text_append(&index, "\n");
        if (strpbrk(name, " \n") != NULL || warnings.counts[WARNING_UNREADABLE] > 0)
            status = -EIO;
    }
    ledger_reader_free(reader);
    warnings_free(&warnings);
    text_append(&index, &LAST_LINE[1]);
    if (status == 0)
        status = file_write_all(fd, &index);
    text_free(&index);
    name_list_free(&day_files);
    free(folder);
    return status;
}

/* The draft is made before any day file is read, so a delivery that comes in between voids it. */
void day_index_make(const struct directory *tree, int32_t day)
{
    char *path = index_of(day);
    char *draft = directory_temporary_name(path);
    if (directory_size(tree, path) == -ENOENT) {
        struct stat status;
        if (fstatat(tree->fd, draft, &status, 0) == 0 &&
            status.st_mtime * SECOND < clock_wall() - HOUR)
            unlinkat(tree->fd, draft, 0);
        int fd = directory_create(tree, draft, O_WRONLY | O_EXCL);
        if (fd >= 0)
            directory_commit(tree, path, fd, write_index(tree, day, fd));
    }
    free(draft);
    free(path);
}

int day_index_drop(const struct directory *tree, const char *day_file)
{
    char *path = alloc_format("%.*s/" NAME, (int)(strrchr(day_file, '/') - day_file), day_file);
    char *draft = directory_temporary_name(path);
    unlinkat(tree->fd, draft, 0);
    int status = unlinkat(tree->fd, path, 0) == 0 ? directory_sync_name(tree, path) : -errno;
    free(draft);
    free(path);
    return status == -ENOENT ? 0 : status;
}

static void add_day_files(const char *index, const char *folder, const char *id,
                          struct name_list *day_files)
{
    char *name = ledger_name(id);
    char *word = alloc_format(" %s", name);
    for (const char *at = index; (at = strstr(at, word)) != NULL;) {
        at += strlen(word);
        /* PBS's users leave out the server's name, which follows a dot. */
        if (strchr(" .\n", *at) == NULL)
            continue;
        const char *line = (const char *)memrchr(index, '\n', (size_t)(at - index)) + 1;
        day_files->names =
            alloc_resized(day_files->names, day_files->count + 1, sizeof *day_files->names);
        day_files->names[day_files->count++] =
            alloc_format("%s/%.*s", folder, (int)strcspn(line, " "), line);
        at = strchr(at, '\n');
    }
    free(word);
    free(name);
}

bool day_index_find(const char *root, int32_t day, const char *id, struct name_list *day_files)
{
    char *folder = ledger_day_folder(root, day);
    char *path = alloc_format("%s/" NAME, folder);
    struct text index = {0};
    bool whole = file_read_at(AT_FDCWD, path, MAX_INDEX_BYTES, &index) == 0;
    const char *at = text_string(&index);
    whole = whole && scan_ends_with(at, LAST_LINE) && scan_literal(&at, FIRST_LINE);
    if (whole)
        add_day_files(at - 1, folder, id, day_files);
    text_free(&index);
    free(path);
    free(folder);
    return whole;
}
