#include "jobs/pcp/decoder.h"

#include "common/index.h"
#include "common/scan.h"

#include <sys/param.h>

/* An archive that goes on for this long without a job has missed its end. */
#define LONGEST_SILENCE_NS (10 * MINUTE)

/* A step has these from its job, and the agent has no metric of them for steps. */
#define JOBS_ALONE FIELD_SET(FIELD_CLUSTER, FIELD_HOST, FIELD_JOB, FIELD_ATTEMPT)

char *decoder_metric_name(enum owner owner, enum field field)
{
    const struct field_info *info = &fields[field];
    if (owner == OWNER_NODE)
        return info->node_metric != NULL ? alloc_string(info->node_metric) : NULL;
    const char *leaf = owner == OWNER_GPU ? info->gpu_metric : info->metric;
    if (leaf == NULL || (info->scope & 1U << owner) == 0 ||
        (owner == OWNER_STEP && field_set_has(JOBS_ALONE, field)))
        return NULL;
    return alloc_format(AGENT_METRIC("%s.%s"), owner == OWNER_STEP ? "step" : "job", leaf);
}

/* The field whose metric is fetched with the names of the owner's instances. */
static enum field naming_field(enum owner owner)
{
    return owner == OWNER_GPU ? FIELD_GPU_UUID : FIELD_ID;
}

static field_set with_inputs(field_set set)
{
    set = field_set_union(set, FIELD_SET(FIELD_ID, FIELD_START, FIELD_END, FIELD_ELAPSED));
    if (field_set_has(set, FIELD_CPUS_ALLOCATED))
        set = field_set_union(set, FIELD_SET(FIELD_CPUS_GIVEN, FIELD_CPUS_IN_SET,
                                             FIELD_CPUS_IN_ROOT, FIELD_CPUS_IN_HOST));
    if (field_set_has(set, FIELD_MEMORY_NEEDED_PEAK))
        field_set_put(&set, FIELD_LIMIT_AT_PEAK, true);
    if (field_set_has(set, FIELD_OOM_KILLS))
        field_set_put(&set, FIELD_OOM_KILLS_COMPLETE, true);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        bool needs_gpus = fields[field].gpu_metric != NULL || field == FIELD_GPUS_ALLOCATED;
        if (field_set_has(set, field) && needs_gpus)
            field_set_put(&set, naming_field(OWNER_GPU), true);
    }
    return set;
}

static void add_metric(struct field_metrics *metrics, struct wanted wanted, struct field_metric use)
{
    metrics->wanted = alloc_resized(metrics->wanted, metrics->count + 1, sizeof wanted);
    metrics->uses = alloc_resized(metrics->uses, metrics->count + 1, sizeof use);
    metrics->wanted[metrics->count] = wanted;
    metrics->uses[metrics->count++] = use;
}

static void add_metrics(struct field_metrics *metrics, enum owner owner, field_set set)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        char *name = field_set_has(set, field) ? decoder_metric_name(owner, field) : NULL;
        bool is_of_root = field == FIELD_CPUS_IN_ROOT || field == FIELD_NODE_CPU;
        if (name != NULL)
            add_metric(metrics,
                       (struct wanted){name, is_of_root ? "/" : NULL, field == naming_field(owner)},
                       (struct field_metric){owner, field});
    }
}

void field_metrics_init(struct field_metrics *metrics, field_set of_jobs, field_set of_steps)
{
    *metrics = (struct field_metrics){0};
    add_metric(metrics, (struct wanted){alloc_string(AGENT_METRIC("node.mode"))},
               (struct field_metric){OWNER_NODE, FIELD_COUNT});
    add_metrics(metrics, OWNER_NODE, with_inputs(of_jobs));
    add_metrics(metrics, OWNER_JOB, with_inputs(of_jobs));
    add_metrics(metrics, OWNER_GPU, with_inputs(of_jobs));
    metrics->count_without_steps = metrics->count;
    if (!field_set_is_empty(of_steps))
        add_metrics(metrics, OWNER_STEP, with_inputs(of_steps));
}

void field_metrics_free(struct field_metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++)
        free((char *)metrics->wanted[i].name);
    free(metrics->wanted);
    free(metrics->uses);
    *metrics = (struct field_metrics){0};
}

