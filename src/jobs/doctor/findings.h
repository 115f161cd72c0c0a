/* What the doctor found, and the two ways of printing it. */
#ifndef JOBS_DOCTOR_FINDINGS_H
#define JOBS_DOCTOR_FINDINGS_H

#include <stddef.h>

enum severity { SEVERITY_OK, SEVERITY_ADVICE, SEVERITY_PROBLEM };

struct finding {
    const char *check;
    enum severity severity;
    char *found;
    char *remedy; /* null if there is nothing to do */
};

struct findings {
    struct finding *items;
    size_t count;
    size_t capacity;
};

void findings_add(struct findings *findings, const char *check, enum severity severity,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));
/* For the finding added last. */
void findings_remedy(struct findings *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
size_t findings_count(const struct findings *findings, enum severity severity);
void findings_free(struct findings *findings);

void findings_print_text(const struct findings *findings);
void findings_print_json(const struct findings *findings, const char *host);

#endif
