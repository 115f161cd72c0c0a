/* Runs a program with a time-out, and takes in what it prints as that arrives. */
#ifndef JOBS_SCHEDULER_SUBPROCESS_H
#define JOBS_SCHEDULER_SUBPROCESS_H

#include "common/text.h"

#include <stdbool.h>

struct subprocess {
    const struct name_list *arguments; /* the first is looked for in PATH */
    /* Each ends with null. The caller's variables that start so are left out, and these added. */
    const char *const *dropped_variables;
    const char *const *added_variables;
    int64_t timeout_ns;
    /* Returns how many bytes it has used. The rest come again, with what follows them. May be null.
     */
    size_t (*consume)(char *output, size_t length, void *context);
    void *context;
    const struct text *input; /* or null */
};

/*
 * Returns its exit status, or a negative errno value: -ETIMEDOUT if it had to be killed, and
 * -EPROTO if a signal ended it or its output stopped short. `messages` gets its standard error.
 */
int subprocess_run(const struct subprocess *process, struct text *messages);

#endif