size_t field_metrics_position(const struct field_metrics *metrics, enum owner owner,
                              enum field field)
{
    for (size_t i = 0; i < metrics->count; i++) {
        if (metrics->uses[i].owner == owner && metrics->uses[i].field == field)
            return i;
    }
    return SIZE_MAX;
}

void decoder_set_field(struct run *run, enum field field, const struct metric_values *values,
                       const pmValue *value)
{
    if (field_is_text(field)) {
        const char *text = metric_values_string(values, value);
        if (text != NULL)
            run_set_text(run, field, text);
    } else if (fields[field].unit == UNIT_TIME || fields[field].unit == UNIT_NS) {
        run_set_number(run, field, metric_values_ns(values, value));
    } else if (fields[field].unit == UNIT_SECONDS) {
        int64_t ns = metric_values_ns(values, value);
        run_set_number(run, field, ns >= 0 ? ns / SECOND + (ns % SECOND >= SECOND / 2) : UNKNOWN);
    } else {
        run_set_number(run, field, metric_values_integer(values, value));
    }
}

bool decoder_combines_gpus(enum field field)
{
    const struct field_info *info = &fields[field];
    return info->gpu_metric != NULL && info->metric == NULL && (info->scope & OF_JOB) != 0;
}

/* A shared GPU has no counters or peak, and adds nothing to them. A level needs every GPU's. */
int64_t decoder_add_gpu(enum field field, int64_t total, int64_t number)
{
    bool may_lack = fields[field].over_time != TIME_CONSTANT;
    if (fields[field].over_hosts == HOSTS_MAXIMUM ||
        (may_lack && (total == UNKNOWN || number == UNKNOWN)))
        return MAX(total, number);
    return fetch_result_sum(total, number);
}

size_t decoder_owner_length(const char *name, size_t length, const char *separator)
{
    while (length-- > 1) {
        const char *rest = name + length;
        if (*rest == *separator && scan_literal(&rest, separator))
            return length;
    }
    return 0;
}

static const char *job_id(const struct run *job)
{
    return run_text(job, run_has(job, FIELD_ID) ? FIELD_ID : FIELD_JOB);
}

const char *decoder_step_id(const struct run *job, const struct run *step)
{
    const char *id = run_text(step, FIELD_ID);
    bool has_prefix = scan_literal(&id, job_id(job)) && scan_literal(&id, STEP_SEPARATOR);
    return has_prefix ? id : run_text(step, FIELD_ID);
}

void decoder_copy_node(struct run *job, const struct run *node)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (fields[field].node_metric != NULL && (fields[field].scope & OF_JOB) != 0)
            run_copy_field(job, node, field);
    }
}

int64_t decoder_node_cpus(const struct run *run)
{
    return run_number(run, run_number(run, FIELD_CPUS_IN_ROOT) > 0 ? FIELD_CPUS_IN_ROOT
                                                                   : FIELD_CPUS_IN_HOST);
}

static void set_cpus(struct run *run, int64_t cpus, const char *source)
{
    run_set_number(run, FIELD_CPUS_ALLOCATED, cpus);
    run_borrow_text(run, FIELD_CPUS_SOURCE, source);
}

/* Few jobs are ever suspended, and the ledger need not say so of the rest. */
static void drop_zero_suspension(struct run *run)
{
    if (run_number(run, FIELD_SUSPENDED) == 0)
        run_set_number(run, FIELD_SUSPENDED, UNKNOWN);
}

static void finish_memory(struct run *job)
{
    if (!run_has(job, FIELD_MEMORY_HIGH) ||
        run_real(job, FIELD_MEMORY_HIGH) >= run_real(job, FIELD_MEMORY_LIMIT)) {
        run_set_number(job, FIELD_MEMORY_HIGH, UNKNOWN);
        run_set_number(job, FIELD_MEMORY_HIGH_HITS, UNKNOWN);
    }
    /* The agent gives no value in place of a 0 that is only a lower bound. Here it is marked. */
    if (run_number(job, FIELD_OOM_KILLS_COMPLETE) == 0)
        run_set_number(job, FIELD_OOM_KILLS, MAX(run_number(job, FIELD_OOM_KILLS), 0));
    else
        run_set_number(job, FIELD_OOM_KILLS_COMPLETE, UNKNOWN);
}

