/* JSON Lines: a heading, then each job, followed by its steps. */
#include "jobs/record/checkpoint.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/message.h"
#include "jobs/model/json.h"

enum { CHECKPOINT_VERSION = 1 };

/* In 2259. No reader of the ledger would take a much later time. */
#define LATEST_NS (290 * 365 * DAY)

static char *copy_text(const json_t *line, const char *field)
{
    const char *text = json_string_value(json_object_get(line, field));
    return text != NULL ? alloc_string(text) : NULL;
}

static int64_t number_of(const json_t *line, const char *field)
{
    return MAX(json_integer_value(json_object_get(line, field)), 0);
}

static int64_t time_of(const json_t *line, const char *field)
{
    return number_of(line, field) < LATEST_NS ? number_of(line, field) : 0;
}

/* Unlike a ledger record, it has times in ns and flags as numbers. */
static const char *member_name(enum field field)
{
    if (field == FIELD_START || field == FIELD_END)
        return field == FIELD_START ? "start_ns" : "end_ns";
    return fields[field].name;
}

static void save_fields(const struct run *run, json_t *line)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (field_is_text(field))
            object_set_text(line, member_name(field), run_text(run, field));
        else
            object_set_integer(line, member_name(field), run_number(run, field));
    }
}

static void load_fields(struct run *run, const json_t *line)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (!catalog_keeps(field))
            continue;
        if (field_is_text(field))
            run_set_text(run, field, member_text(line, member_name(field)));
        else
            run_set_number(run, field, member_integer(line, member_name(field)));
    }
}

/* `job` is that of the lines before, and null after damage: its steps are then of no use. */
static bool load_run(const json_t *line, struct tracked_runs *jobs, struct tracked_run **job)
{
    bool is_step = json_is_true(json_object_get(line, "is_step"));
    if (is_step && *job == NULL)
        return false;
    struct tracked_run *tracked = tracked_append(jobs, is_step ? *job : NULL);
    load_fields(&tracked->run, line);
    if (run_number(&tracked->run, FIELD_END) >= LATEST_NS)
        run_set_number(&tracked->run, FIELD_END, UNKNOWN);
    tracked->record_id = copy_text(line, "record_id");
    tracked->seen_ns = time_of(line, "seen_ns");
    tracked->end_seen_ns =
        run_number(&tracked->run, FIELD_END) != UNKNOWN ? time_of(line, "end_seen_ns") : 0;
    tracked->occupied_ns = time_of(line, "occupied_ns");
    tracked->stale_ns = time_of(line, "stale_ns");
    tracked->last_stale_ns = time_of(line, "last_stale_ns");
    tracked->sluid = copy_text(line, "sluid");
    tracked->ended_unseen = json_is_true(json_object_get(line, "ended_unseen"));
    if (json_is_object(json_object_get(line, "recorded"))) {
        tracked_keep_recorded(tracked);
        load_fields(tracked->recorded, json_object_get(line, "recorded"));
        tracked->done = json_is_true(json_object_get(line, "left_behind"));
    }
    tracked->figures_are_final = json_is_true(json_object_get(line, "final"));
    tracked->is_redated = json_is_true(json_object_get(line, "redated"));
    if (tracked->record_id == NULL || run_text(&tracked->run, FIELD_ID) == NULL ||
        run_start(&tracked->run) == UNKNOWN || run_start(&tracked->run) >= LATEST_NS) {
        tracked_free(jobs, tracked);
        *job = NULL;
        return false;
    }
    if (!is_step)
        *job = tracked;
    return true;
}

static bool load_heading(const json_t *line, struct checkpoint *checkpoint)
{
    *checkpoint = (struct checkpoint){copy_text(line, "host"), copy_text(line, "cluster"),
                                      copy_text(line, "boot_id"), time_of(line, "time_ns")};
    return checkpoint->host != NULL;
}

