/* docs/internals/storage.md has the format. */
#include "agent/tracker/saved_counters.h"

#include "agent/tracker/job_energy.h"
#include "agent/tracker/percpu_perf.h"
#include "agent/tracker/reading.h"
#include "common/scan.h"

#include <stdlib.h>
#include <sys/param.h>

static const enum field saved_fields[] = {FIELD_NEEDED_PEAK, FIELD_OOM_KILLS, FIELD_LIMIT_HITS,
                                          FIELD_FS_READ, FIELD_FS_WRITE};

bool saved_counters_include(const struct run *run, field_set fields)
{
    return (fields & (FIELDS_TRACKED | FIELDS_EVENTS | (run->perf != NULL ? FIELDS(PERCPU) : 0))) !=
           0;
}

/* The first peak is among the leading numbers, where version 0.1.0 put it. */
static void format_peaks(const struct figures *figures, struct text *counters)
{
    text_append(counters, ";P");
    for (size_t i = 1; i < PEAK_COUNT; i++) {
        text_append(counters, " ");
        text_append_number(counters, figures->values[sampled_peaks[i].peak]);
    }
}

enum { JOB_VALUE_COUNT = 9 };

/* Each only ever grows, but for the limit. New ones go last. */
static void list_job_values(struct run *job, uint64_t *values[JOB_VALUE_COUNT])
{
    uint64_t *const all[JOB_VALUE_COUNT] = {&job->figures.values[FIELD_STORAGE_READ],
                                            &job->figures.values[FIELD_STORAGE_WRITE],
                                            &job->bound.sufficient,
                                            &job->bound.working_set_peak,
                                            &job->bound.swap_peak,
                                            &job->bound.limit_at_peak,
                                            &job->others.ns,
                                            &job->escaped.cpu_ns,
                                            &job->escaped.resident_bytes};
    memcpy(values, all, sizeof all);
}

static void format_job_values(struct run *job, struct text *counters)
{
    uint64_t *values[JOB_VALUE_COUNT];
    list_job_values(job, values);
    text_append(counters, ";J");
    for (size_t i = 0; i < JOB_VALUE_COUNT; i++) {
        text_append(counters, " ");
        text_append_number(counters, *values[i]);
    }
}

static void restore_job_values(struct run *job, const char *counters)
{
    const char *at = strstr(counters, ";J");
    if (at == NULL)
        return;
    at += strlen(";J");
    uint64_t *values[JOB_VALUE_COUNT];
    list_job_values(job, values);
    uint64_t value = 0;
    for (size_t i = 0; i < JOB_VALUE_COUNT && scan_literal(&at, " ") && scan_number(&at, &value);
         i++)
        *values[i] = MAX(*values[i], value);
    memory_bound_resume(job);
}

static const enum field cpu_fields[] = {FIELD_CPU_USAGE, FIELD_CPU_USER, FIELD_CPU_SYSTEM};

static bool lacks_cpu_counter(const struct tracker *tracker, const struct run *job)
{
    return (job->group->node.cgroup.present & tracker->hierarchies.with[CONTROLLER_CPUACCT]) == 0;
}

/* On v1 recent Slurm removes a job's cpuacct directory whenever only its extern step is left. */
static void format_removed_cpu_time(const struct tracker *tracker, const struct run *job,
                                    struct text *counters)
{
    const struct figures *removed =
        lacks_cpu_counter(tracker, job) && (job->figures.known & FIELDS(CPU_USAGE)) != 0
            ? &job->figures
            : job->figures.carried;
    for (size_t i = 0; removed != NULL && i < COUNT_OF(cpu_fields); i++) {
        text_append(counters, i == 0 ? ";U " : " ");
        text_append_number(counters, removed->values[cpu_fields[i]]);
    }
}

static void restore_removed_cpu_time(struct tracker *tracker, struct run *job, const char *counters)
{
    const char *at = strstr(counters, ";U");
    if (at == NULL || job->group == NULL)
        return;
    at += strlen(";U");
    uint64_t value = 0;
    for (size_t i = 0;
         i < COUNT_OF(cpu_fields) && scan_literal(&at, " ") && scan_number(&at, &value); i++) {
        figures_unset(&job->figures, FIELD_BIT(cpu_fields[i]));
        figures_raise(&job->figures, cpu_fields[i], value);
        figures_carry(&job->figures, FIELD_BIT(cpu_fields[i]));
    }
    if (lacks_cpu_counter(tracker, job))
        job->group->node.cgroup.former |=
            hierarchies_v1_with(&tracker->hierarchies, CONTROLLER_CPUACCT);
}

