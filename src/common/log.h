/* Messages to standard error, which is the agent's log. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

/* Control bytes are escaped, and a flood is cut short, since users choose the names logged. */
void log_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
