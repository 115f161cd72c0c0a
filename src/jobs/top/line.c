#include "jobs/top/line.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/output/writer.h"

#include <math.h>
#include <string.h>

/* Returns whether the value is to follow. */
static bool begin_field(struct line *line, const char *field, bool known)
{
    bool is_json = line->format == FORMAT_JSON;
    if (is_json && !known)
        return false;
    if (is_json) {
        text_append_bytes(&line->text, line->fields++ > 0 ? ",\"" : "{\"", 2);
        text_append(&line->text, field);
        text_append_bytes(&line->text, "\":", 2);
        return true;
    }
    if (line->fields++ > 0)
        text_append_bytes(&line->text, ",", 1);
    if (line->is_header)
        text_append(&line->text, field);
    return known && !line->is_header;
}

static bool needs_no_escape(const char *value)
{
    for (const char *at = value; *at != '\0'; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\' || *at == ';')
            return false;
    }
    return *value == '\0' || strchr(" =+-@", *value) == NULL;
}

static void append_plain(struct line *line, const char *value)
{
    size_t quotes = line->format == FORMAT_JSON || strpbrk(value, ", ") != NULL ? 1 : 0;
    text_append_bytes(&line->text, "\"", quotes);
    text_append(&line->text, value);
    text_append_bytes(&line->text, "\"", quotes);
}

static void append_guarded_csv(struct line *line, const char *value)
{
    json_t *record = object_new();
    object_set_text(record, "cell", value);
    char *cell = NULL;
    size_t length = 0;
    FILE *stream = alloc_checked(open_memstream(&cell, &length));
    writer_csv(record, (const char *const[]){"cell", NULL}, stream);
    fclose(stream);
    text_append_bytes(&line->text, cell, strcspn(cell, "\n"));
    free(cell);
    json_decref(record);
}

void line_text(struct line *line, const char *field, const char *value)
{
    if (!begin_field(line, field, value != NULL))
        return;
    if (needs_no_escape(value))
        append_plain(line, value);
    else if (line->format == FORMAT_JSON)
        text_append_json(&line->text, value);
    else
        append_guarded_csv(line, value);
}

void line_literal(struct line *line, const char *field, const char *value)
{
    if (begin_field(line, field, value != NULL))
        text_append(&line->text, value);
}

void line_integer(struct line *line, const char *field, int64_t value)
{
    if (begin_field(line, field, value >= 0))
        text_append_number(&line->text, (uint64_t)value);
}

static void spell_thousandths(char *digits, int64_t thousandths)
{
    digits[0] = '.';
    digits[1] = (char)('0' + thousandths / 100 % 10);
    digits[2] = (char)('0' + thousandths / 10 % 10);
    digits[3] = (char)('0' + thousandths % 10);
}

void line_real(struct line *line, const char *field, double value)
{
    if (!begin_field(line, field, value >= 0 && value < 1e15))
        return;
    int64_t thousandths = llround(value * 1000);
    char fraction[4];
    spell_thousandths(fraction, thousandths);
    size_t length = sizeof fraction;
    while (length > 2 && fraction[length - 1] == '0')
        length--;
    text_append_number(&line->text, (uint64_t)thousandths / 1000);
    text_append_bytes(&line->text, fraction, length);
}

void line_time(struct line *line, const char *field, int64_t time_ns)
{
    size_t slot = line->fields == 0 ? 0 : 1;
    if (!begin_field(line, field, time_ns >= 0))
        return;
    time_t second = time_ns / SECOND;
    char *date = line->dates[slot].text;
    struct tm parts;
    if ((date[0] == '\0' || line->dates[slot].second != second) &&
        gmtime_r(&second, &parts) != NULL)
        strftime(date, sizeof line->dates[slot].text, "%Y-%m-%dT%H:%M:%S.000Z", &parts);
    line->dates[slot].second = second;
    spell_thousandths(strchr(date, '.'), time_ns % SECOND / MILLISECOND);
    append_plain(line, date);
}

void line_end(struct line *line)
{
    text_append(&line->text, line->format == FORMAT_JSON ? "}\n" : "\n");
    fwrite(line->text.data, 1, line->text.length, stdout);
    text_truncate(&line->text, 0);
    line->fields = 0;
    line->is_header = false;
}
