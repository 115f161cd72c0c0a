#include "jobs/crew.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

/* How far the workers may run ahead of the rounds, beyond the time-out. It bounds memory. */
#define BACKLOG_NS SECOND
#define FIRST_RETRY_NS (125 * MILLISECOND)
#define LONGEST_RETRY_NS (2 * SECOND)
#define STEADY_GAP_NS (250 * MILLISECOND)

/* The spare descriptors are for look-ups, and for files that libraries read. */
enum { STACK_BYTES = 512 << 10, SPARE_DESCRIPTORS = 12 };

int64_t crew_tick_after(const struct crew *crew, int64_t time_ns)
{
    if (time_ns < crew->origin_ns)
        return crew->origin_ns;
    return time_ns + crew->interval_ns - (time_ns - crew->origin_ns) % crew->interval_ns;
}

void crew_set_origin(struct crew *crew, int64_t origin_ns)
{
    crew->origin_ns = crew->collecting_ns = origin_ns;
    for (struct worker *worker = crew->workers; worker < crew->workers + crew->count; worker++) {
        if (!worker->busy)
            worker->due_ns = origin_ns;
        pthread_cond_signal(&worker->wake);
    }
}

static void free_crew(struct crew *crew)
{
    for (struct worker *worker = crew->workers; worker < crew->workers + crew->count; worker++) {
        while (!STAILQ_EMPTY(&worker->deliveries)) {
            struct delivery *delivery = STAILQ_FIRST(&worker->deliveries);
            STAILQ_REMOVE_HEAD(&worker->deliveries, link);
            if (delivery->sample != NULL)
                crew->probe->discard(delivery->sample);
            free(delivery->failure);
            free(delivery);
        }
        pthread_cond_destroy(&worker->wake);
        free(worker->address);
    }
    close(crew->ready_fd);
    pthread_mutex_destroy(&crew->lock);
    free(crew->workers);
    free(crew);
}

static void leave(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    bool last = --crew->members == 0;
    pthread_mutex_unlock(&crew->lock);
    if (last)
        free_crew(crew);
}

static void move_on(struct worker *worker, int64_t after_ns)
{
    struct crew *crew = worker->crew;
    worker->due_ns = crew_tick_after(crew, after_ns);
    if (worker->awaited && (worker->down || worker->due_ns > crew->collecting_ns)) {
        worker->awaited = false;
        if (--crew->awaited == 0)
            eventfd_write(crew->ready_fd, 1);
    }
}

