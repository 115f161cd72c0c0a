#include "common/text.h"

#include "common/alloc.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *text_string(const struct text *text)
{
    return text->data != NULL ? text->data : "";
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_append_bytes(struct text *text, const char *bytes, size_t length)
{
    text->data = alloc_room(text->data, &text->capacity, text->length + length + 1, 1);
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_append_number(struct text *text, uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    text_append_bytes(text, digits + first, sizeof digits - first);
}

void text_append_format(struct text *text, const char *format, ...)
{
    char small[64];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < sizeof small) {
        text_append(text, small);
        return;
    }

    char *piece = NULL;
    va_start(arguments, format);
    length = vasprintf(&piece, format, arguments);
    va_end(arguments);
    text_append(text, alloc_checked(length < 0 ? NULL : piece));
    free(piece);
}

/* The length of the well-formed UTF-8 character here, or 0 for a control or a stray byte. */
static size_t printable_length(const uint8_t *bytes)
{
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f ? 1 : 0;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;

    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    size_t length = 2 + (bytes[0] >= 0xe0 ? 1U : 0U) + (bytes[0] >= 0xf0 ? 1U : 0U);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    return length;
}

static void append_escaped(struct text *text, const char *string, const char *backslashed)
{
    while (*string != '\0') {
        size_t length = printable_length((const uint8_t *)string);
        if (length == 0) {
            text_append_format(text, "%%%02X", (uint8_t)*string++);
            continue;
        }
        if (strchr(backslashed, *string) != NULL)
            text_append(text, "\\");
        text_append_bytes(text, string, length);
        string += length;
    }
}

void text_append_printable(struct text *text, const char *string)
{
    append_escaped(text, string, "");
}

void text_append_message(struct text *text, const char *format, va_list arguments)
{
    char message[PATH_MAX];
    vsnprintf(message, sizeof message, format, arguments);
    text_append_printable(text, message);
}

void text_append_json(struct text *text, const char *string)
{
    text_append(text, "\"");
    append_escaped(text, string, "\"\\");
    text_append(text, "\"");
}

uint64_t text_hash(const char *string)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *string != '\0'; string++)
        hash = (hash ^ (uint8_t)*string) * UINT64_C(0x100000001b3);
    return hash;
}

void name_list_add(struct name_list *list, const char *name, size_t length)
{
    list->names = alloc_resized(list->names, list->count + 1, sizeof *list->names);
    list->names[list->count++] = alloc_checked(strndup(name, length));
}

void name_list_free(struct name_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct name_list){0};
}

bool text_list_has(const char *list, const char *word)
{
    while (*list != '\0') {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += list[length] != '\0' ? length + 1 : length;
    }
    return false;
}

void text_list_add(struct text *list, const char *word)
{
    text_append_format(list, "%s%s", list->length > 0 ? "," : "", word);
}
