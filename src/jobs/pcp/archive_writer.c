#include "jobs/pcp/archive_writer.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "jobs/ledger/layout.h"

#include <endian.h>
#include <fcntl.h>

enum {
    MAGIC_OF_VERSION_2 = 0x50052602,
    HOST_BYTES = 64,
    ZONE_BYTES = 40,
    /* Offsets of values count the header of a message from pmcd, which has two more words. */
    OFFSET_BIAS_WORDS = 2,
};

uint32_t format_read_word(const char *bytes)
{
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return be32toh(word);
}

void format_set_word(char *bytes, uint32_t word)
{
    word = htobe32(word);
    memcpy(bytes, &word, sizeof word);
}

static int64_t format_read_time(const char *bytes)
{
    return format_read_word(bytes) * SECOND + format_read_word(bytes + WORD_BYTES) * MICROSECOND;
}

static struct index_entry format_read_index_entry(const char *bytes)
{
    return (struct index_entry){format_read_time(bytes), format_read_word(bytes + 8),
                                format_read_word(bytes + 12), format_read_word(bytes + 16)};
}

static bool format_is_label(const char *bytes, size_t length)
{
    return length >= LABEL_BYTES && format_read_word(bytes) == LABEL_BYTES &&
           format_read_word(bytes + WORD_BYTES) == MAGIC_OF_VERSION_2 &&
           format_read_word(bytes + LABEL_BYTES - WORD_BYTES) == LABEL_BYTES;
}

bool format_takes_type(int type)
{
    return type >= PM_TYPE_32 && type <= PM_TYPE_AGGREGATE_STATIC;
}

static char *put_zeros(struct text *out, size_t count)
{
    out->data = alloc_room(out->data, &out->capacity, out->length + count + 1, 1);
    out->length += count;
    return memset(out->data + out->length - count, 0, count + 1);
}

static void put_word(struct text *out, size_t word)
{
    format_set_word(put_zeros(out, WORD_BYTES), (uint32_t)word);
}

static void put_time(struct text *out, int64_t time_ns)
{
    put_word(out, (size_t)(time_ns / SECOND));
    put_word(out, (size_t)(time_ns % SECOND / MICROSECOND));
}

static size_t begin_record(struct text *out)
{
    put_word(out, 0);
    return out->length - WORD_BYTES;
}

static void end_record(struct text *out, size_t start)
{
    put_word(out, out->length + WORD_BYTES - start);
    format_set_word(out->data + start, (uint32_t)(out->length - start));
}

void format_label(struct text *out, const char *host, const char *zone, int64_t start_ns)
{
    size_t start = begin_record(out);
    put_word(out, MAGIC_OF_VERSION_2);
    put_word(out, (size_t)getpid());
    put_time(out, start_ns);
    put_word(out, 0);
    memcpy(put_zeros(out, HOST_BYTES), host, strnlen(host, HOST_BYTES - 1));
    /* Part of a zone's rule would be a wrong rule. */
    const char *fitting = strlen(zone) < ZONE_BYTES ? zone : "UTC";
    memcpy(put_zeros(out, ZONE_BYTES), fitting, strlen(fitting) + 1);
    end_record(out, start);
}

static void format_index_entry(struct text *out, const struct index_entry *entry)
{
    put_time(out, entry->time_ns);
    put_word(out, entry->volume);
    put_word(out, entry->meta_offset);
    put_word(out, entry->data_offset);
}

void format_description(struct text *out, const pmDesc *description, const char *name)
{
    uint32_t units = 0;
    memcpy(&units, &description->units, sizeof units);
    size_t start = begin_record(out);
    put_word(out, TAG_DESCRIPTION);
    put_word(out, description->pmid);
    put_word(out, (uint32_t)description->type);
    put_word(out, description->indom);
    put_word(out, (uint32_t)description->sem);
    put_word(out, units);
    put_word(out, 1);
    put_word(out, strlen(name));
    text_append(out, name);
    end_record(out, start);
}

