#include "agent/procfs/node.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/scan.h"

#include <stdlib.h>
#include <unistd.h>

enum { FILE_BYTES = 4 << 20 };

#define MAX_AGE_NS (20 * MILLISECOND)

static void read_file(const struct node_counters *node, const char *name, struct text *content)
{
    char *path = alloc_format("%s%s", node->root, name);
    file_read(path, FILE_BYTES, content);
    free(path);
}

void node_counters_init(struct node_counters *node, const char *root)
{
    *node = (struct node_counters){root, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN)};
    struct text features = {0};
    read_file(node, "/sys/kernel/mm/lru_gen/enabled", &features);
    node->has_multi_gen_lru = (strtoul(text_string(&features), NULL, 16) & 1) != 0;
    text_free(&features);
}

void node_counters_free(struct node_counters *node)
{
    cpu_times_free(&node->busy);
}

static bool find_count(const struct text *vmstat, const char *key, uint64_t *count)
{
    const char *line = strstr(text_string(vmstat), key);
    return line != NULL && scan_literal(&line, key) && scan_number(&line, count);
}

bool node_read_oom_kills(struct node_counters *node, uint64_t *count)
{
    struct text vmstat = {0};
    read_file(node, "/proc/vmstat", &vmstat);
    node->vmstat_read_ns = clock_monotonic();
    find_count(&vmstat, "\nthp_fault_alloc ", &node->huge_faults);
    bool is_known = find_count(&vmstat, "\noom_kill ", count);
    text_free(&vmstat);
    return is_known;
}

/* A captured tree can change at any moment, and by any amount. */
static bool is_stale(const struct node_counters *node, int64_t read_ns, int64_t max_age_ns)
{
    return node->root[0] != '\0' || clock_monotonic() - read_ns > max_age_ns;
}

uint64_t node_huge_faults(struct node_counters *node, bool may_be_old)
{
    if (is_stale(node, node->vmstat_read_ns, may_be_old ? SECOND : MAX_AGE_NS))
        node_read_oom_kills(node, &(uint64_t){0});
    return node->huge_faults;
}

/* Interrupts are left out, since they may be for the job's own I/O. */
static void add_cpu_line(const char *line, struct cpu_times *busy)
{
    enum { USER, NICE, SYSTEM, STEAL = 7, COLUMN_COUNT };
    uint32_t cpu = 0;
    uint64_t ticks[COLUMN_COUNT];
    if (!scan_number32(&line, &cpu) || cpu >= MAX_CPUS)
        return;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!scan_literal(&line, " ") || !scan_number(&line, &ticks[i]))
            return;
    }
    cpu_times_add(busy, cpu,
                  (ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[STEAL]) *
                      (uint64_t)(SECOND / sysconf(_SC_CLK_TCK)));
}

const struct cpu_times *node_busy_times(struct node_counters *node)
{
    if (!is_stale(node, node->stat_read_ns, MAX_AGE_NS))
        return &node->busy;
    struct text stat = {0};
    read_file(node, "/proc/stat", &stat);
    node->stat_read_ns = clock_monotonic();
    node->busy.count = 0;
    for (const char *line = text_string(&stat); scan_literal(&line, "cpu");
         line = scan_next_line(line))
        add_cpu_line(line, &node->busy);
    text_free(&stat);
    return &node->busy;
}
