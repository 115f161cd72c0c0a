#include "jobs/list/columns.h"

#include "common/alloc.h"
#include "jobs/model/billing.h"
#include "jobs/model/json.h"
#include "jobs/model/programs.h"

#include <strings.h>

static const struct summary *summary_in(const void *job)
{
    return &((const struct listed_job *)job)->summary;
}

static bool is_for_people(const void *job)
{
    return ((const struct listed_job *)job)->format == FORMAT_TEXT;
}

/* "?" as in a report's tables, and "*" as in top. */
static void mark_if_in_doubt(struct cell *cell, const void *job)
{
    cell->mark = summary_in(job)->is_complete ? '\0' : '?';
}

static void fill_fact(struct cell *cell, const void *job)
{
    cell_set_field(cell, &summary_in(job)->facts, (enum field)cell->of);
}

static void fill_outcome(struct cell *cell, const void *job)
{
    if (is_for_people(job))
        cell_set_text(cell, summary_outcome(summary_in(job)));
    else
        fill_fact(cell, job);
}

/* After a time-out or a cancellation, 0 would read as a success. */
static void fill_exit(struct cell *cell, const void *job)
{
    if (!is_for_people(job) || run_number(&summary_in(job)->facts, (enum field)cell->of) > 0)
        fill_fact(cell, job);
}

static void fill_billed(struct cell *cell, const void *job)
{
    cell_set_sum(cell, &summary_in(job)->sum, (enum field)cell->of);
}

static void fill_total(struct cell *cell, const void *job)
{
    fill_billed(cell, job);
    mark_if_in_doubt(cell, job);
    if (cell->mark == '\0' && cell->of != FIELD_ENERGY &&
        sum_is_lower_bound(&summary_in(job)->sum, (enum field)cell->of))
        cell->mark = '>';
}

static void fill_of_fullest(struct cell *cell, const void *job)
{
    if (summary_in(job)->fullest != NULL)
        cell_set_field(cell, summary_in(job)->fullest, (enum field)cell->of);
    if (cell->of != FIELD_MEMORY_LIMIT)
        mark_if_in_doubt(cell, job);
}

static void fill_ratio(struct cell *cell, const void *job)
{
    cell_set_real(cell, sum_ratio(&summary_in(job)->sum, (enum ratio)cell->of));
    mark_if_in_doubt(cell, job);
    if (cell->mark == '\0' && cell->of == RATIO_CPU &&
        summary_in(job)->sum.jobs[FLAG_WHOLE_NODE] > 0)
        cell->mark = '*';
}

static void fill_memory_efficiency(struct cell *cell, const void *job)
{
    cell_set_real(cell, summary_memory_efficiency(summary_in(job)));
    mark_if_in_doubt(cell, job);
}

static void fill_energy(struct cell *cell, const void *job)
{
    fill_total(cell, job);
    if (cell->mark == '\0' && summary_in(job)->sum.jobs[FLAG_ENERGY_ESTIMATED] > 0)
        cell->mark = '~';
}

static void fill_elapsed(struct cell *cell, const void *job)
{
    cell_set_real(cell, summary_in(job)->elapsed_s);
}

static void fill_wait(struct cell *cell, const void *job)
{
    cell_set_real(cell, summary_in(job)->wait_s);
}

static void fill_time_efficiency(struct cell *cell, const void *job)
{
    cell_set_real(cell, summary_in(job)->time_efficiency);
}

static void fill_attempts(struct cell *cell, const void *job)
{
    cell_set_integer(cell, summary_in(job)->attempts);
}

static void fill_cpus_billed(struct cell *cell, const void *job)
{
    if (summary_in(job)->scheduled != NULL)
        cell_set_field(cell, summary_in(job)->scheduled, FIELD_CPUS_ALLOCATED);
}

static void fill_nodes_reported(struct cell *cell, const void *job)
{
    cell_set_integer(cell, (int64_t)attempt_host_count(summary_in(job)->last));
}

static void fill_disagreements(struct cell *cell, const void *job)
{
    for (size_t i = 0; i < DISAGREEMENT_COUNT; i++) {
        if ((((const struct listed_job *)job)->disagreements & 1U << i) != 0)
            text_list_add(&cell->buffer, disagreement_names[i]);
    }
    if (cell->buffer.length > 0)
        cell_set_composed(cell);
}

static void fill_waste(struct cell *cell, const void *job)
{
    cell_set_real(cell, waste_hours(&summary_in(job)->sum, (enum waste)cell->of));
    mark_if_in_doubt(cell, job);
}

static void fill_program(struct cell *cell, const void *job)
{
    struct run_list runs = summary_in(job)->job->runs;
    struct programs programs = programs_of_runs(runs);
    const char *name = programs_main(&programs, runs);
    if (name != NULL) {
        text_append(&cell->buffer, name);
        cell_set_composed(cell);
    }
    programs_free(&programs);
}

