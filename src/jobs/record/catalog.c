#include "jobs/record/catalog.h"

#include "common/index.h"
#include "common/scan.h"
#include "jobs/pcp/archive_writer.h"
#include "jobs/pcp/pmcd_client.h"
#include "jobs/record/metric_choice.h"

struct reader {
    struct catalog *catalog;
    size_t capacity;
    struct subtree subtree;
    bool is_extra;
    const char *error;
    int failure;
};

static int compare_metrics(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct metric *)left)->description.pmid,
                       ((const struct metric *)right)->description.pmid);
}

struct metric *catalog_find(const struct catalog *catalog, pmID id)
{
    if (catalog->count == 0)
        return NULL;
    return bsearch(&(struct metric){.description.pmid = id}, catalog->metrics, catalog->count,
                   sizeof *catalog->metrics, compare_metrics);
}

const struct metric *catalog_find_fact(const struct catalog *catalog, enum scope scope,
                                       enum fact fact)
{
    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->metrics[i].scope == scope && catalog->metrics[i].fact == fact)
            return &catalog->metrics[i];
    }
    return NULL;
}

struct domain *catalog_units(const struct catalog *catalog, enum scope scope)
{
    const struct metric *id = catalog_find_fact(catalog, scope, FACT_ID);
    return id != NULL ? id->domain : NULL;
}

/* A catalog with holes in it would leave them in every archive until the next connection. */
static bool succeeds(struct reader *reader, int status)
{
    if (status == PM_ERR_IPC || status == PM_ERR_TIMEOUT || status == PM_ERR_NOTCONN ||
        status == -EPIPE || status == -ECONNRESET)
        reader->failure = status;
    return status >= 0;
}

static void add_name(const char *name, void *context)
{
    struct name_list *list = context;
    list->names = alloc_resized(list->names, list->count + 1, sizeof *list->names);
    list->names[list->count++] = alloc_string(name);
}

static void add_metric(struct reader *reader, const char *name, const pmDesc *description)
{
    struct catalog *catalog = reader->catalog;
    for (struct metric *known = catalog->metrics; known < catalog->metrics + catalog->count;
         known++) {
        if (known->description.pmid != description->pmid || known->scope == SCOPE_UNARCHIVED)
            continue;
        if (known->scope == SCOPE_CPU)
            known->scope = SCOPE_NODE;
        return;
    }
    const char *error = reader->is_extra ? metric_choice_error(name, description,
                                                               catalog->metrics->description.pmid)
                                         : NULL;
    if (error != NULL || !format_takes_type(description->type)) {
        reader->error = error;
        return;
    }
    enum scope scope = reader->subtree.scope;
    const char *leaf = scope <= SCOPE_STEP ? name + strlen(reader->subtree.name) + 1 : name;
    catalog->metrics = alloc_room(catalog->metrics, &reader->capacity, catalog->count + 1,
                                  sizeof *catalog->metrics);
    catalog->metrics[catalog->count++] =
        (struct metric){alloc_string(name), *description, scope, facts_find(leaf)};
}

/* Returns how many metrics it has. */
static size_t add_subtree(struct reader *reader, const struct subtree *subtree)
{
    struct name_list found = {0};
    size_t described = 0;
    reader->subtree = *subtree;
    reader->error = NULL;
    if (reader->failure == 0)
        succeeds(reader, pmTraversePMNS_r(subtree->name, add_name, &found));
    for (size_t i = 0; i < found.count; i++) {
        const char *name = found.names[i];
        pmDesc description;
        pmID id = PM_ID_NULL;
        if (reader->failure == 0 && succeeds(reader, pmLookupName(1, &name, &id)) &&
            succeeds(reader, pmLookupDesc(id, &description))) {
            add_metric(reader, name, &description);
            described++;
        }
        free(found.names[i]);
    }
    free(found.names);
    return described;
}

static void add_extras(struct reader *reader, const struct name_list *extras)
{
    reader->is_extra = true;
    for (size_t i = 0; i < extras->count; i++) {
        size_t count = add_subtree(reader, &(struct subtree){extras->names[i], SCOPE_NODE});
        const char *cause = count == 0 ? "is unknown, or its agent is down" : reader->error;
        if (cause == NULL)
            continue;
        struct text *lines = &reader->catalog->errors;
        text_append(lines, lines->length > 0 ? "\n[record] metrics: " : "[record] metrics: ");
        text_append_printable(lines, extras->names[i]);
        text_append_format(lines, " is left out%s %s",
                           count > 1 ? ", at least in part. It" : ". It", cause);
    }
}

static void read_help(struct reader *reader, struct text *out, uint32_t kind, uint32_t subject)
{
    for (int level = PM_TEXT_ONELINE; level <= PM_TEXT_HELP && reader->failure == 0; level++) {
        char *help = NULL;
        int status = kind == PM_TEXT_PMID ? pmLookupText(subject, level, &help)
                                          : pmLookupInDomText(subject, level, &help);
        if (!succeeds(reader, status))
            continue;
        if (help[0] != '\0')
            format_help(out, kind | (uint32_t)level, subject, help);
        free(help);
    }
}

static int ask_labels(uint32_t level, uint32_t subject, pmLabelSet **sets)
{
    switch (level) {
    case PM_LABEL_CONTEXT:
        return pmGetContextLabels(sets);
    case PM_LABEL_DOMAIN:
        return pmGetDomainLabels((int)subject, sets);
    case PM_LABEL_INDOM:
        return pmGetInDomLabels(subject, sets);
    case PM_LABEL_CLUSTER:
        return pmGetClusterLabels(subject, sets);
    default:
        return pmGetItemLabels(subject, sets);
    }
}

