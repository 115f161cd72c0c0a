#include "jobs/output/page/html.h"

#include "common/alloc.h"
#include "jobs/output/display.h"
#include "jobs/output/page/figures.h"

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

static void write_card(struct text *page, const json_t *facts, const struct card *card)
{
    size_t before = page->length;
    text_append_format(page, "<div class=card><h3>%s</h3><div class=headline>", card->title);
    if (!html_fill_first(page, facts, card->headlines)) {
        if (card->is_optional) {
            text_truncate(page, before);
            return;
        }
        text_append(page, "<span class=none>no data</span>");
    }
    text_append(page, "</div>");
    for (size_t i = 0; i < COUNT_OF(card->details) && card->details[i] != NULL; i++) {
        before = page->length;
        text_append(page, "<p>");
        if (!html_fill(page, facts, card->details[i]))
            text_truncate(page, before);
    }
    text_append(page, "</div>\n");
}

void html_cards(struct text *page, const json_t *facts, const struct card *cards, size_t count)
{
    text_append(page, "<div class=cards>\n");
    for (size_t i = 0; i < count; i++)
        write_card(page, facts, &cards[i]);
    text_append(page, "</div>\n");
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

void html_table(struct text *page, const json_t *rows, const struct table_column *columns,
                size_t count)
{
    bool *shown = alloc_zeroed(count, sizeof *shown);
    text_append(page, "<div class=scroller tabindex=0><table><thead><tr>");
    for (size_t i = 0; i < count; i++) {
        shown[i] = has_cells(rows, &columns[i]);
        if (shown[i])
            text_append_format(page, "<th%s>%s", columns[i].is_text ? " class=text" : "",
                               columns[i].title);
    }
    text_append(page, "<tbody>\n");
    for (size_t row = 0; row < json_array_size(rows); row++) {
        text_append(page, "<tr>");
        for (size_t i = 0; i < count; i++) {
            if (!shown[i])
                continue;
            text_append(page, columns[i].is_text ? "<td class=text>" : "<td>");
            const json_t *facts = json_array_get(rows, row);
            if (!html_fill_first(page, facts, columns[i].markups) &&
                !HTML_FILL_FIRST(page, facts, columns[i].otherwise))
                text_append(page, "<span class=none>no data</span>");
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
