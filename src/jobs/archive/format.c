#include "jobs/archive/format.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <endian.h>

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

int64_t format_read_time(const char *bytes)
{
    return format_read_word(bytes) * SECOND + format_read_word(bytes + WORD_BYTES) * MICROSECOND;
}

struct index_entry format_read_index_entry(const char *bytes)
{
    return (struct index_entry){format_read_time(bytes), format_read_word(bytes + 8),
                                format_read_word(bytes + 12), format_read_word(bytes + 16)};
}

bool format_is_label(const char *bytes, size_t length)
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

void format_index_entry(struct text *out, const struct index_entry *entry)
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
