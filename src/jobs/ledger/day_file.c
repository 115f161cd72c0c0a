#include "jobs/ledger/day_file.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

uint64_t idset_hash(const char *record_id)
{
    uint64_t hash = text_hash(record_id);
    return hash != 0 ? hash : 1;
}

static uint64_t *slot_for(const struct idset *set, uint64_t hash)
{
    size_t at = (size_t)(hash ^ hash >> 32) & (set->capacity - 1);
    while (set->slots[at] != 0 && set->slots[at] != hash)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

bool idset_has(const struct idset *set, uint64_t hash)
{
    return set->count > 0 && *slot_for(set, hash) != 0;
}

static void grow(struct idset *set)
{
    struct idset old = *set;
    set->capacity = old.capacity > 0 ? 2 * old.capacity : 64;
    set->slots = alloc_zeroed(set->capacity, sizeof *set->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i] != 0)
            *slot_for(set, old.slots[i]) = old.slots[i];
    }
    free(old.slots);
}

bool idset_add(struct idset *set, uint64_t hash)
{
    if (hash == 0 || idset_has(set, hash))
        return false;
    if (4 * (set->count + 1) > 3 * set->capacity)
        grow(set);
    *slot_for(set, hash) = hash;
    set->count++;
    return true;
}

void idset_free(struct idset *set)
{
    free(set->slots);
    *set = (struct idset){0};
}

enum { BLOCK_BYTES = 64 * 1024 };

int day_file_read(const struct directory *directory, const char *path, int64_t *offset,
                  int64_t limit, line_visitor visit, void *context)
{
    bool is_plain = !name_is_compressed(path);
    int64_t size = is_plain ? 0 : directory_size(directory, path);
    if (!is_plain && size > 0 && (*offset >= size || limit < size))
        return 0;
    FILE *stream = NULL;
    int status = decompress_open_at(directory->fd, path, &stream);
    if (stream == NULL)
        return status;
    if (is_plain && fseeko(stream, *offset, SEEK_SET) != 0)
        status = -errno;
    char *text = NULL;
    size_t capacity = 0;
    while (status == 0) {
        ssize_t length = getline(&text, &capacity, stream);
        int64_t end = is_plain ? *offset + length : 1;
        if (ferror(stream) != 0) {
            status = -errno;
        } else if (length <= 0 || text[length - 1] != '\n') {
            *offset = is_plain ? *offset : size;
            break;
        } else if (end > limit ||
                   !visit(context, &(struct ledger_line){text, (size_t)length, end})) {
            break;
        } else if (is_plain) {
            *offset = end;
        }
    }
    free(text);
    fclose(stream);
    return status;
}

char *ledger_line_of(const json_t *record)
{
    char *line = NULL;
    size_t length = 0;
    FILE *stream = alloc_checked(open_memstream(&line, &length));
    object_print(record, stream);
    fclose(stream);
    return alloc_checked(line);
}

json_t *ledger_line_parse(const struct ledger_line *line)
{
    json_t *record = json_loadb(line->text, line->length, 0, NULL);
    if (json_is_object(record))
        return record;
    json_decref(record);
    return NULL;
}

uint64_t ledger_line_hash(const struct ledger_line *line)
{
    json_t *record = ledger_line_parse(line);
    const char *id = json_string_value(json_object_get(record, "record_id"));
    uint64_t hash = idset_hash(id != NULL ? id : line->text);
    json_decref(record);
    return hash;
}

static bool line_has(const struct ledger_line *line, const char *text)
{
    return memmem(line->text, line->length, text, strlen(text)) != NULL;
}

/* Within a string these quotes would be escaped. */
bool ledger_line_is_step(const struct ledger_line *line)
{
    return line_has(line, "\"type\":\"step\"");
}

static bool add_id(void *ids, const struct ledger_line *line)
{
    idset_add(ids, ledger_line_hash(line));
    return true;
}

int day_file_read_ids(const struct directory *directory, const char *path, int64_t *offset,
                      struct idset *ids)
{
    int status = day_file_read(directory, path, offset, INT64_MAX, add_id, ids);
    return status == -ENOENT ? 0 : status;
}

/* A whole record that lacks only its newline gets one. Anything else after the last is cut off. */
static int repair_end(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0)
        return -errno;
    char block[BLOCK_BYTES];
    off_t whole = size;
    for (const char *newline = NULL; whole > 0 && newline == NULL;) {
        size_t length = (size_t)MIN(whole, BLOCK_BYTES);
        off_t start = whole - (off_t)length;
        ssize_t got = pread(fd, block, length, start);
        if (got != (ssize_t)length)
            return got < 0 ? -errno : -EIO;
        newline = memrchr(block, '\n', length);
        size_t kept = newline != NULL ? (size_t)(newline + 1 - block) : 0;
        json_t *last = whole == size
                           ? ledger_line_parse(&(struct ledger_line){block + kept, length - kept})
                           : NULL;
        if (last != NULL) {
            json_decref(last);
            return write(fd, "\n", 1) == 1 ? 0 : -errno;
        }
        whole = start + (off_t)kept;
    }
    return whole == size || ftruncate(fd, whole) == 0 ? 0 : -errno;
}

int day_file_open(const struct directory *directory, const char *path)
{
    int fd = directory_create(directory, path, O_RDWR | O_APPEND);
    int status = fd < 0 ? fd : repair_end(fd);
    if (status < 0 && fd >= 0)
        close(fd);
    return status < 0 ? status : fd;
}

int64_t day_file_append(int fd, const struct text *lines)
{
    int status = file_write_all(fd, lines);
    /* Whole lines are not taken back: a sweep may have seen them. */
    if (status < 0)
        repair_end(fd);
    if (fdatasync(fd) != 0 && status == 0)
        status = -errno;
    off_t size = lseek(fd, 0, SEEK_END);
    if ((close(fd) != 0 || size < 0) && status == 0)
        status = -errno;
    return status < 0 ? status : size;
}

int64_t day_file_finish(const struct directory *directory, const char *path, int fd,
                        const struct text *lines)
{
    int64_t size = day_file_append(fd, lines);
    int status = size < 0 ? 0 : directory_sync_name(directory, path);
    return status < 0 ? status : size;
}

int day_file_list_day(const struct directory *directory, int32_t day, struct name_list *paths)
{
    char *folder = ledger_day_folder(NULL, day);
    int status = directory_list(directory, folder, "", LEDGER_SUFFIX, paths);
    free(folder);
    return status;
}

int day_file_list(const struct directory *directory, struct name_list *paths)
{
    int32_t *days = NULL;
    int count = ledger_days(directory->root, &days);
    int status = MIN(count, 0);
    for (int i = 0; i < count && status == 0; i++)
        status = day_file_list_day(directory, days[i], paths);
    free(days);
    return status;
}

char *day_file_state_path(const char *folder, const char *path)
{
    char *state = alloc_format("state/%s/%s", folder, path);
    for (char *at = state + strlen(state) - strlen(path); (at = strchr(at, '/')) != NULL;)
        *at = '-';
    return state;
}
