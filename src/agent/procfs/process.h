/* One process, from /proc under the configured root. Errors are negative errno values. */
#ifndef AGENT_PROCFS_PROCESS_H
#define AGENT_PROCFS_PROCESS_H

#include "common/text.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
    COMMAND_SIZE = 64,
    CGROUP_BYTES = 65536,
    STATUS_HEAD_BYTES = 512,
    STATUS_BYTES = 1024 * 1024
};

struct process_status {
    uid_t uid;        /* the real one, which a set-uid program does not change */
    bool has_one_uid; /* its other user ids are the same */
    bool is_zombie;
    char command[COMMAND_SIZE];
};

struct process_stat {
    uint32_t parent;
    uint64_t start_ticks; /* with the pid, tells it from any other process of this boot */
    uint64_t user_ns;
    uint64_t system_ns;
    /* Of the children that it has waited for. */
    uint64_t children_ns;
    uint64_t children_faults;
    bool is_zombie;
    bool is_running; /* its first thread has a CPU, or waits for one */
    char command[COMMAND_SIZE];
};

/* By calls of any kind; and what reaches a disk or a file server, or is due to. */
enum { BYTES_READ, BYTES_WRITTEN, STORAGE_BYTES_READ, STORAGE_BYTES_WRITTEN, PROCESS_IO_COUNT };

/* Its own reads and writes, and those of the children that it has waited for. */
struct process_io {
    uint64_t bytes[PROCESS_IO_COUNT];
};

bool process_parse_status(const char *text, struct process_status *status);
bool process_parse_stat(const char *text, struct process_stat *stat);
bool process_parse_io(const char *text, struct process_io *io);

/* By CLOCK_BOOTTIME. */
int64_t process_start_ns(const struct process_stat *stat);

/* What follows "KEY:" and white space in the text of status, or null. */
const char *process_status_value(const char *text, const char *key);
/* Of a line in kB, such as VmRSS. */
bool process_status_bytes(const char *text, const char *key, uint64_t *bytes);

/* Steps through the paths in the text of cgroup, which it cuts up. Null at the end. */
const char *process_next_cgroup(char **cursor, bool *unified);

/* The numbered entries of a folder such as /proc, ascending. The caller frees the array. */
uint32_t *process_list_ids(int directory_fd, const char *path, size_t *count);
uint32_t *process_list_all_pids(const char *root, size_t *count);
int process_compare_pids(const void *left, const void *right);

/* UID_MIN of /etc/login.defs, or 1000. */
uid_t process_lowest_ordinary_uid(const char *root);

/* The process's directory. What is read through it is never another's, if the pid is reused. */
int process_open(const char *root, uint32_t pid);

/*
 * Only status may be read on the main thread. stat and io wait for an exec, environ and cmdline for
 * the memory map, and cgroup for any process's move: a dead file server can hold each up for ever.
 */
int process_read(int process_fd, const char *name, size_t limit, struct text *content);
int process_read_stat(int process_fd, struct process_stat *stat);
int process_read_stat_by_pid(const char *root, uint32_t pid, struct process_stat *stat);
int process_read_status(const char *root, uint32_t pid, struct process_status *status);
void process_read_cgroups(const char *root, uint32_t pid, struct text *content);

/* Refuses with -EACCES what the kernel would not show to `reader`, were it the one to ask. */
int process_read_environment(int process_fd, uid_t reader, size_t limit, struct text *content);

#endif