int64_t saved_counters_boot_time(const char *counters)
{
    const char *at = strstr(counters, ";C ");
    int64_t time_ns = clock_boot_time();
    if (at != NULL && scan_literal(&at, ";C "))
        scan_time(&at, &time_ns);
    return time_ns;
}

void saved_counters_save(struct tracker *tracker, struct run *run)
{
    if (!run->life.listed || run->group == NULL)
        return;
    struct text counters = {0};
    for (size_t i = 0; i < COUNT_OF(saved_fields); i++) {
        text_append_number(&counters, run->figures.values[saved_fields[i]]);
        text_append(&counters, " ");
    }
    if (run->perf != NULL)
        cpu_times_format(&run->figures.percpu, &counters);
    job_energy_format(&run->energy, &counters);
    format_peaks(&run->figures, &counters);
    suspension_format(run, &counters);
    if (run->is_extern && final_read_is_of_idle_allocation(run))
        text_append(&counters, ";I");
    if (run_is_job(run)) {
        format_job_values(run, &counters);
        format_removed_cpu_time(tracker, run, &counters);
        text_append(&counters, run->programs.count > 0 ? ";N " : "");
        programs_append(&counters, &run->programs);
        text_append(&counters, ";C ");
        text_append_number(&counters, (uint64_t)MAX(run->boot_time_ns, 0));
    }
    uint64_t hash = text_hash(text_string(&counters));
    if (hash != run->saved_hash)
        tracker->listener.run_counters_changed(tracker->listener.context, run,
                                               text_string(&counters));
    run->saved_hash = hash;
    text_free(&counters);
}

static void restore_field(struct run *run, enum field field, uint64_t value)
{
    uint64_t present = run->figures.values[field];
    if (value <= present)
        return;
    if ((FIELDS_EVENTS & FIELD_BIT(field)) != 0)
        inherited_add_departed(run->source, field, value - present);
    figures_raise(&run->figures, field, value);
}

static void restore_figures(struct tracker *tracker, struct run *run, const char *counters)
{
    uint64_t values[COUNT_OF(saved_fields)];
    struct cpu_times percpu = {0};
    bool valid = run->source != NULL;
    for (size_t i = 0; valid && i < COUNT_OF(values); i++)
        valid = scan_number(&counters, &values[i]) && scan_literal(&counters, " ");
    if (valid && cpu_times_parse(counters, &percpu)) {
        reading_new_round(tracker);
        if (values[1] > 0 || values[2] > 0)
            reading_update_run(tracker, run, FIELDS_EVENTS);
        for (size_t i = 0; i < COUNT_OF(values); i++)
            restore_field(run, saved_fields[i], values[i]);
        if (percpu_perf_applies(tracker, run) && percpu.count > 0) {
            /* Whatever was divided since the start knew nothing of these. */
            percpu_perf_free(tracker, run);
            run->figures.percpu.count = 0;
            cpu_times_raise(&run->figures.percpu, &percpu, NULL);
            reading_update_percpu(tracker, run, false);
        }
    }
    cpu_times_free(&percpu);
}

static void restore_peaks(struct run *run, const char *counters)
{
    const char *at = strstr(counters, ";P");
    if (at == NULL)
        return;
    at += strlen(";P");
    uint64_t value = 0;
    for (size_t i = 1; i < PEAK_COUNT && scan_literal(&at, " ") && scan_number(&at, &value); i++)
        restore_field(run, sampled_peaks[i].peak, value);
}

static void restore_programs(struct run *job, const char *counters)
{
    const char *at = strstr(counters, ";N ");
    if (at == NULL)
        return;
    at += strlen(";N ");
    for (struct program program; program_next(&at, &program);)
        programs_raise(&job->programs, &program);
}

void saved_counters_restore(struct tracker *tracker, struct run *run, const char *counters)
{
    size_t length = strcspn(counters, ";");
    char *figures = alloc_checked(strndup(counters, length));
    restore_figures(tracker, run, figures);
    free(figures);
    restore_peaks(run, counters);
    suspension_restore(run, counters);
    run->final_read.was_idle_allocation = run->is_extern && strstr(counters, ";I") != NULL;
    if (!run_is_job(run))
        return;
    restore_job_values(run, counters);
    restore_removed_cpu_time(tracker, run, counters);
    restore_programs(run, counters);
    run->boot_time_ns = saved_counters_boot_time(counters);
    job_energy_parse(counters + length, &run->energy);
    /* So that the parts still add up to the node's total. */
    tracker->energy.total_uj += run->energy.total_uj;
}
