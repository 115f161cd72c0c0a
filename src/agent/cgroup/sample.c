#include "agent/cgroup/sample.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"

#include <dirent.h>
#include <stdio.h>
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

enum { MAX_TABLE_BYTES = 16 * 1024 * 1024 };

/* Each line has the major and minor numbers, `extra` more numbers, and the name. */
static bool find_name(const char *root, const char *table_name, size_t extra, struct device *device)
{
    struct text table = {0};
    char *path = alloc_format("%s/proc/%s", root, table_name);
    file_read(path, MAX_TABLE_BYTES, &table);
    free(path);

    bool found = false;
    for (const char *at = text_string(&table); *at != '\0' && !found; at = scan_next_line(at)) {
        uint64_t numbers[3] = {0};
        size_t count = 0;
        for (scan_spaces(&at); count < 2 + extra && scan_number(&at, &numbers[count]); count++)
            scan_spaces(&at);
        found = count == 2 + extra && (numbers[0] << 20 | numbers[1]) == device->number &&
                !scan_at_line_end(at);
        if (found)
            snprintf(device->name, sizeof device->name, "%.*s", (int)strcspn(at, " \n"), at);
    }
    text_free(&table);
    return found;
}

static bool has_devices_below(const char *root, uint32_t major, uint32_t minor)
{
    char *path = alloc_format("%s/sys/dev/block/%u:%u/slaves", root, major, minor);
    DIR *directory = opendir(path);
    free(path);
    if (directory == NULL)
        return false;
    const struct dirent *entry = readdir(directory);
    while (entry != NULL && entry->d_name[0] == '.')
        entry = readdir(directory);
    bool found = entry != NULL;
    closedir(directory);
    return found;
}

const struct device *devices_find(struct devices *devices, uint32_t number)
{
    for (size_t i = 0; i < devices->count; i++) {
        if (devices->items[i].number == number)
            return &devices->items[i];
    }
    devices->items =
        alloc_room(devices->items, &devices->capacity, devices->count + 1, sizeof *devices->items);
    struct device *device = &devices->items[devices->count++];
    uint32_t major = number >> 20;
    uint32_t minor = number & 0xfffff;
    *device = (struct device){number, has_devices_below(devices->root, major, minor), ""};
    if (!find_name(devices->root, "partitions", 1, device) &&
        !find_name(devices->root, "diskstats", 0, device))
        snprintf(device->name, sizeof device->name, "%u:%u", major, minor);
    return device;
}

uint64_t devices_sum(struct devices *devices, const struct io_table *table, enum io_counter counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (!devices_find(devices, table->items[i].device)->stacked)
            sum += table->items[i].counters[counter];
    }
    return sum;
}

void devices_clear(struct devices *devices)
{
    free(devices->items);
    *devices = (struct devices){.root = devices->root};
}