static void take_sample(struct worker *worker, int64_t asked_ns)
{
    struct crew *crew = worker->crew;
    int64_t tick_ns = worker->due_ns;
    worker->busy = true;
    pthread_mutex_unlock(&crew->lock);
    struct delivery *delivery = alloc_zeroed(1, sizeof *delivery);
    delivery->tick_ns = tick_ns;
    delivery->sample = crew->probe->take(worker->state, &delivery->failure);
    int64_t now_ns = delivery->arrived_ns = clock_monotonic();
    delivery->took_ns = now_ns - asked_ns;
    pthread_mutex_lock(&crew->lock);
    worker->busy = false;
    STAILQ_INSERT_TAIL(&worker->deliveries, delivery, link);

    bool failed = delivery->sample == NULL;
    if (failed && crew->timeout_ns != ROUNDS_PATIENT) {
        worker->down = true;
        worker->retry_ns = MIN(MAX(2 * worker->retry_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
        move_on(worker, MAX(tick_ns, asked_ns + worker->retry_ns - crew->interval_ns / 2));
        return;
    }
    worker->retry_ns = 0;
    if (!failed && crew->arrived_ns == 0)
        crew->first_delay_ns = now_ns - tick_ns;
    if (!failed)
        crew->arrived_ns = now_ns;
    worker->down = worker->down && now_ns - asked_ns > crew->timeout_ns;
    move_on(worker, tick_ns);
}

static bool is_too_far_ahead(const struct worker *worker)
{
    const struct crew *crew = worker->crew;
    int64_t timeout_ns = crew->timeout_ns != ROUNDS_PATIENT ? crew->timeout_ns : 0;
    return worker->due_ns - crew->collecting_ns > timeout_ns + BACKLOG_NS;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct crew *crew = worker->crew;
    pthread_mutex_lock(&crew->lock);
    int64_t asked_ns = clock_monotonic();
    if (!crew->stopping && crew->origin_ns == CREW_NEVER)
        take_sample(worker, asked_ns);
    while (!crew->stopping) {
        /* After a late sample the next keeps its distance: a rate over no time means nothing. */
        int64_t start_ns =
            MAX(worker->due_ns, asked_ns + MIN(crew->interval_ns / 2, STEADY_GAP_NS));
        int64_t now_ns = clock_monotonic();
        if (start_ns == CREW_NEVER) {
            pthread_cond_wait(&worker->wake, &crew->lock);
        } else if (now_ns < start_ns) {
            struct timespec until = {start_ns / SECOND, start_ns % SECOND};
            pthread_cond_timedwait(&worker->wake, &crew->lock, &until);
        } else if (now_ns - worker->due_ns >= crew->interval_ns) {
            move_on(worker, now_ns - crew->interval_ns);
        } else if (is_too_far_ahead(worker) && !STAILQ_EMPTY(&worker->deliveries)) {
            crew->dropped = true;
            move_on(worker, worker->due_ns);
        } else {
            asked_ns = now_ns;
            take_sample(worker, asked_ns);
        }
    }
    pthread_mutex_unlock(&crew->lock);
    crew->probe->close(worker->state);
    leave(crew);
    return NULL;
}

/* Raises the limit on open files if that helps. */
static char *find_room(size_t hosts)
{
    if (hosts > ROUNDS_MOST_HOSTS)
        return alloc_format("%zu hosts are too many: PCP's library can reach %d from one process. "
                            "Split the list, and run one command for each part",
                            hosts, ROUNDS_MOST_HOSTS);
    int needed = 0;
    for (size_t unused = 0; unused < hosts + SPARE_DESCRIPTORS; needed++)
        unused += fcntl(needed, F_GETFD) < 0 ? 1 : 0;
    if (needed > FD_SETSIZE)
        return alloc_format("%zu hosts are too many beside the files that are open already", hosts);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur >= (rlim_t)needed)
        return NULL;
    limit.rlim_cur = (rlim_t)needed;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        return NULL;
    return alloc_format("%zu hosts need %d open files, and the limit (ulimit -n) is %ju", hosts,
                        needed, (uintmax_t)limit.rlim_max);
}

/* The threads get no signals: libpcp gives up a fetch that is interrupted. */
static int start_thread(struct worker *worker)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    int error = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

static int add_worker(struct crew *crew, const struct host *host, void *context)
{
    struct worker *worker = &crew->workers[crew->count];
    *worker = (struct worker){
        .crew = crew, .address = alloc_string(host->address), .due_ns = crew->collecting_ns};
    worker->state = crew->probe->open(worker->address, context);
    STAILQ_INIT(&worker->deliveries);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->wake, &monotonic);

    int error = start_thread(worker);
    if (error != 0) {
        crew->probe->close(worker->state);
        free(worker->address);
        return error;
    }
    crew->count++;
    crew->members++;
    return 0;
}

struct crew *crew_start(const struct rounds_plan *plan, char **refusal)
{
    *refusal = find_room(plan->host_count);
    if (*refusal != NULL)
        return NULL;
    struct crew *crew = alloc_zeroed(1, sizeof *crew);
    *crew = (struct crew){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .probe = plan->probe,
                          .interval_ns = plan->interval_ns,
                          .timeout_ns = plan->timeout_ns,
                          .origin_ns = CREW_NEVER,
                          .collecting_ns = clock_monotonic(),
                          .members = 1,
                          .workers = alloc_zeroed(plan->host_count, sizeof *crew->workers)};
    crew->ready_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int error = crew->ready_fd < 0 ? errno : 0;
    pthread_mutex_lock(&crew->lock);
    for (size_t i = 0; i < plan->host_count && error == 0; i++)
        error = add_worker(crew, &plan->hosts[i], plan->context);
    crew->stopping = error != 0;
    pthread_mutex_unlock(&crew->lock);
    if (error == 0)
        return crew;
    *refusal = alloc_format("cannot start a thread for each of %zu hosts (see ulimit -u): %s",
                            plan->host_count, strerror(error));
    crew_stop(crew);
    return NULL;
}

void crew_stop(struct crew *crew)
{
    bool *idle = alloc_zeroed(crew->count, sizeof *idle);
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    for (size_t i = 0; i < crew->count; i++) {
        idle[i] = !crew->workers[i].busy;
        pthread_cond_signal(&crew->workers[i].wake);
    }
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->count; i++) {
        if (idle[i])
            pthread_join(crew->workers[i].thread, NULL);
        else
            pthread_detach(crew->workers[i].thread);
    }
    free(idle);
    leave(crew);
}
