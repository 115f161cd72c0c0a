/* What every target needs. docs/internals/fuzzing.md says what each covers. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "common/alloc.h"
#include "common/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* What is still to be read. It need not end with a NUL. */
struct input {
    const char *bytes;
    size_t length;
};

typedef void fuzz_target(struct input input);

void target_register(const char *name, fuzz_target *run);
/* Null if there is none. A null name finds the only one. */
fuzz_target *target_find(const char *name);

/* Heads a function body that is given `input`. */
#define TARGET(name)                                                                               \
    static void run_target(struct input input);                                                    \
    __attribute__((constructor)) static void register_this_target(void)                            \
    {                                                                                              \
        target_register(#name, run_target);                                                        \
    }                                                                                              \
    static void run_target(struct input input)

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

/* Each gives a copy with no room to spare, so that a read beyond its NUL is seen. */

/* Up to the next "%%\n", or the end. */
struct text input_part(struct input *input);
/* Without its newline. */
struct text input_line(struct input *input);

/* Both may be null. */
bool same_string(const char *one, const char *other);
/* Whether it is UTF-8 with no control character but newlines. */
bool is_printable(const char *lines);

/* An empty folder, which is also the working directory until the process exits. */
const char *scratch_folder(void);
/* Makes the file and the folders above it, if need be. */
void scratch_append(const char *path, const struct text *content);

#endif
