/* One user's message, with its headers. */
#ifndef JOBS_DIGEST_LETTER_H
#define JOBS_DIGEST_LETTER_H

#include "jobs/digest/tally.h"

struct letter {
    const char *to;
    const char *from; /* or null */
    struct period period;
    struct tallied_job *const *jobs; /* those with facts are described, and the rest counted */
    size_t count;
};

/* Whether it is no more than one plain address, and so can go in a header or to sendmail. */
bool letter_is_address(const char *text);

double letter_hours(const struct letter *letter, enum waste waste);
void letter_write(const struct letter *letter, struct text *message);

#endif
