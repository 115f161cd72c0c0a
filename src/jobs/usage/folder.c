#include "jobs/usage/folder.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

/* A read is small enough to be scanned from the processor's cache. */
enum { LONGEST_LINE = 1 << 20, READ_SIZE = 128 << 10 };

struct reading {
    struct warnings *warnings;
    struct ledger_entry **last;
    uint32_t ledger;
    const char *path;
    size_t line_number;
    char *buffer;
    struct scanner *scanner;
    struct text error;
};

static void name_damage(struct reading *reading, const char *cause)
{
    warnings_add(reading->warnings, WARNING_DAMAGED, "%s:%zu: skipped: %s", reading->path,
                 reading->line_number, cause);
}

static void read_lines(struct reading *reading, const char *line, const char *limit)
{
    for (; line < limit; reading->line_number++) {
        struct ledger_entry *entry = NULL;
        line = entry_read(reading->scanner, line, limit, &entry, &reading->error);
        if (entry != NULL) {
            entry->ledger = reading->ledger;
            entry->next = NULL;
            *reading->last = entry;
            reading->last = &entry->next;
        } else if (reading->error.length > 0) {
            name_damage(reading, text_string(&reading->error));
            text_truncate(&reading->error, 0);
        }
    }
}

static int read_contents(struct reading *reading, int fd)
{
    char *buffer = reading->buffer;
    size_t held = 0; /* the start of a line */
    bool is_too_long = false;
    reading->line_number = 1;
    for (;;) {
        ssize_t length = read(fd, buffer + held, READ_SIZE);
        if (length < 0)
            return -errno;
        char *fresh = buffer + held;
        char *end = fresh + length;
        if (length == 0 && held > 0)
            *end++ = '\n';
        char *line = buffer;
        char *first_end = memchr(fresh, '\n', (size_t)(end - fresh));
        if (!is_too_long && (first_end != NULL ? first_end : end) - buffer > LONGEST_LINE) {
            name_damage(reading, "it is longer than 1 MiB");
            is_too_long = true;
        }
        if (first_end != NULL) {
            char *limit = (char *)memrchr(fresh, '\n', (size_t)(end - fresh)) + 1;
            reading->line_number += is_too_long;
            read_lines(reading, is_too_long ? first_end + 1 : buffer, limit);
            is_too_long = false;
            line = limit;
        }
        if (length == 0)
            return 0;
        held = is_too_long ? 0 : (size_t)(end - line);
        memmove(buffer, line, held);
    }
}

static void name_unreadable(struct reading *reading, const char *path, const char *cause)
{
    warnings_add(reading->warnings, WARNING_UNREADABLE, "cannot read %s: %s", path, cause);
}

static void read_file(struct reading *reading, int folder_fd, const char *name)
{
    /* Without O_NONBLOCK, a FIFO would hold this up for ever. */
    int fd = openat(folder_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    int error = fd < 0 || fstat(fd, &status) != 0 ? -errno : 0;
    if (fd >= 0 && error == 0) {
        if (S_ISREG(status.st_mode))
            error = read_contents(reading, fd);
        else
            name_unreadable(reading, reading->path, "it is not a plain file");
    }
    if (error != 0)
        name_unreadable(reading, reading->path, strerror(-error));
    if (fd >= 0)
        close(fd);
}

static bool is_compressed(const char *name)
{
    static const char *const suffixes[] = {".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (scan_ends_with(name, suffixes[i]))
            return true;
    }
    return false;
}

static int holds_records(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strstr(entry->d_name, LEDGER_SUFFIX) != NULL;
}

static void read_folder(struct reading *reading, const char *folder)
{
    struct dirent **files = NULL;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int count = fd >= 0 ? scandirat(fd, ".", &files, holds_records, alphasort) : -1;
    if (count < 0 && errno != ENOENT)
        name_unreadable(reading, folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = alloc_format("%s/%s", folder, files[i]->d_name);
        reading->path = path;
        if (scan_ends_with(path, LEDGER_SUFFIX))
            read_file(reading, fd, files[i]->d_name);
        else if (is_compressed(path))
            name_unreadable(reading, path, "it is compressed");
        free(path);
        free(files[i]);
    }
    free(files);
    if (fd >= 0)
        close(fd);
}

void folder_read(const struct name_list *ledgers, struct day_entries *entries)
{
    struct reading reading = {&entries->warnings, &entries->first};
    reading.buffer = alloc_zeroed(LONGEST_LINE + READ_SIZE + SCANNER_PADDING, 1);
    reading.scanner = entry_new_scanner();
    for (; reading.ledger < ledgers->count; reading.ledger++) {
        char *folder = ledger_day_folder(ledgers->names[reading.ledger], entries->day);
        read_folder(&reading, folder);
        free(folder);
    }
    free(reading.scanner);
    free(reading.buffer);
    text_free(&reading.error);
}
