#include "jobs/pcp/host_poller.h"

#include "common/alloc.h"
#include "jobs/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

/* The threads behind the rounds, and what they share. */

/* The time of a tick that is not known yet. */
#define POOL_NEVER INT64_MAX

/* What came of one tick: a sample or a failure. */
struct tick_result {
    int64_t tick_ns;
    int64_t arrived_ns;
    int64_t took_ns;
    void *sample;
    char *failure;
    STAILQ_ENTRY(tick_result) link;
};

struct worker {
    struct worker_pool *pool;
    char *address;
    void *state;
    pthread_t thread;
    pthread_cond_t wake;
    int64_t due_ns;   /* the tick that it is taking or waiting for: it is past all before */
    int64_t retry_ns; /* the pause after its last failure */
    bool busy;
    bool down;    /* it failed or was too slow, and is not waited for */
    bool awaited; /* it is counted in the pool's `awaited` */
    STAILQ_HEAD(, tick_result) results;
};

/* `lock` guards all that changes, in the workers too. The last to leave frees the pool. */
struct worker_pool {
    pthread_mutex_t lock;
    const struct probe *probe;
    int64_t interval_ns;
    int64_t timeout_ns;
    int64_t origin_ns;      /* the ticks are whole intervals from this */
    int64_t collecting_ns;  /* the tick of the next round */
    int64_t first_delay_ns; /* from the start to the first sample of any host */
    int64_t arrived_ns;     /* of the latest sample; 0 before the first */
    bool dropped;           /* a tick was left out, since the rounds were not collected */
    size_t awaited;
    int ready_fd; /* an eventfd, written when `awaited` falls to 0 */
    bool stopping;
    size_t members;
    struct worker *workers;
    size_t count;
};

/* How far the workers may run ahead of the rounds, beyond the time-out. It bounds memory. */
#define BACKLOG_NS SECOND
#define FIRST_RETRY_NS (125 * MILLISECOND)
#define LONGEST_RETRY_NS (2 * SECOND)
#define STEADY_GAP_NS (250 * MILLISECOND)

/* The spare descriptors are for look-ups, and for files that libraries read. */
enum { STACK_BYTES = 512 << 10, SPARE_DESCRIPTORS = 12 };

/* The first tick after a time. */
static int64_t pool_tick_after(const struct worker_pool *pool, int64_t time_ns)
{
    if (time_ns < pool->origin_ns)
        return pool->origin_ns;
    return time_ns + pool->interval_ns - (time_ns - pool->origin_ns) % pool->interval_ns;
}

/* The caller holds the lock. */
static void pool_set_origin(struct worker_pool *pool, int64_t origin_ns)
{
    pool->origin_ns = pool->collecting_ns = origin_ns;
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++) {
        if (!worker->busy)
            worker->due_ns = origin_ns;
        pthread_cond_signal(&worker->wake);
    }
}

static void free_pool(struct worker_pool *pool)
{
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++) {
        while (!STAILQ_EMPTY(&worker->results)) {
            struct tick_result *result = STAILQ_FIRST(&worker->results);
            STAILQ_REMOVE_HEAD(&worker->results, link);
            if (result->sample != NULL)
                pool->probe->discard(result->sample);
            free(result->failure);
            free(result);
        }
        pthread_cond_destroy(&worker->wake);
        free(worker->address);
    }
    close(pool->ready_fd);
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

static void leave(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    bool last = --pool->members == 0;
    pthread_mutex_unlock(&pool->lock);
    if (last)
        free_pool(pool);
}

static void move_on(struct worker *worker, int64_t after_ns)
{
    struct worker_pool *pool = worker->pool;
    worker->due_ns = pool_tick_after(pool, after_ns);
    if (worker->awaited && (worker->down || worker->due_ns > pool->collecting_ns)) {
        worker->awaited = false;
        if (--pool->awaited == 0)
            eventfd_write(pool->ready_fd, 1);
    }
}

