/* Slurm's variables, as a task and as the Prolog and Epilog get them. */
#ifndef BATCH_SLURM_DETAILS_H
#define BATCH_SLURM_DETAILS_H

#include "batch/details.h"

void slurm_details_from_task(const struct environment *environment, struct details *details);
void slurm_details_from_hook(const struct environment *environment, struct details *details);

#endif
