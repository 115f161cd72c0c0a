#include "common/workers.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_THREADS = 128, THREADS_PER_LANE = 4, STACK_BYTES = 512 * 1024 };

/* One thread works through the queue. Another starts only when it has been held up this long. */
#define STUCK_AFTER_NS (2 * MILLISECOND)

TAILQ_HEAD(errands, errand);

/* A thread lives only while it has an errand. */
struct workers {
    pthread_mutex_t lock;
    struct errands waiting;
    struct errands running;
    struct errands done;
    size_t threads;
    bool abandoned;
    int ready_fd;
};

static void move(struct errand *errand, struct errands *from, struct errands *to)
{
    TAILQ_REMOVE(from, errand, link);
    TAILQ_INSERT_TAIL(to, errand, link);
}

static void finish_all(struct errands *errands, void *context)
{
    for (struct errand *errand = TAILQ_FIRST(errands), *next = NULL; errand != NULL;
         errand = next) {
        next = TAILQ_NEXT(errand, link);
        errand->finish(errand, context);
    }
}

/* Whoever leaves last, the owner or a thread, frees the pool. */
static void unlock_and_leave(struct workers *workers)
{
    bool last = workers->abandoned && workers->threads == 0;
    pthread_mutex_unlock(&workers->lock);
    if (!last)
        return;
    finish_all(&workers->waiting, NULL);
    finish_all(&workers->done, NULL);
    close(workers->ready_fd);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

static bool lane_has_room(const struct workers *workers, uint64_t lane)
{
    size_t running = 0;
    const struct errand *errand = NULL;
    TAILQ_FOREACH (errand, &workers->running, link)
        running += errand->lane == lane ? 1 : 0;
    return running < THREADS_PER_LANE;
}

static struct errand *next_in_line(const struct workers *workers)
{
    struct errand *errand = TAILQ_FIRST(&workers->waiting);
    while (errand != NULL && !lane_has_room(workers, errand->lane))
        errand = TAILQ_NEXT(errand, link);
    return errand;
}

static struct errand *claim_next(struct workers *workers)
{
    struct errand *errand = next_in_line(workers);
    if (errand != NULL) {
        move(errand, &workers->waiting, &workers->running);
        errand->started_ns = clock_monotonic();
    }
    return errand;
}

static void *work(void *argument)
{
    struct errand *errand = argument;
    struct workers *workers = errand->workers;
    for (;;) {
        errand->run(errand);
        pthread_mutex_lock(&workers->lock);
        if (TAILQ_EMPTY(&workers->done))
            eventfd_write(workers->ready_fd, 1);
        move(errand, &workers->running, &workers->done);
        errand = workers->abandoned ? NULL : claim_next(workers);
        if (errand == NULL)
            break;
        pthread_mutex_unlock(&workers->lock);
    }
    workers->threads--;
    unlock_and_leave(workers);
    return NULL;
}

struct workers *workers_new(void)
{
    int ready_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (ready_fd < 0)
        return NULL;
    struct workers *workers = alloc_zeroed(1, sizeof *workers);
    pthread_mutex_init(&workers->lock, NULL);
    TAILQ_INIT(&workers->waiting);
    TAILQ_INIT(&workers->running);
    TAILQ_INIT(&workers->done);
    workers->ready_fd = ready_fd;
    return workers;
}

void workers_free(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->abandoned = true;
    unlock_and_leave(workers);
}

int workers_fd(const struct workers *workers)
{
    return workers->ready_fd;
}

static bool start_thread(struct errand *errand)
{
    pthread_attr_t attributes;
    pthread_t thread = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(&thread, &attributes, work, errand) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static bool any_is_moving(const struct workers *workers)
{
    const struct errand *newest = TAILQ_LAST(&workers->running, errands);
    return newest != NULL && clock_monotonic() - newest->started_ns < STUCK_AFTER_NS;
}

int64_t workers_dispatch(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    struct errand *errand =
        workers->threads < MAX_THREADS && !any_is_moving(workers) ? claim_next(workers) : NULL;
    if (errand != NULL && start_thread(errand))
        workers->threads++;
    else if (errand != NULL)
        move(errand, &workers->running, &workers->waiting);
    bool more = workers->threads < MAX_THREADS && next_in_line(workers) != NULL;
    pthread_mutex_unlock(&workers->lock);
    return more ? clock_monotonic() + STUCK_AFTER_NS : INT64_MAX;
}

void workers_send(struct workers *workers, struct errand *errand)
{
    errand->workers = workers;
    errand->sent_ns = clock_monotonic();
    pthread_mutex_lock(&workers->lock);
    TAILQ_INSERT_TAIL(&workers->waiting, errand, link);
    pthread_mutex_unlock(&workers->lock);
}

int64_t workers_newest_unanswered(struct workers *workers)
{
    int64_t newest_ns = 0;
    pthread_mutex_lock(&workers->lock);
    const struct errands *lists[] = {&workers->waiting, &workers->running, &workers->done};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct errand *errand = NULL;
        TAILQ_FOREACH (errand, lists[i], link)
            newest_ns = errand->sent_ns > newest_ns ? errand->sent_ns : newest_ns;
    }
    pthread_mutex_unlock(&workers->lock);
    return newest_ns;
}

void workers_collect(struct workers *workers, void *context)
{
    eventfd_t count = 0;
    struct errands done = TAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&workers->lock);
    eventfd_read(workers->ready_fd, &count);
    TAILQ_CONCAT(&done, &workers->done, link);
    pthread_mutex_unlock(&workers->lock);
    finish_all(&done, context);
}
