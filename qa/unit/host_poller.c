#include "jobs/pcp/host_poller.h"
#include "support.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { HOSTS = 16 };

static atomic_int opened;
static atomic_int closed;
static atomic_bool released;

/* The first host always answers. Each of the others hangs one sample later than the one before. */
static void *open_host(const char *address, void *context)
{
    (void)address, (void)context;
    int *answers_left = alloc_zeroed(1, sizeof *answers_left);
    *answers_left = opened++ == 0 ? INT32_MAX : opened;
    return answers_left;
}

static void *take(void *state, char **failure)
{
    (void)failure;
    int *answers_left = state;
    bool hangs = (*answers_left)-- <= 0;
    while (hangs && !released)
        usleep(10000);
    return alloc_zeroed(1, 1);
}

static void close_host(void *state)
{
    free(state);
    closed++;
}

START_TEST(hosts_that_hang_in_turn_cost_the_rest_no_samples)
{
    static const struct probe probe = {open_host, take, free, close_host};
    struct host hosts[HOSTS];
    for (size_t i = 0; i < HOSTS; i++)
        hosts[i] = (struct host){"host", "host"};
    struct poller_plan plan = {hosts, HOSTS, &probe, .interval_ns = 10 * MILLISECOND,
                               .timeout_ns = 500 * MILLISECOND};
    char *error = NULL;
    struct host_poller *poller = poller_start(&plan, &error);
    for (size_t failures = 0; failures < HOSTS - 1;) {
        const struct round *round = poller_await(poller);
        ck_assert(!round->dropped);
        failures = 0;
        for (size_t i = 1; i < HOSTS; i++)
            failures += round->replies[i].failure != NULL ? 1 : 0;
    }
    poller_stop(poller);
    released = true;
    while (closed < HOSTS)
        usleep(1000);
}
END_TEST

SUITE(host_poller)
{
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, hosts_that_hang_in_turn_cost_the_rest_no_samples);
}
