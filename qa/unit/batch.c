#include "agent/batch/batch.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define V1_JOB "slurm/uid_1000/job_7"
#define SCOPE "system.slice/slurmstepd.scope"
#define V2_JOB SCOPE "/job_7"

/* A name that starts with "!" stands for a directory that root does not own. */
static const struct path_case {
    const char *path;
    enum batch_role role;
    const char *id; /* of the job and the step that it lies in */
} paths[] = {
    {"slurm", ROLE_TREE, ""},
    {"slurm/uid_1000", ROLE_TREE, ""},
    {V1_JOB, ROLE_JOB, "7"},
    {"slurm_n1.example.org/uid_0/job_7", ROLE_JOB, "7"},
    {"docker/3f2a/slurm_n1/uid_1000/job_4294967295", ROLE_JOB, "4294967295"},
    {V1_JOB "/!step_0", ROLE_STEP, "7.0"},
    {V1_JOB "/!step_batch/!task_12", ROLE_TASK, "7.batch"},
    {V1_JOB "/step_extern", ROLE_STEP, "7.extern"},
    {V1_JOB "/step_interactive", ROLE_STEP, "7.interactive"},
    {V1_JOB "/step_2+1", ROLE_STEP, "7.2+1"},
    {V1_JOB "/step_4294967294", ROLE_STEP, "7.batch"},
    {V1_JOB "/step_4294967295", ROLE_STEP, "7.extern"},

    {V2_JOB, ROLE_JOB, "7"},
    {"system.slice/n1.example.org_slurmstepd.scope/job_7", ROLE_JOB, "7"},
    {"system.slice/slurm_n1_slurmstepd.scope/job_7", ROLE_JOB, "7"},
    {"hpc.slice/slurmstepd.scope/job_7", ROLE_JOB, "7"},
    {"kubepods.slice/pod1/cri-3f.scope/" V2_JOB, ROLE_JOB, "7"},
    {V2_JOB "/step_0/slurm", ROLE_STEP_DAEMON, "7.0"},
    {V2_JOB "/step_0/user", ROLE_STEP_USER, "7.0"},
    {V2_JOB "/step_0/user/!task_3", ROLE_TASK, "7.0"},
    {V2_JOB "/step_0/user/task_special", ROLE_INSIDE, "7.0"},
    {SCOPE "/sEKNKTV3WPV500/step_batch", ROLE_STEP, "sEKNKTV3WPV500.batch"},

    /* Near misses. */
    {"slurm/system", ROLE_OUTSIDE, ""},
    {SCOPE "/system", ROLE_OUTSIDE, ""},
    {SCOPE "/slurmd", ROLE_OUTSIDE, ""},
    {"job_7", ROLE_OUTSIDE, ""},
    {"slurm/job_7", ROLE_OUTSIDE, ""},
    {"slurmd/uid_1000/job_7", ROLE_OUTSIDE, ""},
    {"slurm/uid_alice/job_7", ROLE_OUTSIDE, ""},
    {"slurm/uid_1000/sEKNKTV3WPV500", ROLE_OUTSIDE, ""},
    {"system.slice/notslurmstepd.scope/job_7", ROLE_OUTSIDE, ""},
    {SCOPE "/system/job_7", ROLE_OUTSIDE, ""},
    {SCOPE "/job_", ROLE_OUTSIDE, ""},
    {SCOPE "/job_07", ROLE_OUTSIDE, ""},
    {SCOPE "/job_-7", ROLE_OUTSIDE, ""},
    {SCOPE "/job_7x", ROLE_OUTSIDE, ""},
    {SCOPE "/job_4294967296", ROLE_OUTSIDE, ""},
    {SCOPE "/sEKNKTV3WPV50", ROLE_OUTSIDE, ""},
    {SCOPE "/sEKNKTV3WPV5000", ROLE_OUTSIDE, ""},
    {SCOPE "/sEKNKTV3WPV5O0", ROLE_OUTSIDE, ""},
    {SCOPE "/seknktv3wpv500", ROLE_OUTSIDE, ""},
    {V2_JOB "/step_", ROLE_INSIDE, "7"},
    {V2_JOB "/step_01", ROLE_INSIDE, "7"},
    {V2_JOB "/step_2+", ROLE_INSIDE, "7"},
    {V2_JOB "/step_batches", ROLE_INSIDE, "7"},
    {V2_JOB "/step_0/task_0", ROLE_INSIDE, "7.0"},
    {V1_JOB "/step_0/user", ROLE_INSIDE, "7.0"},

    /* Trees that a user made. */
    {V1_JOB "/!step_0/!step_1", ROLE_INSIDE, "7.0"},
    {V1_JOB "/!step_0/!slurm/!uid_0/!job_8", ROLE_INSIDE, "7.0"},
    {V2_JOB "/step_0/user/task_0/" SCOPE "/job_8/step_1", ROLE_INSIDE, "7.0"},
    {"!slurm/uid_0/job_8", ROLE_USER_OWNED, ""},
    {"user.slice/!user@1000.service/" V2_JOB, ROLE_USER_OWNED, ""},
};

