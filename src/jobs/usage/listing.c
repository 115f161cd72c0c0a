#include "jobs/usage/listing.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/output/display.h"
#include "jobs/usage/doubts.h"

#include <ctype.h>

enum style {
    STYLE_KEY,
    STYLE_JOBS,
    STYLE_HOURS,
    STYLE_KWH,
    STYLE_COUNT,
    STYLE_PERCENT,
    STYLE_PEAK,
    STYLE_NEEDED,
    STYLE_NOTES
};

struct column {
    const char *title;
    enum style style;
    unsigned of;      /* a key or a sum */
    bool is_optional; /* left out if its total is unknown or 0 */
    size_t width;
};

static const struct column figures[] = {
    {"JOBS", STYLE_JOBS},
    {"CPU-HOURS", STYLE_HOURS, SUM_CPU_NS},
    {"ALLOCATED", STYLE_HOURS, SUM_CPU_ALLOCATED_NS},
    {"CPU%", STYLE_PERCENT, SUM_PAIRED_CPU_NS},
    {"PEAK", STYLE_PEAK},
    {"NEEDED", STYLE_NEEDED, SUM_COUNT, true},
    {"MEM%", STYLE_PERCENT, SUM_PAIRED_MEMORY_NEEDED_BYTE_S, true},
    {"OOM", STYLE_COUNT, SUM_OOM_KILLS, true},
    {"GPU-HOURS", STYLE_HOURS, SUM_GPU_ALLOCATED_NS, true},
    {"GPU%", STYLE_PERCENT, SUM_GPU_BUSY_NS, true},
    {"kWh", STYLE_KWH, SUM_ENERGY_UJ, true},
    {"NOTES", STYLE_NOTES, SUM_COUNT, true},
};

struct listing {
    struct column columns[KEY_COUNT + COUNT_OF(figures)];
    size_t count;
    struct text cell;
    struct text line;
};

static void append_figure(struct text *text, const struct column *column,
                          const struct totals *totals)
{
    switch (column->style) {
    case STYLE_JOBS:
        display_integer(text, totals->jobs[TRAIT_ANY]);
        break;
    case STYLE_HOURS:
        display_real(text, totals_in_units(totals, column->of, (double)HOUR), 2);
        break;
    case STYLE_KWH:
        display_real(text, totals_in_units(totals, column->of, UJ_PER_KWH), 3);
        break;
    case STYLE_COUNT:
        display_real(text, totals_in_units(totals, column->of, 1), 0);
        break;
    case STYLE_PERCENT:
        display_real(text, 100 * totals_ratio(totals, column->of), 0);
        break;
    case STYLE_PEAK:
        display_bytes(text, totals->memory_peak_bytes);
        break;
    case STYLE_NEEDED:
        display_bytes(text, totals->memory_needed_peak_bytes);
        break;
    default:
        doubts_append_letters(text, totals);
    }
}

static bool is_worth_showing(const struct column *column, const struct totals *total)
{
    if (column->style == STYLE_HOURS || column->style == STYLE_COUNT)
        return !column->is_optional || total->sums[column->of] > 0;
    struct text cell = {0};
    append_figure(&cell, column, total);
    bool is_known = cell.length > 0 && strcmp(cell.data, "-") != 0;
    text_free(&cell);
    return !column->is_optional || is_known;
}

/* The titles have neither a row nor totals, and the last line has no row. */
struct line {
    const struct usage_row *row;
    const struct totals *totals;
};

static struct line line_at(const struct survey *survey, size_t number)
{
    if (number == 0)
        return (struct line){0};
    if (number > survey->rows.count)
        return (struct line){NULL, &survey->total};
    const struct usage_row *row = survey->rows.rows[number - 1];
    return (struct line){row, &row->totals};
}

static const char *fill_cell(struct listing *listing, size_t position, struct line line)
{
    const struct column *column = &listing->columns[position];
    struct text *cell = &listing->cell;
    text_truncate(cell, 0);
    if (line.totals == NULL) {
        text_append(cell, column->title);
        for (size_t i = 0; column->style == STYLE_KEY && i < cell->length; i++)
            cell->data[i] = (char)toupper(cell->data[i]);
    } else if (column->style != STYLE_KEY) {
        append_figure(cell, column, line.totals);
    } else if (line.row != NULL) {
        struct text key = {0};
        breakdown_append_key(&key, line.row, column->of);
        display_text(cell, text_string(&key));
        text_free(&key);
    } else if (position == 0) {
        text_append(cell, "TOTAL");
    }
    return text_string(cell);
}

static void write_line(struct listing *listing, struct line line, FILE *stream)
{
    struct text *text = &listing->line;
    text_truncate(text, 0);
    for (size_t i = 0; i < listing->count; i++) {
        const struct column *column = &listing->columns[i];
        const char *cell = fill_cell(listing, i, line);
        size_t width = display_width(cell);
        size_t room = column->width > width ? column->width - width : 0;
        bool is_on_left = column->style == STYLE_KEY || column->style == STYLE_NOTES;
        display_spaces(text, (i > 0 ? 1 : 0) + (is_on_left ? 0 : room));
        text_append(text, cell);
        display_spaces(text, is_on_left ? room : 0);
    }
    while (text->length > 0 && text->data[text->length - 1] == ' ')
        text_truncate(text, text->length - 1);
    fprintf(stream, "%s\n", text_string(text));
}

static void write_table(const struct survey *survey, FILE *stream)
{
    /* A longer name is not cut, but it moves only its own row. */
    const size_t widest = 40;
    const struct key_list *by = &survey->rows.by;
    struct listing listing = {0};
    for (size_t i = 0; i < by->count; i++)
        listing.columns[listing.count++] =
            (struct column){key_names[by->keys[i]], STYLE_KEY, by->keys[i]};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (is_worth_showing(&figures[i], &survey->total))
            listing.columns[listing.count++] = figures[i];
    }
    size_t line_count = 1 + survey->rows.count + (by->count > 0);
    for (size_t number = 0; number < line_count; number++) {
        for (size_t i = 0; i < listing.count; i++) {
            size_t width = display_width(fill_cell(&listing, i, line_at(survey, number)));
            if (width > listing.columns[i].width && width <= widest)
                listing.columns[i].width = width;
        }
    }
    for (size_t number = 0; number < line_count; number++)
        write_line(&listing, line_at(survey, number), stream);
    text_free(&listing.cell);
    text_free(&listing.line);
}

static void write_heading(const struct survey *survey, FILE *stream)
{
    struct period period = survey_period(survey);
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

void listing_write(const struct survey *survey, FILE *stream)
{
    if (survey->rows.count == 0)
        return;
    write_heading(survey, stream);
    write_table(survey, stream);
    struct warnings notes = {0};
    doubts_explain(&survey->total, true, &notes);
    for (size_t i = 0; i < notes.count; i++)
        fprintf(stream, "%s%s\n", i == 0 ? "\n" : "", notes.items[i].text);
    warnings_free(&notes);
}
