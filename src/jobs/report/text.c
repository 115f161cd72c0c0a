#include "jobs/report/text.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"
#include "jobs/model/outcome.h"
#include "jobs/output/display.h"
#include "jobs/output/table.h"

#include <ctype.h>
#include <langinfo.h>
#include <sys/param.h>

enum { REPORT_COLUMNS = 80 };

/* Moves `line` to the screen, cut if it is too long. */
static void lines_add(struct text *screen, struct text *line)
{
    while (line->length > 0 && line->data[line->length - 1] == ' ')
        text_truncate(line, line->length - 1);
    display_cut(screen, text_string(line), REPORT_COLUMNS);
    text_append(screen, "\n");
    text_free(line);
}

/* A number stays with the word after it, which is mostly its unit. */
static size_t word_length(const char *word)
{
    size_t digits = strspn(word, "0123456789.,");
    bool is_number = digits > 0 && isdigit((uint8_t)word[digits - 1]) && word[digits] == ' ';
    size_t skipped = is_number ? digits + 1 : 0;
    return skipped + strcspn(word + skipped, " \n");
}

/*
 * Likewise, but after `label`, and broken at newlines and between words into `most` lines or fewer.
 */
static void lines_wrap(struct text *screen, const char *label, struct text *line, size_t most)
{
    struct text row = {0};
    text_append(&row, label);
    size_t indent = display_width(label);
    bool fresh = true;
    bool must_break = false;
    for (const char *word = text_string(line); *word != '\0';) {
        size_t before = row.length;
        size_t length = word_length(word);
        text_append_bytes(&row, word, length);
        if ((must_break || display_width(row.data) > REPORT_COLUMNS) && !fresh && most > 1) {
            most--;
            text_truncate(&row, before);
            lines_add(screen, &row);
            display_spaces(&row, indent);
            text_append_bytes(&row, word, length);
        }
        text_append(&row, " ");
        fresh = false;
        must_break = word[length] == '\n';
        word += length + (word[length] != '\0');
    }
    lines_add(screen, &row);
    text_free(line);
}

static size_t lines_count(const struct text *screen)
{
    size_t count = 0;
    for (const char *at = text_string(screen); *at != '\0'; at = scan_next_line(at))
        count++;
    return count;
}

/* A member's text, made harmless and cut to `width`. */
static void lines_append_field(struct text *line, const json_t *record, const char *field,
                               size_t width)
{
    struct text shown = {0};
    display_text(&shown, member_text(record, field));
    display_cut(line, text_string(&shown), width);
    text_free(&shown);
}

static void append_quantity(struct text *line, enum unit unit, double value)
{
    units_append(line, unit, value, SPACING_PROSE);
}

static void append_bytes(struct text *line, int64_t bytes)
{
    append_quantity(line, UNIT_BYTES, (double)bytes);
}

static bool is_running(const json_t *facts)
{
    return member_is(facts, "state", "running") || member_is(facts, "state", "suspended");
}

static bool has_ended(const json_t *facts)
{
    return member_is(facts, "state", "ended");
}

static bool has_started(const json_t *facts)
{
    return json_object_get(facts, "start") != NULL;
}

static void append_count(struct text *line, const char *before, int64_t count, const char *noun)
{
    text_append(line, before);
    append_quantity(line, UNIT_COUNT, (double)count);
    text_append_format(line, " %s%s", noun, count == 1 ? "" : "s");
}

/* The whole job's use of each resource */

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
    append_quantity(words, fields[figure].unit, value);
    text_append(words, after);
}

