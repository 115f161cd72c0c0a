#include "jobs/ledger/kin.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"

#include <sys/param.h>

static const char *const identity_fields[] = {"job", "cluster", "uid"};

static int64_t start_of(const json_t *run)
{
    return ledger_record_time(run, "start");
}

static int64_t attempt_of(const json_t *run)
{
    return json_integer_value(json_object_get(run, "attempt"));
}

static void learn_from(struct kin *kin, const json_t *run)
{
    for (size_t i = 0; i < COUNT_OF(identity_fields); i++) {
        json_t *value = json_object_get(run, identity_fields[i]);
        if (value != NULL)
            json_object_set(kin->identity, identity_fields[i], value);
    }
    if (start_of(run) < start_of(kin->earliest))
        kin->earliest = run;
    if (ledger_record_until(run) > ledger_record_until(kin->latest))
        kin->latest = run;
}

struct kin kin_of(const json_t *run)
{
    struct kin kin = {alloc_checked(json_array()), alloc_checked(json_object()), run, run};
    learn_from(&kin, run);
    return kin;
}

void kin_free(struct kin *kin)
{
    json_decref(kin->runs);
    json_decref(kin->identity);
}

/* A job of a few milliseconds may have ended before its owner or cluster was known. */
bool kin_has_identity(const struct kin *kin, const json_t *record)
{
    for (size_t i = 0; i < COUNT_OF(identity_fields); i++) {
        const json_t *known = json_object_get(kin->identity, identity_fields[i]);
        const json_t *value = json_object_get(record, identity_fields[i]);
        if (known != NULL && value != NULL && json_equal(known, value) == 0)
            return false;
    }
    return true;
}

static bool is_near(const struct kin *kin, const json_t *run)
{
    int64_t before_ns = start_of(kin->earliest) - ledger_record_until(run);
    int64_t after_ns = start_of(run) - ledger_record_until(kin->latest);
    if (json_object_get(run, "uid") == NULL || json_object_get(kin->identity, "uid") == NULL)
        return MAX(before_ns, after_ns) <= DAY;
    return ledger_same_job(before_ns, attempt_of(run), attempt_of(kin->earliest)) &&
           ledger_same_job(after_ns, attempt_of(kin->latest), attempt_of(run));
}

/* Each run that is taken can bring others near enough. */
void kin_adopt(struct kin *kin, json_t *strangers)
{
    for (size_t before = SIZE_MAX; json_array_size(strangers) < before;) {
        before = json_array_size(strangers);
        for (size_t i = 0; i < json_array_size(strangers);) {
            json_t *run = json_array_get(strangers, i);
            if (kin_has_identity(kin, run) && is_near(kin, run)) {
                json_array_append(kin->runs, run);
                learn_from(kin, run);
                json_array_remove(strangers, i);
            } else {
                i++;
            }
        }
    }
}
