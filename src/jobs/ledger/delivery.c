#include "jobs/ledger/delivery.h"

#include "jobs/command.h"
#include "jobs/ledger/archives.h"
#include "jobs/ledger/book.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"

#include <errno.h>
#include <unistd.h>

struct archive_run {
    struct round *round;
    struct receipt *receipt;
    size_t failures;
    size_t outlived;
};

/* One archive that cannot be copied holds up no other; many mean that none can. */
enum { MAX_FAILURES = 20 };

static bool deliver_archive_of(void *context, const struct line *line)
{
    struct archive_run *run = context;
    json_t *record = line_is_plainly_a_step(line) ? NULL : line_record(line);
    if (json_object_get(record, "archive") != NULL) {
        if (round_has_outlived(run->round, ledger_record_time(record, "end"),
                               run->round->config->keep_archives_ns))
            run->outlived++;
        else if (!archive_deliver(run->round, record))
            run->failures++;
    }
    json_decref(record);
    if (run->failures == 0)
        run->receipt->archived = line->end;
    return run->failures < MAX_FAILURES;
}

void deliver_archives(struct round *round, const char *book, int64_t size, struct receipt *receipt)
{
    struct archive_run run = {round, receipt};
    int64_t offset = receipt->archived;
    round_check(round, book_read(&round->spool, book, &offset, size, deliver_archive_of, &run),
                "read", &round->spool, book);
    if (run.outlived > 0)
        command_message("%s: archives that are already older than keep_archives are not "
                        "delivered: %zu",
                        book, run.outlived);
}

struct record_run {
    struct idset there;
    struct text lacking;
};

static bool gather_if_lacking(void *context, const struct line *line)
{
    struct record_run *run = context;
    if (idset_add(&run->there, line_hash(line)))
        text_append_bytes(&run->lacking, line->text, line->length);
    return true;
}

/* The central book itself says what it has, so a crash at any point cannot double or lose a line.
 */
static bool add_lacking(struct round *round, const char *book, int64_t *offset, int64_t size,
                        bool is_news)
{
    int fd = book_open(&round->central, book);
    if (!round_check(round, fd, "write", &round->central, book))
        return false;
    struct record_run run = {0};
    int64_t central_offset = 0;
    bool gathered =
        round_check(round, book_read_ids(&round->central, book, &central_offset, &run.there),
                    "read", &round->central, book) &&
        round_check(round, book_read(&round->spool, book, offset, size, gather_if_lacking, &run),
                    "read", &round->spool, book);
    int64_t status = book_finish(&round->central, book, fd, &run.lacking);
    /* News may be there already, from a sweep that was cut short before it came to the index. */
    int dropped = is_news || run.lacking.length > 0 ? day_index_drop(&round->central, book) : 0;
    idset_free(&run.there);
    text_free(&run.lacking);
    return round_check(round, status < 0 ? status : dropped, "write", &round->central, book) &&
           gathered;
}

void deliver_records(struct round *round, const char *book, int64_t size, struct receipt *receipt)
{
    int64_t offset = receipt->delivered;
    if (add_lacking(round, book, &offset, size, true))
        receipt->delivered = offset;
}

bool deliver_again(struct round *round, const char *book, int64_t size)
{
    int64_t offset = 0;
    return add_lacking(round, book, &offset, size, false) && offset == size;
}
