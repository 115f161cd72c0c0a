#include "node.h"

#include "agent/pmda/indom.h"
#include "agent/pmda/restore.h"
#include "agent/tracker/job_energy.h"
#include "agent/tracker/reading.h"
#include "agent/tracker/run.h"
#include "agent/tracker/saved_counters.h"

#include <jansson.h>
#include <sys/stat.h>

enum { DOMAIN = 471, MAX_CGROUPS = 64 };

struct node {
    struct tracker tracker;
    struct registry registry;
    struct user owner;
    bool by_root;
};

void node_prepare(void)
{
    static bool is_set;
    const char *folder = scratch_folder();
    if (!is_set) {
        setenv("PCP_VAR_DIR", folder, 1);
        setenv("PCP_RUN_DIR", folder, 1);
    }
    is_set = true;
    mkdir("config", 0755);
}

static struct watch_policy get_policy(void *context, const struct watch_node *parent,
                                      const char *name, bool by_root)
{
    (void)context;
    (void)parent;
    (void)name;
    (void)by_root;
    return (struct watch_policy){0};
}

static void check_place(const struct batch_place *parent, const struct batch_place *place,
                        bool by_root)
{
    REQUIRE(batch_is_in_job(place) || !batch_is_in_job(parent));
    REQUIRE(place->role != ROLE_JOB || !batch_is_in_job(parent));
    REQUIRE(place->role != ROLE_STEP ||
            (parent->role == ROLE_JOB && parent->scheduler == place->scheduler));
    /* No user can make a job. */
    REQUIRE(parent->role != ROLE_USER_OWNED || place->role == ROLE_USER_OWNED);
    REQUIRE(by_root || parent->role != ROLE_OUTSIDE || place->role == ROLE_USER_OWNED);
}

static void node_added(void *context, struct watch_node *child, bool by_root)
{
    (void)by_root;
    struct node *node = context;
    struct group *group = group_of(child);
    node->tracker.groups_added++;
    cgroup_add_directory(&child->cgroup, 0, 0);
    if (child->parent == NULL)
        return;
    const struct group *parent = group_of(child->parent);
    struct batch_id id;
    group->place = site_classify(&node->tracker.layouts, &parent->place, parent->node.cgroup.path,
                                 child->name, node->by_root, &id);
    check_place(&parent->place, &group->place, node->by_root);
    if (group->place.role != ROLE_JOB && group->place.role != ROLE_STEP)
        return;
    REQUIRE(id.text[0] != '\0');
    group->run = run_create(group, group->place.role == ROLE_STEP ? parent->run : NULL, &id);
    group->run->life.listed = true;
    group->run->owner = &node->owner;
    node->tracker.listener.run_listed(&node->registry, group->run);
}

static void node_removed(void *context, struct watch_node *child)
{
    struct node *node = context;
    if (group_of(child)->run != NULL)
        run_unref(&node->tracker, group_of(child)->run);
    inherited_group_removed(group_of(child));
}

static void add_paths(struct node *node, struct input paths)
{
    while (paths.length > 0 && node->tracker.tree.node_count < MAX_CGROUPS) {
        struct text line = input_line(&paths);
        node->by_root = line.data[0] != '!';
        /* The kernel's limit on a name, and ours on depth. */
        size_t depth = 0;
        bool fits = true;
        for (const char *at = line.data; fits && *at != '\0'; at += strspn(at, "/")) {
            fits = strcspn(at, "/") <= NAME_MAX && ++depth <= WATCH_MAX_DEPTH;
            at += strcspn(at, "/");
        }
        if (fits)
            watch_add_mount_path(&node->tracker.tree, line.data + (node->by_root ? 0 : 1));
        text_free(&line);
    }
}

static void check_label(const json_t *labels, const char *name, const char *value)
{
    struct text printable = {0};
    text_append_printable(&printable, value);
    REQUIRE(same_string(json_string_value(json_object_get(labels, name)), printable.data));
    text_free(&printable);
}

