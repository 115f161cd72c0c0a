/* The whole screen and single keys. The terminal is put back however the process ends or stops. */
#ifndef JOBS_OUTPUT_TERMINAL_H
#define JOBS_OUTPUT_TERMINAL_H

#include "common/text.h"

#include <stdbool.h>
#include <stdint.h>

#define STYLE_PLAIN "\033[m"
#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_REVERSE "\033[7m"
#define STYLE_ALARM "\033[1;31m"

/* Other keys are their characters. */
enum key {
    KEY_TIME_IS_UP = 256,
    KEY_REDRAW,
    KEY_UP,
    KEY_DOWN,
    KEY_LEFT,
    KEY_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_HOME,
    KEY_END,
};

struct terminal_size {
    size_t columns;
    size_t lines;
};

/* Whether standard output is a terminal that can move its cursor. */
bool terminal_is_capable(void);
struct terminal_size terminal_size(void);

void terminal_enter(void);
void terminal_leave(void);

/* Replaces the screen with these lines, which must fit and each end with a newline. */
void terminal_draw(const char *lines, size_t height);

/*
 * Waits for a key. The time is up at `until_ns`, on the monotonic clock, or when `fd` is readable.
 */
int terminal_next_key(int64_t until_ns, int fd);

#endif