static void write_cpu(const json_t *facts, struct text *screen)
{
    struct text words = {0};
    double efficiency = member_number(facts, "cpu_efficiency");
    double cpus = member_number(facts, "cpus_allocated");
    if (!isnan(member_number(facts, "cpu_ns"))) {
        text_append(&words, at_least(facts, "cpu_ns"));
        append_quantity(&words, UNIT_NS, member_number(facts, "cpu_ns"));
        text_append(&words, " of CPU time");
        if (!isnan(cpus))
            text_append_format(&words, " on %.0f CPU%s", cpus, cpus > 1 ? "s" : "");
        if (isnan(efficiency))
            text_append(&words, "; " NO_DATA " on the allocation");
        else if (member_is(facts, "cpus_source", "node"))
            text_append(&words, "\nagainst the whole node: nothing confined it");
        if (member_number(facts, "cores_allocated") < cpus) {
            append_count(&words, "\nwhich are the threads of ",
                         member_integer(facts, "cores_allocated"), "core");
        }
        append_detail(&words, facts, FIELD_CPU_OTHERS, 0.05 * member_number(facts, "cpu_usable_ns"),
                      " more on them went to others");
        append_gaps(&words, facts, isnan(efficiency) ? "cpu_ns" : "cpu_efficiency");
    }
    write_gauge(screen, "CPU", efficiency, &words);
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
        append_bytes(&words, member_integer(facts, "oom_limit_bytes"));
        text_append(&words, needed >= 0 || charged >= 0 ? "\nthe job: " : "");
    }
    if (needed >= 0) {
        append_bytes(&words, needed);
        text_append(&words, limit >= 0 ? " needed of " : " needed; no limit was seen");
    } else if (charged >= 0) {
        text_append(&words, NO_DATA " on what was needed");
        text_append(&words, limit >= 0 ? " of " : "");
    }
    if (words.length > 0) {
        if (limit >= 0)
            append_bytes(&words, limit);
        if (json_array_size(json_object_get(facts, "hosts")) > 1) {
            text_append(&words, " on ");
            lines_append_field(&words, facts, "memory_host", 40);
            text_append(&words, " (fullest)");
        }
        if (charged >= 0) {
            text_append(&words, "\n");
            append_bytes(&words, charged);
            text_append(&words, " charged by the kernel, cache included");
        }
        append_detail(&words, facts, FIELD_SWAP_PEAK, 0.01 * (double)MAX(needed, 1 << 30),
                      " more in swap");
        if (member_integer(facts, "oom_kills") <= 0)
            append_detail(&words, facts, FIELD_MEMORY_SUFFICIENT,
                          fmax(1.1 * (double)needed, (double)needed + (32 << 20)),
                          " would have been enough");
        if (member_integer(facts, "memory_high_hits") > 0) {
            append_count(&words, "\nheld back ", member_integer(facts, "memory_high_hits"), "time");
            text_append(&words, " at ");
            append_bytes(&words, member_integer(facts, "memory_high_bytes"));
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
        append_bytes(&words, peak);
    }
    if (peak >= 0 && member_integer(fullest, "gpu_memory_total_bytes") > 0) {
        text_append(&words, " of ");
        append_bytes(&words, member_integer(fullest, "gpu_memory_total_bytes"));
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
    append_bytes(words, member_integer(facts, read));
    text_append(words, " read, ");
    append_bytes(words, member_integer(facts, written));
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
        append_quantity(&words, UNIT_MICROJOULES, total_uj);
        if (!isnan(member_number(facts, "power_mean_w"))) {
            text_append(&words, " at a mean of ");
            append_quantity(&words, UNIT_WATTS, member_number(facts, "power_mean_w"));
        }
        if (member_text(facts, "energy_source") != NULL) {
            text_append(&words, ", from ");
            lines_append_field(&words, facts, "energy_source", 24);
        }
        if (gpu_uj > 0) {
            text_append(&words, "; GPUs took ");
            append_quantity(&words, UNIT_MICROJOULES, gpu_uj);
        }
        append_energy_caveats(&words, facts);
    } else if (!isnan(gpu_uj)) {
        append_quantity(&words, UNIT_MICROJOULES, gpu_uj);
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
        if (!info->column || isnan(member_number(facts, info->name)))
            continue;
        struct text words = {0};
        char *name = alloc_string(info->title);
        for (char *letter = name + 1; *letter != '\0'; letter++)
            *letter = (char)tolower((uint8_t)*letter);
        append_quantity(&words, info->unit, member_number(facts, info->name));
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
        append_quantity(&words, UNIT_SECONDS, between_s);
        text_append(&words, " between them, and for ");
    }
    append_quantity(&words, UNIT_SECONDS, around_s);
    text_append(&words, " before and after");
    write_gauge(screen, "Steps", NAN, &words);
}

static void write_gauges(const json_t *facts, struct text *screen)
{
    write_cpu(facts, screen);
    write_memory(facts, screen);
    write_extra_figures(facts, screen);
    write_gpus(facts, screen);
    write_io(facts, screen);
    write_energy(facts, screen);
    write_kills(facts, screen);
    write_step_gaps(facts, screen);
}

