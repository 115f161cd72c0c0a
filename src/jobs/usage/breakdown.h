/* Totals in rows, one for each value of some keys. */
#ifndef JOBS_USAGE_BREAKDOWN_H
#define JOBS_USAGE_BREAKDOWN_H

#include "jobs/usage/totals.h"

/* The first keys are the shared texts of a run, and have their numbers. */
enum row_key { KEY_DAY = SHARED_TEXT_COUNT, KEY_WEEK, KEY_MONTH, KEY_QUARTER, KEY_YEAR, KEY_COUNT };

extern const char *const key_names[KEY_COUNT];

/* Each at most once, and at most one of the calendar's. */
struct key_list {
    size_t count;
    unsigned keys[SHARED_TEXT_COUNT + 1];
};

struct usage_row {
    struct hashed link;
    const char *names[SHARED_TEXT_COUNT]; /* null if unknown, or not a key */
    int32_t first_day;
    struct totals totals;
};

struct breakdown {
    struct key_list by;
    struct usage_row **rows;
    size_t count;

    size_t capacity;
    struct hash_table index;
    struct step *steps; /* those last used; null unless a key is the calendar's */
    enum calendar_unit unit;
};

/* Rows with a larger one come first, and those with none last. */
typedef double (*row_weight)(const struct totals *totals);

void breakdown_init(struct breakdown *breakdown, struct key_list by);
void breakdown_add(struct breakdown *breakdown, const struct part *part);
/* By weight, unless that is null, and then by the keys. */
void breakdown_sort(struct breakdown *breakdown, row_weight weight);
void breakdown_free(struct breakdown *breakdown);

/* As it is written: alice, 2026-03-01, 2026-03. Nothing if it is unknown. */
void breakdown_append_key(struct text *text, const struct usage_row *row, unsigned key);

#endif
