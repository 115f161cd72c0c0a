#include "tracker/titles.h"

#include "common/clock.h"
#include "common/scan.h"
#include "procfs/process.h"
#include "tracker/agenda.h"

#include <stdlib.h>
#include <unistd.h>

#define TITLE_LANE UINT64_MAX
#define PATIENCE_NS (900 * MILLISECOND)
#define RETRY_NS (10 * MILLISECOND)

enum { MAX_DAEMONS = 8, TITLE_BYTES = 256 };

struct title_errand {
    struct errand errand;
    char *root;
    const struct scheduler *scheduler;
    uint32_t pids[MAX_DAEMONS];
    size_t pid_count;
    bool found;
    struct batch_id id;
    struct unit *job; /* for the main thread alone; null once the job has stopped waiting */
};

static void read_titles(struct errand *errand)
{
    struct title_errand *request = (struct title_errand *)errand;
    struct text title = {0};
    for (size_t i = 0; i < request->pid_count && !request->found; i++) {
        /* A user can give any process any title. */
        struct process_status status = {0};
        process_read_status(request->root, request->pids[i], &status);
        int process_fd = status.uid == 0 ? process_open(request->root, request->pids[i]) : -1;
        if (process_fd < 0)
            continue;
        request->found = process_read(process_fd, "cmdline", TITLE_BYTES, &title) == 0 &&
                         request->scheduler->job_id_from_title(text_string(&title), &request->id);
        close(process_fd);
    }
    text_free(&title);
}

void titles_give_up(struct tracker *tracker, struct unit *job)
{
    if (!job->provisional)
        return;
    job->provisional = false;
    if (job->title_errand != NULL)
        job->title_errand->job = NULL;
    job->title_errand = NULL;
    tracker->jobs_awaiting_id--;
    timers_cancel(&tracker->timers, &job->title_timer);
    agenda_chores(tracker, job, 0);
}

static void finish(struct errand *errand, void *context)
{
    struct title_errand *request = (struct title_errand *)errand;
    struct unit *job = context != NULL ? request->job : NULL;
    if (job != NULL) {
        job->title_errand = NULL;
        if (request->found) {
            free(job->id);
            job->id = alloc_string(request->id.text);
            titles_give_up(context, job);
        }
    }
    free(request->root);
    free(request);
}

static void find_daemons(struct tracker *tracker, struct unit *job, struct title_errand *request)
{
    const struct watch_node *top = &job->group->node;
    for (const struct watch_node *node = top; node != NULL && request->pid_count < MAX_DAEMONS;
         node = watch_next(node, top)) {
        if (group_of(node)->place.role != ROLE_DAEMON || node->cgroup.present == 0)
            continue;
        const char *pids = reader_read_pids(&tracker->reader, &node->cgroup,
                                            hierarchy_first(node->cgroup.present));
        for (; pids != NULL && request->pid_count < MAX_DAEMONS &&
               scan_number32(&pids, &request->pids[request->pid_count]);
             pids = scan_next_line(pids))
            request->pid_count++;
    }
}

static void try_titles(struct timer *timer, void *context)
{
    struct tracker *tracker = context;
    struct unit *job = CONTAINER_OF(timer, struct unit, title_timer);
    int64_t now_ns = clock_monotonic();
    /* Counted from the first try, since a long scan may have come between. */
    if (job->title_deadline_ns == 0)
        job->title_deadline_ns = now_ns + PATIENCE_NS;
    if (now_ns >= job->title_deadline_ns) {
        titles_give_up(tracker, job);
        return;
    }
    timers_set(&tracker->timers, timer, now_ns + RETRY_NS, try_titles);
    if (job->title_errand != NULL || job->group == NULL)
        return;

    struct title_errand request = {
        .errand = {.run = read_titles, .finish = finish, .lane = TITLE_LANE},
        .scheduler = job->scheduler,
        .job = job};
    find_daemons(tracker, job, &request);
    if (request.pid_count == 0)
        return;
    request.root = alloc_string(tracker->config->root);
    job->title_errand = alloc_zeroed(1, sizeof request);
    *job->title_errand = request;
    workers_send(tracker->workers, &job->title_errand->errand);
}

void titles_await(struct tracker *tracker, struct unit *job)
{
    tracker->jobs_awaiting_id++;
    timers_set(&tracker->timers, &job->title_timer, clock_monotonic(), try_titles);
}