/* The tables of nodes and of steps. Where not all fit, the most telling rows are shown. */

/* Besides its rows a table has a blank line and a heading. */
enum { FRAME_LINES = 2, MIN_ROWS = 2, MAX_ROWS = 10 };

/* Rows are chosen by each of these in turn, and then by the last again and again. */
struct pick {
    const char *field;
    double sign; /* 1 for the highest, -1 for the lowest */
};

static const struct pick node_picks[] = {{"oom_kills", 1},       {"cpu_efficiency", -1},
                                         {"cpu_efficiency", 1},  {"memory_efficiency", 1},
                                         {"cpu_efficiency", -1}, {0}};
static const struct pick step_picks[] = {{"oom_kills", 1},
                                         {"exit_code", 1},
                                         {"exit_signal", 1},
                                         {"cpu_ns", 1},
                                         {"memory_needed_peak_bytes", 1},
                                         {"cpu_ns", 1},
                                         {0}};

struct listing {
    const char *heading;
    const char *name_field;
    const struct pick *picks;
    const json_t *rows;
    const json_t *facts;
};

struct listed_row {
    const struct listing *listing;
    const json_t *object;
    size_t name_width;
};

static void fill_name(struct cell *cell, const void *context)
{
    const struct listed_row *row = context;
    struct text marks = {0};
    if (member_integer(row->listing->facts, "attempts") > 1)
        text_append_format(&marks, " #%lld", (long long)member_integer(row->object, "attempt"));
    if (member_is_false(row->object, "complete"))
        text_append(&marks, "?");
    else if (is_running(row->object))
        text_append(&marks, "*");
    const char *id_field = row->listing->name_field;
    lines_append_field(&cell->buffer, row->object, id_field,
                       row->name_width > marks.length ? row->name_width - marks.length : 1);
    text_append(&cell->buffer, text_string(&marks));
    size_t used = display_width(text_string(&cell->buffer)) + 1;
    if (strcmp(id_field, "step") == 0 && member_text(row->object, "name") != NULL &&
        !member_is(row->object, "name", member_text(row->object, "step")) &&
        used + 1 < row->name_width) {
        text_append(&cell->buffer, " ");
        lines_append_field(&cell->buffer, row->object, "name", row->name_width - used);
    }
    cell_set_composed(cell);
    text_free(&marks);
}

static void fill_outcome(struct cell *cell, const void *row)
{
    const json_t *object = ((const struct listed_row *)row)->object;
    long long code = member_integer(object, "exit_code");
    long long signal = member_integer(object, "exit_signal");
    if (member_is(object, "outcome", "out_of_memory"))
        text_append(&cell->buffer, "OOM");
    else if (member_is(object, "outcome", "failed") && (code > 0 || signal > 0))
        text_append_format(&cell->buffer, signal > 0 ? "signal %lld" : "exit %lld",
                           signal > 0 ? signal : code);
    else
        text_append(&cell->buffer, outcome_of_object(object)->name);
    cell_set_composed(cell);
}

static const struct column outcome_column = {"OUTCOME", UNIT_TEXT, fill_outcome, .width = 9};

static bool any_has_outcome(const json_t *objects)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        if (member_text(json_array_get(objects, i), "outcome") != NULL)
            return true;
    }
    return false;
}

static void fill_from(struct cell *cell, const void *row, const char *member)
{
    cell_set_real(cell, member_number(((const struct listed_row *)row)->object, member));
}

static void fill_field(struct cell *cell, const void *row)
{
    const json_t *object = ((const struct listed_row *)row)->object;
    fill_from(cell, row, fields[cell->of].name);
    /* An incomplete row has its mark already. */
    if (member_is_lower_bound(object, fields[cell->of].name) &&
        !member_is_false(object, "complete"))
        cell->mark = '>';
}

static void fill_elapsed(struct cell *cell, const void *row)
{
    fill_from(cell, row, "elapsed_s");
}

static void fill_ratio(struct cell *cell, const void *row)
{
    fill_from(cell, row, cell->of == RATIO_CPU ? "cpu_efficiency" : "gpu_utilization");
}

