#include "jobs/ledger/receipt.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/book.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define RECEIPTS "receipts"

struct receipt receipt_read(const struct shelf *spool, const char *book, const char *central)
{
    struct receipt empty = {.central = central != NULL ? text_hash(central) : 0};
    char *path = book_state_path(RECEIPTS, book);
    struct text content = {0};
    file_read_at(spool->fd, path, 256, &content);
    free(path);

    uint64_t numbers[5] = {0};
    int64_t size = shelf_size(spool, book);
    const char *at = text_string(&content);
    bool valid = size >= 0 && scan_literal(&at, "1");
    for (size_t i = 0; i < COUNT_OF(numbers) && valid; i++) {
        valid = scan_literal(&at, " ") && scan_number(&at, &numbers[i]) &&
                (i < 2 || numbers[i] <= (uint64_t)size);
    }
    valid = valid && *at == '\n' && numbers[0] == empty.central;
    text_free(&content);
    if (!valid)
        return empty;
    return (struct receipt){numbers[0], numbers[1], (int64_t)numbers[2], (int64_t)numbers[3],
                            (int64_t)numbers[4]};
}

int receipt_write(const struct shelf *spool, const char *book, const struct receipt *receipt)
{
    char *path = book_state_path(RECEIPTS, book);
    struct text content = {0};
    text_append_format(&content, "1 %" PRIu64 " %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
                       receipt->central, receipt->mount, receipt->delivered, receipt->archived,
                       receipt->pruned);
    int status = shelf_replace(spool, path, &content);
    text_free(&content);
    free(path);
    return status;
}

int receipt_remove(const struct shelf *spool, const char *book)
{
    char *path = book_state_path(RECEIPTS, book);
    int status = unlinkat(spool->fd, path, 0) == 0 ? shelf_sync_name(spool, path) : -errno;
    free(path);
    return status == -ENOENT ? 0 : status;
}
