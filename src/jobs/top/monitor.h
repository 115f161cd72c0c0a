/* The jobs of one host or many, round after round. */
#ifndef JOBS_TOP_MONITOR_H
#define JOBS_TOP_MONITOR_H

#include "jobs/top/view.h"

/* What is remembered of a host. */
struct identity {
    uint64_t connection;
    const struct host *same_as; /* another name in the list for the same pmcd, or null */
    bool told;
};

struct monitor {
    bool many; /* the hosts were given as a list, even if of one */
    struct view view;
    uint64_t samples_left; /* not counting the first, which only starts the rates */
    struct host_poller *poller;
    struct host_status host_status;
    struct identity *identities;
    const char *host_name; /* what a single host calls itself */
    struct rows parts;     /* a row for each job and host */
    struct rows sums;
    const char *failure; /* null while some host answers */
};

/* Needs `many`, `view` and `samples_left`. Takes the first sample. False after a message. */
bool monitor_start(struct monitor *monitor, const struct hosts *hosts, struct poller_plan plan);
void monitor_free(struct monitor *monitor);

/* Both count a sample. The second is as poller_poll. */
void monitor_await(struct monitor *monitor);
bool monitor_poll(struct monitor *monitor, int64_t *again_ns);

/* Brings the next sample forward, as far as still gives a steady rate. */
void monitor_hurry(struct monitor *monitor);
void monitor_show_steps(struct monitor *monitor, bool steps);

/* The rows for the view, and rows in which each job comes once. */
const struct rows *monitor_rows(const struct monitor *monitor);
const struct rows *monitor_jobs(const struct monitor *monitor);
unsigned monitor_features(const struct monitor *monitor, struct selection selection);

/* On standard error. */
void monitor_announce(struct monitor *monitor);
/* Says that something outside any job is busy, or is null. The caller frees it. */
char *monitor_describe_work_outside_jobs(const struct monitor *monitor);
/* Why there are no rows, and the command that says more. The caller frees both. */
char *monitor_explain_emptiness(const struct monitor *monitor);
char *monitor_doctor_hint(const struct monitor *monitor);

#endif
