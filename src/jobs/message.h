/* Messages to the user. */
#ifndef JOBS_MESSAGE_H
#define JOBS_MESSAGE_H

/* One line on standard error, with control bytes escaped. */
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
