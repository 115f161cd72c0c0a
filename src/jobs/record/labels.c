#include "jobs/record/labels.h"

#include "common/alloc.h"
#include "jobs/record.h"
#include "jobs/record/entry.h"

enum { LONGEST_VALUE = 1024 };

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* libpcp merges sets on the understanding that each is in order of name. */
static void fill(pmLabelSet *set, json_t *object, uint8_t level)
{
    const char **names = alloc_zeroed(json_object_size(object), sizeof *names);
    size_t count = 0;
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at))
        names[count++] = json_object_iter_key(at);
    qsort(names, count, sizeof *names, compare_names);

    struct text json = {0};
    set->labels = alloc_zeroed(count, sizeof *set->labels);
    for (size_t i = 0; i < count; i++) {
        char *value = alloc_checked(
            json_dumps(json_object_get(object, names[i]), JSON_COMPACT | JSON_ENCODE_ANY));
        if (strlen(value) <= LONGEST_VALUE && strlen(names[i]) <= UINT8_MAX &&
            json.length < INT16_MAX && set->nlabels < PM_MAXLABELS) {
            pmLabel *label = &set->labels[set->nlabels++];
            text_append(&json, json.length == 0 ? "{\"" : ",\"");
            *label = (pmLabel){.name = (uint16_t)json.length,
                               .namelen = (uint8_t)strlen(names[i]),
                               .flags = level,
                               .valuelen = (uint16_t)strlen(value)};
            text_append_format(&json, "%s\":", names[i]);
            label->value = (uint16_t)json.length;
            text_append(&json, value);
        }
        free(value);
    }
    text_append(&json, json.length == 0 ? "{}" : "}");
    set->json = json.data;
    set->jsonlen = (uint16_t)json.length;
    free(names);
    json_decref(object);
}

static void add_job(json_t *object, const struct unit *job)
{
    record_set_text(object, "jobid", job->facts.texts[FACT_ID]);
    record_set_text(object, "user", job->facts.texts[FACT_USER]);
}

void labels_of_instance(pmLabelSet *set, int instance, const struct unit *unit)
{
    json_t *object = record_new();
    add_job(object, unit->job != NULL ? unit->job : unit);
    if (unit->job != NULL)
        record_set_text(object, "stepid", entry_step_id(&unit->job->facts, &unit->facts));
    set->inst = (uint32_t)instance;
    fill(set, object, PM_LABEL_INSTANCES);
}

void labels_of_archive(pmLabelSet *set, const pmLabelSet *source, const char *host,
                       const char *cluster, const struct unit *job)
{
    json_t *object = source != NULL ? json_loadb(source->json, source->jsonlen, 0, NULL) : NULL;
    if (!json_is_object(object)) {
        json_decref(object);
        object = record_new();
    }
    /* These are the recorder's, and would be taken for the job's. */
    json_object_del(object, "userid");
    json_object_del(object, "groupid");
    record_set_text(object, "hostname", host);
    record_set_text(object, "cluster", cluster);
    add_job(object, job);
    set->inst = PM_IN_NULL;
    fill(set, object, PM_LABEL_CONTEXT);
}

void labels_free(pmLabelSet *set)
{
    free(set->json);
    free(set->labels);
}
