/* What Torque has kept of PBS: its job ids and its variables. */
#ifndef BATCH_PBS_H
#define BATCH_PBS_H

#include "batch/batch.h"

bool pbs_parse_job(const char *name, struct batch_id *id);
void pbs_details_from_cgroup(const char *parent_name, const char *id, struct details *details);
void pbs_details_from_task(const struct environment *environment, struct details *details);

#endif
