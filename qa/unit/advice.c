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
#define MEMORY(needed, limit) "'needed':" #needed ",'sufficient':" #needed ",'limit':" #limit
#define PER(form, each) ",'memory_requested_per':'" #form "','each':" #each
#define OPTION(text) ",'cpu_option':'" text "'"
#define CORES(count, used) ",'cores_allocated':" #count ",'cores_used':" #used
#define TAKEN(seconds) ",'cpu_others_ns':" #seconds "e9"
#define TIME_LIMIT(seconds) "'time_limit_s':" #seconds
#define TIMED_OUT ",'deadline':'2026-03-01T00:16:40Z'"
#define STEPS(...) ",'steps':[" __VA_ARGS__ "]"
#define STEP(id, from, to, more)                                                                   \
    "{'step':'" #id "','start':'2026-03-01T00:" from "Z','end':'2026-03-01T00:" to "Z'" more "}"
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
    {"memory_high --mem=120M", {MEMORY(100, 376)}},
    {"", {MEMORY(100, 375)}},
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

    /* A spike, or a working set; and old records, in which nothing is shown to be cache. */
    {"memory_high --mem=1000M", {MEMORY(100, 4096) ",'sufficient':804"}},
    {"", {MEMORY(100, 4096) ",'sufficient':2868"}},
    {"memory_high --mem=1000M", {"'needed':100,'limit':4096,'charged':804,'fs_read_bytes':4e9"}},
    {"", {"'needed':100,'limit':4096,'charged':4096,'fs_read_bytes':4e9"}},
    {"memory_high --mem=120M", {MEMORY(100, 4096) ",'charged':4096"}},
    {"", {"'needed':100,'limit':4096"}},
    {"", {MEMORY(1024, 65536) ",'oom_kills_complete':false"}},
    {"", {MEMORY(1024, 65536) ",'derived_exit_code':1"}},
    {"", {MEMORY(1024, 65536) ",'derived_exit_signal':11"}},
    {"memory_high --mem=1300M", {MEMORY(1024, 65536) ",'derived_exit_signal':15"}},

    {"memory_high --mem-per-cpu=300M", {MEMORY(1000, 8192) PER(cpu, 2048)}},
    {"memory_high --mem-per-cpu=300M", {MEMORY(1000, 8192) PER(cpu, null)}},
    {"memory_high --mem-per-cpu=300M",
     {MEMORY(1000, 8192) PER(cpu, 2048) UNCONFINED ",'cpus_allocated':64"}},
    {"memory_high --mem-per-cpu=1200M",
     {MEMORY(2000, 16384) PER(cpu, 4096), MEMORY(1000, 4096) ",'cpus_allocated':1," CPU(1000)}},
    {"memory_high --mem-per-gpu=600M", {MEMORY(1000, 8192) PER(gpu, 4096) ",'gpus_allocated':2"}},
    {"oom --mem-per-cpu=3100M", {MEMORY(8192, 8192) PER(cpu, 2048) KILLED}},
    /* AllowedRAMSpace is 25, 25, 50 and 200. */
    {"memory_low --mem=10G", {MEMORY(2000, 2048) PER(node, 8192)}},
    {"memory_high --mem=2400M", {MEMORY(500, 2048) PER(node, 8192)}},
    {"memory_high --mem=2400M", {MEMORY(1000, 8192) PER(node, 16384)}},
    {"memory_high --mem=1200M", {MEMORY(1000, 8192) PER(node, 4096)}},

    {"memory_high --mem-per-cpu=1200M",
     {MEMORY(1100, 16384) PER(cpu, 4096)
          STEPS(STEP(0, "00:00", "16:40", ",'cpus_allocated':1,'limit':4096,'charged':1000"))}},
    {"memory_high --mem=4000M",
     {MEMORY(100, 16384) STEPS(STEP(0, "00:00", "10:00", ",'limit':2000") "," STEP(
         1, "09:00", "16:40", ",'limit':2000"))}},
    {"memory_high --mem=2000M",
     {MEMORY(100, 16384) STEPS(STEP(0, "00:00", "10:00", ",'limit':2000") "," STEP(
         1, "10:00", "16:40", ",'limit':2000"))}},
    {"oom",
     {MEMORY(100, 200)
          KILLED STEPS(STEP(0, "00:00", "16:40", ",'limit':100,'charged':100" KILLED))}},
    {"oom --mem-per-cpu=160M",
     {MEMORY(100, 400) PER(cpu, 100) KILLED STEPS(
         STEP(0, "00:00", "16:40", ",'cpus_allocated':1,'limit':100,'charged':100" KILLED))}},

    {"memory_swap --mem=63G", {MEMORY(32768, 32768) ",'swap':20480,'sufficient':53248," CPU(400)}},
    {"memory_high --mem=3100M", {MEMORY(1536, 32768) ",'swap':1024,'sufficient':2560"}},
    {"memory_throttled --mem=12G",
     {MEMORY(10240, 15360) ",'high':10240,'memory_high_hits':9," CPU(400)}},
    {"memory_high --mem=1200M", {MEMORY(1000, 15360) ",'high':10240,'memory_high_hits':9"}},
    {"", {MEMORY(8000, 15360) ",'high':10240,'memory_high_hits':0"}},

    {"escaped", {MEMORY(1, 8192) "," CPU(0) ",'escaped_cpu_ns':50e9"}},
    {"idle memory_high --mem=100M", {MEMORY(1, 8192) "," CPU(0) ",'escaped_cpu_ns':49e9"}},
    {"escaped", {CPU(4000) ",'escaped_cpu_ns':400e9"}},
    {"", {CPU(4000) ",'escaped_cpu_ns':399e9"}},
    {"escaped", {MEMORY(1, 8192) ",'escaped':256"}},
    {"memory_high --mem=100M", {MEMORY(1, 8192) ",'escaped':255"}},

    /* Two cores of two threads. */
    {"", {CPU(2000) CORES(2, 2)}},
    {"", {CPU(1300) CORES(2, 2)}},
    {"cpu_low", {CPU(1299) CORES(2, 2)}},
    {"cpu_low", {CPU(2000) CORES(2, 1)}},
    {"serial", {CPU(1000) CORES(2, 1)}},
    {"", {CPU(1000) ON_CPU_3(1000) ",'cpus_allocated':2" CORES(1, 1)}},

    {"cpu_taken", {CPU(430) ",'cpus_allocated':1" TAKEN(570)}},
    {"cpu_taken", {CPU(3600) TAKEN(400)}},
    {"", {CPU(3600) TAKEN(399)}},
    {"cpu_low", {CPU(1600) TAKEN(1200)}},
    {"cpu_taken", {CPU(1600) TAKEN(1200) QUEUED(150)}},
    {"cpu_low", {CPU(1600) TAKEN(2400) QUEUED(299)}},

    {"serial --cpus-per-task=1",
     {CPU(1000) OPTION("--cpus-per-task=4") "," MEMORY(800, 1000) PER(node, 1000)}},
    {"serial --cpus-per-task=1 --mem-per-cpu=1000M",
     {CPU(1000) OPTION("--cpus-per-task=4") "," MEMORY(800, 1000) PER(cpu, 250)}},
    {"serial --cpus-per-task=1 --mem-per-cpu=8G memory_high --cpus-per-task=1 --mem-per-cpu=1200M",
     {CPU(1000) OPTION("--cpus-per-task=4") "," MEMORY(1000, 8192) PER(cpu, 2048)}},
    {"serial", {CPU(1000) OPTION("--cpus-per-task=4") PER(node, 1000) ",'exit_code':1"}},
    {"serial", {CPU(1000) OPTION("--cpus-per-task=4")}},
    {"serial", {CPU(1000) OPTION("; rm -r ~ #=4") PER(node, 1000)}},
    {"serial --cpus-per-task=1 --mem-per-cpu=1000M",
     {CPU(1000) OPTION("--cpus-per-task=3") "," MEMORY(800, 1000) PER(cpu, 250)}},
    {"serial --ntasks=1", {CPU(1000) OPTION("--ntasks=4") PER(node, 1000)}},
    {"serial",
     {CPU(1000) OPTION("--ntasks=4") PER(node, 1000) STEPS(STEP(0, "00:00", "16:40", ""))}},
    {"cpu_low --cpus-per-task=2",
     {CPU(2000) CORES(4, 2) OPTION("--cpus-per-task=4") PER(node, 1000)}},
    {"cpu_low", {CPU(2000) CORES(4, 4) OPTION("--cpus-per-task=4") PER(node, 1000)}},
    {"cpu_low", {CPU(2000) CORES(4, 2) OPTION("--cpus-per-task=2") PER(node, 1000)}},

    {"step_gaps",
     {CPU(3200) STEPS(STEP(0, "00:00", "05:00", "") "," STEP(1, "08:20", "16:40", ""))}},
    {"", {CPU(3200) STEPS(STEP(0, "00:00", "05:00", "") "," STEP(1, "08:19", "16:40", ""))}},
    {"cpu_low", {CPU(2000) STEPS(STEP(0, "00:00", "05:00", "") "," STEP(1, "08:20", "16:40", ""))}},
    {"",
     {CPU(3600)
          STEPS(STEP(0, "03:20", "16:40", "") "," STEP(batch, "00:00", "16:40", "," CPU(400)))}},

    {"time_high --time=00:30:00", {TIME_LIMIT(3600)}},
    {"", {TIME_LIMIT(3599)}},
    {"", {TIME_LIMIT(86400) ",'exit_code':1"}},
    {"serial --cpus-per-task=1 time_high --time=00:55:00",
     {TIME_LIMIT(86400) "," CPU(1000) OPTION("--cpus-per-task=4") PER(node, 1000)}},
    {"time_low --time=00:30:00", {TIME_LIMIT(1111)}},
    {"", {TIME_LIMIT(1112)}},
    {"timeout --time=00:35:00", {TIME_LIMIT(1000) TIMED_OUT "," MEMORY(1, 8192)}},
    {"timeout_idle idle", {TIME_LIMIT(1000) TIMED_OUT "," CPU(0)}},
    {"timeout --time=2-00:00:00",
     {TIME_LIMIT(86400) TIMED_OUT ",'start':'2026-02-28T00:16:40Z'," CPU(345600)}},

    {"", {MEMORY(9215, 10240)}},
    {"memory_low --mem=11G", {MEMORY(9216, 10240)}},
    {"", {MEMORY(8000, 10240) ",'charged':10240"}},

    {"oom --mem=15G", {MEMORY(10240, 10240) KILLED}},
    {"oom --mem=15G", {"'needed':100,'limit':10240,'charged':9216" KILLED}},
    {"oom", {"'needed':100,'limit':10240,'charged':9215" KILLED}},
    {"oom", {MEMORY(100, 10240) KILLED ",'charged':10240"}},
    {"oom", {"'needed':100" KILLED}},
    {"oom --mem=15G", {MEMORY(100, 10240), "'needed':100,'limit':10240" KILLED}},
    {"oom --mem=24G", {MEMORY(20480, 32768), MEMORY(4096, 4096) KILLED}},
    {"oom --mem=300M", {MEMORY(200, 200) KILLED ",'end':'2026-03-01T00:00:01Z','complete':false"}},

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

