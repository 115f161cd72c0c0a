#include "jobs/pcp/decoder.h"
#include "suites.h"

enum { MAX_VALUES = 8 };

/* A result from a pmcd, made up value by value. */
static struct field_metrics metrics;
static struct fetch_result result;
static struct run_list runs;

static void begin_result(int64_t time_s)
{
    for (size_t i = 0; i < result.series_count; i++) {
        pmValueSet *set = result.series[i].values;
        const pmValue *values = set != NULL ? set->vlist : NULL;
        for (int j = 0; set != NULL && j < set->numval; j++)
            free(values[j].value.pval);
        free(set);
    }
    fetch_result_free(&result);
    if (time_s > 0)
        result = (struct fetch_result){.series = alloc_zeroed(metrics.count, sizeof *result.series),
                                       .series_count = metrics.count,
                                       .time_ns = time_s * SECOND};
}

static void set_up(void)
{
    field_metrics_init(&metrics, all_fields(), all_fields());
    begin_result(1000);
}

static void tear_down(void)
{
    begin_result(0);
    run_list_free(&runs);
    field_metrics_free(&metrics);
}

static struct metric_values *put(enum owner owner, enum field field, int instance, int type,
                                 const void *bytes, size_t size)
{
    struct metric_values *series = &result.series[field_metrics_position(&metrics, owner, field)];
    if (series->values == NULL)
        series->values = alloc_zeroed(1, sizeof(pmValueSet) + MAX_VALUES * sizeof(pmValue));
    pmValueBlock *block = alloc_zeroed(1, sizeof *block + size);
    block->vtype = (uint8_t)type;
    block->vlen = (uint16_t)(PM_VAL_HDR_SIZE + size);
    memcpy((char *)block + PM_VAL_HDR_SIZE, bytes, size);
    pmValue *values = series->values->vlist;
    values[series->values->numval++] = (pmValue){instance, {.pval = block}};
    series->values->valfmt = PM_VAL_DPTR;
    series->type = type;
    return series;
}

static void put_number(enum owner owner, enum field field, int instance, uint64_t number)
{
    put(owner, field, instance, PM_TYPE_U64, &number, sizeof number)->units =
        (pmUnits){.dimTime = 1, .scaleTime = field == FIELD_CPU_PRESSURE ? PM_TIME_USEC : 0};
}

static void put_seconds(enum owner owner, enum field field, int instance, double seconds)
{
    put(owner, field, instance, PM_TYPE_DOUBLE, &seconds, sizeof seconds)->units =
        (pmUnits){.dimTime = 1, .scaleTime = PM_TIME_SEC};
}

static struct metric_values *put_text(enum owner owner, enum field field, int instance,
                                      const char *text)
{
    return put(owner, field, instance, PM_TYPE_STRING, text, strlen(text) + 1);
}

static void put_instance(enum owner owner, int instance, const char *name, const char *id)
{
    struct metric_values *series =
        put_text(owner, owner == OWNER_GPU ? FIELD_GPU_UUID : FIELD_ID, instance, id);
    series->names = alloc_resized(series->names, series->name_count + 1, sizeof *series->names);
    series->names[series->name_count++] = (struct instance_name){instance, alloc_string(name)};
}

static void assert_run(const struct run *run, field_set wanted, const char *expected)
{
    json_t *object = run_to_json(run, field_set_without(wanted, FIELD_SET(FIELD_TYPE)));
    char *text = json_dumps(object, JSON_COMPACT | JSON_PRESERVE_ORDER);
    for (char *quote = text; (quote = strchr(quote, '"')) != NULL;)
        *quote = '\'';
    ck_assert_str_eq(text, expected);
    free(text);
    json_decref(object);
}

START_TEST(only_what_is_needed_is_fetched_and_steps_come_last)
{
    struct field_metrics few;
    field_metrics_init(&few, FIELD_SET(FIELD_GPU_BUSY), FIELD_SET(FIELD_ATTEMPT));
    struct text names = {0};
    for (size_t i = 0; i < few.count; i++)
        text_append_format(&names, "%s%s%s ", i == few.count_without_steps ? "| " : "",
                           few.wanted[i].name + strlen("linux_cgroups."),
                           few.wanted[i].with_instance_names ? "*" : "");
    ck_assert_str_eq(
        names.data,
        "node.mode job.info.start job.info.end job.info.id* job.info.elapsed job.gpu.busy "
        "job.gpu.uuid* | step.info.start step.info.end step.info.id* step.info.elapsed ");
    text_free(&names);
    field_metrics_free(&few);
}
END_TEST