/* The agent gives these of the job's CPU set, which can be more than the job was given. */
static void finish_cpus(struct run *job)
{
    int64_t in_set = run_number(job, FIELD_CPUS_IN_SET);
    int64_t allocated = run_number(job, FIELD_CPUS_ALLOCATED);
    if (in_set == allocated && !run_text_is(job, FIELD_CPUS_SOURCE, "node"))
        return;
    int64_t cores = run_number(job, FIELD_CORES);
    bool is_known = cores > 0 && in_set > 0 && allocated > 0;
    run_set_number(job, FIELD_CORES,
                   is_known ? (allocated * cores + in_set - 1) / in_set : UNKNOWN);
    run_set_number(job, FIELD_CPU_OTHERS, UNKNOWN);
}

static void take_limit_at_peak(struct run *run)
{
    if (run_has(run, FIELD_LIMIT_AT_PEAK))
        run_set_number(run, FIELD_MEMORY_LIMIT, run_number(run, FIELD_LIMIT_AT_PEAK));
}

void decoder_finish_job(struct run *job)
{
    drop_zero_suspension(job);
    finish_memory(job);
    take_limit_at_peak(job);
    run_set_text(job, FIELD_JOB, job_id(job));
    run_borrow_text(job, FIELD_TYPE, run_type_name(RUN_JOB));

    int64_t in_set = run_number(job, FIELD_CPUS_IN_SET);
    int64_t in_node = decoder_node_cpus(job);
    if (run_number(job, FIELD_CPUS_GIVEN) > 0)
        set_cpus(job, run_number(job, FIELD_CPUS_GIVEN), "hook");
    else if (in_set > 0 && in_set != in_node)
        set_cpus(job, in_set, "cpuset");
    else if (in_node > 0)
        set_cpus(job, in_node, "node");
    finish_cpus(job);

    if (!run_has(job, FIELD_GPUS_ALLOCATED))
        run_set_number(job, FIELD_GPUS_ALLOCATED, run_number(job, FIELD_GPUS_LISTED));
    if (!run_has(job, FIELD_ENERGY)) {
        run_set_text(job, FIELD_ENERGY_SOURCE, NULL);
        run_set_number(job, FIELD_ENERGY_ESTIMATE, UNKNOWN);
        run_set_number(job, FIELD_ENERGY_WHOLE_NODE, UNKNOWN);
    }
}

void decoder_finish_step(struct run *step, const struct run *job)
{
    if (run_has(step, FIELD_ID))
        run_set_text(step, FIELD_STEP, decoder_step_id(job, step));
    run_borrow_text(step, FIELD_TYPE, run_type_name(RUN_STEP));
    run_fill_in(step, job, JOBS_ALONE);
    drop_zero_suspension(step);
    take_limit_at_peak(step);
    /* On cgroup v2 the agent may know a step's owner before its job's. */
    run_copy_field(step, job, FIELD_UID);
    run_copy_field(step, job, FIELD_USER);

    int64_t in_set = run_number(step, FIELD_CPUS_IN_SET);
    int64_t of_job = run_number(job, FIELD_CPUS_ALLOCATED);
    if (in_set > 0 && (of_job == UNKNOWN || in_set < of_job))
        set_cpus(step, in_set, "cpuset");
    else
        set_cpus(step, of_job, run_text(job, FIELD_CPUS_SOURCE));
}

/* A run while it is decoded. Its FIELD_TIME is when its CPU time was read, or else when it was. */
struct decoded_run {
    struct run run;
    size_t position;       /* in the decoder's list */
    size_t named_in;       /* the last archive in which its instance was found to have its name */
    struct run_list steps; /* of a job */
    int64_t start_by_clock_ns; /* a sample's time less its elapsed time; or 0 */
};

struct decoder {
    const struct field_metrics *metrics;
    struct run node;
    char *host;
    size_t archives;
    size_t renumbered_in; /* the last archive that gave a known job's number to another */
    struct run_list runs[OWNER_NODE]; /* the newest first */
    void *by_instance;
};

static struct decoded_run *decoded(struct run *run)
{
    return CONTAINER_OF(run, struct decoded_run, run);
}

struct decoder *decoder_new(const struct field_metrics *metrics)
{
    struct decoder *decoder = alloc_zeroed(1, sizeof *decoder);
    decoder->metrics = metrics;
    run_init(&decoder->node, RUN_JOB);
    return decoder;
}

