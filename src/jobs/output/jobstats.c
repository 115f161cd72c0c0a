#include "jobs/output/jobstats.h"

#include "common/alloc.h"
#include "jobs/model/json.h"
#include "jobs/model/summary.h"

#include <resolv.h>
#include <sys/param.h>
#include <zlib.h>

static struct job last_attempt_of(const struct job *job)
{
    struct job last = *job;
    job_keep_attempt(&last, job_last_attempt(job).number);
    return last;
}

/* A job that nothing confines is given the whole node, which is right only if it had that. */
static bool has_figures(const struct summary *summary)
{
    bool knows_cpus = summary->sum.jobs[FLAG_WHOLE_NODE] == 0 ||
                      run_real(summary->scheduled, FIELD_CPUS_ALLOCATED) ==
                          sum_real(&summary->allocation, FIELD_CPUS_ALLOCATED);
    return summary->job->runs.count > 0 && summary->is_complete &&
           summary->sum.jobs[FLAG_UNMEASURED] == 0 && knows_cpus;
}

bool jobstats_has_figures(const struct job *job)
{
    struct job last = last_attempt_of(job);
    struct summary summary = summary_of(&last, false);
    return has_figures(&summary);
}

static json_t *object_in(json_t *object, const char *name)
{
    if (json_object_get(object, name) == NULL)
        json_object_set_new(object, name, object_new());
    return json_object_get(object, name);
}

/* Readers expect the same GPUs in all three objects. */
static void add_gpu(json_t *node, const struct run *gpu)
{
    double share = run_quotient(gpu, FIELD_GPU_BUSY, FIELD_GPU_MEASURED);
    if (isnan(share) || !run_has(gpu, FIELD_GPU_MEMORY_PEAK) ||
        !run_has(gpu, FIELD_GPU_MEMORY_TOTAL))
        return;
    /* An older archive has only the name, which ends with NVML's index. */
    const char *name = run_has(gpu, FIELD_GPU) ? run_text(gpu, FIELD_GPU) : "";
    char *key = run_has(gpu, FIELD_GPU_MINOR)
                    ? alloc_format("%lld", (long long)run_number(gpu, FIELD_GPU_MINOR))
                    : alloc_string(name + strcspn(name, "0123456789"));
    object_set_real(object_in(node, "gpu_utilization"), key, round(1000 * fmin(share, 1)) / 10);
    object_set_integer(object_in(node, "gpu_used_memory"), key,
                       run_number(gpu, FIELD_GPU_MEMORY_PEAK));
    object_set_integer(object_in(node, "gpu_total_memory"), key,
                       run_number(gpu, FIELD_GPU_MEMORY_TOTAL));
    free(key);
}

/*
 * jobstats takes more than full use for an error, and Slurm's elapsed time is in whole seconds. A
 * host has several runs if its cgroup went and came back.
 */
static void add_run(json_t *node, const struct run *run, int64_t elapsed_s)
{
    double cpu_s = fmax(member_number(node, "total_time"), 0) + run_real(run, FIELD_CPU) / SECOND;
    object_set_integer(node, "cpus", run_number(run, FIELD_CPUS_ALLOCATED));
    object_set_real(node, "total_time",
                    fmin(cpu_s, run_real(run, FIELD_CPUS_ALLOCATED) * (double)elapsed_s));
    if (!isnan(run_memory_efficiency(run))) {
        int64_t limit = run_number(run, FIELD_MEMORY_LIMIT);
        int64_t used =
            run_ran_out_of_memory(run) ? limit : run_number(run, FIELD_MEMORY_NEEDED_PEAK);
        object_set_integer(node, "total_memory", limit);
        object_set_integer(node, "used_memory",
                           MIN(MAX(used, member_integer(node, "used_memory")), limit));
    }
    for (size_t i = 0; i < run->gpus.count; i++)
        add_gpu(node, run->gpus.items[i]);
}

/* The base64 of gzipped JSON. */
static char *encode(const json_t *figures)
{
    enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    char *json =
        alloc_checked(json_dumps(figures, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(14)));
    z_stream stream = {.next_in = (Bytef *)json, .avail_in = (uInt)strlen(json)};
    if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    Bytef *packed = stream.next_out = alloc_zeroed(stream.avail_out, 1);
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END)
        abort();
    size_t size = (stream.total_out + 2) / 3 * 4 + 1;
    char *comment = alloc_zeroed(strlen("JS1:") + size, 1);
    b64_ntop(packed, stream.total_out, stpcpy(comment, "JS1:"), size);
    deflateEnd(&stream);
    free(packed);
    free(json);
    return comment;
}

char *jobstats_comment(const struct job *job)
{
    struct job last = last_attempt_of(job);
    struct summary summary = summary_of(&last, false);
    if (!has_figures(&summary))
        return alloc_string("JS1:None");
    if (!(summary.elapsed_s >= 1))
        return alloc_string("JS1:Short");
    json_t *figures = object_new();
    int64_t elapsed_s = llround(summary.elapsed_s);
    object_set_integer(figures, "total_time", elapsed_s);
    object_set_integer(figures, "gpus", MAX(run_number(&summary.facts, FIELD_GPUS_ALLOCATED), 0));
    for (size_t i = 0; i < last.runs.count; i++) {
        const struct run *run = last.runs.items[i];
        struct text host = {0};
        text_append_printable(&host, run_has(run, FIELD_HOST) ? run_text(run, FIELD_HOST) : "");
        add_run(object_in(object_in(figures, "nodes"), text_string(&host)), run, elapsed_s);
        text_free(&host);
    }
    char *comment = encode(figures);
    json_decref(figures);
    return comment;
}
