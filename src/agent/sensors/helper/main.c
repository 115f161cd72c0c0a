/*
 * The sensors helper's supervisor. It stays root so that it can start each source's reader again,
 * and does nothing else but pass their messages on. It touches no hardware, so it cannot hang.
 */
#include "agent/sensors/helper/source.h"
#include "agent/sensors/protocol.h"
#include "common/scan.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER INT64_MAX

/* Starting a GPU driver takes far longer than reading it. */
enum { TIMEOUTS_TO_START = 12 };

struct child {
    enum power_source source;
    pid_t pid;        /* 0 once it has been reaped */
    int fd;           /* -1 once its pipe has closed */
    bool reported;    /* the agent has been told why it ends */
    bool is_given_up; /* it is absent, or denied */
    bool ever_worked;
    int64_t working_since_ns;
    int64_t due_ns; /* to be killed if it runs, and otherwise to be started */
    int64_t backoff_ns;
};

static struct helper_settings settings;
static struct child children[POWER_SOURCE_COUNT];

/* An agent that is too busy to listen misses a sample, which costs a counter nothing. */
static void send_to_agent(const struct child *child, const char *message)
{
    char name[8];
    snprintf(name, sizeof name, "%s ", power_source_names[child->source]);
    struct iovec parts[] = {{name, strlen(name)}, {(char *)message, strlen(message)}};
    sendmsg(HELPER_SOCKET_FD, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
            MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void report_failure(struct child *child, const char *what, const char *detail)
{
    char message[SENSOR_PROBLEM_SIZE];
    snprintf(message, sizeof message, "failed %s %s%s\n", power_source_names[child->source], what,
             detail);
    if (!child->reported)
        send_to_agent(child, message);
    child->reported = true;
}

static void close_other_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    if (listing == NULL)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(listing)) != NULL;) {
        const char *digits = entry->d_name;
        uint32_t fd = 0;
        if (scan_number32(&digits, &fd) && fd > HELPER_SOCKET_FD && (int)fd != dirfd(listing))
            close((int)fd);
    }
    closedir(listing);
}

static void unblock_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void plan_restart(struct child *child)
{
    int64_t now_ns = clock_monotonic();
    int64_t worked_ns = child->working_since_ns > 0 ? now_ns - child->working_since_ns : 0;
    child->backoff_ns =
        backoff_next(child->backoff_ns, settings.interval_ns[child->source], worked_ns);
    child->due_ns = child->is_given_up ? NEVER : now_ns + child->backoff_ns;
}

static void start(struct child *child)
{
    int ends[2] = {-1, -1};
    pid_t supervisor = getpid();
    child->reported = false;
    child->working_since_ns = 0;
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        dup2(ends[1], HELPER_SOCKET_FD);
        close_other_descriptors();
        signal(SIGCHLD, SIG_DFL);
        unblock_signals();
        reader_run(&settings, child->source, supervisor);
    }
    if (pid < 0) {
        report_failure(child, "cannot be started: ", strerror(errno));
        close(ends[0]);
        plan_restart(child);
    } else {
        child->pid = pid;
        child->fd = ends[0];
        child->due_ns = clock_monotonic() + TIMEOUTS_TO_START * settings.timeout_ns;
    }
    close(ends[1]);
}

static void stop_listening(struct child *child)
{
    if (child->fd >= 0)
        close(child->fd);
    child->fd = -1;
}

static void forward_message(struct child *child, const char *message)
{
    const char *word = message;
    /* The agent drops the values sooner. This leaves a library time to give its own reason. */
    child->due_ns = clock_monotonic() + helper_settings_timeout_ns(&settings, child->source) +
                    settings.timeout_ns;
    if (scan_literal(&word, READER_ALIVE))
        return;
    if (scan_literal(&word, "sample")) {
        child->ever_worked = true;
        if (child->working_since_ns == 0)
            child->working_since_ns = clock_monotonic();
    } else if (scan_literal(&word, "absent") && child->ever_worked) {
        report_failure(child, "has gone", "");
        return;
    } else {
        child->is_given_up = strcmp(message, "absent\n") == 0 || scan_literal(&word, "denied");
        child->reported = true;
    }
    send_to_agent(child, message);
}