void decoder_begin(struct decoder *decoder, const char *host)
{
    if (decoder->host == NULL && host != NULL)
        decoder->host = alloc_string(host);
    decoder->archives++;
}

static int compare_instances(const void *left, const void *right)
{
    const struct run *one = left;
    const struct run *other = right;
    return one->type != other->type ? INDEX_ORDER(one->type, other->type)
                                    : INDEX_ORDER(one->instance, other->instance);
}

/* One metric of the result that is being added. */
struct input {
    const struct fetch_result *result;
    enum owner owner;
    size_t naming_metric; /* in a result from a pmcd */
    const struct archive_reader *archive;
    size_t metric;
    size_t next; /* values mostly come in the order in which their runs were made */
};

static void set_instance_name(struct run *run, const struct input *input)
{
    if (input->archive == NULL) {
        run_set_text(
            run, FIELD_INSTANCE,
            fetch_result_instance_name(input->result, input->naming_metric, run->instance));
        return;
    }
    char *name = archive_instance_name(input->archive, input->metric, run->instance);
    run_set_text(run, FIELD_INSTANCE, name);
    free(name);
}

static struct run *new_run(const struct input *input, int instance)
{
    struct run *run =
        run_new((enum run_type)input->owner, sizeof(struct decoded_run) - sizeof(struct run));
    *decoded(run) = (struct decoded_run){*run};
    run->instance = instance;
    run_set_number(run, FIELD_TIME, input->result->time_ns);
    set_instance_name(run, input);
    return run;
}

/*
 * Archives in a folder need not agree on what an instance's number stands for. A job or step is
 * told from an older one of its name by its start. A GPU has no start, so it goes by the jobs.
 */
static struct run *find_run(struct decoder *decoder, const struct input *input, int instance)
{
    struct run_list *list = &decoder->runs[input->owner];
    struct run *known = input->next < list->count ? list->items[input->next] : NULL;
    if (known == NULL || known->instance != instance ||
        decoded(known)->named_in != decoder->archives) {
        struct run key;
        key.type = (enum run_type)input->owner;
        key.instance = instance;
        known = index_find(&decoder->by_instance, &key, compare_instances);
    }
    if (known != NULL && decoded(known)->named_in == decoder->archives)
        return known;

    struct run *run = new_run(input, instance);
    const char *name = run_text(run, FIELD_INSTANCE);
    if (known != NULL && name != NULL && run_text_is(known, FIELD_INSTANCE, name) &&
        input->result->time_ns >= run_start(known) &&
        (run->type != RUN_GPU || decoded(known)->named_in >= decoder->renumbered_in)) {
        run_free(run);
        run = known;
    } else {
        if (known != NULL && run->type == RUN_JOB)
            decoder->renumbered_in = decoder->archives;
        if (known != NULL)
            index_remove(&decoder->by_instance, known, compare_instances);
        index_add(&decoder->by_instance, run, compare_instances);
        decoded(run)->position = list->count;
        run_list_add(list, run);
    }
    decoded(run)->named_in = decoder->archives;
    return run;
}

static void add_values(struct decoder *decoder, struct input *input, size_t metric)
{
    enum field field = decoder->metrics->uses[metric].field;
    const struct metric_values *values = &input->result->series[metric];
    const pmValue *list = values->values->vlist;
    for (int i = 0; i < values->values->numval; i++) {
        struct run *run = &decoder->node;
        if (input->owner != OWNER_NODE) {
            run = find_run(decoder, input, list[i].inst);
            input->next = decoded(run)->position + 1;
        }
        if (run_has(run, field))
            continue;
        decoder_set_field(run, field, values, &list[i]);
        if (field == FIELD_CPU && run_has(run, field))
            run_set_number(run, FIELD_TIME, input->result->time_ns);
        if (field == FIELD_ELAPSED && run_has(run, field))
            decoded(run)->start_by_clock_ns = input->result->time_ns - run_number(run, field);
    }
}

