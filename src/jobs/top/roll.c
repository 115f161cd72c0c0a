#include "jobs/top/roll.h"

#include "common/alloc.h"
#include "jobs/command.h"
#include "jobs/display.h"

#define SETTLED_NS MINUTE

enum { MOST_ABSENCES = 3, LATE_SAMPLES = 10 };

void roll_init(struct roll *roll, const struct hosts *hosts)
{
    *roll = (struct roll){.hosts = hosts,
                          .attendances = alloc_zeroed(hosts->count, sizeof *roll->attendances)};
}

void roll_free(struct roll *roll)
{
    free(roll->attendances);
}

/* The offset moves only when the clock is set, so that ticks stay whole intervals apart. */
static void follow_wall_clock(struct roll *roll)
{
    int64_t before_ns = clock_monotonic();
    int64_t wall_ns = clock_wall();
    int64_t after_ns = clock_monotonic();
    int64_t expected_ns = wall_ns - roll->wall_offset_ns;
    if (expected_ns < before_ns - 10 * MILLISECOND || expected_ns > after_ns + 10 * MILLISECOND)
        roll->wall_offset_ns = wall_ns - after_ns;
}

void roll_call(struct roll *roll, const struct round *round)
{
    follow_wall_clock(roll);
    roll->round = round;
    roll->time_ns = round->tick_ns + roll->wall_offset_ns;
    roll->present = 0;
    for (size_t i = 0; i < roll->hosts->count; i++)
        roll->present += round->replies[i].sample != NULL ? 1 : 0;
}

static void announce_absence(struct attendance *attendance, const char *failure, int64_t tick_ns)
{
    attendance->absent = true;
    if (tick_ns - attendance->back_ns > SETTLED_NS)
        attendance->absences = 0;
    if (++attendance->absences < MOST_ABSENCES)
        command_message("%s", failure);
    else if (attendance->absences == MOST_ABSENCES)
        command_message("%s; it comes and goes, so from now on only the rows will say so", failure);
}

static void announce(struct attendance *attendance, const struct reply *reply, const char *name,
                     int64_t tick_ns)
{
    const struct sample_head *sample = reply->sample;
    if (sample == NULL) {
        if (reply->failure != NULL && !attendance->absent)
            announce_absence(attendance, reply->failure, tick_ns);
        return;
    }
    bool known = attendance->connection != 0;
    if (attendance->absent && attendance->absences < MOST_ABSENCES)
        command_message("%s answers %s", name, known ? "again" : "now");
    else if (!attendance->absent && known && attendance->connection != sample->connection)
        command_message("pmcd or an agent on %s has restarted", name);
    if (attendance->absent)
        attendance->back_ns = tick_ns;
    attendance->absent = false;
    attendance->connection = sample->connection;
}

/* Once at most, and not for a hiccup. */
static void announce_lag(struct attendance *attendance, const struct reply *reply, const char *name,
                         int64_t interval_ns)
{
    if (reply->sample == NULL || attendance->late == LATE_SAMPLES)
        return;
    attendance->late = reply->took_ns > interval_ns ? attendance->late + 1 : 0;
    if (attendance->late == LATE_SAMPLES)
        command_message("%s takes longer than the interval to answer, and misses some samples",
                        name);
}

void roll_announce(struct roll *roll)
{
    const struct round *round = roll->round;
    for (size_t i = 0; i < roll->hosts->count; i++) {
        const char *name = roll->hosts->items[i].name;
        announce(&roll->attendances[i], &round->replies[i], name, round->tick_ns);
        announce_lag(&roll->attendances[i], &round->replies[i], name, round->interval_ns);
    }
    if (roll->round->dropped && !roll->drop_told)
        command_message("the output is not keeping up, so some samples are left out");
    roll->drop_told = roll->round->dropped;
}

void roll_write_missing(const struct roll *roll)
{
    if (roll->present == roll->hosts->count)
        return;
    struct text line = {0};
    display_clock(&line, roll->time_ns);
    text_append(&line, " missing:");
    for (size_t i = 0; i < roll->hosts->count; i++) {
        if (roll->round->replies[i].sample == NULL) {
            text_append(&line, " ");
            display_text(&line, roll->hosts->items[i].name);
        }
    }
    puts(text_string(&line));
    text_free(&line);
}
