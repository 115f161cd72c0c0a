#include "jobs/output/host_status.h"

#include "common/alloc.h"
#include "jobs/message.h"
#include "jobs/output/display.h"

#define SETTLED_NS MINUTE

enum { MAX_ABSENCES = 3, LATE_SAMPLES = 10 };

void host_status_init(struct host_status *host_status, const struct hosts *hosts)
{
    *host_status = (struct host_status){
        .hosts = hosts, .states = alloc_zeroed(hosts->count, sizeof *host_status->states)};
}

void host_status_free(struct host_status *host_status)
{
    free(host_status->states);
}

/* The offset moves only when the clock is set, so that ticks stay whole intervals apart. */
static void follow_wall_clock(struct host_status *host_status)
{
    int64_t before_ns = clock_monotonic();
    int64_t wall_ns = clock_wall();
    int64_t after_ns = clock_monotonic();
    int64_t expected_ns = wall_ns - host_status->wall_offset_ns;
    if (expected_ns < before_ns - 10 * MILLISECOND || expected_ns > after_ns + 10 * MILLISECOND)
        host_status->wall_offset_ns = wall_ns - after_ns;
}

void host_status_update(struct host_status *host_status, const struct round *round)
{
    follow_wall_clock(host_status);
    host_status->round = round;
    host_status->time_ns = round->tick_ns + host_status->wall_offset_ns;
    host_status->present = 0;
    for (size_t i = 0; i < host_status->hosts->count; i++)
        host_status->present += round->replies[i].sample != NULL ? 1 : 0;
}

static void announce_absence(struct host_state *state, const char *failure, int64_t tick_ns)
{
    state->absent = true;
    if (tick_ns - state->back_ns > SETTLED_NS)
        state->absences = 0;
    if (++state->absences < MAX_ABSENCES)
        message_print("%s", failure);
    else if (state->absences == MAX_ABSENCES)
        message_print("%s; it comes and goes, so from now on only the rows will say so", failure);
}

static void announce(struct host_state *state, const struct reply *reply, const char *name,
                     int64_t tick_ns)
{
    const struct sample_head *sample = reply->sample;
    if (sample == NULL) {
        if (reply->failure != NULL && !state->absent)
            announce_absence(state, reply->failure, tick_ns);
        return;
    }
    bool known = state->connection != 0;
    if (state->absent && state->absences < MAX_ABSENCES)
        message_print("%s answers %s", name, known ? "again" : "now");
    else if (!state->absent && known && state->connection != sample->connection)
        message_print("pmcd or an agent on %s has restarted", name);
    if (state->absent)
        state->back_ns = tick_ns;
    state->absent = false;
    state->connection = sample->connection;
}

/* Said once at most, and not for one slow sample. */
static void announce_lag(struct host_state *state, const struct reply *reply, const char *name,
                         int64_t interval_ns)
{
    if (reply->sample == NULL || state->late == LATE_SAMPLES)
        return;
    state->late = reply->took_ns > interval_ns ? state->late + 1 : 0;
    if (state->late == LATE_SAMPLES)
        message_print("%s takes longer than the interval to answer, and misses some samples", name);
}

void host_status_announce(struct host_status *host_status)
{
    const struct round *round = host_status->round;
    for (size_t i = 0; i < host_status->hosts->count; i++) {
        const char *name = host_status->hosts->items[i].name;
        announce(&host_status->states[i], &round->replies[i], name, round->tick_ns);
        announce_lag(&host_status->states[i], &round->replies[i], name, round->interval_ns);
    }
    if (host_status->round->dropped && !host_status->drop_told)
        message_print("the output is not keeping up, so some samples are left out");
    host_status->drop_told = host_status->round->dropped;
}

void host_status_write_missing(const struct host_status *host_status)
{
    if (host_status->present == host_status->hosts->count)
        return;
    struct text line = {0};
    display_clock(&line, host_status->time_ns);
    text_append(&line, " missing:");
    for (size_t i = 0; i < host_status->hosts->count; i++) {
        if (host_status->round->replies[i].sample == NULL) {
            text_append(&line, " ");
            display_text(&line, host_status->hosts->items[i].name);
        }
    }
    puts(text_string(&line));
    text_free(&line);
}
