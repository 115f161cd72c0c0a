#include "batch/slurm_details.h"

#include "batch/gpu_list.h"
#include "common/hostlist.h"
#include "common/scan.h"

#include <stdio.h>

static void copy_common_variables(const struct environment *environment, struct details *details)
{
    details_copy_variable(details, DETAIL_CLUSTER, environment, "SLURM_CLUSTER_NAME");
    details_copy_variable(details, DETAIL_ACCOUNT, environment, "SLURM_JOB_ACCOUNT");
    details_copy_variable(details, DETAIL_PARTITION, environment, "SLURM_JOB_PARTITION");
}

/* In a step, SLURM_JOB_NUM_NODES can be the step's own count. */
static void count_nodes(const struct environment *environment, const char *list_name,
                        struct details *details)
{
    const char *list = environment_get(environment, list_name);
    size_t listed = 0;
    uint32_t known = 0;
    if (list != NULL && hostlist_count(list, &listed))
        details_set_number(details, DETAIL_NODES, (uint32_t)listed);
    else if (environment_get_number(environment, "SLURM_JOB_NUM_NODES", &known) && known > 0)
        details_set_number(details, DETAIL_NODES, known);
}

void slurm_details_from_task(const struct environment *environment, struct details *details)
{
    copy_common_variables(environment, details);
    details_copy_variable(details, DETAIL_NAME, environment, "SLURM_JOB_NAME");
    count_nodes(environment, "SLURM_JOB_NODELIST", details);
    details_set_gpus(details, DETAIL_GPU_IDS, environment_get(environment, "SLURM_JOB_GPUS"));
    details_set_gpus(details, DETAIL_STEP_GPU_IDS, environment_get(environment, "SLURM_STEP_GPUS"));

    uint32_t array = 0;
    uint32_t index = 0;
    if (environment_get_number(environment, "SLURM_ARRAY_JOB_ID", &array) &&
        environment_get_number(environment, "SLURM_ARRAY_TASK_ID", &index)) {
        char text[24];
        snprintf(text, sizeof text, "%u_%u", array, index);
        details_set_text(details, DETAIL_ARRAY, text, sizeof text);
    }
    /* The count is set only after a requeue. */
    uint32_t restarts = 0;
    if (details->known != 0 &&
        (environment_get(environment, "SLURM_RESTART_COUNT") == NULL ||
         environment_get_number(environment, "SLURM_RESTART_COUNT", &restarts)) &&
        restarts < UINT32_MAX)
        details_set_number(details, DETAIL_ATTEMPT, restarts + 1);
}

/* "72(x2),36" has a count for each of the job's nodes, in the order of its node list. */
static void find_cpus(const struct environment *environment, const char *counts,
                      struct details *details)
{
    const char *nodes = environment_get(environment, "SLURM_NODELIST");
    const char *node = environment_get(environment, "SLURMD_NODENAME");
    size_t position = 0;
    if (strchr(counts, ',') != NULL &&
        (nodes == NULL || node == NULL || !hostlist_position(nodes, node, &position)))
        return;
    for (uint32_t cpus = 0; scan_number32(&counts, &cpus); scan_literal(&counts, ",")) {
        uint32_t repeats = 1;
        if (scan_literal(&counts, "(x") &&
            !(scan_number32(&counts, &repeats) && scan_literal(&counts, ")")))
            return;
        if (position < repeats) {
            details_set_number(details, DETAIL_CPUS, cpus);
            return;
        }
        position -= repeats;
    }
}

void slurm_details_from_hook(const struct environment *environment, struct details *details)
{
    uint32_t number = 0;
    uint32_t signal = 0;
    copy_common_variables(environment, details);
    count_nodes(environment, "SLURM_NODELIST", details);
    if (environment_get_number(environment, "SLURM_JOB_UID", &number))
        details_set_number(details, DETAIL_UID, number);
    if (environment_get_number(environment, "SLURM_JOB_RESTART_COUNT", &number) &&
        number < UINT32_MAX)
        details_set_number(details, DETAIL_ATTEMPT, number + 1);

    /* These come from the job's credential. A hook that had it would have had any account too. */
    const char *counts = environment_get(environment, "SLURM_JOB_CPUS_PER_NODE");
    const char *gpus = environment_get(environment, "SLURM_JOB_GPUS");
    if (counts != NULL) {
        find_cpus(environment, counts, details);
        details->known |= 1U << DETAIL_ACCOUNT;
    }
    details_set_gpus(details, DETAIL_GPU_IDS, gpus);
    if (counts != NULL || gpus != NULL)
        details_set_number(details, DETAIL_GPUS, gpu_list_count(gpus));

    const char *status = environment_get(environment, "SLURM_JOB_EXIT_CODE2");
    if (status != NULL && scan_number32(&status, &number) && scan_literal(&status, ":") &&
        scan_number32(&status, &signal)) {
        details_set_number(details, DETAIL_EXIT_CODE, number);
        details_set_number(details, DETAIL_EXIT_SIGNAL, signal);
    }
}
