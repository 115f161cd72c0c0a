/* Which rows are shown, and in what order. */
#ifndef JOBS_TOP_VIEW_H
#define JOBS_TOP_VIEW_H

#include "jobs/top/rows.h"

/* In the order of the columns. */
enum sort_key {
    SORT_JOB,
    SORT_USER,
    SORT_STATE,
    SORT_ELAPSED,
    SORT_CPU,
    SORT_EFFICIENCY,
    SORT_MEMORY,
    SORT_NAME,
    SORT_KEY_COUNT
};

struct view {
    enum sort_key sort;
    struct name_list users; /* names or uids; none means all */
    bool steps;
    bool ended;
    bool per_host;
};

struct selection {
    const struct row **rows;
    size_t count;
};

const char *view_sort_name(enum sort_key key);
bool view_includes_owner(const struct view *view, const struct row *row);
/* The prefix and their names, as they were typed, if there are any. */
void view_append_users(struct text *text, const struct view *view, const char *prefix);

/* Each step follows its job. The caller frees `rows`. */
struct selection view_select(const struct view *view, const struct rows *rows);

/* Which of them the rows have: each brings columns or a note. */
enum feature {
    FEATURE_WHOLE_NODE = 1 << 0,
    FEATURE_PARTIAL = 1 << 1,
    FEATURE_ESTIMATE = 1 << 2,
    FEATURE_POWER = 1 << 3,
    FEATURE_GPUS = 1 << 4,
    FEATURE_CLUSTERS = 1 << 5,
    /* These two follow from the options alone. */
    FEATURE_PER_HOST = 1 << 6,
    FEATURE_SUMS = 1 << 7,
    FEATURES_WITH_NOTES = FEATURE_WHOLE_NODE | FEATURE_PARTIAL | FEATURE_ESTIMATE,
};

unsigned selection_features(struct selection selection);

#endif
