/* The labels that say whose an archive or an instance is. */
#ifndef JOBS_RECORD_LABELS_H
#define JOBS_RECORD_LABELS_H

#include "jobs/record/unit.h"

/* Both fill in a set that is all zeros, and that labels_free must free. */

/* The agent's own: pmlogger 6.0.3 does not keep them, and asking costs a request. */
void labels_of_instance(pmLabelSet *set, int instance, const struct unit *unit);
/* `source` has the context labels of pmcd, if any. */
void labels_of_archive(pmLabelSet *set, const pmLabelSet *source, const char *host,
                       const char *cluster, const struct unit *job);
void labels_free(pmLabelSet *set);

#endif