void format_help(struct text *out, uint32_t kind, uint32_t subject, const char *help)
{
    size_t start = begin_record(out);
    put_word(out, TAG_HELP);
    put_word(out, kind);
    put_word(out, subject);
    text_append_bytes(out, help, strlen(help) + 1);
    end_record(out, start);
}

/* In the order that libpcp reads, with the text before the labels: the manual page differs. */
void format_labels(struct text *out, int64_t time_ns, uint32_t level, uint32_t subject,
                   const pmLabelSet *sets, size_t count)
{
    size_t start = begin_record(out);
    put_word(out, TAG_LABELS);
    put_time(out, time_ns);
    put_word(out, level);
    put_word(out, subject);
    put_word(out, count);
    for (const pmLabelSet *set = sets; set < sets + count; set++) {
        put_word(out, set->inst);
        put_word(out, set->jsonlen);
        text_append_bytes(out, set->json, set->jsonlen);
        put_word(out, (size_t)set->nlabels);
        for (const pmLabel *label = set->labels; label < set->labels + set->nlabels; label++) {
            put_word(out, (size_t)label->name << 16 | (size_t)label->namelen << 8 | label->flags);
            put_word(out, (size_t)label->value << 16 | label->valuelen);
        }
    }
    end_record(out, start);
}

void format_instances(struct text *out, int64_t time_ns, pmInDom indom,
                      const struct named_instance *instances, size_t count)
{
    size_t start = begin_record(out);
    put_word(out, TAG_INSTANCES);
    put_time(out, time_ns);
    put_word(out, indom);
    put_word(out, count);
    for (size_t i = 0; i < count; i++)
        put_word(out, (uint32_t)instances[i].id);
    for (size_t i = 0, offset = 0; i < count; offset += strlen(instances[i++].name) + 1)
        put_word(out, offset);
    for (size_t i = 0; i < count; i++)
        text_append_bytes(out, instances[i].name, strlen(instances[i].name) + 1);
    end_record(out, start);
}

