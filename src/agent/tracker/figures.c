#include "agent/tracker/figures.h"

#include "common/alloc.h"

#include <stdlib.h>
#include <string.h>

/* Peaks do not add up, and reading.c keeps the events of removed directories. */
#define FIELDS_CARRIED (FIELDS_RISING & ~(FIELDS(MEMORY_PEAK) | FIELDS_TRACKED | FIELDS_EVENTS))

void figures_raise(struct figures *figures, enum field field, uint64_t value)
{
    if ((figures->known & FIELD_BIT(field)) == 0 || value > figures->values[field])
        figures->values[field] = value;
    figures->known |= FIELD_BIT(field);
    figures->current |= FIELD_BIT(field);
}

void figures_unset(struct figures *figures, field_set fields)
{
    figures->known &= ~fields;
    figures->current &= ~fields;
}

static void merge_percpu(struct figures *figures, const struct cpu_times *read)
{
    if (figures->carried == NULL) {
        cpu_times_raise(&figures->percpu, read, NULL);
        return;
    }
    struct cpu_times total = {0};
    cpu_times_add_all(&total, read);
    cpu_times_add_all(&total, &figures->carried->percpu);
    cpu_times_raise(&figures->percpu, &total, NULL);
    cpu_times_free(&total);
}

/* A device that is unplugged keeps its row, so that the totals never fall. */
static void raise_io(struct io_table *table, const struct io_table *read, struct io_table *carried)
{
    for (size_t i = 0; i < read->count; i++) {
        const struct device_io *row = &read->items[i];
        struct device_io *total = io_table_row(table, row->device);
        for (size_t counter = 0; counter < IO_COUNTER_COUNT; counter++) {
            uint64_t value = row->counters[counter];
            if (carried != NULL)
                value += io_table_row(carried, row->device)->counters[counter];
            if (value > total->counters[counter])
                total->counters[counter] = value;
        }
    }
}

void figures_merge(struct figures *figures, field_set wanted, const struct sample *sample)
{
    struct figures *carried = figures->carried;
    field_set found = sample->found & wanted;
    for (field_set rest = found & FIELDS_NUMBERS; rest != 0; rest &= rest - 1) {
        enum field field = field_first(rest);
        if ((FIELDS_RISING & FIELD_BIT(field)) == 0)
            figures->values[field] = sample->values[field];
        else
            figures_raise(figures, field,
                          sample->values[field] + (carried != NULL ? carried->values[field] : 0));
    }
    if ((found & FIELDS(PERCPU)) != 0)
        merge_percpu(figures, &sample->percpu);
    if ((found & FIELDS_IO) != 0)
        raise_io(&figures->io, &sample->io, carried != NULL ? &carried->io : NULL);
    if ((found & FIELDS(CPU_COUNT)) != 0 &&
        (figures->cpu_list == NULL ||
         strcmp(figures->cpu_list, text_string(&sample->cpu_list)) != 0)) {
        free(figures->cpu_list);
        figures->cpu_list = alloc_string(text_string(&sample->cpu_list));
    }
    figures->known |= found;
    figures->current &= ~wanted;
    figures->current |= found | (sample->interrupted & wanted & figures->known);
}

void figures_carry(struct figures *figures, field_set fields)
{
    fields &= figures->known;
    if (figures->carried == NULL)
        figures->carried = alloc_zeroed(1, sizeof *figures->carried);
    for (field_set rest = fields & FIELDS_CARRIED; rest != 0; rest &= rest - 1)
        figures->carried->values[field_first(rest)] = figures->values[field_first(rest)];
    if ((fields & FIELDS(PERCPU)) != 0)
        cpu_times_raise(&figures->carried->percpu, &figures->percpu, NULL);
    if ((fields & FIELDS_IO) != 0)
        raise_io(&figures->carried->io, &figures->io, NULL);
}

void figures_free(struct figures *figures)
{
    if (figures->carried != NULL)
        figures_free(figures->carried);
    free(figures->carried);
    free(figures->cpu_list);
    cpu_times_free(&figures->percpu);
    io_table_free(&figures->io);
    *figures = (struct figures){0};
}