static void take_sample(struct worker *worker, int64_t asked_ns)
{
    struct worker_pool *pool = worker->pool;
    int64_t tick_ns = worker->due_ns;
    worker->busy = true;
    pthread_mutex_unlock(&pool->lock);
    struct tick_result *result = alloc_zeroed(1, sizeof *result);
    result->tick_ns = tick_ns;
    result->sample = pool->probe->take(worker->state, &result->failure);
    int64_t now_ns = result->arrived_ns = clock_monotonic();
    result->took_ns = now_ns - asked_ns;
    pthread_mutex_lock(&pool->lock);
    worker->busy = false;
    STAILQ_INSERT_TAIL(&worker->results, result, link);

    bool failed = result->sample == NULL;
    if (failed && pool->timeout_ns != POLLER_NO_TIMEOUT) {
        worker->down = true;
        worker->retry_ns = MIN(MAX(2 * worker->retry_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
        move_on(worker, MAX(tick_ns, asked_ns + worker->retry_ns - pool->interval_ns / 2));
        return;
    }
    worker->retry_ns = 0;
    if (!failed && pool->arrived_ns == 0)
        pool->first_delay_ns = now_ns - tick_ns;
    if (!failed)
        pool->arrived_ns = now_ns;
    worker->down = worker->down && now_ns - asked_ns > pool->timeout_ns;
    move_on(worker, tick_ns);
}

static bool is_too_far_ahead(const struct worker *worker)
{
    const struct worker_pool *pool = worker->pool;
    int64_t timeout_ns = pool->timeout_ns != POLLER_NO_TIMEOUT ? pool->timeout_ns : 0;
    return worker->due_ns - pool->collecting_ns > timeout_ns + BACKLOG_NS;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct worker_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    int64_t asked_ns = clock_monotonic();
    if (!pool->stopping && pool->origin_ns == POOL_NEVER)
        take_sample(worker, asked_ns);
    while (!pool->stopping) {
        /* After a late sample the next keeps its distance: a rate over no time means nothing. */
        int64_t start_ns =
            MAX(worker->due_ns, asked_ns + MIN(pool->interval_ns / 2, STEADY_GAP_NS));
        int64_t now_ns = clock_monotonic();
        if (start_ns == POOL_NEVER) {
            pthread_cond_wait(&worker->wake, &pool->lock);
        } else if (now_ns < start_ns) {
            struct timespec until = {start_ns / SECOND, start_ns % SECOND};
            pthread_cond_timedwait(&worker->wake, &pool->lock, &until);
        } else if (now_ns - worker->due_ns >= pool->interval_ns) {
            move_on(worker, now_ns - pool->interval_ns);
        } else if (is_too_far_ahead(worker) && !STAILQ_EMPTY(&worker->results)) {
            pool->dropped = true;
            move_on(worker, worker->due_ns);
        } else {
            asked_ns = now_ns;
            take_sample(worker, asked_ns);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    pool->probe->close(worker->state);
    leave(pool);
    return NULL;
}

/* Raises the limit on open files if that helps. */
static char *find_room(size_t hosts)
{
    if (hosts > POLLER_MAX_HOSTS)
        return alloc_format("%zu hosts are too many: PCP's library can reach %d from one process. "
                            "Split the list, and run one command for each part",
                            hosts, POLLER_MAX_HOSTS);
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

static int add_worker(struct worker_pool *pool, const struct host *host, void *context)
{
    struct worker *worker = &pool->workers[pool->count];
    *worker = (struct worker){
        .pool = pool, .address = alloc_string(host->address), .due_ns = pool->collecting_ns};
    worker->state = pool->probe->open(worker->address, context);
    STAILQ_INIT(&worker->results);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->wake, &monotonic);

    int error = start_thread(worker);
    if (error != 0) {
        pool->probe->close(worker->state);
        free(worker->address);
        return error;
    }
    pool->count++;
    pool->members++;
    return 0;
}

static void pool_stop(struct worker_pool *pool)
{
    bool *idle = alloc_zeroed(pool->count, sizeof *idle);
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    for (size_t i = 0; i < pool->count; i++) {
        idle[i] = !pool->workers[i].busy;
        pthread_cond_signal(&pool->workers[i].wake);
    }
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->count; i++) {
        if (idle[i])
            pthread_join(pool->workers[i].thread, NULL);
        else
            pthread_detach(pool->workers[i].thread);
    }
    free(idle);
    leave(pool);
}

/* Every worker takes a first sample at once, and then waits for the origin. As poller_start. */
static struct worker_pool *pool_start(const struct poller_plan *plan, char **error)
{
    *error = find_room(plan->host_count);
    if (*error != NULL)
        return NULL;
    struct worker_pool *pool = alloc_zeroed(1, sizeof *pool);
    *pool = (struct worker_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .probe = plan->probe,
                                 .interval_ns = plan->interval_ns,
                                 .timeout_ns = plan->timeout_ns,
                                 .origin_ns = POOL_NEVER,
                                 .collecting_ns = clock_monotonic(),
                                 .members = 1,
                                 .workers = alloc_zeroed(plan->host_count, sizeof *pool->workers)};
    pool->ready_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int status = pool->ready_fd < 0 ? errno : 0;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < plan->host_count && status == 0; i++)
        status = add_worker(pool, &plan->hosts[i], plan->context);
    pool->stopping = status != 0;
    pthread_mutex_unlock(&pool->lock);
    if (status == 0)
        return pool;
    *error = alloc_format("cannot start a thread for each of %zu hosts (see ulimit -u): %s",
                          plan->host_count, strerror(status));
    pool_stop(pool);
    return NULL;
}

/* Looking up names and connecting may take longer than a sample does. */
#define FIRST_ANSWER_NS (2 * SECOND)
/* Woken this much after a deadline, we were stopped, and so were the workers. */
#define OVERSLEPT_NS (100 * MILLISECOND)

struct host_poller {
    struct worker_pool *pool;
    const struct host *hosts;
    struct round round;
    bool waiting;
    int64_t awake_since_ns;
    STAILQ_HEAD(, tick_result) *collected; /* for each host, to be dealt with outside the lock */
    bool *down;
};

struct host_poller *poller_start(const struct poller_plan *plan, char **error)
{
    struct worker_pool *pool = pool_start(plan, error);
    if (pool == NULL)
        return NULL;
    struct host_poller *poller = alloc_zeroed(1, sizeof *poller);
    *poller = (struct host_poller){
        .pool = pool,
        .hosts = plan->hosts,
        .round.interval_ns = plan->interval_ns,
        .round.replies = alloc_zeroed(pool->count, sizeof(struct reply)),
        .collected = alloc_zeroed(pool->count, sizeof *poller->collected),
        .down = alloc_zeroed(pool->count, sizeof *poller->down),
    };
    return poller;
}

struct host_poller *poller_start_or_print(const struct poller_plan *plan)
{
    char *error = NULL;
    struct host_poller *poller = poller_start(plan, &error);
    if (poller == NULL) {
        message_print("%s", error);
        free(error);
    }
    return poller;
}

void poller_stop(struct host_poller *poller)
{
    for (size_t i = 0; i < poller->pool->count; i++) {
        struct reply *reply = &poller->round.replies[i];
        if (reply->last != NULL)
            poller->pool->probe->discard(reply->last);
        free(reply->failure);
    }
    pool_stop(poller->pool);
    free(poller->round.replies);
    free(poller->collected);
    free(poller->down);
    free(poller);
}

int poller_fd(const struct host_poller *poller)
{
    return poller->pool->ready_fd;
}

static bool is_starting(const struct worker_pool *pool)
{
    return pool->origin_ns == POOL_NEVER;
}

/* Passes over the ticks that no host took. While all are down, each tick is a round. */
static void choose_tick(struct worker_pool *pool, int64_t now_ns)
{
    int64_t earliest_ns = POOL_NEVER;
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++) {
        const struct tick_result *result = STAILQ_FIRST(&worker->results);
        if (result != NULL && result->tick_ns < pool->collecting_ns)
            result = STAILQ_NEXT(result, link);
        if (result != NULL && (result->sample != NULL || !worker->down))
            earliest_ns = MIN(earliest_ns, result->tick_ns);
        if (!worker->down)
            earliest_ns = MIN(earliest_ns, worker->due_ns);
    }
    if (earliest_ns == POOL_NEVER)
        earliest_ns = pool_tick_after(pool, now_ns - pool->interval_ns);
    pool->collecting_ns = MAX(pool->collecting_ns, earliest_ns);
}

static void count_awaited(struct worker_pool *pool)
{
    pool->awaited = 0;
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++) {
        worker->awaited = !worker->down && worker->due_ns <= pool->collecting_ns;
        pool->awaited += worker->awaited ? 1 : 0;
    }
}

