#include "pmda/indom.h"

#include "common/file.h"
#include "common/index.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { CULLS_PER_REORG = 256, PLACEHOLDER_SIZE = 16 };

void instances_append(struct instances *list, struct instance *instance)
{
    list->items =
        alloc_room(list->items, &list->capacity, list->count + 1, sizeof(struct instance *));
    list->items[list->count++] = instance;
}

void instances_free(struct instances *list)
{
    free(list->items);
    *list = (struct instances){0};
}

void domain_init(struct domain *domain, int pmda_domain, uint32_t serial)
{
    *domain = (struct domain){.indom = pmInDom_build((unsigned int)pmda_domain, serial),
                              .cached = serial < FAMILY_COUNT};
    history_init(&domain->history);
}

static int compare_ids(const void *left, const void *right)
{
    return INDEX_ORDER((*(struct instance *const *)left)->id,
                       (*(struct instance *const *)right)->id);
}

void domain_sort(struct domain *domain)
{
    if (domain->instances.count > 1)
        qsort(domain->instances.items, domain->instances.count, sizeof(struct instance *),
              compare_ids);
}

/*
 * pmdaCache numbers on from its last entry, and is left with a dangling pointer if that one is
 * culled. So a hidden placeholder, whose name no instance can have, comes last when need be.
 */
static const char *placeholder_name(int32_t id, char name[PLACEHOLDER_SIZE])
{
    snprintf(name, PLACEHOLDER_SIZE, "#%d", id);
    return name;
}

static void cull(struct domain *domain, const char *name)
{
    pmdaCacheStore(domain->indom, PMDA_CACHE_CULL, name, NULL);
    domain->culled++;
}

static int store(struct domain *domain, const char *name, struct instance *instance)
{
    char placeholder[PLACEHOLDER_SIZE];
    int id = pmdaCacheStore(domain->indom, PMDA_CACHE_ADD, name, instance);
    if (id < 0)
        return id;
    if (domain->placeholder_id != 0)
        cull(domain, placeholder_name(domain->placeholder_id, placeholder));
    domain->placeholder_id = 0;
    domain->next_id = id + 1;
    return id;
}

static void uncache(struct domain *domain, const struct instance *instance)
{
    char name[PLACEHOLDER_SIZE];
    if (instance->id == domain->next_id - 1) {
        int id = store(domain, placeholder_name(domain->next_id, name), NULL);
        if (id < 0) {
            pmdaCacheStore(domain->indom, PMDA_CACHE_HIDE, instance->name, NULL);
            return;
        }
        pmdaCacheStore(domain->indom, PMDA_CACHE_HIDE, name, NULL);
        domain->placeholder_id = id;
    }
    cull(domain, instance->name);
}

static int load(struct domain *domain, const char *folder)
{
    char placeholder[PLACEHOLDER_SIZE];
    struct text content = {0};
    text_append_format(&content, "2 0 %d\n", INT32_MAX);
    for (size_t i = 0; i < domain->instances.count; i++)
        text_append_format(&content, "%d 0 %s\n", domain->instances.items[i]->id,
                           domain->instances.items[i]->name);
    domain->placeholder_id = domain->next_id - 1;
    text_append_format(&content, "%d 0 %s\n", domain->placeholder_id,
                       placeholder_name(domain->placeholder_id, placeholder));

    char *path = alloc_format("%s/%s", folder, pmInDomStr(domain->indom));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd >= 0 ? file_write_all(fd, &content) : -errno;
    if (fd >= 0)
        close(fd);
    if (status == 0)
        status = pmdaCacheOp(domain->indom, PMDA_CACHE_LOAD);
    unlink(path);
    free(path);
    text_free(&content);
    for (size_t i = 0; status >= 0 && i < domain->instances.count; i++)
        status = pmdaCacheStore(domain->indom, PMDA_CACHE_ADD, domain->instances.items[i]->name,
                                domain->instances.items[i]);
    return status;
}

/* Memory file systems come first, as the least likely to be full. */
static bool make_scratch_folder(char folder[PATH_MAX])
{
    const char *parents[] = {pmGetOptionalConfig("PCP_RUN_DIR"), "/dev/shm",
                             pmGetOptionalConfig("PCP_TMPFILE_DIR"), "/tmp"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (parents[i] != NULL &&
            snprintf(folder, PATH_MAX, "%s/linux_cgroups.XXXXXX", parents[i]) < PATH_MAX &&
            mkdtemp(folder) != NULL)
            return true;
    }
    return false;
}

