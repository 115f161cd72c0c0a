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

void object_set_text(json_t *record, const char *field, const char *value)
{
    if (value == NULL)
        return;
    struct text printable = {0};
    text_append_printable(&printable, value);
    json_object_set_new(record, field, json_string(text_string(&printable)));
    text_free(&printable);
}

void object_set_integer(json_t *record, const char *field, int64_t value)
{
    if (value >= 0)
        json_object_set_new(record, field, json_integer(value));
}

void object_set_real(json_t *record, const char *field, double value)
{
    if (!isfinite(value))
        return;
    char *rounded = alloc_format("%.3f", value);
    json_object_set_new(record, field, json_real(strtod(rounded, NULL)));
    free(rounded);
}

void object_set_time(json_t *record, const char *field, int64_t time_ns)
{
    time_t seconds = time_ns / SECOND;
    struct tm parts;
    if (time_ns < 0 || gmtime_r(&seconds, &parts) == NULL)
        return;
    char whole[32];
    strftime(whole, sizeof whole, "%Y-%m-%dT%H:%M:%S", &parts);
    json_object_set_new(record, field,
                        json_sprintf("%s.%03dZ", whole, (int)(time_ns % SECOND / MILLISECOND)));
}

double member_number(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return json_is_number(value) && json_number_value(value) >= 0 ? json_number_value(value) : NAN;
}

int64_t member_integer(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return json_is_integer(value) && json_integer_value(value) >= 0 ? json_integer_value(value)
                                                                    : -1;
}

const char *member_text(const json_t *record, const char *field)
{
    return json_string_value(json_object_get(record, field));
}

bool member_is(const json_t *record, const char *field, const char *text)
{
    const char *value = member_text(record, field);
    return value != NULL && text != NULL && strcmp(value, text) == 0;
}

bool member_is_true(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return json_is_true(value);
}

bool member_is_false(const json_t *record, const char *field)
{
    const json_t *value = json_object_get(record, field);
    return json_is_false(value);
}

int member_compare(const json_t *left, const json_t *right, const char *field)
{
    const char *one = member_text(left, field);
    const char *other = member_text(right, field);
    return strverscmp(one != NULL ? one : "", other != NULL ? other : "");
}

void member_copy(json_t *to, const json_t *from, const char *field)
{
    json_t *value = json_object_get(from, field);
    if (value != NULL)
        json_object_set(to, field, value);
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

struct order {
    int (*compare)(const json_t *left, const json_t *right);
};

static int compare_items(const void *left, const void *right, void *order)
{
    return ((struct order *)order)->compare(*(json_t *const *)left, *(json_t *const *)right);
}

void array_sort(json_t *records, int (*compare)(const json_t *left, const json_t *right))
{
    size_t count = json_array_size(records);
    void **items = alloc_zeroed(count + 1, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = json_incref(json_array_get(records, i));
    qsort_r(items, count, sizeof *items, compare_items, &(struct order){compare});
    for (size_t i = 0; i < count; i++)
        json_array_set_new(records, i, items[i]);
    free(items);
}

json_t *array_like(const json_t *records, size_t first,
                   int (*compare)(const json_t *left, const json_t *right))
{
    json_t *like = array_new();
    const json_t *model = json_array_get(records, first);
    for (size_t i = first;
         i < json_array_size(records) && compare(model, json_array_get(records, i)) == 0; i++)
        json_array_append(like, json_array_get(records, i));
    return like;
}

size_t array_count_with(const json_t *records, const char *field)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(records); i++)
        count += member_number(json_array_get(records, i), field) >= 0;
    return count;
}

static json_t *extreme(const json_t *records, const char *field, double sign)
{
    json_t *found = NULL;
    double best = -INFINITY;
    for (size_t i = 0; i < json_array_size(records); i++) {
        double value = sign * member_number(json_array_get(records, i), field);
        if (value > best) {
            best = value;
            found = json_array_get(records, i);
        }
    }
    return found;
}

json_t *array_highest(const json_t *records, const char *field)
{
    return extreme(records, field, 1);
}

json_t *array_lowest(const json_t *records, const char *field)
{
    return extreme(records, field, -1);
}
