#include "jobs/top/screen.h"

#include "common/alloc.h"
#include "jobs/output/display.h"
#include "jobs/output/terminal.h"
#include "jobs/top/columns.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>

/* The summary, the titles and the keys. A lower screen keeps only the titles. */
enum { FRAME_LINES = 3, MIN_FULL_SCREEN_LINES = 6 };

struct screen {
    struct monitor *monitor;
    struct terminal_size size;
    size_t first_row;
    size_t page_rows;
    struct text frame;
};

static void add_line(struct screen *screen, const char *style, const char *shown)
{
    text_append(&screen->frame, style);
    display_cut(&screen->frame, shown, screen->size.columns);
    text_append(&screen->frame, STYLE_PLAIN "\n");
}

/* Frees the message. */
static void add_message(struct screen *screen, char *message)
{
    struct text shown = {0};
    message[0] = (char)toupper((uint8_t)message[0]);
    display_text(&shown, message);
    add_line(screen, "", text_string(&shown));
    text_free(&shown);
    free(message);
}

static bool counts_in_summary(const struct monitor *monitor, const struct row *row)
{
    return row->parent == NULL && view_includes_owner(&monitor->view, row);
}

static void write_state_counts(struct text *line, const struct monitor *monitor)
{
    const struct rows *rows = monitor_jobs(monitor);
    for (size_t state = 0; state < STATE_COUNT; state++) {
        size_t count = 0;
        for (const struct row *row = rows->items; row < rows->items + rows->count; row++)
            count +=
                counts_in_summary(monitor, row) && row_is_in_state(row, row_states[state]) ? 1 : 0;
        if (state == 0 || count > 0)
            text_append_format(line, "%s%zu %s", state == 0 ? "  " : ", ", count,
                               row_states[state]);
    }
}

static void write_totals(struct text *line, const struct monitor *monitor)
{
    const struct rows *rows = monitor_jobs(monitor);
    double cpus = NAN;
    double needed_bytes = NAN;
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        if (!counts_in_summary(monitor, row) || row_is_in_state(row, "ended"))
            continue;
        if (!isnan(row->cpus_used))
            cpus = (isnan(cpus) ? 0 : cpus) + row->cpus_used;
        if (run_has(&row->run, FIELD_MEMORY_NEEDED))
            needed_bytes = fmax(needed_bytes, 0) + run_real(&row->run, FIELD_MEMORY_NEEDED);
    }
    text_append(line, "  CPU ");
    display_real(line, cpus, 1);
    if (rows->node_cpus != UNKNOWN) {
        text_append(line, " of ");
        text_append_number(line, (uint64_t)rows->node_cpus);
    }
    text_append(line, "  memory ");
    units_append(line, UNIT_BYTES, needed_bytes, SPACING_PROSE);
}

static void write_hosts(struct text *line, const struct monitor *monitor)
{
    const struct host_status *host_status = &monitor->host_status;
    size_t count = host_status->hosts->count;
    if (!monitor->many)
        display_text(line, monitor->host_name);
    else if (host_status->present < count)
        text_append_format(line, "%zu of %zu hosts", host_status->present, count);
    else
        text_append_format(line, "%zu host%s", count, count == 1 ? "" : "s");
}

/* With one host away there is room for the cause. */
static void add_absence(struct screen *screen)
{
    const struct host_status *host_status = &screen->monitor->host_status;
    struct text line = {0};
    text_append(&line, "Missing:");
    for (size_t i = 0; i < host_status->hosts->count; i++) {
        const struct reply *reply = &host_status->round->replies[i];
        if (reply->sample != NULL)
            continue;
        bool with_cause =
            host_status->present + 1 == host_status->hosts->count && reply->failure != NULL;
        text_append(&line, " ");
        display_text(&line, with_cause ? reply->failure : host_status->hosts->items[i].name);
    }
    add_line(screen, STYLE_BOLD, text_string(&line));
    text_free(&line);
}

static void add_summary(struct screen *screen)
{
    const struct monitor *monitor = screen->monitor;
    struct text line = {0};
    if (monitor->failure != NULL) {
        text_append(&line, "No answer; trying again");
    } else {
        write_hosts(&line, monitor);
        text_append(&line, "  ");
        display_clock(&line, monitor->parts.time_ns);
        struct text users = {0};
        view_append_users(&users, &monitor->view, "  user ");
        if (users.length > 0)
            display_text(&line, users.data);
        text_free(&users);
        write_state_counts(&line, monitor);
        write_totals(&line, monitor);
    }
    add_line(screen, STYLE_BOLD, text_string(&line));
    text_free(&line);
}

static void add_keys(struct screen *screen, size_t row_count)
{
    const struct view *view = &screen->monitor->view;
    struct text line = {0};
    if (row_count > screen->page_rows)
        text_append_format(&line, "rows %zu-%zu of %zu  ", screen->first_row + 1,
                           screen->first_row + screen->page_rows, row_count);
    text_append_format(&line, "q quit  s %s steps  e %s ended  ", view->steps ? "hide" : "show",
                       view->ended ? "hide" : "show");
    if (screen->monitor->many)
        text_append(&line, view->per_host ? "h sums  " : "h hosts  ");
    text_append_format(&line, "< > sort: %s", view_sort_name(view->sort));
    add_line(screen, STYLE_DIM, text_string(&line));
    text_free(&line);
}

