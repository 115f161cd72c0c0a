/* PBS, and Torque, which has the same job ids and variables. */
#include "agent/batch/batch.h"
#include "common/scan.h"

#include <string.h>

/*
 * OpenPBS 20 on: PREFIX.service/jobid/J.SERVER[.orphan]
 * PBS Pro on v2: pbs_jobs.service/jobs/J[.K]
 * PBS 19:        pbspro.slice/pbspro-ESCAPED_ID.slice
 * PBS 18:        pbspro/J.SERVER
 */

enum pbs_layout { ANY_SERVICE, PBS_SERVICE, PLAIN_IDS, SLICES };

static bool pbs_parse_job(const char *name, struct batch_id *id)
{
    const char *rest = name;
    if (!batch_scan_job_number(&rest) || (*rest != '\0' && (*rest != '.' || rest[1] == '\0')))
        return false;
    id->is_orphan = scan_ends_with(name, ".orphan");
    batch_set_id(id, name, strlen(name) - (id->is_orphan ? strlen(".orphan") : 0));
    return true;
}

static bool parse_slice(const char *name, struct batch_id *id)
{
    const char *at = strchr(name, '-');
    if (at == NULL || !scan_ends_with(name, ".slice"))
        return false;
    const char *end = name + strlen(name) - strlen(".slice");
    char decoded[BATCH_ID_SIZE] = "";
    at++;
    for (size_t length = 0; at < end && length < sizeof decoded - 1; length++) {
        if (!scan_systemd_escape(&at, &decoded[length]))
            decoded[length] = *at++;
    }
    return pbs_parse_job(decoded, id);
}

static bool classify_top(const struct batch_place *parent, const char *name,
                         struct batch_place *place)
{
    if (parent->scheduler == &pbs_scheduler)
        return (strcmp(name, "jobid") == 0 ||
                (parent->layout == PBS_SERVICE && strcmp(name, "jobs") == 0)) &&
               batch_set_role(place, ROLE_TREE, PLAIN_IDS);

    /* The prefix is a setting, so any service may turn out to hold jobs. */
    bool is_pbs = strncmp(name, "pbs", strlen("pbs")) == 0;
    if (scan_ends_with(name, ".service"))
        return batch_set_role(place, ROLE_OUTSIDE, is_pbs ? PBS_SERVICE : ANY_SERVICE);
    if (is_pbs && scan_ends_with(name, ".slice"))
        return batch_set_role(place, ROLE_TREE, SLICES);
    return is_pbs && strchr(name, '.') == NULL && batch_set_role(place, ROLE_TREE, PLAIN_IDS);
}

static bool classify_pbs(const struct batch_place *parent, const char *name,
                         struct batch_place *place, struct batch_id *id)
{
    if (parent->role == ROLE_OUTSIDE)
        return classify_top(parent, name, place);
    return parent->role == ROLE_TREE &&
           (parent->layout == SLICES ? parse_slice(name, id) : pbs_parse_job(name, id)) &&
           batch_set_role(place, ROLE_JOB, parent->layout);
}

static void pbs_details_from_cgroup(const char *parent_name, const char *id,
                                    struct details *details)
{
    (void)parent_name;
    batch_set_array_id(id, details);
    const char *dot = strchr(id, '.');
    if (dot != NULL && dot[1 + strspn(dot + 1, "0123456789")] != '\0')
        details_set_text(details, DETAIL_CLUSTER, dot + 1, SIZE_MAX);
}

static void pbs_details_from_task(const struct environment *environment, struct details *details)
{
    details_copy_variable(details, DETAIL_NAME, environment, "PBS_JOBNAME");
    details_copy_variable(details, DETAIL_ACCOUNT, environment, "PBS_ACCOUNT");
    details_copy_variable(details, DETAIL_PARTITION, environment, "PBS_QUEUE");
    /* PBS puts UUIDs here. Numbers would be of the devices that the job can see. */
    const char *visible = environment_get(environment, "CUDA_VISIBLE_DEVICES");
    if (visible != NULL && (visible[0] == 'G' || visible[0] == 'M'))
        details_set_gpus(details, DETAIL_GPU_IDS, visible);
    /* Torque's; PBS lists the nodes only in a file. */
    uint32_t nodes = 0;
    if (environment_get_number(environment, "PBS_NUM_NODES", &nodes) && nodes > 0)
        details_set_number(details, DETAIL_NODES, nodes);
}

const struct scheduler pbs_scheduler = {
    .name = "pbs",
    .daemon = "pbs_mom",
    .classify = classify_pbs,
    .details_from_cgroup = pbs_details_from_cgroup,
    .details_from_task = pbs_details_from_task,
};

/* torque/J.SERVER[/Rn.tm] */

static bool classify_torque(const struct batch_place *parent, const char *name,
                            struct batch_place *place, struct batch_id *id)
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
    .classify = classify_torque,
    .details_from_cgroup = pbs_details_from_cgroup,
    .details_from_task = pbs_details_from_task,
};
