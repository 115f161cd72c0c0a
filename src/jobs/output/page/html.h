/* Markup, with facts filled into it as text. */
#ifndef JOBS_OUTPUT_PAGE_HTML_H
#define JOBS_OUTPUT_PAGE_HTML_H

#include "common/text.h"

#include <jansson.h>
#include <stdbool.h>

/* For an element's content or a quoted attribute. What could reorder other text becomes %XX. */
void html_text(struct text *page, const char *string);
/* For the content of a script element. */
void html_json(struct text *page, const json_t *data);

/*
 * Writes the markup with each {FIELD} or {FIELD:FORM} replaced, or nothing if a field is absent.
 * A field with no form is a string, or an array of them. The forms are listed in figure_write.
 */
bool html_fill(struct text *page, const json_t *facts, const char *markup);

/* The first that can be filled. The list ends with null. */
bool html_fill_first(struct text *page, const json_t *facts, const char *const *markups);
#define HTML_FILL_FIRST(page, facts, ...)                                                          \
    html_fill_first(page, facts, (const char *const[]){__VA_ARGS__, NULL})

#define SHARE(field) "{" field ":percent}{" field ":bar}"
/* Within a dl element. */
#define ITEM(title, value) "<div><dt>" title "<dd>" value "</div>"

/* A figure that stands out, with lines beneath it. What cannot be filled is left out, and so is an
 * empty card. */
struct card {
    const char *title;
    const char *headlines[4]; /* the first that can be filled */
    const char *details[10];
};

/* Cards go between these two. */
#define CARDS_OPEN "<div class=cards>\n"
#define CARDS_CLOSE "</div>\n"
void html_card(struct text *page, const json_t *facts, const struct card *card);
void html_cards(struct text *page, const json_t *facts, const struct card *cards, size_t count);
/* A line for each figure above 0 that has `column` in the field table. */
void html_extra_figures(struct text *page, const json_t *facts);

struct table_column {
    const char *title;
    const char *markups[4]; /* as a card's headlines */
    bool is_text;
    const char *otherwise; /* tried last, and no reason to show the column */
    bool is_descending;    /* the rows come in this order */
};

/* Columns in which no row has anything are left out. A cell is sorted by its last field. */
void html_table(struct text *page, const json_t *rows, const struct table_column *columns,
                size_t count);

/*
 * After the opening, which must start a ul element, the items, each filled into the markup. Nothing
 * if there is none.
 */
void html_list(struct text *page, const char *opening, const json_t *items, const char *markup);

#endif
