#include "batch/batch.h"

#include "common/alloc.h"
#include "common/scan.h"

#include <stdio.h>

static const struct scheduler *const schedulers[] = {&slurm_scheduler, &lsf_scheduler,
                                                     &pbs_scheduler, &torque_scheduler};

bool batch_set_role(struct batch_place *place, enum batch_role role, uint32_t layout)
{
    place->role = (uint8_t)role;
    place->layout = (uint8_t)layout;
    return true;
}

void batch_set_id(struct batch_id *id, const char *text, size_t length)
{
    snprintf(id->text, sizeof id->text, "%.*s", (int)length, text);
}

bool batch_scan_job_number(const char **cursor)
{
    uint64_t number = 0;
    return scan_number(cursor, &number) &&
           (!scan_literal(cursor, "[") ||
            (scan_number(cursor, &number) && scan_literal(cursor, "]")));
}

void batch_set_array_id(const char *id, struct details *details)
{
    if (strchr(id, ']') != NULL)
        details_set_text(details, DETAIL_ARRAY, id, strcspn(id, "]") + 1);
}

struct batch_place batch_classify(const struct batch_place *parent, const char *name, bool by_root,
                                  struct batch_id *id)
{
    static const struct batch_place outside = {.role = ROLE_OUTSIDE, .uid = BATCH_NO_UID};
    static const struct batch_place foreign = {.role = ROLE_USER_OWNED, .uid = BATCH_NO_UID};
    *id = (struct batch_id){0};

    struct batch_place place = *parent;
    const struct scheduler *own = parent->scheduler;
    if (own != NULL && own->classify != NULL && (by_root || parent->role != ROLE_OUTSIDE) &&
        own->classify(parent, name, &place, id))
        return place;
    if (batch_is_in_job(parent)) {
        place.role = ROLE_INSIDE;
        return place;
    }
    if (parent->role == ROLE_USER_OWNED || !by_root)
        return foreign;

    /* In a container, a scheduler's tree can start at any depth. */
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        place = outside;
        place.scheduler = schedulers[i];
        if (schedulers[i]->classify(&outside, name, &place, id))
            return place;
    }
    return outside;
}
