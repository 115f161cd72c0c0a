/* The names that were listed lately, so that no archive holds one name for two instances. */
#ifndef PMDA_HISTORY_H
#define PMDA_HISTORY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum { HISTORY_SECONDS = 48 * 3600, MAX_HISTORY = 32768 };

struct past_name {
    TAILQ_ENTRY(past_name) link;
    const char *base; /* without its "#2" */
    int64_t last_used_s;
    uint32_t repeat; /* the highest one used */
};

struct history {
    void *by_base;
    TAILQ_HEAD(, past_name) oldest_first;
    size_t count;
};

void history_init(struct history *history);
void history_remember(struct history *history, const char *name, int64_t last_used_s);

/* 0 if the name is free. */
uint32_t history_last_repeat(const struct history *history, const char *base, int64_t now_s);
void history_forget_old(struct history *history, int64_t now_s);
void history_free(struct history *history);

#endif
