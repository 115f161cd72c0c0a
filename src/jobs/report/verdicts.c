#include "jobs/report/verdicts.h"

#include "jobs/output/writer.h"
#include "jobs/report/fields.h"

#include <stdarg.h>

json_t *verdict_add(json_t *facts, const char *kind, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    json_t *entry = object_new();
    object_set_text(entry, "kind", kind);
    object_set_text(entry, "text", text);
    json_array_append_new(json_object_get(facts, "advice"), entry);
    return entry;
}

bool verdict_can_use(const json_t *facts, const char *field)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    return array_count_with(hosts, field) == json_array_size(hosts);
}

bool verdict_has_failed(const json_t *facts)
{
    return member_integer(facts, "exit_code") > 0 || member_integer(facts, "exit_signal") > 0;
}

const char *verdict_host(const json_t *record)
{
    const char *name = member_text(record, "host");
    return name != NULL ? name : "a node";
}
