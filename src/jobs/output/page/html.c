#include "jobs/output/page/html.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/field.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Only characters of two and three bytes can be among them. The string is UTF-8. */
static size_t layout_control_length(const uint8_t *at)
{
    if (at[0] < 0xc0 || at[0] >= 0xf0)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : 3;
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (at[i] & 0x3fU);
    return display_is_layout_control(code) ? length : 0;
}

static void append_inert(struct text *page, const char *string, bool in_script)
{
    struct text printable = {0};
    text_append_printable(&printable, string);
    for (const uint8_t *at = (const uint8_t *)text_string(&printable); *at != '\0';) {
        size_t hidden = layout_control_length(at);
        if (hidden > 0) {
            for (; hidden > 0; hidden--)
                text_append_format(page, "%%%02X", *at++);
        } else if (in_script && *at == '<') {
            text_append_format(page, "\\u%04x", *at++);
        } else if (!in_script && strchr("<>&\"'", *at) != NULL) {
            text_append_format(page, "&#%d;", *at++);
        } else {
            text_append_bytes(page, (const char *)at++, 1);
        }
    }
    text_free(&printable);
}

void html_text(struct text *page, const char *string)
{
    append_inert(page, string, false);
}

void html_json(struct text *page, const json_t *data)
{
    char *json = alloc_checked(
        json_dumps(data, JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(14)));
    append_inert(page, json, true);
    free(json);
}

#define NO_BREAK "\u00a0"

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

/* Users copy options into their scripts, and a browser would break them at a hyphen. */
static bool write_with_options(struct text *page, const char *sentences)
{
    for (const char *at = sentences; at != NULL && *at != '\0';) {
        /* LSF's -R has its value after a space. */
        size_t length = strncmp(at, "-R ", 3) == 0 ? 3 : 0;
        length += *at == ' ' ? 1 : strcspn(at + length, " ");
        bool is_option = *at == '-' || memchr(at, '=', length) != NULL;
        length -= is_option && strchr(".,:", at[length - 1]) != NULL;
        char *word = alloc_checked(strndup(at, length));
        text_append(page, is_option ? "<code>" : "");
        html_text(page, word);
        text_append(page, is_option ? "</code>" : "");
        free(word);
        at += length;
    }
    return sentences != NULL;
}

static void write_hours(struct text *page, double hours)
{
    if (hours < 99.95)
        text_append_format(page, "%.*f", hours < 9.995 ? 2 : 1, hours);
    else
        units_append(page, UNIT_COUNT, round(hours), SPACING_PAGE);
}

/* False if the value is absent, or the form has nothing to say about it. */
static bool figure_write(struct text *page, const json_t *value, const char *form)
{
    static const struct {
        const char *name;
        enum unit unit;
        void (*write)(struct text *page, double number); /* in place of the unit's way */
        double least; /* the forms that write nothing are conditions */
    } forms[] = {
        {"id", UNIT_ID},
        {"count", UNIT_COUNT},
        {"bytes", UNIT_BYTES},
        {"seconds", UNIT_SECONDS},
        {"ns", UNIT_NS},
        {"uj", UNIT_MICROJOULES},
        {"watts", UNIT_WATTS},
        {"percent", .write = write_percent},
        {"hours", .write = write_hours},
        {"bar", .write = write_bar},
        {"known", .write = write_nothing},
        {"some", .write = write_nothing, 1},
        {"several", .write = write_nothing, 2},
    };
    if (strcmp(form, "time") == 0)
        return write_time(page, value);
    if (strcmp(form, "advice") == 0)
        return write_with_options(page, json_string_value(value));
    /* {state:=running}, {complete:=false} and {jobs:=0} are conditions too. */
    if (form[0] == '=' && json_is_number(value))
        return json_number_value(value) == strtod(form + 1, NULL);
    if (form[0] == '=' && json_is_boolean(value))
        return strcmp(form + 1, json_is_true(value) ? "true" : "false") == 0;
    if (form[0] == '=')
        return json_is_string(value) && strcmp(form + 1, json_string_value(value)) == 0;
    if (strcmp(form, "unknown") == 0)
        return value == NULL;
    if (strcmp(form, "partial") == 0)
        return json_is_number(value) && json_number_value(value) < 0.995;
    for (size_t i = 0; json_is_number(value) && i < COUNT_OF(forms); i++) {
        if (strcmp(form, forms[i].name) == 0 && json_number_value(value) >= forms[i].least) {
            if (forms[i].write != NULL)
                forms[i].write(page, json_number_value(value));
            else
                units_append(page, forms[i].unit, json_number_value(value), SPACING_PAGE);
            return true;
        }
    }
    return false;
}

static bool fill_text(struct text *page, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        text_append(page, i > 0 ? ", " : "");
        fill_text(page, json_array_get(value, i));
    }
    if (json_is_string(value))
        html_text(page, json_string_value(value));
    return json_string_length(value) > 0 || json_array_size(value) > 0;
}

static bool fill_field(struct text *page, const json_t *facts, const char *at, size_t length)
{
    char *form = alloc_checked(strndup(at, length));
    char *field = strsep(&form, ":");
    const json_t *value = json_object_get(facts, field);
    if (form != NULL && member_is_lower_bound(facts, field) &&
        (strcmp(form, "bytes") == 0 || strcmp(form, "ns") == 0 || strcmp(form, "count") == 0))
        text_append(page, "<span title='a lower bound'>≥</span>" NO_BREAK);
    bool filled = form != NULL ? figure_write(page, value, form) : fill_text(page, value);
    free(field);
    return filled;
}

