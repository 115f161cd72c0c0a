#include "jobs/top_metrics/values.h"
#include "support.h"

enum outcome { REFUSED, PASSED_OVER, COVERED };

static const struct {
    const char *list;
    const char *metric;
    const char *instance;
    enum outcome outcome;
} wishes[] = {
    {"disk.dev", "disk.dev.read", "sda", COVERED},
    {"disk.de", "disk.dev.read", "sda", PASSED_OVER},
    {"a, b c,", "c", NULL, COVERED},
    {"a[sda, sdb ],b", "a", "sdb", COVERED},
    {"a[sda]", "a", "sda1", PASSED_OVER},
    {"a[sda]", "a", NULL, PASSED_OVER},
    {"a[1]", "a", "1 minute", COVERED},
    {"a[1]", "a", "15 minute", PASSED_OVER},
    {"a['x,]y']", "a", "x,]y", COVERED},
    {"a[4711.0::cpu3]", "a", "4711.0::cpu3", COVERED},
    {""},
    {"a["},
    {"a[]"},
    {"a[\"x]"},
    {"a[x]y"},
    {"[x]"},
    {"node1:a"},
};

START_TEST(metrics_and_instances)
{
    struct requests requests = {0};
    enum outcome outcome = requests_add(&requests, wishes[_i].list) != NULL ? REFUSED : PASSED_OVER;
    for (size_t i = 0; outcome == PASSED_OVER && i < requests.count; i++) {
        if (request_covers(&requests.items[i], wishes[_i].metric, wishes[_i].instance))
            outcome = COVERED;
    }
    ck_assert_int_eq(outcome, wishes[_i].outcome);
    requests_free(&requests);
}
END_TEST

SUITE(top_metrics)
{
    ADD_TABLE(tests, metrics_and_instances, wishes);
}
