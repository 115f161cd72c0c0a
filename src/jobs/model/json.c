#include "jobs/model/json.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/text.h"

#include <math.h>
#include <string.h>

json_t *object_new(void)
{
    return alloc_checked(json_object());
}

void object_set_text(json_t *object, const char *name, const char *value)
{
    if (value == NULL)
        return;
    struct text printable = {0};
    text_append_printable(&printable, value);
    json_object_set_new(object, name, json_string(text_string(&printable)));
    text_free(&printable);
}

void object_set_integer(json_t *object, const char *name, int64_t value)
{
    if (value >= 0)
        json_object_set_new(object, name, json_integer(value));
}

void object_set_real(json_t *object, const char *name, double value)
{
    if (!isfinite(value))
        return;
    char *rounded = alloc_format("%.3f", value);
    json_object_set_new(object, name, json_real(strtod(rounded, NULL)));
    free(rounded);
}

void format_utc_time(char text[32], int64_t time_ns)
{
    struct tm parts;
    size_t length =
        strftime(text, 24, "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){time_ns / SECOND}, &parts));
    snprintf(text + length, 32 - length, ".%03dZ", (int)(time_ns % SECOND / MILLISECOND));
}

void object_set_time(json_t *object, const char *name, int64_t time_ns)
{
    if (time_ns < 0)
        return;
    char text[32];
    format_utc_time(text, time_ns);
    json_object_set_new(object, name, json_string(text));
}

void object_print(const json_t *object, FILE *stream)
{
    /* Fewer digits than a double has, so that 0.1 is written as 0.1. */
    json_dumpf(object, stream, JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
}

double member_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) && json_number_value(value) >= 0 ? json_number_value(value) : NAN;
}

int64_t member_integer(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_integer(value) && json_integer_value(value) >= 0 ? json_integer_value(value)
                                                                    : -1;
}

const char *member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

bool member_is(const json_t *object, const char *name, const char *text)
{
    const char *value = member_text(object, name);
    return value != NULL && text != NULL && strcmp(value, text) == 0;
}

bool member_is_true(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_true(value);
}

bool member_is_false(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_false(value);
}

bool member_is_lower_bound(const json_t *object, const char *name)
{
    const json_t *names = json_object_get(object, "lower_bounds");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *own = json_string_value(json_array_get(names, i));
        if (own != NULL && strcmp(own, name) == 0)
            return true;
    }
    return false;
}

json_t *array_new(void)
{
    return alloc_checked(json_array());
}

void array_add_text(json_t *strings, const char *format, ...)
{
    struct text printable = {0};
    va_list arguments;
    va_start(arguments, format);
    text_append_message(&printable, format, arguments);
    va_end(arguments);
    json_array_append_new(strings, json_string(text_string(&printable)));
    text_free(&printable);
}

size_t array_count_with(const json_t *objects, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(objects); i++)
        count += member_number(json_array_get(objects, i), name) >= 0;
    return count;
}

static json_t *extreme(const json_t *objects, const char *name, double sign)
{
    json_t *found = NULL;
    double best = -INFINITY;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        double value = sign * member_number(json_array_get(objects, i), name);
        if (value > best) {
            best = value;
            found = json_array_get(objects, i);
        }
    }
    return found;
}

json_t *array_highest(const json_t *objects, const char *name)
{
    return extreme(objects, name, 1);
}

json_t *array_lowest(const json_t *objects, const char *name)
{
    return extreme(objects, name, -1);
}

bool object_is_running(const json_t *object)
{
    return member_is(object, "state", "running") || member_is(object, "state", "suspended");
}

json_t *array_of_programs(const struct programs *programs)
{
    json_t *array = array_new();
    for (size_t i = 0; i < programs->count && i < MAX_PROGRAMS_SHOWN; i++) {
        json_t *entry = object_new();
        object_set_text(entry, "name", programs->items[i].name);
        object_set_integer(entry, "cpu_ns", (int64_t)programs->items[i].cpu_ns);
        if (program_is_estimate(&programs->items[i]))
            json_object_set_new(entry, "estimate", json_true());
        json_array_append_new(array, entry);
    }
    return array;
}

void object_set_programs(json_t *object, const char *name, const struct programs *programs)
{
    if (programs->count > 0)
        json_object_set_new(object, name, array_of_programs(programs));
}

bool array_read_programs(const json_t *array, struct text *list)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *entry = json_array_get(array, i);
        const char *name = member_text(entry, "name");
        /* Tools such as jq rewrite large integers as reals. */
        double cpu_ns = member_number(entry, "cpu_ns");
        if (name == NULL || !(cpu_ns >= 0 && cpu_ns < 0x1p63))
            return false;
        struct program program = {.cpu_ns = json_is_integer(json_object_get(entry, "cpu_ns"))
                                                ? (uint64_t)member_integer(entry, "cpu_ns")
                                                : (uint64_t)cpu_ns};
        program.estimated_ns = member_is_true(entry, "estimate") ? program.cpu_ns : 0;
        snprintf(program.name, sizeof program.name, "%s", name);
        text_append(list, i > 0 ? "," : "");
        program_append(list, &program);
    }
    return json_is_array(array);
}
