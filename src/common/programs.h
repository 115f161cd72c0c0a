/* CPU time by program, and its text in a metric and the id journal: "gzip:1200,blastn:~300". */
#ifndef COMMON_PROGRAMS_H
#define COMMON_PROGRAMS_H

#include "common/text.h"

enum { PROGRAM_NAME_SIZE = 64, MAX_PROGRAMS_SHOWN = 5 };

struct program {
    char name[PROGRAM_NAME_SIZE];
    uint64_t cpu_ns;
    uint64_t estimated_ns; /* the part of that which was not read from its own processes */
};

/* Those with most CPU time first. All zeros is the empty list. */
struct programs {
    struct program *items;
    size_t count;
    size_t capacity;
};

/* Users choose the names, so the list has a bound: when it is full, the least is left out. */
void programs_add(struct programs *programs, const struct program *program);
/* Likewise, but it takes the place of an entry with less time, and is not added to it. */
void programs_raise(struct programs *programs, const struct program *program);
void programs_free(struct programs *programs);

/* Whether more than a twentieth of its time is estimated. The text has "~" then. */
bool program_is_estimate(const struct program *program);

/* In a name, all bytes but letters, digits and "._+-" become %XX. */
void program_append(struct text *list, const struct program *program);
/* The first MAX_PROGRAMS_SHOWN. */
void programs_append(struct text *text, const struct programs *programs);
/* Reads one entry. False at the end of the list, or where it is malformed. */
bool program_next(const char **cursor, struct program *program);
/* Adds each entry of the list, which may be null. */
void programs_add_list(struct programs *programs, const char *list);

#endif
