#include "pmda/history.h"

#include "common/index.h"
#include "pmda/names.h"

#include <stdlib.h>
#include <string.h>

static int compare_bases(const void *left, const void *right)
{
    return strcmp(((const struct past_name *)left)->base, ((const struct past_name *)right)->base);
}

static void forget(struct history *history, struct past_name *past)
{
    TAILQ_REMOVE(&history->oldest_first, past, link);
    index_remove(&history->by_base, past, compare_bases);
    history->count--;
    free(past);
}

void history_init(struct history *history)
{
    *history = (struct history){0};
    TAILQ_INIT(&history->oldest_first);
}

void history_remember(struct history *history, const char *name, int64_t last_used_s)
{
    uint32_t repeat = 0;
    size_t length = name_split_repeat(name, &repeat);
    struct past_name *past = alloc_zeroed(1, sizeof *past + length + 1);
    past->base = memcpy(past + 1, name, length);
    past->repeat = repeat;
    past->last_used_s = last_used_s;

    struct past_name *earlier = index_find(&history->by_base, past, compare_bases);
    if (earlier != NULL) {
        if (earlier->repeat > repeat && earlier->last_used_s + HISTORY_SECONDS > last_used_s)
            past->repeat = earlier->repeat;
        if (earlier->last_used_s > last_used_s)
            past->last_used_s = earlier->last_used_s;
        forget(history, earlier);
    } else if (history->count == MAX_HISTORY) {
        forget(history, TAILQ_FIRST(&history->oldest_first));
    }
    TAILQ_INSERT_TAIL(&history->oldest_first, past, link);
    index_add(&history->by_base, past, compare_bases);
    history->count++;
}

uint32_t history_last_repeat(const struct history *history, const char *base, int64_t now_s)
{
    const struct past_name *past =
        index_find(&history->by_base, &(struct past_name){.base = base}, compare_bases);
    return past != NULL && past->last_used_s + HISTORY_SECONDS > now_s ? past->repeat : 0;
}

void history_forget_old(struct history *history, int64_t now_s)
{
    for (struct past_name *past = TAILQ_FIRST(&history->oldest_first), *next = NULL;
         past != NULL && past->last_used_s + HISTORY_SECONDS <= now_s; past = next) {
        next = TAILQ_NEXT(past, link);
        forget(history, past);
    }
}

void history_free(struct history *history)
{
    tdestroy(history->by_base, free);
    history_init(history);
}
