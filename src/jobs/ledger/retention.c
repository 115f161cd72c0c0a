#include "jobs/ledger/retention.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/archives.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/delivery.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/written.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

/* A file for each host, named as its books are: what ended before this time has been removed. */
#define EXPIRED "state/expired"

enum { DATE_FOLDERS = 3 };

struct pruning {
    struct round *round;
    int64_t keep_ns;
};

static bool prune_if_due(void *context, const struct line *line)
{
    const struct pruning *pruning = context;
    struct round *round = pruning->round;
    json_t *record = line_record(line);
    int64_t end_ns = ledger_record_time(record, "end");
    bool done = round_has_outlived(round, end_ns, pruning->keep_ns) &&
                (round_has_outlived(round, end_ns, round->config->keep_archives_ns) ||
                 archive_deliver(round, record)) &&
                archive_remove(round, &round->spool, record);
    json_decref(record);
    return done;
}

void retention_prune(struct round *round, const char *book, int64_t size, struct receipt *receipt)
{
    struct pruning pruning = {round, round->config->keep_archives_ns};
    /* Copies of what is delivered give way to what is not. */
    if (round->config->central != NULL)
        pruning.keep_ns = shelf_is_nearly_full(&round->spool) ? 0 : round->config->keep_local_ns;
    if (pruning.keep_ns != KEEP_FOR_EVER && receipt->pruned < size) {
        int status = book_read(&round->spool, book, &receipt->pruned, size, prune_if_due, &pruning);
        round_check(round, status, "read", &round->spool, book);
    }
}

bool retention_drop_book(struct round *round, const char *book, int64_t size)
{
    const struct shelf *spool = &round->spool;
    if (!deliver_again(round, book, size))
        return false;
    int lock = shelf_lock(spool, BOOKS_LOCK, BOOKS_PATIENCE_NS);
    if (!round_check(round, lock, "lock", spool, BOOKS_LOCK))
        return false;
    bool dropped =
        shelf_size(spool, book) == size &&
        round_check(round, written_keep(spool, book), "keep the ids of", spool, book) &&
        round_check(round, receipt_remove(spool, book), "remove the receipt of", spool, book) &&
        round_check(round, unlinkat(spool->fd, book, 0) == 0 ? 0 : -errno, "remove", spool, book);
    /* The recorder makes folders for archives without the lock, but only under recent days. */
    char *yesterday = ledger_day_folder(NULL, ledger_day_of(round->now_ns) - 1);
    if (dropped && strcmp(book, yesterday) < 0) {
        day_index_drop(spool, book);
        shelf_tidy(spool, book, DATE_FOLDERS);
    }
    free(yesterday);
    close(lock);
    return dropped;
}

static void write_time(struct round *round, const char *path, int64_t time_ns)
{
    struct text content = {0};
    text_append_format(&content, "%" PRId64 "\n", time_ns);
    round_check(round, shelf_replace(&round->spool, path, &content), "write", &round->spool, path);
    text_free(&content);
}

static int64_t read_time(const struct round *round, const char *path)
{
    struct text content = {0};
    file_read_at(round->spool.fd, path, 32, &content);
    const char *at = text_string(&content);
    uint64_t time_ns = 0;
    bool valid = scan_number(&at, &time_ns) && time_ns <= INT64_MAX;
    text_free(&content);
    return valid ? (int64_t)time_ns : 0;
}

void retention_adopt(struct round *round, const char *book)
{
    char *path = alloc_format(EXPIRED "%s", strrchr(book, '/'));
    /* Under a shorter keep_archives, what is delivered now would have been held back. */
    int64_t keep_ns = round->config->keep_archives_ns;
    if (shelf_size(&round->spool, path) < 0 ||
        read_time(round, path) > MAX(round->now_ns - keep_ns, 0))
        write_time(round, path, 0);
    free(path);
}

struct expiry {
    struct round *round;
    int64_t from_ns;
    int64_t until_ns;
    bool failed;
};

static bool expire_if_due(void *context, const struct line *line)
{
    struct expiry *expiry = context;
    json_t *record = line_is_plainly_a_step(line) ? NULL : line_record(line);
    int64_t end_ns = ledger_record_time(record, "end");
    if (end_ns >= expiry->from_ns && end_ns <= expiry->until_ns)
        expiry->failed = !archive_remove(expiry->round, &expiry->round->central, record);
    json_decref(record);
    return !expiry->failed;
}

static int32_t first_central_day(struct round *round, int32_t otherwise)
{
    int32_t *days = NULL;
    int count = ledger_days(round->central.root, &days);
    int32_t first = count > 0 ? days[0] : otherwise;
    free(days);
    return round_check(round, count, "read", &round->central, "") ? first : -1;
}

static void expire_host(struct round *round, const char *path)
{
    struct expiry expiry = {round, read_time(round, path),
                            round->now_ns - round->config->keep_archives_ns};
    int32_t last_day = ledger_day_of(expiry.until_ns);
    int32_t day =
        expiry.from_ns > 0 ? ledger_day_of(expiry.from_ns) : first_central_day(round, last_day);
    for (expiry.failed = day < 0; day <= last_day && !expiry.failed; day++) {
        char *folder = ledger_day_folder(NULL, day);
        char *book = alloc_format("%s%s", folder, strrchr(path, '/'));
        int64_t offset = 0;
        int status = book_read(&round->central, book, &offset, INT64_MAX, expire_if_due, &expiry);
        if (!round_check(round, status == -ENOENT ? 0 : status, "read", &round->central, book))
            expiry.failed = true;
        free(book);
        free(folder);
    }
    if (!expiry.failed && expiry.until_ns > expiry.from_ns)
        write_time(round, path, expiry.until_ns);
}

void retention_expire_central(struct round *round)
{
    if (round->config->keep_archives_ns >= round->now_ns)
        return;
    struct name_list paths = {0};
    round_check(round, shelf_list(&round->spool, EXPIRED, "", LEDGER_SUFFIX, &paths), "read",
                &round->spool, EXPIRED);
    for (size_t i = 0; i < paths.count; i++)
        expire_host(round, paths.names[i]);
    shelf_free_list(&paths);
}
