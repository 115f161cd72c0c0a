#include "common/log.h"

#include "common/clock.h"
#include "common/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGES_PER_HOUR = 200, MESSAGE_SIZE = 1024 };

enum trace_level trace_level;

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list arguments)
{
    char message[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, arguments);

    char stamp[32] = "";
    time_t now = time(NULL);
    struct tm local;
    if (localtime_r(&now, &local) != NULL)
        strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S", &local);

    struct text line = {0};
    text_append_printable(&line, message);
    fprintf(stderr, "[%s] %s\n", stamp, text_string(&line));
    text_free(&line);
}

void log_message(const char *format, ...)
{
    static int64_t hour_ends_ns;
    static uint32_t written;
    if (clock_monotonic() >= hour_ends_ns) {
        hour_ends_ns = clock_monotonic() + HOUR;
        written = 0;
    }
    if (written == MESSAGES_PER_HOUR)
        return;

    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
    if (++written == MESSAGES_PER_HOUR)
        log_unlimited(
            "too many messages: silent for the rest of the hour, see linux_cgroups.agent");
}

void log_unlimited(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

static uint64_t counts[STATS_COUNT];

uint64_t stats_add(enum stats_counter stat_id, uint64_t amount)
{
    return counts[stat_id] += amount;
}

uint64_t stats_get(enum stats_counter stat_id)
{
    return counts[stat_id];
}
