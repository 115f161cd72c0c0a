/*
 * Usage: churn USER_CGROUP STEPS STEPS_PER_JOB STEPS_PER_REPORT LINGER_SECONDS
 *
 * Runs the agent in this process, while steps come and go in batches beneath USER_CGROUP, which is
 * a v1 uid_N directory. Fails unless each new step is fetched under an id above all before it.
 * Prints a row of figures at the start and after each STEPS_PER_REPORT, when no step is left.
 */
#include "measure.h"

#include "agent/pmda/agent.h"
#include "agent/pmda/metric.h"
#include "domain.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* In a larger batch the steps live long enough to be sampled, which takes most of the time. */
enum { BATCH_STEPS = 100, KIB = 1024 };

enum level { LEVEL_JOB, LEVEL_STEP, LEVEL_TASK };

static pmdaInterface dispatch;
static const char *user_cgroup;
static size_t steps_per_job;

static pmID find_metric(uint32_t cluster, const char *name)
{
    const struct metric *metric = NULL;
    while ((metric = metric_next(cluster, metric)) != NULL) {
        if (strcmp(metric->name, name) == 0)
            return pmID_build(LINUX_CGROUPS, cluster, metric->item);
    }
    errx(EXIT_FAILURE, "no metric %s", name);
}

static pmdaResult *fetch(uint32_t cluster, const char *name)
{
    pmID pmid = find_metric(cluster, name);
    pmdaResult *result = NULL;
    if (dispatch.version.seven.fetch(1, &pmid, &result, dispatch.version.seven.ext) < 0)
        errx(EXIT_FAILURE, "cannot fetch %s", name);
    return result;
}

static void release(pmdaResult *result)
{
    dispatch.version.seven.ext->e_resultCallBack(result);
}

static uint64_t agent_figure(const char *name)
{
    pmdaResult *result = fetch(CLUSTER_AGENT, name);
    const pmValueSet *set = result->vset[0];
    pmAtomValue atom;
    if (set->numval != 1 ||
        pmExtractValue(set->valfmt, set->vlist, PM_TYPE_U64, &atom, PM_TYPE_U64) < 0)
        errx(EXIT_FAILURE, "agent.%s has no value", name);
    release(result);
    return atom.ull;
}

static void run_agent(void)
{
    while (agent_dispatch(true, true) <= clock_monotonic())
        continue;
}

static char *cgroup_of(size_t step, enum level level)
{
    char *job = alloc_format("%s/job_%zu", user_cgroup, step / steps_per_job + 1);
    if (level == LEVEL_JOB)
        return job;
    char *path = alloc_format("%s/step_%zu%s", job, step % steps_per_job,
                              level == LEVEL_TASK ? "/task_0" : "");
    free(job);
    return path;
}

static int make_cgroup(const char *path)
{
    return mkdir(path, 0755);
}

static void change_level(size_t first, enum level level, int (*change)(const char *path))
{
    const size_t strides[] = {
        [LEVEL_JOB] = steps_per_job, [LEVEL_STEP] = 1, [LEVEL_TASK] = BATCH_STEPS};
    for (size_t step = first; step < first + BATCH_STEPS; step += strides[level]) {
        char *path = cgroup_of(step, level);
        if (change(path) != 0)
            err(EXIT_FAILURE, "%s", path);
        free(path);
    }
    run_agent();
}

/* A task in every step would be too slow; one in each batch has the agent follow its exit. */
static pid_t start_process(size_t step)
{
    /* After a fork, the next fetch would pay a fault for each page that it writes. */
    pid_t pid = 0;
    errno = posix_spawnp(&pid, "sleep", NULL, NULL, (char *[]){"sleep", "600", NULL}, environ);
    if (errno != 0)
        err(EXIT_FAILURE, "sleep");
    char *task = cgroup_of(step, LEVEL_TASK);
    char *path = alloc_format("%s/cgroup.procs", task);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%d", pid) < 0)
        err(EXIT_FAILURE, "cannot start a process in %s", task);
    close(fd);
    free(path);
    free(task);
    return pid;
}

/* Returns the time that the fetch took. */
static int64_t fetch_batch(size_t first)
{
    static int highest_id = -1;
    int64_t start_ns = clock_monotonic();
    pmdaResult *result = fetch(FAMILY_STEP, "cpu.usage");
    int64_t elapsed_ns = clock_monotonic() - start_ns;

    const pmValue *values = result->vset[0]->vlist;
    size_t new_ids = 0;
    for (int i = 0; i < result->vset[0]->numval; i++) {
        if (i > 0 && values[i].inst <= values[i - 1].inst)
            errx(EXIT_FAILURE, "id %d follows %d", values[i].inst, values[i - 1].inst);
        if (values[i].inst > highest_id) {
            highest_id = values[i].inst;
            new_ids++;
        }
    }
    if (new_ids != BATCH_STEPS)
        errx(EXIT_FAILURE, "%d steps after the first %zu have %zu new ids", BATCH_STEPS, first,
             new_ids);
    release(result);
    return elapsed_ns;
}

