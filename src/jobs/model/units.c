#include "jobs/model/units.h"

#include "common/alloc.h"
#include "common/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const spaces[] = {
    [SPACING_PROSE] = " ", [SPACING_PAGE] = "\u00a0", [SPACING_TABLE] = ""};

static void append_whole(struct text *text, double number, enum spacing spacing)
{
    char *digits = alloc_format("%.0f", number);
    for (size_t left = strlen(digits), i = 0; left > 0; left--, i++) {
        text_append(text, i > 0 && left % 3 == 0 && spacing != SPACING_TABLE ? "," : "");
        text_append_bytes(text, &digits[i], 1);
    }
    free(digits);
}

static void append_amount(struct text *text, double number, const char *unit, enum spacing spacing)
{
    if (number >= 99.95)
        append_whole(text, number, spacing);
    else
        text_append_format(text, "%.3g", number >= 0.0005 ? number : 0);
    text_append_format(text, "%s%s", spaces[spacing], unit);
}

static void append_bytes(struct text *text, double bytes, enum spacing spacing)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    append_amount(text, bytes, units[unit], spacing);
}

static void append_seconds(struct text *text, double seconds, enum spacing spacing)
{
    if (seconds < 59.5) {
        bool in_ms = seconds > 0 && seconds < 0.9995;
        append_amount(text, in_ms ? seconds * 1000 : seconds, in_ms ? "ms" : "s", spacing);
        return;
    }
    bool in_hours = seconds >= 3599.5;
    double smaller = round(in_hours ? seconds / 60 : seconds);
    append_amount(text, floor(smaller / 60), in_hours ? "h" : "min", spacing);
    if (fmod(smaller, 60) > 0) {
        text_append(text, spaces[spacing]);
        append_amount(text, fmod(smaller, 60), in_hours ? "min" : "s", spacing);
    }
}

static void append_energy(struct text *text, double energy_uj, enum spacing spacing)
{
    double kwh = energy_uj / MICROJOULES_PER_KWH;
    if (kwh < 0.001)
        append_amount(text, energy_uj / 1e6, "J", spacing);
    else if (kwh < 0.9995)
        append_amount(text, kwh * 1000, "Wh", spacing);
    else if (kwh < 9999.5)
        append_amount(text, kwh, "kWh", spacing);
    else
        append_amount(text, kwh / 1000, "MWh", spacing);
}

void units_append(struct text *text, enum unit unit, double value, enum spacing spacing)
{
    if (!isfinite(value) || value < 0) {
        text_append(text, "-");
        return;
    }
    switch (unit) {
    case UNIT_BYTES:
        append_bytes(text, value, spacing);
        break;
    case UNIT_MICROJOULES:
        append_energy(text, value, spacing);
        break;
    case UNIT_WATTS:
        append_amount(text, value < 999.5 ? value : value / 1000, value < 999.5 ? "W" : "kW",
                      spacing);
        break;
    case UNIT_SECONDS:
        append_seconds(text, value, spacing);
        break;
    case UNIT_NS:
        /* These are sums over CPUs or GPUs, which sites count in hours. */
        if (value >= HOUR)
            append_amount(text, value / HOUR, "h", spacing);
        else
            append_seconds(text, value / SECOND, spacing);
        break;
    default:
        append_whole(text, value, unit == UNIT_ID ? SPACING_TABLE : spacing);
    }
}
