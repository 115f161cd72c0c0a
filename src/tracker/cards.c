#include "tracker/cards.h"

#include "common/log.h"
#include "common/tally.h"
#include "tracker/claims.h"
#include "tracker/holdings.h"
#include "tracker/presence.h"

#include <stdlib.h>
#include <sys/param.h>

/* A job with a claim to the card. */
struct party {
    struct unit *job;
    struct holding *holding;
    uint32_t slices;
    int64_t memory_bytes; /* of its processes */
};

/* One sample of one card. */
struct hearing {
    struct tracker *tracker;
    size_t position;
    const struct gpu *gpu;
    uint64_t *process_jobs; /* the job's number, for each of the card's processes */
    struct span interval;
    int64_t growth[GPU_COUNTER_COUNT]; /* may be NO_READING */

    struct party *parties;
    struct claim *claims;
    size_t count;
    size_t capacities[2];
};

static void measure_growth(struct hearing *hearing, struct card *card)
{
    for (enum gpu_counter counter = 0; counter < GPU_COUNTER_COUNT; counter++) {
        int64_t reading = holding_reading(hearing->gpu, counter);
        hearing->growth[counter] = NO_READING;
        if (reading == NO_READING)
            continue;
        hearing->growth[counter] = MAX(reading - card->counters[counter], 0);
        card->counters[counter] = reading;
    }
    int64_t until_ns = hearing->gpu->sampled_ns;
    int64_t length_ns =
        MIN(hearing->gpu->measured_ns - card->measured_ns, until_ns - card->sampled_ns);
    /* A first sample covers no time, but it does show who has the card. */
    hearing->interval = (struct span){until_ns - MAX(length_ns, 1), until_ns};
    if (hearing->growth[GPU_MEASURED] != NO_READING)
        hearing->growth[GPU_MEASURED] = hearing->gpu->measured_ns - card->measured_ns;
    card->measured_ns = hearing->gpu->measured_ns;
    card->sampled_ns = until_ns;
}

/* Returns whether the job has any. */
static bool sum_processes(const struct hearing *hearing, struct party *party)
{
    bool any = false;
    for (size_t i = 0; i < hearing->gpu->process_count; i++) {
        if (hearing->process_jobs[i] != party->job->energy.number)
            continue;
        int64_t bytes = hearing->gpu->processes[i].memory_bytes;
        if (bytes == NO_READING || party->memory_bytes == NO_READING ||
            __builtin_add_overflow(party->memory_bytes, bytes, &party->memory_bytes))
            party->memory_bytes = NO_READING;
        any = true;
    }
    return any;
}

static struct evidence gather(const struct hearing *hearing, struct party *party)
{
    const struct unit *job = party->job;
    bool by_hook = details_state(&job->hook_details, DETAIL_GPUS);
    const char *list =
        by_hook ? job->hook_details.texts[DETAIL_GPU_IDS] : job->energy.asserted_gpus.data;
    if (list != NULL)
        party->slices = claims_listed(list, hearing->tracker->readings, hearing->position,
                                      hearing->tracker->config->power.gpu_ids);
    if (job->energy.holding_count > 0)
        party->holding = holdings_find(&job->energy, holding_key(hearing->gpu->uuid));
    return (struct evidence){
        .has_hook_list = by_hook,
        .has_list = by_hook || list != NULL,
        .is_listed = party->slices > 0,
        .is_using = sum_processes(hearing, party),
        .was_using = party->holding != NULL && party->holding->was_used,
    };
}

static void note_evidence(const struct hearing *hearing, struct party *party,
                          struct evidence evidence)
{
    struct holding *holding = party->holding;
    /* A list can name a slice by its own UUID, which tells nothing of the card. */
    if (evidence.is_using && !holding->was_found_unlisted && evidence.has_list &&
        !evidence.is_listed && hearing->gpu->mig_slices == 0) {
        holding->was_found_unlisted = true;
        if (tally_add(TALLY_GPUS_UNALLOCATED, 1) == 1)
            log_message("job %s uses GPU %d, which it was not given: check [power] gpu_ids",
                        party->job->id, hearing->gpu->index);
    }
    holding->was_used = holding->was_used || evidence.is_using;
    if (evidence.has_hook_list && evidence.is_listed)
        holding->source = GPU_FROM_HOOK;
    else if (holding->was_used && holding->source != GPU_FROM_HOOK)
        holding->source = GPU_FROM_PROCESS;
}

static void hear(struct hearing *hearing, struct unit *job, int64_t patience_ns)
{
    struct party party = {job};
    struct evidence evidence = gather(hearing, &party);
    if (party.holding != NULL) {
        party.holding->card = hearing->position;
        party.holding->tenure = TENURE_NONE;
    }
    if (claims_rank(evidence) == RANK_NONE ||
        !presence_holds(hearing->tracker, job, hearing->interval, patience_ns))
        return;
    evidence.is_empty = job->energy.presence.is_empty;
    if (party.holding == NULL)
        party.holding = holdings_add(&job->energy, hearing->gpu->uuid);
    party.holding->card = hearing->position;
    note_evidence(hearing, &party, evidence);

    size_t at = hearing->count++;
    hearing->parties =
        alloc_room(hearing->parties, &hearing->capacities[0], hearing->count, sizeof party);
    hearing->claims =
        alloc_room(hearing->claims, &hearing->capacities[1], hearing->count, sizeof(struct claim));
    hearing->parties[at] = party;
    hearing->claims[at] = (struct claim){job->energy.life, claims_rank(evidence)};
}