/* False if there was no message. */
static bool receive_from(struct child *child)
{
    static char message[MAX_MESSAGE_BYTES];
    if (child->fd < 0)
        return false;
    ssize_t length = recv(child->fd, message, sizeof message - 1, MSG_DONTWAIT);
    if (length > 0) {
        message[length] = '\0';
        forward_message(child, message);
    } else if (length == 0 || errno != EAGAIN) {
        stop_listening(child);
    }
    return length > 0;
}

static void reap(struct child *child)
{
    int status = 0;
    if (child->pid == 0 || waitpid(child->pid, &status, WNOHANG) == 0)
        return;
    while (receive_from(child))
        continue;
    stop_listening(child);
    report_failure(
        child, "has crashed: ", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    child->pid = 0;
    plan_restart(child);
}

/* A reader stuck in the kernel outlasts SIGKILL. It gets no successor, which would stick too. */
static void act_when_due(struct child *child)
{
    if (clock_monotonic() < child->due_ns)
        return;
    if (child->pid == 0) {
        start(child);
        return;
    }
    kill(child->pid, SIGKILL);
    report_failure(child, "does not answer", "");
    stop_listening(child);
    child->due_ns = NEVER;
}

/* False once the agent has gone, or there is nothing left to read. */
static bool supervise_once(void)
{
    struct pollfd sockets[POWER_SOURCE_COUNT + 1];
    int64_t due_ns = NEVER;
    bool has_work = false;
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        act_when_due(&children[i]);
        sockets[i] = (struct pollfd){.fd = children[i].fd, .events = POLLIN};
        due_ns = children[i].due_ns < due_ns ? children[i].due_ns : due_ns;
        has_work |= children[i].pid != 0 || children[i].due_ns != NEVER;
    }
    if (!has_work)
        return false;
    sockets[POWER_SOURCE_COUNT] = (struct pollfd){.fd = HELPER_SOCKET_FD, .events = POLLIN};
    sigset_t none;
    sigemptyset(&none);
    int wait_ms = clock_milliseconds_until(due_ns);
    struct timespec timeout = {wait_ms / 1000, wait_ms % 1000 * MILLISECOND};
    bool interrupted = ppoll(sockets, POWER_SOURCE_COUNT + 1, &timeout, &none) < 0;
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        if (sockets[i].revents != 0)
            receive_from(&children[i]);
        if (interrupted || children[i].fd < 0)
            reap(&children[i]);
    }
    return sockets[POWER_SOURCE_COUNT].revents == 0;
}

/* Gives the readers a moment to log out of the BMC. The kernel kills those that are left. */
static void stop_readers(void)
{
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++)
        stop_listening(&children[i]);
    for (int64_t until_ns = clock_monotonic() + 150 * MILLISECOND; clock_monotonic() < until_ns;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0)
            return;
        if (reaped == 0)
            usleep(1000);
    }
}

static void wake_up(int signal_number)
{
    (void)signal_number;
}

int main(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0))
        return puts(HELPER_NAME " " LINUX_CGROUPS_VERSION) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (recv(HELPER_SOCKET_FD, &settings, sizeof settings, MSG_TRUNC) != sizeof settings ||
        settings.version != PROTOCOL_VERSION) {
        fputs(HELPER_NAME ": only pmdalinux_cgroups " LINUX_CGROUPS_VERSION " can run this\n",
              stderr);
        return EXIT_FAILURE;
    }
    close_other_descriptors();
    prctl(PR_SET_NAME, "sensors-helper");
    prctl(PR_SET_DUMPABLE, 0L);
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_ended, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake_up}, NULL);

    for (enum power_source i = 0; i < POWER_SOURCE_COUNT; i++)
        children[i] = (struct child){
            .source = i, .fd = -1, .due_ns = settings.interval_ns[i] > 0 ? 0 : NEVER};
    while (supervise_once())
        continue;
    stop_readers();
    return EXIT_SUCCESS;
}
