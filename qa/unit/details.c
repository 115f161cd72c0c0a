#include "agent/batch/batch.h"
#include "common/hostlist.h"
#include "support.h"

#include <stdlib.h>

enum { UNKNOWN = -1 };

static const struct {
    const char *list;
    const char *host;
    int position;
} hosts[] = {
    {"n1", "n1", 0},
    {"node[001-100]", "node100", 99},
    {"node[08-10,15],gpu3", "gpu3", 4},
    {"node[8-10]", "node10", 2},
    {"r[1-2]n[1-3]-ib", "r2n2-ib", 4},
    {"node[001-100]", "node1", UNKNOWN},
    {"node[3-1],x", "x", UNKNOWN},
    {"node[1,x", "x", UNKNOWN},
    {"node[1x],x", "x", UNKNOWN},
    {"node[0-4000000000],x", "x", UNKNOWN},
};

START_TEST(host_position)
{
    size_t position = 0;
    bool found = hostlist_position(hosts[_i].list, hosts[_i].host, &position);
    ck_assert_int_eq(found ? (int)position : UNKNOWN, hosts[_i].position);
}
END_TEST

static const struct {
    const char *list;
    int count;
} counts[] = {
    {"n1,,[::1]:4", 2},
    {"r[1-2]n[08-10,15]-ib,x", 9},
    {"n[1-1000]x[1-1000][1][1]", 1000000},
    {"n[1-2000]x[1-1000]", UNKNOWN},
    {"n[0-4294967295][0-4294967295]", UNKNOWN},
    {"n[1-2", UNKNOWN},
    {"n]", UNKNOWN},
    {",", UNKNOWN},
};

START_TEST(host_count)
{
    size_t count = 0;
    bool counted = hostlist_count(counts[_i].list, &count);
    ck_assert_int_eq(counted ? (int)count : UNKNOWN, counts[_i].count);
}
END_TEST

static const char *script;

/* Of job 20. Spaces stand for the NULs. */
static struct details parse(const char *variables,
                            void (*parser)(const struct environment *, struct details *))
{
    char *entries = alloc_string(variables);
    size_t length = strlen(entries);
    for (size_t i = 0; i < length; i++) {
        if (entries[i] == ' ')
            entries[i] = '\0';
    }
    struct details details = {0};
    parser(&(struct environment){entries, length, "20", script}, &details);
    free(entries);
    return details;
}

#define NODES "SLURM_NODELIST=n[1-4] "

static const struct {
    const char *variables;
    enum detail detail;
    int number;
} hook_numbers[] = {
    {"SLURM_JOB_CPUS_PER_NODE=72(x4) ", DETAIL_CPUS, 72},
    {NODES "SLURMD_NODENAME=n2 SLURM_JOB_CPUS_PER_NODE=72(x2),36,8 ", DETAIL_CPUS, 72},
    {NODES "SLURMD_NODENAME=n3 SLURM_JOB_CPUS_PER_NODE=72(x2),36,8 ", DETAIL_CPUS, 36},
    {NODES "SLURMD_NODENAME=n9 SLURM_JOB_CPUS_PER_NODE=72(x2),36,8 ", DETAIL_CPUS, UNKNOWN},
    {"SLURM_JOB_CPUS_PER_NODE=72", DETAIL_CPUS, UNKNOWN},
    {"SLURM_JOB_CPUS_PER_NODE=1 SLURM_JOB_GPUS= ", DETAIL_GPUS, 0},
    {"SLURM_JOB_GPUS=0,3,5 ", DETAIL_GPUS, 3},
    {"SLURM_JOB_GPUS= ", DETAIL_GPUS, UNKNOWN},
    {"SLURM_JOB_RESTART_COUNT=2 ", DETAIL_ATTEMPT, 3},
    {"SLURM_JOB_RESTART_COUNT=-1 ", DETAIL_ATTEMPT, UNKNOWN},
    {"SLURM_JOB_EXIT_CODE2=3:0 ", DETAIL_EXIT_CODE, 3},
    {"SLURM_JOB_EXIT_CODE2=0:9 ", DETAIL_EXIT_SIGNAL, 9},
    {"SLURM_JOB_EXIT_CODE2= ", DETAIL_EXIT_CODE, UNKNOWN},
    {"SLURM_JOB_DERIVED_EC=768 ", DETAIL_DERIVED_CODE, 3},
    {"SLURM_JOB_DERIVED_EC=253 ", DETAIL_DERIVED_SIGNAL, 125},
    {"SLURM_JOB_DERIVED_EC=4294967294 ", DETAIL_DERIVED_CODE, UNKNOWN},
    {"SLURM_JOB_START_TIME=1000 SLURM_JOB_END_TIME=4600 ", DETAIL_TIME_LIMIT, 3600},
    {"SLURM_JOB_START_TIME=1000 SLURM_JOB_END_TIME=4600 ", DETAIL_DEADLINE, 4600},
    {"SLURM_JOB_START_TIME=1000 SLURM_JOB_END_TIME=31537000 ", DETAIL_DEADLINE, UNKNOWN},
};

