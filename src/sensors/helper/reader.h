/* The process that reads one source. Its messages are those of stream.h without their first word.
 */
#ifndef HELPER_READER_H
#define HELPER_READER_H

#include "sensors/orders.h"

/* For the supervisor alone. */
#define READER_ALIVE "alive\n"

__attribute__((noreturn)) void reader_run(const struct helper_settings *settings,
                                          enum power_source which, pid_t supervisor);

#endif