static int64_t run_batch(size_t first)
{
    for (enum level level = LEVEL_JOB; level <= LEVEL_TASK; level++)
        change_level(first, level, make_cgroup);
    pid_t pid = start_process(first);
    int64_t elapsed_ns = fetch_batch(first);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    change_level(first, LEVEL_TASK, rmdir);
    change_level(first, LEVEL_STEP, rmdir);
    change_level(first, LEVEL_JOB, rmdir);
    return elapsed_ns;
}

/* From the kernel, since the agent's own counts would not show what it has lost track of. */
static void count_held(size_t *descriptors, size_t *watches)
{
    DIR *folder = opendir("/proc/self/fdinfo");
    if (folder == NULL)
        err(EXIT_FAILURE, "/proc/self/fdinfo");
    for (const struct dirent *entry = NULL; (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] == '.')
            continue;
        int fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT) /* a worker has closed it */
            continue;
        FILE *info = fd >= 0 ? fdopen(fd, "r") : NULL;
        if (info == NULL)
            err(EXIT_FAILURE, "descriptor %s", entry->d_name);
        for (char line[KIB]; fgets(line, sizeof line, info) != NULL;)
            *watches += strncmp(line, "inotify ", strlen("inotify ")) == 0;
        fclose(info);
        ++*descriptors;
    }
    closedir(folder);
}

static size_t count_listed(enum family family)
{
    pmdaResult *result = fetch(family, "info.id");
    size_t count = (size_t)result->vset[0]->numval;
    release(result);
    return count;
}

static void report(size_t steps, double fetch_ms)
{
    size_t descriptors = SIZE_MAX;
    size_t watches = 0;
    /* A worker in the middle of an errand holds some for a moment. A leak is in every count. */
    for (size_t i = 0; i < 10; i++) {
        size_t now = 0;
        watches = 0;
        count_held(&now, &watches);
        descriptors = now < descriptors ? now : descriptors;
        usleep(20000);
    }
    struct mallinfo2 heap = mallinfo2();
    printf("%8zu %12" PRIu64 " %9zu %11zu %7zu %10zu %11zu %8.3f\n", steps,
           agent_figure("resident") / KIB, ((size_t)heap.uordblks + (size_t)heap.hblkhd) / KIB,
           descriptors, watches, count_listed(FAMILY_JOB), count_listed(FAMILY_STEP), fetch_ms);
    fflush(stdout);
}

static void start_agent(const struct config *config)
{
    pmdaDaemon(&dispatch, PMDA_INTERFACE_7, "churn", LINUX_CGROUPS, NULL, NULL);
    agent_install_methods(&dispatch);
    int status = agent_start(LINUX_CGROUPS, config, NULL);
    if (status < 0)
        errx(EXIT_FAILURE, "cannot start the agent: %s", pmErrStr(status));
}

int main(int argc, char **argv)
{
    static struct config config;
    require_rig();
    if (argc != 6)
        errx(EXIT_FAILURE, "usage: churn USER_CGROUP STEPS STEPS_PER_JOB STEPS_PER_REPORT LINGER");
    user_cgroup = argv[1];
    size_t steps = parse_count(argv[2]);
    steps_per_job = parse_count(argv[3]);
    size_t batches = parse_count(argv[4]) / BATCH_STEPS;
    if (steps_per_job == 0 || BATCH_STEPS % steps_per_job != 0 || batches == 0)
        errx(EXIT_FAILURE, "jobs must divide, and reports must hold, %d steps", BATCH_STEPS);
    config_load("/dev/null", false, &config, &(struct text){0});
    config.linger_ns = (int64_t)parse_count(argv[5]) * SECOND;

    int64_t *fetch_ns = alloc_zeroed(batches, sizeof *fetch_ns);
    start_agent(&config);
    puts("   steps resident_KiB  heap_KiB descriptors watches ended_jobs ended_steps fetch_ms");
    report(0, 0);
    for (size_t done = 0; done < steps;) {
        for (size_t batch = 0; batch < batches; batch++, done += BATCH_STEPS)
            fetch_ns[batch] = run_batch(done);
        /* What was fetched is named for a second longer, which would blur the heap's baseline. */
        if (config.linger_ns == 0) {
            sleep(1);
            run_agent();
        }
        report(done, median_ms(fetch_ns, batches));
    }
    agent_stop();
    config_free(&config);
    free(fetch_ns);
    return EXIT_SUCCESS;
}
