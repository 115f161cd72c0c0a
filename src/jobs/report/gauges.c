#include "jobs/report/gauges.h"

#include "common/alloc.h"
#include "jobs/model/field.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"
#include "jobs/report/lines.h"

#include <ctype.h>
#include <langinfo.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define NO_DATA "no data"

enum { BAR_COLUMNS = 20 };

static void write_gauge(struct text *screen, const char *name, double share, struct text *words)
{
    bool blocks = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    struct text label = {0};
    text_append_format(&label, "%-8s", name);
    if (!isnan(share)) {
        for (int i = 0; i < BAR_COLUMNS; i++) {
            if (i + 0.5 <= share * BAR_COLUMNS)
                text_append(&label, blocks ? "\u2588" : "#");
            else
                text_append(&label, blocks ? "\u2591" : ".");
        }
        text_append_format(&label, " %3.0f%%  ", fmin(100 * share, 99999));
    }
    if (words->length == 0)
        text_append(words, NO_DATA);
    lines_wrap(screen, label.data, words, 7);
    text_free(&label);
}

/* A figure that leaves out some of the hosts must not pass for the whole job's. */
static void append_gaps(struct text *words, const json_t *facts, const char *field)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    size_t lacking = json_array_size(hosts) - array_count_with(hosts, field);
    if (lacking > 0 && lacking < json_array_size(hosts) && words->length > 0)
        text_append_format(words, "%s" NO_DATA " from %zu node%s",
                           strchr(words->data, '\n') != NULL ? "\n" : "; ", lacking,
                           lacking > 1 ? "s" : "");
}

static const char *at_least(const json_t *facts, const char *field)
{
    return member_is_lower_bound(facts, field) ? "at least " : "";
}

/* Adds a line to a gauge's words if the figure is above `least`. */
static void append_detail(struct text *words, const json_t *facts, enum field figure, double least,
                          const char *after)
{
    double value = member_number(facts, fields[figure].name);
    if (!(value > least))
        return;
    text_append_format(words, "\n%s", at_least(facts, fields[figure].name));
    lines_append_quantity(words, fields[figure].unit, value);
    text_append(words, after);
}

void gauges_write_cpu(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    double efficiency = member_number(facts, "cpu_efficiency");
    double cpus = member_number(facts, "cpus_allocated");
    if (!isnan(member_number(facts, "cpu_ns"))) {
        text_append(&words, at_least(facts, "cpu_ns"));
        lines_append_quantity(&words, UNIT_NS, member_number(facts, "cpu_ns"));
        text_append(&words, " of CPU time");
        if (!isnan(cpus))
            text_append_format(&words, " on %.0f CPU%s", cpus, cpus > 1 ? "s" : "");
        if (isnan(efficiency))
            text_append(&words, "; " NO_DATA " on the allocation");
        else if (member_is(facts, "cpus_source", "node"))
            text_append(&words, "\nagainst the whole node: nothing confined it");
        if (member_number(facts, "cores_allocated") < cpus) {
            lines_append_count(&words, "\nwhich are the threads of ",
                               member_integer(facts, "cores_allocated"), "core");
        }
        append_detail(&words, facts, FIELD_CPU_OTHERS, 0.05 * member_number(facts, "cpu_usable_ns"),
                      " more on them went to others");
        append_gaps(&words, facts, isnan(efficiency) ? "cpu_ns" : "cpu_efficiency");
    }
    write_gauge(screen, "CPU", efficiency, &words);
}

/* Processes are sampled, so the shares are rounded and need not add up. */
void gauges_write_programs(const json_t *facts, struct text *screen)
{
    const json_t *programs = json_object_get(facts, "programs");
    double all_ns = 0;
    for (size_t i = 0; i < json_array_size(programs); i++)
        all_ns += member_number(json_array_get(programs, i), "cpu_ns");
    double job_ns = fmax(member_number(facts, "cpu_ns"), all_ns);
    double rest = 1;
    struct text words = {0};
    for (size_t i = 0; i < json_array_size(programs); i++) {
        const json_t *program = json_array_get(programs, i);
        double share = member_number(program, "cpu_ns") / job_ns;
        if (i > 0 && share < 0.01)
            break;
        text_append(&words, i > 0 ? ", " : "");
        lines_append_field(&words, program, "name", 24);
        text_append_format(&words, " %s%.0f%%", member_is_true(program, "estimate") ? "~" : "",
                           100 * share);
        rest -= share;
    }
    if (words.length == 0)
        return;
    text_append(&words, rest >= 0.1
                            ? " of the CPU time; the rest is of others, or fell between samples"
                            : " of the CPU time");
    lines_wrap(screen, "Program ", &words, 2);
}

