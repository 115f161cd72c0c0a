/* torque/J.SERVER[/Rn.tm] */
#include "batch/pbs.h"

#include <string.h>

static bool classify(const struct batch_place *parent, const char *name, struct batch_place *place,
                     struct batch_id *id)
{
    if (parent->role == ROLE_OUTSIDE)
        return strcmp(name, "torque") == 0 && batch_set_role(place, ROLE_TREE, 0);
    if (parent->role == ROLE_JOB)
        return name[0] == 'R' && strstr(name, ".t") != NULL && batch_set_role(place, ROLE_TASK, 0);
    return parent->role == ROLE_TREE && pbs_parse_job(name, id) &&
           batch_set_role(place, ROLE_JOB, 0);
}

const struct scheduler torque_scheduler = {
    .name = "torque",
    .daemon = "pbs_mom",
    .classify = classify,
    .details_from_cgroup = pbs_details_from_cgroup,
    .details_from_task = pbs_details_from_task,
};
