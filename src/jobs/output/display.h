/* Text and figures for people to read on a terminal. An unknown one is "-". */
#ifndef JOBS_OUTPUT_DISPLAY_H
#define JOBS_OUTPUT_DISPLAY_H

#include "common/text.h"

#include <stdbool.h>
#include <stdint.h>

/* Invisible separators, and the marks that change the direction of writing. */
bool display_is_layout_control(uint32_t code);

/* Whatever the locale cannot show, or could move or reorder other text, becomes %XX. */
void display_text(struct text *text, const char *string);
void display_real(struct text *text, double number, int decimals);
/* As squeue writes it: 5:07, 1:05:07, 2-01:05:07. */
void display_duration(struct text *text, int64_t length_ns);
/* The local time of day. */
void display_clock(struct text *text, int64_t time_ns);

/* These two take what the functions above wrote. Widths are in terminal columns. */
size_t display_width(const char *shown);
/* Ends with "+" if it had to be cut. Returns the width written. */
size_t display_cut(struct text *text, const char *shown, size_t width);

void display_spaces(struct text *text, size_t count);

#endif