static void set_programs_json(struct cell *cell, const struct programs *programs)
{
    json_t *array = array_of_programs(programs);
    char *json = alloc_checked(json_dumps(array, JSON_COMPACT | JSON_PRESERVE_ORDER));
    text_append(&cell->buffer, json);
    cell->kind = CELL_NUMERAL;
    cell->text = cell->buffer.data;
    free(json);
    json_decref(array);
}

/* Text and CSV have only the names. */
static void fill_programs(struct cell *cell, const void *job)
{
    struct programs programs = programs_of_runs(summary_in(job)->job->runs);
    if (programs.count > 0 && ((const struct listed_job *)job)->format == FORMAT_JSON) {
        set_programs_json(cell, &programs);
    } else if (programs.count > 0) {
        for (size_t i = 0; i < programs.count && i < MAX_PROGRAMS_SHOWN; i++)
            text_list_add(&cell->buffer, programs.items[i].name);
        cell_set_composed(cell);
    }
    programs_free(&programs);
}

/*
 * A column with no name or title takes those of its field or its kind of waste. A new one goes
 * last, for the sake of spreadsheets.
 */
static const struct list_column columns[] = {
    {{FIELD_COLUMN(FIELD_ID), .is_key = true}, .is_usual = true},
    {{FIELD_COLUMN(FIELD_JOB)}, "RAW-ID"},
    {{FIELD_COLUMN(FIELD_ARRAY)}},
    {{FIELD_COLUMN(FIELD_HET)}},
    {{FIELD_COLUMN(FIELD_CLUSTER)}},
    {{FIELD_COLUMN(FIELD_NAME), .drop_order = 6}, .is_usual = true},
    {{FIELD_COLUMN(FIELD_UID)}},
    {{FIELD_COLUMN(FIELD_USER), .drop_order = 2}, .is_usual = true},
    {{FIELD_COLUMN(FIELD_ACCOUNT)}},
    {{FIELD_COLUMN(FIELD_ACCOUNT_SOURCE)}},
    {{FIELD_COLUMN(FIELD_PARTITION)}},
    {{FIELD_COLUMN(FIELD_QOS)}},
    {{FIELD_COLUMN(FIELD_STATE)}},
    {{FIELD_COLUMN(FIELD_OUTCOME), .fill = fill_outcome, .is_key = true}, .is_usual = true},
    {{FIELD_COLUMN(FIELD_OUTCOME_SOURCE)}},
    {{FIELD_COLUMN(FIELD_EXIT_CODE), .fill = fill_exit, .show = SHOW_IF_KNOWN, .drop_order = 7},
     .is_usual = true},
    {{FIELD_COLUMN(FIELD_EXIT_SIGNAL), .fill = fill_exit, .show = SHOW_IF_KNOWN, .drop_order = 11},
     .is_usual = true},
    {{"attempts", UNIT_ID, fill_attempts}, "ATTEMPTS"},
    {{FIELD_COLUMN(FIELD_SUBMIT)}},
    {{FIELD_COLUMN(FIELD_START), .is_key = true, .drop_order = 10}, .is_usual = true},
    {{FIELD_COLUMN(FIELD_END)}},
    {{"wait_s", UNIT_SECONDS, fill_wait}, "WAIT"},
    {{"elapsed_s", UNIT_SECONDS, fill_elapsed, .drop_order = 1}, "ELAPSED", true},
    {{FIELD_COLUMN(FIELD_SUSPENDED)}},
    {{FIELD_COLUMN(FIELD_TIME_LIMIT), .show = SHOW_IF_KNOWN, .drop_order = 9}, "TIMELIMIT", true},
    {{"time_efficiency", UNIT_SHARE, fill_time_efficiency, .show = SHOW_IF_KNOWN, .drop_order = 3},
     "TIME%",
     true},
    {{FIELD_COLUMN(FIELD_NODES)}},
    {{"nodes_reported", UNIT_ID, fill_nodes_reported}, "REPORTED"},
    {{FIELD_COLUMN(FIELD_NODE_LIST)}},
    {{FIELD_COLUMN(FIELD_CPUS_REQUESTED)}},
    {{"cpus_billed", UNIT_ID, fill_cpus_billed}, "CPUS-BILLED"},
    {{FIELD_COLUMN(FIELD_CPUS_ALLOCATED), .drop_order = 5}, .is_usual = true},
    {{FIELD_COLUMN(FIELD_CPU), .fill = fill_total}},
    {{FIELD_COLUMN(FIELD_CPU_ALLOCATED_TIME), .fill = fill_billed}},
    {{"cpu_efficiency", UNIT_SHARE, fill_ratio, RATIO_CPU}, "CPU%", true},
    {{FIELD_COLUMN(FIELD_MEMORY_REQUESTED)}},
    {{FIELD_COLUMN(FIELD_MEMORY_REQUESTED_PER)}},
    {{FIELD_COLUMN(FIELD_MEMORY_LIMIT), .fill = fill_of_fullest}},
    {{FIELD_COLUMN(FIELD_MEMORY_PEAK), .fill = fill_of_fullest}},
    {{FIELD_COLUMN(FIELD_MEMORY_NEEDED_PEAK), .fill = fill_of_fullest, .drop_order = 4},
     .is_usual = true},
    {{"memory_efficiency", UNIT_SHARE, fill_memory_efficiency}, "MEM%", true},
    {{FIELD_COLUMN(FIELD_OOM_KILLS), .fill = fill_total}},
    {{FIELD_COLUMN(FIELD_GPUS_ALLOCATED), .show = SHOW_UNLESS_ZERO, .drop_order = 8},
     .is_usual = true},
    {{FIELD_COLUMN(FIELD_SHARDS_ALLOCATED)}},
    {{FIELD_COLUMN(FIELD_GPU_ALLOCATED_TIME), .fill = fill_billed}},
    {{"gpu_utilization", UNIT_SHARE, fill_ratio, RATIO_GPU, .show = SHOW_IF_KNOWN}, "GPU%", true},
    {{FIELD_COLUMN(FIELD_ENERGY), .fill = fill_energy}},
    {{FIELD_COLUMN(FIELD_COMPLETE)}},
    {{"disagreements", UNIT_TEXT, fill_disagreements, .is_key = true}, "DISAGREE"},
    {{FIELD_COLUMN(FIELD_MEMORY_SUFFICIENT), .fill = fill_total}},
    {{FIELD_COLUMN(FIELD_STORAGE_READ), .fill = fill_total}},
    {{FIELD_COLUMN(FIELD_STORAGE_WRITE), .fill = fill_total}},
    {{FIELD_COLUMN(FIELD_FS_COMPLETE)}, "IO-COMPLETE"},
    {{FIELD_COLUMN(FIELD_OOM_KILLS_COMPLETE)}, "OOM-COMPLETE"},
    {{.of = WASTE_CPU, .fill = fill_waste, .show = SHOW_IF_KNOWN, .drop_order = 12},
     .is_usual = true},
    {{.of = WASTE_MEMORY, .fill = fill_waste, .show = SHOW_IF_KNOWN, .drop_order = 14},
     .is_usual = true},
    {{.of = WASTE_GPU, .fill = fill_waste, .show = SHOW_IF_KNOWN, .drop_order = 13},
     .is_usual = true},
    {{FIELD_COLUMN(FIELD_PROGRAM), .fill = fill_program, .show = SHOW_IF_KNOWN, .drop_order = 7},
     .is_usual = true},
    {{"programs", UNIT_TEXT, fill_programs}, "PROGRAMS"},
};

