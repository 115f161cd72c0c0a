#include "agent/pmda/indom.h"

#include "common/file.h"
#include "common/index.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@:=~"

static void append_byte(struct text *name, char byte)
{
    if (byte != '\0' && strchr(PLAIN, byte) != NULL)
        text_append_bytes(name, &byte, 1);
    else
        text_append_format(name, "%%%02X", (uint8_t)byte);
}

static void shorten(struct text *name, const char *original)
{
    if (name->length <= MAX_BASE_NAME)
        return;
    text_truncate(name, MAX_BASE_NAME - strlen("~0123456789abcdef"));
    text_append_format(name, "~%016" PRIx64, text_hash(original));
}

void name_append_id(struct text *name, const char *id)
{
    /* An id of nothing but closing brackets would otherwise have no name. */
    bool keeps_brackets = id[strspn(id, "]")] == '\0';
    for (const char *at = id; *at != '\0'; at++) {
        if (*at == '[' || *at == '+')
            text_append(name, "_");
        else if (*at != ']' || keeps_brackets)
            append_byte(name, *at);
    }
    shorten(name, id);
}

void name_append_path(struct text *name, const char *path)
{
    for (const char *at = path; *at != '\0';) {
        char byte = '\0';
        if (scan_literal(&at, "/"))
            text_append(name, "/");
        else if (scan_systemd_escape(&at, &byte))
            append_byte(name, byte);
        else
            append_byte(name, *at++);
    }
    shorten(name, path);
}

size_t name_split_repeat(const char *name, uint32_t *repeat)
{
    const char *mark = strrchr(name, '#');
    const char *number = mark != NULL ? mark + 1 : "";
    if (scan_number32(&number, repeat) && *number == '\0')
        return (size_t)(mark - name);
    *repeat = 1;
    return strlen(name);
}

bool name_is_valid(const char *name)
{
    size_t length = strspn(name, PLAIN "/%#");
    return length > 0 && length <= MAX_NAME && name[length] == '\0' && name[0] != '#';
}

static int compare_bases(const void *left, const void *right)
{
    return strcmp(((const struct past_name *)left)->base, ((const struct past_name *)right)->base);
}

static void forget(struct history *history, struct past_name *past)
{
    TAILQ_REMOVE(&history->oldest_first, past, link);
    index_remove(&history->by_base, past, compare_bases);
    history->count--;
    free(past);
}

void history_init(struct history *history)
{
    *history = (struct history){0};
    TAILQ_INIT(&history->oldest_first);
}

void history_remember(struct history *history, const char *name, int64_t last_used_s)
{
    uint32_t repeat = 0;
    size_t length = name_split_repeat(name, &repeat);
    struct past_name *past = alloc_zeroed(1, sizeof *past + length + 1);
    past->base = memcpy(past + 1, name, length);
    past->repeat = repeat;
    past->last_used_s = last_used_s;

    struct past_name *earlier = index_find(&history->by_base, past, compare_bases);
    if (earlier != NULL) {
        if (earlier->repeat > repeat && earlier->last_used_s + HISTORY_SECONDS > last_used_s)
            past->repeat = earlier->repeat;
        if (earlier->last_used_s > last_used_s)
            past->last_used_s = earlier->last_used_s;
        forget(history, earlier);
    } else if (history->count == MAX_HISTORY) {
        forget(history, TAILQ_FIRST(&history->oldest_first));
    }
    TAILQ_INSERT_TAIL(&history->oldest_first, past, link);
    index_add(&history->by_base, past, compare_bases);
    history->count++;
}

uint32_t history_last_repeat(const struct history *history, const char *base, int64_t now_s)
{
    const struct past_name *past =
        index_find(&history->by_base, &(struct past_name){.base = base}, compare_bases);
    return past != NULL && past->last_used_s + HISTORY_SECONDS > now_s ? past->repeat : 0;
}

void history_forget_old(struct history *history, int64_t now_s)
{
    for (struct past_name *past = TAILQ_FIRST(&history->oldest_first), *next = NULL;
         past != NULL && past->last_used_s + HISTORY_SECONDS <= now_s; past = next) {
        next = TAILQ_NEXT(past, link);
        forget(history, past);
    }
}

void history_free(struct history *history)
{
    tdestroy(history->by_base, free);
    history_init(history);
}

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

void indom_init(struct indom *indom, int pmda_domain, uint32_t serial)
{
    *indom = (struct indom){.id = pmInDom_build((unsigned int)pmda_domain, serial),
                            .cached = serial < FAMILY_COUNT};
    history_init(&indom->history);
}

static int compare_ids(const void *left, const void *right)
{
    return INDEX_ORDER((*(struct instance *const *)left)->id,
                       (*(struct instance *const *)right)->id);
}

