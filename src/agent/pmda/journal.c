#include "agent/pmda/journal.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER "linux_cgroups ids 1 "

enum { MAX_FILE_BYTES = 256 * 1024 * 1024, SLACK_BYTES = 256 * 1024 };

/* Nothing is synced, as that could stall pmcd. A power cut may so undo the latest rewrites. */
enum { REBOOT_MARGIN = 1 << 18 };

/* It holds the names and accounts of jobs, which may be private. */
enum { JOURNAL_MODE = 0600 };

void journal_init(struct journal *journal, const char *folder, const char *spare_folder, int domain,
                  const char *boot_id)
{
    *journal = (struct journal){0};
    snprintf(journal->boot_id, sizeof journal->boot_id, "%s", boot_id);
    mkdir(folder, 0755);
    journal->copies[0] =
        (struct journal_copy){alloc_format("%s/%d.ids", folder, domain), -1, false};
    /* Agents with different folders of their own may share the spare one. */
    journal->copies[1] = (struct journal_copy){
        alloc_format("%s/%d-%08" PRIx32 ".ids", spare_folder, domain, (uint32_t)text_hash(folder)),
        -1, false};
}

void journal_chown(struct journal *journal, uid_t uid, gid_t gid)
{
    for (size_t i = 0; i < JOURNAL_COPIES; i++) {
        struct journal_copy *copy = &journal->copies[i];
        int fd = open(copy->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, JOURNAL_MODE);
        copy->is_new = fd >= 0;
        if (fd < 0)
            fd = open(copy->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            continue;
        /* A planted link must not give its maker the file that it points to. */
        struct stat file;
        if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 1 &&
            fchown(fd, uid, gid) != 0)
            log_message("cannot hand over %s: %s", copy->path, strerror(errno));
        close(fd);
    }
}

static void close_copy(struct journal_copy *copy)
{
    if (copy->fd >= 0)
        close(copy->fd);
    copy->fd = -1;
}

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < JOURNAL_COPIES; i++) {
        close_copy(&journal->copies[i]);
        free(journal->copies[i].path);
    }
    text_free(&journal->unwritten);
    text_free(&journal->unwritten_for_this_boot);
}

static bool parse_entry(const char *line, struct journal_entry *entry)
{
    uint64_t time_ns = 0;
    entry->kind = (enum entry_kind)line[0];
    if (entry->kind != ENTRY_LISTED && entry->kind != ENTRY_COUNTERS &&
        entry->kind != ENTRY_PAST_NAME && entry->kind != ENTRY_FINAL_VALUES &&
        entry->kind != ENTRY_OUTAGES)
        return false;
    line++;
    bool whole = scan_literal(&line, " ") && scan_number32(&line, &entry->serial) &&
                 scan_literal(&line, " ") && scan_number32(&line, &entry->id) &&
                 scan_literal(&line, " ") && scan_number(&line, &entry->key) &&
                 scan_literal(&line, " ") && scan_number(&line, &time_ns) &&
                 scan_literal(&line, " ");
    entry->time_ns = (int64_t)time_ns;
    entry->text = line;
    return whole && time_ns <= INT64_MAX && entry->id <= INT32_MAX;
}

/* Null at the end. A last line with no newline was cut short. */
static char *take_line(char **rest)
{
    char *line = strsep(rest, "\n");
    return *rest != NULL ? line : NULL;
}

static uint32_t parse_copy(const struct journal *journal, char *content, entry_handler *handler,
                           void *context)
{
    const char *header = take_line(&content);
    uint32_t ceiling = 0;
    if (header == NULL || !scan_literal(&header, HEADER) || !scan_number32(&header, &ceiling) ||
        ceiling > INT32_MAX || !scan_literal(&header, " "))
        return 0;

    bool this_boot = strcmp(header, journal->boot_id) == 0;
    for (const char *line = take_line(&content); line != NULL; line = take_line(&content)) {
        struct journal_entry entry;
        if (!parse_entry(line, &entry))
            continue;
        handler(context, &entry, this_boot);
        if (entry.id >= ceiling)
            ceiling = entry.id + 1;
    }
    return this_boot ? ceiling : ceiling + REBOOT_MARGIN;
}

