#include "tracker/balance.h"

#include "common/clock.h"
#include "watch/events.h"

#include <stdlib.h>

/* Balancing reads every live step, which a job with very many would pay for at each end. */
enum { MAX_LIVE_STEPS = 64, MAX_ATTEMPTS = 8, MAX_ATTEMPTS_AT_PRECISION = 3 };

/* A last read lacks the very end of an exit, and the next recovery inherits each such error. */
enum { MAX_UNCHECKED_STEPS = 8 };

/* The kernel charges a process for the end of its exit a little after it has left the cgroup. */
#define TOLERANCE_NS (2 * MILLISECOND)

#define FIELDS_BALANCED (FIELDS(CPU_USAGE) | FIELDS(PERCPU))

struct cpu_account {
    uint64_t usage_ns;
    struct cpu_times percpu;
};

struct balance {
    uint64_t gaps; /* the tree's count when the books were balanced */
    struct cpu_account departed;
    size_t unchecked_steps; /* added to it since, by their own last reads */
};

static void add(struct cpu_account *account, uint64_t usage_ns, const struct cpu_times *percpu)
{
    account->usage_ns += usage_ns;
    cpu_times_add_all(&account->percpu, percpu);
}

static void add_last_read(struct cpu_account *account, const struct unit *step)
{
    add(account, step->figures.values[FIELD_CPU_USAGE], &step->figures.percpu);
}

static bool add_reading(struct tracker *tracker, struct group *group, struct cpu_account *account)
{
    struct sample *sample = &tracker->side_sample;
    reader_read(&tracker->reader, &group->node.cgroup, FIELDS_BALANCED, sample);
    if ((sample->found & FIELDS(CPU_USAGE)) == 0)
        return false;
    add(account, sample->values[FIELD_CPU_USAGE], &sample->percpu);
    return true;
}

void balance_check_daemon(struct tracker *tracker, struct unit *step)
{
    struct watch_node *node = NULL;
    if (step->job->daemon_is_charged || !step->had_payload)
        return;
    TAILQ_FOREACH (node, &step->group->node.children, sibling) {
        struct cpu_account daemon = {0};
        if (group_of(node)->place.role == ROLE_DAEMON &&
            add_reading(tracker, group_of(node), &daemon) && daemon.usage_ns > 0)
            step->job->daemon_is_charged = true;
        cpu_times_free(&daemon.percpu);
    }
}

static bool counts_only_steps(struct tracker *tracker, struct unit *job)
{
    const struct cgroup *cgroup = &job->group->node.cgroup;
    hierarchy_set homes = tracker->hierarchies.with[CONTROLLER_CPUACCT] & cgroup->present;
    if (homes == 0 || job->daemon_is_charged)
        return false;
    const char *own_pids = reader_read_pids(&tracker->reader, cgroup, hierarchy_first(homes));
    if (own_pids != NULL && own_pids[0] != '\0')
        return false;

    size_t count = 0;
    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        struct unit *step = group_of(node)->unit;
        if (step == job || ++count > MAX_LIVE_STEPS)
            return false;
        balance_check_daemon(tracker, step);
    }
    return !job->daemon_is_charged;
}

/* False if the time of one of them is not known. */
static bool add_live_steps(struct tracker *tracker, struct unit *job, struct cpu_account *live)
{
    struct watch_node *node = NULL;
    TAILQ_FOREACH (node, &job->group->node.children, sibling) {
        hierarchy_set homes = node->cgroup.present | node->cgroup.former;
        if ((homes & tracker->hierarchies.with[CONTROLLER_CPUACCT]) == 0 ||
            add_reading(tracker, group_of(node), live))
            continue;
        /* Half removed: its time is in the job's counter, and in nobody's books yet. */
        const struct unit *step = group_of(node)->unit;
        if (!step->settled)
            return false;
        add_last_read(live, step);
    }
    return true;
}

/* The one closing step that is in doubt, if the others, now added to `explained`, are not. */
static struct unit *step_in_doubt(struct unit *job, struct cpu_account *explained)
{
    struct unit *candidate = NULL;
    size_t closing = 0;
    size_t unsettled = 0;
    struct unit *step = NULL;
    TAILQ_FOREACH (step, &job->steps_on_agenda, agenda_link) {
        if ((step->chores & CHORE_CLOSE) == 0)
            continue;
        closing++;
        unsettled += step->settled ? 0 : 1;
        if (candidate == NULL || !step->settled)
            candidate = step;
    }
    if (closing != 1 && unsettled != 1)
        return NULL;
    TAILQ_FOREACH (step, &job->steps_on_agenda, agenda_link) {
        if ((step->chores & CHORE_CLOSE) != 0 && step != candidate)
            add_last_read(explained, step);
    }
    return candidate;
}

