#include "agent/procfs/process.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/index.h"
#include "common/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

const char *process_status_value(const char *text, const char *key)
{
    for (; *text != '\0'; text = scan_next_line(text)) {
        if (scan_literal(&text, key) && scan_literal(&text, ":")) {
            scan_spaces(&text);
            return text;
        }
    }
    return NULL;
}

bool process_status_bytes(const char *text, const char *key, uint64_t *bytes)
{
    const char *value = process_status_value(text, key);
    uint64_t kibibytes = 0;
    return value != NULL && scan_number(&value, &kibibytes) &&
           !__builtin_mul_overflow(kibibytes, 1024U, bytes);
}

bool process_parse_status(const char *text, struct process_status *status)
{
    const char *name = process_status_value(text, "Name");
    const char *state = process_status_value(text, "State");
    const char *uids = process_status_value(text, "Uid");
    *status = (struct process_status){
        .is_zombie = state != NULL && (*state == 'Z' || *state == 'X'), .has_one_uid = true};
    if (name != NULL)
        snprintf(status->command, sizeof status->command, "%.*s", (int)strcspn(name, "\n"), name);
    if (uids == NULL || !scan_number32(&uids, &status->uid) || *uids == '\0')
        return false;
    uint32_t other = 0;
    for (scan_spaces(&uids); scan_number32(&uids, &other); scan_spaces(&uids))
        status->has_one_uid = status->has_one_uid && other == status->uid;
    return true;
}

bool process_parse_stat(const char *text, struct process_stat *stat)
{
    enum {
        STATE = 3,
        PARENT = 4,
        CHILD_FAULTS = 11,
        USER = 14,
        SYSTEM,
        CHILD_USER,
        CHILD_SYSTEM,
        START = 22
    };
    /* The command can hold anything, parentheses too. */
    const char *open = strchr(text, '(');
    const char *at = strrchr(text, ')');
    if (open == NULL || at == NULL || at < open)
        return false;
    snprintf(stat->command, sizeof stat->command, "%.*s", (int)(at - open - 1), open + 1);

    uint64_t numbers[START + 1] = {0};
    at++;
    stat->is_zombie = at[0] == ' ' && (at[1] == 'Z' || at[1] == 'X');
    stat->is_running = at[0] == ' ' && at[1] == 'R';
    for (size_t field = STATE; field <= START; field++) {
        bool needed = field == PARENT || field == CHILD_FAULTS ||
                      (field >= USER && field <= CHILD_SYSTEM) || field == START;
        if (!scan_literal(&at, " ") || (needed && !scan_number(&at, &numbers[field])))
            return false;
        at += strcspn(at, " \n");
    }
    uint64_t tick_ns = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
    stat->parent = (uint32_t)numbers[PARENT];
    stat->start_ticks = numbers[START];
    stat->children_faults = numbers[CHILD_FAULTS];
    return !__builtin_mul_overflow(numbers[CHILD_USER] + numbers[CHILD_SYSTEM], tick_ns,
                                   &stat->children_ns) &&
           !__builtin_mul_overflow(numbers[USER], tick_ns, &stat->user_ns) &&
           !__builtin_mul_overflow(numbers[SYSTEM], tick_ns, &stat->system_ns);
}

int64_t process_start_ns(const struct process_stat *stat)
{
    int64_t tick_ns = SECOND / sysconf(_SC_CLK_TCK);
    return (int64_t)MIN(stat->start_ticks, (uint64_t)(INT64_MAX / tick_ns)) * tick_ns;
}

bool process_parse_io(const char *text, struct process_io *io)
{
    static const char *const keys[PROCESS_IO_COUNT] = {"rchar", "wchar", "read_bytes",
                                                       "write_bytes"};
    for (size_t i = 0; i < PROCESS_IO_COUNT; i++) {
        const char *value = process_status_value(text, keys[i]);
        if (value == NULL || !scan_number(&value, &io->bytes[i]))
            return false;
    }
    return true;
}

const char *process_next_cgroup(char **cursor, bool *unified)
{
    while (*cursor != NULL) {
        const char *line = strsep(cursor, "\n");
        const char *controllers = strchr(line, ':');
        const char *path = controllers != NULL ? strchr(controllers + 1, ':') : NULL;
        if (path != NULL && path[1] == '/') {
            *unified = path == controllers + 1;
            return path + 1;
        }
    }
    return NULL;
}

