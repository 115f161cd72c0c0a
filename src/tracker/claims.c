#include "tracker/claims.h"

#include "batch/gpu_list.h"

#include <sys/param.h>

enum gpu_rank gpu_claim_rank(struct gpu_evidence evidence)
{
    if (evidence.is_using)
        return RANK_CERTAIN;
    if (!evidence.is_listed && (evidence.has_hook_list || !evidence.was_using))
        return RANK_NONE;
    if (evidence.is_empty || (evidence.has_list && !evidence.is_listed))
        return RANK_FORMER;
    if (evidence.has_hook_list)
        return RANK_CERTAIN;
    return evidence.was_using ? RANK_CONFIRMED : RANK_ENVIRONMENT;
}

enum gpu_ownership gpu_claim_ownership(const struct gpu_claim *claims, size_t count,
                                       size_t position, bool is_split)
{
    if (is_split)
        return OWNERSHIP_SHARED;
    const struct gpu_claim *own = &claims[position];
    enum gpu_ownership ownership = OWNERSHIP_SOLE;
    for (size_t i = 0; i < count; i++) {
        if (i == position || claims[i].rank < own->rank ||
            span_overlap(claims[i].life, own->life) == 0)
            continue;
        if (claims[i].rank > own->rank)
            return OWNERSHIP_NONE;
        if (own->rank == RANK_CERTAIN)
            ownership = OWNERSHIP_SHARED;
        else if (i < position)
            ownership = OWNERSHIP_DISPUTED;
    }
    return ownership;
}

static int32_t number_of(const struct gpu *gpu, enum gpu_ids numbering)
{
    return numbering == GPU_IDS_MINOR ? gpu->minor : gpu->index;
}

/* Slurm numbers each MIG slice as a GPU, which moves the cards after it up. */
uint32_t gpu_slices_listed(const char *list, const struct readings *readings, size_t position,
                           enum gpu_ids numbering)
{
    const struct gpu *own = &readings->gpus[position];
    int32_t number = number_of(own, numbering);
    uint32_t first = (uint32_t)MAX(number, 0);
    for (size_t i = 0; i < readings->gpu_count; i++) {
        int32_t other = number_of(&readings->gpus[i], numbering);
        if (other >= 0 && other < number && readings->gpus[i].mig_slices > 0)
            first += readings->gpus[i].mig_slices - 1;
    }
    uint32_t slices = MAX(own->mig_slices, 1);
    uint32_t matches = gpu_list_matches(list, own->uuid, first, number >= 0 ? slices : 0);
    return MIN(matches, slices);
}
