/* A day file of the ledger; then a part that stands for a day's index and a sweep's state. */
#include "fuzz.h"

#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/ledger/scanner.h"

#define FOLDER "1970/01/01"
#define DAY_FILE FOLDER "/n1" LEDGER_SUFFIX

enum { MAX_SEARCHES = 4 };

struct reading {
    struct run *run;
    struct text error;
};

/* A space after it sends the same line to jansson. */
static struct reading read_line(struct ledger_reader *reader, const struct text *line,
                                bool by_jansson)
{
    const char *ending = by_jansson ? " \n" : "\n";
    size_t whole = line->length + strlen(ending);
    char *padded = alloc_zeroed(whole + SCANNER_PADDING, 1);
    stpcpy(mempcpy(padded, line->data, line->length), ending);
    struct reading reading = {0};
    const char *end = padded + whole;
    REQUIRE(ledger_read_line(reader, padded, end, &reading.run, &reading.error) == end);
    REQUIRE(reading.run == NULL || reading.error.length == 0);
    free(padded);
    return reading;
}

static bool are_equal(const struct run *one, const struct run *other)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (field_is_text(field) ? !same_string(run_text(one, field), run_text(other, field))
                                 : run_number(one, field) != run_number(other, field))
            return false;
    }
    return true;
}

static void check_run(const struct run *run)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        REQUIRE(field_is_text(field) || run_number(run, field) >= UNKNOWN);
    REQUIRE(run_start(run) >= 0 && run_number(run, FIELD_END) >= run_start(run));
    REQUIRE(run_has(run, run->type == RUN_MARK ? FIELD_MARK : FIELD_JOB));
}

static void compare_with_jansson(struct ledger_reader *reader, const struct text *line,
                                 const struct reading *scanned)
{
    struct reading parsed = read_line(reader, line, true);
    REQUIRE((parsed.run == NULL) == (scanned->run == NULL));
    /* jansson's own words, in brackets, can quote the space. */
    const char *error = text_string(&parsed.error);
    REQUIRE(strncmp(error, text_string(&scanned->error), strcspn(error, "(") + 1) == 0);
    REQUIRE(parsed.run == NULL || are_equal(parsed.run, scanned->run));
    run_free(parsed.run);
    text_free(&parsed.error);
}

/* As the recorder writes them. */
static bool is_usual(const struct text *line)
{
    json_t *record = json_loads(line->data, 0, NULL);
    char *written = json_dumps(record, JSON_COMPACT | JSON_PRESERVE_ORDER);
    bool usual = same_string(written, line->data) && strchr(line->data + 1, '{') == NULL &&
                 strchr(line->data, '\\') == NULL;
    free(written);
    json_decref(record);
    return usual;
}

struct job_line {
    struct run *run;
    bool is_usual;
};

/* Returns how many of the jobs that usage counts it has kept. */
static size_t check_lines(const struct text *day_file, struct job_line jobs[MAX_SEARCHES])
{
    size_t count = 0;
    struct warnings warnings = {0};
    struct ledger_reader *reader =
        ledger_reader_new((struct record_filter){OF_JOB | OF_MARK}, &warnings);
    for (struct input rest = {day_file->data, day_file->length}; rest.length > 0;) {
        bool is_whole = memchr(rest.bytes, '\n', rest.length) != NULL;
        struct text line = input_line(&rest);
        struct reading reading = read_line(reader, &line, false);
        if (reading.run != NULL)
            check_run(reading.run);
        compare_with_jansson(reader, &line, &reading);
        if (reading.run != NULL && reading.run->type == RUN_JOB && is_whole && count < MAX_SEARCHES)
            jobs[count++] = (struct job_line){reading.run, is_usual(&line)};
        else
            run_free(reading.run);
        text_free(&reading.error);
        text_free(&line);
    }
    ledger_reader_free(reader);
    return count;
}

/* By the day's index if there is one, as a search would. */
static bool is_found(const struct directory *tree, const struct job_line *job)
{
    const char *id = run_text(job->run, FIELD_JOB);
    struct warnings warnings = {0};
    struct ledger_reader *reader = ledger_reader_new((struct record_filter){OF_JOB, id}, &warnings);
    struct name_list files = {0};
    struct run_list runs = {0};
    if (!day_index_find(tree->root, 0, id, &files))
        ledger_read_day(reader, tree->root, 0, 0, &runs);
    for (size_t i = 0; i < files.count; i++)
        ledger_read_file(reader, files.names[i], 0, &runs);
    bool found = false;
    for (size_t i = 0; i < runs.count; i++)
        found = found || are_equal(runs.items[i], job->run);
    run_list_free(&runs);
    name_list_free(&files);
    ledger_reader_free(reader);
    warnings_free(&warnings);
    return found;
}

static void check_searches(const struct directory *tree, struct job_line *jobs, size_t count)
{
    bool found[MAX_SEARCHES];
    for (size_t i = 0; i < count; i++) {
        found[i] = is_found(tree, &jobs[i]);
        REQUIRE(found[i] || !jobs[i].is_usual);
    }
    day_index_make(tree, 0);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(is_found(tree, &jobs[i]) == found[i]);
        run_free(jobs[i].run);
    }
    REQUIRE(day_index_drop(tree, DAY_FILE) == 0);
}

static void check_state(const struct directory *tree, const struct text *content)
{
    scratch_append(FOLDER "/jobs.index", content);
    struct name_list day_files = {0};
    day_index_find(tree->root, 0, "7", &day_files);
    for (size_t i = 0; i < day_files.count; i++)
        REQUIRE(strncmp(day_files.names[i] + strlen(tree->root), "/" FOLDER "/",
                        sizeof FOLDER + 1) == 0);
    name_list_free(&day_files);

    scratch_append("state/receipts/1970-01-01-n1" LEDGER_SUFFIX, content);
    struct delivery_offsets offsets = delivery_offsets_read(tree, DAY_FILE, NULL);
    REQUIRE(offsets.delivered >= 0 && offsets.delivered <= directory_size(tree, DAY_FILE));
    struct backlog backlog;
    REQUIRE(backlog_count(tree, NULL, &backlog) == 0);

    scratch_append("state/sweep", content);
    struct delivery_status delivery = delivery_status_read(tree);
    REQUIRE(delivery.began_ns >= 0 && delivery.ended_ns >= 0 &&
            strchr(delivery.error, '\n') == NULL);
}

/* The last line is completed or cut off, and no other is touched. */
static void check_repair(const struct directory *tree, const struct text *day_file)
{
    const char *newline = memrchr(day_file->data, '\n', day_file->length);
    int64_t size =
        day_file_finish(tree, DAY_FILE, day_file_open(tree, DAY_FILE), &(struct text){0});
    REQUIRE(size == (newline != NULL ? newline + 1 - day_file->data : 0) ||
            size == (int64_t)day_file->length + 1);
}

TARGET(ledger)
{
    struct text day_file = input_part(&input);
    struct text state = input_part(&input);
    struct job_line jobs[MAX_SEARCHES];
    size_t count = check_lines(&day_file, jobs);

    struct directory tree;
    struct record_config config = {.dir_mode = 0755, .file_mode = 0644};
    REQUIRE(directory_open(&tree, scratch_folder(), &config) == 0);
    scratch_append(DAY_FILE, &day_file);
    check_searches(&tree, jobs, count);
    if (state.length > 0)
        check_state(&tree, &state);
    check_repair(&tree, &day_file);
    directory_close(&tree);
    text_free(&day_file);
    text_free(&state);
}
