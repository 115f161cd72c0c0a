/*
 * Writes the ledger of a busy cluster, without archives. The same arguments give the same bytes.
 *
 *     make-ledger [--imported] ROOT FIRST_DAY DAYS JOBS_PER_DAY HOSTS [SEED]
 *
 * FIRST_DAY is YYYY-MM-DD. Job ids count from 1 in the order in which the jobs end. Prints what it
 * wrote: jobs, job records, step records, bytes, and the jobs' CPU time in seconds. With
 * --imported, each attempt has the scheduler's record too.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define DAY_MS INT64_C(86400000)
#define MIB (INT64_C(1) << 20)

enum { USERS = 400, USERS_PER_ACCOUNT = 10, MOST_HOSTS = 1000, TIME_SIZE = 32 };

struct job {
    int64_t id;
    int64_t attempt;
    int64_t user;
    int64_t nodes;
    int64_t cpus;
    int64_t gpus;
    int64_t limit_bytes;
    int64_t busy_percent;
    int64_t start_ms;
    int64_t end_ms;
};

static uint64_t seed = 1;
static FILE *files[MOST_HOSTS];
static FILE *scheduler_file;
static bool is_imported;
static int64_t host_count;
static int64_t job_records, step_records, total_bytes, total_cpu_ms;

static void die(const char *what)
{
    perror(what);
    exit(EXIT_FAILURE);
}

/* SplitMix64 */
static int64_t below(int64_t bound)
{
    uint64_t mixed = seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int64_t)((mixed ^ mixed >> 31) % (uint64_t)bound);
}

enum layout { RFC_3339, FOLDER, ARCHIVE };

static const char *spell_time(char text[TIME_SIZE], int64_t time_ms, enum layout layout)
{
    time_t seconds = time_ms / 1000;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    if (layout == FOLDER) {
        strftime(text, TIME_SIZE, "%Y/%m/%d", &parts);
        return text;
    }
    size_t length =
        strftime(text, TIME_SIZE, layout == ARCHIVE ? "%Y%m%dT%H%M%S_" : "%FT%T.", &parts);
    snprintf(text + length, TIME_SIZE - length, "%03dZ", (int)(time_ms % 1000));
    return text;
}

static void write_times(FILE *file, int64_t start_ms, int64_t end_ms)
{
    char start[TIME_SIZE];
    char end[TIME_SIZE];
    fprintf(file, ",\"start\":\"%s\",\"end\":\"%s\"", spell_time(start, start_ms, RFC_3339),
            spell_time(end, end_ms, RFC_3339));
}

static void write_figures(FILE *file, const struct job *job, int64_t cpu_ms, bool complete)
{
    int64_t cpu_ns = cpu_ms * 1000000;
    int64_t system_ns = below(cpu_ns / 20 + 1);
    int64_t needed = below(job->limit_bytes * (1 + job->user % 10) / 10);
    write_times(file, job->start_ms, job->end_ms);
    fprintf(file,
            ",\"complete\":%s,\"end_reason\":\"%s\",\"cpu_ns\":%" PRId64 ",\"cpu_user_ns\":%" PRId64
            ",\"cpu_system_ns\":%" PRId64 ",\"memory_peak_bytes\":%" PRId64
            ",\"memory_needed_peak_bytes\":%" PRId64 ",\"memory_limit_bytes\":%" PRId64
            ",\"oom_kills\":%d,\"io_read_bytes\":%" PRId64 ",\"io_write_bytes\":%" PRId64,
            complete ? "true" : "false", complete ? "ended" : "reboot", cpu_ns, cpu_ns - system_ns,
            system_ns, needed + below(job->limit_bytes - needed), needed, job->limit_bytes,
            below(300) == 0, below(MIB << below(12)), below(MIB << below(12)));
}

static void write_head(const struct job *job, int64_t host, const char *step)
{
    fprintf(files[host],
            "{\"version\":1,\"record_id\":\"node%03" PRId64 "/%" PRId64 "%s%s/%" PRId64
            "\",\"type\":\"%s\",\"cluster\":\"alpha\",\"host\":\"node%03" PRId64
            "\",\"job\":\"%" PRId64 "\",\"attempt\":%" PRId64 ",\"uid\":%" PRId64
            ",\"user\":\"user%03" PRId64 "\"",
            host + 1, job->id, step != NULL ? "." : "", step != NULL ? step : "", job->start_ms,
            step != NULL ? "step" : "job", host + 1, job->id, job->attempt, 2000 + job->user,
            job->user);
}

static void write_step(const struct job *job, int64_t host, const char *step, int64_t cpu_ms)
{
    write_head(job, host, step);
    fprintf(files[host], ",\"step\":\"%s\"", step);
    write_figures(files[host], job, cpu_ms, true);
    fputs("}\n", files[host]);
    step_records++;
}

