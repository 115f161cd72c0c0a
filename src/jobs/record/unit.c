#include "jobs/record/unit.h"

#include "common/alloc.h"

_Static_assert(FACT_COUNT <= 64, "facts_taken has a bit for each");

struct unit *unit_append(struct units *jobs, struct unit *job)
{
    struct unit *unit = alloc_zeroed(1, sizeof *unit);
    facts_init(&unit->facts);
    unit->job = job;
    TAILQ_INIT(&unit->steps);
    TAILQ_INSERT_TAIL(job != NULL ? &job->steps : jobs, unit, link);
    return unit;
}

void unit_free(struct units *jobs, struct unit *unit)
{
    for (struct unit *step = TAILQ_FIRST(&unit->steps), *next; step != NULL; step = next) {
        next = TAILQ_NEXT(step, link);
        unit_free(jobs, step);
    }
    TAILQ_REMOVE(unit->job != NULL ? &unit->job->steps : jobs, unit, link);
    facts_free(&unit->facts);
    readings_free(&unit->readings);
    free(unit->record_id);
    free(unit);
}

void readings_add(struct readings *readings, struct reading reading)
{
    if (readings->count == readings->capacity)
        readings->items =
            alloc_room(readings->items, &readings->capacity, readings->count + 1, sizeof reading);
    readings->items[readings->count++] = reading;
}

void readings_free(struct readings *readings)
{
    free(readings->items);
    *readings = (struct readings){0};
}
