#include "cgroup/sample.h"

#include "common/alloc.h"

#include <stdlib.h>

struct device_io *io_table_row(struct io_table *table, uint32_t device)
{
    for (size_t i = table->count; i > 0; i--) {
        if (table->items[i - 1].device == device)
            return &table->items[i - 1];
    }
    table->items =
        alloc_room(table->items, &table->capacity, table->count + 1, sizeof *table->items);
    table->items[table->count] = (struct device_io){.device = device};
    return &table->items[table->count++];
}

void io_table_free(struct io_table *table)
{
    free(table->items);
    *table = (struct io_table){0};
}

void sample_clear(struct sample *sample)
{
    sample->found = 0;
    sample->interrupted = 0;
    sample->failed = 0;
    sample->percpu.count = 0;
    sample->io.count = 0;
    text_truncate(&sample->cpu_list, 0);
}

void sample_free(struct sample *sample)
{
    text_free(&sample->cpu_list);
    cpu_times_free(&sample->percpu);
    io_table_free(&sample->io);
}
