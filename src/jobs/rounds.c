#include "jobs/rounds.h"

#include "common/alloc.h"
#include "jobs/crew.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Looking up names and connecting may take longer than a sample does. */
#define FIRST_ANSWER_NS (2 * SECOND)
/* Woken this much after a deadline, we were stopped, and so were the workers. */
#define OVERSLEPT_NS (100 * MILLISECOND)

struct rounds {
    struct crew *crew;
    const struct host *hosts;
    struct round round;
    bool waiting;
    int64_t awake_since_ns;
    STAILQ_HEAD(, delivery) *collected; /* for each host, to be dealt with outside the lock */
    bool *down;
};

struct rounds *rounds_start(const struct rounds_plan *plan, char **refusal)
{
    struct crew *crew = crew_start(plan, refusal);
    if (crew == NULL)
        return NULL;
    struct rounds *rounds = alloc_zeroed(1, sizeof *rounds);
    *rounds = (struct rounds){
        .crew = crew,
        .hosts = plan->hosts,
        .round.interval_ns = plan->interval_ns,
        .round.replies = alloc_zeroed(crew->count, sizeof(struct reply)),
        .collected = alloc_zeroed(crew->count, sizeof *rounds->collected),
        .down = alloc_zeroed(crew->count, sizeof *rounds->down),
    };
    return rounds;
}

void rounds_stop(struct rounds *rounds)
{
    for (size_t i = 0; i < rounds->crew->count; i++) {
        struct reply *reply = &rounds->round.replies[i];
        if (reply->last != NULL)
            rounds->crew->probe->discard(reply->last);
        free(reply->failure);
    }
    crew_stop(rounds->crew);
    free(rounds->round.replies);
    free(rounds->collected);
    free(rounds->down);
    free(rounds);
}

int rounds_fd(const struct rounds *rounds)
{
    return rounds->crew->ready_fd;
}

static bool is_starting(const struct crew *crew)
{
    return crew->origin_ns == CREW_NEVER;
}

/* Passes over the ticks that no host took. While all are down, each tick is a round. */
static void choose_tick(struct crew *crew, int64_t now_ns)
{
    int64_t earliest_ns = CREW_NEVER;
    for (struct worker *worker = crew->workers; worker < crew->workers + crew->count; worker++) {
        const struct delivery *delivery = STAILQ_FIRST(&worker->deliveries);
        if (delivery != NULL && delivery->tick_ns < crew->collecting_ns)
            delivery = STAILQ_NEXT(delivery, link);
        if (delivery != NULL && (delivery->sample != NULL || !worker->down))
            earliest_ns = MIN(earliest_ns, delivery->tick_ns);
        if (!worker->down)
            earliest_ns = MIN(earliest_ns, worker->due_ns);
    }
    if (earliest_ns == CREW_NEVER)
        earliest_ns = crew_tick_after(crew, now_ns - crew->interval_ns);
    crew->collecting_ns = MAX(crew->collecting_ns, earliest_ns);
}

static void count_awaited(struct crew *crew)
{
    crew->awaited = 0;
    for (struct worker *worker = crew->workers; worker < crew->workers + crew->count; worker++) {
        worker->awaited = !worker->down && worker->due_ns <= crew->collecting_ns;
        crew->awaited += worker->awaited ? 1 : 0;
    }
}

/* From the tick, not the round before: hosts that fail in turn must not add up their time-outs. */
static int64_t deadline(const struct rounds *rounds)
{
    const struct crew *crew = rounds->crew;
    int64_t since_ns = MAX(crew->collecting_ns, rounds->awake_since_ns);
    if (!is_starting(crew))
        return since_ns + crew->timeout_ns;
    if (crew->arrived_ns == 0 && crew->interval_ns != ROUNDS_ONCE)
        return since_ns + MAX(crew->timeout_ns, FIRST_ANSWER_NS);
    /* Where even the quickest host was slow to connect, the others will be too. */
    return MAX(since_ns, crew->arrived_ns) + crew->timeout_ns + 2 * crew->first_delay_ns;
}

