#include "jobs/usage/columns.h"

#include "common/alloc.h"
#include "jobs/output/display.h"

#include <inttypes.h>

static const struct note {
    char letter;
    enum flag flag;
    enum warning_kind kind;
    const char *words;
} notes[] = {
    {'A', FLAG_ACCOUNT_FROM_ENVIRONMENT, WARNING_ACCOUNT,
     "the account is from the job's environment, which its user can forge"},
    {'E', FLAG_ENERGY_ESTIMATED, WARNING_ESTIMATE,
     "the energy is an estimate, since the node was shared"},
    {'I', FLAG_INCOMPLETE, WARNING_INCOMPLETE,
     "a record is incomplete, so the figures may be too low"},
    {'K', FLAG_KILLS_INCOMPLETE, WARNING_INCOMPLETE,
     "a step's count of OOM kills was lost, so there may have been more"},
    {'L', FLAG_ENERGY_LACKING, WARNING_ESTIMATE, "some or all of the energy was not measured"},
    {'N', FLAG_MISSING_NODES, WARNING_MISSING_NODES, "some of the job's nodes have no record"},
    {'P', FLAG_ENERGY_OF_PARTS, WARNING_ESTIMATE,
     "the energy is that of parts of the node, such as its processors"},
    {'S', FLAG_BILLED_BY_NODES, WARNING_BILLED_BY_NODES,
     "the ledger has no record from the scheduler, so the nodes' allocation is billed"},
    {'U', FLAG_UNMEASURED, WARNING_UNMEASURED,
     "the CPU time or allocation is unknown, and left out of the efficiency"},
    {'W', FLAG_WHOLE_NODE, WARNING_WHOLE_NODE,
     "the allocation is taken as the whole node, for want of a hook or a CPU set"},
};

/* Notes on energy apply only where some is shown, and S only if the scheduler bills any job. */
static bool applies(const struct note *note, const struct sum *sum, bool has_imports)
{
    return sum->jobs[note->flag] > 0 &&
           (note->kind != WARNING_ESTIMATE || sum_has(sum, FIELD_ENERGY)) &&
           (note->kind != WARNING_BILLED_BY_NODES || has_imports);
}

void usage_explain_flags(const struct sum *sum, bool with_letters, struct warnings *warnings)
{
    for (const struct note *note = notes; note < notes + COUNT_OF(notes); note++) {
        const char letter[] = {note->letter, ' ', ' ', '\0'};
        uint32_t count = sum->jobs[note->flag];
        if (applies(note, sum, sum->jobs[FLAG_BILLED_BY_SCHEDULER] > 0))
            warnings_add(warnings, note->kind, "%s%" PRIu32 " job%s: %s",
                         with_letters ? letter : "", count, count == 1 ? "" : "s", note->words);
    }
}

static const struct sum *sum_of(const void *row)
{
    return &((const struct usage_row *)row)->sum;
}

static void fill_key(struct cell *cell, const void *context)
{
    const struct usage_row *row = context;
    if (row->total_key != NULL)
        text_append(&cell->buffer, (int)*row->total_key == cell->of ? "TOTAL" : "");
    else
        breakdown_append_key(&cell->buffer, row, (enum row_key)cell->of);
    if (cell->buffer.length > 0 || row->total_key != NULL)
        cell_set_composed(cell);
}

static void fill_uid(struct cell *cell, const void *row)
{
    cell_set_integer(cell, sum_of(row)->uid);
}

static void fill_jobs(struct cell *cell, const void *row)
{
    cell_set_integer(cell, sum_of(row)->jobs[cell->of]);
}

static void fill_jobs_without(struct cell *cell, const void *row)
{
    cell_set_integer(cell, sum_of(row)->jobs[FLAG_ANY] - sum_of(row)->jobs[cell->of]);
}

static void fill_figure(struct cell *cell, const void *row)
{
    cell_set_sum(cell, sum_of(row), (enum field)cell->of);
}

static void fill_hours(struct cell *cell, const void *row)
{
    cell_set_real(cell, sum_real(sum_of(row), (enum field)cell->of) / (double)HOUR);
}

