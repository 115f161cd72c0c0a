#include "jobs/ledger/warnings.h"

#include "common/alloc.h"
#include "jobs/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OF_A_KIND = 1000 };

const char *warning_kind_name(enum warning_kind kind)
{
    static const char *const names[WARNING_KIND_COUNT] = {
        [WARNING_UNREADABLE] = "unreadable",
        [WARNING_DAMAGED] = "damaged",
        [WARNING_UNDELIVERED] = "undelivered",
        [WARNING_STOPPED] = "stopped",
        [WARNING_GAP] = "gap",
        [WARNING_DROPPED] = "dropped",
        [WARNING_RUNNING] = "running",
        [WARNING_UNCONFIRMED] = "unconfirmed",
        [WARNING_UNIMPORTED] = "unimported",
        [WARNING_PRIVATE] = "private",
        [WARNING_INCOMPLETE] = "incomplete",
        [WARNING_UNMEASURED] = "unmeasured",
        [WARNING_MISSING_NODES] = "missing_nodes",
        [WARNING_WHOLE_NODE] = "whole_node",
        [WARNING_BILLED_BY_NODES] = "billed_by_nodes",
        [WARNING_ACCOUNT] = "account",
        [WARNING_ESTIMATE] = "estimate",
    };
    return names[kind];
}

static void keep(struct warnings *warnings, struct warning warning)
{
    warnings->items =
        alloc_room(warnings->items, &warnings->capacity, warnings->count + 1, sizeof warning);
    warnings->items[warnings->count++] = warning;
}

void warnings_add(struct warnings *warnings, enum warning_kind kind, const char *format, ...)
{
    if (warnings->counts[kind]++ >= MAX_OF_A_KIND)
        return;
    char text[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    keep(warnings, (struct warning){kind, alloc_string(text)});
}

void warnings_add_all(struct warnings *warnings, const struct warnings *more)
{
    for (size_t i = 0; i < more->count; i++)
        warnings_add(warnings, more->items[i].kind, "%s", more->items[i].text);
    for (size_t kind = 0; kind < WARNING_KIND_COUNT; kind++) {
        if (more->counts[kind] > MAX_OF_A_KIND)
            warnings->counts[kind] += more->counts[kind] - MAX_OF_A_KIND;
    }
}

static int compare(const void *left, const void *right)
{
    const struct warning *one = left;
    const struct warning *other = right;
    return one->kind != other->kind ? (int)one->kind - (int)other->kind
                                    : strverscmp(one->text, other->text);
}

void warnings_finish(struct warnings *warnings)
{
    if (warnings->count > 0)
        qsort(warnings->items, warnings->count, sizeof *warnings->items, compare);
    for (enum warning_kind kind = 0; kind < WARNING_KIND_COUNT; kind++) {
        if (warnings->counts[kind] > MAX_OF_A_KIND) {
            char *text =
                alloc_format("%zu more warnings of the kind \"%s\" are not shown",
                             warnings->counts[kind] - MAX_OF_A_KIND, warning_kind_name(kind));
            keep(warnings, (struct warning){kind, text});
        }
    }
}

void warnings_free(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->items[i].text);
    free(warnings->items);
    *warnings = (struct warnings){0};
}

bool warnings_print(struct warnings *warnings)
{
    warnings_finish(warnings);
    for (size_t i = 0; i < warnings->count; i++)
        message_print("%s", warnings->items[i].text);
    bool has_read_all = warnings->counts[WARNING_UNREADABLE] == 0;
    warnings_free(warnings);
    return has_read_all;
}
