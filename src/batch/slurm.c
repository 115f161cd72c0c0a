/*
 * v1: slurm[_NODE]/uid_U/job_J/step_X/task_N
 * v2: [NODE_]slurmstepd.scope/{job_J,SLUID}/step_X/{slurm,user/task_N}
 */
#include "batch/batch.h"

#include "batch/slurm_details.h"
#include "common/scan.h"

#include <stdio.h>

enum layout { V1_TOP, V1, V2 };

/* Slurm writes no leading zeros, and "job_07" beside "job_7" would be one id twice. */
static bool scan_id(const char **cursor, uint32_t *number)
{
    const char *start = *cursor;
    return scan_number32(cursor, number) && (start[0] != '0' || *cursor == start + 1);
}

static bool is_numbered(const char *name, const char *prefix, uint32_t *number)
{
    return scan_literal(&name, prefix) && scan_id(&name, number) && *name == '\0';
}

static bool looks_like_sluid(const char *name)
{
    return name[0] == 's' && strlen(name) == 14 &&
           strspn(name + 1, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == 13;
}

static bool is_job(const char *name, enum layout layout, struct batch_id *id)
{
    uint32_t number = 0;
    id->is_sluid = layout == V2 && looks_like_sluid(name);
    if (!id->is_sluid && !is_numbered(name, "job_", &number))
        return false;
    snprintf(id->text, sizeof id->text, "%s", id->is_sluid ? name : name + strlen("job_"));
    return true;
}

static bool is_step(const char *name, struct batch_id *id)
{
    if (!scan_literal(&name, "step_"))
        return false;
    /* Old releases wrote the reserved step numbers out. */
    if (strcmp(name, "4294967294") == 0)
        name = "batch";
    else if (strcmp(name, "4294967295") == 0)
        name = "extern";

    const char *rest = name;
    uint32_t number = 0;
    bool known =
        scan_literal(&rest, "batch") || scan_literal(&rest, "extern") ||
        scan_literal(&rest, "interactive") ||
        (scan_id(&rest, &number) && (!scan_literal(&rest, "+") || scan_id(&rest, &number)));
    if (!known || *rest != '\0')
        return false;
    snprintf(id->text, sizeof id->text, "%s", name);
    id->is_extern = strcmp(name, "extern") == 0;
    /* "srun -J" gives its tasks the step's name as the job's. */
    id->primary = strcmp(name, "batch") == 0 || strcmp(name, "interactive") == 0;
    return true;
}

static bool classify_top(const char *name, struct batch_place *place)
{
    if (strcmp(name, "slurmstepd.scope") == 0 || scan_ends_with(name, "_slurmstepd.scope"))
        return batch_set_role(place, ROLE_TREE, V2);
    return (strcmp(name, "slurm") == 0 || scan_literal(&name, "slurm_")) &&
           batch_set_role(place, ROLE_TREE, V1_TOP);
}

static bool classify(const struct batch_place *parent, const char *name, struct batch_place *place,
                     struct batch_id *id)
{
    enum layout layout = parent->layout;
    uint32_t number = 0;
    switch (parent->role) {
    case ROLE_OUTSIDE:
        return classify_top(name, place);
    case ROLE_TREE:
        if (layout != V1_TOP)
            return is_job(name, layout, id) && batch_set_role(place, ROLE_JOB, layout);
        if (!is_numbered(name, "uid_", &number))
            return false;
        place->uid = number;
        return batch_set_role(place, ROLE_TREE, V1);
    case ROLE_JOB:
        return is_step(name, id) && batch_set_role(place, ROLE_STEP, layout);
    case ROLE_STEP:
        if (layout == V1)
            return is_numbered(name, "task_", &number) && batch_set_role(place, ROLE_TASK, layout);
        if (strcmp(name, "slurm") == 0)
            return batch_set_role(place, ROLE_STEP_DAEMON, layout);
        return strcmp(name, "user") == 0 && batch_set_role(place, ROLE_STEP_USER, layout);
    case ROLE_STEP_USER:
        return is_numbered(name, "task_", &number) && batch_set_role(place, ROLE_TASK, layout);
    default:
        return false;
    }
}

/* "slurmstepd: [123.batch]", or "slurmstepd: [123.extern stepmgr]" */
static bool job_id_from_title(const char *title, struct batch_id *id)
{
    uint32_t number = 0;
    if (!scan_literal(&title, "slurmstepd: [") || !scan_id(&title, &number) || *title != '.')
        return false;
    snprintf(id->text, sizeof id->text, "%u", number);
    return true;
}

const struct scheduler slurm_scheduler = {
    .name = "slurm",
    .daemon = "slurmstepd",
    .classify = classify,
    .has_steps = true,
    .job_id_from_title = job_id_from_title,
    .details_from_task = slurm_details_from_task,
    .details_from_hook = slurm_details_from_hook,
};
