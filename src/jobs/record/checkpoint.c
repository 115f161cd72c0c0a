/* JSON Lines: a heading, then each job, followed by its steps. */
#include "jobs/record/checkpoint.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/cli/command.h"
#include "jobs/output/writer.h"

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

/* `job` is that of the lines before, and null after damage: its steps are then of no use. */
static bool load_unit(const json_t *line, struct units *jobs, struct unit **job)
{
    bool is_step = json_is_true(json_object_get(line, "is_step"));
    if (is_step && *job == NULL)
        return false;
    struct unit *unit = unit_append(jobs, is_step ? *job : NULL);
    facts_load(&unit->facts, line);
    if (unit->facts.numbers[FACT_END] >= LATEST_NS)
        unit->facts.numbers[FACT_END] = UNKNOWN;
    unit->record_id = copy_text(line, "record_id");
    unit->seen_ns = time_of(line, "seen_ns");
    unit->end_seen_ns = unit->facts.numbers[FACT_END] != UNKNOWN ? time_of(line, "end_seen_ns") : 0;
    unit->occupied_ns = time_of(line, "occupied_ns");
    unit->stale_ns = time_of(line, "stale_ns");
    unit->figures_are_final = json_is_true(json_object_get(line, "final"));
    unit->is_redated = json_is_true(json_object_get(line, "redated"));
    if (unit->record_id == NULL || unit->facts.texts[FACT_ID] == NULL ||
        unit->facts.numbers[FACT_START] == UNKNOWN ||
        unit->facts.numbers[FACT_START] >= LATEST_NS) {
        unit_free(jobs, unit);
        *job = NULL;
        return false;
    }
    if (!is_step)
        *job = unit;
    return true;
}

static bool load_heading(const json_t *line, struct checkpoint *checkpoint)
{
    *checkpoint = (struct checkpoint){copy_text(line, "host"), copy_text(line, "cluster"),
                                      copy_text(line, "boot_id"), time_of(line, "time_ns")};
    return checkpoint->host != NULL;
}

int checkpoint_load(const struct directory *spool, const char *path, struct checkpoint *checkpoint,
                    struct units *jobs)
{
    struct text content = {0};
    int status = file_read_at(spool->fd, path, INT32_MAX, &content);
    struct unit *job = NULL;
    size_t number = 1;
    /* Not as a string: a damaged disk leaves NULs, and the jobs after them still count. */
    for (size_t at = 0, length = 0; status == 0 && at < content.length;
         at += length + 1, number++) {
        const char *newline = memchr(content.data + at, '\n', content.length - at);
        length = (newline != NULL ? (size_t)(newline - content.data) : content.length) - at;
        json_t *line = json_loadb(content.data + at, length, 0, NULL);
        if (number == 1 && number_of(line, "version") > CHECKPOINT_VERSION)
            status = -EPROTONOSUPPORT;
        else if (number == 1 ? !load_heading(line, checkpoint) : !load_unit(line, jobs, &job))
            command_message("%s/%s:%zu is damaged, and is passed over", spool->root, path, number);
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

static void append_unit(struct text *content, const struct unit *unit)
{
    json_t *line = object_new();
    object_set_text(line, "record_id", unit->record_id);
    json_object_set_new(line, "is_step", json_boolean(unit->job != NULL));
    object_set_integer(line, "seen_ns", unit->seen_ns);
    if (unit->occupied_ns != 0)
        object_set_integer(line, "occupied_ns", unit->occupied_ns);
    if (unit->stale_ns != 0)
        object_set_integer(line, "stale_ns", unit->stale_ns);
    if (unit->is_redated)
        json_object_set_new(line, "redated", json_true());
    if (unit_has_ended(unit)) {
        object_set_integer(line, "end_seen_ns", unit->end_seen_ns);
        json_object_set_new(line, "final", json_boolean(unit->figures_are_final));
    }
    facts_save(&unit->facts, line);
    append_line(content, line);
}

int checkpoint_save(const struct directory *spool, const char *path,
                    const struct checkpoint *checkpoint, const struct units *jobs)
{
    struct text content = {0};
    json_t *heading = object_new();
    object_set_integer(heading, "version", CHECKPOINT_VERSION);
    object_set_text(heading, "host", checkpoint->host);
    object_set_text(heading, "cluster", checkpoint->cluster);
    object_set_text(heading, "boot_id", checkpoint->boot_id);
    object_set_integer(heading, "time_ns", checkpoint->time_ns);
    append_line(&content, heading);

    const struct unit *job = NULL;
    TAILQ_FOREACH (job, jobs, link) {
        for (const struct unit *unit = job; unit != NULL && unit_is_kept(job);
             unit = unit_next(unit)) {
            if (unit_is_kept(unit))
                append_unit(&content, unit);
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