START_TEST(times_become_ns_and_what_is_out_of_range_is_unknown)
{
    put_instance(OWNER_JOB, 1, "7", "7");
    put_seconds(OWNER_JOB, FIELD_START, 1, 2.5);
    put_seconds(OWNER_JOB, FIELD_END, 1, 1e10);
    put_number(OWNER_JOB, FIELD_CPU, 1, INT64_MAX);
    put_number(OWNER_JOB, FIELD_CPU_PRESSURE, 1, 3);
    put_number(OWNER_JOB, FIELD_IO_READ, 1, UINT64_MAX);
    put_instance(OWNER_JOB, 2, "8", "8");
    put_number(OWNER_JOB, FIELD_CPU_PRESSURE, 2, INT64_MAX / 999);
    decode_result(&metrics, &result, "n1", &runs);
    assert_run(runs.items[0], field_set_without(all_fields(), fields_with_use(USE_INPUT)),
               "{'host':'n1','job':'7','start':'1970-01-01T00:00:02.500Z',"
               "'cpu_ns':9223372036854775807,'time':'1970-01-01T00:16:40.000Z','instance':'7',"
               "'cpu_pressure_ns':3000}");
    ck_assert(!run_has(runs.items[1], FIELD_CPU_PRESSURE));
}
END_TEST

START_TEST(steps_follow_their_own_attempt)
{
    put_text(OWNER_NODE, FIELD_HOST, SINGULAR, "n2");
    put_instance(OWNER_JOB, 1, "7.pbs", "7.pbs");
    put_instance(OWNER_JOB, 2, "7.pbs#2", "7.pbs");
    put_number(OWNER_JOB, FIELD_ATTEMPT, 1, 1);
    put_number(OWNER_JOB, FIELD_ATTEMPT, 2, 2);
    put_number(OWNER_JOB, FIELD_UID, 1, 1001);
    put_instance(OWNER_STEP, 1, "7.pbs#2.a.b", "7.pbs.a.b");
    put_instance(OWNER_STEP, 2, "7.pbs.0", "7.pbs.0");
    put_instance(OWNER_STEP, 3, "9.0", "9.0");
    put_number(OWNER_STEP, FIELD_UID, 1, 1002);
    decode_result(&metrics, &result, "n1", &runs);
    ck_assert_uint_eq(runs.count, 4);
    field_set wanted = fields_with_use(USE_LEDGER);
    assert_run(runs.items[1], wanted,
               "{'host':'n2','job':'7.pbs','step':'0','attempt':1,'uid':1001}");
    assert_run(runs.items[3], wanted,
               "{'host':'n2','job':'7.pbs','step':'a.b','attempt':2,'uid':1002}");
    ck_assert_int_eq(runs.items[3]->instance, 1);
}
END_TEST

static const struct {
    int64_t given, in_set, in_root, in_host, in_step;
    const char *job, *step;
} allocations[] = {
    {4, 2, 8, 8, 2, "4 hook", "2 cpuset"},    {4, 8, 8, 8, 8, "4 hook", "4 hook"},
    {-1, 2, 8, 8, 2, "2 cpuset", "2 cpuset"}, {-1, 6, 6, 8, -1, "6 node", "6 node"},
    {0, -1, -1, 8, 3, "8 node", "3 cpuset"},  {-1, -1, -1, -1, 3, "-1 -", "3 cpuset"},
    {-1, -1, -1, -1, -1, "-1 -", "-1 -"},
};

static void assert_cpus(const struct run *run, const char *expected)
{
    char text[32];
    snprintf(text, sizeof text, "%d %s", (int)run_number(run, FIELD_CPUS_ALLOCATED),
             run_has(run, FIELD_CPUS_SOURCE) ? run_text(run, FIELD_CPUS_SOURCE) : "-");
    ck_assert_str_eq(text, expected);
}

START_TEST(cpus_come_from_the_best_source)
{
    put_instance(OWNER_JOB, 1, "7", "7");
    put_instance(OWNER_STEP, 1, "7.0", "7.0");
    put_number(OWNER_JOB, FIELD_CPUS_GIVEN, 1, (uint64_t)allocations[_i].given);
    put_number(OWNER_JOB, FIELD_CPUS_IN_SET, 1, (uint64_t)allocations[_i].in_set);
    put_number(OWNER_NODE, FIELD_CPUS_IN_ROOT, 0, (uint64_t)allocations[_i].in_root);
    put_number(OWNER_NODE, FIELD_CPUS_IN_HOST, SINGULAR, (uint64_t)allocations[_i].in_host);
    put_number(OWNER_STEP, FIELD_CPUS_IN_SET, 1, (uint64_t)allocations[_i].in_step);
    decode_result(&metrics, &result, "n1", &runs);
    assert_cpus(runs.items[0], allocations[_i].job);
    assert_cpus(runs.items[1], allocations[_i].step);
}
END_TEST