int process_compare_pids(const void *left, const void *right)
{
    return INDEX_ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

uint32_t *process_list_ids(int directory_fd, const char *path, size_t *count)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd >= 0 ? alloc_checked(fdopendir(fd)) : NULL;
    size_t capacity = 0;
    uint32_t *ids = alloc_room(NULL, &capacity, 1, sizeof *ids);
    *count = 0;
    for (const struct dirent *entry = NULL;
         listing != NULL && (entry = readdir(listing)) != NULL;) {
        const char *name = entry->d_name;
        ids = alloc_room(ids, &capacity, *count + 1, sizeof *ids);
        if (scan_number32(&name, &ids[*count]) && *name == '\0' && ids[*count] <= INT32_MAX)
            ++*count;
    }
    if (listing != NULL)
        closedir(listing);
    qsort(ids, *count, sizeof *ids, process_compare_pids);
    return ids;
}

uint32_t *process_list_all_pids(const char *root, size_t *count)
{
    char *path = alloc_format("%s/proc", root);
    uint32_t *pids = process_list_ids(AT_FDCWD, path, count);
    free(path);
    return pids;
}

uid_t process_lowest_ordinary_uid(const char *root)
{
    enum { LOGIN_DEFS_BYTES = 1 << 20 };
    uid_t lowest = 1000;
    struct text content = {0};
    char *path = alloc_format("%s/etc/login.defs", root);
    file_read(path, LOGIN_DEFS_BYTES, &content);
    for (const char *line = text_string(&content); *line != '\0'; line = scan_next_line(line)) {
        if (!scan_literal(&line, "UID_MIN"))
            continue;
        scan_spaces(&line);
        scan_number32(&line, &lowest);
    }
    free(path);
    text_free(&content);
    return lowest;
}

int process_open(const char *root, uint32_t pid)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/proc/%u", root, pid) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 ? fd : -errno;
}

int process_read(int process_fd, const char *name, size_t limit, struct text *content)
{
    return file_read_at(process_fd, name, limit, content);
}

static int read_stat_at(int directory_fd, const char *path, struct process_stat *stat)
{
    enum { STAT_BYTES = 1024 };
    struct text content = {0};
    int result = file_read_at(directory_fd, path, STAT_BYTES, &content);
    if (result == 0 && !process_parse_stat(text_string(&content), stat))
        result = -ESRCH;
    text_free(&content);
    return result;
}

int process_read_stat(int process_fd, struct process_stat *stat)
{
    return read_stat_at(process_fd, "stat", stat);
}

int process_read_stat_by_pid(const char *root, uint32_t pid, struct process_stat *stat)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/proc/%u/stat", root, pid) >= PATH_MAX)
        return -ENAMETOOLONG;
    return read_stat_at(AT_FDCWD, path, stat);
}

static int read_status(int process_fd, struct process_status *status)
{
    struct text content = {0};
    int result = process_read(process_fd, "status", STATUS_HEAD_BYTES, &content);
    if (result == 0 && !process_parse_status(text_string(&content), status))
        result = -EINVAL;
    text_free(&content);
    return result;
}

int process_read_status(const char *root, uint32_t pid, struct process_status *status)
{
    int process_fd = process_open(root, pid);
    if (process_fd < 0)
        return process_fd;
    int result = read_status(process_fd, status);
    close(process_fd);
    return result;
}

void process_read_cgroups(const char *root, uint32_t pid, struct text *content)
{
    int process_fd = process_open(root, pid);
    if (process_fd < 0)
        return;
    process_read(process_fd, "cgroup", CGROUP_BYTES, content);
    close(process_fd);
}

/* The kernel gives the file to root when a process has gained privileges or asked for secrecy. */
static bool is_open_to(int process_fd, uid_t reader)
{
    struct process_status status = {0};
    struct stat file;
    struct stat directory;
    return reader == 0 || (read_status(process_fd, &status) == 0 && status.uid == reader &&
                           status.has_one_uid && fstatat(process_fd, "environ", &file, 0) == 0 &&
                           fstat(process_fd, &directory) == 0 && file.st_uid == directory.st_uid);
}

int process_read_environment(int process_fd, uid_t reader, size_t limit, struct text *content)
{
    /* Before and after, since an exec in between can change whose secrets these are. */
    if (!is_open_to(process_fd, reader))
        return -EACCES;
    int result = process_read(process_fd, "environ", limit, content);
    if (result == 0 && !is_open_to(process_fd, reader))
        result = -EACCES;
    if (result < 0)
        text_free(content);
    return result;
}
