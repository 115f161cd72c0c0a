/* The columns of pcp jobs list: each is a field or a function of a job, under report's name for it.
 */
#ifndef JOBS_LIST_COLUMNS_H
#define JOBS_LIST_COLUMNS_H

#include "jobs/model/summary.h"
#include "jobs/model/waste.h"
#include "jobs/output/table.h"

/* What a column is filled from. */
struct listed_job {
    struct summary summary;
    unsigned disagreements;
    enum format format;
};

struct list_column {
    struct column column; /* with the name that CSV and JSON have */
    const char *title;
    bool is_usual; /* in text; CSV and JSON have all columns */
};

size_t list_column_count(void);
struct list_column list_column_at(size_t position);
/* By name or title, in either case. SIZE_MAX if there is none. */
size_t list_column_find(const char *name);

#endif