/* The last is left out if no row has it. */
static const struct column columns[] = {
    {"ELAPSED", UNIT_SECONDS, fill_elapsed, .width = 11},
    {FIELD_COLUMN(FIELD_CPUS_ALLOCATED), .width = 6},
    {"CPU%", UNIT_SHARE, fill_ratio, RATIO_CPU, 5},
    {FIELD_COLUMN(FIELD_MEMORY_NEEDED_PEAK), .width = 7},
    {FIELD_COLUMN(FIELD_MEMORY_PEAK), .width = 7},
    {FIELD_COLUMN(FIELD_MEMORY_LIMIT), .width = 7},
    {FIELD_COLUMN(FIELD_OOM_KILLS), .width = 3},
    {"GPU%", UNIT_SHARE, fill_ratio, RATIO_GPU, 4},
};

static size_t find_pick(const json_t *rows, const bool *chosen, const struct pick *pick)
{
    size_t found = SIZE_MAX;
    double best = pick->sign > 0 ? 0 : -INFINITY;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        double value = pick->sign * member_number(json_array_get(rows, i), pick->field);
        if (!chosen[i] && value > best) {
            best = value;
            found = i;
        }
    }
    return found;
}

/* The caller frees it. */
static bool *choose_rows(const struct listing *listing, size_t wanted)
{
    bool *chosen = alloc_zeroed(json_array_size(listing->rows), sizeof *chosen);
    for (const struct pick *pick = listing->picks; wanted > 0;) {
        size_t found = find_pick(listing->rows, chosen, pick);
        if (found != SIZE_MAX) {
            chosen[found] = true;
            wanted--;
        }
        if (pick[1].field != NULL)
            pick++;
        else if (found == SIZE_MAX)
            break;
    }
    for (size_t i = 0; wanted > 0; i++) {
        wanted -= !chosen[i];
        chosen[i] = true;
    }
    return chosen;
}

static void write_rest(const json_t *rest, struct text *screen)
{
    struct text line = {0};
    double low = member_number(array_lowest(rest, "cpu_efficiency"), "cpu_efficiency");
    double high = member_number(array_highest(rest, "cpu_efficiency"), "cpu_efficiency");
    const json_t *neediest = array_highest(rest, "memory_needed_peak_bytes");
    text_append_format(&line, "and %zu more", json_array_size(rest));
    if (!isnan(low))
        text_append_format(&line, ", with CPUs at %.0f", 100 * low);
    if (rint(100 * high) > rint(100 * low))
        text_append_format(&line, " to %.0f", 100 * high);
    text_append(&line, isnan(low) ? "" : "%");
    if (neediest != NULL) {
        text_append(&line, ", needing up to ");
        append_bytes(&line, member_integer(neediest, "memory_needed_peak_bytes"));
    }
    lines_add(screen, &line);
}

static void write_listing(const struct listing *listing, size_t room, struct text *screen)
{
    size_t column_count =
        COUNT_OF(columns) - (array_count_with(listing->rows, "gpu_utilization") > 0 ? 0 : 1);
    struct listed_row row = {listing, .name_width = REPORT_COLUMNS};
    for (size_t i = 0; i < column_count; i++)
        row.name_width -= 1 + columns[i].width;
    bool has_outcomes = any_has_outcome(listing->rows);
    row.name_width -= has_outcomes ? 1 + outcome_column.width : 0;
    struct table table = {FORMAT_TEXT, fill_field};
    table_add(&table,
              (struct column){listing->heading, UNIT_TEXT, fill_name, .width = row.name_width});
    table_add_all(&table, &outcome_column, has_outcomes);
    table_add_all(&table, columns, column_count);
    struct text line = {0};
    text_append(screen, "\n");
    table_append_row(&table, NULL, &line);
    lines_add(screen, &line);

    size_t count = json_array_size(listing->rows);
    bool *chosen = choose_rows(listing, count > room ? room - 1 : count);
    json_t *rest = array_new();
    for (size_t i = 0; i < count; i++) {
        row.object = json_array_get(listing->rows, i);
        if (chosen[i]) {
            table_append_row(&table, &row, &line);
            lines_add(screen, &line);
        } else {
            json_array_append(rest, json_array_get(listing->rows, i));
        }
    }
    if (json_array_size(rest) > 0)
        write_rest(rest, screen);
    json_decref(rest);
    free(chosen);
    table_free(&table);
}