/* From the tick, not the round before: hosts that fail in turn must not add up their time-outs. */
static int64_t deadline(const struct host_poller *poller)
{
    const struct worker_pool *pool = poller->pool;
    int64_t since_ns = MAX(pool->collecting_ns, poller->awake_since_ns);
    if (!is_starting(pool))
        return since_ns + pool->timeout_ns;
    if (pool->arrived_ns == 0 && pool->interval_ns != POLLER_ONCE)
        return since_ns + MAX(pool->timeout_ns, FIRST_ANSWER_NS);
    /* Where even the quickest host was slow to connect, the others will be too. */
    return MAX(since_ns, pool->arrived_ns) + pool->timeout_ns + 2 * pool->first_delay_ns;
}

/* Returns the time at which to look again, or 0 if the round is complete. */
static int64_t await_tick(struct host_poller *poller)
{
    struct worker_pool *pool = poller->pool;
    int64_t now_ns = clock_monotonic();
    if (!is_starting(pool))
        choose_tick(pool, now_ns);
    count_awaited(pool);
    if (!poller->waiting && is_starting(pool))
        poller->awake_since_ns = now_ns;
    poller->waiting = true;
    if (pool->awaited == 0)
        return now_ns < pool->collecting_ns ? pool->collecting_ns : 0;

    if (is_starting(pool) && now_ns < deadline(poller))
        return MIN(deadline(poller), now_ns + pool->timeout_ns / 4);
    if (now_ns > deadline(poller) + OVERSLEPT_NS)
        poller->awake_since_ns = now_ns;
    return now_ns < deadline(poller) ? deadline(poller) : 0;
}

