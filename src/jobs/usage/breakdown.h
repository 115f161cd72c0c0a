/* Totals in rows, one for each value of some keys. */
#ifndef JOBS_USAGE_BREAKDOWN_H
#define JOBS_USAGE_BREAKDOWN_H

#include "jobs/cli/dates.h"
#include "jobs/model/hash.h"
#include "jobs/model/waste.h"

enum row_key {
    KEY_USER,
    KEY_ACCOUNT,
    KEY_PARTITION,
    KEY_QOS,
    KEY_OUTCOME,
    KEY_PROGRAM,
    KEY_HOST,
    KEY_CLUSTER,
    FIELD_KEY_COUNT, /* those above are fields, and those below are of the calendar */
    KEY_DAY = FIELD_KEY_COUNT,
    KEY_WEEK,
    KEY_MONTH,
    KEY_QUARTER,
    KEY_YEAR,
    KEY_COUNT
};

struct key_info {
    const char *name;
    const char *title;
    enum field field; /* a run's text in it must have been interned */
};

extern const struct key_info row_keys[KEY_COUNT];

/* Each at most once, and at most one of the calendar's. */
struct key_list {
    size_t count;
    enum row_key keys[FIELD_KEY_COUNT + 1];
};

struct usage_row {
    struct hashed link;
    const char *names[FIELD_KEY_COUNT]; /* null if unknown, or not a key */
    int32_t first_day;
    struct sum sum;
    const enum row_key *total_key; /* only in the total of all rows: the key that says so */
};

struct breakdown {
    struct key_list by;
    struct usage_row **rows;
    size_t count;
    size_t left_out; /* by breakdown_keep */

    size_t capacity;
    struct hash_table index;
    struct step *steps; /* those last used; null unless a key is the calendar's */
    enum calendar_unit unit;
};

/* Rows with a larger one come first, and those with none last. */
typedef double (*row_weight)(const struct sum *sum);

void breakdown_init(struct breakdown *breakdown, struct key_list by);
void breakdown_add(struct breakdown *breakdown, const struct run_part *part);
/* By weight, unless that is null, and then by the keys. */
void breakdown_sort(struct breakdown *breakdown, row_weight weight);
/* The row_weight of each. */
extern const row_weight breakdown_by_waste[WASTE_COUNT];
/* Keeps the rows that pass, and of those the first `limit`, unless that is 0. */
void breakdown_keep(struct breakdown *breakdown, const struct waste_thresholds *thresholds,
                    size_t limit);
void breakdown_free(struct breakdown *breakdown);

/* As it is written: alice, 2026-03-01, 2026-03. Nothing if it is unknown. */
void breakdown_append_key(struct text *text, const struct usage_row *row, enum row_key key);

#endif
