#include "pmda/values.h"

#include "batch/gpu_list.h"
#include "pmda/registry.h"
#include "tracker/dossier.h"
#include "tracker/occupancy.h"
#include "tracker/shares.h"

static const struct figures *figures_with(const struct question *question, enum field field)
{
    const struct figures *figures = instance_figures(question->instance);
    return figures != NULL && figures_show(figures, field) ? figures : NULL;
}

bool value_field(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with(question, question->argument);
    if (figures != NULL)
        value->ull = figures->values[question->argument];
    return figures != NULL;
}

bool value_limit(const struct question *question, pmAtomValue *value)
{
    return value_field(question, value) && value->ull != UNLIMITED;
}

bool value_quota(const struct question *question, pmAtomValue *value)
{
    if (!value_limit(question, value))
        return false;
    value->d = (double)value->ull / 1e6;
    return true;
}

bool value_cpu_count(const struct question *question, pmAtomValue *value)
{
    if (!value_field(question, value))
        return false;
    value->ul = (uint32_t)value->ull;
    return true;
}

bool value_cpu_list(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with(question, FIELD_CPU_COUNT);
    return figures != NULL && value_string(value, figures->cpu_list);
}

bool value_percpu_string(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with(question, FIELD_PERCPU);
    if (figures == NULL)
        return false;
    cpu_times_format(&figures->percpu, question->scratch);
    return value_string(value, text_string(question->scratch));
}

bool value_percpu(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with(question, FIELD_PERCPU);
    value->ull = figures != NULL ? cpu_times_get(&figures->percpu, question->instance->part) : 0;
    return value->ull > 0;
}

bool value_percpu_source(const struct question *question, pmAtomValue *value)
{
    const struct unit *unit = question->instance->unit;
    return figures_with(question, FIELD_PERCPU) != NULL &&
           value_string(value, unit != NULL ? shares_source(unit) : "cpuacct");
}

bool value_percpu_unattributed(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with(question, FIELD_PERCPU);
    if (figures == NULL || !figures_show(figures, FIELD_CPU_USAGE))
        return false;
    uint64_t usage_ns = figures->values[FIELD_CPU_USAGE];
    uint64_t placed_ns = cpu_times_sum(&figures->percpu);
    value->ull = usage_ns > placed_ns ? usage_ns - placed_ns : 0;
    return true;
}

static const struct figures *figures_with_io(const struct question *question)
{
    return figures_with(question, question->argument < IO_READ_OPS ? FIELD_IO_BYTES : FIELD_IO_OPS);
}

bool value_io_total(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with_io(question);
    if (figures != NULL)
        value->ull = devices_sum(&question->tracker->devices, &figures->io, question->argument);
    return figures != NULL;
}

bool value_io_device(const struct question *question, pmAtomValue *value)
{
    const struct figures *figures = figures_with_io(question);
    for (size_t i = 0; figures != NULL && i < figures->io.count; i++) {
        if (figures->io.items[i].device == question->instance->part) {
            value->ull = figures->io.items[i].counters[question->argument];
            return true;
        }
    }
    return false;
}

bool value_detail(const struct question *question, pmAtomValue *value)
{
    enum detail detail = question->argument;
    const struct details *source = dossier_source(question->instance->unit, detail);
    if (source != NULL && detail < DETAIL_TEXT_COUNT)
        return source->texts[detail] != NULL &&
               value_printable(question, value, source->texts[detail]);
    if (source != NULL)
        value->ul = details_number(source, detail);
    return source != NULL;
}

bool value_account_source(const struct question *question, pmAtomValue *value)
{
    const struct unit *job = question->instance->unit;
    if (details_state(&job->hook_details, DETAIL_ACCOUNT))
        return value_string(value, "hook");
    return job->task_details.stated != 0 && value_string(value, "environment");
}

bool value_gpus_allocated(const struct question *question, pmAtomValue *value)
{
    if (value_detail(question, value))
        return true;
    value->ul = gpu_list_count(question->instance->unit->energy.asserted_gpus.data);
    return value->ul > 0;
}

bool value_id(const struct question *question, pmAtomValue *value)
{
    return value_unit_id(question, value, question->instance->unit);
}

bool value_unit_id(const struct question *question, pmAtomValue *value, const struct unit *unit)
{
    if (!unit_is_job(unit)) {
        text_append_printable(question->scratch, unit->job->id);
        text_append(question->scratch, ".");
    }
    return value_printable(question, value, unit->id);
}

bool value_scheduler(const struct question *question, pmAtomValue *value)
{
    return value_string(value, question->instance->unit->scheduler->name);
}

bool value_path(const struct question *question, pmAtomValue *value)
{
    const struct instance *instance = question->instance;
    return value_printable(question, value,
                           instance->unit != NULL
                               ? instance->unit->path
                               : cgroup_display_path(&instance->group->node.cgroup));
}

bool value_state(const struct question *question, pmAtomValue *value)
{
    return value_string(value, occupancy_state(question->instance->unit));
}

bool value_start(const struct question *question, pmAtomValue *value)
{
    value->d = (double)question->instance->unit->start_ns / (double)SECOND;
    return true;
}

bool value_end(const struct question *question, pmAtomValue *value)
{
    value->d = (double)question->instance->unit->end_ns / (double)SECOND;
    return question->instance->unit->closed;
}

bool value_complete(const struct question *question, pmAtomValue *value)
{
    value->ul = question->instance->unit->complete ? 1 : 0;
    return question->instance->unit->closed;
}

bool value_uid(const struct question *question, pmAtomValue *value)
{
    const struct user *owner = occupancy_owner(question->tracker, question->instance->unit);
    if (owner != NULL)
        value->ul = owner->uid;
    return owner != NULL;
}

bool value_user(const struct question *question, pmAtomValue *value)
{
    const struct user *owner = occupancy_owner(question->tracker, question->instance->unit);
    return owner != NULL && owner->name != NULL && value_printable(question, value, owner->name);
}