/* Returns the time at which to look again, or 0 if the round is complete. */
static int64_t await_tick(struct rounds *rounds)
{
    struct crew *crew = rounds->crew;
    int64_t now_ns = clock_monotonic();
    if (!is_starting(crew))
        choose_tick(crew, now_ns);
    count_awaited(crew);
    if (!rounds->waiting && is_starting(crew))
        rounds->awake_since_ns = now_ns;
    rounds->waiting = true;
    if (crew->awaited == 0)
        return now_ns < crew->collecting_ns ? crew->collecting_ns : 0;

    if (is_starting(crew) && now_ns < deadline(rounds))
        return MIN(deadline(rounds), now_ns + crew->timeout_ns / 4);
    if (now_ns > deadline(rounds) + OVERSLEPT_NS)
        rounds->awake_since_ns = now_ns;
    return now_ns < deadline(rounds) ? deadline(rounds) : 0;
}

static void close_tick(struct rounds *rounds)
{
    struct crew *crew = rounds->crew;
    int64_t tick_ns = rounds->round.tick_ns = crew->collecting_ns;
    for (size_t i = 0; i < crew->count; i++) {
        struct worker *worker = &crew->workers[i];
        rounds->down[i] = worker->down = worker->down || worker->awaited;
        worker->awaited = false;
        STAILQ_INIT(&rounds->collected[i]);
        for (struct delivery *first;
             (first = STAILQ_FIRST(&worker->deliveries)) != NULL && first->tick_ns <= tick_ns;) {
            STAILQ_REMOVE_HEAD(&worker->deliveries, link);
            STAILQ_INSERT_TAIL(&rounds->collected[i], first, link);
        }
    }
    crew->awaited = 0;
    rounds->waiting = false;
    rounds->round.dropped = crew->dropped;
    if (is_starting(crew))
        crew_set_origin(crew,
                        MAX(MAX(tick_ns, crew->arrived_ns) + crew->interval_ns, clock_monotonic()));
    else
        crew->collecting_ns = crew_tick_after(crew, tick_ns);
}

static void fill_reply(struct rounds *rounds, size_t host)
{
    struct reply *reply = &rounds->round.replies[host];
    reply->sample = NULL;
    for (struct delivery *next = STAILQ_FIRST(&rounds->collected[host]); next != NULL;) {
        struct delivery *delivery = next;
        next = STAILQ_NEXT(delivery, link);
        bool on_this_tick = delivery->tick_ns == rounds->round.tick_ns;
        if (delivery->sample != NULL) {
            if (reply->last != NULL)
                rounds->crew->probe->discard(reply->last);
            reply->last = delivery->sample;
            reply->sample = on_this_tick ? delivery->sample : NULL;
            reply->delay_ns = delivery->arrived_ns - delivery->tick_ns;
            reply->took_ns = delivery->took_ns;
        }
        if (on_this_tick || delivery->failure != NULL) {
            free(reply->failure);
            reply->failure = delivery->failure;
        }
        free(delivery);
    }
    if (reply->sample == NULL && reply->failure == NULL && rounds->down[host])
        reply->failure = alloc_format("%s does not answer within %g s", rounds->hosts[host].name,
                                      (double)rounds->crew->timeout_ns / SECOND);
}

struct round *rounds_poll(struct rounds *rounds, int64_t *again_ns)
{
    struct crew *crew = rounds->crew;
    eventfd_t ignored = 0;
    if (rounds->waiting)
        eventfd_read(crew->ready_fd, &ignored);
    pthread_mutex_lock(&crew->lock);
    *again_ns = await_tick(rounds);
    if (*again_ns == 0)
        close_tick(rounds);
    pthread_mutex_unlock(&crew->lock);
    if (*again_ns != 0)
        return NULL;
    for (size_t i = 0; i < crew->count; i++)
        fill_reply(rounds, i);
    return &rounds->round;
}

struct round *rounds_await(struct rounds *rounds)
{
    for (;;) {
        int64_t again_ns = 0;
        struct round *round = rounds_poll(rounds, &again_ns);
        if (round != NULL)
            return round;
        poll(&(struct pollfd){.fd = rounds_fd(rounds), .events = POLLIN}, 1,
             clock_milliseconds_until(again_ns));
    }
}

void rounds_hurry(struct rounds *rounds, int64_t tick_ns)
{
    struct crew *crew = rounds->crew;
    pthread_mutex_lock(&crew->lock);
    tick_ns = MAX(tick_ns, clock_monotonic());
    if (tick_ns < crew->collecting_ns)
        crew_set_origin(crew, tick_ns);
    pthread_mutex_unlock(&crew->lock);
}