/* Loading a file from under PCP_VAR_DIR is the only way to tell pmdaCache an id. */
int domains_seed(struct domain *domains, size_t count, int32_t ceiling)
{
    char scratch[PATH_MAX];
    if (!make_scratch_folder(scratch))
        return -errno;
    char *var_folder = alloc_string(pmGetConfig("PCP_VAR_DIR"));
    char *config_folder = alloc_format("%s/config", scratch);
    char *cache_folder = alloc_format("%s/config/pmda", scratch);
    int status = mkdir(config_folder, 0700) == 0 && mkdir(cache_folder, 0700) == 0 ? 0 : -errno;

    setenv("PCP_VAR_DIR", scratch, 1);
    for (size_t i = 0; i < count && status >= 0; i++) {
        domain_sort(&domains[i]);
        domains[i].next_id = ceiling + 1;
        if (domains[i].cached)
            status = load(&domains[i], cache_folder);
    }
    setenv("PCP_VAR_DIR", var_folder, 1);

    rmdir(cache_folder);
    rmdir(config_folder);
    rmdir(scratch);
    free(cache_folder);
    free(config_folder);
    free(var_folder);
    return status < 0 ? status : 0;
}

bool domain_add(struct domain *domain, struct instance *instance)
{
    /* At INT32_MAX pmdaCache would start to reuse ids. */
    if (domain->next_id >= INT32_MAX - 2)
        return false;
    instance->id = domain->cached ? store(domain, instance->name, instance) : domain->next_id++;
    if (instance->id >= 0)
        instances_append(&domain->instances, instance);
    return instance->id >= 0;
}

struct instance *instance_new(uint32_t serial, const char *name)
{
    struct instance *instance = alloc_zeroed(1, sizeof *instance);
    *instance = (struct instance){.serial = serial, .name = alloc_string(name)};
    return instance;
}

struct instance *domain_put(struct domain *domain, int32_t id, const char *name)
{
    struct instance *instance = instance_new(pmInDom_serial(domain->indom), name);
    instance->id = id;
    instances_append(&domain->instances, instance);
    return instance;
}

void instance_free(struct instance *instance)
{
    instances_free(&instance->parts);
    free(instance->last_labels);
    free(instance->memo);
    free(instance->name);
    free(instance);
}

void domain_sweep(struct domain *domain, int64_t fetched_before_ns)
{
    if (domain->gone_count == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < domain->instances.count; i++) {
        struct instance *instance = domain->instances.items[i];
        if (!instance->gone || instance->fetched_ns >= fetched_before_ns) {
            domain->instances.items[kept++] = instance;
            continue;
        }
        if (domain->cached)
            uncache(domain, instance);
        instance_free(instance);
        domain->gone_count--;
    }
    domain->instances.count = kept;

    /* Culling only marks an entry; this frees it. */
    if (domain->culled >= CULLS_PER_REORG) {
        pmdaCacheOp(domain->indom, PMDA_CACHE_REORG);
        domain->culled = 0;
    }
}

struct instance *domain_find_id(const struct domain *domain, int32_t id)
{
    const struct instance *key = &(struct instance){.id = id};
    if (domain->instances.count == 0)
        return NULL;
    struct instance **found = bsearch(&key, domain->instances.items, domain->instances.count,
                                      sizeof(struct instance *), compare_ids);
    return found != NULL ? *found : NULL;
}

struct instance *domain_find_name(const struct domain *domain, const char *name)
{
    if (domain->cached) {
        void *instance = NULL;
        int state = pmdaCacheLookupName(domain->indom, name, NULL, &instance);
        return state == PMDA_CACHE_ACTIVE ? instance : NULL;
    }
    for (size_t i = 0; i < domain->instances.count; i++) {
        if (strcmp(domain->instances.items[i]->name, name) == 0)
            return domain->instances.items[i];
    }
    return NULL;
}

void domain_clear(struct domain *domain)
{
    for (size_t i = 0; i < domain->instances.count; i++)
        instance_free(domain->instances.items[i]);
    instances_free(&domain->instances);
    history_free(&domain->history);
}

static int compare_numbers(const void *left, const void *right)
{
    return INDEX_ORDER(*(const int *)left, *(const int *)right);
}

/* A profile takes all instances or none, and lists the exceptions. */
pmInDomProfile profile_of(const pmProfile *profile, pmInDom indom)
{
    for (int i = 0; profile != NULL && i < profile->profile_len; i++) {
        pmInDomProfile *entry = &profile->profile[i];
        if (entry->indom != indom)
            continue;
        if (entry->instances_len > 1)
            qsort(entry->instances, (size_t)entry->instances_len, sizeof(int), compare_numbers);
        return *entry;
    }
    return (pmInDomProfile){.state = profile != NULL ? profile->state : PM_PROFILE_INCLUDE};
}

bool profile_includes(const pmInDomProfile *profile, int32_t id)
{
    bool is_exception = profile->instances_len > 0 &&
                        bsearch(&id, profile->instances, (size_t)profile->instances_len,
                                sizeof(int), compare_numbers) != NULL;
    return (profile->state == PM_PROFILE_EXCLUDE) == is_exception;
}
