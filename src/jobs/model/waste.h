/* What was allocated and not used, in the units that people give it. sum.c works it out. */
#ifndef JOBS_MODEL_WASTE_H
#define JOBS_MODEL_WASTE_H

#include "jobs/model/sum.h"

enum waste { WASTE_CPU, WASTE_MEMORY, WASTE_GPU, WASTE_COUNT };

struct waste_info {
    const char *name; /* in JSON and CSV */
    const char *title;
    const char *sort_key;
    const char *unit_words;
    enum field figure;
    double per_hour; /* of the figure */
};

extern const struct waste_info wastes[WASTE_COUNT];

/* CPU-hours, GiB-hours or GPU-hours. Not a number if it is unknown. */
double waste_hours(const struct sum *sum, enum waste waste);
/* Those that are known, under their names. */
void waste_set_members(json_t *object, const struct sum *sum);

/* All zeros lets everything pass. */
struct waste_thresholds {
    bool is_set[WASTE_COUNT];
    double hours[WASTE_COUNT];
};

/* The first that is set, or WASTE_COUNT. */
enum waste waste_first_threshold(const struct waste_thresholds *thresholds);
/* Whether any of the thresholds is reached, or none is set. */
bool waste_passes(const struct waste_thresholds *thresholds, const struct sum *sum);

#endif