static void close_tick(struct host_poller *poller)
{
    struct worker_pool *pool = poller->pool;
    int64_t tick_ns = poller->round.tick_ns = pool->collecting_ns;
    for (size_t i = 0; i < pool->count; i++) {
        struct worker *worker = &pool->workers[i];
        poller->down[i] = worker->down = worker->down || worker->awaited;
        worker->awaited = false;
        STAILQ_INIT(&poller->collected[i]);
        for (struct tick_result *first;
             (first = STAILQ_FIRST(&worker->results)) != NULL && first->tick_ns <= tick_ns;) {
            STAILQ_REMOVE_HEAD(&worker->results, link);
            STAILQ_INSERT_TAIL(&poller->collected[i], first, link);
        }
    }
    pool->awaited = 0;
    poller->waiting = false;
    poller->round.dropped = pool->dropped;
    if (is_starting(pool))
        pool_set_origin(pool,
                        MAX(MAX(tick_ns, pool->arrived_ns) + pool->interval_ns, clock_monotonic()));
    else
        pool->collecting_ns = pool_tick_after(pool, tick_ns);
}

static void fill_reply(struct host_poller *poller, size_t host)
{
    struct reply *reply = &poller->round.replies[host];
    reply->sample = NULL;
    for (struct tick_result *next = STAILQ_FIRST(&poller->collected[host]); next != NULL;) {
        struct tick_result *result = next;
        next = STAILQ_NEXT(result, link);
        bool on_this_tick = result->tick_ns == poller->round.tick_ns;
        if (result->sample != NULL) {
            if (reply->last != NULL)
                poller->pool->probe->discard(reply->last);
            reply->last = result->sample;
            reply->sample = on_this_tick ? result->sample : NULL;
            reply->delay_ns = result->arrived_ns - result->tick_ns;
            reply->took_ns = result->took_ns;
        }
        if (on_this_tick || result->failure != NULL) {
            free(reply->failure);
            reply->failure = result->failure;
        }
        free(result);
    }
    if (reply->sample == NULL && reply->failure == NULL && poller->down[host])
        reply->failure = alloc_format("%s does not answer within %g s", poller->hosts[host].name,
                                      (double)poller->pool->timeout_ns / SECOND);
}