static void add(int64_t *counter, uint64_t amount)
{
    *counter = MAX(*counter, 0) + (int64_t)amount;
}

static void book_counters(const struct hearing *hearing, const struct party *party)
{
    double held_ns = (double)span_overlap(party->job->energy.life, hearing->interval);
    double length_ns = (double)(hearing->interval.until_ns - hearing->interval.from_ns);
    for (enum gpu_counter counter = 0; counter < GPU_COUNTER_COUNT; counter++) {
        if (counter != GPU_ENERGY && hearing->growth[counter] != NO_READING)
            add(&party->holding->counters[counter],
                division_scale((uint64_t)hearing->growth[counter], held_ns, length_ns));
    }
}

static void book_memory(const struct hearing *hearing, const struct party *party)
{
    struct holding *holding = party->holding;
    if (hearing->gpu->mig_slices == 0 && hearing->gpu->memory_total_bytes != NO_READING)
        holding->memory_total_bytes = hearing->gpu->memory_total_bytes;
    /* What a sample shows after the job's end is its successor's. */
    if (party->job->energy.life.until_ns < hearing->interval.until_ns)
        return;
    /* Until one of its processes has been seen, the driver may just not be listing them. */
    if (holding->tenure == TENURE_SHARED)
        holding->memory_bytes = holding->was_used ? party->memory_bytes : NO_READING;
    else
        holding->memory_bytes = hearing->gpu->memory_used_bytes;
    holding->memory_peak_bytes = MAX(holding->memory_peak_bytes, holding->memory_bytes);
}

static bool pays(const struct party *party)
{
    return party->holding->tenure == TENURE_SOLE || party->holding->tenure == TENURE_SHARED;
}

/* A part of a shared card's energy is in each job's estimate, but is not its GPU's measurement. */
static void book_energy(const struct hearing *hearing, uint64_t energy_uj)
{
    struct stake *stakes = alloc_zeroed(hearing->count + 1, sizeof *stakes);
    for (size_t i = 0; i < hearing->count; i++) {
        if (pays(&hearing->parties[i]))
            stakes[i] = (struct stake){hearing->claims[i].life, MAX(hearing->parties[i].slices, 1)};
    }
    hearing->tracker->energy.waiting_uj += division_apportion(
        energy_uj, hearing->interval, MAX(hearing->gpu->mig_slices, 1), stakes, hearing->count);
    for (size_t i = 0; i < hearing->count; i++) {
        const struct party *party = &hearing->parties[i];
        party->job->energy.waiting_uj += stakes[i].share_uj;
        if (party->holding->tenure == TENURE_SOLE) {
            party->job->energy.waiting_own_uj += stakes[i].share_uj;
            add(&party->holding->counters[GPU_ENERGY], stakes[i].share_uj);
        } else if (party->holding->tenure != TENURE_NONE) {
            party->job->energy.is_estimate = true;
        }
    }
    free(stakes);
}

uint64_t cards_book(struct tracker *tracker, const struct tenants *tenants, struct card *card,
                    size_t position, int64_t patience_ns)
{
    const struct gpu *gpu = &tracker->readings->gpus[position];
    struct hearing hearing = {tracker, position, gpu,
                              alloc_zeroed(gpu->process_count + 1, sizeof(uint64_t))};
    for (size_t i = 0; i < gpu->process_count; i++)
        hearing.process_jobs[i] = tenants_job_number(tenants, gpu->processes[i].pid);
    measure_growth(&hearing, card);
    struct unit *job = NULL;
    TAILQ_FOREACH (job, &tracker->metered_jobs, energy_link)
        hear(&hearing, job, patience_ns);

    for (size_t i = 0; i < hearing.count; i++) {
        struct holding *holding = hearing.parties[i].holding;
        holding->tenure = claims_judge(hearing.claims, hearing.count, i, gpu->mig_slices > 0);
        if (holding->tenure == TENURE_SHARED ||
            (holding->tenure == TENURE_NONE && hearing.claims[i].rank != RANK_FORMER))
            holding->was_shared = true;
        if (holding->tenure >= TENURE_SHARED)
            book_memory(&hearing, &hearing.parties[i]);
        if (holding->tenure >= TENURE_DISPUTED)
            book_counters(&hearing, &hearing.parties[i]);
    }
    int64_t energy_uj = hearing.growth[GPU_ENERGY];
    if (energy_uj != NO_READING)
        book_energy(&hearing, (uint64_t)energy_uj);
    free(hearing.claims);
    free(hearing.parties);
    free(hearing.process_jobs);
    return (uint64_t)MAX(energy_uj, 0);
}
