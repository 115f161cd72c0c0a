/*
 * Usage: crowd add     for each input line, "UID runs|sleeps CGROUP...", makes the cgroups and
 *                      leaves a process of that user's in them
 *        crowd stir    has every process that does not sleep run once
 */
#include "crowd.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static void make_path(char *path)
{
    if (mkdir(path, 0755) == 0)
        return;
    char *slash = strrchr(path, '/');
    if (errno != ENOENT || slash == NULL)
        err(EXIT_FAILURE, "%s", path);
    *slash = '\0';
    make_path(path);
    *slash = '/';
    make_path(path);
}

static void place(pid_t pid, uid_t uid, char *cgroup)
{
    make_path(cgroup);
    char *path = alloc_format("%s/cgroup.procs", cgroup);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%d", pid) < 0 || chown(cgroup, uid, uid) != 0)
        err(EXIT_FAILURE, "%s", path);
    close(fd);
    free(path);
}

/* A page fault changes the memory statistics, and reading the clock books the CPU time. */
static void work(char *page)
{
    madvise(page, 1, MADV_DONTNEED);
    *page = 1;
    clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static _Noreturn void be_member(struct crowd *crowd, uid_t uid, bool sleeps)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || setuid(uid) != 0) {
        warn("cannot start a step's process");
        _exit(EXIT_FAILURE);
    }
    for (;;) {
        unsigned int round = crowd->round;
        work(page);
        if (++crowd->finished == crowd->members)
            futex_wake(&crowd->finished);
        /* It catches no signal, so this never returns. */
        if (sleeps)
            pause();
        while (crowd->round == round)
            futex_wait(&crowd->round, round, NULL);
    }
}

static void add_member(struct crowd *crowd, char *line)
{
    uid_t uid = (uid_t)parse_count(strsep(&line, " "));
    bool sleeps = strcmp(strsep(&line, " "), "sleeps") == 0;
    crowd->members++;
    crowd->sleepers += sleeps;
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    if (pid == 0)
        be_member(crowd, uid, sleeps);
    while (line != NULL)
        place(pid, uid, strsep(&line, " "));
}

int main(int argc, char **argv)
{
    bool adding = argc == 2 && strcmp(argv[1], "add") == 0;
    if (!adding && (argc != 2 || strcmp(argv[1], "stir") != 0))
        errx(EXIT_FAILURE, "usage: crowd add|stir");
    struct crowd *crowd = crowd_open();
    for (char line[PATH_MAX]; adding && fgets(line, sizeof line, stdin) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        add_member(crowd, line);
    }
    crowd_await(crowd);
    crowd_stir(crowd);
    return EXIT_SUCCESS;
}
