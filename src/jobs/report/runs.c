#include "jobs/report/runs.h"

#include "common/alloc.h"
#include "jobs/ledger/kin.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/sieve.h"
#include "jobs/output/writer.h"
#include "jobs/report/fields.h"

#include <string.h>

struct runs runs_new(void)
{
    return (struct runs){array_new(), array_new(), object_new()};
}

void runs_free(struct runs *runs)
{
    json_decref(runs->hosts);
    json_decref(runs->steps);
    json_decref(runs->index);
    *runs = (struct runs){0};
}

json_t *runs_add(struct runs *runs, json_t *run)
{
    const char *host = member_text(run, "host");
    const char *job = member_text(run, "job");
    const char *step = member_is(run, "type", "step") ? member_text(run, "step") : NULL;
    char *key = ledger_record_id(host != NULL ? host : "", job != NULL ? job : "", step,
                                 facts_start_ns(run));
    json_t *held = json_object_get(runs->index, key);
    if (held == NULL) {
        json_object_set(runs->index, key, run);
        json_array_append(member_is(run, "type", "step") ? runs->steps : runs->hosts, run);
    }
    free(key);
    return held != NULL ? held : run;
}

void runs_add_all(struct runs *runs, const json_t *records)
{
    for (size_t i = 0; i < json_array_size(records); i++)
        runs_add(runs, json_array_get(records, i));
}

static bool spells(const char *value, const char *id)
{
    return value != NULL && sieve_is_named(value, id);
}

bool run_is_named(const json_t *run, const char *id)
{
    return id == NULL || spells(member_text(run, "job"), id) ||
           spells(member_text(run, "array"), id);
}

bool run_is_in(const json_t *run, struct period period)
{
    return facts_start_ns(run) < period.until_ns && facts_until_ns(run) >= period.since_ns;
}

void facts_take_details(json_t *run, const json_t *from)
{
    static const char *const details[] = {"percpu_ns", "cpu_pressure_ns", "gpus"};
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        if (json_object_get(run, details[i]) == NULL)
            member_copy(run, from, details[i]);
    }
}

json_t *runs_newest(const struct runs *runs, const char *id, struct period period)
{
    json_t *newest = NULL;
    for (size_t i = 0; i < json_array_size(runs->hosts); i++) {
        json_t *run = json_array_get(runs->hosts, i);
        if (run_is_named(run, id) && run_is_in(run, period) &&
            (newest == NULL || facts_start_ns(run) > facts_start_ns(newest)))
            newest = run;
    }
    return newest;
}

static void replace(json_t **records, json_t *kept)
{
    json_decref(*records);
    *records = kept;
}

void runs_keep_kin(struct runs *runs, const json_t *run)
{
    if (run == NULL) {
        json_array_clear(runs->hosts);
        json_array_clear(runs->steps);
        return;
    }
    struct kin kin = kin_of(run);
    kin_adopt(&kin, runs->hosts);
    replace(&runs->hosts, json_incref(kin.runs));

    /* The agent can see a step's directory a moment before its job's, or after. */
    struct period life = {facts_start_ns(kin.earliest) - SECOND,
                          facts_until_ns(kin.latest) + SECOND};
    json_t *steps = array_new();
    for (size_t i = 0; i < json_array_size(runs->steps); i++) {
        json_t *step = json_array_get(runs->steps, i);
        if (kin_has_identity(&kin, step) && run_is_in(step, life))
            json_array_append(steps, step);
    }
    replace(&runs->steps, steps);
    kin_free(&kin);
}

static json_t *of_attempt(const json_t *records, int64_t attempt)
{
    json_t *kept = array_new();
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (member_integer(json_array_get(records, i), "attempt") == attempt)
            json_array_append(kept, json_array_get(records, i));
    }
    return kept;
}

void runs_keep_attempt(struct runs *runs, int64_t attempt)
{
    replace(&runs->hosts, of_attempt(runs->hosts, attempt));
    replace(&runs->steps, of_attempt(runs->steps, attempt));
}
