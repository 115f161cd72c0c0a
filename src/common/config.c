#include "common/config.h"

#include "common/alloc.h"
#include "common/config_keys.h"
#include "common/file.h"
#include "common/scan.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_FILE_BYTES = 1024 * 1024 };

struct loader {
    const char *path;
    const char *unread;
    uint32_t line;
    bool line_needs_handler;
    uint32_t *set_on_line; /* for each key */
    struct config *config;
    struct text *problems;
    size_t problem_count;
};

__attribute__((format(printf, 2, 3))) static void add_problem(struct loader *loader,
                                                              const char *format, ...)
{
    text_append(loader->problems, loader->path);
    if (loader->line > 0)
        text_append_format(loader->problems, ":%u", loader->line);
    text_append(loader->problems, ": ");
    va_list arguments;
    va_start(arguments, format);
    text_append_message(loader->problems, format, arguments);
    va_end(arguments);
    text_append(loader->problems, "\n");
    loader->problem_count++;
}

/* A copy without the white space, or the pair of quotes, around it. */
static char *trimmed(const char *text)
{
    scan_spaces(&text);
    size_t length = strlen(text);
    while (length > 0 && isspace((uint8_t)text[length - 1]))
        length--;
    if (length >= 2 && (text[0] == '"' || text[0] == '\'') && text[length - 1] == text[0])
        return alloc_format("%.*s", (int)length - 2, text + 1);
    return alloc_format("%.*s", (int)length, text);
}

static void set_key(struct loader *loader, const char *section, const char *name, const char *value)
{
    if (strcasecmp(section, "layouts") == 0) {
        const char *error =
            name[0] != '\0' ? config_add_layout(loader->config, name, value) : "has no name";
        if (error != NULL)
            add_problem(loader, "%s: \"%s\" %s", name, value, error);
        return;
    }
    bool known_section = false;
    for (size_t i = 0; i < config_key_count; i++) {
        const struct config_key *key = &config_keys[i];
        if (strcasecmp(section, key->section) != 0)
            continue;
        known_section = true;
        if (strcasecmp(name, key->name) != 0)
            continue;
        if (loader->set_on_line[i] != 0 && !key->adds_up) {
            add_problem(loader, "%s is already set on line %u", name, loader->set_on_line[i]);
            return;
        }
        loader->set_on_line[i] = loader->line;
        const char *error = key->set((char *)loader->config + key->offset, value);
        if (error != NULL && key->never_echo)
            add_problem(loader, "%s %s", name, error);
        else if (error != NULL)
            add_problem(loader, "%s: \"%s\" %s", name, value, error);
        return;
    }
    if (section[0] == '\0')
        add_problem(loader, "%s needs a section line, such as [agent], above it", name);
    else if (known_section)
        add_problem(loader, "unknown key \"%s\" in [%s]", name, section);
    else
        add_problem(loader, "%s is in an unknown section, [%s]", name, section);
}

static int handle_pair(void *context, const char *section, const char *name, const char *value)
{
    struct loader *loader = context;
    loader->line_needs_handler = false;
    char *plain_section = trimmed(section);
    char *plain_value = trimmed(value);
    set_key(loader, plain_section, name, plain_value);
    free(plain_section);
    free(plain_value);
    return 1;
}

/* inih reports only its first syntax error; a line that it passes over in silence is one too. */
static void check_last_line(struct loader *loader)
{
    if (loader->line_needs_handler)
        add_problem(loader, "expected \"key = value\" or \"[section]\"");
    loader->line_needs_handler = false;
}

static size_t length_before_comment(const char *line, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((line[i] == '#' || line[i] == ';') && (i == 0 || isblank((uint8_t)line[i - 1])))
            return i;
    }
    return length;
}

/* Hands inih one line with no indentation, which it would take to continue the line before. */
static char *next_line(char *buffer, int size, void *context)
{
    struct loader *loader = context;
    check_last_line(loader);
    if (*loader->unread == '\0')
        return NULL;
    loader->line++;

    const char *line = loader->unread;
    scan_spaces(&line);
    size_t length = strcspn(line, "\r\n");
    loader->unread = line + length;
    scan_literal(&loader->unread, "\r");
    scan_literal(&loader->unread, "\n");

    length = length_before_comment(line, length);
    if (length + 3 > (size_t)size) {
        add_problem(loader, "the line is longer than %d characters", size - 3);
        length = 0;
    }
    snprintf(buffer, (size_t)size, "%.*s\n", (int)length, line);
    const char *section_end = buffer[0] == '[' ? strchr(buffer, ']') : NULL;
    if (section_end != NULL && section_end[1 + strspn(section_end + 1, " \t")] != '\n')
        add_problem(loader, "what follows the section's name belongs on a line of its own");
    loader->line_needs_handler = length > 0 && section_end == NULL;
    return buffer;
}

/* Text pasted from a web page has these, and no editor shows them. */
static void blank_no_break_spaces(char *text)
{
    for (char *at = text; at != NULL && (at = strstr(at, "\xc2\xa0")) != NULL;)
        memset(at, ' ', 2);
}

size_t config_load(const char *path, bool must_exist, struct config *config, struct text *problems)
{
    config_set_defaults(config);
    struct loader loader = {.path = path,
                            .set_on_line = alloc_zeroed(config_key_count, sizeof(uint32_t)),
                            .config = config,
                            .problems = problems};
    struct text content = {0};

    int status = file_read(path, MAX_FILE_BYTES, &content);
    loader.unread = text_string(&content);
    if (status < 0) {
        if (must_exist || status != -ENOENT)
            add_problem(&loader, "%s", strerror(-status));
    } else if (strlen(loader.unread) != content.length) {
        add_problem(&loader, "the file holds NUL bytes, as UTF-16 does: save it as UTF-8");
    } else {
        blank_no_break_spaces(content.data);
        scan_literal(&loader.unread, "\xef\xbb\xbf");
        ini_parse_stream(next_line, &loader, handle_pair, &loader);
    }
    text_free(&content);
    free(loader.set_on_line);
    return loader.problem_count;
}