START_TEST(gpus_and_the_energy_source_go_to_their_job)
{
    put_text(OWNER_NODE, FIELD_ENERGY_SOURCE, SINGULAR, "rapl");
    put_instance(OWNER_JOB, 1, "7", "7");
    put_instance(OWNER_JOB, 2, "70", "70");
    put_number(OWNER_JOB, FIELD_ENERGY, 1, 900);
    put_number(OWNER_JOB, FIELD_GPU_ENERGY, 1, 500);
    static const char *const names[] = {"7::gpu10", "7::gpu2", "7::gpu3"};
    for (int i = 0; i < 3; i++)
        put_instance(OWNER_GPU, i, names[i], "uuid");
    for (int i = 0; i < 2; i++) {
        put_number(OWNER_GPU, FIELD_GPU_ENERGY, i, 1);
        put_number(OWNER_GPU, FIELD_GPU_BUSY, i, 20);
        put_number(OWNER_GPU, FIELD_GPU_MEMORY_PEAK, i, 9 - (uint64_t)i);
        put_number(OWNER_GPU, FIELD_GPU_MEMORY_USED, i, 5);
    }
    decode_result(&metrics, &result, NULL, &runs);
    field_set wanted = field_set_union(fields_with_use(USE_LEDGER), fields_with_use(USE_LIVE));
    assert_run(runs.items[0], wanted,
               "{'job':'7','gpus_allocated':3,'energy_uj':900,'gpu_energy_uj':500,'gpu_busy_ns':40,"
               "'gpu_memory_peak_bytes':9,'energy_source':'rapl'}");
    assert_run(runs.items[1], wanted, "{'job':'70'}");
    ck_assert_str_eq(run_text(runs.items[0]->gpus.items[0], FIELD_GPU), "gpu2");
    ck_assert_str_eq(run_text(runs.items[0]->gpus.items[2], FIELD_GPU), "gpu10");
}
END_TEST

static void put_job_with_parts(int instance, double start_s, uint64_t amount)
{
    put_instance(OWNER_JOB, instance, "7", "7");
    put_instance(OWNER_STEP, instance, "7.0", "7.0");
    put_instance(OWNER_GPU, instance, "7::gpu0", "uuid");
    for (enum owner owner = OWNER_JOB; owner <= OWNER_STEP; owner++) {
        put_seconds(owner, FIELD_START, instance, start_s);
        put_number(owner, FIELD_CPU, instance, amount);
    }
    put_number(OWNER_GPU, FIELD_GPU_BUSY, instance, amount);
}

/* The older job has the same name, and in the oldest archive the same instance number too. */
START_TEST(jobs_of_one_name_keep_their_own_last_values)
{
    struct decoder *decoder = decoder_new(&metrics);
    static const int64_t times_s[] = {9000, 8000, 200, 150};
    for (size_t i = 0; i < COUNT_OF(times_s); i++) {
        decoder_begin(decoder, "n1");
        begin_result(times_s[i]);
        put_job_with_parts(1, i < 2 ? 7000 : 100, (uint64_t)times_s[i]);
        decoder_add(decoder, &result, NULL);
    }
    decoder_finish(decoder, &runs);
    decoder_finish_for_report(runs, 9000 * SECOND);
    ck_assert_uint_eq(runs.count, 4);
    field_set wanted =
        FIELD_SET(FIELD_CPU, FIELD_GPU_BUSY, FIELD_END, FIELD_COMPLETE, FIELD_STATE, FIELD_TIME);
    assert_run(runs.items[0], wanted,
               "{'cpu_ns':9000,'gpu_busy_ns':9000,'state':'running',"
               "'time':'1970-01-01T02:30:00.000Z'}");
    assert_run(runs.items[2], wanted,
               "{'end':'1970-01-01T00:03:20.000Z','complete':false,'cpu_ns':200,'gpu_busy_ns':200,"
               "'state':'ended'}");
    assert_run(runs.items[3], wanted,
               "{'end':'1970-01-01T00:03:20.000Z','complete':false,'cpu_ns':200,'state':'ended'}");
}
END_TEST

SUITE(decoder)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, only_what_is_needed_is_fetched_and_steps_come_last);
    tcase_add_test(tests, times_become_ns_and_what_is_out_of_range_is_unknown);
    tcase_add_test(tests, steps_follow_their_own_attempt);
    ADD_TABLE(tests, cpus_come_from_the_best_source, allocations);
    tcase_add_test(tests, gpus_and_the_energy_source_go_to_their_job);
    tcase_add_test(tests, jobs_of_one_name_keep_their_own_last_values);
}