static void fill_waste(struct cell *cell, const void *row)
{
    cell_set_real(cell, waste_hours(sum_of(row), (enum waste)cell->of));
}

static void fill_kwh(struct cell *cell, const void *row)
{
    cell_set_real(cell, sum_real(sum_of(row), FIELD_ENERGY) / MICROJOULES_PER_KWH);
}

static void fill_ratio(struct cell *cell, const void *row)
{
    cell_set_real(cell, sum_ratio(sum_of(row), (enum ratio)cell->of));
}

/* Whether any job has the flag: unknown if none surely has, and some may have. */
static int64_t any_has(const struct sum *sum, enum flag surely, enum flag perhaps)
{
    if (sum->jobs[surely] > 0)
        return 1;
    return sum_has(sum, FIELD_ENERGY) && sum->jobs[perhaps] == 0 ? 0 : UNKNOWN;
}

static void fill_estimate(struct cell *cell, const void *row)
{
    cell_set_integer(cell,
                     any_has(sum_of(row), FLAG_ENERGY_ESTIMATED, FLAG_ENERGY_PERHAPS_ESTIMATED));
}

static void fill_whole_node(struct cell *cell, const void *row)
{
    int64_t has_parts = any_has(sum_of(row), FLAG_ENERGY_OF_PARTS, FLAG_ENERGY_PERHAPS_OF_PARTS);
    cell_set_integer(cell, has_parts != UNKNOWN ? 1 - has_parts : UNKNOWN);
}

static void fill_account_source(struct cell *cell, const void *row)
{
    const uint32_t *jobs = sum_of(row)->jobs;
    if (jobs[FLAG_ACCOUNT_FROM_ENVIRONMENT] > 0)
        cell_set_text(cell, "environment");
    else if (jobs[FLAG_ANY] > 0 && jobs[FLAG_ACCOUNT_UNCONFIRMED] == 0)
        cell_set_text(cell, jobs[FLAG_BILLED_BY_NODES] > 0 ? "hook" : "scheduler");
}

static void fill_billed_by(struct cell *cell, const void *row)
{
    const uint32_t *jobs = sum_of(row)->jobs;
    if (jobs[FLAG_BILLED_BY_SCHEDULER] > 0)
        cell_set_text(cell, jobs[FLAG_BILLED_BY_NODES] > 0 ? "both" : "scheduler");
    else if (jobs[FLAG_BILLED_BY_NODES] > 0)
        cell_set_text(cell, "nodes");
}

static void fill_notes(struct cell *cell, const void *row)
{
    for (const struct note *note = notes; note < notes + COUNT_OF(notes); note++)
        text_append_bytes(&cell->buffer, &note->letter, applies(note, sum_of(row), cell->of != 0));
    cell_set_composed(cell);
}