static void write_memory(const json_t *facts, struct text *screen)
{
    int64_t needed = member_integer(facts, "memory_needed_peak_bytes");
    int64_t charged = member_integer(facts, "memory_peak_bytes");
    int64_t limit = member_integer(facts, "memory_limit_bytes");
    double share = member_number(facts, "memory_efficiency");
    struct text words = {0};
    if (member_text(facts, "oom_step") != NULL) {
        share = 1;
        text_append(&words, "step ");
        lines_append_field(&words, facts, "oom_step", 16);
        text_append(&words, " ran out of its ");
        lines_append_bytes(&words, member_integer(facts, "oom_limit_bytes"));
        text_append(&words, needed >= 0 || charged >= 0 ? "\nthe job: " : "");
    }
    if (needed >= 0) {
        lines_append_bytes(&words, needed);
        text_append(&words, limit >= 0 ? " needed of " : " needed; no limit was seen");
    } else if (charged >= 0) {
        text_append(&words, NO_DATA " on what was needed");
        text_append(&words, limit >= 0 ? " of " : "");
    }
    if (words.length > 0) {
        if (limit >= 0)
            lines_append_bytes(&words, limit);
        if (json_array_size(json_object_get(facts, "hosts")) > 1) {
            text_append(&words, " on ");
            lines_append_field(&words, facts, "memory_host", 40);
            text_append(&words, " (fullest)");
        }
        if (charged >= 0) {
            text_append(&words, "\n");
            lines_append_bytes(&words, charged);
            text_append(&words, " charged by the kernel, cache included");
        }
        append_detail(&words, facts, FIELD_SWAP_PEAK, 0.01 * (double)MAX(needed, 1 << 30),
                      " more in swap");
        if (member_integer(facts, "oom_kills") <= 0)
            append_detail(&words, facts, FIELD_MEMORY_SUFFICIENT,
                          fmax(1.1 * (double)needed, (double)needed + (32 << 20)),
                          " would have been enough");
        if (member_integer(facts, "memory_high_hits") > 0) {
            lines_append_count(&words, "\nheld back ", member_integer(facts, "memory_high_hits"),
                               "time");
            text_append(&words, " at ");
            lines_append_bytes(&words, member_integer(facts, "memory_high_bytes"));
            text_append(&words, " (memory.high)");
        }
        append_gaps(&words, facts, "memory_needed_peak_bytes");
    }
    write_gauge(screen, "Memory", share, &words);
}

static void write_gpus(const json_t *facts, struct text *screen)
{
    const json_t *gpus = json_object_get(facts, "gpus");
    const json_t *fullest = array_highest(gpus, "gpu_memory_peak_bytes");
    double utilization = member_number(facts, "gpu_utilization");
    int64_t count = member_integer(facts, "gpus_allocated");
    int64_t peak = member_integer(facts, "gpu_memory_peak_bytes");
    if (json_array_size(gpus) == 0 && count <= 0 && isnan(utilization) && peak < 0)
        return;
    struct text words = {0};
    text_append(&words, isnan(utilization) ? NO_DATA " on the use" : "busy");
    if (count > 0)
        text_append_format(&words, " %s %lld GPU%s", isnan(utilization) ? "of" : "on",
                           (long long)count, count > 1 ? "s" : "");
    if (peak >= 0) {
        text_append(&words, "; memory up to ");
        lines_append_bytes(&words, peak);
    }
    if (peak >= 0 && member_integer(fullest, "gpu_memory_total_bytes") > 0) {
        text_append(&words, " of ");
        lines_append_bytes(&words, member_integer(fullest, "gpu_memory_total_bytes"));
    }
    append_gaps(&words, facts, "gpu_utilization");
    write_gauge(screen, "GPU", utilization, &words);
}

/* `kind` starts the names of its two figures. */
static void append_traffic(struct text *words, const json_t *facts, const char *kind,
                           const char *where)
{
    char read[32];
    char written[32];
    snprintf(read, sizeof read, "%s_read_bytes", kind);
    snprintf(written, sizeof written, "%s_write_bytes", kind);
    if (member_integer(facts, read) < 0 && member_integer(facts, written) < 0)
        return;
    text_append(words, words->length > 0 ? "\n" : "");
    text_append(words, at_least(facts, member_is_lower_bound(facts, read) ? read : written));
    lines_append_bytes(words, member_integer(facts, read));
    text_append(words, " read, ");
    lines_append_bytes(words, member_integer(facts, written));
    text_append_format(words, " written %s", where);
    append_gaps(words, facts, read);
}

