#include "jobs/top/stream.h"

#include "jobs/output/display.h"
#include "jobs/top/columns.h"
#include "jobs/top/line.h"

#define COLUMN_FEATURES (~(unsigned)FEATURES_WITH_NOTES)

struct stream {
    struct monitor *monitor;
    struct line line;
    unsigned features; /* that have columns in plain rows */
    unsigned told;     /* features that a message has dealt with */
};

static void add_identity(struct line *line, const struct row *row)
{
    line_text(line, "cluster", row->job.cluster);
    line_text(line, "host", row->host);
    line_text(line, "job", row->job.id);
    line_text(line, "step", row->step);
    line_integer(line, "attempt", row->job.attempt);
    line_text(line, "array", row->job.array);
    line_text(line, "name", row->job.name);
    line_integer(line, "uid", row->job.uid);
    line_text(line, "user", row->job.user);
    line_text(line, "account", row->job.account);
    line_text(line, "account_source", row->job.account_source);
    line_text(line, "partition", row->job.partition);
    line_text(line, "state", row->state);
    line_time(line, "start", row->start_ns);
    line_time(line, "end", row->end_ns);
}

static void add_figures(struct line *line, const struct row *row)
{
    line_real(line, "elapsed_s",
              row->elapsed_ns != UNKNOWN ? (double)row->elapsed_ns / SECOND : NAN);
    line_integer(line, "cpu_ns", row->cpu_ns);
    line_real(line, "cpus_used", row->cpus_used);
    line_integer(line, "cpus_allocated", row->allocation.cpus);
    line_text(line, "cpus_source", allocation_source_name(row->allocation));
    line_real(line, "cpu_efficiency", row_cpu_efficiency(row));
    line_integer(line, "gpus_allocated", row->gpus);
    line_integer(line, "memory_needed_bytes", row->needed_bytes);
    line_integer(line, "memory_usage_bytes", row->usage_bytes);
    line_integer(line, "memory_limit_bytes", row->limit_bytes);
    line_integer(line, "oom_kills", row->oom_kills);
}

static void add_flag(struct line *line, const char *field, bool known, bool value)
{
    const char *word = value ? "true" : "false";
    line_literal(line, field, known ? word : NULL);
}

static void add_devices(struct line *line, const struct devices *devices)
{
    line_real(line, "power_w", devices->watts);
    line_integer(line, "energy_uj", devices->energy_uj);
    add_flag(line, "energy_estimate",
             devices->energy_uj != UNKNOWN && devices->energy_estimate != UNKNOWN,
             devices->energy_estimate > 0);
    line_real(line, "gpu_utilization", devices->gpu_utilization);
    line_integer(line, "gpu_memory_used_bytes", devices->gpu_memory_bytes);
}

static void add_spread(struct line *line, const struct row *row)
{
    line_integer(line, "nodes", row->nodes);
    line_integer(line, "nodes_reported", row->is_sum ? row->spread.reported : UNKNOWN);
    add_flag(line, "partial", row->is_sum, row->spread.partial);
    line_real(line, "cpu_imbalance", row->is_sum ? row->spread.imbalance : NAN);
}

/* The fields follow from the options alone: CSV cannot add a column for a GPU job that comes. */
static void write_record(struct stream *stream, const char *type, const struct row *row)
{
    struct line *line = &stream->line;
    line_time(line, "time", stream->monitor->parts.time_ns);
    line_text(line, "type", type);
    add_identity(line, row);
    add_figures(line, row);
    add_devices(line, &row->devices);
    if (stream->monitor->many && !stream->monitor->view.per_host)
        add_spread(line, row);
    if (stream->monitor->many)
        line_integer(line, "delay_ns", row->delay_ns);
    line_end(line);
}

/* Also the CSV header, which takes the names of the same fields. */
static void write_missing_record(struct stream *stream, const char *host)
{
    struct row row = {.job = {.uid = UNKNOWN, .attempt = UNKNOWN},
                      .host = host,
                      .state = STATE_MISSING,
                      .start_ns = UNKNOWN,
                      .end_ns = UNKNOWN,
                      .nodes = UNKNOWN};
    row_forget_figures(&row);
    write_record(stream, "host", &row);
}

