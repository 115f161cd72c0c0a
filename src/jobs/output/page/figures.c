#include "jobs/output/page/figures.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK "\u00a0"

static void write_id(struct text *page, double number)
{
    text_append_format(page, "%.0f", number);
}

static void write_whole(struct text *page, double number)
{
    char *digits = alloc_format("%.0f", number);
    for (size_t left = strlen(digits), i = 0; left > 0; left--, i++) {
        text_append(page, i > 0 && left % 3 == 0 ? "," : "");
        text_append_bytes(page, &digits[i], 1);
    }
    free(digits);
}

/* To three significant digits, or all the whole ones. */
static void write_amount(struct text *page, double number, const char *unit)
{
    if (number >= 99.95)
        write_whole(page, number);
    else
        text_append_format(page, "%.3g", number);
    text_append_format(page, NO_BREAK "%s", unit);
}

static void write_bytes(struct text *page, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    write_amount(page, bytes, units[unit]);
}

static void write_percent(struct text *page, double share)
{
    if (share > 0 && share < 0.0005)
        text_append(page, "&lt;0.1%");
    else
        text_append_format(page, "%.*f%%", share > 0 && share < 0.0995 ? 1 : 0, share * 100);
}

static void write_bar(struct text *page, double share)
{
    text_append_format(page, "<span class=bar><i style=width:%.1f%%></i></span>",
                       fmin(share, 1) * 100);
}

static void write_pair(struct text *page, double larger, const char *unit, double smaller,
                       const char *smaller_unit)
{
    text_append_format(page, "%.0f" NO_BREAK "%s", larger, unit);
    if (smaller > 0)
        text_append_format(page, NO_BREAK "%.0f" NO_BREAK "%s", smaller, smaller_unit);
}

static void write_seconds(struct text *page, double seconds)
{
    double minutes = round(seconds / 60);
    if (seconds > 0 && seconds < 0.9995)
        write_amount(page, seconds * 1000, "ms");
    else if (seconds < 59.5)
        write_amount(page, seconds, "s");
    else if (seconds < 3599.5)
        write_pair(page, floor(round(seconds) / 60), "min", fmod(round(seconds), 60), "s");
    else
        write_pair(page, floor(minutes / 60), "h", fmod(minutes, 60), "min");
}

static void write_nanoseconds(struct text *page, double length_ns)
{
    if (length_ns < HOUR)
        write_seconds(page, length_ns / SECOND);
    else
        write_amount(page, length_ns / HOUR, "h");
}

static void write_microjoules(struct text *page, double energy_uj)
{
    double watt_hours = energy_uj / 3.6e9;
    if (watt_hours < 1)
        write_amount(page, energy_uj / 1e6, "J");
    else if (watt_hours < 999.5)
        write_amount(page, watt_hours, "Wh");
    else if (watt_hours < 9999500)
        write_amount(page, watt_hours / 1000, "kWh");
    else
        write_amount(page, watt_hours / 1e6, "MWh");
}

static void write_watts(struct text *page, double watts)
{
    write_amount(page, watts < 999.5 ? watts : watts / 1000, watts < 999.5 ? "W" : "kW");
}

static void write_nothing(struct text *page, double number)
{
    (void)page;
    (void)number;
}

static bool write_time(struct text *page, const json_t *value)
{
    int64_t time_ns = json_is_string(value)
                          ? ledger_parse_time(json_string_value(value), json_string_length(value))
                          : -1;
    struct tm parts;
    char shown[64];
    if (time_ns < 0 || localtime_r(&(time_t){time_ns / SECOND}, &parts) == NULL ||
        strftime(shown, sizeof shown, "%F" NO_BREAK "%T" NO_BREAK "%Z", &parts) == 0)
        return false;
    text_append(page, shown);
    return true;
}

bool figure_write(struct text *page, const json_t *value, const char *form)
{
    static const struct {
        const char *name;
        void (*write)(struct text *page, double number);
        double least; /* the forms that write nothing are conditions */
    } forms[] = {
        {"id", write_id},           {"count", write_whole},     {"bytes", write_bytes},
        {"percent", write_percent}, {"bar", write_bar},         {"seconds", write_seconds},
        {"ns", write_nanoseconds},  {"uj", write_microjoules},  {"watts", write_watts},
        {"known", write_nothing},   {"some", write_nothing, 1}, {"several", write_nothing, 2},
    };
    if (strcmp(form, "time") == 0)
        return write_time(page, value);
    /* {state:=running}, {complete:=false} and {jobs:=0} are conditions too. */
    if (form[0] == '=' && json_is_number(value))
        return json_number_value(value) == strtod(form + 1, NULL);
    if (form[0] == '=' && json_is_boolean(value))
        return strcmp(form + 1, json_is_true(value) ? "true" : "false") == 0;
    if (form[0] == '=')
        return json_is_string(value) && strcmp(form + 1, json_string_value(value)) == 0;
    if (strcmp(form, "partial") == 0)
        return json_is_number(value) && json_number_value(value) < 0.995;
    for (size_t i = 0; json_is_number(value) && i < COUNT_OF(forms); i++) {
        if (strcmp(form, forms[i].name) == 0 && json_number_value(value) >= forms[i].least) {
            forms[i].write(page, json_number_value(value));
            return true;
        }
    }
    return false;
}