void indom_sort(struct indom *indom)
{
    if (indom->instances.count > 1)
        qsort(indom->instances.items, indom->instances.count, sizeof(struct instance *),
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

static void cull(struct indom *indom, const char *name)
{
    pmdaCacheStore(indom->id, PMDA_CACHE_CULL, name, NULL);
    indom->culled++;
}

static int store(struct indom *indom, const char *name, struct instance *instance)
{
    char placeholder[PLACEHOLDER_SIZE];
    int id = pmdaCacheStore(indom->id, PMDA_CACHE_ADD, name, instance);
    if (id < 0)
        return id;
    if (indom->placeholder_id != 0)
        cull(indom, placeholder_name(indom->placeholder_id, placeholder));
    indom->placeholder_id = 0;
    indom->next_id = id + 1;
    return id;
}

static void uncache(struct indom *indom, const struct instance *instance)
{
    char name[PLACEHOLDER_SIZE];
    if (instance->id == indom->next_id - 1) {
        int id = store(indom, placeholder_name(indom->next_id, name), NULL);
        if (id < 0) {
            pmdaCacheStore(indom->id, PMDA_CACHE_HIDE, instance->name, NULL);
            return;
        }
        pmdaCacheStore(indom->id, PMDA_CACHE_HIDE, name, NULL);
        indom->placeholder_id = id;
    }
    cull(indom, instance->name);
}

static int load(struct indom *indom, const char *folder)
{
    char placeholder[PLACEHOLDER_SIZE];
    struct text content = {0};
    text_append_format(&content, "2 0 %d\n", INT32_MAX);
    for (size_t i = 0; i < indom->instances.count; i++)
        text_append_format(&content, "%d 0 %s\n", indom->instances.items[i]->id,
                           indom->instances.items[i]->name);
    indom->placeholder_id = indom->next_id - 1;
    text_append_format(&content, "%d 0 %s\n", indom->placeholder_id,
                       placeholder_name(indom->placeholder_id, placeholder));

    char *path = alloc_format("%s/%s", folder, pmInDomStr(indom->id));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd >= 0 ? file_write_all(fd, &content) : -errno;
    if (fd >= 0)
        close(fd);
    if (status == 0)
        status = pmdaCacheOp(indom->id, PMDA_CACHE_LOAD);
    unlink(path);
    free(path);
    text_free(&content);
    for (size_t i = 0; status >= 0 && i < indom->instances.count; i++)
        status = pmdaCacheStore(indom->id, PMDA_CACHE_ADD, indom->instances.items[i]->name,
                                indom->instances.items[i]);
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
int indoms_load(struct indom *indoms, size_t count, int32_t ceiling)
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
        indom_sort(&indoms[i]);
        indoms[i].next_id = ceiling + 1;
        if (indoms[i].cached)
            status = load(&indoms[i], cache_folder);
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

bool indom_add(struct indom *indom, struct instance *instance)
{
    /* At INT32_MAX pmdaCache would start to reuse ids. */
    if (indom->next_id >= INT32_MAX - 2)
        return false;
    instance->id = indom->cached ? store(indom, instance->name, instance) : indom->next_id++;
    if (instance->id >= 0)
        instances_append(&indom->instances, instance);
    return instance->id >= 0;
}

struct instance *instance_new(uint32_t serial, const char *name)
{
    struct instance *instance = alloc_zeroed(1, sizeof *instance);
    *instance = (struct instance){.serial = serial, .name = alloc_string(name)};
    return instance;
}

struct instance *indom_put(struct indom *indom, int32_t id, const char *name)
{
    struct instance *instance = instance_new(pmInDom_serial(indom->id), name);
    instance->id = id;
    instances_append(&indom->instances, instance);
    return instance;
}

void instance_free(struct instance *instance)
{
    instances_free(&instance->children);
    free(instance->last_labels);
    free(instance->counters);
    free(instance->final_values);
    free(instance->name);
    free(instance);
}

void indom_free_gone(struct indom *indom, int64_t fetched_before_ns)
{
    if (indom->gone_count == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < indom->instances.count; i++) {
        struct instance *instance = indom->instances.items[i];
        if (!instance->gone || instance->fetched_ns >= fetched_before_ns) {
            indom->instances.items[kept++] = instance;
            continue;
        }
        if (indom->cached)
            uncache(indom, instance);
        instance_free(instance);
        indom->gone_count--;
    }
    indom->instances.count = kept;

    /* Culling only marks an entry; this frees it. */
    if (indom->culled >= CULLS_PER_REORG) {
        pmdaCacheOp(indom->id, PMDA_CACHE_REORG);
        indom->culled = 0;
    }
}

struct instance *indom_find_id(const struct indom *indom, int32_t id)
{
    const struct instance *key = &(struct instance){.id = id};
    if (indom->instances.count == 0)
        return NULL;
    struct instance **found = bsearch(&key, indom->instances.items, indom->instances.count,
                                      sizeof(struct instance *), compare_ids);
    return found != NULL ? *found : NULL;
}

struct instance *indom_find_name(const struct indom *indom, const char *name)
{
    if (indom->cached) {
        void *instance = NULL;
        int state = pmdaCacheLookupName(indom->id, name, NULL, &instance);
        return state == PMDA_CACHE_ACTIVE ? instance : NULL;
    }
    for (size_t i = 0; i < indom->instances.count; i++) {
        if (strcmp(indom->instances.items[i]->name, name) == 0)
            return indom->instances.items[i];
    }
    return NULL;
}

void indom_clear(struct indom *indom)
{
    for (size_t i = 0; i < indom->instances.count; i++)
        instance_free(indom->instances.items[i]);
    instances_free(&indom->instances);
    history_free(&indom->history);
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
