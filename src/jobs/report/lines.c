#include "jobs/report/lines.h"

#include "common/clock.h"
#include "common/scan.h"
#include "jobs/report/fields.h"

#include <math.h>

void lines_add(struct text *screen, struct text *line)
{
    while (line->length > 0 && line->data[line->length - 1] == ' ')
        text_truncate(line, line->length - 1);
    display_cut(screen, text_string(line), REPORT_COLUMNS);
    text_append(screen, "\n");
    text_free(line);
}

void lines_wrap(struct text *screen, const char *label, struct text *line, size_t most)
{
    struct text row = {0};
    text_append(&row, label);
    size_t indent = display_width(label);
    bool fresh = true;
    bool must_break = false;
    for (const char *word = text_string(line); *word != '\0';) {
        size_t before = row.length;
        size_t length = strcspn(word, " \n");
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

size_t lines_count(const struct text *screen)
{
    size_t count = 0;
    for (const char *at = text_string(screen); *at != '\0'; at = scan_next_line(at))
        count++;
    return count;
}

void lines_append_field(struct text *line, const json_t *record, const char *field, size_t width)
{
    struct text shown = {0};
    display_text(&shown, member_text(record, field));
    display_cut(line, text_string(&shown), width);
    text_free(&shown);
}

void lines_append_duration(struct text *line, const json_t *record, const char *field)
{
    double length_ns = member_number(record, field) * (scan_ends_with(field, "_ns") ? 1 : 1e9);
    double hours = length_ns / (double)HOUR;
    if (hours >= (scan_ends_with(field, "_ns") ? 24 : 24 * 1000))
        text_append_format(line, "%.0f hours", hours);
    else if (length_ns < 10 * SECOND)
        text_append_format(line, "%.2fs", length_ns / SECOND);
    else
        display_duration(line, isnan(length_ns) ? -1 : (int64_t)length_ns);
}
