#include "jobs/doctor/findings.h"

#include "common/alloc.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"
#include "jobs/output/terminal.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum { SEVERITY_WIDTH = 8, CHECK_WIDTH = 12, INDENT = SEVERITY_WIDTH + CHECK_WIDTH };

static const char *const severity_names[] = {
    [SEVERITY_OK] = "ok", [SEVERITY_ADVICE] = "advice", [SEVERITY_PROBLEM] = "problem"};

__attribute__((format(printf, 1, 0))) static char *formatted(const char *format, va_list arguments)
{
    char *string = NULL;
    return alloc_checked(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

void findings_add(struct findings *findings, const char *check, enum severity severity,
                  const char *format, ...)
{
    findings->items = alloc_room(findings->items, &findings->capacity, findings->count + 1,
                                 sizeof *findings->items);
    va_list arguments;
    va_start(arguments, format);
    findings->items[findings->count++] =
        (struct finding){check, severity, .found = formatted(format, arguments)};
    va_end(arguments);
}

void findings_remedy(struct findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    findings->items[findings->count - 1].remedy = formatted(format, arguments);
    va_end(arguments);
}

size_t findings_count(const struct findings *findings, enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].severity == severity ? 1 : 0;
    return count;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].found);
        free(findings->items[i].remedy);
    }
    free(findings->items);
}

/* Continues a line that has reached the indent. Only a terminal needs it broken. */
static void print_wrapped(const char *sentence)
{
    size_t width = isatty(STDOUT_FILENO) == 1 ? terminal_size().columns : SIZE_MAX;
    struct text shown = {0};
    display_text(&shown, sentence);
    size_t column = INDENT;
    for (char *rest = shown.data; rest != NULL;) {
        const char *word = strsep(&rest, " ");
        if (column > INDENT && column + 1 + display_width(word) > width) {
            printf("\n%*s", INDENT, "");
            column = INDENT;
        } else if (column > INDENT) {
            putchar(' ');
            column++;
        }
        fputs(word, stdout);
        column += display_width(word);
    }
    putchar('\n');
    text_free(&shown);
}

void findings_print_text(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        bool stressed = finding->severity == SEVERITY_PROBLEM && terminal_is_capable();
        printf("%s%-*s%-*s%s", stressed ? STYLE_BOLD : "", SEVERITY_WIDTH,
               severity_names[finding->severity], CHECK_WIDTH, finding->check,
               stressed ? STYLE_PLAIN : "");
        print_wrapped(finding->found);
        if (finding->remedy != NULL) {
            printf("%*s", INDENT, "-> ");
            print_wrapped(finding->remedy);
        }
    }
    size_t problems = findings_count(findings, SEVERITY_PROBLEM);
    if (problems == 0)
        puts("\nNo problems found.");
    else
        printf("\n%zu problem%s found.\n", problems, problems == 1 ? "" : "s");
}

void findings_print_json(const struct findings *findings, const char *host)
{
    json_t *list = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_t *record = object_new();
        object_set_text(record, "check", finding->check);
        object_set_text(record, "verdict", severity_names[finding->severity]);
        object_set_text(record, "found", finding->found);
        object_set_text(record, "remedy", finding->remedy);
        json_array_append_new(list, record);
    }
    json_t *report = object_new();
    object_set_text(report, "host", host);
    object_set_integer(report, "problems", (int64_t)findings_count(findings, SEVERITY_PROBLEM));
    json_object_set_new(report, "findings", list);
    object_print(report, stdout);
    json_decref(report);
}
