#include "jobs/top/columns.h"

#include "common/alloc.h"
#include "jobs/model/job.h"
#include "jobs/output/display.h"
#include "jobs/output/terminal.h"

#include <inttypes.h>
#include <sys/param.h>

#define NEAR_LIMIT 0.895 /* shown as 90% */

static const struct row *as_row(const void *row)
{
    return row;
}

/* A step has its job's identity. */
static void fill_field(struct cell *cell, const void *row)
{
    bool is_jobs = field_set_has(JOB_IDENTITY, (enum field)cell->of) || cell->of == FIELD_ATTEMPT;
    cell_set_field(cell, is_jobs ? &row_job(row)->run : &as_row(row)->run, (enum field)cell->of);
}

static void mark_partial(struct cell *cell, const struct row *row)
{
    cell->mark = row->spread.partial ? '>' : '\0';
}

static void fill_level(struct cell *cell, const void *row)
{
    fill_field(cell, row);
    mark_partial(cell, row);
}

static void fill_kills(struct cell *cell, const void *row)
{
    fill_level(cell, row);
    if (run_number(&as_row(row)->run, FIELD_OOM_KILLS_COMPLETE) == 0)
        cell->mark = '>';
}

static void fill_time(struct cell *cell, const void *row)
{
    cell_set_integer(cell, as_row(row)->time_ns);
}

/* A row without a job says that its host is missing. */
static void fill_type(struct cell *cell, const void *row)
{
    const struct run *run = &as_row(row)->run;
    cell_set_text(cell, run_has(run, FIELD_JOB) ? run_type_name(run->type) : "host");
}

static void fill_id(struct cell *cell, const void *row)
{
    const struct run *run = &as_row(row)->run;
    text_append(&cell->buffer, run_text(run, FIELD_JOB));
    if (run->type == RUN_STEP)
        text_append_format(&cell->buffer, STEP_SEPARATOR "%s", run_text(run, FIELD_STEP));
    cell_set_composed(cell);
}

static void fill_user(struct cell *cell, const void *row)
{
    const struct run *job = &row_job(row)->run;
    cell_set_field(cell, job, run_has(job, FIELD_USER) ? FIELD_USER : FIELD_UID);
}

static void fill_elapsed(struct cell *cell, const void *row)
{
    cell_set_real(cell, (double)as_row(row)->elapsed_ns / SECOND);
}

/* As squeue shows it, however short. */
static void fill_elapsed_text(struct cell *cell, const void *row)
{
    display_duration(&cell->buffer, as_row(row)->elapsed_ns);
    cell_set_composed(cell);
}

static void fill_nodes(struct cell *cell, const void *row)
{
    const struct spread *spread = &as_row(row)->spread;
    int64_t expected =
        MAX(run_number(&as_row(row)->run, FIELD_NODES), spread->reported + spread->missing);
    text_append_number(&cell->buffer, (uint64_t)spread->reported);
    if (spread->partial && expected > spread->reported)
        text_append_format(&cell->buffer, "/%" PRId64, expected);
    cell_set_composed(cell);
}

static void fill_reported(struct cell *cell, const void *row)
{
    cell_set_integer(cell, as_row(row)->is_sum ? as_row(row)->spread.reported : UNKNOWN);
}

static void fill_partial(struct cell *cell, const void *row)
{
    cell_set_integer(cell, as_row(row)->is_sum ? as_row(row)->spread.partial : UNKNOWN);
}

static void fill_cpus_used(struct cell *cell, const void *row)
{
    cell_set_real(cell, as_row(row)->cpus_used);
    mark_partial(cell, row);
}

static void fill_allocation(struct cell *cell, const void *row)
{
    fill_field(cell, row);
    cell->mark = run_text_is(&as_row(row)->run, FIELD_CPUS_SOURCE, "node") ? '*' : '\0';
}

static void fill_efficiency(struct cell *cell, const void *row)
{
    cell_set_real(cell, row_cpu_efficiency(row));
}

static void fill_imbalance(struct cell *cell, const void *row)
{
    cell_set_real(cell, as_row(row)->is_sum ? as_row(row)->spread.imbalance : NAN);
}

static void fill_gpu_utilization(struct cell *cell, const void *row)
{
    cell_set_real(cell, as_row(row)->gpu_utilization);
}

static void fill_memory_share(struct cell *cell, const void *row)
{
    cell_set_real(cell, row_memory_share(row));
}

static void fill_power(struct cell *cell, const void *row)
{
    cell_set_real(cell, as_row(row)->watts);
    mark_partial(cell, row);
}

static void fill_energy(struct cell *cell, const void *row)
{
    fill_field(cell, row);
    cell->mark = run_number(&as_row(row)->run, FIELD_ENERGY_ESTIMATE) > 0 ? '~' : '\0';
}

static void fill_delay(struct cell *cell, const void *row)
{
    cell_set_integer(cell, as_row(row)->delay_ns);
}

/* Text */

