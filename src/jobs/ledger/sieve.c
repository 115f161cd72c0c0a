#include "jobs/ledger/sieve.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/cli/command.h"
#include "jobs/ledger/day_file.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Longer than any line that is not damaged. */
enum { BLOCK_BYTES = 128 * 1024 };

struct sifting {
    const struct directory *tree;
    const char *day_file;
    const char *typed;
    bool steps;   /* or else the job's own records */
    char *needle; /* a quote, and as much of the id as every spelling starts with */
    int64_t block_offset;
    json_t *records;
};

bool sieve_is_named(const char *id, const char *typed)
{
    if (id == NULL)
        return false;
    char *name = ledger_name(id);
    char *typed_name = ledger_name(typed);
    const char *rest = name;
    bool named = scan_literal(&rest, typed_name) && (*rest == '\0' || *rest == '.');
    free(name);
    free(typed_name);
    return named;
}

static bool follows_id_field(const char *block, const char *value)
{
    while (value > block && (value[-1] == ' ' || value[-1] == ':'))
        value--;
    size_t room = (size_t)(value - block);
    return (room >= 5 && memcmp(value - 5, "\"job\"", 5) == 0) ||
           (room >= 7 && memcmp(value - 7, "\"array\"", 7) == 0);
}

/* A search passes over a day file more than once. */
static bool is_news(const struct ledger_line *line)
{
    static struct idset named;
    char *text = alloc_format("%.*s", (int)line->length, line->text);
    bool news = idset_add(&named, idset_hash(text));
    free(text);
    return news;
}

static void take_line(const struct sifting *sifting, const char *block,
                      const struct ledger_line *line)
{
    json_t *record = ledger_line_parse(line);
    int64_t start_ns = ledger_record_time(record, "start");
    const char *job = json_string_value(json_object_get(record, "job"));
    const char *error = NULL;
    if (job == NULL || start_ns < 0 || ledger_record_time(record, "end") < start_ns)
        error = "is damaged";
    else if (json_integer_value(json_object_get(record, "version")) > LEDGER_VERSION)
        error = "is of a later format";
    else if (sieve_is_named(job, sifting->typed) ||
             sieve_is_named(json_string_value(json_object_get(record, "array")), sifting->typed))
        json_array_append(sifting->records, record);
    if (error != NULL && is_news(line))
        command_message("%s/%s: the line at byte %" PRId64 " %s, and is left out",
                        sifting->tree->root, sifting->day_file,
                        sifting->block_offset + (line->text - block), error);
    json_decref(record);
}

/* The block ends with a newline. */
static void sift_block(const struct sifting *sifting, const char *block, size_t length)
{
    const char *end = block + length;
    size_t needle_length = strlen(sifting->needle);
    for (const char *at = block;
         (at = memmem(at, (size_t)(end - at), sifting->needle, needle_length)) != NULL;) {
        if (isalnum((uint8_t)at[needle_length]) || !follows_id_field(block, at)) {
            at += needle_length;
            continue;
        }
        const char *before = memrchr(block, '\n', (size_t)(at - block));
        const char *start = before != NULL ? before + 1 : block;
        at = (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
        struct ledger_line line = {start, (size_t)(at - start)};
        if (sifting->steps ? !ledger_line_is_job(&line) : !ledger_line_is_step(&line))
            take_line(sifting, block, &line);
    }
}

static int sift_file(struct sifting *sifting, int fd)
{
    char block[BLOCK_BYTES];
    for (;;) {
        ssize_t got = pread(fd, block, sizeof block, sifting->block_offset);
        if (got < 0)
            return -errno;
        const char *last = memrchr(block, '\n', (size_t)got);
        size_t whole = last != NULL ? (size_t)(last + 1 - block) : 0;
        sift_block(sifting, block, whole);
        if ((size_t)got < sizeof block)
            return 0;
        sifting->block_offset += whole > 0 ? (int64_t)whole : got;
    }
}

static void sift_book(const struct directory *tree, const char *day_file, const char *typed,
                      bool steps, json_t *records)
{
    int stem = 0;
    while (isascii(typed[stem]) && isalnum(typed[stem]))
        stem++;
    struct sifting sifting = {tree, day_file, typed, steps, alloc_format("\"%.*s", stem, typed),
                              0,    records};
    int fd = openat(tree->fd, day_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int status = fd < 0 ? -errno : sift_file(&sifting, fd);
    if (status < 0 && status != -ENOENT)
        command_message("cannot read %s/%s: %s", tree->root, day_file, strerror(-status));
    if (fd >= 0)
        close(fd);
    free(sifting.needle);
}

void sieve_steps(const struct directory *tree, const char *day_file, const char *typed,
                 json_t *records)
{
    sift_book(tree, day_file, typed, true, records);
}

void sieve_jobs(const struct directory *tree, int32_t day, const char *typed, json_t *records)
{
    char *name = ledger_name(typed);
    char *folder = ledger_day_folder(NULL, day);
    struct name_list day_files = {0};
    if (!day_index_find(tree, day, name, &day_files)) {
        int status = directory_list(tree, folder, "", LEDGER_SUFFIX, &day_files);
        if (status < 0)
            command_message("cannot read %s/%s: %s", tree->root, folder, strerror(-status));
    }
    for (size_t i = 0; i < day_files.count; i++)
        sift_book(tree, day_files.names[i], typed, false, records);
    directory_free_list(&day_files);
    free(folder);
    free(name);
}