/* A table that has no room for a row and the line about the rest is left out. */
static size_t write_within(const struct listing *listing, size_t lines, struct text *screen)
{
    size_t count = json_array_size(listing->rows);
    if (count == 0 || lines < FRAME_LINES + MIN(count, MIN_ROWS))
        return 0;
    size_t room = MIN(MIN(count, MAX_ROWS), lines - FRAME_LINES);
    write_listing(listing, room, screen);
    return FRAME_LINES + room;
}

/* Writes at most `lines`, a blank one before each table included. */
static void write_tables(const json_t *facts, size_t lines, struct text *screen)
{
    const struct listing nodes = {"NODE", "host", node_picks, json_object_get(facts, "hosts"),
                                  facts};
    const struct listing steps = {"STEP", "step", step_picks, json_object_get(facts, "steps"),
                                  facts};
    size_t step_count = json_array_size(steps.rows);
    size_t for_steps = step_count > 0 ? MIN(FRAME_LINES + step_count, lines / 2) : 0;
    if (for_steps < FRAME_LINES + MIN(step_count, MIN_ROWS))
        for_steps = 0;
    if (json_array_size(nodes.rows) > 1)
        lines -= write_within(&nodes, lines - for_steps, screen);
    write_within(&steps, lines, screen);
}

/* Who, where and when, and the advice */

static bool lacks_nodes(const json_t *facts)
{
    return member_integer(facts, "nodes_reported") < member_integer(facts, "nodes");
}

static void write_title(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    text_append(&line, member_is(facts, "whole", "array") ? "Array "
                       : member_is(facts, "whole", "het") ? "Heterogeneous job "
                                                          : "Job ");
    lines_append_field(&line, facts, "job", 32);
    if (member_text(facts, "id") != NULL && !member_is(facts, "id", member_text(facts, "job"))) {
        text_append(&line, " (");
        lines_append_field(&line, facts, "id", 24);
        text_append(&line, ")");
    }
    if (member_text(facts, "name") != NULL) {
        text_append(&line, ": ");
        lines_append_field(&line, facts, "name", REPORT_COLUMNS);
    }
    lines_add(screen, &line);
}

static void write_owner(const json_t *facts, struct text *screen)
{
    static const char *const labels[] = {"account", "partition", "qos", "cluster"};
    struct text line = {0};
    if (member_text(facts, "user") != NULL)
        lines_append_field(&line, facts, "user", 32);
    else if (member_integer(facts, "uid") >= 0)
        text_append_format(&line, "uid %lld", (long long)member_integer(facts, "uid"));
    else
        text_append(&line, "no data on the user");
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (member_text(facts, labels[i]) != NULL) {
            text_append_format(&line, ", %s ", strcmp(labels[i], "qos") == 0 ? "QOS" : labels[i]);
            lines_append_field(&line, facts, labels[i], 24);
            if (i == 0 && member_is(facts, "account_source", "environment"))
                text_append(&line, " (unverified)");
        }
    }
    lines_wrap(screen, "Who     ", &line, 2);
}

static void write_place(const json_t *facts, struct text *screen)
{
    long long given = member_integer(facts, "nodes");
    long long found = member_integer(facts, "nodes_reported");
    long long running = member_integer(facts, "nodes_running");
    struct text line = {0};
    if (found == 0) {
        lines_append_field(&line, facts, "node_list", 140);
        lines_wrap(screen, "Where   ", &line, 2);
        return;
    }
    if (lacks_nodes(facts))
        text_append_format(&line, "%lld of %lld nodes", found, given);
    else if (found > 1)
        text_append_format(&line, "%lld nodes", found);
    if (running > 0 && running < found)
        text_append_format(&line, ", still running on %lld (*)", running);
    text_append(&line, line.length > 0 ? ": " : "");

    json_t *last = array_new();
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        json_t *host = json_array_get(hosts, i);
        const char *name = member_text(host, "host");
        const json_t *next = json_array_get(hosts, i + 1);
        if (member_integer(host, "attempt") == member_integer(facts, "attempt") &&
            !member_is(next, "host", name))
            json_array_append(last, host);
    }
    size_t count = json_array_size(last);
    for (size_t i = 0; i < count; i++) {
        if (count > 4 && i == 1) {
            text_append(&line, ", ...");
            i = count - 1;
        }
        text_append(&line, i > 0 ? ", " : "");
        lines_append_field(&line, json_array_get(last, i), "host", 64);
    }
    json_decref(last);
    lines_wrap(screen, "Where   ", &line, 2);
}

