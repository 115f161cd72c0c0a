#include "jobs/output/page/volumes.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/pcp/compat.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <math.h>

enum {
    WORD = sizeof(uint32_t),
    /* Small enough to stay in the processor's cache. */
    CHUNK_BYTES = 128 << 10,
    LONGEST_RECORD_BYTES = 256 << 20,
    /* Offsets count from the header that a record had as a message, which is this much longer. */
    HEADER_EXCESS_WORDS = 2,
};

struct volumes {
    char *base_name;
    unsigned number;
    int fd; /* negative after the last */
    int version;
    uint32_t *buffer;
    size_t capacity; /* these three are in bytes */
    size_t filled;
    size_t consumed;
};

/* Returns 1 if so many bytes are ready at `consumed`, 0 if the file is shorter, or an error. */
static int fill(struct volumes *volumes, size_t length)
{
    if (volumes->filled - volumes->consumed >= length)
        return 1;
    volumes->filled -= volumes->consumed;
    volumes->buffer = alloc_room(volumes->buffer, &volumes->capacity, length + CHUNK_BYTES, 1);
    char *bytes = (char *)volumes->buffer;
    memmove(bytes, bytes + volumes->consumed, volumes->filled);
    volumes->consumed = 0;
    while (volumes->filled < length) {
        ssize_t got =
            read(volumes->fd, bytes + volumes->filled, length + CHUNK_BYTES - volumes->filled);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0 ? 0 : -errno;
        volumes->filled += got > 0 ? (size_t)got : 0;
    }
    return 1;
}

/* A record has its length in bytes at both ends. `word_count` leaves the last out. */
static int read_record(struct volumes *volumes, struct stored_record *record)
{
    int status = fill(volumes, WORD);
    if (status <= 0)
        return status;
    uint32_t length = ntohl(volumes->buffer[volumes->consumed / WORD]);
    if (length < 5 * WORD || length % WORD != 0 || length > LONGEST_RECORD_BYTES)
        return PM_ERR_LOGREC;
    status = fill(volumes, length);
    if (status <= 0)
        return status;
    *record = (struct stored_record){.words = &volumes->buffer[volumes->consumed / WORD],
                                     .word_count = length / WORD - 1};
    volumes->consumed += length;
    return ntohl(record->words[record->word_count]) == length ? 1 : PM_ERR_LOGREC;
}

static int open_volume(struct volumes *volumes)
{
    char *path = alloc_format("%s.%u", volumes->base_name, volumes->number);
    volumes->fd = open(path, O_RDONLY | O_CLOEXEC);
    int status = volumes->fd >= 0 || errno == ENOENT ? 0 : -errno;
    free(path);
    volumes->filled = volumes->consumed = 0;
    struct stored_record label = {0};
    if (volumes->fd >= 0)
        status = read_record(volumes, &label);
    if (status <= 0 || label.words == NULL)
        return status;
    uint32_t magic = ntohl(label.words[1]);
    volumes->version = (int)(magic & 0xff);
    /* In version 3, the seventh word lists features that change the layout. */
    bool is_known = volumes->version == 2 ||
                    (volumes->version == 3 && label.word_count > 7 && label.words[7] == 0);
    return (magic & ~0xffU) == PM_LOG_MAGIC && is_known ? 1 : PM_ERR_LABEL;
}