static void put_block(struct text *out, const struct archive_value *value)
{
    const pmValueBlock *block = value->value != NULL ? value->value->value.pval : NULL;
    int type = value->description->type;
    size_t length = type == PM_TYPE_FLOAT ? sizeof(float) : sizeof(uint64_t);
    if (block != NULL)
        length = block->vlen > PM_VAL_HDR_SIZE ? (size_t)block->vlen - PM_VAL_HDR_SIZE : 0;
    put_word(out, (size_t)type << 24 | (length + PM_VAL_HDR_SIZE));
    char *bytes = put_zeros(out, (length + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES);
    if (block == NULL)
        return;

    const char *native = (const char *)block + PM_VAL_HDR_SIZE;
    bool reversed = type < PM_TYPE_STRING && BYTE_ORDER == LITTLE_ENDIAN;
    for (size_t i = 0; i < length; i++)
        bytes[i] = native[reversed ? length - 1 - i : i];
}

static bool starts_set(const struct archive_value *values, size_t position)
{
    return position == 0 || values[position].description != values[position - 1].description;
}

void format_sample(struct text *out, int64_t time_ns, const struct archive_value *values,
                   size_t count)
{
    size_t sets = 0;
    for (size_t i = 0; i < count; i++)
        sets += starts_set(values, i);
    size_t start = begin_record(out);
    put_time(out, time_ns);
    put_word(out, sets);

    size_t at = out->length;
    put_zeros(out, (3 * sets + 2 * count) * WORD_BYTES);
    for (size_t i = 0; i < count; i++) {
        const struct archive_value *value = &values[i];
        if (starts_set(values, i)) {
            size_t end = i + 1;
            while (end < count && !starts_set(values, end))
                end++;
            format_set_word(out->data + at, value->description->pmid);
            format_set_word(out->data + at + 4, (uint32_t)(end - i));
            format_set_word(out->data + at + 8, value->in_block ? PM_VAL_DPTR : PM_VAL_INSITU);
            at += 3 * WORD_BYTES;
        }
        format_set_word(out->data + at, (uint32_t)value->instance);
        if (value->in_block) {
            size_t offset = (out->length - start) / WORD_BYTES + OFFSET_BIAS_WORDS;
            format_set_word(out->data + at + WORD_BYTES, (uint32_t)offset);
            put_block(out, value);
        } else if (value->value != NULL) {
            format_set_word(out->data + at + WORD_BYTES, (uint32_t)value->value->value.lval);
        }
        at += 2 * WORD_BYTES;
    }
    end_record(out, start);
}

/* A sweep compresses the full volumes of a running job, so little is left to do at its end. */
enum { VOLUME_BYTES = 8 << 20, BYTES_PER_INDEX_ENTRY = 1 << 17 };

enum { PLAIN = 0, CREATE = 1, SYNC = 2 };

/* The caller frees it. */
static char *archive_path(const struct archive *archive, int32_t volume)
{
    if (volume >= 0)
        return alloc_format("%s.%d", archive->base, volume);
    return alloc_format("%s.%s", archive->base, volume == VOLUME_OF_META ? "meta" : "index");
}

static int archive_open_file(const struct archive *archive, const char *path, int flags)
{
    int fd = openat(archive->directory->fd, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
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
    int fd = (how & CREATE) != 0 ? directory_create(archive->directory, path, O_WRONLY | O_TRUNC)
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

/* No crash can then take archive_resume back to an earlier volume, which may be compressed. */
static int close_volume(const struct archive *archive)
{
    const int32_t volumes[] = {VOLUME_OF_META, (int32_t)archive->end.volume, VOLUME_OF_INDEX};
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(volumes) && status == 0; i++)
        status = append(archive, volumes[i], &(struct text){0}, SYNC);
    return status == 0 ? directory_sync_name(archive->directory, archive->base) : status;
}

int archive_append(struct archive *archive, const struct addition *addition)
{
    if (!directory_has_room(archive->directory, addition->meta.length + addition->data.length))
        return -ENOSPC;
    struct index_entry *end = &archive->end;
    int first = archive_exists(archive) ? PLAIN : CREATE;
    int new_volume = first;
    int status = 0;
    if (first == CREATE) {
        *end = (struct index_entry){.meta_offset = LABEL_BYTES, .data_offset = LABEL_BYTES};
    } else if (end->data_offset >= VOLUME_BYTES) {
        status = close_volume(archive);
        end->volume++;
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
    return status == 0 ? directory_sync_name(archive->directory, archive->base) : status;
}

void archive_discard(struct archive *archive)
{
    char *meta = archive_path(archive, VOLUME_OF_META);
    bool is_open = directory_size(archive->directory, meta) >= 0;
    free(meta);
    for (int32_t volume = VOLUME_OF_INDEX;; volume++) {
        char *path = archive_path(archive, volume);
        char *compressed = alloc_format("%s" ARCHIVE_COMPRESSED, path);
        bool removed = unlinkat(archive->directory->fd, path, 0) == 0;
        /* Those of an archive whose metadata are compressed belong to a job that has its record. */
        removed = (is_open && unlinkat(archive->directory->fd, compressed, 0) == 0) || removed;
        free(compressed);
        free(path);
        if (!removed && volume >= (int32_t)archive->end.volume)
            break;
    }
    archive->end = (struct index_entry){0};
}

/* Finds the sound part of an archive that an earlier process wrote. */

enum { SHORTEST_RECORD = 5 * WORD_BYTES };

static int read_whole(const struct archive *archive, int32_t volume, struct text *content)
{
    char *path = archive_path(archive, volume);
    int status = file_read_at(archive->directory->fd, path, INT32_MAX, content);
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
    unlinkat(archive->directory->fd, next, 0);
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