int checkpoint_load(const struct directory *spool, const char *path, struct checkpoint *checkpoint,
                    struct tracked_runs *jobs)
{
    struct text content = {0};
    int status = file_read_at(spool->fd, path, INT32_MAX, &content);
    struct tracked_run *job = NULL;
    size_t number = 1;
    /* Not as a string: a damaged disk leaves NULs, and the jobs after them still count. */
    for (size_t at = 0, length = 0; status == 0 && at < content.length;
         at += length + 1, number++) {
        const char *newline = memchr(content.data + at, '\n', content.length - at);
        length = (newline != NULL ? (size_t)(newline - content.data) : content.length) - at;
        json_t *line = json_loadb(content.data + at, length, 0, NULL);
        if (number == 1 && number_of(line, "version") > CHECKPOINT_VERSION)
            status = -EPROTONOSUPPORT;
        else if (number == 1 ? !load_heading(line, checkpoint) : !load_run(line, jobs, &job))
            message_print("%s/%s:%zu is damaged, and is passed over", spool->root, path, number);
        json_decref(line);
    }
    text_free(&content);
    return status == -ENOENT ? 0 : status;
}

static int append_piece(const char *piece, size_t length, void *content)
{
    text_append_bytes(content, piece, length);
    return 0;
}

static void append_line(struct text *content, json_t *line)
{
    json_dump_callback(line, append_piece, content, JSON_COMPACT | JSON_PRESERVE_ORDER);
    text_append(content, "\n");
    json_decref(line);
}

static void append_run(struct text *content, const struct tracked_run *tracked)
{
    json_t *line = object_new();
    object_set_text(line, "record_id", tracked->record_id);
    json_object_set_new(line, "is_step", json_boolean(tracked->job != NULL));
    object_set_integer(line, "seen_ns", tracked->seen_ns);
    if (tracked->occupied_ns != 0)
        object_set_integer(line, "occupied_ns", tracked->occupied_ns);
    if (tracked->stale_ns != 0)
        object_set_integer(line, "stale_ns", tracked->stale_ns);
    if (tracked->last_stale_ns != 0)
        object_set_integer(line, "last_stale_ns", tracked->last_stale_ns);
    object_set_text(line, "sluid", tracked->sluid);
    if (tracked->ended_unseen)
        json_object_set_new(line, "ended_unseen", json_true());
    if (tracked->recorded != NULL) {
        json_t *recorded = object_new();
        save_fields(tracked->recorded, recorded);
        json_object_set_new(line, "recorded", recorded);
        json_object_set_new(line, "left_behind", json_boolean(tracked->done));
    }
    if (tracked->is_redated)
        json_object_set_new(line, "redated", json_true());
    if (tracked_has_ended(tracked)) {
        object_set_integer(line, "end_seen_ns", tracked->end_seen_ns);
        json_object_set_new(line, "final", json_boolean(tracked->figures_are_final));
    }
    save_fields(&tracked->run, line);
    append_line(content, line);
}

int checkpoint_save(const struct directory *spool, const char *path,
                    const struct checkpoint *checkpoint, const struct tracked_runs *jobs)
{
    struct text content = {0};
    json_t *heading = object_new();
    object_set_integer(heading, "version", CHECKPOINT_VERSION);
    object_set_text(heading, "host", checkpoint->host);
    object_set_text(heading, "cluster", checkpoint->cluster);
    object_set_text(heading, "boot_id", checkpoint->boot_id);
    object_set_integer(heading, "time_ns", checkpoint->time_ns);
    append_line(&content, heading);

    const struct tracked_run *job = NULL;
    TAILQ_FOREACH (job, jobs, link) {
        for (const struct tracked_run *tracked = job; tracked != NULL && tracked_is_kept(job);
             tracked = tracked_next(tracked)) {
            if (tracked_is_kept(tracked))
                append_run(&content, tracked);
        }
    }
    int status = directory_replace(spool, path, &content);
    text_free(&content);
    return status;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    free(checkpoint->host);
    free(checkpoint->cluster);
    free(checkpoint->boot_id);
    *checkpoint = (struct checkpoint){0};
}
