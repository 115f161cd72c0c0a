/* The settings with which each scheduler gives its jobs what the agent reads. */
#ifndef JOBS_DOCTOR_SCHEDULERS_H
#define JOBS_DOCTOR_SCHEDULERS_H

enum need {
    NEED_CGROUPS,
    NEED_CPU_TIME,
    NEED_MEMORY,
    NEED_MEMORY_LIMIT,
    NEED_CPUSET,
    NEED_IO,
    NEED_COUNT
};

struct scheduler {
    const char *name; /* as in the metrics */
    const char *title;
    const char *settings[NEED_COUNT];
};

/* Ends with one that has no name, and stands for any other. */
extern const struct scheduler schedulers[];

const struct scheduler *scheduler_named(const char *name);
/* In general words, if no setting of this scheduler's is known. */
const char *scheduler_setting(const struct scheduler *scheduler, enum need need);

#endif
