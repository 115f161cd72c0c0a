#include "jobs/ledger/day_index.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/layout.h"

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

static const char *const id_fields[] = {"job", "array"};

static void add_id(struct text *index, const char *id)
{
    char *name = ledger_name(id);
    text_append_format(index, " %s", name);
    free(name);
}

/* Parsing is most of an index's cost. Without a backslash, every quote begins or ends a string. */
static bool add_plain_ids(struct text *index, const struct ledger_line *line)
{
    bool is_plain = ledger_line_is_job(line) && strchr(line->text, '\\') == NULL;
    for (size_t i = 0; is_plain && i < COUNT_OF(id_fields); i++) {
        char *key = alloc_format("\"%s\"", id_fields[i]);
        /* Every one, as a key can be there twice, or in a nested object. */
        for (const char *at = line->text; is_plain && (at = strstr(at, key)) != NULL;) {
            at += strlen(key);
            if (scan_literal(&at, ":\"")) {
                char *id = alloc_format("%.*s", (int)strcspn(at, "\"\n"), at);
                add_id(index, id);
                free(id);
            } else {
                is_plain = *at == ',' || *at == '}';
            }
        }
        free(key);
    }
    return is_plain;
}

static bool add_ids(void *index, const struct ledger_line *line)
{
    if (ledger_line_is_step(line) || add_plain_ids(index, line))
        return true;
    json_t *record = ledger_line_parse(line);
    const char *type = json_string_value(json_object_get(record, "type"));
    for (size_t i = 0; i < COUNT_OF(id_fields) && type != NULL && strcmp(type, "job") == 0; i++) {
        const char *id = json_string_value(json_object_get(record, id_fields[i]));
        if (id != NULL)
            add_id(index, id);
    }
    json_decref(record);
    return true;
}

static int write_index(const struct directory *tree, int32_t day, int fd)
{
    char *folder = ledger_day_folder(NULL, day);
    struct name_list day_files = {0};
    struct text index = {0};
    text_append(&index, FIRST_LINE);
    int status = directory_list(tree, folder, "", LEDGER_SUFFIX, &day_files);
    for (size_t i = 0; i < day_files.count && status == 0; i++) {
        const char *name = strrchr(day_files.names[i], '/') + 1;
        int64_t offset = 0;
        text_append(&index, name);
        status = strpbrk(name, " \n") != NULL
                     ? -EINVAL
                     : day_file_read(tree, day_files.names[i], &offset, INT64_MAX, add_ids, &index);
        text_append(&index, "\n");
    }
    text_append(&index, &LAST_LINE[1]);
    if (status == 0)
        status = file_write_all(fd, &index);
    text_free(&index);
    directory_free_list(&day_files);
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

static void add_day_files(const char *index, int32_t day, const char *name,
                          struct name_list *day_files)
{
    char *folder = ledger_day_folder(NULL, day);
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
    free(folder);
}

bool day_index_find(const struct directory *tree, int32_t day, const char *name,
                    struct name_list *day_files)
{
    char *path = index_of(day);
    struct text index = {0};
    bool whole = file_read_at(tree->fd, path, MAX_INDEX_BYTES, &index) == 0;
    const char *at = text_string(&index);
    whole = whole && scan_ends_with(at, LAST_LINE) && scan_literal(&at, FIRST_LINE);
    if (whole)
        add_day_files(at - 1, day, name, day_files);
    text_free(&index);
    free(path);
    return whole;
}