static void write_energy(FILE *file, const struct job *job, int64_t cpu_ms)
{
    int64_t length_ms = job->end_ms - job->start_ms;
    int64_t gpu_busy_ms = job->gpus * length_ms * below(100) / 100;
    int64_t gpu_uj = (60 * job->gpus * length_ms + 240 * gpu_busy_ms) * 1000;
    fprintf(file,
            ",\"energy_uj\":%" PRId64 ",\"energy_source\":\"rapl\",\"energy_measured_ns\":%" PRId64
            ",\"energy_estimate\":%s,\"energy_whole_node\":false",
            (2 * job->cpus * length_ms + 5 * cpu_ms) * 1000 + gpu_uj, length_ms * 1000000,
            job->cpus < 64 ? "true" : "false");
    if (job->gpus > 0)
        fprintf(file,
                ",\"gpus_allocated\":%" PRId64 ",\"gpu_energy_uj\":%" PRId64
                ",\"gpu_busy_ns\":%" PRId64 ",\"gpu_measured_ns\":%" PRId64
                ",\"gpu_memory_peak_bytes\":%" PRId64,
                job->gpus, gpu_uj, gpu_busy_ms * 1000000, job->gpus * length_ms * 1000000,
                below(80000 * MIB));
}

static const char *name_of(const struct job *job)
{
    static const char *const names[] = {"relax", "train-model.sh", "blast", "md_production", "wrf"};
    return names[job->user % 5];
}

static const char *partition_of(const struct job *job)
{
    if (job->gpus > 0)
        return "gpu";
    return job->nodes > 1 ? "parallel" : "shared";
}

static void write_run(const struct job *job, int64_t host, bool is_first)
{
    FILE *file = files[host];
    int64_t cpu_ms = (job->end_ms - job->start_ms) * job->cpus * job->busy_percent / 100;
    write_step(job, host, "0", cpu_ms - cpu_ms / 100);
    if (is_first)
        write_step(job, host, "batch", cpu_ms / 100);
    write_step(job, host, "extern", 0);

    write_head(job, host, NULL);
    fprintf(file,
            ",\"scheduler\":\"slurm\",\"name\":\"%s\",\"nodes\":%" PRId64
            ",\"account\":\"project%02" PRId64 "\",\"account_source\":\"hook\",\"partition\":\"%s\""
            ",\"exit_code\":0,\"cpus_allocated\":%" PRId64 ",\"cpus_source\":\"hook\"",
            name_of(job), job->nodes, job->user / USERS_PER_ACCOUNT, partition_of(job), job->cpus);
    write_figures(file, job, cpu_ms, below(2000) != 0);
    write_energy(file, job, cpu_ms);
    static const char *const programs[] = {"vasp_std", "python3", "blastn", "gmx_mpi", "wrf.exe"};
    fprintf(file,
            ",\"programs\":[{\"name\":\"%s\",\"cpu_ns\":%" PRId64
            "},{\"name\":\"srun\",\"cpu_ns\":20000000}]",
            programs[job->user % 5], cpu_ms * 990000);
    char day[TIME_SIZE];
    char start[TIME_SIZE];
    fprintf(file,
            ",\"fs_read_bytes\":%" PRId64 ",\"fs_write_bytes\":%" PRId64
            ",\"archive\":\"%s/%" PRId64 "/node%03" PRId64 "/%s\"}\n",
            below(MIB << below(16)), below(MIB << below(16)),
            spell_time(day, job->start_ms, FOLDER), job->id, host + 1,
            spell_time(start, job->start_ms, ARCHIVE));
    job_records++;
    total_cpu_ms += cpu_ms;
}

static void write_scheduler_record(const struct job *job, int64_t first_host, const char *outcome)
{
    char submit[TIME_SIZE];
    int64_t submit_ms =
        job->start_ms / 1000 * 1000 - (job->attempt == 1 ? job->id % 3600 * 1000 : 0);
    int64_t cpus = job->nodes * job->cpus;
    fprintf(scheduler_file,
            "{\"version\":1,\"record_id\":\"scheduler:/%" PRId64 "/%" PRId64
            "\",\"type\":\"scheduler_job\""
            ",\"cluster\":\"alpha\",\"scheduler\":\"slurm\",\"job\":\"%" PRId64 "\",\"name\":\"%s\""
            ",\"nodes\":%" PRId64 ",\"node_list\":\"node[",
            job->id, submit_ms, job->id, name_of(job), job->nodes);
    for (int64_t i = 0; i < job->nodes; i++)
        fprintf(scheduler_file, "%s%03" PRId64, i > 0 ? "," : "",
                (first_host + i) % host_count + 1);
    fprintf(scheduler_file,
            "]\",\"uid\":%" PRId64 ",\"user\":\"user%03" PRId64 "\",\"account\":\"project%02" PRId64
            "\",\"account_source\":\"scheduler\",\"partition\":\"%s\",\"qos\":\"normal\","
            "\"submit\":\"%s\"",
            2000 + job->user, job->user, job->user / USERS_PER_ACCOUNT, partition_of(job),
            spell_time(submit, submit_ms, RFC_3339));
    write_times(scheduler_file, job->start_ms / 1000 * 1000, job->end_ms / 1000 * 1000);
    fprintf(scheduler_file,
            ",\"time_limit_s\":345600,\"outcome\":\"%s\",\"exit_code\":0,\"exit_signal\":0"
            ",\"derived_exit_code\":0,\"derived_exit_signal\":0,\"cpus_requested\":%" PRId64
            ",\"memory_requested_bytes\":%" PRId64 ",\"cpus_allocated\":%" PRId64
            ",\"tres_billing\":%" PRId64 "}\n",
            outcome, cpus, job->nodes * job->limit_bytes, cpus, cpus);
}

