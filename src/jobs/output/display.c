#include "jobs/output/display.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

struct character {
    size_t bytes;
    int width; /* negative if it must not reach a terminal */
};

bool display_is_layout_control(uint32_t code)
{
    return code == 0x61c || (code >= 0x200b && code <= 0x200f) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) ||
           code == 0xfeff;
}

static struct character next_character(const char *string)
{
    if ((uint8_t)*string < 0x80)
        return (struct character){1, 1};
    wchar_t code = 0;
    size_t available = strnlen(string, 4);
    size_t bytes = mbrtowc(&code, string, available, &(mbstate_t){0});
    /* A single byte means a locale that is not UTF-8. */
    if (bytes < 2 || bytes > available)
        return (struct character){1, -1};
    return (struct character){bytes,
                              display_is_layout_control((uint32_t)code) ? -1 : wcwidth(code)};
}

void display_text(struct text *text, const char *string)
{
    struct text printable = {0};
    text_append_printable(&printable, string != NULL && *string != '\0' ? string : "-");
    for (const char *at = text_string(&printable); *at != '\0';) {
        struct character character = next_character(at);
        if (character.width >= 0)
            text_append_bytes(text, at, character.bytes);
        for (size_t i = 0; character.width < 0 && i < character.bytes; i++)
            text_append_format(text, "%%%02X", (uint8_t)at[i]);
        at += character.bytes;
    }
    text_free(&printable);
}

void display_real(struct text *text, double number, int decimals)
{
    if (isfinite(number))
        text_append_format(text, "%.*f", decimals, number);
    else
        text_append(text, "-");
}

void display_duration(struct text *text, int64_t length_ns)
{
    int64_t days = length_ns / (24 * HOUR);
    int hours = (int)(length_ns / HOUR % 24);
    int minutes = (int)(length_ns / MINUTE % 60);
    int seconds = (int)(length_ns / SECOND % 60);
    if (length_ns < 0)
        text_append(text, "-");
    else if (days > 0)
        text_append_format(text, "%" PRId64 "-%02d:%02d:%02d", days, hours, minutes, seconds);
    else if (hours > 0)
        text_append_format(text, "%d:%02d:%02d", hours, minutes, seconds);
    else
        text_append_format(text, "%d:%02d", minutes, seconds);
}

void display_clock(struct text *text, int64_t time_ns)
{
    time_t seconds = time_ns / SECOND;
    struct tm parts;
    if (time_ns < 0 || localtime_r(&seconds, &parts) == NULL)
        text_append(text, "-");
    else
        text_append_format(text, "%02d:%02d:%02d", parts.tm_hour, parts.tm_min, parts.tm_sec);
}

/* The width of the longest start of `shown` that fits, and where that ends. */
static size_t measure(const char *shown, size_t limit, const char **end)
{
    size_t width = 0;
    for (*end = shown; **end != '\0';) {
        struct character character = next_character(*end);
        size_t next = width + (character.width > 0 ? (size_t)character.width : 0);
        if (next > limit)
            break;
        width = next;
        *end += character.bytes;
    }
    return width;
}

size_t display_width(const char *shown)
{
    const char *end = NULL;
    return measure(shown, SIZE_MAX, &end);
}

size_t display_cut(struct text *text, const char *shown, size_t width)
{
    const char *end = NULL;
    size_t used = measure(shown, width, &end);
    bool cut = *end != '\0' && width > 0;
    if (cut)
        used = measure(shown, width - 1, &end) + 1;
    text_append_bytes(text, shown, (size_t)(end - shown));
    text_append(text, cut ? "+" : "");
    return used;
}

void display_spaces(struct text *text, size_t count)
{
    text_append_format(text, "%*s", (int)count, "");
}
