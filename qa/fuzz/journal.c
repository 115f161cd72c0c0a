/* An id journal, for the cgroups below. The key of each is the hash of its path. */
#include "node.h"

#include "common/config_keys.h"

TARGET(journal)
{
    static const char paths[] =
        "slurm/uid_1/job_7/step_0\nslurm/uid_1/job_8\nslurm_b/uid_1/job_7\n";
    struct config config;
    config_set_defaults(&config);
    node_prepare();
    scratch_append(NODE_JOURNAL, &(struct text){(char *)input.bytes, input.length});
    node_start_twice(&config, (struct input){paths, strlen(paths)});
    config_free(&config);
}