void decoder_add(struct decoder *decoder, const struct fetch_result *result,
                 const struct archive_reader *archive)
{
    const struct field_metrics *metrics = decoder->metrics;
    struct input input = {result, OWNER_NODE, .archive = archive};
    for (size_t metric = 1; metric < metrics->count; metric++) {
        if (fetch_result_count(result, metric) == 0)
            continue;
        if (input.owner != metrics->uses[metric].owner) {
            input.owner = metrics->uses[metric].owner;
            input.naming_metric =
                field_metrics_position(metrics, input.owner, naming_field(input.owner));
        }
        input.metric = metric;
        input.next = 0;
        add_values(decoder, &input, metric);
    }
}

struct run_list decoder_jobs(const struct decoder *decoder)
{
    return (struct run_list){decoder->runs[OWNER_JOB].items, decoder->runs[OWNER_JOB].count};
}

const struct run *decoder_node(const struct decoder *decoder)
{
    return &decoder->node;
}

static int compare_name(const struct run *job, const char *name, size_t length)
{
    const char *own = run_text(job, FIELD_INSTANCE);
    int order = strncmp(own, name, length);
    return order != 0 ? order : own[length] != '\0';
}

/* By name, and then the newest first. */
static int compare_jobs(const struct run *one, const struct run *other)
{
    int order = strcmp(run_text(one, FIELD_INSTANCE), run_text(other, FIELD_INSTANCE));
    return order != 0 ? order
                      : INDEX_ORDER(run_number(other, FIELD_TIME), run_number(one, FIELD_TIME));
}

