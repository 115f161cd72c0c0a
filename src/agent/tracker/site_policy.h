/*
 * What the agent takes over from the node's other settings: whether jobs are private, and how GPUs
 * are numbered. A worker reads the files, since they may be on a server that hangs.
 */
#ifndef AGENT_TRACKER_SITE_POLICY_H
#define AGENT_TRACKER_SITE_POLICY_H

#include "agent/batch/details.h"
#include "agent/tracker/slurm_conf.h"

struct tracker;

struct site_files {
    struct slurm_settings slurm;
    bool is_denied; /* there is a slurm.conf that the agent may not read */
    bool spool_is_private;
};

struct site_policy {
    struct site_files files;
    bool is_known; /* they have been read */
    bool is_reading;
    char *job_conf_path; /* the latest SLURM_CONF of a job's, or null */
    bool is_job_conf_new;
    char *trusted_path; /* one of those whose file a system account owns, or null */
};

/* Has the files read again, unless that is under way. */
void site_policy_refresh(struct tracker *tracker);
/* A job says where slurm.conf is, which may be in no usual place. */
void site_policy_note_job(struct tracker *tracker, const struct details *details);
void site_policy_free(struct site_policy *policy);

/* As node.privacy has it. Null until that is known. */
const char *site_policy_privacy(const struct tracker *tracker);
/* True until it is known. */
bool site_policy_is_private(const struct tracker *tracker);
/* Never GPU_IDS_AUTO. */
enum gpu_ids site_policy_gpu_ids(const struct tracker *tracker);

#endif
