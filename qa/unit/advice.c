/* Each kind of advice, just on both sides of each of its thresholds. */
#include "jobs/model/advice/advice.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"
#include "suites.h"

#include <stdlib.h>

/* A host is 1000 s of 4 busy CPUs but for what its case says, in JSON with single quotes. */
#define USUAL                                                                                      \
    "'scheduler':'slurm','start':'2026-03-01T00:00:00Z','end':'2026-03-01T00:16:40Z',"             \
    "'cpus_allocated':4,'cpus_source':'hook','cpu_ns':4000e9,'oom_kills':0"

#define CPU(seconds) "'cpu_ns':" #seconds "e9"
#define ON_CPU_3(seconds) ",'percpu_ns':'0:1,3:" #seconds "000000000'"
#define QUEUED(seconds) ",'cpu_pressure_ns':" #seconds "e9"
#define UNCONFINED ",'cpus_source':'node'"
/* In MiB. */
#define MEMORY(needed, limit) "'needed':" #needed ",'limit':" #limit
#define KILLED ",'oom_kills':1"
#define GPUS(count, busy, measured)                                                                \
    "'gpus_allocated':" #count ",'gpu_busy_ns':" #busy "e9,'gpu_measured_ns':" #measured "e9"
#define GPU(busy, more) "{'gpu_measured_ns':1000e9,'gpu_busy_ns':" #busy "e9" more "}"

