#include "pmda/values.h"

#include "batch/gpu_list.h"
#include "pmda/registry.h"
#include "tracker/dossier.h"
#include "tracker/occupancy.h"
#include "tracker/shares.h"

static const struct figures *figures_with(const struct query *query, enum field field)
{
    const struct figures *figures = instance_figures(query->instance);
    return figures != NULL && figures_has(figures, field) ? figures : NULL;
}

bool value_field(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, query->argument);
    if (figures != NULL)
        value->ull = figures->values[query->argument];
    return figures != NULL;
}

bool value_limit(const struct query *query, pmAtomValue *value)
{
    return value_field(query, value) && value->ull != UNLIMITED;
}

bool value_quota(const struct query *query, pmAtomValue *value)
{
    if (!value_limit(query, value))
        return false;
    value->d = (double)value->ull / 1e6;
    return true;
}

bool value_cpu_count(const struct query *query, pmAtomValue *value)
{
    if (!value_field(query, value))
        return false;
    value->ul = (uint32_t)value->ull;
    return true;
}

bool value_cpu_list(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_CPU_COUNT);
    return figures != NULL && value_string(value, figures->cpu_list);
}

bool value_percpu_string(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    if (figures == NULL)
        return false;
    cpu_times_format(&figures->percpu, query->scratch);
    return value_string(value, text_string(query->scratch));
}

bool value_percpu(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    value->ull = figures != NULL ? cpu_times_get(&figures->percpu, query->instance->number) : 0;
    return value->ull > 0;
}

bool value_percpu_source(const struct query *query, pmAtomValue *value)
{
    const struct run *run = query->instance->run;
    return figures_with(query, FIELD_PERCPU) != NULL &&
           value_string(value, run != NULL ? percpu_perf_source(run) : "cpuacct");
}

bool value_percpu_unattributed(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with(query, FIELD_PERCPU);
    if (figures == NULL || !figures_has(figures, FIELD_CPU_USAGE))
        return false;
    uint64_t usage_ns = figures->values[FIELD_CPU_USAGE];
    uint64_t placed_ns = cpu_times_sum(&figures->percpu);
    value->ull = usage_ns > placed_ns ? usage_ns - placed_ns : 0;
    return true;
}

static const struct figures *figures_with_io(const struct query *query)
{
    return figures_with(query, query->argument < IO_READ_OPS ? FIELD_IO_BYTES : FIELD_IO_OPS);
}

bool value_io_total(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with_io(query);
    if (figures != NULL)
        value->ull = devices_sum(&query->tracker->devices, &figures->io, query->argument);
    return figures != NULL;
}

bool value_io_device(const struct query *query, pmAtomValue *value)
{
    const struct figures *figures = figures_with_io(query);
    for (size_t i = 0; figures != NULL && i < figures->io.count; i++) {
        if (figures->io.items[i].device == query->instance->number) {
            value->ull = figures->io.items[i].counters[query->argument];
            return true;
        }
    }
    return false;
}

bool value_detail(const struct query *query, pmAtomValue *value)
{
    enum detail detail = query->argument;
    const struct details *source = job_details_source(query->instance->run, detail);
    if (source != NULL && detail < DETAIL_TEXT_COUNT)
        return source->texts[detail] != NULL &&
               value_printable(query, value, source->texts[detail]);
    if (source != NULL)
        value->ul = details_number(source, detail);
    return source != NULL;
}

bool value_account_source(const struct query *query, pmAtomValue *value)
{
    const struct run *job = query->instance->run;
    if (details_has(&job->hook_details, DETAIL_ACCOUNT))
        return value_string(value, "hook");
    return job->task_details.known != 0 && value_string(value, "environment");
}

bool value_gpus_allocated(const struct query *query, pmAtomValue *value)
{
    if (value_detail(query, value))
        return true;
    value->ul = gpu_list_count(query->instance->run->energy.environment_gpus.data);
    return value->ul > 0;
}

bool value_id(const struct query *query, pmAtomValue *value)
{
    return value_run_id(query, value, query->instance->run);
}

bool value_run_id(const struct query *query, pmAtomValue *value, const struct run *run)
{
    if (!run_is_job(run)) {
        text_append_printable(query->scratch, run->job->id);
        text_append(query->scratch, ".");
    }
    return value_printable(query, value, run->id);
}

bool value_scheduler(const struct query *query, pmAtomValue *value)
{
    return value_string(value, query->instance->run->scheduler->name);
}

bool value_path(const struct query *query, pmAtomValue *value)
{
    const struct instance *instance = query->instance;
    return value_printable(query, value,
                           instance->run != NULL
                               ? instance->run->path
                               : cgroup_display_path(&instance->group->node.cgroup));
}

bool value_state(const struct query *query, pmAtomValue *value)
{
    return value_string(value, state_name(query->instance->run));
}

bool value_start(const struct query *query, pmAtomValue *value)
{
    value->d = (double)query->instance->run->start_ns / (double)SECOND;
    return true;
}

bool value_end(const struct query *query, pmAtomValue *value)
{
    value->d = (double)query->instance->run->end_ns / (double)SECOND;
    return query->instance->run->closed;
}

bool value_complete(const struct query *query, pmAtomValue *value)
{
    value->ul = query->instance->run->complete ? 1 : 0;
    return query->instance->run->closed;
}

bool value_uid(const struct query *query, pmAtomValue *value)
{
    const struct user *owner = state_owner(query->tracker, query->instance->run);
    if (owner != NULL)
        value->ul = owner->uid;
    return owner != NULL;
}

bool value_user(const struct query *query, pmAtomValue *value)
{
    const struct user *owner = state_owner(query->tracker, query->instance->run);
    return owner != NULL && owner->name != NULL && value_printable(query, value, owner->name);
}