bool html_fill(struct text *page, const json_t *facts, const char *markup)
{
    size_t before = page->length;
    for (const char *open = NULL; (open = strchr(markup, '{')) != NULL;) {
        size_t length = strcspn(open + 1, "}");
        text_append_bytes(page, markup, (size_t)(open - markup));
        if (!fill_field(page, facts, open + 1, length)) {
            text_truncate(page, before);
            return false;
        }
        markup = open + length + 2;
    }
    text_append(page, markup);
    return true;
}

bool html_fill_first(struct text *page, const json_t *facts, const char *const *markups)
{
    while (*markups != NULL && !html_fill(page, facts, *markups))
        markups++;
    return *markups != NULL;
}

void html_card(struct text *page, const json_t *facts, const struct card *card)
{
    size_t start = page->length;
    text_append_format(page, "<div class=card><h3>%s</h3><div class=headline>", card->title);
    bool has_data = html_fill_first(page, facts, card->headlines);
    text_append(page, has_data ? "</div>" : "<span class=none>no data</span></div>");
    for (size_t i = 0; i < COUNT_OF(card->details) && card->details[i] != NULL; i++) {
        size_t before = page->length;
        text_append(page, "<p>");
        if (html_fill(page, facts, card->details[i]))
            has_data = true;
        else
            text_truncate(page, before);
    }
    text_append(page, "</div>\n");
    if (!has_data)
        text_truncate(page, start);
}

void html_extra_figures(struct text *page, const json_t *facts)
{
    for (enum field figure = FIRST_FIGURE; figure < END_OF_FIGURES; figure++) {
        double value = member_number(facts, fields[figure].name);
        if (!fields[figure].column || !(value > 0))
            continue;
        text_append(page, "<p class=note>");
        text_append_format(page, "%c", fields[figure].title[0]);
        for (const char *letter = fields[figure].title + 1; *letter != '\0'; letter++)
            text_append_format(page, "%c", tolower((uint8_t)*letter));
        text_append(page, " ");
        units_append(page, fields[figure].unit, value, SPACING_PAGE);
        text_append(page, ": ");
        html_text(page, fields[figure].help);
        text_append(page, ".</p>\n");
    }
}

void html_cards(struct text *page, const json_t *facts, const struct card *cards, size_t count)
{
    for (size_t i = 0; i < count; i++)
        html_card(page, facts, &cards[i]);
}

static bool has_cells(const json_t *rows, const struct table_column *column)
{
    struct text trial = {0};
    size_t row = 0;
    while (row < json_array_size(rows) &&
           !html_fill_first(&trial, json_array_get(rows, row), column->markups))
        row++;
    text_free(&trial);
    return row < json_array_size(rows);
}

/* Returns whether the markup could be filled. */
static bool write_cell(struct text *page, const json_t *facts, const char *markup, bool is_text)
{
    size_t before = page->length;
    text_append(page, is_text ? "<td class=text" : "<td");
    const char *last = strrchr(markup, '{');
    if (last != NULL && !is_text && strstr(markup, "class=none") == NULL) {
        char *field = alloc_checked(strndup(last + 1, strcspn(last + 1, ":}")));
        if (!isnan(member_number(facts, field)))
            text_append_format(page, " data-value=%.6g", member_number(facts, field));
        free(field);
    }
    text_append(page, ">");
    bool is_filled = html_fill(page, facts, markup);
    if (!is_filled)
        text_truncate(page, before);
    return is_filled;
}

static void write_column_cell(struct text *page, const json_t *facts,
                              const struct table_column *column)
{
    for (const char *const *markup = column->markups; *markup != NULL; markup++) {
        if (write_cell(page, facts, *markup, column->is_text))
            return;
    }
    if (column->otherwise == NULL || !write_cell(page, facts, column->otherwise, column->is_text))
        write_cell(page, facts, "<span class=none>no data</span>", column->is_text);
}

void html_table(struct text *page, const json_t *rows, const struct table_column *columns,
                size_t count)
{
    bool *shown = alloc_zeroed(count, sizeof *shown);
    text_append(page, "<div class=scroller tabindex=0><table><thead><tr>");
    for (size_t i = 0; i < count; i++) {
        shown[i] = has_cells(rows, &columns[i]);
        if (shown[i])
            text_append_format(page, "<th%s%s>%s", columns[i].is_text ? " class=text" : "",
                               columns[i].is_descending ? " aria-sort=descending" : "",
                               columns[i].title);
    }
    text_append(page, "<tbody>\n");
    for (size_t row = 0; row < json_array_size(rows); row++) {
        text_append(page, "<tr>");
        for (size_t i = 0; i < count; i++) {
            if (shown[i])
                write_column_cell(page, json_array_get(rows, row), &columns[i]);
        }
        text_append(page, "\n");
    }
    text_append(page, "</table></div>\n");
    free(shown);
}

void html_list(struct text *page, const char *opening, const json_t *items, const char *markup)
{
    if (json_array_size(items) == 0)
        return;
    text_append(page, opening);
    for (size_t i = 0; i < json_array_size(items); i++)
        html_fill(page, json_array_get(items, i), markup);
    text_append(page, "</ul>\n");
}