static void read_labels(struct reader *reader, uint32_t level, uint32_t subject)
{
    struct catalog *catalog = reader->catalog;
    pmLabelSet *sets = NULL;
    int count = reader->failure == 0 ? ask_labels(level, subject, &sets) : 0;
    if (!succeeds(reader, count) || count == 0)
        return;
    if (count > 1 || sets->nlabels <= 0) {
        pmFreeLabelSets(sets, count);
        return;
    }
    catalog->labels =
        alloc_resized(catalog->labels, catalog->label_count + 1, sizeof *catalog->labels);
    catalog->labels[catalog->label_count++] = (struct known_labels){level, subject, sets};
}

static struct domain *domain_of(struct reader *reader, const struct metric *metric)
{
    struct catalog *catalog = reader->catalog;
    pmInDom indom = metric->description.indom;
    if (indom == PM_INDOM_NULL || metric->scope == SCOPE_UNARCHIVED)
        return NULL;
    for (size_t i = 0; i < catalog->domain_count; i++) {
        if (catalog->domains[i]->instances.indom == indom)
            return catalog->domains[i];
    }
    struct domain *domain = alloc_zeroed(1, sizeof *domain);
    *domain = (struct domain){metric->scope, {indom}};
    catalog->domains = alloc_resized(catalog->domains, catalog->domain_count + 1, sizeof(void *));
    catalog->domains[catalog->domain_count++] = domain;
    read_help(reader, &domain->help, PM_TEXT_INDOM, indom);
    read_labels(reader, PM_LABEL_INDOM, indom);
    return domain;
}

static void complete(struct reader *reader, struct metric *metric)
{
    pmID id = metric->description.pmid;
    pmID before = metric->position > 0 ? metric[-1].description.pmid : PM_ID_NULL;
    if (metric->scope <= SCOPE_STEP) {
        const struct metric *whole = catalog_find_fact(reader->catalog, metric->scope, FACT_ID);
        if (whole == NULL || whole->description.indom != metric->description.indom)
            metric->scope = metric->scope == SCOPE_JOB ? SCOPE_JOB_PART : SCOPE_STEP_PART;
    }
    metric->domain = domain_of(reader, metric);
    read_help(reader, &metric->help, PM_TEXT_PMID, id);
    if (pmID_domain(id) != pmID_domain(before))
        read_labels(reader, PM_LABEL_DOMAIN, pmID_domain(id));
    if (pmID_domain(id) != pmID_domain(before) || pmID_cluster(id) != pmID_cluster(before))
        read_labels(reader, PM_LABEL_CLUSTER, pmID_build(pmID_domain(id), pmID_cluster(id), 0));
    read_labels(reader, PM_LABEL_ITEM, id);
}

static void read_origin(struct catalog *catalog)
{
    char host[MAXHOSTNAMELEN];
    catalog->host = alloc_string(pmGetContextHostName_r(pmWhichContext(), host, sizeof host));
    char *zone = NULL;
    bool known = pmNewContextZone() >= 0 && pmWhichZone(&zone) >= 0;
    catalog->zone = alloc_string(known ? zone : "UTC");
}

int catalog_read(struct catalog *catalog, const struct name_list *extras)
{
    *catalog = (struct catalog){.root_cgroup = -1};
    struct reader reader = {catalog};
    for (const struct subtree *subtree = usual_subtrees; subtree->name != NULL; subtree++)
        add_subtree(&reader, subtree);
    if (catalog->count > 0) {
        add_extras(&reader, extras);
        qsort(catalog->metrics, catalog->count, sizeof *catalog->metrics, compare_metrics);
    }
    read_labels(&reader, PM_LABEL_CONTEXT, PM_ID_NULL);
    for (size_t i = 0; i < catalog->count; i++) {
        catalog->metrics[i].position = i;
        complete(&reader, &catalog->metrics[i]);
    }
    read_origin(catalog);
    return reader.failure;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        free(catalog->metrics[i].name);
        text_free(&catalog->metrics[i].help);
    }
    for (size_t i = 0; i < catalog->domain_count; i++) {
        instances_close(&catalog->domains[i]->instances);
        text_free(&catalog->domains[i]->help);
        free(catalog->domains[i]);
    }
    for (size_t i = 0; i < catalog->label_count; i++)
        pmFreeLabelSets(catalog->labels[i].set, 1);
    free(catalog->metrics);
    free(catalog->domains);
    free(catalog->labels);
    free(catalog->host);
    free(catalog->zone);
    text_free(&catalog->errors);
    *catalog = (struct catalog){0};
}

void catalog_learn(struct catalog *catalog, const pmResult *result)
{
    pmValueSet *const *sets = result->vset;
    for (int i = 0; i < result->numpmid; i++) {
        struct metric *metric = catalog_find(catalog, sets[i]->pmid);
        if (metric == NULL || sets[i]->numval < 0)
            continue;
        metric->fetched_ns = result_time(result);
        if (metric->domain != NULL)
            instances_learn(&metric->domain->instances, sets[i]);
    }
    for (size_t i = 0; i < catalog->domain_count; i++)
        instances_forget_listing(&catalog->domains[i]->instances);
}