/* The figure of the column at this position, from those that have `column` in the field table. */
static enum field extra_figure(size_t position)
{
    enum field figure = FIRST_FIGURE;
    for (size_t passed = COUNT_OF(columns); figure < END_OF_FIGURES; figure++) {
        if (fields[figure].column && passed++ == position)
            break;
    }
    return figure;
}

size_t list_column_count(void)
{
    size_t count = COUNT_OF(columns);
    while (extra_figure(count) < END_OF_FIGURES)
        count++;
    return count;
}

struct list_column list_column_at(size_t position)
{
    struct list_column own = {{FIELD_COLUMN((int)extra_figure(position)), .fill = fill_total}};
    own = position < COUNT_OF(columns) ? columns[position] : own;
    if (own.column.fill == fill_waste) {
        own.column.heading = wastes[own.column.of].name;
        own.column.unit = UNIT_REAL;
        own.title = wastes[own.column.of].title;
    } else if (own.column.heading == NULL) {
        const struct field_info *field = &fields[own.column.of];
        own.column.heading = field->name;
        own.column.unit = field->unit;
        own.column.fill = own.column.fill != NULL ? own.column.fill : fill_fact;
        own.title = own.title != NULL ? own.title : field->title;
    }
    return own;
}

size_t list_column_find(const char *name)
{
    static const char *const short_names[][2] = {
        {"cpu", "CPU%"}, {"mem", "MEM%"}, {"memory", "MEM%"}, {"gpu", "GPU%"}, {"time", "TIME%"}};
    for (size_t i = 0; i < COUNT_OF(short_names); i++)
        name = strcasecmp(name, short_names[i][0]) == 0 ? short_names[i][1] : name;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
        name = strcasecmp(name, wastes[waste].sort_key) == 0 ? wastes[waste].name : name;
    for (size_t i = 0; i < list_column_count(); i++) {
        if (strcmp(name, list_column_at(i).column.heading) == 0)
            return i;
    }
    for (size_t i = 0; i < list_column_count(); i++) {
        struct list_column own = list_column_at(i);
        if (strcasecmp(name, own.title) == 0 || strcasecmp(name, own.column.heading) == 0)
            return i;
    }
    return SIZE_MAX;
}
