#include "jobs/model/advice/request.h"

#include "common/alloc.h"
#include "jobs/model/advice/adviser.h"
#include "jobs/model/json.h"
#include "jobs/model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of what was asked for. With its headroom, 0.84 is a job that could do with 70%. */
static const double max_cut_memory_share = 0.84;
static const double min_saving_bytes = 256 * MIB;
static const double time_headroom = 1.5;
static const double extra_time_s = 300;
static const double max_cut_time_share = 0.5;
static const double min_saving_s = 1800;

json_t *advice_add(json_t *advice, const char *kind, const char *text)
{
    json_t *entry = object_new();
    object_set_text(entry, "kind", kind);
    object_set_text(entry, "text", text);
    json_array_append_new(advice, entry);
    return entry;
}

void append_bytes(struct text *text, const char *before, double bytes)
{
    text_append(text, before);
    units_append(text, UNIT_BYTES, bytes, SPACING_PROSE);
}

void request_plan_forbid_cuts(struct request_plan *plan)
{
    plan->memory.may_cut = false;
    plan->time.may_cut = false;
    plan->cpus.fewer = NAN;
}

static bool is_same(const char *one, const char *other)
{
    return one != NULL && other != NULL ? strcmp(one, other) == 0 : one == other;
}

/* An element that does not say how memory was asked for has its amounts for a whole node. */
static struct memory_plan in_form_of(struct memory_plan memory, const struct memory_plan *other)
{
    if (memory.per != NULL || other->per == NULL)
        return memory;
    memory.per = other->per;
    memory.units = other->units;
    memory.asked = other->asked;
    memory.wanted /= other->units;
    return memory;
}

static void merge_memory(struct memory_plan *memory, struct memory_plan other)
{
    other = in_form_of(other, memory);
    *memory = in_form_of(*memory, &other);
    bool may_cut = memory->may_cut && other.may_cut && is_same(memory->per, other.per);
    double asked = fmin(memory->asked, other.asked);
    if (other.wanted > memory->wanted || isnan(memory->wanted))
        *memory = other;
    memory->may_cut = may_cut;
    memory->asked = asked;
}

void request_plan_merge(struct request_plan *plan, const struct request_plan *other)
{
    plan->is_merged = true;
    plan->syntax = plan->syntax != SYNTAX_OTHER ? plan->syntax : other->syntax;
    plan->is_judged |= other->is_judged;
    plan->outcome_is_known &= other->outcome_is_known;
    plan->has_several_nodes |= other->has_several_nodes;
    merge_memory(&plan->memory, other->memory);

    double fewer = isnan(other->cpus.fewer) || isnan(plan->cpus.fewer)
                       ? NAN
                       : fmax(plan->cpus.fewer, other->cpus.fewer);
    bool has_too_many = plan->cpus.has_too_many && other->cpus.has_too_many;
    plan->cpus = plan->cpus.option != NULL ? plan->cpus : other->cpus;
    plan->cpus.fewer = fewer;
    plan->cpus.has_too_many = has_too_many;

    struct time_plan *time = &plan->time;
    *time = (struct time_plan){other->time.elapsed_s > time->elapsed_s ? other->time.id : time->id,
                               fmax(time->elapsed_s, other->time.elapsed_s),
                               fmin(time->limit_s, other->time.limit_s),
                               fmax(time->slowdown, other->time.slowdown),
                               fmax(time->more_s, other->time.more_s),
                               time->may_cut && other->time.may_cut};
}

static double round_up(double value, double step)
{
    return fmax(ceil(value / step), 1) * step;
}

static double round_memory(double bytes)
{
    double small = round_up(bytes, bytes <= 500 * MIB ? 20 * MIB : 100 * MIB);
    return small < 4 * GIB ? small : round_up(bytes, GIB);
}

static void append_size(struct text *text, double bytes, const char *mebibytes,
                        const char *gibibytes)
{
    bool in_gib = fmod(bytes, GIB) == 0;
    text_append_format(text, "%.0f%s", bytes / (in_gib ? GIB : MIB),
                       in_gib ? gibibytes : mebibytes);
}

char *request_spell_step_memory(double bytes)
{
    struct text text = {0};
    text_append(&text, "--mem=");
    append_size(&text, round_memory(bytes), "M", "G");
    return text.data;
}

static bool is_per_cpu(const struct request_plan *plan)
{
    return is_same(plan->memory.per, "cpu");
}