static void append_time(struct text *line, int64_t time_ns, const char *prefix, bool with_zone)
{
    time_t seconds = time_ns / SECOND;
    struct tm parts;
    char shown[64];
    if (time_ns < 0 || localtime_r(&seconds, &parts) == NULL)
        return;
    strftime(shown, sizeof shown, "%Y-%m-%d %H:%M:%S", &parts);
    text_append_format(line, "%s%s", prefix, shown);
    if (with_zone) {
        text_append(line, " ");
        display_text(line, parts.tm_zone);
    }
}

static void write_times(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    if (has_started(facts))
        append_time(&line, ledger_record_time(facts, "start"), "from ", false);
    else
        append_time(&line, ledger_record_time(facts, "submit"), "submitted ", false);
    const char *link = has_started(facts) ? " to " : ", ended ";
    link = !has_ended(facts) ? ", as of " : link;
    append_time(&line, ledger_record_until(facts), line.length > 0 ? link : link + 2, true);
    lines_wrap(screen, "When    ", &line, 1);
}

static void append_seconds(struct text *line, const char *before, double seconds, const char *after)
{
    text_append(line, before);
    append_quantity(line, UNIT_SECONDS, seconds);
    text_append(line, after);
}

static void append_elapsed(struct text *line, const json_t *facts)
{
    const char *link = member_is(facts, "state", "running") ? " for " : " after ";
    if (has_ended(facts) && lacks_nodes(facts) && member_text(facts, "outcome") == NULL)
        link = " on those nodes after ";
    if (member_is(facts, "state", "pending"))
        link = " again after ";
    append_seconds(line, link, member_number(facts, "elapsed_s"), "");
    if (member_integer(facts, "attempts") > 1)
        text_append_format(line, " in %lld attempts", (long long)member_integer(facts, "attempts"));
    else if (member_integer(facts, "attempt") > 1)
        text_append_format(line, " in attempt %lld", (long long)member_integer(facts, "attempt"));
    if (isnan(member_number(facts, "time_efficiency")))
        return;
    text_append_format(line, " (%s%.0f%% of ",
                       member_integer(facts, "attempts") > 1 ? "the last took " : "",
                       100 * member_number(facts, "time_efficiency"));
    append_seconds(line, "its limit of ", member_number(facts, "time_limit_s"), ")");
}

static void append_exit(struct text *line, const json_t *facts)
{
    long long code = member_integer(facts, "exit_code");
    long long signal = member_integer(facts, "exit_signal");
    if (signal > 0)
        text_append_format(line, ", by signal %lld", signal);
    else if (code > 0)
        text_append_format(line, ", with exit code %lld", code);
    if (has_ended(facts) && member_text(facts, "outcome") == NULL)
        text_append(line, "; how is not known");
    if (any_has_outcome(json_object_get(facts, "steps")) || code > 0 || signal > 0)
        return;
    code = member_integer(facts, "derived_exit_code");
    signal = member_integer(facts, "derived_exit_signal");
    if (signal == SLURM_OOM_MARKER)
        text_append(line, "; a step ran out of memory");
    else if (code > 0 || signal > 0)
        text_append_format(
            line, signal > 0 ? "; a step ended by signal %lld" : "; a step exited with code %lld",
            signal > 0 ? signal : code);
}

static void write_state(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    text_append(&line, outcome_of_object(facts)->words);
    if (has_started(facts)) {
        append_elapsed(&line, facts);
        append_exit(&line, facts);
    } else if (has_ended(facts)) {
        text_append(&line, " before it started");
    }
    if (member_number(facts, "suspended_s") > 0)
        append_seconds(&line, "; suspended for ", member_number(facts, "suspended_s"), "");
    if (member_number(facts, "wait_s") >= 0)
        append_seconds(&line, "; ", member_number(facts, "wait_s"), " in the queue");
    lines_wrap(screen, "State   ", &line, 3);
}