struct round *poller_poll(struct host_poller *poller, int64_t *again_ns)
{
    struct worker_pool *pool = poller->pool;
    eventfd_t ignored = 0;
    if (poller->waiting)
        eventfd_read(pool->ready_fd, &ignored);
    pthread_mutex_lock(&pool->lock);
    *again_ns = await_tick(poller);
    if (*again_ns == 0)
        close_tick(poller);
    pthread_mutex_unlock(&pool->lock);
    if (*again_ns != 0)
        return NULL;
    for (size_t i = 0; i < pool->count; i++)
        fill_reply(poller, i);
    return &poller->round;
}

struct round *poller_await(struct host_poller *poller)
{
    for (;;) {
        int64_t again_ns = 0;
        struct round *round = poller_poll(poller, &again_ns);
        if (round != NULL)
            return round;
        poll(&(struct pollfd){.fd = poller_fd(poller), .events = POLLIN}, 1,
             clock_milliseconds_until(again_ns));
    }
}

void poller_hurry(struct host_poller *poller, int64_t tick_ns)
{
    struct worker_pool *pool = poller->pool;
    pthread_mutex_lock(&pool->lock);
    tick_ns = MAX(tick_ns, clock_monotonic());
    if (tick_ns < pool->collecting_ns)
        pool_set_origin(pool, tick_ns);
    pthread_mutex_unlock(&pool->lock);
}

/* One fetch from each host */

enum { HOSTS_PER_BATCH = 500 };

static void *open_client(const char *address, void *context)
{
    const struct pmcd_client *model = context;
    struct pmcd_client *client = alloc_zeroed(1, sizeof *client);
    pmcd_client_init(client, address, model->wanted, model->wanted_count);
    client->among_many = true;
    return client;
}

static void *fetch_once(void *state, char **failure)
{
    struct pmcd_client *client = state;
    struct fetch_result *fetched = alloc_zeroed(1, sizeof *fetched);
    if (pmcd_client_fetch(client, client->wanted_count, fetched))
        return fetched;
    free(fetched);
    *failure = pmcd_client_error(client);
    return NULL;
}

static void discard_result(void *fetched)
{
    fetch_result_free(fetched);
    free(fetched);
}

static void close_client(void *client)
{
    pmcd_client_free(client);
    free(client);
}

static void fetch_batch(struct poller_plan *plan, struct host_answer *answers)
{
    char *error = NULL;
    struct host_poller *poller = poller_start(plan, &error);
    struct round *round = poller != NULL ? poller_await(poller) : NULL;
    for (size_t i = 0; i < plan->host_count; i++) {
        struct reply *reply = round != NULL ? &round->replies[i] : NULL;
        if (reply == NULL) {
            answers[i].failure = alloc_format("%s was not asked: %s", plan->hosts[i].name, error);
        } else if (reply->sample == NULL) {
            answers[i].failure = alloc_string(reply->failure);
        } else {
            answers[i].fetched = *(struct fetch_result *)reply->sample;
            *(struct fetch_result *)reply->sample = (struct fetch_result){0};
        }
    }
    if (poller != NULL)
        poller_stop(poller);
    free(error);
}

struct host_answer *hosts_fetch(const struct hosts *hosts, const struct wanted *wanted,
                                size_t wanted_count, int64_t timeout_ns)
{
    static const struct probe probe = {open_client, fetch_once, discard_result, close_client};
    struct pmcd_client model = {.wanted = wanted, .wanted_count = wanted_count};
    struct host_answer *answers = alloc_zeroed(hosts->count, sizeof *answers);
    for (size_t done = 0; done < hosts->count; done += HOSTS_PER_BATCH) {
        struct poller_plan plan = {.hosts = hosts->items + done,
                                   .host_count = MIN(hosts->count - done, HOSTS_PER_BATCH),
                                   .probe = &probe,
                                   .context = &model,
                                   .interval_ns = POLLER_ONCE,
                                   .timeout_ns = timeout_ns};
        fetch_batch(&plan, answers + done);
    }
    return answers;
}

void hosts_free_answers(struct host_answer *answers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fetch_result_free(&answers[i].fetched);
        free(answers[i].failure);
    }
    free(answers);
}
