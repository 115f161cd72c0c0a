#include "pmda/registry.h"

#include "common/file.h"
#include "common/log.h"
#include "common/tally.h"
#include "pmda/names.h"
#include "pmda/records.h"
#include "tracker/holdings.h"
#include "tracker/occupancy.h"
#include "tracker/unit.h"

/* How many ids one rewrite of the journal reserves, once the agent has shown that it needs many. */
enum { ID_BLOCK = 65536 };

void registry_init(struct registry *registry, struct tracker *tracker, int pmda_domain,
                   const char *root)
{
    *registry = (struct registry){.tracker = tracker};
    for (uint32_t serial = 0; serial < SERIAL_COUNT; serial++)
        domain_init(&registry->domains[serial], pmda_domain, serial);

    struct text boot_id = {0};
    char *path = alloc_format("%s/proc/sys/kernel/random/boot_id", root);
    file_read(path, BOOT_ID_SIZE - 1, &boot_id);
    text_truncate(&boot_id, strcspn(text_string(&boot_id), "\n"));
    char *folder = alloc_format("%s/config/pmda", pmGetConfig("PCP_VAR_DIR"));
    journal_init(&registry->journal, folder, pmGetConfig("PCP_RUN_DIR"), pmda_domain,
                 text_string(&boot_id));
    free(folder);
    free(path);
    text_free(&boot_id);
}

void registry_free(struct registry *registry)
{
    journal_flush(&registry->journal);
    journal_free(&registry->journal);
    for (uint32_t serial = 0; serial < SERIAL_COUNT; serial++)
        domain_clear(&registry->domains[serial]);
    free(registry->early_units);
}

/* Frees the instance, and returns null, if no id is left. */
static struct instance *enlist(struct registry *registry, struct instance *instance)
{
    if (!domain_add(&registry->domains[instance->serial], instance)) {
        tally_add(TALLY_ID_ERRORS, 1);
        log_message("no instance id is left for %s: restart the agent", instance->name);
        instance_free(instance);
        return NULL;
    }
    if (instance->id >= registry->id_ceiling)
        records_rewrite(registry, instance->id, ID_BLOCK);
    else
        records_add_listing(registry, instance);
    return instance;
}

/* Appends "#2" or higher to a name that is in use, or was lately. */
static void make_unique(const struct domain *domain, struct text *name)
{
    size_t base_length = name->length;
    uint32_t repeat = history_last_repeat(&domain->history, name->data, clock_wall() / SECOND);
    do {
        text_truncate(name, base_length);
        if (++repeat > 1)
            text_append_format(name, "#%u", repeat);
    } while (domain_find_name(domain, name->data) != NULL);
}

static struct instance *list_whole(struct registry *registry, enum family family, struct text *name,
                                   struct unit *unit, struct group *group)
{
    make_unique(&registry->domains[family], name);
    struct instance *instance = instance_new(family, name->data);
    instance->unit = unit;
    instance->group = group;
    text_free(name);
    return enlist(registry, instance);
}

void registry_list_unit(struct registry *registry, struct unit *unit)
{
    struct text name = {0};
    const struct instance *job = unit->job->listing;
    if (!unit_is_job(unit) && job == NULL)
        return;
    if (!unit_is_job(unit))
        text_append_format(&name, "%s.", job->name);
    name_append_id(&name, unit->id);
    unit->listing =
        list_whole(registry, unit_is_job(unit) ? FAMILY_JOB : FAMILY_STEP, &name, unit, NULL);
}

void registry_list_groups(struct registry *registry)
{
    struct watch_node *root = registry->tracker->tree.root;
    if (registry->listed_group_births == registry->tracker->group_births)
        return;
    registry->listed_group_births = registry->tracker->group_births;
    for (struct watch_node *node = root; node != NULL; node = watch_next(node, root)) {
        struct group *group = group_of(node);
        if (group->listing != NULL || node->cgroup.present == 0)
            continue;
        struct text name = {0};
        name_append_path(&name, cgroup_display_path(&node->cgroup));
        group->listing = list_whole(registry, FAMILY_GROUP, &name, NULL, group);
    }
}

