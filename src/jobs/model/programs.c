#include "jobs/model/programs.h"

#include "jobs/model/json.h"

struct programs programs_of_runs(struct run_list runs)
{
    struct programs programs = {0};
    for (size_t i = 0; i < runs.count; i++)
        programs_add_list(&programs, run_text(runs.items[i], FIELD_PROGRAMS));
    return programs;
}

const char *programs_main(const struct programs *programs, struct run_list runs)
{
    double cpu_ns = 0;
    for (size_t i = 0; i < runs.count; i++)
        cpu_ns += fmax(run_real(runs.items[i], FIELD_CPU), 0);
    bool has_main = programs->count > 0 && (double)programs->items[0].cpu_ns >= cpu_ns / 10;
    return has_main ? programs->items[0].name : NULL;
}

void programs_set_members(json_t *object, struct run_list runs)
{
    struct programs programs = programs_of_runs(runs);
    object_set_text(object, fields[FIELD_PROGRAM].name, programs_main(&programs, runs));
    object_set_programs(object, fields[FIELD_PROGRAMS].name, &programs);
    programs_free(&programs);
}
