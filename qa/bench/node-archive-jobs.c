/*
 * Usage: node-archive-jobs ROOT RUNNING CPUS STARTS TICKS TICK_MS TICK_STANDS_FOR_S FIRST_JOB
 * Plays a busy Slurm node in a made-up cgroup v2 tree, faster than real time: RUNNING jobs of CPUS
 * CPUs each, of which STARTS are replaced at an even pace. Each has three steps. Its figures, and
 * each CPU's times and clock, move at random, so that they compress no better than real ones.
 * Per-CPU time is in a cpuacct tree beside it, since perf cannot count a made-up cgroup.
 */
#include "measure.h"

#include "common/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCOPE "sys/fs/cgroup/system.slice/slurmstepd.scope"
#define CPUACCT_SCOPE "sys/fs/cpuacct/system.slice/slurmstepd.scope"
#define HOOK_VARIABLES                                                                             \
    "SLURM_CLUSTER_NAME=cluster1\1SLURM_JOB_UID=%d\1SLURM_JOB_ACCOUNT=physics\1"                   \
    "SLURM_JOB_PARTITION=compute\1SLURM_JOB_RESTART_COUNT=0\1SLURMD_NODENAME=n1\1"                 \
    "SLURM_NODELIST=n1\1SLURM_JOB_CPUS_PER_NODE=%zu\1"

enum { UID = 1000, PAGE = 4096, MIB = 1 << 20, MAX_CPUS = 1024 };

static const char *const STEPS[] = {"extern", "batch", "0"};

struct job {
    size_t id, first_cpu;
    uint64_t user_us, system_us, stall_us, anon, cache, peak, read, written;
};

/* The ticks are those of /proc/stat. */
static struct cpu {
    uint64_t job_ns, step_ns, user_ticks, system_ticks, idle_ticks;
} cpus[MAX_CPUS];

static size_t cpus_of_job, cpus_of_node;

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
    static char text[1 << 15];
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

static void put_cpuacct(const char *cgroup, const struct job *job, bool is_step)
{
    struct text times = {0};
    uint64_t total_ns = 0;
    for (size_t i = 0; i < cpus_of_node; i++) {
        bool is_its = job->id != 0 && i >= job->first_cpu && i < job->first_cpu + cpus_of_job;
        uint64_t time_ns = !is_its ? 0 : is_step ? cpus[i].step_ns : cpus[i].job_ns;
        /* An idle step has run for a moment on one CPU. */
        if (job->id == 0 && i == job->first_cpu)
            time_ns = about(9 * MILLISECOND);
        text_append_format(&times, "%" PRIu64 " ", time_ns);
        total_ns += time_ns;
    }
    put(cgroup, "cpuacct.usage_percpu", "%s\n", times.data);
    put(cgroup, "cpuacct.usage", "%" PRIu64 "\n", total_ns);
    put(cgroup, "cpuacct.stat", "user %" PRIu64 "\nsystem %" PRIu64 "\n", job->user_us / 10000,
        job->system_us / 10000);
    text_free(&times);
}

static void put_cgroup(const char *cgroup, size_t cpu)
{
    put_figures(cgroup,
                &(struct job){.user_us = about(9000), .anon = about(99) * PAGE, .peak = MIB});
    put(cgroup, "cgroup.events", "populated 1\n");
    put(cgroup, "cpuset.cpus.effective", "%zu-%zu\n", cpu, cpu + cpus_of_job - 1);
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
    put("run/linux_cgroups", name, HOOK_VARIABLES, UID, cpus_of_job);
}

static void move(const char *from, const char *to)
{
    if (rename(from, to) != 0)
        err(EXIT_FAILURE, "%s", from);
}

/* As in the kernel, a cgroup comes and goes with its files. */
static void make_tree(const struct job *job, bool is_cpuacct)
{
    char draft[PATH_MAX];
    char step[PATH_MAX];
    char user[PATH_MAX];
    char task[PATH_MAX];
    const struct job idle = {.first_cpu = job->first_cpu};
    make_folder(".", "draft", draft);
    is_cpuacct ? put_cpuacct(draft, job, false) : put_cgroup(draft, job->first_cpu);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        snprintf(task, sizeof task, "step_%s", STEPS[i]);
        make_folder(draft, task, step);
        make_folder(step, "user", user);
        make_folder(user, "task_0", task);
        is_cpuacct ? put_cpuacct(user, &idle, true) : put_cgroup(user, job->first_cpu);
        put(task, "cgroup.procs", "%zu\n", job->id);
    }
    snprintf(task, sizeof task, "%s/job_%zu", is_cpuacct ? CPUACCT_SCOPE : SCOPE, job->id);
    move(draft, task);
}