/* The id is a hash of the name, which needs no record to be the same for ever. Frees the name. */
static void list_by_name(struct domain *domain, struct text *name, size_t part)
{
    int32_t id = (int32_t)(text_hash(name->data) % INT32_MAX);
    if (domain_find_name(domain, name->data) == NULL)
        domain_put(domain, id, name->data)->part = (uint32_t)part;
    text_free(name);
}

void registry_list_mounts(struct registry *registry)
{
    const struct hierarchies *hierarchies = &registry->tracker->hierarchies;
    struct domain *domain = &registry->domains[SERIAL_MOUNT];
    domain_clear(domain);
    for (hierarchy_set rest = hierarchies->mounted; rest != 0; rest &= rest - 1) {
        struct text name = {0};
        name_append_path(&name, hierarchies->items[hierarchy_first(rest)].point);
        list_by_name(domain, &name, hierarchy_first(rest));
    }
    domain_sort(domain);
}

void registry_list_sensors(struct registry *registry)
{
    const struct readings *readings = registry->tracker->readings;
    struct domain *domain = &registry->domains[SERIAL_SENSOR];
    domain_clear(domain);
    for (size_t i = 0; i < readings->sensor_count + readings->gpu_count; i++) {
        int32_t index =
            i < readings->sensor_count ? 0 : readings->gpus[i - readings->sensor_count].index;
        if (index < 0)
            continue;
        struct text name = {0};
        if (i < readings->sensor_count)
            text_append(&name, readings->sensors[i].name);
        else
            text_append_format(&name, "gpu:gpu%d", index);
        list_by_name(domain, &name, i);
    }
    domain_sort(domain);
}

void registry_list_sources(struct registry *registry)
{
    struct domain *domain = &registry->domains[SERIAL_SOURCE];
    domain_clear(domain);
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        struct text name = {0};
        text_append(&name, power_source_names[i]);
        list_by_name(domain, &name, i);
    }
    domain_sort(domain);
}

