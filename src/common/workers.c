#include "common/workers.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_THREADS = 128, MAX_IDLE = 2, THREADS_PER_QUEUE = 4, STACK_BYTES = 512 * 1024 };

/* One thread works through the queue. Another starts only when it has been held up this long. */
#define STUCK_AFTER_NS (2 * MILLISECOND)

TAILQ_HEAD(tasks, worker_task);

/*
 * Starting a thread blocks while any process is being moved between cgroups, which is just when
 * the main thread must not. So a worker starts the next one, and a few stay while they are idle.
 */
struct workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct worker_task *offered; /* to an idle thread; it counts as running */
    struct tasks waiting;
    struct tasks running;
    struct tasks done;
    size_t threads;
    size_t idle; /* of those, with any that is being started */
    bool shutting_down;
    int ready_fd;
};

static void move(struct worker_task *task, struct tasks *from, struct tasks *to)
{
    TAILQ_REMOVE(from, task, link);
    TAILQ_INSERT_TAIL(to, task, link);
}

static void finish_all(struct tasks *tasks, void *context)
{
    for (struct worker_task *task = TAILQ_FIRST(tasks), *next = NULL; task != NULL; task = next) {
        next = TAILQ_NEXT(task, link);
        task->finish(task, context);
    }
}

/* Whoever leaves last, the owner or a thread, frees the pool. */
static void unlock_and_leave(struct workers *workers)
{
    bool last = workers->shutting_down && workers->threads == 0;
    pthread_mutex_unlock(&workers->lock);
    if (!last)
        return;
    finish_all(&workers->waiting, NULL);
    finish_all(&workers->running, NULL);
    finish_all(&workers->done, NULL);
    close(workers->ready_fd);
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

static bool queue_has_room(const struct workers *workers, uint64_t queue)
{
    size_t running = 0;
    const struct worker_task *task = NULL;
    TAILQ_FOREACH (task, &workers->running, link)
        running += task->queue == queue ? 1 : 0;
    return running < THREADS_PER_QUEUE;
}

static struct worker_task *next_runnable(const struct workers *workers)
{
    struct worker_task *task = TAILQ_FIRST(&workers->waiting);
    while (task != NULL && !queue_has_room(workers, task->queue))
        task = TAILQ_NEXT(task, link);
    return task;
}

static struct worker_task *claim_next(struct workers *workers)
{
    struct worker_task *task = next_runnable(workers);
    if (task != NULL) {
        move(task, &workers->waiting, &workers->running);
        task->started_ns = clock_monotonic();
    }
    return task;
}

static void *work(void *argument);

/* Gives the lock up meanwhile. */
static void start_thread(struct workers *workers)
{
    workers->threads++;
    workers->idle++;
    pthread_mutex_unlock(&workers->lock);
    pthread_attr_t attributes;
    pthread_t thread = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(&thread, &attributes, work, workers) == 0;
    pthread_attr_destroy(&attributes);
    pthread_mutex_lock(&workers->lock);
    workers->threads -= started ? 0 : 1;
    workers->idle -= started ? 0 : 1;
}

/* Runs the task, and then any that wait. */
static void run_tasks(struct workers *workers, struct worker_task *task)
{
    for (; task != NULL; task = workers->shutting_down ? NULL : claim_next(workers)) {
        pthread_mutex_unlock(&workers->lock);
        task->run(task);
        pthread_mutex_lock(&workers->lock);
        if (TAILQ_EMPTY(&workers->done))
            eventfd_write(workers->ready_fd, 1);
        move(task, &workers->running, &workers->done);
    }
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->shutting_down && workers->idle <= MAX_IDLE) {
        struct worker_task *task = workers->offered;
        if (task == NULL) {
            pthread_cond_wait(&workers->wake, &workers->lock);
            continue;
        }
        workers->offered = NULL;
        if (--workers->idle == 0 && workers->threads < MAX_THREADS)
            start_thread(workers);
        run_tasks(workers, task);
        workers->idle++;
    }
    workers->idle--;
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
    pthread_cond_init(&workers->wake, NULL);
    TAILQ_INIT(&workers->waiting);
    TAILQ_INIT(&workers->running);
    TAILQ_INIT(&workers->done);
    workers->ready_fd = ready_fd;
    return workers;
}

void workers_free(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->shutting_down = true;
    pthread_cond_broadcast(&workers->wake);
    unlock_and_leave(workers);
}

int workers_fd(const struct workers *workers)
{
    return workers->ready_fd;
}

static bool any_started_recently(const struct workers *workers)
{
    const struct worker_task *newest = TAILQ_LAST(&workers->running, tasks);
    return newest != NULL && clock_monotonic() - newest->started_ns < STUCK_AFTER_NS;
}

int64_t workers_dispatch(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    bool can_grow = workers->threads < MAX_THREADS;
    if (workers->idle == 0 && can_grow && next_runnable(workers) != NULL)
        start_thread(workers);
    if (workers->idle > 0 && workers->offered == NULL && !any_started_recently(workers))
        workers->offered = claim_next(workers);
    if (workers->offered != NULL)
        pthread_cond_signal(&workers->wake);
    bool more = (can_grow || workers->idle > 0) && next_runnable(workers) != NULL;
    pthread_mutex_unlock(&workers->lock);
    return more ? clock_monotonic() + STUCK_AFTER_NS : INT64_MAX;
}

void workers_submit(struct workers *workers, struct worker_task *task)
{
    task->workers = workers;
    task->submitted_ns = clock_monotonic();
    pthread_mutex_lock(&workers->lock);
    TAILQ_INSERT_TAIL(&workers->waiting, task, link);
    pthread_mutex_unlock(&workers->lock);
}

int64_t workers_newest_pending(struct workers *workers)
{
    int64_t newest_ns = 0;
    pthread_mutex_lock(&workers->lock);
    const struct tasks *lists[] = {&workers->waiting, &workers->running, &workers->done};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct worker_task *task = NULL;
        TAILQ_FOREACH (task, lists[i], link)
            newest_ns = task->submitted_ns > newest_ns ? task->submitted_ns : newest_ns;
    }
    pthread_mutex_unlock(&workers->lock);
    return newest_ns;
}

void workers_collect(struct workers *workers, void *context)
{
    eventfd_t count = 0;
    struct tasks done = TAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&workers->lock);
    eventfd_read(workers->ready_fd, &count);
    TAILQ_CONCAT(&done, &workers->done, link);
    pthread_mutex_unlock(&workers->lock);
    finish_all(&done, context);
}
