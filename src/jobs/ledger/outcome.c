#include "jobs/ledger/outcome.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/book.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/receipt.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define OUTCOME "state/sweep"

enum { OUTCOME_BYTES = 1024 };

struct outcome outcome_read(const struct shelf *spool)
{
    struct outcome outcome = {0};
    int64_t *const times[] = {&outcome.began_ns, &outcome.ended_ns, &outcome.succeeded_ns};
    struct text content = {0};
    file_read_at(spool->fd, OUTCOME, OUTCOME_BYTES, &content);
    const char *at = text_string(&content);
    uint64_t time_ns = 0;
    for (size_t i = 0; i < COUNT_OF(times) && scan_number(&at, &time_ns); i++) {
        *times[i] = (int64_t)MIN(time_ns, INT64_MAX);
        scan_literal(&at, " ");
    }
    snprintf(outcome.fault, sizeof outcome.fault, "%.*s", (int)strcspn(at, "\n"), at);
    text_free(&content);
    return outcome;
}

void outcome_write(const struct shelf *spool, const struct outcome *outcome)
{
    int fd = shelf_create(spool, OUTCOME, O_WRONLY);
    if (fd < 0)
        return;
    struct text content = {0};
    text_append_format(&content, "%019" PRId64 " %019" PRId64 " %019" PRId64 " %s",
                       outcome->began_ns, outcome->ended_ns, outcome->succeeded_ns, outcome->fault);
    while (content.length < OUTCOME_BYTES)
        text_append(&content, "\n");
    file_write_all(fd, &content);
    text_free(&content);
    close(fd);
}

struct counting {
    struct backlog *backlog;
    struct receipt receipt;
};

static bool count_line(void *context, const struct line *line)
{
    struct counting *counting = context;
    struct backlog *backlog = counting->backlog;
    json_t *record = line_record(line);
    bool record_waits = line->end > counting->receipt.delivered;
    bool archive_waits =
        line->end > counting->receipt.archived && json_object_get(record, "archive") != NULL;
    backlog->records += record_waits;
    backlog->archives += archive_waits;
    int64_t end_ns = ledger_record_time(record, "end");
    if ((record_waits || archive_waits) && end_ns >= 0)
        backlog->oldest_end_ns = MIN(backlog->oldest_end_ns, end_ns);
    json_decref(record);
    return true;
}

int backlog_count(const struct shelf *spool, const char *central, struct backlog *backlog)
{
    *backlog = (struct backlog){.oldest_end_ns = INT64_MAX};
    struct name_list books = {0};
    int status = book_list(spool, &books);
    for (size_t i = 0; i < books.count && status == 0; i++) {
        struct counting counting = {backlog, receipt_read(spool, books.names[i], central)};
        int64_t offset = MIN(counting.receipt.delivered, counting.receipt.archived);
        status = book_read(spool, books.names[i], &offset, INT64_MAX, count_line, &counting);
        if (status == -ENOENT)
            status = 0;
    }
    shelf_free_list(&books);
    return status;
}
