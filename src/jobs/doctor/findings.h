/* What the doctor found, and the two ways of printing it. */
#ifndef JOBS_DOCTOR_FINDINGS_H
#define JOBS_DOCTOR_FINDINGS_H

#include <stddef.h>

enum verdict { VERDICT_OK, VERDICT_ADVICE, VERDICT_PROBLEM };

struct finding {
    const char *check;
    enum verdict verdict;
    char *found;
    char *remedy; /* null if there is nothing to do */
};

struct findings {
    struct finding *items;
    size_t count;
    size_t capacity;
};

void findings_add(struct findings *findings, const char *check, enum verdict verdict,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));
/* For the finding added last. */
void findings_remedy(struct findings *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
size_t findings_count(const struct findings *findings, enum verdict verdict);
void findings_free(struct findings *findings);

void findings_print_text(const struct findings *findings);
void findings_print_json(const struct findings *findings, const char *host);

#endif
