/* The columns of the table, on the screen and in plain rows. */
#ifndef JOBS_TOP_COLUMNS_H
#define JOBS_TOP_COLUMNS_H

#include "common/text.h"
#include "jobs/top/view.h"

enum { COLUMN_COUNT = 25 };

struct column {
    const char *title;
    void (*write)(struct text *cell, const struct row *row);
    size_t plain_width; /* 0 for a column that only the screen has */
    /* A narrow screen gives up the highest first. */
    int expendability;
    bool is_text; /* set to the left, and cut if need be */
    bool is_key;  /* not cut, since its end may be all that tells rows apart */
    bool of_job_only;
    bool optional;    /* on the screen only if some row has more to say than "-" or 0 */
    unsigned feature; /* without which there is no such column */
    bool (*is_alarming)(const struct row *row);
};

extern const struct column columns[COLUMN_COUNT];

/* Explains the marks that go with a feature; null if there are none. */
const char *column_note(unsigned feature);
bool column_applies(const struct column *column, unsigned features);

/* Appends a cell, padded but never cut. */
void column_align(struct text *line, const struct column *column, const char *cell, size_t width);

#endif
