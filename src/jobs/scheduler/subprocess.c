#include "jobs/scheduler/subprocess.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT, MESSAGES, STREAM_COUNT };
enum { READ_BYTES = 64 << 10, MAX_MESSAGE_BYTES = 16 << 10 };

static bool starts_with_any(const char *variable, const char *const *prefixes)
{
    for (; *prefixes != NULL; prefixes++) {
        if (scan_literal(&variable, *prefixes))
            return true;
    }
    return false;
}

static size_t count_until_null(const char *const *list)
{
    size_t count = 0;
    while (list[count] != NULL)
        count++;
    return count;
}

/* The caller frees the array, and none of its texts. */
static const char **make_environment(const struct subprocess *process)
{
    size_t added = count_until_null(process->added_variables);
    const char **variables =
        alloc_zeroed(count_until_null((const char *const *)environ) + added + 1, sizeof(char *));
    memcpy(variables, process->added_variables, added * sizeof(char *));
    for (char **variable = environ; *variable != NULL; variable++) {
        if (!starts_with_any(*variable, process->dropped_variables))
            variables[added++] = *variable;
    }
    return variables;
}

/* A file, unlike a pipe, takes all of it at once. Returns a descriptor or -errno. */
static int open_input(const struct text *input)
{
    int fd = input != NULL ? memfd_create("input", MFD_CLOEXEC)
                           : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || input == NULL)
        return fd >= 0 ? fd : -errno;
    int status = file_write_all(fd, input);
    if (status == 0 && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    close(fd);
    return status < 0 ? status : -EIO;
}

/* Returns an errno value. */
static int spawn(const struct subprocess *process, int pipes[STREAM_COUNT][2], pid_t *pid)
{
    int input_fd = open_input(process->input);
    if (input_fd < 0)
        return -input_fd;
    char **arguments = alloc_zeroed(process->arguments->count + 1, sizeof(char *));
    memcpy(arguments, process->arguments->names, process->arguments->count * sizeof(char *));
    const char **variables = make_environment(process);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipes[OUTPUT][1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipes[MESSAGES][1], STDERR_FILENO);
    int error = posix_spawnp(pid, arguments[0], &actions, NULL, arguments, (char **)variables);
    posix_spawn_file_actions_destroy(&actions);
    close(input_fd);
    free(variables);
    free(arguments);
    return error;
}

/* Returns whether the stream goes on. */
static bool read_more(int fd, struct text *text)
{
    char block[READ_BYTES];
    ssize_t length = read(fd, block, sizeof block);
    if (length > 0)
        text_append_bytes(text, block, (size_t)length);
    return length > 0 || (length < 0 && errno == EINTR);
}

static void hand_over(const struct subprocess *process, struct text *output)
{
    size_t used = output->length > 0 && process->consume != NULL
                      ? process->consume(output->data, output->length, process->context)
                      : output->length;
    if (used > 0) {
        memmove(output->data, output->data + used, output->length - used);
        text_truncate(output, output->length - used);
    }
}

/* Reads until both streams end. Returns a negative errno value. */
static int follow(const struct subprocess *process, int pipes[STREAM_COUNT][2], int64_t deadline_ns,
                  struct text *messages)
{
    struct pollfd streams[STREAM_COUNT] = {{pipes[OUTPUT][0], POLLIN},
                                           {pipes[MESSAGES][0], POLLIN}};
    struct text output = {0};
    while ((streams[OUTPUT].fd >= 0 || streams[MESSAGES].fd >= 0) &&
           clock_monotonic() < deadline_ns) {
        if (poll(streams, STREAM_COUNT, clock_milliseconds_until(deadline_ns)) <= 0)
            continue;
        for (size_t i = 0; i < STREAM_COUNT; i++) {
            if (streams[i].revents != 0 &&
                !read_more(streams[i].fd, i == OUTPUT ? &output : messages))
                streams[i].fd = -1;
        }
        if (messages->length > MAX_MESSAGE_BYTES)
            text_truncate(messages, MAX_MESSAGE_BYTES);
        hand_over(process, &output);
    }
    bool is_cut_short = output.length > 0;
    text_free(&output);
    if (streams[OUTPUT].fd >= 0 || streams[MESSAGES].fd >= 0)
        return -ETIMEDOUT;
    return is_cut_short ? -EPROTO : 0;
}

/* It is killed at the deadline, which may have passed. */
static int reap(pid_t pid, int64_t deadline_ns)
{
    int status = 0;
    pid_t reaped = 0;
    while ((reaped = waitpid(pid, &status, WNOHANG)) == 0) {
        if (clock_monotonic() >= deadline_ns) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return -ETIMEDOUT;
        }
        clock_sleep(MILLISECOND);
    }
    if (reaped < 0)
        return -errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -EPROTO;
}

int subprocess_run(const struct subprocess *process, struct text *messages)
{
    int64_t deadline_ns = clock_monotonic() + process->timeout_ns;
    int pipes[STREAM_COUNT][2] = {{-1, -1}, {-1, -1}};
    pid_t pid = 0;
    /* If the caller's parent ignored it, no exit status could be had. */
    signal(SIGCHLD, SIG_DFL);
    int status = pipe2(pipes[OUTPUT], O_CLOEXEC) != 0 || pipe2(pipes[MESSAGES], O_CLOEXEC) != 0
                     ? -errno
                     : -spawn(process, pipes, &pid);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        close(pipes[i][1]);
    if (status == 0) {
        int read_status = follow(process, pipes, deadline_ns, messages);
        status = reap(pid, deadline_ns);
        status = status == 0 ? read_status : status;
    }
    for (size_t i = 0; i < STREAM_COUNT; i++)
        close(pipes[i][0]);
    return status;
}
