/* A site's own layouts, from patterns such as "/sge/uid_{uid}/job.{job}/task.{step}". */
#ifndef BATCH_SITE_H
#define BATCH_SITE_H

#include "batch/batch.h"
#include "common/config.h"

struct site_layouts {
    const struct config *config;
    struct scheduler schedulers[MAX_LAYOUTS];
};

void site_layouts_init(struct site_layouts *site, const struct config *config);

/* As batch_classify, and then the patterns for what no known scheduler claims. */
struct batch_place site_classify(const struct site_layouts *site, const struct batch_place *parent,
                                 const char *parent_path, const char *name, bool by_root,
                                 struct batch_id *id);

#endif
