#include "jobs/output/writer.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/text.h"

#include <math.h>
#include <string.h>

/* Fewer digits than a double has, so that 0.1 is written as 0.1. */
#define JSON_STYLE (JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

void writer_json(const json_t *record, FILE *stream)
{
    json_dumpf(record, stream, JSON_STYLE);
    fputc('\n', stream);
}

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text != '\0' && strchr("=+-@", *text) != NULL;
}

/*
 * A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe
 * comes first. Where the list separator is ";", a cell can start after any of those too.
 */
static void write_printable(const char *text, FILE *stream)
{
    bool quoted = strpbrk(text, ",;\" ") != NULL;
    if (quoted)
        fputc('"', stream);
    for (const char *at = text; *at != '\0'; at++) {
        if ((at == text || at[-1] == ';') && starts_formula(at))
            fputc('\'', stream);
        if (*at == '"')
            fputc('"', stream);
        fputc(*at, stream);
    }
    if (quoted)
        fputc('"', stream);
}

void writer_csv_text(const char *text, FILE *stream)
{
    struct text printable = {0};
    text_append_printable(&printable, text);
    write_printable(text_string(&printable), stream);
    text_free(&printable);
}

void writer_csv(const json_t *record, const char *const *fields, FILE *stream)
{
    for (; *fields != NULL; fields++) {
        const json_t *value = json_object_get(record, *fields);
        if (json_is_string(value))
            writer_csv_text(json_string_value(value), stream);
        else if (value != NULL)
            json_dumpf(value, stream, JSON_STYLE);
        fputc(fields[1] != NULL ? ',' : '\n', stream);
    }
}
