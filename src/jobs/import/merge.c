#include "jobs/import/merge.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/ledger/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum { WRITE_BYTES = 1 << 20 };

static void read_old_lines(struct merge *merge, line_visitor visit)
{
    int status = day_file_read(merge->tree, merge->path, &(int64_t){0}, INT64_MAX, visit, merge);
    if (merge->status == 0 && status != -ENOENT)
        merge->status = status;
}

static bool note_line(void *context, const struct ledger_line *line)
{
    idset_add(&((struct merge *)context)->old_lines, idset_hash(line->text));
    return true;
}

void merge_begin(struct merge *merge, const struct directory *tree, int32_t day, const char *name)
{
    *merge = (struct merge){tree, ledger_day_path(NULL, day, name), .draft_fd = -1};
    read_old_lines(merge, note_line);
}

static void write_out(struct merge *merge)
{
    if (merge->draft_fd < 0 && merge->status == 0) {
        char *draft = directory_temporary_name(merge->path);
        merge->draft_fd = directory_create(merge->tree, draft, O_WRONLY | O_TRUNC);
        merge->status = MIN(merge->draft_fd, 0);
        free(draft);
    }
    if (merge->status == 0)
        merge->status = file_write_all(merge->draft_fd, &merge->unwritten);
    text_truncate(&merge->unwritten, 0);
}

static void add_line(struct merge *merge, const char *line, size_t length)
{
    text_append_bytes(&merge->unwritten, line, length);
    if (merge->unwritten.length >= WRITE_BYTES)
        write_out(merge);
}

bool merge_add(struct merge *merge, struct run *run)
{
    json_t *record = ledger_make_record(run);
    char *object = alloc_checked(json_dumps(record, JSON_COMPACT | JSON_PRESERVE_ORDER));
    char *line = alloc_format("%s\n", object);
    bool is_new = !idset_has(&merge->old_lines, idset_hash(line)) &&
                  idset_add(&merge->new_ids, idset_hash(run_text(run, FIELD_RECORD_ID)));
    if (is_new)
        add_line(merge, line, strlen(line));
    free(line);
    free(object);
    json_decref(record);
    return is_new;
}

/* What the database has purged since stays in the ledger. */
static bool keep_unless_replaced(void *context, const struct ledger_line *line)
{
    struct merge *merge = context;
    if (!idset_has(&merge->new_ids, ledger_line_hash(line)))
        add_line(merge, line->text, line->length);
    return merge->status == 0;
}

int merge_commit(struct merge *merge)
{
    if (merge->new_ids.count == 0)
        return merge->status;
    read_old_lines(merge, keep_unless_replaced);
    write_out(merge);
    if (merge->draft_fd >= 0)
        merge->status = directory_commit(merge->tree, merge->path, merge->draft_fd, merge->status);
    merge->draft_fd = -1;
    return merge->status;
}

void merge_free(struct merge *merge)
{
    if (merge->draft_fd >= 0)
        directory_commit(merge->tree, merge->path, merge->draft_fd, -ECANCELED);
    idset_free(&merge->old_lines);
    idset_free(&merge->new_ids);
    text_free(&merge->unwritten);
    free(merge->path);
}
