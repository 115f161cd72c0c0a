#include "jobs/archive/archive.h"

#include "common/alloc.h"
#include "common/file.h"

#include <fcntl.h>

/* The index has 31 bits for an offset. */
enum { VOLUME_BYTES = 1 << 30, BYTES_PER_INDEX_ENTRY = 1 << 17 };

enum { PLAIN = 0, CREATE = 1, SYNC = 2 };

char *archive_path(const struct archive *archive, int32_t volume)
{
    if (volume >= 0)
        return alloc_format("%s.%d", archive->base, volume);
    return alloc_format("%s.%s", archive->base, volume == VOLUME_OF_META ? "meta" : "index");
}

int archive_open_file(const struct archive *archive, const char *path, int flags)
{
    int fd = openat(archive->shelf->fd, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

static int write_label(const struct archive *archive, int fd, int32_t volume)
{
    char label[LABEL_BYTES];
    memcpy(label, archive->label, sizeof label);
    format_set_word(label + LABEL_VOLUME_OFFSET, (uint32_t)volume);
    return file_write_all(fd, &(struct text){label, sizeof label});
}

static int append(const struct archive *archive, int32_t volume, const struct text *bytes, int how)
{
    char *path = archive_path(archive, volume);
    int fd = (how & CREATE) != 0 ? shelf_create(archive->shelf, path, O_WRONLY | O_TRUNC)
                                 : archive_open_file(archive, path, O_WRONLY | O_APPEND);
    free(path);
    if (fd < 0)
        return fd;
    int status = (how & CREATE) != 0 ? write_label(archive, fd, volume) : 0;
    if (status == 0)
        status = file_write_all(fd, bytes);
    if (status == 0 && (how & SYNC) != 0 && fdatasync(fd) != 0)
        status = -errno;
    close(fd);
    return status;
}

static int add_index_entry(struct archive *archive, struct index_entry entry, int how)
{
    struct text bytes = {0};
    format_index_entry(&bytes, &entry);
    int status = append(archive, VOLUME_OF_INDEX, &bytes, how);
    text_free(&bytes);
    archive->indexed_offset = entry.data_offset;
    return status;
}

int archive_append(struct archive *archive, const struct addition *addition)
{
    struct index_entry *end = &archive->end;
    int first = archive_exists(archive) ? PLAIN : CREATE;
    int new_volume = first;
    int status = 0;
    if (first == CREATE) {
        *end = (struct index_entry){.meta_offset = LABEL_BYTES, .data_offset = LABEL_BYTES};
    } else if (end->data_offset >= VOLUME_BYTES) {
        status = append(archive, (int32_t)end->volume++, &(struct text){0}, SYNC);
        end->data_offset = LABEL_BYTES;
        new_volume = CREATE;
    }

    /* Values that outlived their descriptions in a power cut could not be read. */
    if (status == 0 && addition->meta.length > 0)
        status = append(archive, VOLUME_OF_META, &addition->meta,
                        first | (addition->has_descriptions ? SYNC : PLAIN));
    if (status == 0)
        status = append(archive, (int32_t)end->volume, &addition->data, new_volume);
    end->time_ns = addition->first_ns;
    if (status == 0 && (new_volume == CREATE ||
                        end->data_offset - archive->indexed_offset >= BYTES_PER_INDEX_ENTRY))
        status = add_index_entry(archive, *end, first);
    end->time_ns = addition->last_ns;
    end->meta_offset += (uint32_t)addition->meta.length;
    end->data_offset += (uint32_t)addition->data.length;
    archive->last_length =
        format_read_word(addition->data.data + addition->data.length - WORD_BYTES);
    return status;
}

int archive_seal(struct archive *archive)
{
    const struct text nothing = {0};
    int status = append(archive, VOLUME_OF_META, &nothing, SYNC);
    if (status == 0)
        status = append(archive, (int32_t)archive->end.volume, &nothing, SYNC);
    /* An entry beyond the last sample would hide it from whoever asks for the last time. */
    struct index_entry last = archive->end;
    last.data_offset -= archive->last_length;
    if (status == 0 && archive->indexed_offset != last.data_offset)
        status = add_index_entry(archive, last, SYNC);
    else if (status == 0)
        status = append(archive, VOLUME_OF_INDEX, &nothing, SYNC);
    return status == 0 ? shelf_sync_name(archive->shelf, archive->base) : status;
}

void archive_discard(struct archive *archive)
{
    for (int32_t volume = VOLUME_OF_INDEX;; volume++) {
        char *path = archive_path(archive, volume);
        bool removed = unlinkat(archive->shelf->fd, path, 0) == 0;
        free(path);
        if (!removed && volume >= (int32_t)archive->end.volume)
            break;
    }
    archive->end = (struct index_entry){0};
}
