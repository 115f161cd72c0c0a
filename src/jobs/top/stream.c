#include "jobs/top/stream.h"

#include "jobs/message.h"
#include "jobs/top/columns.h"

#define COLUMN_FEATURES (~(unsigned)FEATURES_WITH_NOTES)

struct stream {
    struct monitor *monitor;
    struct table table;
    unsigned features; /* that have columns in plain rows */
    unsigned told;     /* features that a message has dealt with */
    bool told_of_work_outside_jobs;
};

static void print_missing_host(struct stream *stream, const char *host)
{
    struct row row = {.time_ns = stream->monitor->parts.time_ns};
    run_init(&row.run, RUN_JOB);
    run_borrow_text(&row.run, FIELD_HOST, host);
    run_borrow_text(&row.run, FIELD_STATE, STATE_MISSING);
    row_forget_figures(&row);
    table_print(&stream->table, &row, stdout);
}

static void print_headings(struct stream *stream, enum format format)
{
    table_free(&stream->table);
    stream->table = format == FORMAT_TEXT ? columns_for_plain_rows(stream->features)
                                          : columns_for_records(format, stream->features);
    table_print(&stream->table, NULL, stdout);
}

static void add_features(struct stream *stream, unsigned features)
{
    unsigned added = features & COLUMN_FEATURES & ~stream->features;
    stream->features |= added;
    if (added != 0)
        print_headings(stream, FORMAT_TEXT);
    for (unsigned notes = features & FEATURES_WITH_NOTES & ~stream->told; notes != 0;
         notes &= notes - 1) {
        fflush(stdout);
        message_print("%s", column_note(notes & -notes));
    }
    stream->told |= features;
}

static void write_rows(struct stream *stream, struct selection selection)
{
    bool plain = stream->table.format == FORMAT_TEXT;
    if (plain)
        add_features(stream, monitor_features(stream->monitor, selection));
    for (size_t i = 0; i < selection.count; i++)
        table_print(&stream->table, selection.rows[i], stdout);
    const struct host_status *host_status = &stream->monitor->host_status;
    if (stream->monitor->many && plain)
        host_status_write_missing(host_status);
    for (size_t i = 0; stream->monitor->many && !plain && i < host_status->hosts->count; i++) {
        if (host_status->round->replies[i].sample == NULL)
            print_missing_host(stream, host_status->hosts->items[i].name);
    }
}

static void announce_work_outside_jobs(struct stream *stream)
{
    char *words = monitor_describe_work_outside_jobs(stream->monitor);
    if (words != NULL && !stream->told_of_work_outside_jobs)
        message_print("%s", words);
    stream->told_of_work_outside_jobs |= words != NULL;
    free(words);
}

void stream_explain_emptiness(const struct monitor *monitor)
{
    char *cause = monitor_explain_emptiness(monitor);
    char *hint = monitor_doctor_hint(monitor);
    message_print("%s. %s", cause, hint);
    free(cause);
    free(hint);
}

/* Messages go to standard error, each once. */
void stream_run(struct monitor *monitor, enum format format)
{
    struct selection at_start = view_select(&monitor->view, monitor_rows(monitor));
    struct stream stream = {monitor,
                            .features = monitor_features(monitor, at_start) & COLUMN_FEATURES};
    free(at_start.rows);
    print_headings(&stream, format);
    for (bool first = true; monitor->samples_left > 0 && fflush(stdout) == 0; first = false) {
        bool answered_before = monitor->failure == NULL;
        monitor_await(monitor);
        bool changed = !monitor->many && (monitor->failure == NULL) != answered_before;

        struct selection selection = view_select(&monitor->view, monitor_rows(monitor));
        if (monitor->many)
            monitor_announce(monitor);
        if (changed && !answered_before)
            message_print("the agent answers again");
        else if (selection.count == 0 && (first || changed))
            stream_explain_emptiness(monitor);
        announce_work_outside_jobs(&stream);
        write_rows(&stream, selection);
        free(selection.rows);
    }
    table_free(&stream.table);
}
