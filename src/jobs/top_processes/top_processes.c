#include "jobs/top_processes/top_processes.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/scan.h"
#include "jobs/message.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"
#include "jobs/output/terminal.h"
#include "jobs/top_processes/processes.h"

#include <pwd.h>
#include <sys/param.h>
#include <unistd.h>

struct process_row {
    const struct process *process;
    const char *host;
    const char *user;
    int64_t time_ns;
};

struct listing {
    const struct options *options;
    struct host_status host_status;
    json_t *user_names; /* by uid; "" for one with no name */
    struct process_row *rows;
    size_t count;
    size_t capacity;
    size_t visible; /* whoever's they are */
    bool shows_others;
};

/* Columns */

enum part { TIME, HOST, PID, UID, USER, IN_JOB, JOB, STEP, PLACE, CPUS, CPU, RESIDENT, COMMAND };

static const char *step_of(const struct process *process)
{
    const char *step = process->step;
    bool has_step = step != NULL && process->job != NULL && scan_literal(&step, process->job) &&
                    scan_literal(&step, ".");
    return has_step ? step : NULL;
}

static void fill(struct cell *cell, const void *context)
{
    const struct process_row *row = context;
    const struct process *process = row->process;
    const char *place = process->step != NULL ? process->step : process->job;
    const char *const texts[COMMAND + 1] = {[HOST] = row->host,
                                            [USER] = row->user,
                                            [JOB] = process->job,
                                            [STEP] = step_of(process),
                                            [PLACE] = process->in_job == 0 ? "none" : place,
                                            [COMMAND] = process->command};
    const int64_t numbers[COMMAND + 1] = {
        [TIME] = row->time_ns,      [PID] = process->pid,    [UID] = process->uid,
        [IN_JOB] = process->in_job, [CPU] = process->cpu_ns, [RESIDENT] = process->resident_bytes};
    switch (cell->of) {
    case CPUS:
        cell_set_real(cell, process->cpus_used);
        break;
    case HOST:
    case USER:
    case JOB:
    case STEP:
    case PLACE:
    case COMMAND:
        cell_set_text(cell, texts[cell->of]);
        break;
    default:
        cell_set_integer(cell, numbers[cell->of]);
    }
}

static void fill_user_or_uid(struct cell *cell, const void *context)
{
    const struct process_row *row = context;
    if (row->user != NULL)
        cell_set_text(cell, row->user);
    else
        cell_set_integer(cell, row->process->uid);
}

static const struct column text_columns[] = {
    {"PID", UNIT_ID, fill, PID, 7},
    {"USER", UNIT_TEXT, fill_user_or_uid, .width = 8, .drop_order = 1},
    {"JOB", UNIT_TEXT, fill, PLACE, 14, .is_key = true},
    {"CPUS", UNIT_REAL, fill, CPUS, 6},
    {"CPU-USED", UNIT_NS, fill, CPU, 9, .drop_order = 3},
    {"RESIDENT", UNIT_BYTES, fill, RESIDENT, 8, .drop_order = 2},
    {"COMMAND", UNIT_TEXT, fill, COMMAND},
};

static const struct column record_columns[] = {
    {"time", UNIT_TIME, fill, TIME},
    {"host", UNIT_TEXT, fill, HOST},
    {"pid", UNIT_ID, fill, PID},
    {"uid", UNIT_ID, fill, UID},
    {"user", UNIT_TEXT, fill, USER},
    {"in_job", UNIT_FLAG, fill, IN_JOB},
    {"job", UNIT_TEXT, fill, JOB},
    {"step", UNIT_TEXT, fill, STEP},
    {"cpus_used", UNIT_REAL, fill, CPUS},
    {"cpu_ns", UNIT_NS, fill, CPU},
    {"memory_resident_bytes", UNIT_BYTES, fill, RESIDENT},
    {"command", UNIT_TEXT, fill, COMMAND},
};

static struct table make_table(const struct options *options, bool has_time)
{
    struct table table = {options->format, .decimals = 3};
    if (options->format != FORMAT_TEXT) {
        table_add_all(&table, record_columns, COUNT_OF(record_columns));
        return table;
    }
    if (has_time)
        table_add(&table, (struct column){"TIME", UNIT_TIME, fill, TIME, 8});
    if (options->is_host_list)
        table_add(&table, (struct column){"HOST", UNIT_TEXT, fill, HOST, 12, .is_key = true});
    table_add_all(&table, text_columns, COUNT_OF(text_columns));
    return table;
}

/* Rows */

/* By this host's name service, which a cluster's nodes share. */
static const char *name_of_user(struct listing *listing, int64_t uid)
{
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)uid);
    if (json_object_get(listing->user_names, key) == NULL) {
        const struct passwd *entry = uid != UNKNOWN ? getpwuid((uid_t)uid) : NULL;
        object_set_text(listing->user_names, key, entry != NULL ? entry->pw_name : "");
    }
    return member_is(listing->user_names, key, "") ? NULL : member_text(listing->user_names, key);
}

static int compare_rows(const void *left, const void *right)
{
    const struct process_row *one = left;
    const struct process_row *other = right;
    int order = INDEX_ORDER(fmax(other->process->cpus_used, 0), fmax(one->process->cpus_used, 0));
    if (order == 0)
        order = INDEX_ORDER(other->process->cpu_ns, one->process->cpu_ns);
    if (order == 0)
        order = strverscmp(one->host, other->host);
    return order != 0 ? order : INDEX_ORDER(one->process->pid, other->process->pid);
}