static void append_memory(struct text *text, const struct request_plan *plan, double bytes)
{
    bool is_per_gpu = is_same(plan->memory.per, "gpu");
    if (plan->syntax == SYNTAX_LSF) {
        text_append(text, "-R \"rusage[mem=");
        append_size(text, bytes, "MB/host]\"", "GB/host]\"");
    } else if (plan->syntax == SYNTAX_PBS) {
        text_append(text, "mem=");
        append_size(text, bytes, "mb", "gb");
    } else {
        if (plan->syntax == SYNTAX_SLURM)
            text_append_format(text, "--mem%s=",
                               is_per_cpu(plan) ? "-per-cpu"
                               : is_per_gpu     ? "-per-gpu"
                                                : "");
        append_size(text, bytes, "M", "G");
    }
}

/* How many times as many CPUs it has as it should ask for. Slurm rounds a request up to whole
 * cores. */
static double cpu_ratio(const struct request_plan *plan)
{
    double units = plan->memory.units;
    double given = fmax(units / fmax(floor(units / plan->cpus.number), 1), plan->cpus.number);
    return isnan(plan->cpus.fewer) ? 1 : given / plan->cpus.fewer;
}

static void append_cpus(struct text *text, const struct request_plan *plan)
{
    text_append_format(text, "%s=%.0f", plan->cpus.option, plan->cpus.fewer);
}

static void end_entry(json_t *entry, const char *ending, const struct text *request)
{
    char *text = alloc_format("%s%s%s", member_text(entry, "text"), ending, text_string(request));
    object_set_text(entry, "text", text);
    object_set_text(entry, "request", request->data);
    free(text);
}

static void end_without_request(json_t *entry, const char *ending)
{
    end_entry(entry, ending, &(struct text){0});
}

/* The least that a node needs is what the shell and the scheduler's own daemon take. */
static double memory_to_ask(const struct request_plan *plan, double ratio)
{
    return round_memory(fmax(plan->memory.wanted, 100 * MIB / plan->memory.units) * ratio);
}

/* Memory by the CPU shrinks with the CPUs, so the two requests go together. */
static void end_with_memory(const struct request_plan *plan, json_t *entry)
{
    double ratio = is_per_cpu(plan) ? cpu_ratio(plan) : 1;
    double each = memory_to_ask(plan, ratio);
    double bytes = each * plan->memory.units / ratio;
    if (!(bytes < (double)INT64_MAX)) {
        end_without_request(entry, ".");
        return;
    }
    struct text request = {0};
    if (ratio > 1) {
        append_cpus(&request, plan);
        text_append(&request, " ");
    }
    append_memory(&request, plan, each);
    bool is_per_node = !is_per_cpu(plan) && !is_same(plan->memory.per, "gpu");
    bool may_clash = plan->syntax == SYNTAX_SLURM && plan->memory.per == NULL;
    char *ending =
        alloc_format("%s%s: ", is_per_node && plan->has_several_nodes ? " on each node" : "",
                     may_clash ? ", in place of any --mem-per-cpu" : "");
    end_entry(entry, ending, &request);
    object_set_integer(entry, "request_bytes", (int64_t)bytes);
    free(ending);
    text_free(&request);
}

static void end_with_cpus(const struct request_plan *plan, json_t *entry)
{
    struct text words = {0};
    if (!plan->cpus.has_too_many) {
        end_without_request(entry, ", but not for the whole array: others may need theirs.");
    } else if (isnan(plan->cpus.fewer)) {
        text_append_format(&words, ": lower %s", plan->cpus.option);
        if (plan->cpus.number > 0)
            text_append_format(&words, " from %.0f", plan->cpus.number);
        text_append(&words, is_per_cpu(plan) ? ", and raise --mem-per-cpu to match." : ".");
        end_without_request(entry, plan->cpus.option != NULL ? words.data : ".");
    } else {
        append_cpus(&words, plan);
        if (is_per_cpu(plan)) {
            text_append(&words, " ");
            append_memory(&words, plan, round_up(plan->memory.asked * cpu_ratio(plan), MIB));
        }
        end_entry(entry, ": ", &words);
    }
    text_free(&words);
}

static double round_time(double seconds)
{
    return round_up(seconds, seconds <= 7200 ? 300 : 1800);
}