/* A new one goes last, since spreadsheets know columns by their place. */
static const struct column record_columns[] = {
    {"jobs", UNIT_COUNT, fill_jobs, FLAG_ANY},
    {"jobs_started", UNIT_COUNT, fill_jobs, FLAG_STARTED},
    {"cpu_hours", UNIT_REAL, fill_hours, FIELD_CPU},
    {"cpu_allocated_hours", UNIT_REAL, fill_hours, FIELD_CPU_ALLOCATED_TIME},
    {"cpu_efficiency", UNIT_SHARE, fill_ratio, RATIO_CPU},
    {FIELD_COLUMN(FIELD_CPU)},
    {FIELD_COLUMN(FIELD_CPU_ALLOCATED_TIME)},
    {FIELD_COLUMN(FIELD_MEMORY_PEAK)},
    {FIELD_COLUMN(FIELD_MEMORY_NEEDED_PEAK)},
    {FIELD_COLUMN(FIELD_MEMORY_ALLOCATED_TIME)},
    {"memory_efficiency", UNIT_SHARE, fill_ratio, RATIO_MEMORY},
    {FIELD_COLUMN(FIELD_OOM_KILLS)},
    {"gpu_allocated_hours", UNIT_REAL, fill_hours, FIELD_GPU_ALLOCATED_TIME},
    {"gpu_utilization", UNIT_SHARE, fill_ratio, RATIO_GPU},
    {FIELD_COLUMN(FIELD_GPU_ALLOCATED_TIME)},
    {FIELD_COLUMN(FIELD_GPU_BUSY)},
    {FIELD_COLUMN(FIELD_GPU_MEASURED)},
    {FIELD_COLUMN(FIELD_GPU_ENERGY)},
    {"energy_kwh", UNIT_REAL, fill_kwh},
    {FIELD_COLUMN(FIELD_ENERGY)},
    {FIELD_COLUMN(FIELD_ENERGY_ESTIMATE), .fill = fill_estimate},
    {FIELD_COLUMN(FIELD_ENERGY_WHOLE_NODE), .fill = fill_whole_node},
    {"jobs_with_energy", UNIT_COUNT, fill_jobs_without, FLAG_ENERGY_LACKING},
    {"jobs_incomplete", UNIT_COUNT, fill_jobs, FLAG_INCOMPLETE},
    {"jobs_unmeasured", UNIT_COUNT, fill_jobs, FLAG_UNMEASURED},
    {"jobs_missing_nodes", UNIT_COUNT, fill_jobs, FLAG_MISSING_NODES},
    {"jobs_whole_node", UNIT_COUNT, fill_jobs, FLAG_WHOLE_NODE},
    {"jobs_account_unverified", UNIT_COUNT, fill_jobs, FLAG_ACCOUNT_FROM_ENVIRONMENT},
    {FIELD_COLUMN(FIELD_ACCOUNT_SOURCE), .fill = fill_account_source},
    {"billed_by", UNIT_TEXT, fill_billed_by},
    {"jobs_billed_by_nodes", UNIT_COUNT, fill_jobs, FLAG_BILLED_BY_NODES},
    {FIELD_COLUMN(FIELD_CPU_USABLE_TIME)},
    {"shard_allocated_hours", UNIT_REAL, fill_hours, FIELD_SHARD_ALLOCATED_TIME},
    {FIELD_COLUMN(FIELD_SHARD_ALLOCATED_TIME)},
    {"tres_billing_hours", UNIT_REAL, fill_hours, FIELD_TRES_BILLING_TIME},
    {FIELD_COLUMN(FIELD_TRES_BILLING_TIME)},
};

static const struct column text_columns[] = {
    {"JOBS", UNIT_ID, fill_jobs, FLAG_ANY},
    {"CPU-H-USED", UNIT_REAL, fill_hours, FIELD_CPU},
    {"CPU-H-BILLED", UNIT_REAL, fill_hours, FIELD_CPU_ALLOCATED_TIME},
    {"CPU%", UNIT_SHARE, fill_ratio, RATIO_CPU},
    {FIELD_COLUMN(FIELD_MEMORY_PEAK)},
    {FIELD_COLUMN(FIELD_MEMORY_NEEDED_PEAK), .show = SHOW_IF_KNOWN},
    {"MEM%", UNIT_SHARE, fill_ratio, RATIO_MEMORY, .show = SHOW_IF_KNOWN},
    {FIELD_COLUMN(FIELD_OOM_KILLS), .show = SHOW_UNLESS_ZERO},
    {"GPU-H-BILLED", UNIT_REAL, fill_hours, FIELD_GPU_ALLOCATED_TIME, .show = SHOW_UNLESS_ZERO},
    {"SHARD-H-BILLED", UNIT_REAL, fill_hours, FIELD_SHARD_ALLOCATED_TIME, .show = SHOW_UNLESS_ZERO},
    {"GPU%", UNIT_SHARE, fill_ratio, RATIO_GPU, .show = SHOW_IF_KNOWN},
    {FIELD_COLUMN(FIELD_ENERGY), .show = SHOW_IF_KNOWN},
};

