/*
 * The records of one uncompressed archive, read in place as LOGARCHIVE(5) lays them out. libpcp
 * decodes every value of a record, and the charts need a tenth of them.
 */
#ifndef JOBS_OUTPUT_PAGE_VOLUMES_H
#define JOBS_OUTPUT_PAGE_VOLUMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Both of these last until the next record is read. Words are big-endian. */
struct stored_record {
    int64_t time_ns;
    const uint32_t *words;
    size_t word_count;
    size_t next_set;
    uint32_t sets_left; /* a mark has none */
};

struct stored_values {
    uint32_t pmid;
    int count;
    bool in_place;
    const uint32_t *pairs;
    const uint32_t *record;
    size_t record_words;
};

struct instance_number {
    int instance;
    double number; /* not a number if the value is none */
};

struct volumes;

/* Null for what only libpcp can read: several archives, compression, or a later format. */
struct volumes *volumes_open(const char *base_name);
void volumes_close(struct volumes *volumes);

/* Returns 1, 0 at the end, or PCP's error. A last record that is not yet whole is the end. */
int volumes_next(struct volumes *volumes, struct stored_record *record);

/* False if the record is damaged. */
bool stored_next_set(struct stored_record *record, struct stored_values *values);
/* Fills in one for each value, multiplied by `scale`. */
void stored_numbers(const struct stored_values *values, int type, double scale,
                    struct instance_number *numbers);
/* Null if it is none. */
const char *stored_string(const struct stored_values *values, int position);

#endif
