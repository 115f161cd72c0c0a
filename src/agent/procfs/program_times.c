/*
 * A process's own time is read. What it uses after its last sample, and all the time of one that no
 * sample sees, shows only in its parent's total for its children. That is divided among the
 * children that were busy at the sample before and have gone since, as a sampling profiler would.
 */
#include "agent/procfs/program_times.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A process that used less of a CPU than this was waiting, as sleep does. */
static const double min_busy_cpus = 0.1;

/* Of one process, for those of its descendants that have gone. */
struct reaped {
    uint64_t counted_ns;
    double busy_cpus;
};

static uint64_t growth(uint64_t before, uint64_t now)
{
    return now - MIN(before, now);
}

static uint64_t own_ns(const struct fs_io_row *row)
{
    return row != NULL ? row->stat.user_ns + row->stat.system_ns : 0;
}

/* A process can rename itself, and some put a path or arguments there. */
static void add_time(struct programs *programs, const struct fs_io_row *row, uint64_t cpu_ns,
                     bool is_estimate)
{
    struct program program = {.cpu_ns = cpu_ns, .estimated_ns = is_estimate ? cpu_ns : 0};
    const char *name = row->stat.command;
    const char *end = name + strcspn(name, " ");
    const char *slash = memrchr(name, '/', (size_t)(end - name));
    name = slash != NULL ? slash + 1 : name;
    memcpy(program.name, name, MIN((size_t)(end - name), sizeof program.name - 1));
    if (cpu_ns > 0)
        programs_add(programs, &program);
}

static void add_own_times(struct programs *programs, const struct fs_io_rows *before,
                          struct fs_io_rows *now)
{
    for (struct fs_io_row *row = now->items; row < now->items + now->count; row++) {
        if (row->role != FS_IO_USER)
            continue;
        const struct fs_io_row *earlier = fs_io_find_same(before, row);
        uint64_t used_ns = growth(own_ns(earlier), own_ns(row));
        add_time(programs, row, used_ns, false);
        int64_t since_ns = earlier != NULL ? before->time_ns : process_start_ns(&row->stat);
        /* The kernel counts in ticks of 10 ms, so a young process may have none yet. */
        double cpus = (double)used_ns / (double)MAX(now->time_ns - since_ns, 100 * MILLISECOND);
        cpus = MAX(cpus, row->stat.is_running ? 1 : 0);
        row->busy_cpus = cpus >= min_busy_cpus && !row->stat.is_zombie ? cpus : 0;
    }
}

/* Null if the process is still there, or if no member waited for it. */
static const struct fs_io_row *reaper_of(const struct fs_io_rows *before,
                                         const struct fs_io_rows *now, const struct fs_io_row *row)
{
    return fs_io_find_same(now, row) == NULL ? fs_io_find_reaper(before, now, row) : NULL;
}

static void add_estimates(struct programs *programs, const struct fs_io_rows *before,
                          const struct fs_io_rows *now)
{
    struct reaped *all = alloc_zeroed(before->count + 1, sizeof *all);
    const struct fs_io_row *end = before->items + before->count;
    for (const struct fs_io_row *row = before->items; row < end; row++) {
        const struct fs_io_row *reaper = reaper_of(before, now, row);
        if (reaper == NULL)
            continue;
        all[reaper - before->items].counted_ns += own_ns(row) + row->stat.children_ns;
        all[reaper - before->items].busy_cpus += row->busy_cpus;
    }
    for (const struct fs_io_row *row = before->items; row < end; row++) {
        const struct fs_io_row *reaper = row->busy_cpus > 0 ? reaper_of(before, now, row) : NULL;
        if (reaper == NULL)
            continue;
        const struct reaped *reaped = &all[reaper - before->items];
        uint64_t unseen_ns =
            growth(reaped->counted_ns, growth(reaper->stat.children_ns,
                                              fs_io_find_same(now, reaper)->stat.children_ns));
        /* No more than it would have used had it gone on as it was. */
        double ns_per_cpu = MIN((double)unseen_ns / reaped->busy_cpus,
                                (double)MAX(now->time_ns - before->time_ns, 0));
        add_time(programs, row, (uint64_t)(ns_per_cpu * row->busy_cpus), true);
    }
    free(all);
}

void program_times_add(struct programs *programs, const struct fs_io_rows *before,
                       struct fs_io_rows *now)
{
    if (now->count == 0)
        return;
    add_own_times(programs, before, now);
    if (before->count > 0)
        add_estimates(programs, before, now);
}
