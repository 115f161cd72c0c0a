#include "jobs/report/lines.h"

#include "common/scan.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"

#include <ctype.h>
#include <string.h>

void lines_add(struct text *screen, struct text *line)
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

void lines_wrap(struct text *screen, const char *label, struct text *line, size_t most)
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

void lines_append_quantity(struct text *line, enum unit unit, double value)
{
    units_append(line, unit, value, SPACING_PROSE);
}

void lines_append_bytes(struct text *line, int64_t bytes)
{
    lines_append_quantity(line, UNIT_BYTES, (double)bytes);
}

void lines_append_count(struct text *line, const char *before, int64_t count, const char *noun)
{
    text_append(line, before);
    lines_append_quantity(line, UNIT_COUNT, (double)count);
    text_append_format(line, " %s%s", noun, count == 1 ? "" : "s");
}
