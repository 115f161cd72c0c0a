/* lsf/CLUSTER/job.J.N.EPOCH, where an array element's J is "771[12]" */
#include "agent/batch/batch.h"
#include "common/scan.h"

enum lsf_layout { TOP, CLUSTER };

static bool classify(const struct batch_place *parent, const char *name, struct batch_place *place,
                     struct batch_id *id)
{
    if (parent->role == ROLE_OUTSIDE)
        return strcmp(name, "lsf") == 0 && batch_set_role(place, ROLE_TREE, TOP);
    if (parent->role != ROLE_TREE)
        return false;
    if (parent->layout == TOP)
        return batch_set_role(place, ROLE_TREE, CLUSTER);

    if (!scan_literal(&name, "job."))
        return false;
    const char *end = name;
    if (!batch_scan_job_number(&end) || *end != '.')
        return false;
    batch_set_id(id, name, (size_t)(end - name));
    return batch_set_role(place, ROLE_JOB, CLUSTER);
}

static void from_cgroup(const char *parent_name, const char *id, struct details *details)
{
    details_set_text(details, DETAIL_CLUSTER, parent_name, SIZE_MAX);
    batch_set_array_id(id, details);
}

/* "hostA 4 hostB 2": each host, and its slots. */
static void count_nodes(const char *hosts, struct details *details)
{
    uint32_t count = 0;
    for (uint32_t slots = 0; hosts != NULL && *hosts != '\0'; count++) {
        hosts += strcspn(hosts, " ");
        if (!scan_literal(&hosts, " ") || !scan_number32(&hosts, &slots))
            return;
        scan_spaces(&hosts);
    }
    if (count > 0)
        details_set_number(details, DETAIL_NODES, count);
}

static void from_task(const struct environment *environment, struct details *details)
{
    details_copy_variable(details, DETAIL_NAME, environment, "LSB_JOBNAME");
    details_copy_variable(details, DETAIL_ACCOUNT, environment, "LSB_PROJECT_NAME");
    details_copy_variable(details, DETAIL_PARTITION, environment, "LSB_QUEUE");
    count_nodes(environment_get(environment, "LSB_MCPU_HOSTS"), details);
    /* CUDA_VISIBLE_DEVICES itself starts again from 0 where devices are confined. */
    details_set_gpus(details, DETAIL_GPU_IDS,
                     environment_get(environment, "CUDA_VISIBLE_DEVICES_ORIG"));
}

const struct scheduler lsf_scheduler = {
    .name = "lsf",
    .daemon = "sbatchd",
    .classify = classify,
    .details_from_cgroup = from_cgroup,
    .details_from_task = from_task,
};
