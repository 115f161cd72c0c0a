/* What several suites need. */
#ifndef UNIT_SUPPORT_H
#define UNIT_SUPPORT_H

#include "suites.h"

struct cpu_times;
struct io_table;

/* Frees the text. */
void assert_text(struct text *text, const char *expected);
void assert_cpu_times(const struct cpu_times *times, const char *expected);
struct cpu_times cpu_times_from(const char *text);
/* "MAJOR:MINOR=READ_BYTES,WRITE_BYTES,READS,WRITES;" for each device. */
void assert_io_table(const struct io_table *table, const char *expected);

/* The same seed gives the same numbers on every machine. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

/* Makes an empty folder the working directory of each of these tests. */
void use_scratch_folder(TCase *tests);
void write_file(const char *path, const char *bytes, size_t length);

#endif
