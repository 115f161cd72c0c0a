#include "jobs/usage/wasters.h"

#include "common/alloc.h"

static void free_waster(struct waster *waster)
{
    for (size_t text = 0; text < TEXT_COUNT; text++)
        free(waster->texts[text]);
}

static void describe(struct waster *waster, struct job job)
{
    struct hash_table hosts = {0};
    waster->start_ns = job.runs[0]->numbers[NUMBER_START];
    for (size_t i = 0; i < job.count; i++) {
        const char *const *texts = job.runs[i]->texts;
        hash_intern(&hosts, texts[TEXT_HOST]);
        for (size_t text = 0; text < TEXT_COUNT; text++) {
            if (waster->texts[text] == NULL && texts[text] != NULL)
                waster->texts[text] = alloc_string(texts[text]);
        }
    }
    waster->host_count = hosts.count;
    hash_free_with_items(&hosts);
}

void wasters_offer(struct wasters *wasters, struct job job, const struct totals *totals)
{
    amount wasted_ns = totals_wasted_ns(totals);
    size_t place = wasters->count;
    while (place > 0 && totals_wasted_ns(&wasters->items[place - 1].totals) < wasted_ns)
        place--;
    if (wasted_ns == 0 || place == MAX_WASTERS)
        return;
    if (wasters->count == MAX_WASTERS)
        free_waster(&wasters->items[--wasters->count]);
    struct waster *waster = &wasters->items[place];
    memmove(waster + 1, waster, (wasters->count++ - place) * sizeof *waster);
    *waster = (struct waster){*totals};
    describe(waster, job);
}

void wasters_free(struct wasters *wasters)
{
    for (size_t i = 0; i < wasters->count; i++)
        free_waster(&wasters->items[i]);
}
