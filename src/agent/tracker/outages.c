#include "agent/tracker/outages.h"

#include "common/scan.h"

#include <sys/param.h>

void outages_add(struct outages *outages)
{
    struct period *periods = outages->periods;
    if (outages->count == MAX_OUTAGES) {
        periods[1].since_ns = MIN(periods[0].since_ns, periods[1].since_ns);
        memmove(periods, periods + 1, --outages->count * sizeof *periods);
    }
    int64_t now_ns = clock_wall();
    periods[outages->count++] = (struct period){MIN(outages->watched_ns, now_ns), now_ns};
    outages->watched_ns = now_ns;
}

void outages_format(const struct outages *outages, struct text *text)
{
    for (size_t i = 0; i < outages->count; i++) {
        text_append(text, i > 0 ? "," : "");
        text_append_number(text, (uint64_t)outages->periods[i].since_ns);
        text_append(text, "-");
        text_append_number(text, (uint64_t)outages->periods[i].until_ns);
    }
}

void outages_save(const struct outages *outages, struct text *text)
{
    text_append_number(text, (uint64_t)outages->watched_ns);
    text_append(text, " ");
    text_append_number(text, (uint64_t)outages->dropped_ns);
    text_append(text, " ");
    outages_format(outages, text);
}

void outages_restore(struct outages *outages, const char *text)
{
    struct outages saved = {0};
    if (!scan_time(&text, &saved.watched_ns) || !scan_literal(&text, " ") ||
        !scan_time(&text, &saved.dropped_ns) || !scan_literal(&text, " "))
        return;
    while (saved.count < MAX_OUTAGES && scan_period(&text, &saved.periods[saved.count]))
        saved.count++;
    if (*text == '\0')
        *outages = saved;
}
