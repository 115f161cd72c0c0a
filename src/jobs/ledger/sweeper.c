#include "jobs/ledger/sweeper.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/ledger/directory.h"
#include "jobs/message.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAST_SWEEP_NS (2 * SECOND)
/* Between sweeps for room, while they cannot make enough of it. */
#define ROOM_RETRY_NS (30 * SECOND)

struct sweeper {
    int64_t period_ns;
    const char *config_path;
    const char *host;
    int64_t due_ns;
    pid_t child;
    int messages_fd; /* the child's standard error */
    struct text said;
    struct directory spool;
    int64_t room_due_ns;
    bool is_prompt;
    uint64_t written; /* when the last sweep started */
};

int64_t sweeper_wait_ns(const char *host, int64_t period_ns, int64_t now_ns)
{
    /* Names that differ in their last digit must fall far apart. */
    uint64_t hash = text_hash(host);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    int64_t phase_ns = (int64_t)((hash ^ hash >> 32) % (uint64_t)period_ns);
    return period_ns - (now_ns + phase_ns) % period_ns;
}

static void schedule(struct sweeper *sweeper)
{
    int64_t wait_ns = sweeper_wait_ns(sweeper->host, sweeper->period_ns, clock_wall());
    sweeper->due_ns = clock_monotonic() + wait_ns;
}

struct sweeper *sweeper_new(const struct record_config *config, const char *config_path,
                            const char *host)
{
    struct sweeper *sweeper = alloc_zeroed(1, sizeof *sweeper);
    *sweeper = (struct sweeper){config->sweep_ns, config_path, host, .messages_fd = -1};
    directory_open(&sweeper->spool, config->spool, config);
    if (directory_is_in_memory(&sweeper->spool)) {
        sweeper->is_prompt = config->central != NULL;
        message_print("%s " SPOOL_IN_MEMORY "%s", config->spool,
                      sweeper->is_prompt ? SPOOL_IS_DELIVERED : SPOOL_IS_ONLY_COPY);
    }
    schedule(sweeper);
    return sweeper;
}

static void become_sweep(const struct sweeper *sweeper, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    dup2(sweeper->messages_fd, STDERR_FILENO);
    /* pcp(1) passes the recorder's options in these. */
    unsetenv("PCP_ARCHIVE");
    unsetenv("PCP_HOST");
    unsetenv("PCP_INTERVAL");
    execl("/proc/self/exe", program_invocation_name, "record", "--sweep",
          sweeper->config_path != NULL ? "--config" : NULL, sweeper->config_path, NULL);
    message_print("cannot start a sweep: %s", strerror(errno));
    _exit(EXIT_FAILURE);
}

static void start(struct sweeper *sweeper)
{
    pid_t parent = getpid();
    sweeper->messages_fd = memfd_create("sweep", MFD_CLOEXEC);
    pid_t child = fork();
    if (child == 0)
        become_sweep(sweeper, parent);
    if (child < 0) {
        message_print("cannot start a sweep: %s", strerror(errno));
        close(sweeper->messages_fd);
    }
    sweeper->child = MAX(child, 0);
}

/* An outage is logged once, not at every sweep. */
static void pass_on_messages(struct sweeper *sweeper, bool delivered)
{
    char messages[16 * 1024] = "";
    ssize_t length = pread(sweeper->messages_fd, messages, sizeof messages - 1, 0);
    close(sweeper->messages_fd);
    if (length <= 0 && !delivered)
        return;
    if (strcmp(messages, text_string(&sweeper->said)) != 0)
        fputs(messages, stderr);
    if (length == 0 && sweeper->said.length > 0)
        message_print("sweeps succeed again");
    text_truncate(&sweeper->said, 0);
    if (!delivered)
        text_append(&sweeper->said, messages);
}

static bool is_idle(struct sweeper *sweeper)
{
    int status = 0;
    if (sweeper->child == 0)
        return true;
    if (waitpid(sweeper->child, &status, WNOHANG) == 0)
        return false;
    sweeper->child = 0;
    pass_on_messages(sweeper, status == 0);
    return true;
}

int64_t sweeper_poll(struct sweeper *sweeper, uint64_t written)
{
    bool idle = is_idle(sweeper);
    int64_t now_ns = clock_monotonic();
    bool is_low = directory_is_low(&sweeper->spool);
    if (!is_low)
        sweeper->room_due_ns = 0;
    bool has_news = sweeper->is_prompt && written != sweeper->written;
    if (idle &&
        (now_ns >= sweeper->due_ns || has_news || (is_low && now_ns >= sweeper->room_due_ns))) {
        start(sweeper);
        sweeper->written = written;
        sweeper->room_due_ns = is_low ? now_ns + ROOM_RETRY_NS : 0;
    }
    if (now_ns >= sweeper->due_ns)
        schedule(sweeper);
    return has_news && !idle ? MIN(sweeper->due_ns, now_ns + SECOND) : sweeper->due_ns;
}

static bool await_idle(struct sweeper *sweeper, int64_t deadline_ns)
{
    while (!is_idle(sweeper)) {
        if (clock_monotonic() >= deadline_ns)
            return false;
        clock_sleep(5 * MILLISECOND);
    }
    return true;
}

void sweeper_free(struct sweeper *sweeper)
{
    if (sweeper == NULL)
        return;
    int64_t deadline_ns = clock_monotonic() + LAST_SWEEP_NS;
    if (await_idle(sweeper, deadline_ns))
        start(sweeper);
    if (!await_idle(sweeper, deadline_ns)) {
        kill(sweeper->child, SIGKILL);
        close(sweeper->messages_fd);
    }
    directory_close(&sweeper->spool);
    text_free(&sweeper->said);
    free(sweeper);
}