static const struct advice_case {
    const char *expected; /* each kind, and any request */
    const char *hosts[2];
} cases[] = {
    {"", {CPU(4000)}},
    {"", {CPU(0) ",'end':'2026-03-01T00:04:59.999Z'"}},
    {"idle", {CPU(0) ",'end':'2026-03-01T00:05:00Z'"}},
    {"", {CPU(0) ",'complete':false"}},
    {"", {CPU(0) ",'nodes':2"}},
    {"", {CPU(0), "'cpu_ns':null"}},

    {"idle", {CPU(49)}},
    {"cpu_low", {CPU(50)}},
    {"idle", {CPU(49) UNCONFINED}},
    {"cpu_low", {CPU(0), CPU(50)}},
    {"", {CPU(49) "," GPUS(1, 900, 1000)}},
    {"gpu_unused", {CPU(4000) "," GPUS(1, 0, 1000)}},
    {"idle gpu_unused", {CPU(49) "," GPUS(1, 0, 1000)}},

    {"cpu_low", {CPU(849)}},
    {"serial", {CPU(850)}},
    {"serial", {CPU(1100)}},
    {"cpu_low", {CPU(1101)}},
    {"", {CPU(1000) ",'cpus_allocated':1"}},
    {"", {CPU(1000) UNCONFINED}},
    {"", {CPU(1000) ",'cpus_allocated':null"}},
    {"serial", {CPU(1000), CPU(0)}},
    {"cpu_low", {CPU(500), CPU(500)}},

    {"piled", {CPU(1000) ON_CPU_3(900) QUEUED(500)}},
    {"serial", {CPU(1000) ON_CPU_3(899) QUEUED(500)}},
    {"serial", {CPU(1000) ON_CPU_3(900) QUEUED(499)}},
    {"piled", {CPU(850) ON_CPU_3(850) QUEUED(900)}},
    {"cpu_low", {CPU(849) ON_CPU_3(849) QUEUED(900)}},
    {"piled", {CPU(1000) ON_CPU_3(900) QUEUED(500) UNCONFINED}},
    {"", {CPU(1000) ON_CPU_3(1000) QUEUED(900) ",'cpus_allocated':1"}},
    {"piled imbalance", {CPU(4000), CPU(1000) ON_CPU_3(1000) QUEUED(900)}},
    {"one_core", {CPU(1000) ON_CPU_3(900)}},
    {"serial", {CPU(1000) ON_CPU_3(899)}},
    {"one_core", {CPU(1000) ON_CPU_3(900), CPU(1100)}},
    {"cpu_low imbalance", {CPU(1000) ON_CPU_3(900), CPU(4000)}},

    {"cpu_low", {CPU(2596)}},
    {"", {CPU(2600)}},
    {"", {CPU(2000) UNCONFINED}},
    {"", {CPU(2000) "," GPUS(1, 900, 1000)}},
    {"", {CPU(2000) ",'gpus_allocated':1"}},
    {"", {CPU(2000) ",'gpus':[{'gpu_shared':true}]"}},
    {"", {CPU(2000) "," GPUS(1, 0, 100)}},

    {"imbalance", {CPU(4000), CPU(1996)}},
    {"", {CPU(4000), CPU(2000)}},
    {"", {CPU(4000), CPU(1000) ",'cpus_allocated':1"}},
    {"cpu_low imbalance", {CPU(500), CPU(100)}},
    {"cpu_low", {CPU(499), CPU(100)}},
    {"", {CPU(4000) "," GPUS(1, 900, 1000), CPU(1200) "," GPUS(1, 900, 1000)}},
    {"imbalance", {CPU(4000) UNCONFINED, CPU(1996) UNCONFINED}},
    {"", {CPU(4000) UNCONFINED, CPU(4000) UNCONFINED ",'cpus_allocated':64"}},

    {"throttled", {CPU(1000) ",'cpu_throttled_ns':100e9"}},
    {"serial", {CPU(1000) ",'cpu_throttled_ns':99e9"}},

    {"memory_high --mem=9G", {MEMORY(7167, 10240)}},
    {"", {MEMORY(7168, 10240)}},
    {"memory_high --mem=1200M", {MEMORY(1000, 2224)}},
    {"", {MEMORY(1000, 2223)}},
    {"memory_high --mem=100M", {MEMORY(0, 4096)}},
    {"memory_high --mem=4000M", {MEMORY(3333, 65536)}},
    {"memory_high --mem=4G", {MEMORY(3334, 65536)}},
    {"memory_high --mem=5G", {MEMORY(1024, 65536), MEMORY(4096, 65536)}},
    {"", {MEMORY(1024, 4096), MEMORY(4096, 65536)}},
    {"", {MEMORY(1024, 65536), "'needed':1024"}},
    {"", {MEMORY(1024, 65536) ",'exit_code':1"}},
    {"", {MEMORY(1024, 65536) ",'exit_code':0,'exit_signal':15"}},
    {"", {MEMORY(1024, 65536) ",'oom_kills':null"}},
    {"", {MEMORY(1024, 65536) ",'state':'running'"}},
    {"", {"'charged':1024,'limit':65536"}},
    {"memory_high -R \"rusage[mem=5GB/host]\"", {MEMORY(4096, 65536) ",'scheduler':'lsf'"}},
    {"memory_high mem=1200mb", {MEMORY(1000, 65536) ",'scheduler':'pbs'"}},
    {"memory_high 5G", {MEMORY(4096, 65536) ",'scheduler':'flux'"}},

    {"", {MEMORY(9215, 10240)}},
    {"memory_low --mem=11G", {MEMORY(9216, 10240)}},
    {"", {MEMORY(8000, 10240) ",'charged':10240"}},

    {"oom --mem=15G", {MEMORY(10240, 10240) KILLED}},
    {"oom --mem=15G", {MEMORY(100, 10240) KILLED ",'charged':9216"}},
    {"oom", {MEMORY(100, 10240) KILLED ",'charged':9215"}},
    {"oom", {"'needed':100" KILLED}},
    {"oom --mem=15G", {MEMORY(100, 10240), MEMORY(100, 10240) KILLED}},
    {"oom --mem=24G", {MEMORY(20480, 32768), MEMORY(4096, 4096) KILLED}},
    {"oom --mem=300M", {MEMORY(1, 200) KILLED ",'end':'2026-03-01T00:00:01Z','complete':false"}},

    {"gpu_unused", {GPUS(1, 9, 1000)}},
    {"gpu_low", {GPUS(1, 10, 1000)}},
    {"gpu_low", {GPUS(1, 249, 1000)}},
    {"", {GPUS(1, 250, 1000)}},
    {"gpu_unused", {GPUS(2, 0, 1800)}},
    {"", {GPUS(2, 0, 1799)}},
    {"gpu_unused", {GPUS(2, 1800, 2000), GPUS(2, 19, 2000)}},
    {"", {GPUS(2, 1800, 2000), GPUS(2, 20, 2000)}},
    {"", {GPUS(1, 0, 1000), "'gpus_allocated':1"}},
    {"gpu_unused", {GPUS(2, 909, 2000) ",'gpus':[" GPU(900, "") "," GPU(9, "") "]"}},
    {"", {GPUS(2, 910, 2000) ",'gpus':[" GPU(900, "") "," GPU(10, "") "]"}},
    {"", {GPUS(1, 0, 1000) ",'gpus':[" GPU(0, ",'gpu_shared':true") "]"}},
    {"gpu_throttled", {GPUS(1, 900, 1000) ",'gpus':[" GPU(900, ",'gpu_throttled_ns':100e9") "]"}},
    {"", {GPUS(1, 900, 1000) ",'gpus':[" GPU(900, ",'gpu_throttled_ns':99e9") "]"}},
    {"gpu_errors", {"'complete':false,'gpus':[{'gpu_ecc_uncorrected':1}]"}},
    {"", {"'gpus':[{'gpu_ecc_uncorrected':0,'gpu_ecc_corrected':5}]"}},
};

