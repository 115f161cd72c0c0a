#include "jobs/record/metadata.h"

#include "common/index.h"
#include "common/scan.h"
#include "jobs/record/labels.h"

enum metric_state { UNDESCRIBED, DESCRIBED, EXPLAINED, CONTRADICTED };

/* From the length of a description to the end of its units. */
enum { DESCRIPTION_BYTES = 7 * WORD_BYTES };

struct domain_state {
    uint64_t members_hash;
    bool is_explained;
};

static void note_description(struct metadata *metadata, const char *record, size_t length)
{
    const struct metric *metric =
        catalog_find(metadata->catalog, format_read_word(record + 2 * WORD_BYTES));
    if (metric == NULL)
        return;
    struct text ours = {0};
    format_description(&ours, &metric->description, metric->name);
    bool agrees = length >= DESCRIPTION_BYTES && memcmp(record + WORD_BYTES, ours.data + WORD_BYTES,
                                                        DESCRIPTION_BYTES - WORD_BYTES) == 0;
    metadata->metric_states[metric->position] = agrees ? DESCRIBED : CONTRADICTED;
    text_free(&ours);
}

static void note_help(struct metadata *metadata, const char *record)
{
    const struct catalog *catalog = metadata->catalog;
    uint32_t subject = format_read_word(record + 3 * WORD_BYTES);
    if ((format_read_word(record + 2 * WORD_BYTES) & PM_TEXT_PMID) == 0) {
        for (size_t i = 0; i < catalog->domain_count; i++)
            metadata->domain_states[i].is_explained |=
                catalog->domains[i]->instances.indom == subject;
        return;
    }
    const struct metric *metric = catalog_find(catalog, subject);
    if (metric != NULL && metadata->metric_states[metric->position] == DESCRIBED)
        metadata->metric_states[metric->position] = EXPLAINED;
}

void metadata_resume(struct metadata *metadata, const struct catalog *catalog,
                     const struct text *records)
{
    metadata_free(metadata);
    metadata->catalog = catalog;
    metadata->metric_states = alloc_zeroed(catalog->count, 1);
    metadata->domain_states = alloc_zeroed(catalog->domain_count, sizeof *metadata->domain_states);
    for (size_t at = 0; at < records->length; at += format_read_word(records->data + at)) {
        const char *record = records->data + at;
        uint32_t tag = format_read_word(record + WORD_BYTES);
        if (tag == TAG_DESCRIPTION)
            note_description(metadata, record, format_read_word(record));
        else if (tag == TAG_HELP)
            note_help(metadata, record);
    }
}

void metadata_free(struct metadata *metadata)
{
    free(metadata->metric_states);
    free(metadata->domain_states);
    *metadata = (struct metadata){0};
}

bool metadata_takes(const struct metadata *metadata, const struct metric *metric)
{
    return metadata->metric_states[metric->position] != CONTRADICTED;
}

/* All of them, with values or not: a view or a set that names one must still load. */
static void describe(struct metadata *metadata, struct addition *addition)
{
    const struct catalog *catalog = metadata->catalog;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric *metric = &catalog->metrics[i];
        if (metadata->metric_states[i] != UNDESCRIBED || metric->scope == SCOPE_UNARCHIVED)
            continue;
        format_description(&addition->meta, &metric->description, metric->name);
        metadata->metric_states[i] = DESCRIBED;
        addition->has_descriptions = true;
    }
    for (size_t i = 0; i < catalog->label_count && addition->has_descriptions; i++) {
        const struct known_labels *labels = &catalog->labels[i];
        if (labels->level != PM_LABEL_CONTEXT)
            format_labels(&addition->meta, addition->first_ns, labels->level, labels->subject,
                          labels->set, 1);
    }
    metadata->is_described = true;
}

static uint64_t hash_of(const char *text)
{
    return text != NULL ? text_hash(text) : 0;
}