static void start(struct job *job, size_t id, size_t slot)
{
    *job = (struct job){id, slot * cpus_of_job};
    for (size_t i = job->first_cpu; i < job->first_cpu + cpus_of_job; i++)
        cpus[i].job_ns = cpus[i].step_ns = 0;
    put_process(id);
    make_tree(job, true);
    make_tree(job, false);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* As under Slurm, the steps are empty before they go, and the Epilog then leaves the exit code. */
static void end(const struct job *job)
{
    static const char *const scopes[] = {CPUACCT_SCOPE, SCOPE};
    for (size_t i = 0; i < COUNT_OF(scopes) * COUNT_OF(STEPS); i++) {
        char *task = alloc_format("%s/job_%zu/step_%s/user/task_0", scopes[i / COUNT_OF(STEPS)],
                                  job->id, STEPS[i % COUNT_OF(STEPS)]);
        put(task, "cgroup.procs", "\n");
        put(task, "../cgroup.events", "populated 0\n");
        free(task);
    }
    usleep(5000);
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/job_%zu", scopes[i], job->id);
        move(path, "ended");
        if (nftw("ended", remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
            err(EXIT_FAILURE, "%s", path);
    }
    char *hook = alloc_format("run/linux_cgroups/slurm-%zu", job->id);
    char *ended = alloc_format("%s.ended", hook);
    put(".", hook, HOOK_VARIABLES "SLURM_JOB_EXIT_CODE2=0:0\1", UID, cpus_of_job);
    move(hook, ended);
    free(ended);
    free(hook);
}

/* Each is 85 to 95% busy. The job's time and its step's have noise of their own, to the last ns. */
static void work_on_cpus(struct job *job, uint64_t seconds)
{
    for (struct cpu *cpu = &cpus[job->first_cpu]; cpu < &cpus[job->first_cpu + cpus_of_job];
         cpu++) {
        uint64_t busy_ns = seconds * SECOND / 10 * 8 + about(seconds * SECOND / 10);
        uint64_t system_ns = about(busy_ns / 30);
        cpu->step_ns += busy_ns;
        cpu->job_ns += busy_ns + about(MILLISECOND);
        cpu->user_ticks += (busy_ns - system_ns) / (10 * MILLISECOND);
        cpu->system_ticks += system_ns / (10 * MILLISECOND);
        cpu->idle_ticks += (seconds * SECOND - busy_ns) / (10 * MILLISECOND);
        job->user_us += (busy_ns - system_ns) / MICROSECOND;
        job->system_us += system_ns / MICROSECOND;
    }
}

static void replace(const char *path, struct text *content)
{
    int fd = open("next", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || file_write_all(fd, content) != 0)
        err(EXIT_FAILURE, "%s", path);
    close(fd);
    move("next", path);
    text_free(content);
}

/* For pmdalinux. */
static void put_node(void)
{
    struct cpu all = {0};
    struct text lines = {0};
    struct text info = {0};
    for (size_t i = 0; i < cpus_of_node; i++) {
        text_append_format(&lines, "cpu%zu %" PRIu64 " 0 %" PRIu64 " %" PRIu64 " 0 0 0 0 0 0\n", i,
                           cpus[i].user_ticks, cpus[i].system_ticks, cpus[i].idle_ticks);
        text_append_format(&info, "processor\t: %zu\ncpu MHz\t\t: %.3f\n\n", i,
                           2600 + (double)about(400000) / 1000);
        all.user_ticks += cpus[i].user_ticks;
        all.system_ticks += cpus[i].system_ticks;
        all.idle_ticks += cpus[i].idle_ticks;
    }
    struct text stat = {0};
    text_append_format(&stat, "cpu  %" PRIu64 " 0 %" PRIu64 " %" PRIu64 " 0 0 0 0 0 0\n%s",
                       all.user_ticks, all.system_ticks, all.idle_ticks, lines.data);
    replace("linux/proc/stat", &stat);
    replace("linux/proc/cpuinfo", &info);
    text_free(&lines);
}

static void work(struct job *job, uint64_t seconds)
{
    char path[PATH_MAX];
    work_on_cpus(job, seconds);
    snprintf(path, sizeof path, CPUACCT_SCOPE "/job_%zu", job->id);
    put_cpuacct(path, job, false);
    snprintf(path, sizeof path, CPUACCT_SCOPE "/job_%zu/step_0/user", job->id);
    put_cpuacct(path, job, true);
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
    if (argc != 9 || chdir(argv[1]) != 0)
        errx(EXIT_FAILURE, "usage: see the head of node-archive-jobs.c");
    size_t running = parse_count(argv[2]);
    size_t starts = parse_count(argv[4]);
    size_t ticks = parse_count(argv[5]);
    size_t first_job = parse_count(argv[8]);
    cpus_of_job = parse_count(argv[3]);
    cpus_of_node = running * cpus_of_job;
    if (running == 0 || cpus_of_job == 0 || cpus_of_node > MAX_CPUS)
        errx(EXIT_FAILURE, "the jobs must have from 1 to %d CPUs in all", MAX_CPUS);
    /* The node has been up for about a month. */
    for (size_t i = 0; i < cpus_of_node; i++)
        cpus[i] = (struct cpu){0, 0, about(200000000), about(7000000), about(50000000)};
    put_node();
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
            work(&jobs[slot], parse_count(argv[7]));
        put_node();
        due_ns += (int64_t)parse_count(argv[6]) * MILLISECOND;
        usleep((useconds_t)clock_milliseconds_until(due_ns) * 1000);
    }
    for (size_t slot = 0; slot < running; slot++)
        end(&jobs[slot]);
    free(jobs);
    return EXIT_SUCCESS;
}
