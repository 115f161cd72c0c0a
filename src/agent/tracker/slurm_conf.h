/* What the agent takes from slurm.conf and gres.conf. Reading them can block. */
#ifndef AGENT_TRACKER_SLURM_CONF_H
#define AGENT_TRACKER_SLURM_CONF_H

#include "common/config.h"

struct slurm_settings {
    bool hides_jobs;      /* by PrivateData */
    enum gpu_ids gpu_ids; /* of this host; never GPU_IDS_AUTO */
};

/*
 * Reads the slurm.conf at `path` beneath `root`, and the gres.conf beside it. Returns 0, or the
 * negative errno value with which slurm.conf or a file that it includes could not be read.
 */
int slurm_conf_read(const char *root, const char *path, const char *host,
                    struct slurm_settings *settings);

#endif