static void set_in_bytes(json_t *host, const char *mebibytes, const char *field)
{
    object_set_integer(host, field, member_integer(host, mebibytes) * 1024 * 1024);
}

static struct run *make_run(enum run_type type, const json_t *object)
{
    struct run *run = run_new(type, 0);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        const json_t *value = json_object_get(object, fields[field].name);
        if (field_is_text(field))
            run_set_text(run, field, json_string_value(value));
        else if (json_is_string(value))
            run_set_number(run, field, ledger_record_time(object, fields[field].name));
        else if (json_is_boolean(value))
            run_set_number(run, field, json_is_true(value));
        else if (json_is_number(value))
            run_set_number(run, field, (int64_t)json_number_value(value));
    }
    const json_t *gpus = json_object_get(object, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        run_list_add(&run->gpus, make_run(RUN_GPU, json_array_get(gpus, i)));
    return run;
}

static struct run *make_host(size_t number, const char *members)
{
    char *text = alloc_format("{'host':'n%zu'," USUAL ",%s}", number, members);
    for (char *quote = strchr(text, '\''); quote != NULL; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *host = json_loads(text, 0, NULL);
    ck_assert_msg(host != NULL, "%s", text);
    set_in_bytes(host, "needed", "memory_needed_peak_bytes");
    set_in_bytes(host, "limit", "memory_limit_bytes");
    set_in_bytes(host, "charged", "memory_peak_bytes");
    struct run *run = make_run(RUN_JOB, host);
    json_decref(host);
    free(text);
    return run;
}

START_TEST(advice_for_a_job)
{
    struct run_list runs = {0};
    for (size_t i = 0; i < COUNT_OF(cases[_i].hosts) && cases[_i].hosts[i] != NULL; i++)
        run_list_add(&runs, make_host(i, cases[_i].hosts[i]));
    struct job job = job_join(runs, NULL);
    struct summary summary = summary_of(&job, false);
    json_t *facts = summary_to_json(&summary, NULL);
    advice_give(&summary, facts);

    struct text given = {0};
    const json_t *advice = json_object_get(facts, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        const json_t *entry = json_array_get(advice, i);
        text_append_format(&given, "%s%s", i > 0 ? " " : "", member_text(entry, "kind"));
        if (member_text(entry, "request") != NULL)
            text_append_format(&given, " %s", member_text(entry, "request"));
    }
    ck_assert_str_eq(text_string(&given), cases[_i].expected);
    text_free(&given);
    json_decref(facts);
    run_list_free(&runs);
}
END_TEST

SUITE(advice)
{
    ADD_TABLE(tests, advice_for_a_job, cases);
}