/* Slurm's database has only the total. */
static void append_memory_request(struct text *line, const json_t *facts)
{
    static const char *const forms[][3] = {{"cpu", "cpus_requested", " per CPU"},
                                           {"node", "nodes", " per node"},
                                           {"gpu", "gpus_requested", " per GPU"}};
    double bytes = member_number(facts, "memory_requested_bytes");
    const char *form = " of memory";
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (member_is(facts, "memory_requested_per", forms[i][0]) &&
            member_number(facts, forms[i][1]) > 0) {
            bytes /= member_number(facts, forms[i][1]);
            form = forms[i][2];
        }
    }
    if (!(bytes > 0))
        return;
    text_append(line, ", ");
    append_quantity(line, UNIT_BYTES, bytes);
    text_append(line, form);
}

static void write_request(const json_t *facts, struct text *screen)
{
    int64_t requested = member_integer(facts, "cpus_requested");
    int64_t billed = member_integer(facts, "cpus_billed");
    if (requested < 0)
        return;
    struct text line = {0};
    append_count(&line, "", requested, "CPU");
    append_memory_request(&line, facts);
    if (member_integer(facts, "gpus_requested") > 0)
        append_count(&line, ", ", member_integer(facts, "gpus_requested"), "GPU");
    if (member_integer(facts, "shards_requested") > 0)
        append_count(&line, ", ", member_integer(facts, "shards_requested"), "GPU shard");
    if (billed >= 0 && (billed != requested || billed != member_integer(facts, "cpus_allocated")))
        append_count(&line, "; billed for ", billed, "CPU");
    lines_wrap(screen, "Asked   ", &line, 2);
}

/* It is never cut or broken, so that it can be copied. */
static void write_archive(const json_t *facts, struct text *screen)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *archive = member_text(json_array_get(hosts, i), "archive");
        first = first != NULL ? first : archive;
        count += archive != NULL;
    }
    if (first == NULL)
        return;
    text_append(screen, "Archive ");
    display_text(screen, first);
    if (count > 1)
        text_append_format(screen, " and %zu more", count - 1);
    text_append(screen, "\n");
}

static const char *explain_no_verdict(const json_t *facts)
{
    if (member_is(facts, "no_verdict", "short"))
        return "No verdict on efficiency: the job is too short to judge.";
    if (member_is(facts, "no_verdict", "not_started"))
        return "No figures, since it has not run.";
    if (member_is(facts, "no_verdict", "unmeasured"))
        return has_ended(facts) ? "No figures: no node has delivered a record of it."
                                : "No figures yet: no node has answered for it.";
    if (lacks_nodes(facts) && member_is(facts, "outcome_source", "scheduler"))
        return "No verdict: the other nodes have delivered no record.";
    if (lacks_nodes(facts))
        return is_running(facts)
                   ? "No verdict while nodes are missing: --hosts asks those that it runs on."
                   : "No verdict: the other nodes may still run, or have yet to deliver.";
    return member_integer(facts, "attempts") > 1
               ? "No verdict, since figures are incomplete (?). Try one --attempt."
               : "No verdict, since figures are incomplete (?).";
}

/* Says why there is no advice, lest that be taken for approval. */
static void explain_lack_of_advice(const json_t *facts, struct text *line)
{
    const json_t *unjudged = json_object_get(facts, "unjudged");
    if (member_text(facts, "no_verdict") != NULL) {
        text_append(line, explain_no_verdict(facts));
    } else if (json_array_size(unjudged) > 0) {
        for (size_t i = 0; i < json_array_size(unjudged); i++) {
            text_append(line, i == 0 ? "No verdict on " : " or ");
            text_append(line, json_string_value(json_array_get(unjudged, i)));
        }
        text_append(line, ", for want of data.");
    } else if (json_array_size(json_object_get(facts, "advice")) == 0) {
        if (is_running(facts))
            text_append(line, "None so far.");
        else if (member_text(facts, "whole") != NULL)
            text_append(line, "None that holds for all of them.");
        else if (member_is_true(facts, "cut_short"))
            text_append(line, "None, but a run that is cut short may not show all that it needs.");
        else
            text_append(line, "None: the figures show nothing to change.");
    }
}

static void write_advice(const json_t *facts, struct text *screen)
{
    const json_t *advice = json_object_get(facts, "advice");
    struct text line = {0};
    text_append(screen, "\n");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        display_text(&line, member_text(json_array_get(advice, i), "text"));
        lines_wrap(screen, i == 0 ? "Advice  - " : "        - ", &line, 8);
    }
    explain_lack_of_advice(facts, &line);
    if (line.length > 0)
        lines_wrap(screen, json_array_size(advice) == 0 ? "Advice  " : "        ", &line, 1);
}