static void write_attempt(const struct job *job, const char *outcome)
{
    int64_t first = below(host_count);
    if (is_imported)
        write_scheduler_record(job, first, outcome);
    for (int64_t i = 0; i < job->nodes; i++)
        write_run(job, (first + i) % host_count, i == 0);
}

/* Most jobs are small and short. A few take days, many nodes or a second attempt. */
static void write_job(int64_t id, int64_t end_ms)
{
    struct job job = {.id = id, .attempt = 1, .nodes = 1, .end_ms = end_ms};
    job.user = below(1 + below(USERS));
    if (below(20) == 0)
        job.nodes = below(10) == 0 ? 8 + below(25) : 2 + below(3);
    job.nodes = job.nodes < host_count ? job.nodes : host_count;
    job.cpus = job.nodes > 1 ? 64 : INT64_C(1) << below(7);
    job.gpus = job.user % 8 == 3 ? 1 + below(4) : 0;
    job.limit_bytes = job.cpus * 4000 * MIB;
    job.busy_percent = 99 - below(5 + job.user * 37 % 95);
    job.start_ms = end_ms - 200 - below(INT64_C(2000) << below(18));
    if (below(200) == 0 && job.start_ms / DAY_MS == end_ms / DAY_MS) {
        struct job first = job;
        first.end_ms = job.start_ms - below(job.start_ms % DAY_MS + 1);
        first.start_ms = first.end_ms - 1000 - below(3600000);
        write_attempt(&first, "requeued");
        job.attempt = 2;
    }
    write_attempt(&job, "completed");
}

static void open_day(const char *root, int64_t midnight_ms)
{
    char path[PATH_MAX];
    char day[TIME_SIZE];
    spell_time(day, midnight_ms, FOLDER);
    snprintf(path, sizeof path, "%s/%s/", root, day);
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0755) != 0 && errno != EEXIST)
            die(path);
    }
    snprintf(path, sizeof path, "%s/%s/scheduler.jsonl", root, day);
    if (is_imported && (scheduler_file = fopen(path, "w")) == NULL)
        die(path);
    for (int64_t host = 0; host < host_count; host++) {
        snprintf(path, sizeof path, "%s/%s/node%03" PRId64 "-jobs.jsonl", root, day, host + 1);
        files[host] = fopen(path, "w");
        if (files[host] == NULL)
            die(path);
        fprintf(files[host],
                "{\"version\":1,\"record_id\":\"node%03" PRId64 "/midnight/%" PRId64
                "\",\"type\":\"mark\",\"cluster\":\"alpha\",\"host\":\"node%03" PRId64
                "\",\"mark\":\"midnight\"",
                host + 1, midnight_ms, host + 1);
        write_times(files[host], midnight_ms, midnight_ms);
        fputs("}\n", files[host]);
    }
}

static void close_file(FILE *file, const char *root)
{
    total_bytes += ftell(file);
    if (ferror(file) || fclose(file) != 0)
        die(root);
}

static void close_day(const char *root)
{
    for (int64_t host = 0; host < host_count; host++)
        close_file(files[host], root);
    if (is_imported)
        close_file(scheduler_file, root);
}

static int64_t count_of(const char *text)
{
    char *end = NULL;
    int64_t count = strtoll(text, &end, 10);
    return end != text && *end == '\0' ? count : -1;
}

int main(int argc, char **argv)
{
    struct tm first = {0};
    is_imported = argc > 1 && strcmp(argv[1], "--imported") == 0;
    argc -= is_imported;
    argv += is_imported;
    if (argc < 6 || argc > 7 || strptime(argv[2], "%Y-%m-%d", &first) == NULL ||
        count_of(argv[3]) < 1 || count_of(argv[4]) < 0 || count_of(argv[5]) < 1 ||
        count_of(argv[5]) > MOST_HOSTS) {
        fputs("Usage: make-ledger [--imported] ROOT FIRST_DAY DAYS JOBS_PER_DAY HOSTS [SEED]\n",
              stderr);
        return 2;
    }
    int64_t days = count_of(argv[3]);
    int64_t per_day = count_of(argv[4]);
    host_count = count_of(argv[5]);
    seed = argc == 7 ? (uint64_t)count_of(argv[6]) : 1;

    for (int64_t day = 0; day < days; day++) {
        int64_t midnight_ms = timegm(&first) * 1000 + day * DAY_MS;
        open_day(argv[1], midnight_ms);
        for (int64_t i = 0; i < per_day; i++)
            write_job(day * per_day + i + 1, midnight_ms + (i * DAY_MS + below(DAY_MS)) / per_day);
        close_day(argv[1]);
    }
    printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", days * per_day,
           job_records, step_records, total_bytes, total_cpu_ms / 1000);
    return EXIT_SUCCESS;
}
