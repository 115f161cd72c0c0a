/* A book of the ledger; then a part that stands for a day's index, a receipt and a sweep's state.
 */
#include "fuzz.h"

#include "jobs/ledger/book.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/outcome.h"
#include "jobs/ledger/receipt.h"
#include "jobs/ledger/sieve.h"
#include "jobs/usage/entry.h"
#include "jobs/usage/scanner.h"

#define FOLDER "1970/01/01"
#define BOOK FOLDER "/n1" LEDGER_SUFFIX

enum { MOST_SEARCHES = 4, MOST_FIELDS = 128 };

struct reading {
    struct ledger_entry *entry;
    struct text fault;
};

/* A space after it sends the same line to jansson. */
static struct reading read_line(struct scanner *scanner, const struct text *line, bool by_jansson)
{
    const char *ending = by_jansson ? " \n" : "\n";
    size_t whole = line->length + strlen(ending);
    char *padded = alloc_zeroed(whole + SCANNER_PADDING, 1);
    stpcpy(mempcpy(padded, line->data, line->length), ending);
    struct value values[MOST_FIELDS];
    REQUIRE(!by_jansson || scanner_read(scanner, padded, values) == NULL);
    struct reading reading = {0};
    const char *end = padded + whole;
    REQUIRE(entry_read(scanner, padded, end, &reading.entry, &reading.fault) == end);
    REQUIRE(reading.entry == NULL || reading.fault.length == 0);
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
    const char *fault = text_string(&parsed.fault);
    REQUIRE(strncmp(fault, text_string(&scanned->fault), strcspn(fault, "(") + 1) == 0);
    for (size_t i = 0; parsed.entry != NULL && i < NUMBER_COUNT; i++)
        REQUIRE(parsed.entry->numbers[i] == scanned->entry->numbers[i]);
    for (size_t i = 0; parsed.entry != NULL && i < TEXT_COUNT; i++)
        REQUIRE(same_string(parsed.entry->texts[i], scanned->entry->texts[i]));
    free(parsed.entry);
    text_free(&parsed.fault);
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
static size_t check_lines(const struct text *book, struct job_line jobs[MOST_SEARCHES])
{
    size_t count = 0;
    struct scanner *scanner = entry_new_scanner();
    for (struct input rest = {book->data, book->length}; rest.length > 0;) {
        bool is_whole = memchr(rest.bytes, '\n', rest.length) != NULL;
        struct text line = input_line(&rest);
        struct reading reading = read_line(scanner, &line, false);
        const struct ledger_entry *entry = reading.entry;
        if (entry != NULL)
            check_entry(entry);
        compare_with_jansson(scanner, &line, &reading);
        if (entry != NULL && !entry->is_mark && is_whole && count < MOST_SEARCHES)
            jobs[count++] = (struct job_line){alloc_string(entry->texts[TEXT_JOB]),
                                              json_loads(line.data, 0, NULL), is_usual(&line)};
        free(reading.entry);
        text_free(&reading.fault);
        text_free(&line);
    }
    free(scanner);
    return count;
}

static bool is_found(const struct shelf *tree, const struct job_line *job)
{
    json_t *records = alloc_checked(json_array());
    bool found = false;
    sieve_jobs(tree, 0, job->id, records);
    for (size_t i = 0; i < json_array_size(records); i++)
        found = found || json_equal(json_array_get(records, i), job->record);
    json_decref(records);
    return found;
}

static void check_searches(const struct shelf *tree, struct job_line *jobs, size_t count)
{
    bool found[MOST_SEARCHES];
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

static void check_state(const struct shelf *tree, const struct text *content)
{
    scratch_append(FOLDER "/jobs.index", content);
    struct name_list books = {0};
    day_index_find(tree, 0, "7", &books);
    for (size_t i = 0; i < books.count; i++)
        REQUIRE(strncmp(books.names[i], FOLDER "/", sizeof FOLDER) == 0);
    shelf_free_list(&books);

    scratch_append("state/receipts/1970-01-01-n1" LEDGER_SUFFIX, content);
    struct receipt receipt = receipt_read(tree, BOOK, NULL);
    REQUIRE(receipt.delivered >= 0 && receipt.delivered <= shelf_size(tree, BOOK));
    struct backlog backlog;
    REQUIRE(backlog_count(tree, NULL, &backlog) == 0);

    scratch_append("state/sweep", content);
    struct outcome outcome = outcome_read(tree);
    REQUIRE(outcome.began_ns >= 0 && outcome.ended_ns >= 0 && strchr(outcome.fault, '\n') == NULL);
}

/* The last line is completed or cut off, and no other is touched. */
static void check_mending(const struct shelf *tree, const struct text *book)
{
    const char *newline = memrchr(book->data, '\n', book->length);
    int64_t size = book_finish(tree, BOOK, book_open(tree, BOOK), &(struct text){0});
    REQUIRE(size == (newline != NULL ? newline + 1 - book->data : 0) ||
            size == (int64_t)book->length + 1);
}

TARGET(ledger)
{
    struct text book = input_part(&input);
    struct text state = input_part(&input);
    struct job_line jobs[MOST_SEARCHES];
    size_t count = check_lines(&book, jobs);

    struct shelf tree;
    struct record_config config = {.dir_mode = 0755, .file_mode = 0644};
    REQUIRE(shelf_open(&tree, scratch_folder(), &config) == 0);
    scratch_append(BOOK, &book);
    check_searches(&tree, jobs, count);
    if (state.length > 0)
        check_state(&tree, &state);
    check_mending(&tree, &book);
    shelf_close(&tree);
    text_free(&book);
    text_free(&state);
}
