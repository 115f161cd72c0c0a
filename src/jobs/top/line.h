/* A line of CSV or JSON, field by field: the same as record.h writes, at a fraction of the cost. */
#ifndef JOBS_TOP_LINE_H
#define JOBS_TOP_LINE_H

#include "common/text.h"
#include "jobs/cli/command.h"

struct line {
    enum format format;
    bool is_header; /* the fields' names are written instead of their values */
    struct text text;
    size_t fields;
    struct {
        int64_t second;
        char text[32];
    } dates[2]; /* the last ones written */
};

/* An unknown value is left out: null, negative or not a number. */
void line_text(struct line *line, const char *field, const char *value);
void line_integer(struct line *line, const char *field, int64_t value);
/* To three decimal places. */
void line_real(struct line *line, const char *field, double value);
void line_time(struct line *line, const char *field, int64_t time_ns);
/* A number, "true" or "false" that is spelled already. */
void line_literal(struct line *line, const char *field, const char *value);

/* Writes it to standard output, and starts the next. */
void line_end(struct line *line);

#endif