START_TEST(hook_number)
{
    struct details details = parse(hook_numbers[_i].variables, slurm_scheduler.details_from_hook);
    enum detail detail = hook_numbers[_i].detail;
    ck_assert_int_eq(details_has(&details, detail) ? (int)details_number(&details, detail)
                                                   : UNKNOWN,
                     hook_numbers[_i].number);
    details_free(&details);
}
END_TEST

START_TEST(hook_with_a_credential_vouches_for_no_account)
{
    struct details details =
        parse("SLURM_JOB_ACCOUNT= SLURM_JOB_CPUS_PER_NODE=1 ", slurm_scheduler.details_from_hook);
    ck_assert(details_has(&details, DETAIL_ACCOUNT));
    ck_assert_ptr_null(details.texts[DETAIL_ACCOUNT]);
    details =
        parse("SLURM_JOB_ACCOUNT= SLURM_JOB_CPUS_PER_NODE= ", slurm_scheduler.details_from_hook);
    ck_assert(!details_has(&details, DETAIL_ACCOUNT));
}
END_TEST

#define BATCH "/var/spool/slurmd/job00020/slurm_script"
#define APPENDED "SLURM_ARRAY_JOB_ID=10 SLURM_ARRAY_TASK_ID=3 "
#define REORDERED "SLURM_ARRAY_TASK_ID=3 PATH=/bin SLURM_ARRAY_JOB_ID=10 "

static const struct {
    const char *variables;
    const char *script;
    enum detail detail;
    const char *text;
} task_texts[] = {
    {APPENDED, BATCH, DETAIL_ARRAY, "10_3"},
    {REORDERED, BATCH, DETAIL_ARRAY, NULL},
    {REORDERED, "input.dat", DETAIL_ARRAY, "10_3"},
    {"SLURM_ARRAY_TASK_ID=3 PATH=/bin SLURM_ARRAY_JOB_ID=20 ", BATCH, DETAIL_ARRAY, "20_3"},
    {"SLURM_JOB_ID_HET_GROUP_0=19 SLURM_JOB_ID_HET_GROUP_1=20 ", NULL, DETAIL_HET, "19+1"},
    {"SLURM_JOB_ID_HET_GROUP_0=7 SLURM_JOB_ID_HET_GROUP_1=8 ", NULL, DETAIL_HET, NULL},
    {"SLURM_MEM_PER_CPU=200 ", NULL, DETAIL_MEMORY_PER, "cpu"},
    {"SLURM_MEM_PER_CPU=200 SLURM_MEM_PER_NODE=900 ", NULL, DETAIL_MEMORY_PER, NULL},
};

START_TEST(task_text)
{
    script = task_texts[_i].script;
    struct details details = parse(task_texts[_i].variables, slurm_scheduler.details_from_task);
    ck_assert_pstr_eq(details.texts[task_texts[_i].detail], task_texts[_i].text);
    details_free(&details);
}
END_TEST

START_TEST(an_inherited_restart_count_gives_no_attempt)
{
    script = BATCH;
    struct details own = parse("SLURM_JOB_ID=20 SLURM_JOB_NUM_NODES=1 SLURM_RESTART_COUNT=2 ",
                               slurm_scheduler.details_from_task);
    struct details inherited = parse("SLURM_JOB_NUM_NODES=1 SLURM_RESTART_COUNT=2 SLURM_JOB_ID=20 ",
                                     slurm_scheduler.details_from_task);
    ck_assert_uint_eq(details_number(&own, DETAIL_ATTEMPT), 3);
    ck_assert(!details_has(&inherited, DETAIL_ATTEMPT));
}
END_TEST

START_TEST(variables_are_matched_whole)
{
    struct details details =
        parse("XSLURM_JOB_NAME=a SLURM_JOB_NAMES=b PATH=/bin ", slurm_scheduler.details_from_task);
    ck_assert_uint_eq(details.known, 0);
}
END_TEST

SUITE(details)
{
    ADD_TABLE(tests, host_position, hosts);
    ADD_TABLE(tests, host_count, counts);
    ADD_TABLE(tests, hook_number, hook_numbers);
    tcase_add_test(tests, hook_with_a_credential_vouches_for_no_account);
    ADD_TABLE(tests, task_text, task_texts);
    tcase_add_test(tests, an_inherited_restart_count_gives_no_attempt);
    tcase_add_test(tests, variables_are_matched_whole);
}
