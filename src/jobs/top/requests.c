#include "jobs/top/requests.h"

#include "common/alloc.h"
#include "common/scan.h"

#include <stdlib.h>

#define SEPARATORS ", \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"

static bool scan_instance(const char **at, struct request *request)
{
    const char *ends = ",]";
    if (scan_literal(at, "\""))
        ends = "\"";
    else if (scan_literal(at, "'"))
        ends = "'";
    bool quoted = ends[1] == '\0';
    size_t length = strcspn(*at, ends);
    const char *name = *at;
    *at += length;
    while (!quoted && length > 0 && name[length - 1] == ' ')
        length--;
    request->instances =
        alloc_resized(request->instances, request->instance_count + 1, sizeof(char *));
    request->instances[request->instance_count++] = alloc_format("%.*s", (int)length, name);
    return length > 0 && (!quoted || scan_literal(at, ends));
}

static bool scan_instances(const char **at, struct request *request)
{
    do {
        scan_spaces(at);
        if (!scan_instance(at, request))
            return false;
        scan_spaces(at);
    } while (scan_literal(at, ","));
    return scan_literal(at, "]");
}

const char *requests_add(struct requests *requests, const char *list)
{
    const char *at = list + strspn(list, SEPARATORS);
    if (*at == '\0')
        return "names no metric";
    while (*at != '\0') {
        size_t length = strspn(at, NAME_CHARACTERS);
        requests->items =
            alloc_resized(requests->items, requests->count + 1, sizeof(struct request));
        struct request *request = &requests->items[requests->count++];
        *request = (struct request){.name = alloc_format("%.*s", (int)length, at)};
        at += length;
        if (length > 0 && scan_literal(&at, "[") && !scan_instances(&at, request))
            return "has instances that are not written as in disk.dev.read[sda,sdb]";
        if (length == 0 || (*at != '\0' && strchr(SEPARATORS, *at) == NULL))
            return "is not a list of metrics or subtrees, such as kernel.all.intr,disk.dev";
        at += strspn(at, SEPARATORS);
    }
    return NULL;
}

void requests_free(struct requests *requests)
{
    for (struct request *request = requests->items; requests->count > 0;
         requests->count--, request++) {
        for (size_t i = 0; i < request->instance_count; i++)
            free(request->instances[i]);
        free(request->instances);
        free(request->name);
    }
    free(requests->items);
    requests->items = NULL;
}

static bool starts_with_word(const char *text, const char *word, char separator)
{
    return scan_literal(&text, word) && (*text == '\0' || *text == separator);
}

bool request_covers(const struct request *request, const char *metric, const char *instance)
{
    if (!starts_with_word(metric, request->name, '.'))
        return false;
    for (size_t i = 0; instance != NULL && i < request->instance_count; i++) {
        if (starts_with_word(instance, request->instances[i], ' '))
            return true;
    }
    return request->instance_count == 0;
}
