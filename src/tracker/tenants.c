#include "tracker/tenants.h"

#include "common/index.h"
#include "tracker/placement.h"

#include <stdlib.h>

/* A process that is in no job may yet be adopted into one. */
#define OUTSIDER_NS (3 * SECOND)
#define PATIENCE_NS (500 * MILLISECOND)
/* No user's, so that no user's hung files can hold it up. */
#define TENANT_LANE (UINT64_MAX - 1)

struct question {
    int32_t pid;
    struct text cgroups;
};

struct tenant_errand {
    struct errand errand;
    struct tenants *tenants; /* for the main thread alone */
    char *root;
    size_t count;
    struct question questions[];
};

static int compare_pids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct tenant *)left)->pid, ((const struct tenant *)right)->pid);
}

static struct tenant *find(const struct tenants *tenants, int32_t pid)
{
    return tenants->count > 0 ? bsearch(&(struct tenant){pid}, tenants->items, tenants->count,
                                        sizeof *tenants->items, compare_pids)
                              : NULL;
}

uint64_t tenants_job_number(const struct tenants *tenants, int32_t pid)
{
    const struct tenant *tenant = find(tenants, pid);
    return tenant != NULL ? tenant->job_number : 0;
}

static void read_cgroups(struct errand *errand)
{
    struct tenant_errand *request = (struct tenant_errand *)errand;
    for (size_t i = 0; i < request->count; i++) {
        struct question *question = &request->questions[i];
        process_read_cgroups(request->root, (uint32_t)question->pid, &question->cgroups);
    }
}

static void take_cgroups(struct errand *errand, void *context)
{
    struct tenant_errand *request = (struct tenant_errand *)errand;
    for (size_t i = 0; i < request->count; i++) {
        struct question *question = &request->questions[i];
        struct tenant *tenant = context != NULL ? find(request->tenants, question->pid) : NULL;
        if (tenant != NULL) {
            const struct unit *unit = placement_from(context, question->cgroups.data).unit;
            tenant->job_number = unit != NULL ? unit->job->energy.number : 0;
            tenant->expires_ns = unit != NULL ? INT64_MAX : clock_monotonic() + OUTSIDER_NS;
        }
        text_free(&question->cgroups);
    }
    if (context != NULL) {
        request->tenants->asked_ns = 0;
        request->tenants->has_news = true;
    }
    free(request->root);
    free(request);
}

static void list_present(struct tenants *tenants, const struct readings *readings)
{
    size_t count = 0;
    for (size_t i = 0; i < readings->gpu_count; i++)
        count += readings->gpus[i].process_count;
    struct tenant *items = alloc_zeroed(count + 1, sizeof *items);
    struct tenant *next = items;
    for (const struct gpu *card = readings->gpus; next < items + count; card++) {
        for (size_t i = 0; i < card->process_count; i++) {
            const struct tenant *known = find(tenants, card->processes[i].pid);
            *next++ = known != NULL ? *known : (struct tenant){card->processes[i].pid};
        }
    }
    qsort(items, count, sizeof *items, compare_pids);
    free(tenants->items);
    tenants->items = items;
    tenants->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (tenants->count == 0 || items[tenants->count - 1].pid != items[i].pid)
            items[tenants->count++] = items[i];
    }
}

bool tenants_review(struct tenants *tenants, struct tracker *tracker)
{
    list_present(tenants, tracker->readings);
    int64_t now_ns = clock_monotonic();
    if (tenants->asked_ns != 0)
        return now_ns - tenants->asked_ns < PATIENCE_NS;
    struct tenant_errand *request =
        alloc_zeroed(1, sizeof *request + tenants->count * sizeof *request->questions);
    for (size_t i = 0; i < tenants->count; i++) {
        if (tenants->items[i].expires_ns <= now_ns)
            request->questions[request->count++].pid = tenants->items[i].pid;
    }
    if (request->count == 0) {
        free(request);
        return false;
    }
    request->errand = (struct errand){read_cgroups, take_cgroups, .lane = TENANT_LANE};
    request->tenants = tenants;
    request->root = alloc_string(tracker->config->root);
    tenants->asked_ns = now_ns;
    workers_send(tracker->workers, &request->errand);
    return true;
}

void tenants_free(struct tenants *tenants)
{
    free(tenants->items);
    *tenants = (struct tenants){0};
}