/* An array, or a heterogeneous job */

static void write_outcomes(const json_t *facts, struct text *screen)
{
    const char *noun = member_is(facts, "whole", "array") ? "element" : "component";
    const json_t *counts = json_object_get(facts, "outcomes");
    struct text line = {0};
    append_count(&line, "", member_integer(facts, "jobs"), noun);
    const char *separator = ": ";
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        if (member_integer(counts, outcomes[i].name) <= 0)
            continue;
        text_append(&line, separator);
        append_quantity(&line, UNIT_COUNT, member_number(counts, outcomes[i].name));
        text_append_format(&line, " %s%s", outcomes[i].words,
                           i == OUTCOME_COUNT - 1 ? ", how is not known" : "");
        separator = ", ";
    }
    if (member_integer(facts, "jobs_missing") > 0)
        append_count(&line, "; no record of ", member_integer(facts, "jobs_missing"), "other");
    if (member_integer(facts, "jobs_incomplete") > 0) {
        append_count(&line, "\nthe figures of ", member_integer(facts, "jobs_incomplete"), noun);
        text_append(&line, " are missing or incomplete (?)");
    }
    lines_wrap(screen, "State   ", &line, 4);
}

static void write_spread(const json_t *facts, struct text *screen)
{
    static const struct {
        const char *name;
        const char *title;
        enum unit unit;
    } rows[] = {{"elapsed_s", "Elapsed", UNIT_SECONDS},
                {"wait_s", "In the queue", UNIT_SECONDS},
                {"cpu_efficiency", "CPU use", UNIT_SHARE},
                {"memory_needed_peak_bytes", "Memory needed", UNIT_BYTES},
                {"gpu_utilization", "GPU use", UNIT_SHARE}};
    static const char *const points[] = {"min", "median", "max"};
    const json_t *spreads = json_object_get(facts, "spread");
    if (json_object_size(spreads) > 0)
        text_append_format(screen, "\n%-14s%14s%14s%14s\n", "", "LEAST", "MEDIAN", "MOST");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const json_t *spread = json_object_get(spreads, rows[i].name);
        if (spread == NULL)
            continue;
        text_append_format(screen, "%-14s", rows[i].title);
        for (size_t point = 0; point < COUNT_OF(points); point++) {
            struct text value = {0};
            if (rows[i].unit == UNIT_SHARE)
                text_append_format(&value, "%.0f%%", 100 * member_number(spread, points[point]));
            else
                append_quantity(&value, rows[i].unit, member_number(spread, points[point]));
            text_append_format(screen, "%14s", value.data);
            text_free(&value);
        }
        text_append(screen, "\n");
    }
}

static void write_whole(const json_t *facts, struct text *screen)
{
    write_outcomes(facts, screen);
    if (!isnan(member_number(facts, "cpu_ns"))) {
        text_append(screen, "\n");
        write_cpu(facts, screen);
    }
    if (member_is(facts, "whole", "array"))
        write_spread(facts, screen);
}

static void write_members(const json_t *facts, size_t lines, struct text *screen)
{
    bool is_array = member_is(facts, "whole", "array");
    const struct listing members = {is_array ? "WORST" : "COMPONENT", "id", step_picks,
                                    json_object_get(facts, is_array ? "worst" : "members"), facts};
    write_within(&members, lines, screen);
}

/* The report */

static void write_job(const json_t *facts, struct text *screen)
{
    write_state(facts, screen);
    write_request(facts, screen);
    write_archive(facts, screen);
    if (json_array_size(json_object_get(facts, "hosts")) > 0) {
        text_append(screen, "\n");
        write_gauges(facts, screen);
    }
}

void report_text_write(const json_t *facts, size_t lines, struct text *screen)
{
    bool is_whole = member_text(facts, "whole") != NULL;
    write_title(facts, screen);
    write_owner(facts, screen);
    if (!is_whole && has_started(facts))
        write_place(facts, screen);
    write_times(facts, screen);
    (is_whole ? write_whole : write_job)(facts, screen);

    struct text advice = {0};
    write_advice(facts, &advice);
    size_t used = lines_count(screen) + lines_count(&advice);
    (is_whole ? write_members : write_tables)(facts, lines > used ? lines - used : 0, screen);
    text_append(screen, advice.data);
    text_free(&advice);
}