static void check_labels(struct node *node, const struct instance *instance)
{
    struct text text = {0};
    registry_labels(&node->registry, instance, true, &text);
    json_t *labels = json_loads(text.data, JSON_REJECT_DUPLICATES, NULL);
    check_label(labels, "jobid", instance->run->job->id);
    check_label(labels, "user", node->owner.name);
    if (!run_is_job(instance->run))
        check_label(labels, "stepid", instance->run->id);
    int count = run_is_job(instance->run) ? 2 : 3;
    REQUIRE(json_object_size(labels) == (size_t)count);

    pmLabelSet *set = NULL;
    REQUIRE(pmdaAddLabels(&set, "%s", text.data) > 0 && set->nlabels == count);
    pmFreeLabelSets(set, 1);
    json_decref(labels);
    text_free(&text);
}

static void describe_run(struct node *node, const struct instance *instance, struct text *listing)
{
    struct run *run = instance->run;
    REQUIRE(run->listener_data == instance && job_gpu_energy(&run->energy) >= NO_READING);
    check_labels(node, instance);
    saved_counters_save(&node->tracker, run);
    text_append_format(listing, "%s %lld %s", run->path, (long long)run->start_ns,
                       instance->counters);
}

static void describe_indom(struct node *node, uint32_t serial, struct text *listing)
{
    const struct indom *indom = &node->registry.indoms[serial];
    for (size_t i = 0; i < indom->instances.count; i++) {
        const struct instance *instance = indom->instances.items[i];
        REQUIRE(name_is_valid(instance->name));
        REQUIRE(indom_find_name(indom, instance->name) == instance);
        REQUIRE(i == 0 || instance->id > indom->instances.items[i - 1]->id);
        REQUIRE(instance->id >= 0 && instance->id < node->registry.id_ceiling);
        text_append_format(listing, "\n%u %d %s ", serial, instance->id, instance->name);
        if (instance->run != NULL)
            describe_run(node, instance, listing);
    }
}

static struct text start_and_stop(const struct config *config, struct input paths)
{
    static const struct watch_callbacks callbacks = {sizeof(struct group), get_policy, node_added,
                                                     .node_removed = node_removed};
    struct node *node = alloc_zeroed(1, sizeof *node);
    struct tracker *tracker = &node->tracker;
    node->owner.name = "a\"b\\\xff";
    tracker->config = config;
    tracker->round = tracker->latest_round = 1;
    tracker->listener = registry_listener(&node->registry);
    site_layouts_init(&tracker->layouts, config);
    reader_init(&tracker->reader, &tracker->hierarchies);
    registry_init(&node->registry, tracker, DOMAIN, ".");
    /* pmdaCache cannot be emptied. */
    for (size_t i = 0; i < SERIAL_COUNT; i++)
        node->registry.indoms[i].cached = false;
    watch_tree_init(&tracker->tree, &tracker->hierarchies, &callbacks, node);
    add_paths(node, paths);

    REQUIRE(registry_restore(&node->registry) == 0);
    registry_list_groups(&node->registry);
    const struct watch_node *root = tracker->tree.root;
    for (const struct watch_node *at = root; at != NULL; at = watch_next(at, root)) {
        const struct group *group = group_of(at);
        REQUIRE(group->listener_data != NULL &&
                (group->run == NULL || group->run->listener_data != NULL));
    }
    struct text listing = {0};
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++)
        describe_indom(node, serial, &listing);
    /* Ids that are running out are given up, as docs/reference/instances.md says. */
    if (node->registry.id_ceiling > INT32_MAX - (1 << 26))
        text_free(&listing);

    watch_tree_free(&tracker->tree);
    registry_free(&node->registry);
    reader_free(&tracker->reader);
    sample_free(&tracker->sample);
    sample_free(&tracker->side_sample);
    free(node);
    return listing;
}

void node_start_twice(const struct config *config, struct input paths)
{
    struct text first = start_and_stop(config, paths);
    struct text second = start_and_stop(config, paths);
    REQUIRE(first.data == NULL || second.data == NULL || strcmp(first.data, second.data) == 0);
    text_free(&first);
    text_free(&second);
}