/* Returns how many lines it added below the headings. */
static size_t add_table(struct screen *screen, struct selection selection, unsigned features)
{
    struct table table = columns_for_screen(selection, features, screen->size.columns);
    struct text headings = {0};
    table_append_row(&table, NULL, &headings);
    display_spaces(&headings, screen->size.columns - display_width(headings.data));
    add_line(screen, STYLE_REVERSE, headings.data);
    text_free(&headings);

    size_t count = MIN(selection.count, screen->page_rows);
    screen->first_row = MIN(screen->first_row, selection.count - count);
    for (size_t i = 0; i < count; i++) {
        table_append_row(&table, selection.rows[screen->first_row + i], &screen->frame);
        text_append(&screen->frame, "\n");
    }
    table_free(&table);
    if (selection.count > 0)
        return count;
    add_message(screen, monitor_explain_emptiness(screen->monitor));
    add_message(screen, monitor_doctor_hint(screen->monitor));
    return 2;
}

/* The last frame stays behind in the terminal's history: it has every row, and no keys. */
static void compose(struct screen *screen, bool is_last)
{
    const struct monitor *monitor = screen->monitor;
    struct selection selection = view_select(&monitor->view, monitor_rows(monitor));
    unsigned features = monitor_features(monitor, selection);
    screen->size = terminal_size();
    bool full = is_last || screen->size.lines >= MIN_FULL_SCREEN_LINES;
    bool absence =
        full && monitor->many && monitor->host_status.present < monitor->host_status.hosts->count;
    char *outside = full ? monitor_describe_work_outside_jobs(monitor) : NULL;
    size_t other_lines =
        (full ? FRAME_LINES : 1U) + (absence ? 1U : 0U) + (outside != NULL ? 1U : 0U);
    unsigned notes = full ? features & FEATURES_WITH_NOTES : 0;
    /* Notes are left out if they would leave no room for two rows. */
    while (!is_last && notes != 0 &&
           other_lines + (size_t)__builtin_popcount(notes) + 2 > screen->size.lines)
        notes &= notes - 1;
    other_lines += (size_t)__builtin_popcount(notes);
    screen->page_rows = is_last ? selection.count : screen->size.lines - other_lines;

    text_truncate(&screen->frame, 0);
    if (full)
        add_summary(screen);
    if (absence)
        add_absence(screen);
    if (outside != NULL)
        add_message(screen, outside);
    for (size_t line = add_table(screen, selection, features); line < screen->page_rows; line++)
        text_append(&screen->frame, "\n");
    for (; notes != 0; notes &= notes - 1)
        add_line(screen, STYLE_DIM, column_note(notes & -notes));
    if (full && !is_last)
        add_keys(screen, selection.count);
    free(selection.rows);
}

static void scroll_up(struct screen *screen, size_t rows)
{
    screen->first_row -= MIN(screen->first_row, rows);
}

static void move_sort_key(struct screen *screen, size_t places)
{
    struct view *view = &screen->monitor->view;
    view->sort = (enum sort_key)((view->sort + places) % SORT_KEY_COUNT);
    screen->first_row = 0;
}

static void handle_key(struct screen *screen, int key)
{
    struct monitor *monitor = screen->monitor;
    switch (key) {
    case 's':
        monitor_show_steps(monitor, !monitor->view.steps);
        break;
    case 'h':
        monitor->view.per_host = !monitor->view.per_host;
        screen->first_row = 0;
        break;
    case 'e':
        monitor->view.ended = !monitor->view.ended;
        break;
    case '<':
    case KEY_LEFT:
        move_sort_key(screen, SORT_KEY_COUNT - 1);
        break;
    case '>':
    case KEY_RIGHT:
        move_sort_key(screen, 1);
        break;
    case KEY_UP:
        scroll_up(screen, 1);
        break;
    case KEY_PAGE_UP:
        scroll_up(screen, screen->page_rows);
        break;
    case KEY_HOME:
        screen->first_row = 0;
        break;
    case KEY_DOWN:
        screen->first_row++;
        break;
    case KEY_PAGE_DOWN:
    case ' ':
        screen->first_row += screen->page_rows;
        break;
    case KEY_END:
        screen->first_row = monitor->parts.count;
        break;
    default:
        break;
    }
}

void screen_run(struct monitor *monitor)
{
    struct screen screen = {.monitor = monitor};
    terminal_enter();
    for (bool changed = true; monitor->samples_left > 0 && ferror(stdout) == 0;) {
        if (changed) {
            compose(&screen, false);
            terminal_draw(text_string(&screen.frame), screen.size.lines);
        }
        int64_t again_ns = 0;
        changed = monitor_poll(monitor, &again_ns);
        int key = terminal_next_key(again_ns, poller_fd(monitor->poller));
        if (key == 'q' || key == 'Q')
            break;
        handle_key(&screen, key);
        changed = changed || key != KEY_TIME_IS_UP;
    }
    terminal_leave();
    if (monitor->samples_left == 0) {
        compose(&screen, true);
        fputs(text_string(&screen.frame), stdout);
    }
    text_free(&screen.frame);
}
