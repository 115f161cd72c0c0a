#include "suites.h"

#include <stdbool.h>
#include <stdlib.h>

static SRunner *runner;

void register_suite(const char *name, void (*add_tests)(TCase *tests))
{
    if (runner == NULL)
        runner = srunner_create(NULL);
    Suite *suite = suite_create(name);
    TCase *tests = tcase_create(name);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_add_suite(runner, suite);
}

int main(void)
{
    /* The sanitizers explain a crash, and a leak check for each row would take most of the time. */
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
