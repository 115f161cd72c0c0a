#include "jobs/ledger/day_index.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/model/member_id.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME "jobs.index"
#define FIRST_LINE "jobs index 1\n"
#define EARLIEST "earliest="
#define LAST_LINE "\nend\n"

enum { MAX_INDEX_BYTES = 1 << 30 };

static void add_id(struct text *index, const char *id)
{
    char *name = id != NULL ? ledger_name(id) : NULL;
    if (name != NULL)
        text_append_format(index, " %s", name);
    free(name);
}

static void add_ids(struct text *index, struct ledger_reader *reader, const char *root,
                    const char *file, int64_t *earliest_ns)
{
    char *path = alloc_format("%s/%s", root, file);
    struct run_list runs = {0};
    ledger_read_file(reader, path, 0, &runs);
    for (size_t i = 0; i < runs.count; i++) {
        add_id(index, run_text(runs.items[i], FIELD_JOB));
        add_id(index, run_text(runs.items[i], FIELD_ARRAY));
        add_id(index, run_text(runs.items[i], FIELD_HET));
        *earliest_ns = MIN(*earliest_ns, MAX(run_start(runs.items[i]), 0));
    }
    run_list_free(&runs);
    free(path);
}

static int write_index(const struct directory *tree, int32_t day, int fd)
{
    char *folder = ledger_day_folder(NULL, day);
    struct name_list day_files = {0};
    int status = directory_list(tree, folder, "", LEDGER_SUFFIX, &day_files);
    if (status == 0)
        status = directory_list(tree, folder, "", SCHEDULER_JOBS_FILE, &day_files);
    struct warnings warnings = {0};
    struct ledger_reader *reader =
        ledger_reader_new((struct record_filter){OF_ANY_JOB, .is_lenient = true}, &warnings);
    struct text lines = {0};
    int64_t earliest_ns = day * DAY;
    for (size_t i = 0; i < day_files.count && status == 0; i++) {
        const char *name = strrchr(day_files.names[i], '/') + 1;
        text_append(&lines, name);
        add_ids(&lines, reader, tree->root, day_files.names[i], &earliest_ns);
        text_append(&lines, "\n");
        if (strpbrk(name, " \n") != NULL || warnings.counts[WARNING_UNREADABLE] > 0)
            status = -EIO;
    }
    ledger_reader_free(reader);
    warnings_free(&warnings);
    struct text index = {0};
    text_append_format(&index, FIRST_LINE EARLIEST "%lld\n%s%s", (long long)(earliest_ns / SECOND),
                       text_string(&lines), &LAST_LINE[1]);
    if (status == 0)
        status = file_write_all(fd, &index);
    text_free(&index);
    text_free(&lines);
    name_list_free(&day_files);
    free(folder);
    return status;
}

/* The draft is made before any day file is read, so a delivery that comes in between voids it. */
void day_index_make(const struct directory *tree, int32_t day)
{
    char *path = ledger_day_path(NULL, day, NAME);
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

static void add_file(const char *folder, const char *name, size_t length,
                     struct name_list *day_files)
{
    char *path = alloc_format("%s/%.*s", folder, (int)length, name);
    name_list_add(day_files, path, SIZE_MAX);
    free(path);
}

/* PBS's users leave out the server's name, which follows a dot. "%2B" is a component's plus. */
static bool ends_id(const char *rest)
{
    return strchr(" ._\n", *rest) != NULL || scan_literal(&rest, "%2B");
}

static void add_day_files(const char *index, const char *folder, const char *word,
                          struct name_list *day_files)
{
    for (const char *at = index; (at = strstr(at, word)) != NULL;) {
        at += strlen(word);
        if (word[strlen(word) - 1] != '_' && !ends_id(at))
            continue;
        const char *line = (const char *)memrchr(index, '\n', (size_t)(at - index)) + 1;
        add_file(folder, line, strcspn(line, " "), day_files);
        at = strchr(at, '\n');
    }
}

bool day_index_find(const char *root, int32_t day, const char *id, struct name_list *day_files)
{
    char *folder = ledger_day_folder(root, day);
    char *path = alloc_format("%s/" NAME, folder);
    char *name = ledger_name(id);
    char *word = alloc_format(" %s", name);
    /* An element that never started is in a range, "100_[4-9]". */
    char *range = alloc_format(" %.*s__", (int)member_id_stem(id), id);
    struct text index = {0};
    bool whole = file_read_at(AT_FDCWD, path, MAX_INDEX_BYTES, &index) == 0;
    const char *at = text_string(&index);
    whole = whole && scan_ends_with(at, LAST_LINE) && scan_literal(&at, FIRST_LINE);
    if (whole) {
        add_day_files(at - 1, folder, word, day_files);
        if (member_id_stem(id) > 0)
            add_day_files(at - 1, folder, range, day_files);
        /* The nodes of version 0.1.0 write no such line, and do not index the scheduler's file. */
        if (!scan_literal(&at, EARLIEST))
            add_file(folder, SCHEDULER_JOBS_FILE, strlen(SCHEDULER_JOBS_FILE), day_files);
    }
    text_free(&index);
    free(range);
    free(word);
    free(name);
    free(path);
    free(folder);
    return whole;
}

int64_t day_index_earliest_start(const char *root, int32_t day)
{
    char *path = ledger_day_path(root, day, NAME);
    struct text start = {0};
    file_read(path, 64, &start);
    const char *at = text_string(&start);
    uint32_t seconds = 0;
    bool is_known =
        scan_literal(&at, FIRST_LINE EARLIEST) && scan_number32(&at, &seconds) && *at == '\n';
    text_free(&start);
    free(path);
    return is_known ? seconds * SECOND : 0;
}
