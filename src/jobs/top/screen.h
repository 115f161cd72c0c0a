/* The refreshing screen, and its keys. */
#ifndef JOBS_TOP_SCREEN_H
#define JOBS_TOP_SCREEN_H

#include "jobs/top/monitor.h"

/* Runs until the user quits or no sample is left. The first must have been taken. */
void screen_run(struct monitor *monitor);

#endif
