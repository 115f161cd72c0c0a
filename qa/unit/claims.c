#include "agent/batch/details.h"
#include "agent/energy/energy.h"
#include "agent/tracker/job_energy.h"
#include "support.h"

#include <stdlib.h>

static const struct {
    const char *first;
    const char *second;
    const char *merged;
} merges[] = {
    {"0,3", "3,1", "0,3,1"},
    {"1", "11,1", "1,11"},
    {"GPU-5e6f-00aa", "MIG-77,GPU-5e6f-00aa", "GPU-5e6f-00aa,MIG-77"},
    {"NoDevFiles", NULL, ""},
    {",,2,-1,3x,99999999999,GPU-a;b,GPU-a\nb, 4", "", "2"},
};

START_TEST(lists_merge)
{
    struct text list = {0};
    gpu_list_merge(&list, merges[_i].first);
    gpu_list_merge(&list, merges[_i].second);
    assert_text(&list, merges[_i].merged);
}
END_TEST

START_TEST(a_list_stays_short)
{
    struct text list = {0};
    struct text more = {0};
    for (uint32_t i = 0; i < 10000; i++)
        text_append_format(&more, "%u,", i);
    gpu_list_merge(&list, more.data);
    ck_assert_uint_le(list.length, MAX_GPU_LIST_BYTES);
    ck_assert_uint_gt(gpu_list_count(list.data), 256);
    text_free(&list);
    text_free(&more);
}
END_TEST

/* By index Slurm's numbers are 0 to 2, 3 and 4; by minor they are 1 to 3, 4 and 0. */
static struct gpu gpus[] = {
    {"GPU-a", "", 0, 1, 3}, {"GPU-b", "", 1, 2}, {"GPU-c", "", 2, 0}, {"GPU-d", "", -1, -1}};

static const struct {
    const char *list;
    enum gpu_ids numbering;
    uint32_t slices[COUNT_OF(gpus)];
} numberings[] = {
    {"0", GPU_IDS_INDEX, {1, 0, 0}},     {"1,2,3", GPU_IDS_INDEX, {2, 1, 0}},
    {"4", GPU_IDS_INDEX, {0, 0, 1}},     {"5", GPU_IDS_INDEX, {0, 0, 0}},
    {"0", GPU_IDS_MINOR, {0, 0, 1}},     {"3,4", GPU_IDS_MINOR, {1, 1, 0}},
    {"GPU-b", GPU_IDS_MINOR, {0, 1, 0}}, {"GPU-c,4,GPU-", GPU_IDS_INDEX, {0, 0, 1}},
};

START_TEST(numbers_name_cards)
{
    const struct readings readings = {.gpus = gpus, .gpu_count = COUNT_OF(gpus)};
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        ck_assert_uint_eq(
            gpu_slices_listed(numberings[_i].list, &readings, i, numberings[_i].numbering),
            numberings[_i].slices[i]);
}
END_TEST

#define HOOK .has_hook_list = true, .has_list = true, .is_listed = true
#define ENVIRONMENT .has_list = true, .is_listed = true
#define USING .is_using = true, .was_using = true

/* The older job is first. */
static const struct {
    struct gpu_evidence evidence[2];
    enum gpu_ownership ownerships[2];
} contests[] = {
    {{{ENVIRONMENT}, {HOOK}}, {OWNERSHIP_NONE, OWNERSHIP_SOLE}},
    {{{ENVIRONMENT}, {ENVIRONMENT, USING}}, {OWNERSHIP_NONE, OWNERSHIP_SOLE}},
    {{{ENVIRONMENT}, {ENVIRONMENT, .was_using = true}}, {OWNERSHIP_NONE, OWNERSHIP_SOLE}},
    {{{ENVIRONMENT}, {.was_using = true}}, {OWNERSHIP_NONE, OWNERSHIP_SOLE}},
    {{{ENVIRONMENT}, {ENVIRONMENT}}, {OWNERSHIP_SOLE, OWNERSHIP_DISPUTED}},
    {{{.has_list = true, .was_using = true}, {ENVIRONMENT}}, {OWNERSHIP_NONE, OWNERSHIP_SOLE}},
    {{{HOOK, .is_empty = true}, {HOOK}}, {OWNERSHIP_NONE, OWNERSHIP_SOLE}},
    {{{HOOK}, {HOOK, USING}}, {OWNERSHIP_SHARED, OWNERSHIP_SHARED}},
    {{{HOOK}, {USING}}, {OWNERSHIP_SHARED, OWNERSHIP_SHARED}},
};

START_TEST(contest)
{
    struct gpu_claim claims[2];
    for (size_t i = 0; i < 2; i++)
        claims[i] = (struct gpu_claim){{0, 10}, gpu_claim_rank(contests[_i].evidence[i])};
    for (size_t i = 0; i < 2; i++) {
        ck_assert_int_ne(claims[i].rank, RANK_NONE);
        ck_assert_int_eq(gpu_claim_ownership(claims, 2, i, false), contests[_i].ownerships[i]);
        ck_assert_int_eq(gpu_claim_ownership(claims, 2, i, true), OWNERSHIP_SHARED);
    }
    claims[1].life = (struct span){10, 20};
    for (size_t i = 0; i < 2; i++)
        ck_assert_int_eq(gpu_claim_ownership(claims, 2, i, false), OWNERSHIP_SOLE);
}
END_TEST

START_TEST(a_visit_gives_no_claim_where_the_hook_has_spoken)
{
    struct gpu_evidence visitor = {.has_hook_list = true, .has_list = true, .was_using = true};
    ck_assert_int_eq(gpu_claim_rank(visitor), RANK_NONE);
    ck_assert_int_eq(gpu_claim_rank((struct gpu_evidence){0}), RANK_NONE);
}
END_TEST

#define SHARE ";E 5000 20 1 0,GPU-b"
#define FIRST ";G 1 2 3 4 - 0 2 1 0 700 800 GPU-a"

static const struct {
    const char *text;
    const char *kept;
} saved_texts[] = {
    {"", ""},
    {";E 1 2 0 ", ";E 1 2 0 "},
    {SHARE FIRST ";G - - - - - - 0 0 1 - - GPU-b", SHARE FIRST ";G - - - - - - 0 0 1 - - GPU-b"},
    {SHARE FIRST FIRST, SHARE FIRST},
    {SHARE ";G 1 2 3 4 - 0 3 1 0 700 800 GPU-a", SHARE},
    {SHARE ";G 1 2 3 4 - 0 2 1 0 700 800 ", SHARE},
    {SHARE ";G 1 2 3", SHARE},
    {";E - 2 0 " FIRST, ""},
    {";E 18446744073709551615 2 0 ", ""},
};

START_TEST(counters_survives)
{
    struct job_energy job = {0};
    struct text text = {0};
    job_energy_parse(saved_texts[_i].text, &job);
    job_energy_format(&job, &text);
    assert_text(&text, saved_texts[_i].kept);
    if (job.gpu_count > 0)
        ck_assert_int_eq(job_gpu_energy(&job), 4);
    text_free(&job.environment_gpus);
    free(job.gpus);
}
END_TEST

SUITE(claims)
{
    ADD_TABLE(tests, lists_merge, merges);
    ADD_TABLE(tests, numbers_name_cards, numberings);
    ADD_TABLE(tests, contest, contests);
    ADD_TABLE(tests, counters_survives, saved_texts);
    tcase_add_test(tests, a_list_stays_short);
    tcase_add_test(tests, a_visit_gives_no_claim_where_the_hook_has_spoken);
}
