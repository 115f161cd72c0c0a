#include "jobs/ledger/day_index.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/decompress.h"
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
/* No id starts so, and version 0.1.0 therefore passes over the facts. */
#define FACTS "@"
#define LAST_LINE "\nend\n"

enum { MAX_INDEX_BYTES = 1 << 30 };

static void add_id(struct text *index, const char *id)
{
    char *name = id != NULL ? ledger_name(id) : NULL;
    if (name != NULL)
        text_append_format(index, " %s", name);
    free(name);
}

static bool is_in_its_file(const struct run *run, int32_t day, const char *path)
{
    if (!run_has(run, FIELD_HOST))
        return ledger_day_of(run_until(run)) == day;
    char *own = ledger_file(NULL, ledger_day_of(run_until(run)), run_text(run, FIELD_HOST));
    char *plain = plain_name(path);
    bool is_own = scan_ends_with(plain, own);
    free(plain);
    free(own);
    return is_own;
}

static void note_facts(struct indexed_file *facts, const struct run *run, int32_t day,
                       const char *path)
{
    facts->earliest_ns = MIN(facts->earliest_ns, ledger_first_time(run));
    bool is_in_place = is_in_its_file(run, day, path);
    facts->has_node |= is_in_place && ledger_shows_node(run, day);
    facts->has_midnight |= is_in_place && ledger_shows_node(run, day) && ledger_is_midnight(run);
    facts->is_unusual |= !is_in_place || (run->type == RUN_MARK && !ledger_is_midnight(run)) ||
                         (run_has(run, FIELD_HOST) && !ledger_shows_node(run, day));
}

static size_t warning_count(const struct warnings *warnings)
{
    return warnings->counts[WARNING_DAMAGED] + warnings->counts[WARNING_UNREADABLE];
}

struct indexer {
    int32_t day;
    struct warnings warnings;
    struct ledger_reader *strict;
    struct ledger_reader *lenient;
    struct text lines;
    int64_t earliest_ns;
};

static void add_line(struct indexer *indexer, const char *path)
{
    size_t warnings_before = warning_count(&indexer->warnings);
    struct run_list runs = {0};
    ledger_read_listed(indexer->strict, path, 0, &runs);
    struct indexed_file facts = {.earliest_ns = indexer->day * DAY};
    for (size_t i = 0; i < runs.count; i++)
        note_facts(&facts, runs.items[i], indexer->day, path);
    /* A search for the job of a damaged line must come upon that line, to name it. */
    if (warning_count(&indexer->warnings) > warnings_before) {
        facts.is_unusual = true;
        run_list_free(&runs);
        ledger_read_listed(indexer->lenient, path, 0, &runs);
    }
    text_append(&indexer->lines, strrchr(path, '/') + 1);
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *run = runs.items[i];
        if (run->type == RUN_MARK)
            continue;
        add_id(&indexer->lines, run_text(run, FIELD_JOB));
        add_id(&indexer->lines, run_text(run, FIELD_ARRAY));
        add_id(&indexer->lines, run_text(run, FIELD_HET));
        indexer->earliest_ns = MIN(indexer->earliest_ns, MAX(run_start(run), 0));
    }
    text_append_format(&indexer->lines, " " FACTS "%lld%s%s%s\n",
                       (long long)(facts.earliest_ns / SECOND), facts.has_node ? "n" : "",
                       facts.has_midnight ? "m" : "", facts.is_unusual ? "x" : "");
    run_list_free(&runs);
}

static int write_index(const struct directory *tree, int32_t day, int fd)
{
    struct indexer indexer = {day, .earliest_ns = day * DAY};
    struct warnings *warnings = &indexer.warnings;
    indexer.strict = ledger_reader_new((struct record_filter){OF_ANY_JOB | OF_MARK}, warnings);
    indexer.lenient =
        ledger_reader_new((struct record_filter){OF_ANY_JOB, .is_lenient = true}, warnings);
    struct name_list paths = {0};
    ledger_list_day(warnings, tree->root, day, &paths);
    bool is_sound = warnings->counts[WARNING_UNREADABLE] == 0;
    for (size_t i = 0; i < paths.count && is_sound; i++) {
        add_line(&indexer, paths.names[i]);
        is_sound = warnings->counts[WARNING_UNREADABLE] == 0 &&
                   strpbrk(strrchr(paths.names[i], '/'), " \n") == NULL;
    }
    struct text index = {0};
    text_append_format(&index, FIRST_LINE EARLIEST "%lld\n%s%s",
                       (long long)(indexer.earliest_ns / SECOND), text_string(&indexer.lines),
                       &LAST_LINE[1]);
    int status = is_sound ? file_write_all(fd, &index) : -EIO;
    text_free(&index);
    text_free(&indexer.lines);
    name_list_free(&paths);
    ledger_reader_free(indexer.lenient);
    ledger_reader_free(indexer.strict);
    warnings_free(warnings);
    return status;
}