static const char *style_of(const struct row *row, bool is_alarming)
{
    const char *no_colour = is_alarming ? getenv("NO_COLOR") : NULL;
    if (is_alarming)
        return no_colour == NULL || no_colour[0] == '\0' ? STYLE_ALARM : STYLE_BOLD;
    return row_is_in_state(row, "ended") || row_is_in_state(row, "stale") ? STYLE_DIM : "";
}

static const char *style_usual(const void *row)
{
    return style_of(row, false);
}

static const char *style_state(const void *row)
{
    return style_of(row, row_is_in_state(row, STATE_MISSING));
}

static const char *style_nodes(const void *row)
{
    return style_of(row, as_row(row)->spread.partial);
}

static const char *style_memory(const void *row)
{
    return style_of(row, row_memory_share(row) >= NEAR_LIMIT);
}

static const char *style_kills(const void *row)
{
    return style_of(row, run_number(&as_row(row)->run, FIELD_OOM_KILLS) > 0);
}

#define OPTIONAL .show = SHOW_UNLESS_ZERO

/* A column with no width is not in plain rows. The name must be last. */
static const struct text_column {
    struct column column;
    bool is_jobs;     /* on the screen it is blank for a step */
    unsigned feature; /* without which there is no such column */
} text_columns[] = {
    {{"JOB", UNIT_TEXT, fill_id, .width = 14, .is_key = true}},
    {{FIELD_COLUMN(FIELD_HOST), .width = 15, .drop_order = 1, .is_key = true},
     false,
     FEATURE_PER_HOST},
    {{FIELD_COLUMN(FIELD_CLUSTER), .width = 8, OPTIONAL, 5}, true, FEATURE_CLUSTERS},
    {{FIELD_COLUMN(FIELD_ARRAY), OPTIONAL, 21}, true},
    {{FIELD_COLUMN(FIELD_USER), .fill = fill_user, .width = 10, .drop_order = 4}, true},
    {{FIELD_COLUMN(FIELD_ACCOUNT), OPTIONAL, 23}, true},
    {{FIELD_COLUMN(FIELD_PARTITION), OPTIONAL, 24}, true},
    {{FIELD_COLUMN(FIELD_STATE), .width = 7, .drop_order = 13, .style = style_state}},
    {{"ELAPSED", UNIT_SECONDS, fill_elapsed_text, .width = 11, .drop_order = 15}},
    {{"NODES", UNIT_COUNT, fill_nodes, .width = 7, .drop_order = 2, .style = style_nodes},
     false,
     FEATURE_SUMS},
    {{"CPU", UNIT_REAL, fill_cpus_used, .width = 6, .drop_order = 7}},
    {{"ALLOC", UNIT_ID, fill_allocation, FIELD_CPUS_ALLOCATED, 5, .drop_order = 8}},
    {{"CPU%", UNIT_SHARE, fill_efficiency, .width = 4, .drop_order = 3}},
    {{"IMB%", UNIT_SHARE, fill_imbalance, .width = 4, .drop_order = 9}, false, FEATURE_SUMS},
    {{FIELD_COLUMN(FIELD_GPUS_ALLOCATED), OPTIONAL, 22}, true},
    {{"GPU%", UNIT_SHARE, fill_gpu_utilization, .width = 4, .drop_order = 10}, true, FEATURE_GPUS},
    {{FIELD_COLUMN(FIELD_GPU_MEMORY_USED), .fill = fill_level, .width = 8, .drop_order = 19},
     true,
     FEATURE_GPUS},
    {{FIELD_COLUMN(FIELD_MEMORY_USAGE), .fill = fill_level, .width = 8, .drop_order = 20}},
    {{FIELD_COLUMN(FIELD_MEMORY_NEEDED), .fill = fill_level, .width = 8, .drop_order = 6}},
    {{FIELD_COLUMN(FIELD_MEMORY_LIMIT), .width = 7, .drop_order = 12}},
    {{"MEM%", UNIT_SHARE, fill_memory_share, .width = 4, .drop_order = 17, .style = style_memory}},
    {{FIELD_COLUMN(FIELD_OOM_KILLS), .fill = fill_kills, .width = 3, OPTIONAL, 14,
      .style = style_kills}},
    {{"POWER", UNIT_WATTS, fill_power, .width = 7, .drop_order = 11}, true, FEATURE_POWER},
    {{FIELD_COLUMN(FIELD_ENERGY), .fill = fill_energy, .width = 8, .drop_order = 18},
     true,
     FEATURE_POWER},
    {{FIELD_COLUMN(FIELD_NAME), .width = 4, OPTIONAL, 16}, true},
};

enum { NAME_COLUMN = COUNT_OF(text_columns) - 1 };

/* Its `of` is a place in text_columns. A step is indented. */
static void fill_on_screen(struct cell *cell, const void *row)
{
    const struct text_column *own = &text_columns[cell->of];
    bool is_step = as_row(row)->parent != NULL;
    if (is_step && own->is_jobs) {
        cell_set_composed(cell);
        return;
    }
    if (is_step && own == text_columns)
        text_append(&cell->buffer, " ");
    cell->of = own->column.of;
    (own->column.fill != NULL ? own->column.fill : fill_field)(cell, row);
}

