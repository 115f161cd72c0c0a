/* Slurm's variables, as a task and as the Prolog and Epilog get them. */
#include "agent/batch/batch.h"
#include "agent/batch/details.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/hostlist.h"
#include "common/scan.h"

#include <stdio.h>
#include <sys/wait.h>

static void copy_common_variables(const struct environment *environment, struct details *details)
{
    details_copy_variable(details, DETAIL_CLUSTER, environment, "SLURM_CLUSTER_NAME");
    details_copy_variable(details, DETAIL_ACCOUNT, environment, "SLURM_JOB_ACCOUNT");
    details_copy_variable(details, DETAIL_PARTITION, environment, "SLURM_JOB_PARTITION");
    details_copy_variable(details, DETAIL_QOS, environment, "SLURM_JOB_QOS");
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

/* The number that a variable holds, if it holds one. */
static void copy_number(const struct environment *environment, const char *name, enum detail detail,
                        struct details *details)
{
    uint32_t number = 0;
    if (environment_get_number(environment, name, &number))
        details_set_number(details, detail, number);
}

/*
 * A job that is submitted from another inherits its variables, and Slurm unsets none of them. It
 * overwrites those that exist, and appends the rest. So a batch script in which `next` does not
 * directly follow `name`, as Slurm would append them, had them before. Any later process has them
 * in its shell's order, which shows nothing.
 */
static bool is_inherited(const struct environment *environment, const char *name, const char *next)
{
    const char *value = environment_get(environment, name);
    return environment->script != NULL && scan_ends_with(environment->script, "/slurm_script") &&
           value != NULL &&
           environment_get(environment, next) != value + strlen(value) + 1 + strlen(next) + 1;
}

static bool holds_own_id(const struct environment *environment, const char *name)
{
    const char *value = environment_get(environment, name);
    return value != NULL && environment->job_id != NULL && strcmp(value, environment->job_id) == 0;
}

static void find_array(const struct environment *environment, struct details *details)
{
    uint32_t array = 0;
    uint32_t index = 0;
    if (!environment_get_number(environment, "SLURM_ARRAY_JOB_ID", &array) ||
        !environment_get_number(environment, "SLURM_ARRAY_TASK_ID", &index) ||
        (is_inherited(environment, "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID") &&
         !holds_own_id(environment, "SLURM_ARRAY_JOB_ID")))
        return;
    char text[24];
    snprintf(text, sizeof text, "%u_%u", array, index);
    details_set_text(details, DETAIL_ARRAY, text, sizeof text);
    copy_number(environment, "SLURM_ARRAY_TASK_COUNT", DETAIL_ARRAY_SIZE, details);
}

/* Inherited ids are those of another job, so none is this one's. */
static void find_het(const struct environment *environment, struct details *details)
{
    enum { MAX_COMPONENTS = 128 };
    uint32_t leader = 0;
    if (!environment_get_number(environment, "SLURM_JOB_ID_HET_GROUP_0", &leader))
        return;
    for (uint32_t offset = 0; offset < MAX_COMPONENTS; offset++) {
        char text[40];
        snprintf(text, sizeof text, "SLURM_JOB_ID_HET_GROUP_%u", offset);
        if (holds_own_id(environment, text)) {
            snprintf(text, sizeof text, "%u+%u", leader, offset);
            details_set_text(details, DETAIL_HET, text, sizeof text);
            return;
        }
    }
}

/* With two of them, one is inherited, and which is not known. */
static void find_memory_form(const struct environment *environment, struct details *details)
{
    static const char *const forms[][2] = {
        {"SLURM_MEM_PER_CPU", "cpu"}, {"SLURM_MEM_PER_NODE", "node"}, {"SLURM_MEM_PER_GPU", "gpu"}};
    const char *const *form = NULL;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (environment_get(environment, forms[i][0]) == NULL)
            continue;
        if (form != NULL)
            return;
        form = forms[i];
    }
    if (form == NULL)
        return;
    details_set_text(details, DETAIL_MEMORY_PER, form[1], SIZE_MAX);
    copy_number(environment, form[0], DETAIL_MEMORY_MIB, details);
}

/* Slurm works SLURM_NTASKS out from --ntasks-per-node, so that comes first. */
static void find_cpu_option(const struct environment *environment, struct details *details)
{
    static const char *const options[][2] = {{"SLURM_CPUS_PER_TASK", "--cpus-per-task"},
                                             {"SLURM_CPUS_PER_GPU", "--cpus-per-gpu"},
                                             {"SLURM_NTASKS_PER_NODE", "--ntasks-per-node"},
                                             {"SLURM_NTASKS", "--ntasks"}};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        uint32_t number = 0;
        if (environment_get_number(environment, options[i][0], &number) && number > 1) {
            char text[32];
            snprintf(text, sizeof text, "%s=%u", options[i][1], number);
            details_set_text(details, DETAIL_CPU_OPTION, text, sizeof text);
            return;
        }
    }
}

