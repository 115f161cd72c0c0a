#include "cgroup/parse.h"

#include "cgroup/cpu_list.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <unistd.h>

/* v1 shows no limit as the last whole page below 2^63, which depends on the page size. */
#define MIN_UNLIMITED (UINT64_C(1) << 62)

static bool at_word_end(const char *cursor)
{
    return *cursor == ' ' || *cursor == '\n' || *cursor == '\0';
}

static bool scan_value(const char **cursor, enum file_unit unit, uint64_t *value)
{
    static uint64_t tick_ns;
    if (unit == UNIT_LIMIT && (scan_literal(cursor, "max") || scan_literal(cursor, "-1"))) {
        *value = UNLIMITED;
        return at_word_end(*cursor);
    }
    if (!scan_number(cursor, value) || !at_word_end(*cursor))
        return false;

    switch (unit) {
    case UNIT_MICROSECONDS:
        return !__builtin_mul_overflow(*value, (uint64_t)MICROSECOND, value);
    case UNIT_TICKS:
        if (tick_ns == 0)
            tick_ns = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
        return !__builtin_mul_overflow(*value, tick_ns, value);
    case UNIT_LIMIT:
        if (*value >= MIN_UNLIMITED)
            *value = UNLIMITED;
        return true;
    case UNIT_PLAIN:
        break;
    }
    return true;
}

static void mark_fields(struct sample *sample, field_set fields, bool well_formed)
{
    *(well_formed ? &sample->found : &sample->failed) |= fields;
}

static void store(struct sample *sample, enum field field, field_set wanted, bool well_formed,
                  uint64_t value)
{
    mark_fields(sample, FIELD_BIT(field) & wanted, well_formed);
    if (well_formed && (wanted & FIELD_BIT(field)) != 0)
        sample->values[field] = value;
}

static field_set fields_of(const struct file_key *keys)
{
    field_set fields = 0;
    for (; keys->key != NULL; keys++)
        fields |= FIELD_BIT(keys->field);
    return fields;
}

void parse_numbers(const char *text, const struct file_key *keys, field_set wanted,
                   struct sample *sample)
{
    bool well_formed = true;
    for (; keys->key != NULL; keys++) {
        uint64_t value = 0;
        scan_spaces(&text);
        well_formed = well_formed && scan_value(&text, keys->unit, &value) &&
                      (keys[1].key != NULL || scan_at_line_end(text));
        store(sample, keys->field, wanted, well_formed, value);
    }
}

/* What follows the key on the line that it starts, or null. */
static const char *find_key(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = strstr(text, key); at != NULL; at = strstr(at + length, key)) {
        if ((at == text || at[-1] == '\n') && at_word_end(at + length))
            return at + length;
    }
    return NULL;
}

/* Keys come and go with kernel versions, but a file of this format starts with some pair. */
static bool starts_with_pair(const char *text)
{
    uint64_t value = 0;
    text += strcspn(text, " \n");
    scan_spaces(&text);
    return scan_number(&text, &value) && scan_at_line_end(text);
}

void parse_keyed(const char *text, const struct file_key *keys, field_set wanted,
                 struct sample *sample)
{
    for (; keys->key != NULL; keys++) {
        if ((wanted & FIELD_BIT(keys->field)) == 0)
            continue;
        const char *at = find_key(text, keys->key);
        if (at == NULL) {
            if (!starts_with_pair(text))
                sample->failed |= FIELD_BIT(keys->field);
            continue;
        }
        uint64_t value = 0;
        scan_spaces(&at);
        bool well_formed = scan_value(&at, keys->unit, &value) && scan_at_line_end(at);
        store(sample, keys->field, wanted, well_formed, value);
    }
}

void parse_pressure(const char *text, const struct file_key *keys, field_set wanted,
                    struct sample *sample)
{
    if (find_key(text, "some") == NULL) {
        sample->failed |= fields_of(keys) & wanted;
        return;
    }
    for (; keys->key != NULL; keys++) {
        const char *line = find_key(text, keys->key);
        if (line == NULL)
            continue; /* cpu.pressure has no "full" before Linux 5.13 */
        const char *at = strstr(line, " total=");
        uint64_t value = 0;
        bool well_formed = at != NULL && at < scan_next_line(line) &&
                           scan_literal(&at, " total=") && scan_value(&at, keys->unit, &value);
        store(sample, keys->field, wanted, well_formed, value);
    }
}

