#include "jobs/record/job_archive.h"

#include "common/alloc.h"
#include "common/index.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"
#include "jobs/record/end_reason.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int archive_lock_open(const struct directory *spool)
{
    struct directory for_owner = *spool;
    for_owner.file_mode = S_IRUSR | S_IWUSR;
    return directory_create(&for_owner, "state/recorder/claims.lock", O_RDWR);
}

static int set_lock(int fd, const char *name, int16_t type)
{
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(text_hash(name) >> 2), .l_len = 1};
    return fcntl(fd, F_SETLK, &lock);
}

/* A file system without locks must not stop the recording. */
bool archive_lock_take(int fd, const char *name)
{
    return set_lock(fd, name, F_WRLCK) == 0 || (errno != EAGAIN && errno != EACCES);
}

void archive_lock_drop(int fd, const char *name)
{
    set_lock(fd, name, F_UNLCK);
}

/* The labels that say whose an archive or an instance is. */

/* Both fill in a set that is all zeros, and that labels_free must free. */

enum { MAX_VALUE = 1024 };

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
        if (strlen(value) <= MAX_VALUE && strlen(names[i]) <= UINT8_MAX &&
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

static void add_job(json_t *object, const struct tracked_run *job)
{
    object_set_text(object, "jobid", run_text(&job->run, FIELD_ID));
    object_set_text(object, "user", run_text(&job->run, FIELD_USER));
}

/* The agent's own: pmlogger 6.0.3 does not keep them, and asking costs a request. */
static void labels_of_instance(pmLabelSet *set, int instance, const struct tracked_run *tracked)
{
    json_t *object = object_new();
    add_job(object, tracked->job != NULL ? tracked->job : tracked);
    if (tracked->job != NULL)
        object_set_text(object, "stepid", decoder_step_id(&tracked->job->run, &tracked->run));
    set->inst = (uint32_t)instance;
    fill(set, object, PM_LABEL_INSTANCES);
}

/* `source` has the context labels of pmcd, if any. */
static void labels_of_archive(pmLabelSet *set, const pmLabelSet *source, const char *host,
                              const char *cluster, const struct tracked_run *job)
{
    json_t *object = source != NULL ? json_loadb(source->json, source->jsonlen, 0, NULL) : NULL;
    if (!json_is_object(object)) {
        json_decref(object);
        object = object_new();
    }
    /* These are the recorder's, and would be taken for the job's. */
    json_object_del(object, "userid");
    json_object_del(object, "groupid");
    object_set_text(object, "hostname", host);
    object_set_text(object, "cluster", cluster);
    add_job(object, job);
    set->inst = PM_IN_NULL;
    fill(set, object, PM_LABEL_CONTEXT);
}

static void labels_free(pmLabelSet *set)
{
    free(set->json);
    free(set->labels);
}

/* Puts one job's readings of a sample at the times at which they were true. */

struct timeline_rules {
    int64_t after_ns; /* nothing may be this early; 0 for a new archive */
    int64_t now_ns;
    /* Whether `after_ns` is the time of the sample before, with nothing missed in between. */
    bool is_continuous;
    /* If not 0, the clock has been set back: the runs' values are wanted, all at this time. */
    int64_t all_at_ns;
};

/* pmcd stamps a fetch once all its agents have answered, so a step can start unseen before that. */
#define MAX_FETCH_NS (100 * MILLISECOND)
/* How long a scheduler may take to make a job's or a step's cgroups in all the v1 hierarchies. */
#define MAX_BIRTH_NS (5 * SECOND)

static int64_t in_microseconds(int64_t time_ns)
{
    return time_ns - time_ns % MICROSECOND;
}

static int instance_of(const struct reading *reading)
{
    return reading->instance != NULL ? reading->instance->id : 0;
}

static int compare_readings(const void *left, const void *right)
{
    const struct reading *one = left;
    const struct reading *other = right;
    if (one->time_ns != other->time_ns)
        return INDEX_ORDER(one->time_ns, other->time_ns);
    if (one->metric != other->metric)
        return INDEX_ORDER(one->metric, other->metric);
    return INDEX_ORDER(instance_of(one), instance_of(other));
}

static void put(struct readings *line, struct reading reading, int64_t time_ns)
{
    reading.time_ns = time_ns;
    readings_add(line, reading);
}

static bool is_latest(const struct reading *reading)
{
    return reading->time_ns == reading->metric->fetched_ns;
}

/* A cgroup is made with its counters at 0. */
static void put_start(struct readings *line, const struct tracked_run *tracked, int64_t time_ns)
{
    for (size_t i = 0; i < tracked->readings.count; i++) {
        struct reading reading = tracked->readings.items[i];
        const struct metric *metric = reading.metric;
        if (metric->description.sem == PM_SEM_COUNTER && metric->description.type < PM_TYPE_STRING)
            reading.value = NULL;
        else if (metric->field != FIELD_ID && metric->field != FIELD_START)
            continue;
        if (is_latest(&reading))
            put(line, reading, time_ns);
    }
}

/* The sample before came between the making of one v1 cgroup and the next, which began at 0. */
static void put_late_starts(struct readings *line, const struct tracked_run *tracked,
                            const struct timeline_rules *rules)
{
    int64_t time_ns = rules->after_ns + MICROSECOND;
    if (!tracked->in_archive || !rules->is_continuous ||
        time_ns - run_start(&tracked->run) > MAX_BIRTH_NS ||
        tracked_is_final_at(tracked, time_ns + MICROSECOND))
        return;
    for (size_t i = 0; i < tracked->readings.count; i++) {
        struct reading reading = tracked->readings.items[i];
        const struct metric *metric = reading.metric;
        reading.value = NULL;
        if (metric->description.sem == PM_SEM_COUNTER && metric_is_cgroup_figure(metric) &&
            field_set_has(tracked->fields_new, metric->field) && reading.time_ns > time_ns)
            put(line, reading, time_ns);
    }
}

struct span {
    int64_t start_ns; /* 0 if it cannot be written */
    int64_t end_ns;   /* likewise */
};

static struct span find_span(const struct tracked_run *tracked, const struct timeline_rules *rules)
{
    int64_t start_ns = in_microseconds(run_start(&tracked->run));
    int64_t end_ns = in_microseconds(run_number(&tracked->run, FIELD_END));
    bool ends = tracked_has_ended(tracked) && !tracked->end_in_archive && end_ns > start_ns;
    bool starts =
        !tracked->in_archive && (ends || (!tracked_has_ended(tracked) && start_ns < rules->now_ns));
    /* Both are moved, so that the rate between them stays true. */
    int64_t late_ns = rules->after_ns + MICROSECOND - start_ns;
    if (starts && late_ns > 0 && late_ns <= MAX_FETCH_NS && rules->is_continuous &&
        (ends ? end_ns : start_ns) + late_ns < rules->now_ns) {
        start_ns += late_ns;
        end_ns += late_ns;
    }
    return (struct span){starts && start_ns > rules->after_ns ? start_ns : 0,
                         ends && end_ns > rules->after_ns ? end_ns : 0};
}

static void put_run(struct readings *line, struct tracked_run *tracked,
                    const struct timeline_rules *rules)
{
    /* In a replay, an earlier process has written that. */
    if (tracked->readings.items->time_ns <= rules->after_ns)
        tracked->in_archive = true;
    struct span span = find_span(tracked, rules);
    size_t count_before = line->count;
    if (span.start_ns != 0)
        put_start(line, tracked, span.start_ns);
    put_late_starts(line, tracked, rules);
    for (size_t i = 0; i < tracked->readings.count; i++) {
        const struct reading *reading = &tracked->readings.items[i];
        bool is_final = tracked_is_final_at(tracked, reading->time_ns);
        bool is_new = !tracked->end_in_archive ||
                      !tracked_is_final_at(tracked, reading->metric->fetched_before_ns);
        if (is_final && span.end_ns != 0 && is_latest(reading))
            put(line, *reading, span.end_ns);
        /* A job goes on to its closing sample, which has the exit code. A step is written once. */
        bool at_own_time = tracked->job == NULL ? !is_final || reading->time_ns > span.end_ns
                                                : !is_final || (span.end_ns == 0 && is_new);
        if (at_own_time && reading->time_ns > MAX(rules->after_ns, span.start_ns) &&
            (tracked->in_archive || tracked_has_ended(tracked) ||
             reading->time_ns > run_start(&tracked->run)))
            readings_add(line, *reading);
    }
    tracked->in_archive = tracked->in_archive || line->count > count_before;
    tracked->end_in_archive = tracked_has_ended(tracked);
}

static void put_all_at(struct readings *line, struct tracked_run *tracked, int64_t time_ns)
{
    for (size_t i = 0; i < tracked->readings.count; i++)
        put(line, tracked->readings.items[i], time_ns);
    tracked->in_archive = true;
    tracked->end_in_archive = tracked_has_ended(tracked);
}

static bool is_in_list(const char *list, int cpu)
{
    for (uint32_t first = 0, last = 0; scan_number32(&list, &first); scan_literal(&list, ",")) {
        if (!scan_literal(&list, "-") || !scan_number32(&list, &last))
            last = first;
        if ((uint32_t)cpu >= first && (uint32_t)cpu <= last)
            return true;
    }
    return false;
}

static void put_context(struct readings *line, const struct readings *context, const char *cpus,
                        int64_t after_ns)
{
    for (size_t i = 0; i < context->count; i++) {
        const struct reading *reading = &context->items[i];
        if (reading->time_ns > after_ns && (reading->metric->scope != SCOPE_CPU || cpus == NULL ||
                                            is_in_list(cpus, instance_of(reading))))
            readings_add(line, *reading);
    }
}

/*
 * Returns the readings of the job, its steps and the node, in order of time, metric and instance.
 * Notes in each run what has now been placed.
 */
static struct readings timeline_make(struct tracked_run *job, const struct readings *context,
                                     const struct timeline_rules *rules)
{
    struct readings line = {0};
    for (struct tracked_run *tracked = job; tracked != NULL; tracked = tracked_next(tracked)) {
        if (!tracked_is_open(tracked) || tracked->readings.count == 0)
            continue;
        if (rules->all_at_ns != 0)
            put_all_at(&line, tracked, rules->all_at_ns);
        else
            put_run(&line, tracked, rules);
    }
    if (line.count == 0)
        return line;
    put_context(&line, context, run_text(&job->run, FIELD_CPU_LIST),
                MAX(rules->after_ns, run_start(&job->run)));
    qsort(line.items, line.count, sizeof *line.items, compare_readings);

    /* An archive of pmlogger's can have a metric twice in one instant. */
    size_t kept = 1;
    for (size_t i = 1; i < line.count; i++) {
        if (compare_readings(&line.items[kept - 1], &line.items[i]) != 0)
            line.items[kept++] = line.items[i];
    }
    line.count = kept;
    return line;
}

enum metric_state { UNDESCRIBED, DESCRIBED, SUMMARIZED, EXPLAINED, CONTRADICTED };

/* From the length of a description to the end of its runs. */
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
    bool is_summary = (format_read_word(record + 2 * WORD_BYTES) & PM_TEXT_ONELINE) != 0;
    uint8_t *state = metric != NULL ? &metadata->metric_states[metric->position] : NULL;
    if (state != NULL && (*state == DESCRIBED || *state == SUMMARIZED))
        *state = is_summary ? SUMMARIZED : EXPLAINED;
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

/* False if the archive has another description of it, as after an upgrade. */
static bool metadata_takes(const struct metadata *metadata, const struct metric *metric)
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

static void label_archive(struct metadata *metadata, const struct tracked_run *job,
                          const char *cluster, struct addition *addition)
{
    const struct catalog *catalog = metadata->catalog;
    uint64_t hash = 1 + 31 * hash_of(cluster) + hash_of(run_text(&job->run, FIELD_USER));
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
    const struct tracked_run *tracked = instance->tracked;
    const struct tracked_run *job =
        tracked != NULL && tracked->job != NULL ? tracked->job : tracked;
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
            labels_of_instance(&sets[i], members[i]->id, members[i]->tracked);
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
static void list_members(struct metadata *metadata, size_t position, const struct tracked_run *job,
                         const struct readings *readings, struct addition *addition)
{
    const struct domain *domain = metadata->catalog->domains[position];
    struct domain_state *state = &metadata->domain_states[position];
    struct instance **members = NULL;
    size_t count = 0;
    size_t capacity = 0;
    uint64_t hash = hash_of(run_text(&job->run, FIELD_USER));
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

/* The long help is a third of a short job's archive, and PCP shows the one line in its place. */
#define LONG_HELP_AFTER_NS MINUTE

/* Appends to `addition->meta`. The readings are in order. `cluster` may be null. */
static void metadata_add(struct metadata *metadata, const struct tracked_run *job,
                         const char *cluster, const struct readings *readings,
                         struct addition *addition)
{
    if (!metadata->is_described)
        describe(metadata, addition);
    label_archive(metadata, job, cluster, addition);
    for (size_t i = 0; i < metadata->catalog->domain_count; i++)
        list_members(metadata, i, job, readings, addition);
    int64_t until_ns = tracked_has_ended(job) ? run_until(&job->run) : addition->last_ns;
    bool is_long = until_ns - run_start(&job->run) >= LONG_HELP_AFTER_NS;
    for (size_t i = 0; i < readings->count; i++) {
        const struct metric *metric = readings->items[i].metric;
        uint8_t *state = &metadata->metric_states[metric->position];
        if (*state == DESCRIBED) {
            text_append_bytes(&addition->meta, text_string(&metric->summary),
                              metric->summary.length);
            *state = SUMMARIZED;
        }
        if (*state == SUMMARIZED && is_long) {
            text_append_bytes(&addition->meta, text_string(&metric->help), metric->help.length);
            *state = EXPLAINED;
        }
    }
}

/* Whoever reads a growing archive from its end need go back no further for a discrete value. */
enum { SAMPLES_BETWEEN_SETTINGS = 60 };
/* JOB/HOST */
enum { OWN_FOLDERS = 2 };

/*
 * On many CPUs, two kinds of values would be over half of the compressed archive: the node's own
 * for each CPU, and the text that repeats the job's counters. They are written less often.
 */
enum { MAX_CPUS_WITH_TEXT = 16, MAX_CPUS_WITH_NODE_CPUS = 64, SAMPLES_BETWEEN_NODE_CPUS = 6 };
#define NODE_CPUS_INTERVAL_NS (55 * SECOND)

struct job_archive {
    struct archive archive;
    struct metadata metadata; /* has no catalog unless the archive is sound, and resumed */
    int64_t covered_ns;       /* the last sample that was looked at, and written if need be */
    uint32_t samples;
    int64_t node_cpus_ns; /* when those were last written */
    uint32_t node_cpus_sample;
    bool skips_node_cpus; /* in the sample at hand, as is the next */
    bool skips_text;
};

struct job_archive *job_archive_new(const struct directory *spool, const char *host,
                                    const struct tracked_run *job)
{
    struct job_archive *job_archive = alloc_zeroed(1, sizeof *job_archive);
    job_archive->archive = (struct archive){
        spool, ledger_archive(run_text(&job->run, FIELD_ID), host, run_start(&job->run))};
    return job_archive;
}

void job_archive_forget_catalog(struct job_archive *job_archive)
{
    metadata_free(&job_archive->metadata);
}

void job_archive_free(struct job_archive *job_archive)
{
    metadata_free(&job_archive->metadata);
    free(job_archive->archive.base);
    free(job_archive);
}

static int resume(struct job_archive *job_archive, const struct catalog *catalog)
{
    struct text records = {0};
    int status = archive_resume(&job_archive->archive, &records);
    if (status == 0 && catalog != NULL)
        metadata_resume(&job_archive->metadata, catalog, &records);
    job_archive->samples = 0;
    job_archive->node_cpus_ns = 0;
    text_free(&records);
    return status;
}

static uint64_t hash_settings(const struct tracked_run *tracked)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < tracked->readings.count; i++) {
        const struct reading *reading = &tracked->readings.items[i];
        if (reading->metric->description.sem != PM_SEM_DISCRETE)
            continue;
        const pmValueBlock *block = reading->in_block ? reading->value->value.pval : NULL;
        const void *bytes = block != NULL ? (const void *)block : &reading->value->value.lval;
        hash += reading->metric->position;
        for (size_t at = 0; at < (block != NULL ? (size_t)block->vlen : sizeof(int)); at++)
            hash = (hash ^ ((const uint8_t *)bytes)[at]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* PCP carries a discrete value forward, as far as a mark. */
static void choose_settings(struct tracked_run *job, bool all)
{
    for (struct tracked_run *tracked = job; tracked != NULL; tracked = tracked_next(tracked)) {
        uint64_t hash = hash_settings(tracked);
        tracked->settings_due = all || tracked_has_ended(tracked) || hash != tracked->settings_hash;
        tracked->settings_hash = tracked->in_archive ? hash : 0;
    }
}

/* The line is in order, so the values that a metric has at one time are adjacent. */
static void choose_per_cpu(struct job_archive *job_archive, const struct readings *line,
                           bool needs_node_cpus, int64_t now_ns)
{
    size_t node_cpus = 0;
    size_t job_cpus = 0;
    for (size_t i = 0, adjacent = 0; i < line->count; i++) {
        const struct metric *metric = line->items[i].metric;
        adjacent = i > 0 && line->items[i - 1].metric == metric ? adjacent + 1 : 1;
        if (metric->scope == SCOPE_CPU)
            node_cpus = MAX(node_cpus, adjacent);
        else if (metric->scope == SCOPE_JOB_PART && metric->per_cpu == PER_CPU_COUNTERS)
            job_cpus = MAX(job_cpus, adjacent);
    }
    job_archive->skips_text = job_cpus > MAX_CPUS_WITH_TEXT;
    job_archive->skips_node_cpus =
        node_cpus > MAX_CPUS_WITH_NODE_CPUS && !needs_node_cpus &&
        now_ns - job_archive->node_cpus_ns < NODE_CPUS_INTERVAL_NS &&
        job_archive->samples - job_archive->node_cpus_sample < SAMPLES_BETWEEN_NODE_CPUS;
    if (node_cpus > 0 && !job_archive->skips_node_cpus) {
        job_archive->node_cpus_ns = now_ns;
        job_archive->node_cpus_sample = job_archive->samples;
    }
}

static bool is_due(const struct job_archive *job_archive, const struct reading *reading)
{
    const struct metric *metric = reading->metric;
    if (metric->scope == SCOPE_CPU && job_archive->skips_node_cpus)
        return false;
    if (metric->per_cpu == PER_CPU_TEXT && job_archive->skips_text &&
        !reading->instance->tracked->settings_due)
        return false;
    return metadata_takes(&job_archive->metadata, metric) &&
           (metric->scope >= SCOPE_CPU || metric->description.sem != PM_SEM_DISCRETE ||
            reading->instance->tracked->settings_due);
}

/* `mark_ns` is where one belongs among the readings, or 0. */
static void encode(const struct job_archive *job_archive, const struct readings *line,
                   int64_t mark_ns, struct text *data)
{
    struct archive_value *values = alloc_resized(NULL, line->count, sizeof *values);
    size_t count = 0;
    for (const struct reading *at = line->items, *end = at + line->count; at < end; at++) {
        if (mark_ns != 0 && at->time_ns > mark_ns) {
            format_sample(data, mark_ns, NULL, 0);
            mark_ns = 0;
        }
        if (is_due(job_archive, at))
            values[count++] = (struct archive_value){
                &at->metric->description, at->value,
                at->instance != NULL ? at->instance->id : SINGULAR, at->in_block};
        if (count > 0 && (at + 1 == end || at[1].time_ns != at->time_ns)) {
            format_sample(data, at->time_ns, values, count);
            count = 0;
        }
    }
    free(values);
}

static bool has_new_end(const struct tracked_run *job)
{
    for (const struct tracked_run *tracked = job; tracked != NULL;
         tracked = tracked_next(tracked)) {
        if (!tracked->done && tracked_has_ended(tracked) && !tracked->end_in_archive)
            return true;
    }
    return job->end_reason != NULL;
}

/* A job that was long under way when it was first seen did not run evenly from 0 to there. */
static int64_t mark_after_start(const struct tracked_run *job, const struct readings *line,
                                const struct sample_info *info)
{
    int64_t start_ns = line->items->time_ns;
    if (tracked_has_ended(job) || info->now_ns - start_ns <= info->max_interval_ns)
        return 0;
    int64_t unseen_ns = start_ns;
    for (size_t i = 0; i < line->count && unseen_ns == start_ns; i++) {
        if (line->items[i].metric->field == FIELD_CPU && line->items[i].metric->scope == SCOPE_JOB)
            unseen_ns = line->items[i].time_ns;
    }
    return unseen_ns - start_ns > info->max_interval_ns ? unseen_ns - MICROSECOND : 0;
}

static int write_line(struct tracked_run *job, const struct readings *line, int64_t mark_ns,
                      const struct sample_info *info)
{
    struct job_archive *job_archive = job->job_archive;
    const struct catalog *catalog = info->catalog;
    struct addition addition = {.first_ns = line->items->time_ns,
                                .last_ns = line->items[line->count - 1].time_ns};
    if (mark_ns != 0)
        addition.first_ns = MIN(addition.first_ns, mark_ns);
    if (!archive_exists(&job_archive->archive)) {
        struct text label = {0};
        format_label(&label, catalog->host, catalog->zone, addition.first_ns);
        memcpy(job_archive->archive.label, label.data, LABEL_BYTES);
        text_free(&label);
    }
    encode(job_archive, line, mark_ns, &addition.data);
    int status = 0;
    if (addition.data.length > 0) {
        const char *cluster = info->cluster;
        metadata_add(&job_archive->metadata, job,
                     cluster != NULL ? cluster : run_text(&job->run, FIELD_CLUSTER), line,
                     &addition);
        status = archive_append(&job_archive->archive, &addition);
    }
    text_free(&addition.meta);
    text_free(&addition.data);
    return status;
}

static int add_sample(struct tracked_run *job, const struct sample_info *info)
{
    struct job_archive *job_archive = job->job_archive;
    int64_t last_ns = job_archive->archive.end.time_ns;
    /* The clock has been set back. In a replay it only means that the archive has this already. */
    bool is_behind = !info->is_replay && info->now_ns <= last_ns + MICROSECOND;
    if ((is_behind || stale_is_abandoned(job, info->now_ns)) && !has_new_end(job))
        return 0;
    bool is_continuous =
        (info->is_replay && info->first_ns <= last_ns) ||
        (!is_behind && info->previous_ns != 0 && info->previous_ns == job_archive->covered_ns);
    int64_t mark_ns = last_ns != 0 && !is_continuous ? last_ns + MICROSECOND : 0;
    struct timeline_rules rules = {MAX(last_ns, mark_ns), info->now_ns, is_continuous,
                                   .all_at_ns = is_behind ? mark_ns + MICROSECOND : 0};

    choose_settings(job, job_archive->samples++ % SAMPLES_BETWEEN_SETTINGS == 0 || mark_ns != 0);
    bool is_ending = tracked_has_ended(job) && !job->end_in_archive;
    struct readings line = timeline_make(job, info->context, &rules);
    choose_per_cpu(job_archive, &line, is_ending || mark_ns != 0, info->now_ns);
    int status = 0;
    if (line.count > 0)
        status = write_line(job, &line, last_ns == 0 ? mark_after_start(job, &line, info) : mark_ns,
                            info);
    if (!is_behind && (line.count > 0 || is_continuous))
        job_archive->covered_ns = info->now_ns;
    readings_free(&line);
    return status;
}

int job_archive_add(struct tracked_run *job, const struct sample_info *info)
{
    struct job_archive *job_archive = job->job_archive;
    int status = job_archive->metadata.catalog == NULL ? resume(job_archive, info->catalog) : 0;
    if (status == 0)
        status = add_sample(job, info);
    if (status < 0) {
        metadata_free(&job_archive->metadata);
        job_archive->covered_ns = 0;
        for (struct tracked_run *tracked = job; tracked != NULL; tracked = tracked_next(tracked))
            tracked->in_archive = tracked->end_in_archive = false;
    }
    return status;
}

int job_archive_finish(struct job_archive *job_archive, const char **name)
{
    int status = job_archive->metadata.catalog == NULL ? resume(job_archive, NULL) : 0;
    if (status == 0 && archive_exists(&job_archive->archive))
        status = archive_seal(&job_archive->archive);
    /* A full disk can tear the last entry of the index. */
    if (status < 0)
        resume(job_archive, NULL);
    *name = archive_exists(&job_archive->archive) ? job_archive->archive.base : NULL;
    if (*name == NULL)
        directory_remove_empty(job_archive->archive.directory, job_archive->archive.base,
                               OWN_FOLDERS);
    return status;
}

void job_archive_discard(struct job_archive *job_archive)
{
    archive_discard(&job_archive->archive);
    directory_remove_empty(job_archive->archive.directory, job_archive->archive.base, OWN_FOLDERS);
}