/* Only Slurm tells its time limits. */
static void end_with_time(json_t *entry, double seconds)
{
    int64_t minutes = (int64_t)(fmin(round_time(seconds), INT32_MAX) / 60);
    struct text request = {0};
    text_append(&request, "--time=");
    if (minutes >= 24 * 60)
        text_append_format(&request, "%d-", (int)(minutes / 60 / 24));
    text_append_format(&request, "%02d:%02d:00", (int)(minutes / 60 % 24), (int)(minutes % 60));
    end_entry(entry, ": ", &request);
    object_set_integer(entry, "request_s", minutes * 60);
    text_free(&request);
}

static void append_subject(struct text *text, const struct request_plan *plan, const char *id,
                           const char *which)
{
    if (plan->is_merged)
        text_append_format(text, "%s, %s,", id, which);
    else
        text_append(text, "The job");
}

static void append_cut(struct text *text, const struct request_plan *plan)
{
    if (plan->outcome_is_known)
        text_append(text, " Ask for less");
    else
        text_append_format(text, " Only if %s complete, ask for less",
                           plan->is_merged ? "every run was" : "the run was");
}

static void advise_less_memory(const struct request_plan *plan, json_t *advice)
{
    const struct memory_plan *memory = &plan->memory;
    if (!memory->may_cut || !(memory->wanted < max_cut_memory_share * memory->asked) ||
        !((memory->asked - memory_to_ask(plan, 1)) * memory->units >= min_saving_bytes))
        return;
    struct text text = {0};
    append_subject(&text, plan, memory->id, "which needed most");
    append_bytes(&text, " needed ", memory->needed);
    append_bytes(&text, " of its ", memory->limit);
    text_append_format(&text, " of memory%s%s", memory->host != NULL ? " on " : "",
                       memory->host != NULL ? memory->host : "");
    if (memory->sufficient > fmax(1.1 * memory->needed, memory->needed + 32 * MIB)) {
        append_bytes(&text, ", and up to ", memory->sufficient);
        text_append(&text, memory->working_set >= (memory->sufficient - memory->needed) / 2
                               ? " with the files that it keeps using"
                               : " with all that cache cannot explain");
    }
    text_append(&text, memory->is_for_steps ? ". Its steps' own limits take more." : ".");
    append_cut(&text, plan);
    end_with_memory(plan, advice_add(advice, "memory_high", text.data));
    text_free(&text);
}

static double time_to_ask(const struct request_plan *plan)
{
    double slowdown = isnan(plan->cpus.fewer) ? 1 : plan->time.slowdown;
    return time_headroom * slowdown * plan->time.elapsed_s + extra_time_s;
}

static void advise_less_time(const struct request_plan *plan, json_t *advice)
{
    const struct time_plan *time = &plan->time;
    double seconds = round_time(time_to_ask(plan));
    if (!time->may_cut || !(seconds <= max_cut_time_share * time->limit_s) ||
        time->limit_s - seconds < min_saving_s)
        return;
    struct text text = {0};
    append_subject(&text, plan, time->id, "the longest");
    text_append(&text, " ran for ");
    units_append(&text, UNIT_SECONDS, time->elapsed_s, SPACING_PROSE);
    text_append(&text, " of its ");
    units_append(&text, UNIT_SECONDS, time->limit_s, SPACING_PROSE);
    text_append(&text, ", and a shorter job can start sooner.");
    append_cut(&text, plan);
    end_with_time(advice_add(advice, "time_high", text.data), seconds);
    text_free(&text);
}

/* A finding that asks for something has no full stop yet. */
static void end_finding(const struct request_plan *plan, json_t *entry)
{
    const char *text = member_text(entry, "text");
    const char *kind = member_text(entry, "kind");
    if (text[strlen(text) - 1] == '.')
        return;
    if (strncmp(kind, "time", strlen("time")) == 0)
        end_with_time(entry, fmax(plan->time.more_s, time_to_ask(plan)));
    else if (strncmp(kind, "memory", strlen("memory")) == 0 || strcmp(kind, "oom") == 0)
        end_with_memory(plan, entry);
    else
        end_with_cpus(plan, entry);
}

void request_plan_advise(const struct request_plan *given, json_t *advice)
{
    struct request_plan plan = *given;
    /* With no figure for memory, fewer CPUs could leave the job too little of it. */
    if (plan.memory.per == NULL || (is_per_cpu(&plan) && isnan(plan.memory.asked)))
        plan.cpus.fewer = NAN;
    for (size_t i = 0; i < json_array_size(advice); i++)
        end_finding(&plan, json_array_get(advice, i));
    if (plan.is_judged) {
        advise_less_memory(&plan, advice);
        advise_less_time(&plan, advice);
    }
}
