/*
 * Usage: node-archive-jobs ROOT RUNNING STARTS TICKS TICK_MS TICK_STANDS_FOR_S FIRST_JOB
 * Plays a busy Slurm node in a made-up cgroup v2 tree, faster than real time: RUNNING jobs, of
 * which STARTS are replaced at an even pace. Each has three steps, and its figures move at random
 * as those of a job on one CPU would, so that they compress no better than real ones.
 */
#include "measure.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCOPE "sys/fs/cgroup/system.slice/slurmstepd.scope"

enum { UID = 1000, PAGE = 4096, MIB = 1 << 20 };

static const char *const STEPS[] = {"extern", "batch", "0"};

struct job {
    size_t id;
    uint64_t user_us, system_us, stall_us, anon, cache, peak, read, written;
};

static uint64_t about(uint64_t mean)
{
    static unsigned short seed[3];
    return (uint64_t)((double)mean * (0.5 + erand48(seed)));
}

static void make_folder(const char *parent, const char *name, char path[static PATH_MAX])
{
    if (snprintf(path, PATH_MAX, "%s/%s", parent, name) >= PATH_MAX || mkdir(path, 0755) != 0)
        err(EXIT_FAILURE, "%s", path);
}

/* In place, and never empty, since the agent reads at any moment. A \1 stands for a null byte. */
__attribute__((format(printf, 3, 4))) static void put(const char *folder, const char *name,
                                                      const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (int i = 0; i < length; i++)
        if (text[i] == '\1')
            text[i] = '\0';
    char *path = alloc_format("%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || write(fd, text, (size_t)length) != length || ftruncate(fd, length) != 0)
        err(EXIT_FAILURE, "%s", path);
    close(fd);
    free(path);
}

static void put_figures(const char *cgroup, const struct job *job)
{
    put(cgroup, "cpu.stat",
        "usage_usec %" PRIu64 "\nuser_usec %" PRIu64 "\nsystem_usec %" PRIu64
        "\nnr_throttled 0\nthrottled_usec 0\n",
        job->user_us + job->system_us, job->user_us, job->system_us);
    put(cgroup, "memory.current", "%" PRIu64 "\n", job->anon + job->cache);
    put(cgroup, "memory.peak", "%" PRIu64 "\n", job->peak);
    put(cgroup, "memory.stat", "anon %" PRIu64 "\nfile %" PRIu64 "\nshmem 0\n", job->anon,
        job->cache);
    put(cgroup, "io.stat", "8:0 rbytes=%" PRIu64 " wbytes=%" PRIu64 "\n", job->read, job->written);
    put(cgroup, "cpu.pressure", "some total=%" PRIu64 "\nfull total=0\n", job->stall_us);
}

static void put_cgroup(const char *cgroup, size_t cpu)
{
    put_figures(cgroup,
                &(struct job){.user_us = about(9000), .anon = about(99) * PAGE, .peak = MIB});
    put(cgroup, "cgroup.events", "populated 1\n");
    put(cgroup, "cpuset.cpus.effective", "%zu\n", cpu);
    put(cgroup, "memory.max", "4294967296\n");
    put(cgroup, "memory.events", "max 0\noom_kill 0\n");
    put(cgroup, "memory.pressure", "some total=0\nfull total=0\n");
    put(cgroup, "io.pressure", "some total=0\nfull total=0\n");
}

/* The job's one process has the job's id as its pid. */
static void put_process(size_t id)
{
    char path[PATH_MAX];
    char name[32];
    snprintf(name, sizeof name, "%zu", id);
    make_folder("proc", name, path);
    put(path, "status", "Name:\tsolver\nUid:\t%d\t%d\t%d\t%d\n", UID, UID, UID, UID);
    put(path, "stat", "%zu (solver) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 7 0 0\n", id);
    put(path, "io", "rchar: 0\nwchar: 0\nread_bytes: 0\nwrite_bytes: 0\n");
    put(path, "environ", "SLURM_JOB_ID=%zu\1SLURM_JOB_NAME=relax-%05zu\1", id, id % 100000);
    snprintf(name, sizeof name, "slurm-%zu", id);
    put("run/linux_cgroups", name,
        "SLURM_CLUSTER_NAME=cluster1\1SLURM_JOB_UID=%d\1SLURM_JOB_ACCOUNT=physics\1"
        "SLURM_JOB_PARTITION=compute\1SLURM_JOB_RESTART_COUNT=0\1SLURMD_NODENAME=n1\1"
        "SLURM_NODELIST=n1\1SLURM_JOB_CPUS_PER_NODE=1\1",
        UID);
}

static void move(const char *from, const char *to)
{
    if (rename(from, to) != 0)
        err(EXIT_FAILURE, "%s", from);
}

/* As in the kernel, a cgroup comes and goes with its files. */
static void start(struct job *job, size_t id, size_t cpu)
{
    char draft[PATH_MAX];
    char step[PATH_MAX];
    char user[PATH_MAX];
    char task[PATH_MAX];
    *job = (struct job){.id = id};
    put_process(id);
    make_folder(".", "draft", draft);
    put_cgroup(draft, cpu);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        snprintf(task, sizeof task, "step_%s", STEPS[i]);
        make_folder(draft, task, step);
        make_folder(step, "user", user);
        make_folder(user, "task_0", task);
        put_cgroup(user, cpu);
        put(task, "cgroup.procs", "%zu\n", id);
    }
    snprintf(task, sizeof task, SCOPE "/job_%zu", id);
    move(draft, task);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void end(const struct job *job)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, SCOPE "/job_%zu", job->id);
    move(path, "ended");
    if (nftw("ended", remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        err(EXIT_FAILURE, "%s", path);
}

static void work(struct job *job, uint64_t seconds)
{
    char path[PATH_MAX];
    job->user_us += about(seconds * 600000);
    job->system_us += about(seconds * 20000);
    job->stall_us += about(seconds * 1000);
    job->anon = about(1024 * MIB / PAGE) * PAGE;
    job->cache = about(256 * MIB / PAGE) * PAGE;
    job->read += about(seconds * 100) * PAGE;
    job->written += about(seconds * 100) * PAGE;
    if (job->peak < job->anon + job->cache)
        job->peak = job->anon + job->cache;
    snprintf(path, sizeof path, SCOPE "/job_%zu", job->id);
    put_figures(path, job);
    snprintf(path, sizeof path, SCOPE "/job_%zu/step_0/user", job->id);
    put_figures(path, job);
    snprintf(path, sizeof path, "proc/%zu", job->id);
    put(path, "io",
        "rchar: %" PRIu64 "\nwchar: %" PRIu64 "\nread_bytes: %" PRIu64 "\nwrite_bytes: %" PRIu64
        "\n",
        job->read + about(PAGE), job->written + about(PAGE), job->read, job->written);
}

int main(int argc, char **argv)
{
    if (argc != 8 || chdir(argv[1]) != 0)
        errx(EXIT_FAILURE, "usage: see the head of node-archive-jobs.c");
    size_t running = parse_count(argv[2]);
    size_t starts = parse_count(argv[3]);
    size_t ticks = parse_count(argv[4]);
    size_t first_job = parse_count(argv[7]);
    if (running == 0)
        errx(EXIT_FAILURE, "at least one job must run");
    struct job *jobs = alloc_zeroed(running, sizeof *jobs);
    for (size_t slot = 0; slot < running; slot++)
        start(&jobs[slot], first_job + slot, slot);

    int64_t due_ns = clock_monotonic();
    for (size_t tick = 1, started = 0; tick <= ticks; tick++) {
        for (; started < starts * tick / ticks; started++) {
            size_t slot = started % running;
            end(&jobs[slot]);
            start(&jobs[slot], first_job + running + started, slot);
        }
        for (size_t slot = 0; slot < running; slot++)
            work(&jobs[slot], parse_count(argv[6]));
        due_ns += (int64_t)parse_count(argv[5]) * MILLISECOND;
        usleep((useconds_t)clock_milliseconds_until(due_ns) * 1000);
    }
    for (size_t slot = 0; slot < running; slot++)
        end(&jobs[slot]);
    free(jobs);
    return EXIT_SUCCESS;
}
