/* How a daemon is asked to stop: SIGTERM, SIGINT, or SIGHUP unless it was started under nohup. */
#ifndef COMMON_STOP_H
#define COMMON_STOP_H

#include <signal.h>
#include <stdbool.h>

/*
 * Blocks those signals, so that none is missed or breaks into other work, and gives the mask with
 * which ppoll lets them in. A closed pipe or a file's size limit becomes the error of the write.
 */
sigset_t stop_catch_signals(void);

bool stop_was_requested(void);

#endif