static size_t part_position(const struct instance *whole, uint32_t serial, uint32_t part)
{
    size_t low = 0;
    for (size_t high = whole->parts.count; low < high;) {
        const struct instance *middle = whole->parts.items[(low + high) / 2];
        if (middle->serial < serial || (middle->serial == serial && middle->part < part))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

void registry_attach_part(struct instance *whole, struct instance *part)
{
    struct instances *parts = &whole->parts;
    size_t at = part_position(whole, part->serial, part->part);
    part->whole = whole;
    instances_append(parts, part);
    memmove(&parts->items[at + 1], &parts->items[at],
            (parts->count - 1 - at) * sizeof(struct instance *));
    parts->items[at] = part;
}

static void list_part(struct registry *registry, struct instance *whole, enum shape shape,
                      uint32_t number)
{
    uint32_t serial = serial_of(whole->serial, shape);
    size_t at = part_position(whole, serial, number);
    if (at < whole->parts.count && whole->parts.items[at]->serial == serial &&
        whole->parts.items[at]->part == number)
        return;

    struct text name = {0};
    text_append_format(&name, "%s::", whole->name);
    if (shape == SHAPE_PER_CPU)
        text_append_format(&name, "cpu%u", number);
    else if (shape == SHAPE_PER_GPU)
        text_append_format(
            &name, "gpu%d",
            registry->tracker->readings->gpus[holdings_find(&whole->unit->energy, number)->card]
                .index);
    else
        name_append_id(&name, devices_find(&registry->tracker->devices, number)->name);
    /* A disk or GPU that is plugged in again can come back under a name in use. */
    for (size_t i = 0; shape != SHAPE_PER_CPU && i < whole->parts.count; i++) {
        if (strcmp(whole->parts.items[i]->name, name.data) == 0)
            text_append_format(&name, "#%zu", whole->parts.count + 1);
    }
    struct instance *part = instance_new(serial, name.data);
    text_free(&name);
    part->part = number;
    part->whole = whole;
    if (enlist(registry, part) != NULL)
        registry_attach_part(whole, part);
}

const struct figures *instance_figures(const struct instance *instance)
{
    if (instance->whole != NULL)
        instance = instance->whole;
    if (instance->unit != NULL)
        return &instance->unit->figures;
    return instance->group != NULL ? instance->group->figures : NULL;
}

void registry_list_parts(struct registry *registry, struct instance *whole, enum shape shape)
{
    const struct figures *figures = instance_figures(whole);
    if (figures == NULL)
        return;
    for (size_t i = 0; shape == SHAPE_PER_CPU && i < figures->percpu.count; i++)
        list_part(registry, whole, shape, figures->percpu.items[i].cpu);
    for (size_t i = 0; shape == SHAPE_PER_DEVICE && i < figures->io.count; i++)
        list_part(registry, whole, shape, figures->io.items[i].device);
    for (size_t i = 0; shape == SHAPE_PER_GPU && i < whole->unit->energy.holding_count; i++) {
        size_t card = whole->unit->energy.holdings[i].card;
        if (card != NO_CARD && registry->tracker->readings->gpus[card].index >= 0)
            list_part(registry, whole, shape, whole->unit->energy.holdings[i].key);
    }
}

void registry_labels(struct registry *registry, const struct instance *instance, struct text *json)
{
    struct unit *unit = (instance->whole != NULL ? instance->whole : instance)->unit;
    if (instance->last_labels != NULL)
        text_append(json, instance->last_labels);
    if (unit == NULL)
        return;
    text_append(json, "{\"jobid\":");
    text_append_json(json, unit->job->id);
    if (!unit_is_job(unit)) {
        text_append(json, ",\"stepid\":");
        text_append_json(json, unit->id);
    }
    const struct user *owner = occupancy_owner(registry->tracker, unit);
    if (owner != NULL && owner->name != NULL) {
        text_append(json, ",\"user\":");
        text_append_json(json, owner->name);
    }
    text_append(json, "}");
}

static void mark_gone(struct registry *registry, struct instance *instance)
{
    if (instance->fetched_ns > clock_monotonic() - NAMED_AFTER_FETCH_NS &&
        !registry->tracker->stopping) {
        struct text labels = {0};
        registry_labels(registry, instance, &labels);
        instance->last_labels = labels.data;
    }
    instance->gone = true;
    instance->unit = NULL;
    instance->group = NULL;
    instance->whole = NULL;
    registry->domains[instance->serial].gone_count++;
}

static void retire(struct registry *registry, struct instance *whole)
{
    if (whole == NULL)
        return;
    history_remember(&registry->domains[whole->serial].history, whole->name, clock_wall() / SECOND);
    for (size_t i = 0; i < whole->parts.count; i++)
        mark_gone(registry, whole->parts.items[i]);
    instances_free(&whole->parts);
    mark_gone(registry, whole);
}

static void unit_listed(void *context, struct unit *unit)
{
    struct registry *registry = context;
    if (registry->tracker->stopping)
        return;
    if (registry->restored) {
        registry_list_unit(registry, unit);
        return;
    }
    registry->early_units = alloc_room(registry->early_units, &registry->early_capacity,
                                       registry->early_count + 1, sizeof(struct unit *));
    registry->early_units[registry->early_count++] = unit;
}

static void unit_noted(void *context, struct unit *unit, const char *memo)
{
    struct instance *instance = unit->listing;
    if (instance == NULL)
        return;
    free(instance->memo);
    instance->memo = alloc_string(memo);
    records_add_memo(context, instance);
}

static void unit_joined(void *context, struct unit *unit, size_t hierarchy)
{
    struct registry *registry = context;
    if (unit->listing != NULL)
        records_add_key(registry, unit->listing,
                        group_key(registry->tracker, unit->group, hierarchy));
}

static void unit_dropped(void *context, struct unit *unit)
{
    retire(context, unit->listing);
    unit->listing = NULL;
}

static void group_dropped(void *context, struct group *group)
{
    retire(context, group->listing);
}

struct tracker_listener registry_listener(struct registry *registry)
{
    return (struct tracker_listener){registry,   unit_listed,  unit_joined,
                                     unit_noted, unit_dropped, group_dropped};
}

void registry_tidy(struct registry *registry)
{
    int64_t now_ns = clock_monotonic();
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++)
        domain_sweep(&registry->domains[serial], now_ns - NAMED_AFTER_FETCH_NS);

    records_tidy(registry);
}
