#include "agent/pmda/indom.h"
#include "agent/pmda/restore.h"
#include "support.h"

enum { SEEDS = 10, EVENTS = 300, SLOTS = 12 };

/* Several are spelled alike in a name, or like another's repeat or step. */
static const char *const ids[] = {"7", "7[1]", "7_1", "7+1", "7#2", "7%232", "7.1", "1", "1.1"};

static void assert_new(char **used, size_t *count, const struct instance *instance)
{
    ck_assert(name_is_valid(instance->name));
    char *name = alloc_format("%u %s", instance->serial, instance->name);
    for (size_t i = 0; i < *count; i++) {
        if (strcmp(used[i], name) == 0)
            ck_abort_msg("%s is used twice", name);
    }
    used[(*count)++] = name;
}

static void drop(struct tracker_listener listener, struct run *units, struct run *ending)
{
    for (struct run *run = units; run < units + SLOTS; run++) {
        if (run->listener_data != NULL && (run == ending || run->job == ending))
            listener.run_dropped(listener.context, run);
    }
}

START_TEST(no_name_or_id_is_given_twice)
{
    uint64_t seed = (uint64_t)_i;
    struct tracker *tracker = alloc_zeroed(1, sizeof *tracker);
    struct registry registry = {.tracker = tracker, .id_ceiling = INT32_MAX, .restored = true};
    struct tracker_listener listener = registry_listener(&registry);
    /* Without pmdaCache, which cannot be emptied, and with a journal that has no files. */
    for (uint32_t serial = 0; serial < SERIAL_COUNT; serial++) {
        indom_init(&registry.indoms[serial], 471, serial);
        registry.indoms[serial].cached = false;
    }
    registry.journal.copies[0].fd = registry.journal.copies[1].fd = -1;

    struct run *units = alloc_zeroed(SLOTS, sizeof *units);
    char *used[EVENTS];
    size_t used_count = 0;
    int32_t last_ids[FAMILY_COUNT] = {-1, -1};
    for (int event = 0; event < EVENTS; event++) {
        struct run *run = &units[random_below(&seed, SLOTS)];
        struct run *other = &units[random_below(&seed, SLOTS)];
        if (run->listener_data != NULL) {
            drop(listener, units, run);
            indom_free_gone(&registry.indoms[random_below(&seed, 2)], INT64_MAX);
            continue;
        }
        run->job = other->listener_data != NULL ? other->job : run;
        run->id = (char *)ids[random_below(&seed, COUNT_OF(ids))];
        listener.run_listed(listener.context, run);
        const struct instance *instance = run->listener_data;
        assert_new(used, &used_count, instance);
        ck_assert_int_gt(instance->id, last_ids[instance->serial]);
        last_ids[instance->serial] = instance->id;
    }
    ck_assert_uint_gt(used_count, EVENTS / 3);
    while (used_count > 0)
        free(used[--used_count]);
    registry_free(&registry);
    free(units);
    free(tracker);
}
END_TEST

SUITE(registry)
{
    tcase_add_loop_test(tests, no_name_or_id_is_given_twice, 0, SEEDS);
}