/* The draft is made before any day file is read, so a delivery that comes in between voids it. */
void day_index_make(const struct directory *tree, int32_t day)
{
    char *path = ledger_day_path(NULL, day, NAME);
    char *draft = directory_temporary_name(path);
    char *folder = ledger_day_folder(NULL, day);
    /* A day that has been packed is listed, but must not get an empty folder. */
    if (directory_size(tree, path) == -ENOENT && directory_size(tree, folder) >= 0) {
        struct stat status;
        if (fstatat(tree->fd, draft, &status, 0) == 0 &&
            status.st_mtime * SECOND < clock_wall() - HOUR)
            unlinkat(tree->fd, draft, 0);
        int fd = directory_create(tree, draft, O_WRONLY | O_EXCL);
        if (fd >= 0)
            directory_commit(tree, path, fd, write_index(tree, day, fd));
    }
    free(folder);
    free(draft);
    free(path);
}

bool day_index_exists(const char *root, int32_t day)
{
    char *path = ledger_day_path(root, day, NAME);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* Returns what follows its first line, or null unless it is whole. */
static const char *read_index(const char *root, int32_t day, struct text *index)
{
    char *path = ledger_day_path(root, day, NAME);
    int status = file_read_at(AT_FDCWD, path, MAX_INDEX_BYTES, index);
    free(path);
    const char *at = text_string(index);
    return status == 0 && scan_ends_with(at, LAST_LINE) && scan_literal(&at, FIRST_LINE) ? at
                                                                                         : NULL;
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
    char *name = ledger_name(id);
    char *word = alloc_format(" %s", name);
    /* An element that never started is in a range, "100_[4-9]". */
    char *range = alloc_format(" %.*s__", (int)member_id_stem(id), id);
    struct text index = {0};
    const char *at = read_index(root, day, &index);
    bool whole = at != NULL;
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
    free(folder);
    return whole;
}

static void read_facts(const char *word, struct indexed_file *file)
{
    uint32_t seconds = 0;
    if (!scan_number32(&word, &seconds))
        return;
    file->has_facts = true;
    file->earliest_ns = seconds * SECOND;
    file->has_node = scan_literal(&word, "n");
    file->has_midnight = scan_literal(&word, "m");
    file->is_unusual = *word != '\0';
}

static void visit_line(char *line, indexed_file_visitor visit, void *context)
{
    struct indexed_file file = {strsep(&line, " "), .has_ids = true};
    uint64_t *ids = NULL;
    size_t capacity = 0;
    for (const char *word = NULL; (word = strsep(&line, " ")) != NULL;) {
        if (scan_literal(&word, FACTS)) {
            read_facts(word, &file);
        } else {
            ids = alloc_room(ids, &capacity, file.id_count + 1, sizeof *ids);
            ids[file.id_count++] = idset_hash(word);
        }
    }
    file.ids = ids;
    if (plain_name_ends_with(file.name, ".jsonl") && strchr(file.name, '/') == NULL)
        visit(context, &file);
    free(ids);
}

bool day_index_visit(const char *root, int32_t day, indexed_file_visitor visit, void *context)
{
    struct text index = {0};
    const char *at = read_index(root, day, &index);
    bool whole = at != NULL;
    if (whole && !scan_literal(&at, EARLIEST))
        visit(context, &(struct indexed_file){SCHEDULER_JOBS_FILE});
    for (char *rest = whole ? index.data : NULL; rest != NULL;)
        visit_line(strsep(&rest, "\n"), visit, context);
    text_free(&index);
    return whole;
}
