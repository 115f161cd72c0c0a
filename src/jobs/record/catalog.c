#include "jobs/record/catalog.h"

#include "common/index.h"
#include "common/scan.h"
#include "jobs/pcp/archive_writer.h"
#include "jobs/pcp/pmcd_client.h"

enum { PROC_DOMAIN = 3, DERIVED_DOMAIN = 511 };

struct subtree {
    const char *name;
    enum scope scope; /* SCOPE_JOB and SCOPE_STEP take in their parts */
};

/* What every job archive has. */
static const struct subtree usual_subtrees[] = {
    {AGENT_METRIC("job"), SCOPE_JOB},
    {AGENT_METRIC("step"), SCOPE_STEP},
    {AGENT_METRIC("group.cpu.count"), SCOPE_UNARCHIVED},
    {AGENT_METRIC("node.power"), SCOPE_NODE},
    {AGENT_METRIC("node.energy"), SCOPE_NODE},
    {"hinv.cpu.clock", SCOPE_CPU},
    {"kernel.percpu.cpu.user", SCOPE_CPU},
    {"kernel.percpu.cpu.sys", SCOPE_CPU},
    {"kernel.percpu.cpu.idle", SCOPE_CPU},
    {"hinv.ncpu", SCOPE_NODE},
    {"kernel.all.uptime", SCOPE_NODE},
    {"kernel.all.load", SCOPE_NODE},
    {"kernel.all.cpu.user", SCOPE_NODE},
    {"kernel.all.cpu.nice", SCOPE_NODE},
    {"kernel.all.cpu.sys", SCOPE_NODE},
    {"kernel.all.cpu.intr", SCOPE_NODE},
    {"kernel.all.cpu.wait.total", SCOPE_NODE},
    {"kernel.all.cpu.steal", SCOPE_NODE},
    {"kernel.all.cpu.idle", SCOPE_NODE},
    {"mem.physmem", SCOPE_NODE},
    {"mem.util.used", SCOPE_NODE},
    {"mem.util.available", SCOPE_NODE},
    {"mem.util.cached", SCOPE_NODE},
    {"swap.used", SCOPE_NODE},
    {"disk.all.read_bytes", SCOPE_NODE},
    {"disk.all.write_bytes", SCOPE_NODE},
    {"network.all.in.bytes", SCOPE_NODE},
    {"network.all.out.bytes", SCOPE_NODE},
    {0},
};

/* Their instances or values are processes, cgroups, jobs, containers or sockets: anyone's. */
static const char *const revealing[] = {
    "linux_cgroups.proc.",
    "linux_cgroups.group.",
    "bcc.",
    "bpf.",
    "containers.",
    "docker.",
    "podman.",
    "kubernetes.",
    "slurm.",
    "nvidia.proc.",
    "pmcd.client.",
    "network.persocket.",
};

/* Why a metric that the site asks for must be left out, or null. */
static const char *metric_choice_error(const char *name, const pmDesc *description,
                                       pmID agent_metric)
{
    static const char of_others[] = "would show other users' processes or jobs";
    uint32_t domain = pmID_domain(description->pmid);
    if (domain == DERIVED_DOMAIN)
        return "is derived: list the metrics that it is made from";
    if (!format_takes_type(description->type))
        return "has a type that cannot be recorded";
    for (size_t i = 0; i < COUNT_OF(revealing); i++) {
        if (scan_literal(&name, revealing[i]))
            return of_others;
    }
    if (description->indom == PM_INDOM_NULL)
        return NULL;
    /* By number, since a namespace can give any metric a second name. */
    if (domain == PROC_DOMAIN ||
        (domain == pmID_domain(agent_metric) && !scan_literal(&name, AGENT_METRIC("node."))))
        return of_others;
    return NULL;
}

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

const struct metric *catalog_find_field(const struct catalog *catalog, enum scope scope,
                                        enum field field)
{
    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->metrics[i].scope == scope && catalog->metrics[i].field == field)
            return &catalog->metrics[i];
    }
    return NULL;
}

struct domain *catalog_run_domain(const struct catalog *catalog, enum scope scope)
{
    const struct metric *id = catalog_find_field(catalog, scope, FIELD_ID);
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
    name_list_add(context, name, strlen(name));
}

bool catalog_keeps(enum field field)
{
    const struct field_info *info = &fields[field];
    bool is_read = info->metric != NULL || info->gpu_metric != NULL || info->node_metric != NULL;
    return field == FIELD_STATE || field == FIELD_GPUS_LISTED ||
           (is_read && field != FIELD_HOST && (info->use == USE_LEDGER || info->use == USE_INPUT));
}

/* The field that the recorder keeps of a metric, or FIELD_COUNT. */
static enum field field_of(const char *name)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        bool is_kept = catalog_keeps(field) || field == FIELD_GPU_UUID;
        for (enum owner owner = 0; is_kept && owner <= OWNER_NODE; owner++) {
            char *own = decoder_metric_name(owner, field);
            bool is_its = own != NULL && strcmp(own, name) == 0;
            free(own);
            if (is_its && field == FIELD_GPU_UUID)
                return FIELD_GPUS_LISTED;
            if (is_its && (owner != OWNER_GPU || decoder_combines_gpus(field)))
                return field;
        }
    }
    return FIELD_COUNT;
}

static enum per_cpu per_cpu_form(const char *name, enum scope scope)
{
    if (scope <= SCOPE_STEP && scan_ends_with(name, ".percpu.usage"))
        return PER_CPU_COUNTERS;
    return scope <= SCOPE_STEP && scan_ends_with(name, ".cpu.usage_percpu") ? PER_CPU_TEXT
                                                                            : NOT_PER_CPU;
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
    catalog->metrics = alloc_room(catalog->metrics, &reader->capacity, catalog->count + 1,
                                  sizeof *catalog->metrics);
    catalog->metrics[catalog->count++] = (struct metric){alloc_string(name), *description, scope,
                                                         field_of(name), per_cpu_form(name, scope)};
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
    }
    name_list_free(&found);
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

static void read_help(struct reader *reader, struct text *out, uint32_t kind, int level,
                      uint32_t subject)
{
    char *help = NULL;
    if (reader->failure != 0 ||
        !succeeds(reader, kind == PM_TEXT_PMID ? pmLookupText(subject, level, &help)
                                               : pmLookupInDomText(subject, level, &help)))
        return;
    if (help[0] != '\0')
        format_help(out, kind | (uint32_t)level, subject, help);
    free(help);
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
    read_help(reader, &domain->help, PM_TEXT_INDOM, PM_TEXT_ONELINE, indom);
    read_help(reader, &domain->help, PM_TEXT_INDOM, PM_TEXT_HELP, indom);
    read_labels(reader, PM_LABEL_INDOM, indom);
    return domain;
}

static void complete(struct reader *reader, struct metric *metric)
{
    pmID id = metric->description.pmid;
    pmID before = metric->position > 0 ? metric[-1].description.pmid : PM_ID_NULL;
    if (metric->scope <= SCOPE_STEP) {
        const struct metric *whole = catalog_find_field(reader->catalog, metric->scope, FIELD_ID);
        if (whole == NULL || whole->description.indom != metric->description.indom)
            metric->scope = metric->scope == SCOPE_JOB ? SCOPE_JOB_PART : SCOPE_STEP_PART;
    }
    metric->domain = domain_of(reader, metric);
    read_help(reader, &metric->summary, PM_TEXT_PMID, PM_TEXT_ONELINE, id);
    read_help(reader, &metric->help, PM_TEXT_PMID, PM_TEXT_HELP, id);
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
        text_free(&catalog->metrics[i].summary);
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