static size_t first_with_name(struct run_list jobs, const char *name, size_t length)
{
    size_t low = 0;
    for (size_t high = jobs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_name(jobs.items[middle], name, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Over a long time, archives hold several jobs of one name. */
static bool is_contemporary(const struct run *part, const struct run *job)
{
    int64_t seen_ns = run_number(part, FIELD_TIME);
    return seen_ns == run_number(job, FIELD_TIME) ||
           (seen_ns >= run_start(job) &&
            (!run_has(job, FIELD_END) || run_start(part) <= run_until(job) + SECOND));
}

/* Also names the step or GPU by what follows its job's name. `jobs` are sorted. */
static struct run *find_job(struct run_list jobs, struct run *part)
{
    const char *name = run_text(part, FIELD_INSTANCE);
    const char *separator = part->type == RUN_STEP ? STEP_SEPARATOR : PART_SEPARATOR;
    if (name == NULL)
        return NULL;
    size_t length = strlen(name);
    while ((length = decoder_owner_length(name, length, separator)) > 0) {
        for (size_t i = first_with_name(jobs, name, length);
             i < jobs.count && compare_name(jobs.items[i], name, length) == 0; i++) {
            if (!is_contemporary(part, jobs.items[i]))
                continue;
            run_set_text(part, part->type == RUN_STEP ? FIELD_STEP : FIELD_GPU,
                         name + length + strlen(separator));
            return jobs.items[i];
        }
    }
    return NULL;
}

/* After a restart of the agent, an archive can have a GPU under two numbers. */
static bool has_gpu(const struct run *job, const struct run *gpu)
{
    for (size_t i = 0; i < job->gpus.count; i++) {
        if (run_text_is(job->gpus.items[i], FIELD_GPU, run_text(gpu, FIELD_GPU)))
            return true;
    }
    return false;
}

static void give_parts_to_jobs(struct decoder *decoder)
{
    struct run_list parts = decoder->runs[OWNER_STEP];
    run_list_move(&parts, &decoder->runs[OWNER_GPU]);
    struct run_list jobs = {0};
    for (size_t i = 0; parts.count > 0 && i < decoder->runs[OWNER_JOB].count; i++) {
        if (run_has(decoder->runs[OWNER_JOB].items[i], FIELD_INSTANCE))
            run_list_add(&jobs, decoder->runs[OWNER_JOB].items[i]);
    }
    run_list_sort(jobs, compare_jobs);
    for (size_t i = 0; i < parts.count; i++) {
        struct run *part = parts.items[i];
        struct run *job = find_job(jobs, part);
        if (job == NULL || (part->type == RUN_GPU && has_gpu(job, part)))
            run_free(part);
        else
            run_list_add(part->type == RUN_GPU ? &job->gpus : &decoded(job)->steps, part);
    }
    free(jobs.items);
    free(parts.items);
}

static int compare_gpus(const struct run *one, const struct run *other)
{
    return run_compare_text(one, other, FIELD_GPU);
}

static void combine_gpus(struct run *job)
{
    if (job->gpus.count == 0)
        return;
    run_list_sort(job->gpus, compare_gpus);
    run_set_number(job, FIELD_GPUS_LISTED, (int64_t)job->gpus.count);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        for (size_t i = 0; i < job->gpus.count && decoder_combines_gpus(field); i++) {
            int64_t number = run_number(job->gpus.items[i], field);
            run_set_number(job, field,
                           i == 0 ? number
                                  : decoder_add_gpu(field, run_number(job, field), number));
        }
    }
}

static void hand_over(struct run *run, struct run_list *runs)
{
    /* If the clock was set while it ran, its start is given by the clock as it is now. */
    int64_t start_ns = decoded(run)->start_by_clock_ns;
    if (run_has(run, FIELD_END))
        run_set_number(run, FIELD_TIME, UNKNOWN);
    else if (start_ns > 0 && run_has(run, FIELD_START) &&
             llabs(start_ns - run_start(run)) > MAX_STAMP_DELAY_NS)
        run_set_number(run, FIELD_START, start_ns);
    run_list_add(runs, run);
}

static void finish_job(const struct decoder *decoder, struct run *job, struct run_list *runs)
{
    const char *name = run_text(job, FIELD_INSTANCE);
    if (!run_has(job, FIELD_ID) && name == NULL) {
        run_free(job);
        return;
    }
    if (!run_has(job, FIELD_ID)) {
        char *id = alloc_checked(strndup(name, strcspn(name, "#")));
        run_set_text(job, FIELD_JOB, id);
        free(id);
    }
    decoder_copy_node(job, &decoder->node);
    combine_gpus(job);
    decoder_finish_job(job);
    hand_over(job, runs);

    struct run_list steps = decoded(job)->steps;
    for (size_t i = 0; i < steps.count; i++) {
        decoder_finish_step(steps.items[i], job);
        hand_over(steps.items[i], runs);
    }
    free(steps.items);
}

static void keep(void *run)
{
    (void)run;
}

void decoder_finish(struct decoder *decoder, struct run_list *runs)
{
    tdestroy(decoder->by_instance, keep);
    if (!run_has(&decoder->node, FIELD_HOST))
        run_borrow_text(&decoder->node, FIELD_HOST, decoder->host);
    give_parts_to_jobs(decoder);
    for (size_t i = 0; i < decoder->runs[OWNER_JOB].count; i++)
        finish_job(decoder, decoder->runs[OWNER_JOB].items[i], runs);
    free(decoder->runs[OWNER_JOB].items);
    run_clear(&decoder->node);
    free(decoder->host);
    free(decoder);
}

void decode_result(const struct field_metrics *metrics, const struct fetch_result *result,
                   const char *host, struct run_list *runs)
{
    struct decoder *decoder = decoder_new(metrics);
    decoder_begin(decoder, host);
    decoder_add(decoder, result, NULL);
    decoder_finish(decoder, runs);
}

void decoder_finish_for_report(struct run_list runs, int64_t newest_ns)
{
    bool job_is_running = true;
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = runs.items[i];
        /* A stale cgroup's job is over, and when it ended is not known. */
        bool is_over = run_text_is(run, FIELD_STATE, "ended") ||
                       run_text_is(run, FIELD_STATE, "stale") ||
                       (run->type == RUN_STEP && !job_is_running) ||
                       newest_ns - run_until(run) > LONGEST_SILENCE_NS;
        if (is_over && !run_has(run, FIELD_END)) {
            run_set_number(run, FIELD_END, run_until(run));
            run_set_number(run, FIELD_TIME, UNKNOWN);
            run_set_number(run, FIELD_COMPLETE, 0);
        }
        for (enum field field = 0; field < FIELD_COUNT; field++) {
            if (fields[field].unit == UNIT_TIME && run_has(run, field))
                run_set_number(run, field, run_number(run, field) / MILLISECOND * MILLISECOND);
        }
        if (run_has(run, FIELD_END) || !run_is_running(run))
            run_borrow_text(run, FIELD_STATE, run_has(run, FIELD_END) ? "ended" : "running");
        if (run->type == RUN_JOB)
            job_is_running = run_is_running(run);
    }
}