/* The titles, if there is no row. Nothing is cut, and the name, which may hold spaces, is last. */
static void write_plain(const struct stream *stream, const struct row *row)
{
    struct text line = {0};
    struct text cell = {0};
    if (row != NULL)
        display_clock(&line, stream->monitor->parts.time_ns);
    else
        text_append(&line, "TIME    ");
    for (const struct column *column = columns; column < columns + COLUMN_COUNT; column++) {
        if (column->plain_width == 0 || !column_applies(column, stream->features))
            continue;
        text_truncate(&cell, 0);
        if (row != NULL)
            column->write(&cell, row);
        text_append(&line, " ");
        column_align(&line, column, row != NULL ? text_string(&cell) : column->title,
                     column < columns + COLUMN_COUNT - 1 ? column->plain_width : 0);
    }
    puts(text_string(&line));
    text_free(&line);
    text_free(&cell);
}

static void write_header(struct stream *stream)
{
    const struct monitor *monitor = stream->monitor;
    struct selection selection = view_select(&monitor->view, monitor_rows(monitor));
    stream->features = monitor_features(monitor, selection) & COLUMN_FEATURES;
    free(selection.rows);
    if (stream->line.format == FORMAT_TEXT) {
        write_plain(stream, NULL);
    } else if (stream->line.format == FORMAT_CSV) {
        stream->line.is_header = true;
        write_missing_record(stream, NULL);
    }
}

static void take_up_features(struct stream *stream, unsigned features)
{
    unsigned added = features & COLUMN_FEATURES & ~stream->features;
    stream->features |= added;
    if (added != 0)
        write_plain(stream, NULL);
    for (unsigned notes = features & FEATURES_WITH_NOTES & ~stream->told; notes != 0;
         notes &= notes - 1) {
        fflush(stdout);
        command_message("%s", column_note(notes & -notes));
    }
    stream->told |= features;
}

static void write_rows(struct stream *stream, struct selection selection)
{
    bool plain = stream->line.format == FORMAT_TEXT;
    if (plain)
        take_up_features(stream, monitor_features(stream->monitor, selection));
    for (size_t i = 0; i < selection.count; i++) {
        const struct row *row = selection.rows[i];
        if (plain)
            write_plain(stream, row);
        else
            write_record(stream, row->step != NULL ? "step" : "job", row);
    }
    const struct host_status *host_status = &stream->monitor->host_status;
    if (stream->monitor->many && plain)
        host_status_write_missing(host_status);
    for (size_t i = 0; stream->monitor->many && !plain && i < host_status->hosts->count; i++) {
        if (host_status->round->replies[i].sample == NULL)
            write_missing_record(stream, host_status->hosts->items[i].name);
    }
}

void stream_explain_emptiness(const struct monitor *monitor)
{
    char *cause = monitor_explain_emptiness(monitor);
    char *hint = monitor_doctor_hint(monitor);
    command_message("%s. %s", cause, hint);
    free(cause);
    free(hint);
}

/* Each thing that is no row is said once, on standard error. */
void stream_run(struct monitor *monitor, enum format format)
{
    struct stream stream = {monitor, {.format = format}};
    write_header(&stream);
    for (bool first = true; monitor->samples_left > 0 && fflush(stdout) == 0; first = false) {
        bool answered_before = monitor->failure == NULL;
        monitor_await(monitor);
        bool changed = !monitor->many && (monitor->failure == NULL) != answered_before;

        struct selection selection = view_select(&monitor->view, monitor_rows(monitor));
        if (monitor->many)
            monitor_announce(monitor);
        if (changed && !answered_before)
            command_message("the agent answers again");
        else if (selection.count == 0 && (first || changed))
            stream_explain_emptiness(monitor);
        write_rows(&stream, selection);
        free(selection.rows);
    }
    text_free(&stream.line.text);
}