static void set_sizes(json_t *object)
{
    static const char *const names[][2] = {
        {"needed", "memory_needed_peak_bytes"},  {"limit", "memory_limit_bytes"},
        {"charged", "memory_peak_bytes"},        {"sufficient", "memory_sufficient_bytes"},
        {"each", "memory_requested_each_bytes"}, {"swap", "swap_peak_bytes"},
        {"high", "memory_high_bytes"},           {"escaped", "escaped_memory_bytes"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        object_set_integer(object, names[i][1], member_integer(object, names[i][0]) * 1024 * 1024);
}

static struct run *make_run(enum run_type type, json_t *object)
{
    set_sizes(object);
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

static struct run *make_host(size_t number, const char *members, struct run_list *steps)
{
    char *text = alloc_format("{'host':'n%zu'," USUAL ",%s}", number, members);
    for (char *quote = strchr(text, '\''); quote != NULL; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *host = json_loads(text, 0, NULL);
    ck_assert_msg(host != NULL, "%s", text);
    struct run *run = make_run(RUN_JOB, host);
    const json_t *own = json_object_get(host, "steps");
    for (size_t i = 0; i < json_array_size(own); i++) {
        run_list_add(steps, make_run(RUN_STEP, json_array_get(own, i)));
        run_copy_field(steps->items[steps->count - 1], run, FIELD_HOST);
    }
    json_decref(host);
    free(text);
    return run;
}

START_TEST(advice_for_a_job)
{
    struct run_list runs = {0};
    struct run_list steps = {0};
    for (size_t i = 0; i < COUNT_OF(cases[_i].hosts) && cases[_i].hosts[i] != NULL; i++)
        run_list_add(&runs, make_host(i, cases[_i].hosts[i], &steps));
    struct job job = job_join(runs, &steps);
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
    run_list_free(&steps);
}
END_TEST

SUITE(advice)
{
    ADD_TABLE(tests, advice_for_a_job, cases);
}
