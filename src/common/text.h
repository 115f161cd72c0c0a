/* A growing string, and the ways of writing untrusted text into one. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is the empty text. */
struct text {
    char *data;
    size_t length;
    size_t capacity;
};

const char *text_string(const struct text *text);
void text_truncate(struct text *text, size_t length);
void text_free(struct text *text);

void text_append_bytes(struct text *text, const char *bytes, size_t length);
void text_append(struct text *text, const char *string);
void text_append_number(struct text *text, uint64_t number);
void text_append_format(struct text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Control characters and bytes that are not UTF-8 become %XX. */
void text_append_printable(struct text *text, const char *string);
/* The printable form of a formatted message, of which at most PATH_MAX bytes are taken. */
void text_append_message(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* A JSON string, quotes included, of the printable form. */
void text_append_json(struct text *text, const char *string);

/* All zeros is the empty list. */
struct name_list {
    char **names;
    size_t count;
};

void name_list_add(struct name_list *list, const char *name, size_t length);
void name_list_free(struct name_list *list);

/* FNV-1a. Stored in the id journal, so it must never change. */
uint64_t text_hash(const char *string);

/* Whether the list, separated by commas or white space, has the word. */
bool text_list_has(const char *list, const char *word);
/* Appends the word, after a comma unless the list is empty. */
void text_list_add(struct text *list, const char *word);

#endif
