#include "jobs/page/cores.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <stdlib.h>

/* The agent lists a CPU once time has been spent on it, so until then its time was 0. */
static struct core *list_core(struct cores *cores, uint32_t number)
{
    if (number >= cores->count) {
        cores->by_number = alloc_resized(cores->by_number, number + 1, sizeof *cores->by_number);
        while (cores->count <= number)
            cores->by_number[cores->count++] = (struct core){.track.kind = TRACK_COUNTER};
    }
    struct core *core = &cores->by_number[number];
    for (size_t i = 0; !core->listed && i < cores->moments.count; i++) {
        const struct sample *moment = &cores->moments.samples[i];
        core->track.broken = moment->after_break;
        track_add(&core->track, moment->time_s, 0, moment->time_s);
    }
    core->listed = true;
    return core;
}

void cores_set(struct cores *cores, uint32_t number, double used_s)
{
    if (number < MOST_CPUS)
        list_core(cores, number)->used_s = used_s;
}

void cores_set_pairs(struct cores *cores, const char *pairs)
{
    uint32_t number = 0;
    uint64_t used_ns = 0;
    while (scan_number32(&pairs, &number) && scan_literal(&pairs, ":") &&
           scan_number(&pairs, &used_ns)) {
        cores_set(cores, number, (double)used_ns / SECOND);
        scan_literal(&pairs, ",");
    }
}

static void list_allowed(struct cores *cores, const char *list)
{
    for (uint32_t first = 0; scan_number32(&list, &first); scan_literal(&list, ",")) {
        uint32_t last = first;
        if (scan_literal(&list, "-"))
            scan_number32(&list, &last);
        for (uint32_t number = first; number <= last && number < MOST_CPUS; number++)
            list_core(cores, number);
    }
}

void cores_sample(struct cores *cores, double time_s)
{
    for (size_t number = 0; number < cores->count; number++) {
        struct core *core = &cores->by_number[number];
        core->track.broken = cores->moments.broken;
        if (core->listed)
            track_add(&core->track, time_s, core->used_s, time_s);
    }
    track_add(&cores->moments, time_s, 0, time_s);
}

void cores_break(struct cores *cores)
{
    cores->moments.broken = true;
}

void cores_finish(struct cores *cores, struct life life, double skipped_s)
{
    if (cores->allowed != NULL && cores->moments.count > 0)
        list_allowed(cores, cores->allowed);
    for (size_t number = 0; number < cores->count; number++) {
        cores->by_number[number].track.skipped_s = skipped_s;
        track_fit_to_life(&cores->by_number[number].track, life);
    }
}

void cores_free(struct cores *cores)
{
    for (size_t number = 0; number < cores->count; number++)
        track_free(&cores->by_number[number].track);
    free(cores->by_number);
    free(cores->allowed);
    track_free(&cores->moments);
    *cores = (struct cores){0};
}