uint32_t journal_read(const struct journal *journal, entry_handler *handler, void *context)
{
    uint32_t highest = 0;
    struct text content = {0};
    for (size_t i = 0; i < JOURNAL_COPIES; i++) {
        const char *path = journal->copies[i].path;
        int status = file_read(path, MAX_FILE_BYTES, &content);
        uint32_t ceiling = status == 0 ? parse_copy(journal, content.data, handler, context) : 0;
        if (ceiling == 0 && !file_has_vanished(status) && !journal->copies[i].is_new) {
            stats_add(STATS_ID_ERRORS, 1);
            log_message("%s: %s", path, status < 0 ? strerror(-status) : "the file is damaged");
        }
        highest = ceiling > highest ? ceiling : highest;
    }
    text_free(&content);
    return highest;
}

static void format_entry(struct text *line, const struct journal_entry *entry)
{
    const uint64_t numbers[] = {entry->serial, entry->id, entry->key, (uint64_t)entry->time_ns};

    text_append_bytes(line, &(char){(char)entry->kind}, 1);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        text_append(line, " ");
        text_append_number(line, numbers[i]);
    }
    text_append(line, " ");
    text_append(line, entry->text);
    text_append(line, "\n");
}

void journal_add(struct journal *journal, const struct journal_entry *entry)
{
    format_entry(&journal->unwritten, entry);
}

void journal_add_for_this_boot(struct journal *journal, const struct journal_entry *entry)
{
    format_entry(&journal->unwritten_for_this_boot, entry);
}

static void fail_copy(struct journal_copy *copy, int error)
{
    close_copy(copy);
    stats_add(STATS_ID_ERRORS, 1);
    if (!copy->failure_logged)
        log_message("cannot write %s: %s", copy->path, strerror(-error));
    copy->failure_logged = true;
}

static void append(struct journal_copy *copy, const struct text *lines)
{
    int status = copy->fd >= 0 ? file_write_all(copy->fd, lines) : 0;
    copy->appended_bytes += copy->fd >= 0 ? lines->length : 0;
    if (status < 0)
        fail_copy(copy, status);
}

void journal_flush(struct journal *journal)
{
    for (size_t i = 0; i < JOURNAL_COPIES; i++)
        append(&journal->copies[i], &journal->unwritten);
    append(&journal->copies[1], &journal->unwritten_for_this_boot);
    if (journal->copies[1].fd < 0)
        append(&journal->copies[0], &journal->unwritten_for_this_boot);
    text_free(&journal->unwritten);
    text_free(&journal->unwritten_for_this_boot);
}

void journal_restart(struct journal *journal, uint32_t id_ceiling)
{
    journal_flush(journal);
    text_append_format(&journal->unwritten, HEADER "%" PRIu32 " %s\n", id_ceiling,
                       journal->boot_id);
}

static bool replace_copy(struct journal_copy *copy, const struct text *content)
{
    /* O_EXCL follows no link that the folder's owner, who is not root, may have left. */
    char *draft = alloc_format("%s.new", copy->path);
    unlink(draft);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, JOURNAL_MODE);
    /*
     * In a folder that is not ours we can only write in place, with the other copy as a safeguard.
     */
    bool in_place = fd < 0 && errno == EACCES;
    if (in_place)
        fd = open(copy->path, O_WRONLY | O_TRUNC | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int status = fd >= 0 ? file_write_all(fd, content) : -errno;
    if (status == 0 && in_place)
        fchmod(fd, JOURNAL_MODE);
    if (status == 0 && !in_place && rename(draft, copy->path) != 0)
        status = -errno;
    close_copy(copy);
    copy->fd = fd;
    if (status < 0) {
        unlink(draft);
        fail_copy(copy, status);
    }
    free(draft);
    return status == 0;
}

static bool is_too_long(const struct journal *journal, size_t copy, size_t times)
{
    return journal->copies[copy].appended_bytes > times * (journal->rewritten_bytes + SLACK_BYTES);
}

static bool replace_copies(struct journal *journal, bool only_too_long)
{
    bool any = false;
    for (size_t i = 0; i < JOURNAL_COPIES; i++) {
        if (only_too_long && !is_too_long(journal, i, 1))
            continue;
        any = replace_copy(&journal->copies[i], &journal->unwritten) || any;
        journal->copies[i].appended_bytes = 0;
    }
    journal->rewritten_bytes = journal->unwritten.length;
    text_free(&journal->unwritten);
    return any;
}

bool journal_replace(struct journal *journal)
{
    return replace_copies(journal, false);
}

void journal_compact(struct journal *journal)
{
    replace_copies(journal, true);
}

bool journal_is_too_long(const struct journal *journal, size_t times)
{
    return is_too_long(journal, 0, times) || is_too_long(journal, 1, times);
}

bool journal_is_failing(const struct journal *journal)
{
    return journal->copies[0].fd < 0 || journal->copies[1].fd < 0;
}
