/* A scheduler's list of GPUs, each by number or by UUID: "0,3", "GPU-5e6f...". */
#ifndef BATCH_GPU_LIST_H
#define BATCH_GPU_LIST_H

#include "common/text.h"

#include <stdbool.h>

enum { MAX_GPU_LIST_BYTES = 1024 };

/* Adds those of `more` that are new and well formed, while there is room. `more` may be null. */
void gpu_list_merge(struct text *list, const char *more);

uint32_t gpu_list_count(const char *list);

/* How many of a card's entries are listed: its UUID, or `count` numbers from `first`. */
uint32_t gpu_list_matches(const char *list, const char *uuid, uint32_t first, uint32_t count);

#endif
