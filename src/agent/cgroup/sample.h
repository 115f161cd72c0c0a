/* What can be read from a cgroup, with one unit and one meaning on v1 and v2. */
#ifndef AGENT_CGROUP_SAMPLE_H
#define AGENT_CGROUP_SAMPLE_H

#include "agent/cgroup/cpus.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Times are in ns, but pressure in us as the kernel has it; memory is in bytes. */
enum field {
    /* Counters and high-water marks, which never fall. */
    FIELD_CPU_USAGE,
    FIELD_CPU_USER,
    FIELD_CPU_SYSTEM,
    FIELD_THROTTLED_COUNT,
    FIELD_THROTTLED_TIME,
    FIELD_MINOR_FAULTS,
    FIELD_MAJOR_FAULTS,
    FIELD_CPU_PRESSURE_SOME,
    FIELD_CPU_PRESSURE_FULL,
    FIELD_MEMORY_PRESSURE_SOME,
    FIELD_MEMORY_PRESSURE_FULL,
    FIELD_IO_PRESSURE_SOME,
    FIELD_IO_PRESSURE_FULL,
    FIELD_OOM_KILLS,
    FIELD_LIMIT_HITS,
    FIELD_HIGH_HITS,
    FIELD_MEMORY_PEAK,
    FIELD_NEEDED_PEAK, /* from here to FIELD_FS_READ, the peaks of sampled_peaks below */
    FIELD_MAPPED_PEAK,
    FIELD_FS_READ, /* these four are in no cgroup file: the tracker sums them over processes */
    FIELD_FS_WRITE,
    FIELD_STORAGE_READ,
    FIELD_STORAGE_WRITE,

    FIELD_MEMORY_USAGE,
    FIELD_ANON,
    FIELD_SHMEM,
    FIELD_CACHE,
    FIELD_MAPPED,
    FIELD_NEEDED,
    FIELD_SWAP_USAGE,
    FIELD_PIDS,
    FIELD_CPU_COUNT, /* comes with the list */

    /* Limits, which may be UNLIMITED. */
    FIELD_MEMORY_LIMIT,
    FIELD_MEMORY_HIGH,
    FIELD_SWAP_LIMIT,
    FIELD_CPU_QUOTA, /* millionths of a CPU */

    FIELD_EXPORTED_COUNT,

    /* Lists, held beside the numbers. */
    FIELD_PERCPU = FIELD_EXPORTED_COUNT,
    FIELD_IO_BYTES,
    FIELD_IO_OPS,

    /* What other fields are worked out from. */
    FIELD_POPULATED,
    FIELD_FAULTS,
    FIELD_FILE,
    FIELD_ACTIVE_FILE,
    FIELD_INACTIVE_FILE,
    FIELD_FILE_LISTS, /* those two together */
    FIELD_HUGETLB,
    FIELD_SWAP_CACHED, /* on v2, in both the usage and the swap */
    FIELD_RECLAIMABLE_SLAB,
    FIELD_HUGE_FAULTS,
    FIELD_RECLAIMED_PAGES,
    FIELD_UNCHARGES, /* of a page or a larger folio, for whatever reason */
    FIELD_MEMSW_USAGE,
    FIELD_MEMSW_LIMIT,
    FIELD_OWN_MEMORY_LIMIT, /* on v1, where FIELD_MEMORY_LIMIT has the ancestors' in it */
    FIELD_MEMORY_FAILURES,
    FIELD_MEMSW_FAILURES,
    FIELD_QUOTA_US,
    FIELD_PERIOD_US,
    FIELD_COUNT
};

typedef uint64_t field_set;

#define FIELD_BIT(field) (UINT64_C(1) << (field))
#define FIELDS(name) FIELD_BIT(FIELD_##name)
#define FIELDS_RISING (FIELDS(MEMORY_USAGE) - 1)
#define FIELDS_FS (FIELDS(MEMORY_USAGE) - FIELDS(FS_READ))
#define FIELDS_PEAKS (FIELDS(FS_READ) - FIELDS(NEEDED_PEAK))
#define FIELDS_TRACKED (FIELDS_PEAKS | FIELDS_FS)
#define FIELDS_EVENTS (FIELDS(OOM_KILLS) | FIELDS(LIMIT_HITS) | FIELDS(HIGH_HITS))
#define FIELDS_LIMITS                                                                              \
    (FIELDS(MEMORY_LIMIT) | FIELDS(MEMORY_HIGH) | FIELDS(SWAP_LIMIT) | FIELDS(CPU_QUOTA))
#define FIELDS_NUMBERS (FIELD_BIT(FIELD_EXPORTED_COUNT) - 1)
#define FIELDS_IO (FIELDS(IO_BYTES) | FIELDS(IO_OPS))
#define FIELDS_ALL (FIELDS_NUMBERS | FIELDS(PERCPU) | FIELDS_IO)

#define UNLIMITED UINT64_MAX

/*
 * The kernel keeps no peak of these gauges, so the tracker keeps the highest value that it reads.
 * The id journal stores the peaks in this order: add new rows at the end.
 */
enum { PEAK_COUNT = FIELD_FS_READ - FIELD_NEEDED_PEAK };
static const struct sampled_peak {
    enum field gauge;
    enum field peak;
} sampled_peaks[] = {
    {FIELD_NEEDED, FIELD_NEEDED_PEAK},
    {FIELD_MAPPED, FIELD_MAPPED_PEAK},
};
_Static_assert(sizeof sampled_peaks / sizeof *sampled_peaks == PEAK_COUNT, "each peak has a row");

/* The lowest field in a set that is not empty. */
static inline enum field field_first(field_set set)
{
    return (enum field)__builtin_ctzll(set);
}

enum io_counter { IO_READ_BYTES, IO_WRITE_BYTES, IO_READ_OPS, IO_WRITE_OPS, IO_COUNTER_COUNT };

struct device_io {
    uint32_t device; /* major << 20 | minor, as inside the kernel */
    uint64_t counters[IO_COUNTER_COUNT];
};

struct io_table {
    struct device_io *items;
    size_t count;
    size_t capacity;
};

/* A field that was wanted and is in none of the three sets has no file here. */
struct sample {
    field_set found;
    field_set interrupted; /* the cgroup went, or the file was empty */
    field_set failed;      /* unreadable or malformed */
    uint64_t values[FIELD_COUNT];
    struct text cpu_list;
    struct cpu_times percpu;
    struct io_table io;
};

static inline uint64_t sample_value_or(const struct sample *sample, enum field field,
                                       uint64_t otherwise)
{
    return (sample->found & FIELD_BIT(field)) != 0 ? sample->values[field] : otherwise;
}

/* The device's row, added with zeros if it is new. */
struct device_io *io_table_row(struct io_table *table, uint32_t device);
void io_table_free(struct io_table *table);

void sample_clear(struct sample *sample);
void sample_free(struct sample *sample);

/* What the host calls its block devices. */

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