static struct table table_of_keys(const struct key_list *by, enum format format)
{
    struct table table = {format, fill_figure, .decimals = 6};
    for (size_t i = 0; i < by->count; i++) {
        const struct key_info *key = &row_keys[by->keys[i]];
        table_add(&table, (struct column){format == FORMAT_TEXT ? key->title : key->name, UNIT_TEXT,
                                          fill_key, (int)by->keys[i]});
    }
    return table;
}

static void add_waste_columns(struct table *table)
{
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
        table_add(table, (struct column){table->format == FORMAT_TEXT ? wastes[waste].title
                                                                      : wastes[waste].name,
                                         UNIT_REAL, fill_waste, (int)waste, .show = SHOW_IF_KNOWN});
}

struct table usage_record_table(const struct key_list *by, enum format format)
{
    struct table table = table_of_keys(by, format);
    for (size_t i = 0; i < by->count; i++) {
        if (by->keys[i] == KEY_USER)
            table_add(&table, (struct column){FIELD_COLUMN(FIELD_UID), .fill = fill_uid});
    }
    table_add_all(&table, record_columns, COUNT_OF(record_columns));
    table_add_extra_figures(&table, (struct column){0});
    add_waste_columns(&table);
    return table;
}

static void print_records(const struct breakdown *rows, enum format format, FILE *stream)
{
    struct table table = usage_record_table(&rows->by, format);
    table_begin_records(&table, stream);
    for (size_t i = 0; i < rows->count; i++)
        table_print_record(&table, rows->rows[i], stream);
    table_end_records(&table, stream);
    table_free(&table);
}

static void print_heading(const struct aggregate *aggregate, FILE *stream)
{
    struct period period = aggregate_period(aggregate);
    struct text heading = {0};
    char *zone = zone_name();
    text_append(&heading, "From ");
    dates_append(&heading, period.since_ns);
    text_append(&heading, " until ");
    dates_append(&heading, period.until_ns);
    text_append(&heading, " (");
    display_text(&heading, zone);
    fprintf(stream, "%s)\n\n", text_string(&heading));
    free(zone);
    text_free(&heading);
}

static void print_text(const struct aggregate *aggregate, FILE *stream)
{
    const size_t max_name_width = 40;
    const struct breakdown *breakdown = &aggregate->rows;
    struct table table = table_of_keys(&breakdown->by, FORMAT_TEXT);
    table_add_all(&table, text_columns, COUNT_OF(text_columns));
    table_add_extra_figures(&table, (struct column){.show = SHOW_IF_KNOWN});
    add_waste_columns(&table);
    table_add(&table, (struct column){"NOTES", UNIT_TEXT, fill_notes,
                                      aggregate->total.jobs[FLAG_BILLED_BY_SCHEDULER] > 0,
                                      .show = SHOW_IF_KNOWN});

    const void **rows = alloc_zeroed(breakdown->count + 1, sizeof *rows);
    memcpy(rows, breakdown->rows, breakdown->count * sizeof *rows);
    rows[breakdown->count] =
        &(struct usage_row){.sum = aggregate->total, .total_key = breakdown->by.keys};
    size_t count = breakdown->count + (breakdown->by.count > 0);
    table_measure(&table, rows, count, max_name_width);
    print_heading(aggregate, stream);
    table_print(&table, NULL, stream);
    for (size_t i = 0; i < count; i++)
        table_print(&table, rows[i], stream);
    free(rows);
    table_free(&table);
    if (breakdown->left_out > 0 && breakdown->by.count > 0)
        fprintf(stream, "\nThe total includes %zu row%s not shown.\n", breakdown->left_out,
                breakdown->left_out == 1 ? " that is" : "s that are");

    struct warnings legend = {0};
    usage_explain_flags(&aggregate->total, true, &legend);
    for (size_t i = 0; i < legend.count; i++)
        fprintf(stream, "%s%s\n", i == 0 ? "\n" : "", legend.items[i].text);
    warnings_free(&legend);
}

void usage_print(const struct aggregate *aggregate, enum format format, FILE *stream)
{
    if (format != FORMAT_TEXT)
        print_records(&aggregate->rows, format, stream);
    else if (aggregate->rows.count + aggregate->rows.left_out > 0)
        print_text(aggregate, stream);
}