static void write_io(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    append_traffic(&words, facts, "storage", "on storage");
    append_traffic(&words, facts, "fs", "with cache hits and pipes");
    if (member_integer(facts, "storage_read_bytes") < 0)
        append_traffic(&words, facts, "io", "on disks");
    write_gauge(screen, "I/O", NAN, &words);
}

static void append_energy_caveats(struct text *words, const json_t *facts)
{
    double coverage = member_number(facts, "energy_coverage");
    if (coverage < 0.95)
        text_append_format(words, "; covers %.0f%% of the time", 100 * coverage);
    bool estimate = member_is_true(facts, "energy_estimate");
    if (estimate)
        text_append(words, "\nan estimate of the job's share");
    if (!member_is_true(facts, "energy_whole_node"))
        text_append_format(words, "%sthe source covers only part of a node",
                           estimate ? "; " : "\n");
}

static void write_energy(const json_t *facts, struct text *screen)
{
    double total_uj = member_number(facts, "energy_uj");
    double gpu_uj = member_number(facts, "gpu_energy_uj");
    struct text words = {0};
    if (!isnan(total_uj)) {
        lines_append_quantity(&words, UNIT_MICROJOULES, total_uj);
        if (!isnan(member_number(facts, "power_mean_w"))) {
            text_append(&words, " at a mean of ");
            lines_append_quantity(&words, UNIT_WATTS, member_number(facts, "power_mean_w"));
        }
        if (member_text(facts, "energy_source") != NULL) {
            text_append(&words, ", from ");
            lines_append_field(&words, facts, "energy_source", 24);
        }
        if (gpu_uj > 0) {
            text_append(&words, "; GPUs took ");
            lines_append_quantity(&words, UNIT_MICROJOULES, gpu_uj);
        }
        append_energy_caveats(&words, facts);
    } else if (!isnan(gpu_uj)) {
        lines_append_quantity(&words, UNIT_MICROJOULES, gpu_uj);
        text_append(&words, " in GPUs; " NO_DATA " on the rest");
    }
    write_gauge(screen, "Energy", NAN, &words);
}

static void write_kills(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    double kills = member_number(facts, "oom_kills");
    if (kills == 0)
        text_append(&words, member_is_lower_bound(facts, "oom_kills")
                                ? "no kills were seen, but some may have been missed"
                                : "no kills");
    else if (kills > 0)
        text_append_format(&words, "%s%.0f kill%s", at_least(facts, "oom_kills"), kills,
                           kills > 1 ? "s" : "");
    append_gaps(&words, facts, "oom_kills");
    write_gauge(screen, "OOM", NAN, &words);
}

static void write_extra_figures(const json_t *facts, struct text *screen)
{
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        const struct field_info *info = &fields[figure];
        if (!info->column || !(member_number(facts, info->name) > 0))
            continue;
        struct text words = {0};
        char *name = alloc_string(info->title);
        for (char *letter = name + 1; *letter != '\0'; letter++)
            *letter = (char)tolower((uint8_t)*letter);
        lines_append_quantity(&words, info->unit, member_number(facts, info->name));
        text_append_format(&words, ": %s", info->help);
        append_gaps(&words, facts, info->name);
        write_gauge(screen, name, NAN, &words);
        free(name);
    }
}

/* Starting a step takes a moment in any job. */
static void write_step_gaps(const json_t *facts, struct text *screen)
{
    double between_s = member_number(facts, "between_steps_s");
    double around_s = member_number(facts, "around_steps_s");
    if (!(between_s + around_s >= fmax(10, 0.02 * member_number(facts, "elapsed_s"))))
        return;
    struct text words = {0};
    text_append(&words, "none ran for ");
    if (between_s >= 1) {
        lines_append_quantity(&words, UNIT_SECONDS, between_s);
        text_append(&words, " between them, and for ");
    }
    lines_append_quantity(&words, UNIT_SECONDS, around_s);
    text_append(&words, " before and after");
    write_gauge(screen, "Steps", NAN, &words);
}

void gauges_write(const json_t *facts, struct text *screen)
{
    gauges_write_cpu(facts, screen);
    gauges_write_programs(facts, screen);
    write_memory(facts, screen);
    write_extra_figures(facts, screen);
    write_gpus(facts, screen);
    write_io(facts, screen);
    write_energy(facts, screen);
    write_kills(facts, screen);
    write_step_gaps(facts, screen);
}