struct walk {
    struct batch_place place;
    struct batch_id last_id;
    struct text ids;
};

static struct walk walk_to(const char *path)
{
    struct walk walk = {0};
    char *copy = alloc_string(path);
    for (char *rest = copy; rest != NULL;) {
        const char *name = strsep(&rest, "/");
        bool by_root = name[0] != '!';
        walk.place = batch_classify(&walk.place, by_root ? name : name + 1, by_root, &walk.last_id);
        if (walk.place.role == ROLE_STEP)
            text_append(&walk.ids, ".");
        text_append(&walk.ids, walk.last_id.text);
    }
    free(copy);
    return walk;
}

START_TEST(role_of_a_path)
{
    struct walk walk = walk_to(paths[_i].path);
    ck_assert_int_eq(walk.place.role, paths[_i].role);
    assert_text(&walk.ids, paths[_i].id);
}
END_TEST

static const struct trait_case {
    const char *path;
    uint32_t uid;
    bool is_sluid;
    bool is_extern;
} traits[] = {
    {V1_JOB "/step_0/task_0/mine", 1000},
    {"slurm/uid_4294967294/job_7", 4294967294},
    {V2_JOB, BATCH_NO_UID},
    {SCOPE "/sEKNKTV3WPV500", BATCH_NO_UID, .is_sluid = true},
    {V2_JOB "/step_extern", BATCH_NO_UID, .is_extern = true},
    {V1_JOB "/step_4294967295", 1000, .is_extern = true},
};

START_TEST(what_a_path_tells)
{
    struct walk walk = walk_to(traits[_i].path);
    ck_assert_uint_eq(walk.place.uid, traits[_i].uid);
    ck_assert_int_eq(walk.last_id.is_sluid, traits[_i].is_sluid);
    ck_assert_int_eq(walk.last_id.is_extern, traits[_i].is_extern);
    text_free(&walk.ids);
}
END_TEST

static const struct {
    const char *title;
    const char *id;
} titles[] = {
    {"slurmstepd: [123.batch]", "123"},
    {"slurmstepd: [4294967295.extern stepmgr]", "4294967295"},
    {"slurmstepd: [123.2+1]", "123"},
    {"slurmstepd: [123]", ""},
    {"slurmstepd: [4294967296.0]", ""},
    {"slurmstepd: [sEKNKTV3WPV500.0]", ""},
    {"/usr/sbin/slurmstepd", ""},
    {"sh -c slurmstepd: [123.0]", ""},
    {"", ""},
};

START_TEST(job_id_in_a_title)
{
    struct batch_id id = {0};
    bool found = slurm_scheduler.job_id_from_title(titles[_i].title, &id);
    ck_assert_int_eq(found, titles[_i].id[0] != '\0');
    ck_assert_str_eq(id.text, titles[_i].id);
}
END_TEST

SUITE(batch)
{
    ADD_TABLE(tests, role_of_a_path, paths);
    ADD_TABLE(tests, what_a_path_tells, traits);
    ADD_TABLE(tests, job_id_in_a_title, titles);
}
