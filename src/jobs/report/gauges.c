#include "jobs/report/gauges.h"

#include "common/clock.h"
#include "jobs/report/fields.h"
#include "jobs/report/lines.h"
#include "jobs/report/verdicts.h"

#include <langinfo.h>
#include <math.h>
#include <string.h>

#define NO_DATA "no data"

enum { BAR_COLUMNS = 20 };

static const double uj_per_wh = 3.6e9;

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
    lines_wrap(screen, label.data, words, 5);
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

static void write_cpu(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    double efficiency = member_number(facts, "cpu_efficiency");
    double cpus = member_number(facts, "cpus_allocated");
    if (!isnan(member_number(facts, "cpu_ns"))) {
        lines_append_duration(&words, facts, "cpu_ns");
        text_append(&words, " of CPU time");
        if (!isnan(cpus))
            text_append_format(&words, " on %.0f CPU%s", cpus, cpus > 1 ? "s" : "");
        if (isnan(efficiency))
            text_append(&words, "; " NO_DATA " on the allocation");
        else if (member_is(facts, "cpus_source", "node"))
            text_append(&words, "\nagainst the whole node: nothing confined it");
        append_gaps(&words, facts, isnan(efficiency) ? "cpu_ns" : "cpu_efficiency");
    }
    write_gauge(screen, "CPU", efficiency, &words);
}

static void write_memory(const json_t *facts, struct text *screen)
{
    int64_t needed = member_integer(facts, "memory_needed_peak_bytes");
    int64_t charged = member_integer(facts, "memory_peak_bytes");
    int64_t limit = member_integer(facts, "memory_limit_bytes");
    struct text words = {0};
    if (needed >= 0) {
        display_bytes(&words, needed);
        text_append(&words, limit >= 0 ? " needed of " : " needed; no limit was seen");
    } else if (charged >= 0) {
        text_append(&words, NO_DATA " on what was needed");
        text_append(&words, limit >= 0 ? " of " : "");
    }
    if (words.length > 0) {
        if (limit >= 0)
            display_bytes(&words, limit);
        if (json_array_size(json_object_get(facts, "hosts")) > 1) {
            text_append(&words, " on ");
            lines_append_field(&words, facts, "memory_host", 40);
            text_append(&words, ", the fullest");
        }
        if (charged >= 0) {
            text_append(&words, "\n");
            display_bytes(&words, charged);
            text_append(&words, " charged by the kernel, cache included");
        }
        append_gaps(&words, facts, "memory_needed_peak_bytes");
    }
    write_gauge(screen, "Memory", member_number(facts, "memory_efficiency"), &words);
}

static void write_gpus(const json_t *facts, struct text *screen)
{
    const json_t *gpus = json_object_get(facts, "gpus");
    const json_t *fullest = array_highest(gpus, "gpu_memory_peak_bytes");
    double utilization = member_number(facts, "gpu_utilization");
    int64_t count = member_integer(facts, "gpus_allocated");
    int64_t peak = member_integer(facts, "gpu_memory_peak_bytes");
    if (!verdict_has_gpus(facts))
        return;
    struct text words = {0};
    text_append(&words, isnan(utilization) ? NO_DATA " on the use" : "busy");
    if (count > 0)
        text_append_format(&words, " %s %lld GPU%s", isnan(utilization) ? "of" : "on",
                           (long long)count, count > 1 ? "s" : "");
    if (peak >= 0) {
        text_append(&words, "; memory up to ");
        display_bytes(&words, peak);
    }
    if (peak >= 0 && member_integer(fullest, "gpu_memory_total_bytes") > 0) {
        text_append(&words, " of ");
        display_bytes(&words, member_integer(fullest, "gpu_memory_total_bytes"));
    }
    append_gaps(&words, facts, "gpu_utilization");
    write_gauge(screen, "GPU", utilization, &words);
}

static void append_traffic(struct text *words, const char *where, int64_t read, int64_t written)
{
    if (read < 0 && written < 0)
        return;
    text_append(words, words->length > 0 ? "; " : "");
    display_bytes(words, read);
    text_append(words, " read and ");
    display_bytes(words, written);
    text_append_format(words, " written %s", where);
}

static void write_io(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    append_traffic(&words, "in all", member_integer(facts, "fs_read_bytes"),
                   member_integer(facts, "fs_write_bytes"));
    append_gaps(&words, facts, "fs_read_bytes");
    append_traffic(&words, "on disks", member_integer(facts, "io_read_bytes"),
                   member_integer(facts, "io_write_bytes"));
    append_gaps(&words, facts, "io_read_bytes");
    write_gauge(screen, "I/O", NAN, &words);
}

static void append_kwh(struct text *words, double energy_uj)
{
    double kwh = energy_uj / uj_per_wh / 1000;
    int decimals = kwh > 0 ? (int)fmin(fmax(2 - floor(log10(kwh)), 0), 6) : 0;
    text_append_format(words, "%.*f kWh", decimals, kwh);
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
        append_kwh(&words, total_uj);
        if (!isnan(member_number(facts, "power_mean_w")))
            text_append_format(&words, " at a mean of %.0f W",
                               member_number(facts, "power_mean_w"));
        if (member_text(facts, "energy_source") != NULL) {
            text_append(&words, ", from ");
            lines_append_field(&words, facts, "energy_source", 24);
        }
        if (gpu_uj > 0) {
            text_append(&words, "; GPUs took ");
            append_kwh(&words, gpu_uj);
        }
        append_energy_caveats(&words, facts);
    } else if (!isnan(gpu_uj)) {
        append_kwh(&words, gpu_uj);
        text_append(&words, " in GPUs; " NO_DATA " on the rest");
    }
    write_gauge(screen, "Energy", NAN, &words);
}

static void write_kills(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    double kills = member_number(facts, "oom_kills");
    if (kills == 0)
        text_append(&words, "no kills");
    else if (kills > 0)
        text_append_format(&words, "%.0f kill%s", kills, kills > 1 ? "s" : "");
    append_gaps(&words, facts, "oom_kills");
    write_gauge(screen, "OOM", NAN, &words);
}

void gauges_write(const json_t *facts, struct text *screen)
{
    write_cpu(facts, screen);
    write_memory(facts, screen);
    write_gpus(facts, screen);
    write_io(facts, screen);
    write_energy(facts, screen);
    write_kills(facts, screen);
}
