#include "jobs/page/selection.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/scan.h"
#include "jobs/snapshot.h"

static const char *part_of_job(const char *name, const char *job)
{
    return scan_literal(&name, job) && scan_literal(&name, "::") ? name : NULL;
}

static bool was_used(const char *cpu, const json_t *host)
{
    const json_t *used = json_object_get(host, "percpu_ns");
    return json_object_size(used) == 0 ||
           (scan_literal(&cpu, "cpu") && json_object_get(used, cpu) != NULL);
}

static const char *choose(const char *name, enum scope scope, const json_t *host)
{
    const char *job = json_string_value(json_object_get(host, "instance"));
    switch (scope) {
    case SCOPE_JOB:
        return strcmp(name, job) == 0 ? name : NULL;
    case SCOPE_EACH_PART:
        return part_of_job(name, job);
    case SCOPE_JOB_CPUS:
        return was_used(name, host) ? name : NULL;
    default:
        return name;
    }
}

static int compare_ids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct chosen *)left)->id, ((const struct chosen *)right)->id);
}

struct selection selection_make(const struct playback *playback, size_t metric, enum scope scope,
                                const json_t *host)
{
    struct selection selection = {0};
    size_t capacity = 0;
    int *ids = NULL;
    char **names = NULL;
    size_t count = playback_instances(playback, metric, &ids, &names);
    for (size_t i = 0; i < (scope == SCOPE_NODE ? 1 : count); i++) {
        const char *part = scope == SCOPE_NODE ? "" : choose(names[i], scope, host);
        if (part == NULL)
            continue;
        selection.instances = alloc_room(selection.instances, &capacity, selection.count + 1,
                                         sizeof *selection.instances);
        selection.instances[selection.count++] =
            (struct chosen){scope == SCOPE_NODE ? SINGULAR : ids[i], alloc_string(part)};
    }
    free(ids);
    free(names);
    if (selection.count > 1)
        qsort(selection.instances, selection.count, sizeof *selection.instances, compare_ids);
    return selection;
}

void selection_free(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        free(selection->instances[i].part);
    free(selection->instances);
    *selection = (struct selection){0};
}

const struct chosen *selection_search(const struct selection *selection, int id)
{
    return bsearch(&(struct chosen){.id = id}, selection->instances, selection->count,
                   sizeof *selection->instances, compare_ids);
}
