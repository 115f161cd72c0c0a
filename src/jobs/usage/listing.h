/* The totals as a table for people to read. */
#ifndef JOBS_USAGE_LISTING_H
#define JOBS_USAGE_LISTING_H

#include "jobs/usage/survey.h"

void listing_write(const struct survey *survey, FILE *stream);

#endif
