/*
 * The crowd is one process in each step. They sleep until stirred, and then each runs once, so
 * that whoever reads next finds the kernel's statistics changed.
 */
#ifndef BENCH_CROWD_H
#define BENCH_CROWD_H

#include "measure.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CROWD_FILE "/run/qa/crowd"

enum { CROWD_PATIENCE_S = 120 };

struct crowd {
    atomic_uint round;
    atomic_uint members;
    atomic_uint sleepers; /* members that run only when they start */
    atomic_uint finished;
};

static inline struct crowd *crowd_open(void)
{
    require_rig();
    int fd = open(CROWD_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, sizeof(struct crowd)) != 0)
        err(EXIT_FAILURE, CROWD_FILE);
    struct crowd *crowd = mmap(NULL, sizeof *crowd, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (crowd == MAP_FAILED)
        err(EXIT_FAILURE, CROWD_FILE);
    close(fd);
    return crowd;
}

/* False if the time ran out. */
static inline bool futex_wait(atomic_uint *word, unsigned int seen, const struct timespec *timeout)
{
    return syscall(SYS_futex, word, FUTEX_WAIT, seen, timeout) == 0 || errno != ETIMEDOUT;
}

static inline void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static inline void crowd_await(struct crowd *crowd)
{
    for (unsigned int seen = 0; (seen = crowd->finished) != crowd->members;) {
        if (!futex_wait(&crowd->finished, seen, &(struct timespec){.tv_sec = CROWD_PATIENCE_S}))
            errx(EXIT_FAILURE, "only %u of %u steps ran", crowd->finished, crowd->members);
    }
}

/* Returns once every step that does not sleep has run. */
static inline void crowd_stir(struct crowd *crowd)
{
    crowd->finished = crowd->sleepers;
    crowd->round++;
    futex_wake(&crowd->round);
    crowd_await(crowd);
}

#endif
