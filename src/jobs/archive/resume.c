/* Finds the sound part of an archive that an earlier process wrote. */
#include "jobs/archive/archive.h"

#include "common/file.h"

#include <fcntl.h>

enum { SHORTEST_RECORD = 5 * WORD_BYTES };

static int read_whole(const struct archive *archive, int32_t volume, struct text *content)
{
    char *path = archive_path(archive, volume);
    int status = file_read_at(archive->shelf->fd, path, INT32_MAX, content);
    free(path);
    return status == -ENOENT ? 0 : status;
}

static int cut(const struct archive *archive, int32_t volume, size_t length)
{
    char *path = archive_path(archive, volume);
    int fd = archive_open_file(archive, path, O_WRONLY);
    free(path);
    if (fd < 0)
        return fd;
    bool fits = lseek(fd, 0, SEEK_END) == (off_t)length;
    int status = fits || ftruncate(fd, (off_t)length) == 0 ? 0 : -errno;
    close(fd);
    return status;
}

static size_t sound_length(const struct text *meta)
{
    size_t at = 0;
    while (meta->length - at >= SHORTEST_RECORD) {
        uint32_t length = format_read_word(meta->data + at);
        if (length < SHORTEST_RECORD || length > meta->length - at ||
            format_read_word(meta->data + at + length - WORD_BYTES) != length)
            break;
        at += length;
    }
    return at;
}

/* Moves `end` past the whole samples that follow it. Returns the length of the last, or 0. */
static uint32_t pass_samples(int fd, struct index_entry *end)
{
    char head[LABEL_BYTES];
    char tail[WORD_BYTES];
    if (pread(fd, head, sizeof head, 0) != sizeof head || !format_is_label(head, sizeof head))
        return 0;
    uint32_t last_length = 0;
    while (pread(fd, head, SHORTEST_RECORD, end->data_offset) == SHORTEST_RECORD) {
        uint32_t length = format_read_word(head);
        if (length < SHORTEST_RECORD ||
            pread(fd, tail, sizeof tail, (off_t)end->data_offset + length - WORD_BYTES) !=
                sizeof tail ||
            format_read_word(tail) != length)
            break;
        end->time_ns = format_read_time(head + WORD_BYTES);
        end->data_offset += length;
        last_length = length;
    }
    return last_length;
}

/* 1 if the entry leads to a sample, 0 if not. */
static int follow(struct archive *archive, struct index_entry *end)
{
    char *path = archive_path(archive, (int32_t)end->volume);
    int fd = archive_open_file(archive, path, O_RDONLY);
    free(path);
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    archive->last_length = pass_samples(fd, end);
    close(fd);
    return archive->last_length > 0;
}

/* Returns the number of entries that hold, of which the last leads to `archive->end`. */
static int find_end(struct archive *archive, const struct text *index, size_t meta_length)
{
    int count = format_is_label(index->data, index->length)
                    ? (int)((index->length - LABEL_BYTES) / INDEX_ENTRY_BYTES)
                    : 0;
    for (; count > 0; count--) {
        struct index_entry entry =
            format_read_index_entry(index->data + LABEL_BYTES + (count - 1) * INDEX_ENTRY_BYTES);
        uint32_t indexed_offset = entry.data_offset;
        bool plausible = entry.time_ns != 0 && entry.volume <= INT32_MAX &&
                         entry.meta_offset <= meta_length && entry.data_offset >= LABEL_BYTES;
        int found = plausible ? follow(archive, &entry) : 0;
        if (found < 0)
            return found;
        if (found > 0) {
            archive->end = entry;
            archive->end.meta_offset = (uint32_t)meta_length;
            archive->indexed_offset = indexed_offset;
            break;
        }
    }
    return count;
}

static int cut_all(const struct archive *archive, size_t index_entries)
{
    const struct index_entry *end = &archive->end;
    /* A volume that was begun, but not yet entered in the index. */
    char *next = archive_path(archive, (int32_t)end->volume + 1);
    unlinkat(archive->shelf->fd, next, 0);
    free(next);
    int status = cut(archive, VOLUME_OF_INDEX, LABEL_BYTES + index_entries * INDEX_ENTRY_BYTES);
    if (status == 0)
        status = cut(archive, (int32_t)end->volume, end->data_offset);
    return status == 0 ? cut(archive, VOLUME_OF_META, end->meta_offset) : status;
}

int archive_resume(struct archive *archive, struct text *meta)
{
    struct text whole = {0};
    struct text index = {0};
    archive->end = (struct index_entry){0};
    text_truncate(meta, 0);
    int status = read_whole(archive, VOLUME_OF_META, &whole);
    if (status == 0)
        status = read_whole(archive, VOLUME_OF_INDEX, &index);

    size_t length = format_is_label(whole.data, whole.length) ? sound_length(&whole) : 0;
    if (status == 0 && length > LABEL_BYTES)
        status = find_end(archive, &index, length);
    if (status > 0) {
        memcpy(archive->label, whole.data, LABEL_BYTES);
        text_append_bytes(meta, whole.data + LABEL_BYTES, length - LABEL_BYTES);
        status = cut_all(archive, (size_t)status);
    } else if (status == 0) {
        archive_discard(archive);
    }
    text_free(&whole);
    text_free(&index);
    return status;
}