static void recover(struct unit *step, const struct cpu_account *whole,
                    const struct cpu_account *explained)
{
    struct figures *figures = &step->figures;
    uint64_t last_ns = figures->values[FIELD_CPU_USAGE];
    if (whole->usage_ns + TOLERANCE_NS < explained->usage_ns + last_ns)
        return;
    uint64_t proven_ns =
        whole->usage_ns > explained->usage_ns ? whole->usage_ns - explained->usage_ns : 0;
    step->complete = true;
    if (step->settled && proven_ns <= last_ns + TOLERANCE_NS)
        return;

    /* It ran on after the last read, so the other figures of that read are not its final ones. */
    if (proven_ns > last_ns + TOLERANCE_NS) {
        field_set kept = FIELDS_BALANCED | FIELDS_LIMITS | FIELDS(CPU_COUNT) | FIELDS_PEAKS;
        if (figures->values[FIELD_OOM_KILLS] > 0)
            kept |= FIELDS(OOM_KILLS);
        figures_withdraw(figures, ~kept);
    }
    step->settled = false;
    figures_raise(figures, FIELD_CPU_USAGE, proven_ns);
    if (whole->percpu.count > 0) {
        cpu_times_raise(&figures->percpu, &whole->percpu, &explained->percpu);
        figures->known |= FIELDS(PERCPU);
        figures_raise(figures, FIELD_CPU_USAGE, cpu_times_sum(&figures->percpu));
    }
}

static void explain_closing_steps(struct tracker *tracker, struct unit *job,
                                  const struct cpu_account *whole, const struct cpu_account *live)
{
    if (job->balance == NULL || job->balance->gaps != tracker->tree.gaps)
        return;
    struct cpu_account *explained = &job->balance->departed;
    add(explained, live->usage_ns, &live->percpu);
    struct unit *step = step_in_doubt(job, explained);
    if (step != NULL && !step->found_too_late)
        recover(step, whole, explained);
}

static void open_books(struct tracker *tracker, struct unit *job, const struct cpu_account *whole,
                       const struct cpu_account *live)
{
    balance_free(job);
    job->balance = alloc_zeroed(1, sizeof *job->balance);
    job->balance->gaps = tracker->tree.gaps;
    if (whole->usage_ns > live->usage_ns)
        job->balance->departed.usage_ns = whole->usage_ns - live->usage_ns;
    cpu_times_raise(&job->balance->departed.percpu, &whole->percpu, &live->percpu);
}

/* Without a balance, steps that were read can still be booked, for the sake of one that was not. */
static bool book_closing_steps(struct unit *job)
{
    const struct unit *step = NULL;
    TAILQ_FOREACH (step, &job->steps_on_agenda, agenda_link) {
        if ((step->chores & CHORE_CLOSE) == 0)
            continue;
        if (!step->settled || ++job->balance->unchecked_steps > MAX_UNCHECKED_STEPS)
            return false;
        add_last_read(&job->balance->departed, step);
    }
    return true;
}

enum attempt { ATTEMPT_BALANCED, ATTEMPT_DISTURBED, ATTEMPT_UNREADABLE };

static enum attempt try_to_balance(struct tracker *tracker, struct unit *job)
{
    /* The job is read before and after its steps, so that each use errs towards less. */
    struct cpu_account before = {0};
    struct cpu_account live = {0};
    struct cpu_account after = {0};
    bool readable = add_reading(tracker, job->group, &before) &&
                    add_live_steps(tracker, job, &live) && add_reading(tracker, job->group, &after);

    /* What the steps used meanwhile is the error, which is large if we were preempted. */
    bool imprecise = readable && after.usage_ns > before.usage_ns + TOLERANCE_NS &&
                     job->balance_attempts < MAX_ATTEMPTS_AT_PRECISION;
    enum attempt outcome = readable ? ATTEMPT_BALANCED : ATTEMPT_UNREADABLE;
    /* An event that still waits may be of a step whose time the job's counter already holds. */
    if (imprecise || watch_queued_bytes(&tracker->tree) > 0)
        outcome = ATTEMPT_DISTURBED;
    if (outcome == ATTEMPT_BALANCED) {
        explain_closing_steps(tracker, job, &before, &live);
        open_books(tracker, job, &after, &live);
    }
    cpu_times_free(&before.percpu);
    cpu_times_free(&live.percpu);
    cpu_times_free(&after.percpu);
    return outcome;
}

bool balance_job(struct tracker *tracker, struct unit *job)
{
    if (job->group != NULL && counts_only_steps(tracker, job)) {
        job->balance_attempts++;
        enum attempt outcome = try_to_balance(tracker, job);
        if (outcome == ATTEMPT_DISTURBED && job->balance_attempts < MAX_ATTEMPTS)
            return false;
        if (outcome != ATTEMPT_BALANCED && job->balance != NULL && !book_closing_steps(job))
            balance_free(job);
    } else {
        balance_free(job);
    }
    job->balance_attempts = 0;
    return true;
}

void balance_free(struct unit *job)
{
    if (job->balance != NULL)
        cpu_times_free(&job->balance->departed.percpu);
    free(job->balance);
    job->balance = NULL;
}
