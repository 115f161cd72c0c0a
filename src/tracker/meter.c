#include "tracker/meter.h"

#include "common/tally.h"
#include "tracker/chores.h"
#include "tracker/presence.h"
#include "tracker/totals.h"
#include "tracker/tracker.h"

#include <stdlib.h>
#include <sys/param.h>

enum { JOBS_PER_SECOND = 32, MAX_PATIENCE_S = 10, READS_BETWEEN_EVENTS = 64 };

/* The node and its GPUs are sampled together, and one look at a job serves them all. */
#define LEAST_PATIENCE_NS (10 * MILLISECOND)

/* How long a job may go unread: on a crowded node, more than one sample. */
static int64_t patience(const struct tracker *tracker)
{
    int64_t seconds = (int64_t)MIN(tracker->metered_count / JOBS_PER_SECOND, MAX_PATIENCE_S);
    return seconds > 1 ? seconds * SECOND : LEAST_PATIENCE_NS;
}

static void divide(struct tracker *tracker, uint64_t energy_uj, struct span interval)
{
    size_t room = tracker->metered_count;
    struct unit **jobs = alloc_zeroed(room + 1, sizeof(struct unit *));
    struct stake *stakes = alloc_zeroed(room + 1, sizeof *stakes);
    size_t count = 0;
    /* Attending to events can change the list, though it frees no job. */
    struct unit *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        jobs[count++] = job;

    int64_t patience_ns = patience(tracker);
    uint64_t attend_at_reads = tally_get(TALLY_FILE_READS) + READS_BETWEEN_EVENTS;
    count = 0;
    for (size_t i = 0; i < room; i++) {
        if (tally_get(TALLY_FILE_READS) >= attend_at_reads) {
            tracker_attend(tracker);
            attend_at_reads = tally_get(TALLY_FILE_READS) + READS_BETWEEN_EVENTS;
        }
        if (!presence_holds(tracker, jobs[i], interval, patience_ns))
            continue;
        stakes[count] = presence_stake(tracker, jobs[i], interval, patience_ns);
        jobs[count++] = jobs[i];
    }

    tracker->energy.total_uj += energy_uj;
    tracker->energy.unattributed_uj +=
        division_apportion(energy_uj, interval, totals_node_cpus(tracker), stakes, count);
    for (size_t i = 0; i < count; i++) {
        struct job_energy *energy = &jobs[i]->energy;
        energy->total_uj += stakes[i].share_uj;
        energy->measured_ns += (uint64_t)span_overlap(stakes[i].life, interval);
        energy->is_estimate = stakes[i].is_estimate;
    }
    free(stakes);
    free(jobs);
}

static void note_mixed_scopes(struct tracker *tracker)
{
    struct unit *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        job->energy.is_estimate = job->energy.is_estimate || job->energy.measured_ns > 0;
}

/* At the node's samples, so that a job's total and its measured time move together. */
static void release_gpu_energy(struct tracker *tracker)
{
    if (tracker->readings->gpu_count == 0)
        return;
    struct node_energy *node = &tracker->energy;
    node->total_uj += node->waiting_uj;
    node->unattributed_uj += node->waiting_uj;
    node->waiting_uj = 0;
    struct unit *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        energy_release(node, &job->energy);
}

static void book_node(struct meter *meter, struct tracker *tracker)
{
    struct node_power node = meter->next;
    struct node_power last = meter->node;
    if (node.sampled_ns <= last.sampled_ns)
        return;
    meter->node = node;
    release_gpu_energy(tracker);
    if (last.source != NULL && last.whole_node != node.whole_node)
        note_mixed_scopes(tracker);
    uint64_t energy_uj = (uint64_t)MAX(node.energy_uj - last.energy_uj, 0);
    int64_t elapsed_ns = node.sampled_ns - last.sampled_ns;
    int64_t measured_ns = MIN(MAX(node.measured_ns - last.measured_ns, 0), elapsed_ns);
    if (node.includes_gpus)
        energy_uj = division_deduct(&meter->advance, energy_uj, measured_ns, elapsed_ns);
    else
        meter->advance = (struct advance){0};
    divide(tracker, energy_uj, (struct span){node.sampled_ns - measured_ns, node.sampled_ns});
}

static void book_cards(struct meter *meter, struct tracker *tracker)
{
    const struct readings *readings = tracker->readings;
    for (size_t i = 0; i < readings->gpu_count; i++) {
        if (readings->gpus[i].sampled_ns > meter->cards[i].sampled_ns)
            meter->advance.fresh_uj +=
                cards_book(tracker, &meter->tenants, &meter->cards[i], i, patience(tracker));
    }
}

/* A source that has fallen silent is not waited for. */
static int64_t cards_booked_until(const struct meter *meter, const struct readings *readings)
{
    int64_t until_ns = INT64_MAX;
    for (size_t i = 0; i < readings->gpu_count; i++) {
        if (readings->gpus[i].sampled_ns != NO_READING)
            until_ns = MIN(until_ns, meter->cards[i].sampled_ns);
    }
    return until_ns;
}

/*
 * Sources are read together, but answer in any order. The node's sample waits for the GPUs', though
 * not beyond its own next, or a whole sample of their energy would fall in the wrong interval.
 */
static void follow_node(struct meter *meter, struct tracker *tracker)
{
    const struct readings *readings = tracker->readings;
    if (!node_answers(&readings->node)) {
        book_node(meter, tracker);
        release_gpu_energy(tracker);
        return;
    }
    if (readings->node.sampled_ns > meter->next.sampled_ns) {
        book_node(meter, tracker);
        meter->next = readings->node;
    }
    int64_t slack_ns = tracker->config->power.interval_ns / 2;
    if (cards_booked_until(meter, readings) >= meter->next.sampled_ns - slack_ns)
        book_node(meter, tracker);
}

static void make_room_for_cards(struct meter *meter, size_t count)
{
    if (count > meter->card_count)
        meter->cards = alloc_resized(meter->cards, count, sizeof *meter->cards);
    while (meter->card_count < count)
        meter->cards[meter->card_count++] = (struct card){0};
}

bool meter_run(struct meter *meter, struct tracker *tracker, bool readings_changed)
{
    const struct readings *readings = tracker->readings;
    if (!readings_changed && !meter->tenants.has_news)
        return false;
    /* A job that has just ended must not be taken for final before these samples are booked. */
    tracker->energy.booked_ns = 0;
    tracker_catch_up(tracker);
    meter->tenants.has_news = false;
    make_room_for_cards(meter, readings->gpu_count);
    /* The answer takes a moment, and the cards' samples can wait for it. */
    if (readings->gpu_count > 0 && !tenants_review(&meter->tenants, tracker))
        book_cards(meter, tracker);
    follow_node(meter, tracker);

    tracker->energy.booked_ns =
        MIN(node_answers(&readings->node) ? meter->node.sampled_ns : INT64_MAX,
            cards_booked_until(meter, readings));
    for (struct unit *job = TAILQ_FIRST(&tracker->metered_jobs), *next = NULL; job != NULL;
         job = next) {
        next = TAILQ_NEXT(job, energy_link);
        chores_finish_energy(tracker, job);
    }
    return true;
}

void meter_free(struct meter *meter)
{
    tenants_free(&meter->tenants);
    free(meter->cards);
}
