#include "pmda/names.h"

#include "common/scan.h"

#include <inttypes.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@:=~"

static void append_byte(struct text *name, char byte)
{
    if (byte != '\0' && strchr(PLAIN, byte) != NULL)
        text_append_bytes(name, &byte, 1);
    else
        text_append_format(name, "%%%02X", (uint8_t)byte);
}

static void shorten(struct text *name, const char *original)
{
    if (name->length <= MAX_BASE_NAME)
        return;
    text_truncate(name, MAX_BASE_NAME - strlen("~0123456789abcdef"));
    text_append_format(name, "~%016" PRIx64, text_hash(original));
}

void name_append_id(struct text *name, const char *id)
{
    /* An id of nothing but closing brackets would otherwise have no name. */
    bool keeps_brackets = id[strspn(id, "]")] == '\0';
    for (const char *at = id; *at != '\0'; at++) {
        if (*at == '[' || *at == '+')
            text_append(name, "_");
        else if (*at != ']' || keeps_brackets)
            append_byte(name, *at);
    }
    shorten(name, id);
}

void name_append_path(struct text *name, const char *path)
{
    for (const char *at = path; *at != '\0';) {
        char byte = '\0';
        if (scan_literal(&at, "/"))
            text_append(name, "/");
        else if (scan_systemd_escape(&at, &byte))
            append_byte(name, byte);
        else
            append_byte(name, *at++);
    }
    shorten(name, path);
}

size_t name_split_repeat(const char *name, uint32_t *repeat)
{
    const char *mark = strrchr(name, '#');
    const char *number = mark != NULL ? mark + 1 : "";
    if (scan_number32(&number, repeat) && *number == '\0')
        return (size_t)(mark - name);
    *repeat = 1;
    return strlen(name);
}

bool name_is_valid(const char *name)
{
    size_t length = strspn(name, PLAIN "/%#");
    return length > 0 && length <= MAX_NAME && name[length] == '\0' && name[0] != '#';
}