struct table columns_for_screen(struct selection selection, unsigned features, size_t width)
{
    struct table table = {FORMAT_TEXT, fill_field};
    for (int i = 0; i <= NAME_COLUMN; i++) {
        if (i == NAME_COLUMN)
            table_add_extra_figures(
                &table, (struct column){.show = SHOW_IF_KNOWN, 25, .style = style_usual});
        if ((text_columns[i].feature & ~features) != 0)
            continue;
        table_add(&table, text_columns[i].column);
        struct column *column = &table.columns[table.count - 1];
        column->fill = fill_on_screen;
        column->of = i;
        column->style = column->style != NULL ? column->style : style_usual;
        /* Room for a rate, so that the table does not shift when the first ones arrive. */
        column->width = column->unit == UNIT_TEXT ? 0 : MIN(column->width, 4);
    }
    table_measure(&table, (const void *const *)selection.rows, selection.count, SIZE_MAX);
    table_fit(&table, width);
    return table;
}

struct table columns_for_plain_rows(unsigned features)
{
    struct table table = {FORMAT_TEXT, fill_field};
    table_add(&table, (struct column){"TIME    ", UNIT_TIME, fill_time});
    for (int i = 0; i <= NAME_COLUMN; i++) {
        struct column column = text_columns[i].column;
        column.style = NULL;
        if (column.width > 0 && (text_columns[i].feature & ~features) == 0)
            table_add(&table, column);
    }
    return table;
}

const char *column_note(unsigned feature)
{
    switch (feature) {
    case FEATURE_WHOLE_NODE:
        return "* the whole node: nothing confines the job to fewer CPUs";
    case FEATURE_PARTIAL:
        return "> partial: the sum leaves out some of the job's nodes";
    case FEATURE_ESTIMATE:
        return "~ an estimate, as is the power: the job has shared a node";
    default:
        return NULL;
    }
}

/* CSV and JSON */

static const struct column record_columns[] = {
    {"time", UNIT_TIME, fill_time},
    {"type", UNIT_TEXT, fill_type},
    {FIELD_COLUMN(FIELD_CLUSTER)},
    {FIELD_COLUMN(FIELD_HOST)},
    {FIELD_COLUMN(FIELD_JOB)},
    {FIELD_COLUMN(FIELD_STEP)},
    {FIELD_COLUMN(FIELD_ATTEMPT)},
    {FIELD_COLUMN(FIELD_ARRAY)},
    {FIELD_COLUMN(FIELD_NAME)},
    {FIELD_COLUMN(FIELD_UID)},
    {FIELD_COLUMN(FIELD_USER)},
    {FIELD_COLUMN(FIELD_ACCOUNT)},
    {FIELD_COLUMN(FIELD_ACCOUNT_SOURCE)},
    {FIELD_COLUMN(FIELD_PARTITION)},
    {FIELD_COLUMN(FIELD_STATE)},
    {FIELD_COLUMN(FIELD_START)},
    {FIELD_COLUMN(FIELD_END)},
    {"elapsed_s", UNIT_SECONDS, fill_elapsed},
    {FIELD_COLUMN(FIELD_CPU)},
    {"cpus_used", UNIT_REAL, fill_cpus_used},
    {FIELD_COLUMN(FIELD_CPUS_ALLOCATED)},
    {FIELD_COLUMN(FIELD_CPUS_SOURCE)},
    {"cpu_efficiency", UNIT_SHARE, fill_efficiency},
    {FIELD_COLUMN(FIELD_GPUS_ALLOCATED)},
    {FIELD_COLUMN(FIELD_MEMORY_NEEDED)},
    {FIELD_COLUMN(FIELD_MEMORY_USAGE)},
    {FIELD_COLUMN(FIELD_MEMORY_LIMIT)},
    {FIELD_COLUMN(FIELD_OOM_KILLS)},
    {"power_w", UNIT_WATTS, fill_power},
    {FIELD_COLUMN(FIELD_ENERGY)},
    {FIELD_COLUMN(FIELD_ENERGY_ESTIMATE)},
    {"gpu_utilization", UNIT_SHARE, fill_gpu_utilization},
    {FIELD_COLUMN(FIELD_GPU_MEMORY_USED)},
};

static const struct column sum_columns[] = {
    {FIELD_COLUMN(FIELD_NODES)},
    {"nodes_reported", UNIT_COUNT, fill_reported},
    {"partial", UNIT_FLAG, fill_partial},
    {"cpu_imbalance", UNIT_SHARE, fill_imbalance},
};

struct table columns_for_records(enum format format, unsigned features)
{
    struct table table = {format, fill_field, .decimals = 3};
    table_add_all(&table, record_columns, COUNT_OF(record_columns));
    if ((features & FEATURE_SUMS) != 0)
        table_add_all(&table, sum_columns, COUNT_OF(sum_columns));
    if ((features & (FEATURE_SUMS | FEATURE_PER_HOST)) != 0)
        table_add(&table, (struct column){"delay_ns", UNIT_NS, fill_delay});
    table_add_extra_figures(&table, (struct column){0});
    table_add(&table, (struct column){FIELD_COLUMN(FIELD_OOM_KILLS_COMPLETE)});
    return table;
}
