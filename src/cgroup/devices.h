/* What the host calls its block devices. */
#ifndef CGROUP_DEVICES_H
#define CGROUP_DEVICES_H

#include "cgroup/sample.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct device {
    uint32_t number; /* as in struct device_io */
    bool stacked;    /* LVM, RAID, multipath: the kernel counts its I/O again on the disks below */
    char name[40];   /* "sda", or "8:0" if the host does not list it */
};

struct devices {
    const char *root;
    struct device *items;
    size_t count;
    size_t capacity;
};

/* Valid until the next call. */
const struct device *devices_find(struct devices *devices, uint32_t number);

/* Over the devices that are not stacked. */
uint64_t devices_sum(struct devices *devices, const struct io_table *table,
                     enum io_counter counter);

/* Forgets every device, since a number may pass to another. */
void devices_clear(struct devices *devices);

#endif