static bool exists(const char *base_name, const char *suffix)
{
    char *path = alloc_format("%s.%s", base_name, suffix);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

struct volumes *volumes_open(const char *base_name)
{
    /* Old volumes are compressed first, so if the first is plain, so are the rest. */
    if (!exists(base_name, "meta"))
        return NULL;
    struct volumes *volumes = alloc_zeroed(1, sizeof *volumes);
    volumes->base_name = alloc_string(base_name);
    if (open_volume(volumes) > 0)
        return volumes;
    volumes_close(volumes);
    return NULL;
}

void volumes_close(struct volumes *volumes)
{
    if (volumes == NULL)
        return;
    if (volumes->fd >= 0)
        close(volumes->fd);
    free(volumes->buffer);
    free(volumes->base_name);
    free(volumes);
}

static bool read_stamp(struct stored_record *record, int version)
{
    const uint32_t *words = record->words;
    record->next_set = version == 2 ? 4 : 5;
    if (record->word_count < record->next_set)
        return false;
    /* Which half of version 3's seconds comes first depends on the writer. One is 0 until 2106. */
    record->time_ns = version == 2 ? ntohl(words[1]) * SECOND + ntohl(words[2]) * MICROSECOND
                                   : ntohl(words[1] | words[2]) * SECOND + ntohl(words[3]);
    record->sets_left = ntohl(words[record->next_set - 1]);
    return true;
}

int volumes_next(struct volumes *volumes, struct stored_record *record)
{
    while (volumes->fd >= 0) {
        int status = read_record(volumes, record);
        if (status != 0)
            return status < 0 || read_stamp(record, volumes->version) ? status : PM_ERR_LOGREC;
        close(volumes->fd);
        volumes->number++;
        status = open_volume(volumes);
        if (status <= 0)
            return status;
    }
    return 0;
}

bool stored_next_set(struct stored_record *record, struct stored_values *values)
{
    size_t left = record->word_count - record->next_set;
    const uint32_t *set = &record->words[record->next_set];
    if (left < 2)
        return false;
    /* An error in place of the count, like a count of 0, ends the set. */
    int32_t count = (int32_t)ntohl(set[1]);
    size_t length = count > 0 ? 3 + 2 * (size_t)count : 2;
    if (length > left)
        return false;
    *values = (struct stored_values){
        ntohl(set[0]), count > 0 ? count : 0, count > 0 && ntohl(set[2]) == PM_VAL_INSITU,
        &set[3],       record->words,         record->word_count};
    record->next_set += length;
    record->sets_left--;
    return true;
}

/* Null, or the value's words, of which `size` bytes are in use. */
static const uint32_t *find_value(const struct stored_values *values, int position, size_t *size)
{
    const uint32_t *value = &values->pairs[2 * position + 1];
    *size = WORD;
    if (values->in_place)
        return value;
    size_t at = (size_t)ntohl(*value) - HEADER_EXCESS_WORDS;
    size_t length = at < values->record_words ? ntohl(values->record[at]) & 0xffffff : 0;
    if (length < WORD || length > (values->record_words - at) * WORD)
        return NULL;
    *size = length - WORD;
    return &values->record[at + 1];
}

static inline double number_at(const struct stored_values *values, int position, int type)
{
    size_t size = 0;
    const uint32_t *words = find_value(values, position, &size);
    bool is_wide = type == PM_TYPE_64 || type == PM_TYPE_U64 || type == PM_TYPE_DOUBLE;
    if (words == NULL || size != (is_wide ? 2 * WORD : WORD))
        return NAN;
    pmAtomValue atom;
    if (is_wide)
        atom.ull = (uint64_t)ntohl(words[0]) << 32 | ntohl(words[1]);
    else
        atom.ul = ntohl(words[0]);
    switch (type) {
    case PM_TYPE_32:
        return atom.l;
    case PM_TYPE_U32:
        return atom.ul;
    case PM_TYPE_64:
        return (double)atom.ll;
    case PM_TYPE_U64:
        return (double)atom.ull;
    case PM_TYPE_FLOAT:
        return atom.f;
    case PM_TYPE_DOUBLE:
        return atom.d;
    default:
        return NAN;
    }
}

static inline void read_numbers(const struct stored_values *values, int type, double scale,
                                struct instance_number *restrict numbers)
{
    for (int i = 0; i < values->count; i++)
        numbers[i] = (struct instance_number){(int)ntohl(values->pairs[2 * i]),
                                              number_at(values, i, type) * scale};
}

void stored_numbers(const struct stored_values *values, int type, double scale,
                    struct instance_number *numbers)
{
    /* Nearly all values have these types, and the compiler makes a loop for each. */
    if (type == PM_TYPE_U64)
        read_numbers(values, PM_TYPE_U64, scale, numbers);
    else if (type == PM_TYPE_FLOAT)
        read_numbers(values, PM_TYPE_FLOAT, scale, numbers);
    else
        read_numbers(values, type, scale, numbers);
}

const char *stored_string(const struct stored_values *values, int position)
{
    size_t size = 0;
    const char *string = (const char *)find_value(values, position, &size);
    return string != NULL && strnlen(string, size) < size ? string : NULL;
}