void parse_percpu(const char *text, const struct file_key *keys, field_set wanted,
                  struct sample *sample)
{
    (void)keys;
    uint64_t sum = 0;
    for (uint32_t cpu = 0; !scan_at_line_end(text); cpu++) {
        uint64_t ns = 0;
        scan_spaces(&text);
        if (cpu == MAX_CPUS || !scan_value(&text, UNIT_PLAIN, &ns) ||
            __builtin_add_overflow(sum, ns, &sum)) {
            sample->failed |= FIELDS(PERCPU);
            return;
        }
        cpu_times_add(&sample->percpu, cpu, ns);
    }
    sample->found |= FIELDS(PERCPU);
    /* Saves reading cpuacct.usage, and the parts then add up to the total exactly. */
    store(sample, FIELD_CPU_USAGE, wanted, true, sum);
}

void parse_cpu_list(const char *text, const struct file_key *keys, field_set wanted,
                    struct sample *sample)
{
    if (scan_at_line_end(text))
        return; /* a v1 cpuset starts with no CPUs */
    uint32_t count = cpu_list_count(text);
    store(sample, keys->field, wanted, count > 0, count);
    text_append_bytes(&sample->cpu_list, text, strcspn(text, " \n"));
}

static bool scan_device(const char **cursor, uint32_t *device)
{
    uint32_t major = 0;
    uint32_t minor = 0;
    if (!scan_number32(cursor, &major) || !scan_literal(cursor, ":") ||
        !scan_number32(cursor, &minor) || major >= 1U << 12 || minor >= 1U << 20)
        return false;
    *device = major << 20 | minor;
    return at_word_end(*cursor);
}

static bool parse_io_stat_line(const char *line, struct io_table *io)
{
    static const char *const names[IO_COUNTER_COUNT] = {"rbytes=", "wbytes=", "rios=", "wios="};
    uint32_t device = 0;
    if (!scan_device(&line, &device))
        return false;
    for (scan_spaces(&line); !scan_at_line_end(line); scan_spaces(&line)) {
        /* Some kernels start the next device on the line of one that has no figures. */
        const char *word = line;
        if (scan_device(&word, &device)) {
            line = word;
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (scan_literal(&line, names[i]) &&
                !scan_value(&line, UNIT_PLAIN, &io_table_row(io, device)->counters[i]))
                return false;
        }
        line += strcspn(line, " \n");
    }
    return true;
}

void parse_io_stat(const char *text, const struct file_key *keys, field_set wanted,
                   struct sample *sample)
{
    bool well_formed = true;
    for (; *text != '\0' && well_formed; text = scan_next_line(text))
        well_formed = scan_at_line_end(text) || parse_io_stat_line(text, &sample->io);
    mark_fields(sample, fields_of(keys) & wanted, well_formed);
}

static bool parse_blkio_line(const char *line, enum io_counter reads, struct io_table *io)
{
    uint32_t device = 0;
    if (scan_literal(&line, "Total "))
        return true;
    if (!scan_device(&line, &device))
        return false;
    bool is_write = scan_literal(&line, " Write ");
    if (!is_write && !scan_literal(&line, " Read "))
        return true;
    uint64_t *counter = &io_table_row(io, device)->counters[is_write ? reads + 1 : reads];
    return scan_value(&line, UNIT_PLAIN, counter);
}

void parse_blkio_table(const char *text, const struct file_key *keys, field_set wanted,
                       struct sample *sample)
{
    enum io_counter reads = keys->field == FIELD_IO_BYTES ? IO_READ_BYTES : IO_READ_OPS;
    bool well_formed = true;
    for (; *text != '\0' && well_formed; text = scan_next_line(text))
        well_formed = parse_blkio_line(text, reads, &sample->io);
    mark_fields(sample, fields_of(keys) & wanted, well_formed);
}