/* The count is set only after a requeue. */
static void find_attempt(const struct environment *environment, struct details *details)
{
    uint32_t restarts = 0;
    bool is_known = environment_get(environment, "SLURM_RESTART_COUNT") == NULL ||
                    (environment_get_number(environment, "SLURM_RESTART_COUNT", &restarts) &&
                     !is_inherited(environment, "SLURM_JOB_ID", "SLURM_JOB_NUM_NODES"));
    if (is_known && restarts < UINT32_MAX)
        details_set_number(details, DETAIL_ATTEMPT, restarts + 1);
}

static void slurm_details_from_task(const struct environment *environment, struct details *details)
{
    copy_common_variables(environment, details);
    details_copy_variable(details, DETAIL_NAME, environment, "SLURM_JOB_NAME");
    count_nodes(environment, "SLURM_JOB_NODELIST", details);
    details_set_gpus(details, DETAIL_GPU_IDS, environment_get(environment, "SLURM_JOB_GPUS"));
    details_set_gpus(details, DETAIL_STEP_GPU_IDS, environment_get(environment, "SLURM_STEP_GPUS"));
    copy_number(environment, "SLURM_SHARDS_ON_NODE", DETAIL_SHARDS, details);
    find_array(environment, details);
    find_het(environment, details);
    find_memory_form(environment, details);
    find_cpu_option(environment, details);
    if (details->known == 0)
        return;
    find_attempt(environment, details);
    details_copy_variable(details, DETAIL_SLURM_CONF, environment, "SLURM_CONF");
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

/* A job with no limit is given a year. */
static void find_deadline(const struct environment *environment, struct details *details)
{
    const uint32_t year_s = 365 * 24 * 3600;
    uint32_t start = 0;
    uint32_t end = 0;
    if (environment_get_number(environment, "SLURM_JOB_START_TIME", &start) &&
        environment_get_number(environment, "SLURM_JOB_END_TIME", &end) && start > 0 &&
        end > start && end - start < year_s) {
        details_set_number(details, DETAIL_TIME_LIMIT, end - start);
        details_set_number(details, DETAIL_DEADLINE, end);
    }
}

/* A component's id is the leader's plus its offset. */
static void find_het_in_hook(const struct environment *environment, struct details *details)
{
    uint32_t leader = 0;
    uint32_t own = 0;
    if (environment_get_number(environment, "SLURM_HET_JOB_ID", &leader) &&
        environment_get_number(environment, "SLURM_JOB_ID", &own) && leader > 0 && own >= leader) {
        char text[24];
        snprintf(text, sizeof text, "%u+%u", leader, own - leader);
        details_set_text(details, DETAIL_HET, text, sizeof text);
    }
}

/* It is a wait status, or one of Slurm's markers if no step has ended. */
static void find_derived_exit(const struct environment *environment, struct details *details)
{
    uint32_t status = 0;
    if (!environment_get_number(environment, "SLURM_JOB_DERIVED_EC", &status) ||
        status > UINT16_MAX)
        return;
    details_set_number(details, DETAIL_DERIVED_CODE, WIFEXITED(status) ? WEXITSTATUS(status) : 0);
    details_set_number(details, DETAIL_DERIVED_SIGNAL, WTERMSIG(status));
}

static void slurm_details_from_hook(const struct environment *environment, struct details *details)
{
    uint32_t number = 0;
    uint32_t signal = 0;
    copy_common_variables(environment, details);
    count_nodes(environment, "SLURM_NODELIST", details);
    copy_number(environment, "SLURM_JOB_UID", DETAIL_UID, details);
    details_copy_variable(details, DETAIL_SLURM_CONF, environment, "SLURM_CONF");
    find_deadline(environment, details);
    find_het_in_hook(environment, details);
    find_derived_exit(environment, details);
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

/*
 * v1: slurm[_NODE]/uid_U/job_J/step_X/task_N
 * v2: [NODE_]slurmstepd.scope/{job_J,SLUID}/step_X/{slurm,user/task_N}
 */

enum slurm_layout { V1_TOP, V1, V2 };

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

static bool is_job(const char *name, enum slurm_layout layout, struct batch_id *id)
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
    enum slurm_layout layout = parent->layout;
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
    id->is_extern = scan_literal(&title, ".extern");
    return true;
}

const struct scheduler slurm_scheduler = {
    .name = "slurm",
    .daemon = "slurmstepd",
    .launcher = "srun",
    .classify = classify,
    .has_steps = true,
    /* slurmstepd first sends SIGTSTP, and gives the tasks this long to prepare. */
    .freeze_delay_ns = 2 * SECOND,
    .job_id_from_title = job_id_from_title,
    .details_from_task = slurm_details_from_task,
    .details_from_hook = slurm_details_from_hook,
};