static void add_rows(struct listing *listing, const struct process_sample *sample, const char *host)
{
    for (size_t i = 0; i < sample->count; i++) {
        const struct process *process = &sample->items[i];
        struct process_row row = {process, host, name_of_user(listing, process->uid),
                                  listing->host_status.time_ns};
        listing->visible++;
        listing->shows_others |= process->uid != getuid();
        if (!users_include(&listing->options->users, row.user, process->uid))
            continue;
        listing->rows =
            alloc_room(listing->rows, &listing->capacity, listing->count + 1, sizeof row);
        listing->rows[listing->count++] = row;
    }
}

static void take_round(struct listing *listing, const struct round *round)
{
    host_status_update(&listing->host_status, round);
    listing->count = listing->visible = 0;
    for (size_t i = 0; i < listing->options->hosts.count; i++) {
        const struct process_sample *sample = round->replies[i].sample;
        if (sample != NULL)
            add_rows(listing, sample,
                     !listing->options->is_host_list && sample->host_name != NULL
                         ? sample->host_name
                         : listing->options->hosts.items[i].name);
    }
    if (listing->count > 1)
        qsort(listing->rows, listing->count, sizeof *listing->rows, compare_rows);
    if (listing->options->limit > 0)
        listing->count = MIN(listing->count, listing->options->limit);
}

/* Null if nothing seems to be hidden. */
static const char *explain_what_is_hidden(const struct listing *listing)
{
    if (listing->visible == 0)
        return "no process is shown: pmcd knows who you are only on its own node, or through SASL";
    return listing->shows_others || getuid() == 0
               ? NULL
               : "only your own processes are shown; root and admin_group see all";
}

/* Output */

static void write_stream(struct listing *listing, struct host_poller *poller, uint64_t samples)
{
    struct table table = make_table(listing->options, true);
    if (explain_what_is_hidden(listing) != NULL)
        message_print("%s", explain_what_is_hidden(listing));
    table_print(&table, NULL, stdout);
    for (; samples > 0 && fflush(stdout) == 0; samples--) {
        take_round(listing, poller_await(poller));
        host_status_announce(&listing->host_status);
        for (size_t i = 0; i < listing->count; i++)
            table_print(&table, &listing->rows[i], stdout);
    }
    table_free(&table);
}

static void draw(const struct listing *listing)
{
    struct terminal_size size = terminal_size();
    size_t count = MIN(listing->count, size.lines - MIN(size.lines, 2));
    const void **rows = alloc_zeroed(count + 1, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = &listing->rows[i];
    struct table table = make_table(listing->options, false);
    table_measure(&table, rows, count, size.columns);
    table_fit(&table, size.columns);

    struct text summary = {0};
    display_clock(&summary, listing->host_status.time_ns);
    size_t missing = listing->options->hosts.count - listing->host_status.present;
    if (missing > 0)
        text_append_format(&summary, "  no answer from %zu host%s", missing,
                           missing > 1 ? "s" : "");
    text_append(&summary, "  q quit");
    if (missing == 0 && explain_what_is_hidden(listing) != NULL)
        text_append_format(&summary, "  %s", explain_what_is_hidden(listing));
    struct text frame = {0};
    if (size.lines > 1) {
        display_cut(&frame, summary.data, size.columns);
        text_append(&frame, "\n");
    }
    text_append(&frame, STYLE_REVERSE);
    table_append_row(&table, NULL, &frame);
    text_append(&frame, STYLE_PLAIN "\n");
    for (size_t i = 0; i < count; i++) {
        table_append_row(&table, rows[i], &frame);
        text_append(&frame, "\n");
    }
    terminal_draw(frame.data, size.lines);
    text_free(&frame);
    text_free(&summary);
    table_free(&table);
    free(rows);
}

static void run_screen(struct listing *listing, struct host_poller *poller)
{
    terminal_enter();
    for (int key = KEY_REDRAW; key != 'q' && key != 'Q' && ferror(stdout) == 0;) {
        int64_t again_ns = 0;
        const struct round *round = poller_poll(poller, &again_ns);
        if (round != NULL)
            take_round(listing, round);
        if (round != NULL || key != KEY_TIME_IS_UP)
            draw(listing);
        key = terminal_next_key(again_ns, poller_fd(poller));
    }
    terminal_leave();
}

int top_processes_run(const struct options *options, struct poller_plan plan, uint64_t samples)
{
    bool is_among_many = options->is_host_list;
    plan.probe = &processes_probe;
    plan.context = &is_among_many;
    struct host_poller *poller = poller_start_or_print(&plan);
    if (poller == NULL)
        return EXIT_FAILURE;
    struct listing listing = {options, .user_names = object_new()};
    host_status_init(&listing.host_status, &options->hosts);
    take_round(&listing, poller_await(poller));
    host_status_announce(&listing.host_status);
    bool is_on_screen =
        options->format == FORMAT_TEXT && samples == UINT64_MAX && terminal_is_capable();
    if (listing.host_status.present > 0 && is_on_screen)
        run_screen(&listing, poller);
    else if (listing.host_status.present > 0)
        write_stream(&listing, poller, samples);
    int status = listing.host_status.present > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    poller_stop(poller);
    host_status_free(&listing.host_status);
    json_decref(listing.user_names);
    free(listing.rows);
    return status;
}
