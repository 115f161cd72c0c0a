/* One suite for each module. CK_RUN_SUITE=NAME runs one of them. */
#ifndef UNIT_SUITES_H
#define UNIT_SUITES_H

#include "common/alloc.h"
#include "common/text.h"

#include <check.h>
#include <stdbool.h>
#include <stdlib.h>

/* Runs the test once for each row, which it finds at table[_i]. */
#define ADD_TABLE(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)COUNT_OF(table))

#define GIB (UINT64_C(1) << 30)

void register_suite(const char *name, void (*add_tests)(TCase *tests));

/* Heads a function body that adds a suite's tests to `tests`. */
#define SUITE(name)                                                                                \
    static void add_tests(TCase *tests);                                                           \
    __attribute__((constructor)) static void register_this_suite(void)                             \
    {                                                                                              \
        register_suite(#name, add_tests);                                                          \
    }                                                                                              \
    static void add_tests(TCase *tests)

#endif
