/* What surrounds every page: its policy, its style and its script. */
#ifndef JOBS_OUTPUT_PAGE_FRAME_H
#define JOBS_OUTPUT_PAGE_FRAME_H

#include "common/text.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Both texts are markup. The script draws `data`. False, with errno set, if it cannot write. */
bool frame_write(const struct text *title, const struct text *body, const json_t *data,
                 FILE *stream);

#endif
