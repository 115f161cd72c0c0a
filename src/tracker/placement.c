#include "tracker/placement.h"

#include "common/clock.h"
#include "common/tally.h"
#include "tracker/tracker.h"

#include <stdlib.h>
#include <string.h>

/* No user's, so that no user's hung files can hold it up. */
#define PLACEMENT_LANE (UINT64_MAX - 2)

struct question {
    uint32_t pid;
    uid_t owner;
    struct text cgroups;
};

struct placement_errand {
    struct errand errand;
    struct census *census; /* for the main thread alone; null once the wait is over */
    char *root;
    size_t count;
    struct question questions[];
};

/* The unit of the deepest cgroup on the path that we track. */
static struct unit *unit_at(const struct tracker *tracker, const char *path)
{
    const struct watch_node *node = tracker->tree.root;
    char *copy = alloc_string(path + 1);
    for (char *rest = copy; rest != NULL;) {
        const struct watch_node *child = watch_child(node, strsep(&rest, "/"));
        if (child == NULL)
            break;
        node = child;
    }
    free(copy);
    return group_of(node)->unit;
}

/* v1 gives a path for each hierarchy: take a step's, or a job's, or v2's, or else the longest. */
struct placement placement_from(const struct tracker *tracker, char *cgroups)
{
    struct placement best = {0};
    size_t best_rank = 0;
    bool unified = false;
    for (const char *path = NULL; (path = process_next_cgroup(&cgroups, &unified)) != NULL;) {
        struct unit *unit = unit_at(tracker, path);
        size_t tier = unified && path[1] != '\0' ? 1 : 0;
        if (unit != NULL)
            tier = unit_is_job(unit) ? 2 : 3;
        if (tier * CGROUP_BYTES + strlen(path) > best_rank) {
            best_rank = tier * CGROUP_BYTES + strlen(path);
            best = (struct placement){path, unit};
        }
    }
    return best;
}

static void read_cgroups(struct errand *errand)
{
    struct placement_errand *request = (struct placement_errand *)errand;
    for (size_t i = 0; i < request->count; i++) {
        struct question *question = &request->questions[i];
        process_read_cgroups(request->root, question->pid, &question->cgroups);
        /* A zombie is in no cgroup, whatever that says, and the pid may have passed to another. */
        struct process_status status = {0};
        if (process_read_status(request->root, question->pid, &status) < 0 || status.is_zombie ||
            status.uid != question->owner)
            text_free(&question->cgroups);
    }
}

static void take_cgroups(struct errand *errand, void *context)
{
    struct placement_errand *request = (struct placement_errand *)errand;
    struct tracker *tracker = context;
    for (size_t i = 0; i < request->count; i++) {
        if (tracker != NULL && request->census != NULL) {
            struct placement place = placement_from(tracker, request->questions[i].cgroups.data);
            request->census->rows[i].unit = place.unit;
            request->census->rows[i].cgroup = place.path != NULL ? alloc_string(place.path) : NULL;
        }
        text_free(&request->questions[i].cgroups);
    }
    if (tracker != NULL)
        tracker->placement_errand = NULL;
    free(request->root);
    free(request);
}

static void ask(struct tracker *tracker, struct census *census)
{
    struct placement_errand *request =
        alloc_zeroed(1, sizeof *request + census->count * sizeof *request->questions);
    request->errand = (struct errand){read_cgroups, take_cgroups, .lane = PLACEMENT_LANE};
    request->census = census;
    request->root = alloc_string(tracker->config->root);
    request->count = census->count;
    for (size_t i = 0; i < census->count; i++)
        request->questions[i] = (struct question){census->rows[i].pid, census->rows[i].status.uid};
    tracker->placement_errand = request;
    workers_send(tracker->workers, &request->errand);
}

void placement_fill(struct tracker *tracker, struct census *census, int64_t deadline_ns)
{
    if (census->count == 0)
        return;
    if (tracker->placement_errand == NULL) {
        ask(tracker, census);
        while (tracker->placement_errand != NULL && clock_monotonic() < deadline_ns)
            tracker_wait(tracker, deadline_ns);
    }
    if (tracker->placement_errand != NULL) {
        tracker->placement_errand->census = NULL;
        tally_add(TALLY_LIMIT_FETCH_TIME, 1);
    }
}
