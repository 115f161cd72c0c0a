/* The node's processes, as one client may see them. */
#ifndef AGENT_TRACKER_PROCESS_LIST_H
#define AGENT_TRACKER_PROCESS_LIST_H

#include "agent/procfs/process.h"
#include "agent/tracker/run.h"

enum { MAX_ENVIRONMENT_BYTES = 65536 };

enum process_part {
    PROCESS_PART_STATUS = 1, /* beyond the owner and the command */
    PROCESS_PART_CGROUP = 2, /* for pid_to_job_fill */
    PROCESS_PART_TIMES = 4,
    PROCESS_PART_ENVIRONMENT = 8,
};

struct viewer {
    bool known; /* false sees nothing */
    uid_t uid;
    bool sees_all;
    bool is_recorder; /* it may know whose every job is, but sees no more processes for that */
    uid_t lowest_uid; /* of the processes that it cares for */
    bool sees_environments; /* its own, or with uid 0 everyone's */
};

/* Null or false for what was not asked for, or could not be read. */
struct process_row {
    uint32_t pid;
    struct process_status status;
    char *cpus_allowed;
    bool has_resident;
    uint64_t resident_bytes;
    char *cgroup;
    struct run *run; /* valid until runs can next be dropped */
    bool has_times;
    uint64_t user_ns;
    uint64_t system_ns;
    char *environment; /* printable, one variable to a line */
};

/* Nothing in it outlives its request, so a reused pid inherits nothing. */
struct process_list {
    struct process_row *rows; /* by pid */
    size_t count;
    size_t capacity;
    LIST_HEAD(, process_task) tasks;
};

/* Adds the process if the viewer may see it, with the parts that can be read without blocking. */
struct process_row *process_list_add(struct tracker *tracker, struct process_list *list,
                                     uint32_t pid, const struct viewer *viewer, uint32_t parts);

/* Has workers read the times and environments. Answers count until process_list_clear. */
void process_list_request_blocking_parts(struct tracker *tracker, struct process_list *list,
                                         const struct viewer *viewer, uint32_t parts);
void process_list_clear(struct process_list *list);

/* Which cgroup, job and step a process is in. */

struct process_cgroup {
    const char *path; /* null if the text has none */
    struct run *run;
};

/* From the text of /proc/PID/cgroup, which it cuts up, and which may be null. */
struct process_cgroup pid_to_job_parse(const struct tracker *tracker, char *cgroups);

/*
 * Gives every row its cgroup and run, or none if a worker cannot read them all by the deadline.
 * While that worker is held up, later calls do not wait.
 */
void pid_to_job_fill(struct tracker *tracker, struct process_list *list, int64_t deadline_ns);

#endif
