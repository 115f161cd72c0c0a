#include "common/clock.h"
#include "jobs/top/rows.h"
#include "support.h"

/* The host's clock is an hour ahead of ours. */
static struct fetch_result timed(int64_t asked_ms, int64_t stamped_ms, int64_t answered_ms)
{
    return (struct fetch_result){.connection = 1,
                                 .asked_ns = asked_ms * MILLISECOND,
                                 .time_ns = HOUR + stamped_ms * MILLISECOND,
                                 .answered_ns = answered_ms * MILLISECOND};
}

static const struct {
    int64_t earlier_ms[3];
    int64_t later_ms[3];
    double growth;
    double rate;
} rates[] = {
    {{0, 1, 2}, {2000, 2001, 2002}, 6, 3},
    /* Far away, slow every time, or slow on the way back. */
    {{0, 80, 160}, {100, 180, 260}, 1, 10},
    {{0, 900, 901}, {1000, 1900, 1901}, 1, 1},
    {{0, 1, 900}, {1000, 1001, 1002}, 1, 1},
    /* Jitter. */
    {{0, 1, 2}, {100, 126, 127}, 1, 8},
    /* A stall, and the sample after it. */
    {{0, 1, 2}, {100, 900, 901}, 1, NAN},
    {{100, 900, 901}, {902, 903, 904}, 1, NAN},
    {{0, 9, 9}, {10, 11, 12}, 1, NAN},
    {{0, 1, 2}, {100, 900, 901}, 0, 0},
    /* The clock was set, or the counter fell. */
    {{0, 1, 2}, {2000, 1901, 2002}, 1, NAN},
    {{0, 1, 2}, {2000, -5000, 2002}, 1, NAN},
    {{0, 1, 2}, {2000, 2001, 2002}, -1, NAN},
};

START_TEST(rate_is_right_or_unknown)
{
    const int64_t *from = rates[_i].earlier_ms;
    const int64_t *to = rates[_i].later_ms;
    struct fetch_result earlier = timed(from[0], from[1], from[2]);
    struct fetch_result later = timed(to[0], to[1], to[2]);
    double rate = fetch_result_rate(&earlier, &later, rates[_i].growth);
    ck_assert(isnan(rates[_i].rate) ? isnan(rate) : fabs(rate - rates[_i].rate) < 1e-9);
    later.connection++;
    ck_assert(isnan(fetch_result_rate(&earlier, &later, rates[_i].growth)));
}
END_TEST

enum { MAX_METRICS = 64 };

/* A host with one job, "7". */
struct node {
    struct fetch_result fetched;
    struct metric_values series[MAX_METRICS];
    pmValueSet sets[MAX_METRICS];
    struct instance_name names[MAX_METRICS];
};

static void set(struct node *node, enum owner owner, enum field field, int64_t value)
{
    size_t metric = field_metrics_position(rows_metrics(), owner, field);
    ck_assert_uint_lt(metric, MAX_METRICS);
    node->sets[metric] =
        (pmValueSet){.numval = 1, .valfmt = PM_VAL_INSITU, .vlist[0].value.lval = (int)value};
    node->names[metric].name = (char *)(owner == OWNER_GPU ? "7::gpu0" : "7");
    node->series[metric] = (struct metric_values){
        &node->sets[metric], PM_TYPE_32, {.dimTime = 1}, &node->names[metric], 1};
}

/* The node draws 800 W. Its BMC is read every 10 ms, for the last time at 50. */
static void sample_at(struct node *node, int64_t ms)
{
    int64_t read_ms = ms < 50 ? ms / 10 * 10 : 50;
    *node = (struct node){.fetched = timed(ms, ms, ms)};
    node->fetched.series = node->series;
    node->fetched.series_count = MAX_METRICS;
    set(node, OWNER_JOB, FIELD_ID, 0);
    set(node, OWNER_JOB, FIELD_ENERGY, 800000 * read_ms);
    set(node, OWNER_JOB, FIELD_ENERGY_MEASURED, read_ms * MILLISECOND);
}

static double watts_between(const struct node *earlier, const struct node *later,
                            struct held_rates *held)
{
    struct job_sample *sample = rows_build(&earlier->fetched, &later->fetched, held);
    ck_assert_uint_eq(sample->rows.count, 1);
    double watts = sample->rows.items[0].watts;
    rows_free_sample(sample);
    return watts;
}

START_TEST(watts_hold_between_readings_but_not_for_ever)
{
    struct node nodes[2] = {0};
    struct held_rates held = {0};
    for (int64_t i = 0; i < 40; i++) {
        int64_t ms = 3 * i;
        sample_at(&nodes[i % 2], ms);
        double watts = watts_between(&nodes[(i + 1) % 2], &nodes[i % 2], &held);
        ck_assert_msg(ms < 10 || ms > 81 ? isnan(watts) : fabs(watts - 800) < 1e-6, "%f W", watts);
    }
    free(held.items);
}
END_TEST

/* Of 60 ms the meter covers all, all but one reading, or a quarter, while the GPUs go on. */
static const struct {
    int64_t measured_ms;
    bool has_watts;
} outages[] = {{60, true}, {40, true}, {15, false}};

START_TEST(outage_of_the_meter_is_no_spike)
{
    struct node nodes[2];
    sample_at(&nodes[0], 0);
    sample_at(&nodes[1], 60);
    set(&nodes[1], OWNER_JOB, FIELD_ENERGY_MEASURED, outages[_i].measured_ms * MILLISECOND);
    set(&nodes[1], OWNER_GPU, FIELD_GPU_UUID, 0);
    struct held_rates held = {0};
    ck_assert(outages[_i].has_watts == !isnan(watts_between(&nodes[0], &nodes[1], &held)));
    free(held.items);
}
END_TEST

SUITE(top_rates)
{
    ADD_TABLE(tests, rate_is_right_or_unknown, rates);
    ADD_TABLE(tests, outage_of_the_meter_is_no_spike, outages);
    tcase_add_test(tests, watts_hold_between_readings_but_not_for_ever);
}
