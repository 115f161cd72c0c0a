/* A day file of the ledger; then a part that stands for a day's index, a receipt and a sweep's
 * state.
 */
#include "fuzz.h"

#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/sieve.h"
#include "jobs/usage/entry.h"
#include "jobs/usage/scanner.h"

#define FOLDER "1970/01/01"
#define BOOK FOLDER "/n1" LEDGER_SUFFIX

enum { MAX_SEARCHES = 4, MAX_FIELDS = 128 };

struct reading {
    struct ledger_entry *entry;
    struct text error;
};

/* A space after it sends the same line to jansson. */
static struct reading read_line(struct scanner *scanner, const struct text *line, bool by_jansson)
{
    const char *ending = by_jansson ? " \n" : "\n";
    size_t whole = line->length + strlen(ending);
    char *padded = alloc_zeroed(whole + SCANNER_PADDING, 1);
    stpcpy(mempcpy(padded, line->data, line->length), ending);
    struct value values[MAX_FIELDS];
    REQUIRE(!by_jansson || scanner_read(scanner, padded, values) == NULL);
    struct reading reading = {0};
    const char *end = padded + whole;
    REQUIRE(entry_read(scanner, padded, end, &reading.entry, &reading.error) == end);
    REQUIRE(reading.entry == NULL || reading.error.length == 0);
    free(padded);
    return reading;
}

static void check_entry(const struct ledger_entry *entry)
{
    for (size_t i = 0; i < NUMBER_COUNT; i++)
        REQUIRE(entry->numbers[i] >= UNKNOWN);
    REQUIRE(entry->numbers[NUMBER_START] >= 0);
    REQUIRE(entry->numbers[NUMBER_END] >= entry->numbers[NUMBER_START]);
    REQUIRE(entry->texts[entry->is_mark ? TEXT_MARK : TEXT_JOB] != NULL);
    REQUIRE(entry->is_mark || entry->texts[TEXT_RECORD_ID] != NULL);
}

static void compare_with_jansson(struct scanner *scanner, const struct text *line,
                                 const struct reading *scanned)
{
    struct reading parsed = read_line(scanner, line, true);
    REQUIRE((parsed.entry == NULL) == (scanned->entry == NULL));
    /* jansson's own words, in brackets, can quote the space. */
    const char *error = text_string(&parsed.error);
    REQUIRE(strncmp(error, text_string(&scanned->error), strcspn(error, "(") + 1) == 0);
    for (size_t i = 0; parsed.entry != NULL && i < NUMBER_COUNT; i++)
        REQUIRE(parsed.entry->numbers[i] == scanned->entry->numbers[i]);
    for (size_t i = 0; parsed.entry != NULL && i < TEXT_COUNT; i++)
        REQUIRE(same_string(parsed.entry->texts[i], scanned->entry->texts[i]));
    free(parsed.entry);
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
    char *id;
    json_t *record;
    bool is_usual;
};

/* Returns how many of the jobs that usage counts it has kept. */
static size_t check_lines(const struct text *day_file, struct job_line jobs[MAX_SEARCHES])
{
    size_t count = 0;
    struct scanner *scanner = entry_new_scanner();
    for (struct input rest = {day_file->data, day_file->length}; rest.length > 0;) {
        bool is_whole = memchr(rest.bytes, '\n', rest.length) != NULL;
        struct text line = input_line(&rest);
        struct reading reading = read_line(scanner, &line, false);
        const struct ledger_entry *entry = reading.entry;
        if (entry != NULL)
            check_entry(entry);
        compare_with_jansson(scanner, &line, &reading);
        if (entry != NULL && !entry->is_mark && is_whole && count < MAX_SEARCHES)
            jobs[count++] = (struct job_line){alloc_string(entry->texts[TEXT_JOB]),
                                              json_loads(line.data, 0, NULL), is_usual(&line)};
        free(reading.entry);
        text_free(&reading.error);
        text_free(&line);
    }
    free(scanner);
    return count;
}

static bool is_found(const struct directory *tree, const struct job_line *job)
{
    json_t *records = alloc_checked(json_array());
    bool found = false;
    sieve_jobs(tree, 0, job->id, records);
    for (size_t i = 0; i < json_array_size(records); i++)
        found = found || json_equal(json_array_get(records, i), job->record);
    json_decref(records);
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
        free(jobs[i].id);
        json_decref(jobs[i].record);
    }
    REQUIRE(day_index_drop(tree, BOOK) == 0);
}

static void check_state(const struct directory *tree, const struct text *content)
{
    scratch_append(FOLDER "/jobs.index", content);
    struct name_list day_files = {0};
    day_index_find(tree, 0, "7", &day_files);
    for (size_t i = 0; i < day_files.count; i++)
        REQUIRE(strncmp(day_files.names[i], FOLDER "/", sizeof FOLDER) == 0);
    directory_free_list(&day_files);

    scratch_append("state/receipts/1970-01-01-n1" LEDGER_SUFFIX, content);
    struct delivery_offsets offsets = delivery_offsets_read(tree, BOOK, NULL);
    REQUIRE(offsets.delivered >= 0 && offsets.delivered <= directory_size(tree, BOOK));
    struct backlog backlog;
    REQUIRE(backlog_count(tree, NULL, &backlog) == 0);

    scratch_append("state/sweep", content);
    struct delivery_status delivery = delivery_status_read(tree);
    REQUIRE(delivery.began_ns >= 0 && delivery.ended_ns >= 0 &&
            strchr(delivery.error, '\n') == NULL);
}

/* The last line is completed or cut off, and no other is touched. */
static void check_mending(const struct directory *tree, const struct text *day_file)
{
    const char *newline = memrchr(day_file->data, '\n', day_file->length);
    int64_t size = day_file_finish(tree, BOOK, day_file_open(tree, BOOK), &(struct text){0});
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
    scratch_append(BOOK, &day_file);
    check_searches(&tree, jobs, count);
    if (state.length > 0)
        check_state(&tree, &state);
    check_mending(&tree, &day_file);
    directory_close(&tree);
    text_free(&day_file);
    text_free(&state);
}