static void label_archive(struct metadata *metadata, const struct unit *job, const char *cluster,
                          struct addition *addition)
{
    const struct catalog *catalog = metadata->catalog;
    uint64_t hash = 1 + 31 * hash_of(cluster) + hash_of(job->facts.texts[FACT_USER]);
    if (hash == metadata->context_hash)
        return;
    metadata->context_hash = hash;
    bool has_own = catalog->label_count > 0 && catalog->labels->level == PM_LABEL_CONTEXT;
    pmLabelSet set = {0};
    labels_of_archive(&set, has_own ? catalog->labels->set : NULL, catalog->host, cluster, job);
    format_labels(&addition->meta, addition->first_ns, PM_LABEL_CONTEXT, PM_ID_NULL, &set, 1);
    labels_free(&set);
}

static int compare_members(const void *left, const void *right)
{
    return INDEX_ORDER((*(const struct instance *const *)left)->id,
                       (*(const struct instance *const *)right)->id);
}

/* "4711#2.0" is "4711.0" here: the archive has but one attempt. The caller frees it. */
static char *name_in_archive(const struct instance *instance)
{
    const struct unit *unit = instance->unit;
    const struct unit *job = unit != NULL && unit->job != NULL ? unit->job : unit;
    const char *rest = instance->name;
    if (job == NULL || job->instance == NULL || !scan_literal(&rest, job->instance->name))
        return alloc_string(instance->name);
    return alloc_format("%.*s%s", (int)strcspn(job->instance->name, "#"), job->instance->name,
                        rest);
}

static void write_members(const struct domain *domain, struct instance **members, size_t count,
                          struct addition *addition)
{
    bool labelled = domain->scope < SCOPE_CPU;
    struct named_instance *named = alloc_zeroed(count, sizeof *named);
    pmLabelSet *sets = alloc_zeroed(count, sizeof *sets);
    qsort(members, count, sizeof(void *), compare_members);
    for (size_t i = 0; i < count; i++) {
        named[i] = (struct named_instance){members[i]->id, name_in_archive(members[i])};
        if (labelled)
            labels_of_instance(&sets[i], members[i]->id, members[i]->unit);
    }
    format_instances(&addition->meta, addition->first_ns, domain->instances.indom, named, count);
    if (labelled)
        format_labels(&addition->meta, addition->first_ns, PM_LABEL_INSTANCES,
                      domain->instances.indom, sets, count);
    for (size_t i = 0; i < count; i++) {
        free(named[i].name);
        labels_free(&sets[i]);
    }
    free(named);
    free(sets);
}

/* One record for the whole sample, with only those in it: so the archive stays linear. */
static void list_members(struct metadata *metadata, size_t position, const struct unit *job,
                         const struct readings *readings, struct addition *addition)
{
    const struct domain *domain = metadata->catalog->domains[position];
    struct domain_state *state = &metadata->domain_states[position];
    struct instance **members = NULL;
    size_t count = 0;
    size_t capacity = 0;
    uint64_t hash = hash_of(job->facts.texts[FACT_USER]);
    for (size_t i = 0; i < readings->count; i++) {
        struct instance *instance = readings->items[i].instance;
        if (readings->items[i].metric->domain != domain || instance->is_marked)
            continue;
        instance->is_marked = true;
        members = alloc_room(members, &capacity, count + 1, sizeof(void *));
        members[count++] = instance;
        hash += text_hash(instance->name) * (2 * (uint64_t)instance->id + 1);
    }
    for (size_t i = 0; i < count; i++)
        members[i]->is_marked = false;
    if (count > 0 && hash != state->members_hash) {
        write_members(domain, members, count, addition);
        state->members_hash = hash;
        if (!state->is_explained)
            text_append_bytes(&addition->meta, text_string(&domain->help), domain->help.length);
        state->is_explained = true;
    }
    free(members);
}

void metadata_add(struct metadata *metadata, const struct unit *job, const char *cluster,
                  const struct readings *readings, struct addition *addition)
{
    if (!metadata->is_described)
        describe(metadata, addition);
    label_archive(metadata, job, cluster, addition);
    for (size_t i = 0; i < metadata->catalog->domain_count; i++)
        list_members(metadata, i, job, readings, addition);
    for (size_t i = 0; i < readings->count; i++) {
        const struct metric *metric = readings->items[i].metric;
        if (metadata->metric_states[metric->position] != DESCRIBED)
            continue;
        text_append_bytes(&addition->meta, text_string(&metric->help), metric->help.length);
        metadata->metric_states[metric->position] = EXPLAINED;
    }
}
