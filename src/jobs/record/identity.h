/* Says which job or step a new instance is: a new one, a recorded one, or one known from before. */
#ifndef JOBS_RECORD_IDENTITY_H
#define JOBS_RECORD_IDENTITY_H

#include "jobs/record/table.h"

/* For the job and its steps, as far as their ids and starts are known. */
void identity_settle(struct table *table, struct unit *job, struct spool *spool, const char *host);

#endif
