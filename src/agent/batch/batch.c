#include "agent/batch/batch.h"

#include "common/alloc.h"
#include "common/scan.h"

#include <stdio.h>
#include <stdlib.h>

static const struct scheduler *const schedulers[] = {&slurm_scheduler, &lsf_scheduler,
                                                     &pbs_scheduler, &torque_scheduler};

bool batch_set_role(struct batch_place *place, enum batch_role role, uint32_t layout)
{
    place->role = (uint8_t)role;
    place->layout = (uint8_t)layout;
    return true;
}

void batch_set_id(struct batch_id *id, const char *text, size_t length)
{
    snprintf(id->text, sizeof id->text, "%.*s", (int)length, text);
}

bool batch_scan_job_number(const char **cursor)
{
    uint64_t number = 0;
    return scan_number(cursor, &number) &&
           (!scan_literal(cursor, "[") ||
            (scan_number(cursor, &number) && scan_literal(cursor, "]")));
}

void batch_set_array_id(const char *id, struct details *details)
{
    if (strchr(id, ']') != NULL)
        details_set_text(details, DETAIL_ARRAY, id, strcspn(id, "]") + 1);
}

struct batch_place batch_classify(const struct batch_place *parent, const char *name, bool by_root,
                                  struct batch_id *id)
{
    static const struct batch_place outside = {.role = ROLE_OUTSIDE, .uid = BATCH_NO_UID};
    static const struct batch_place foreign = {.role = ROLE_USER_OWNED, .uid = BATCH_NO_UID};
    *id = (struct batch_id){0};

    struct batch_place place = *parent;
    const struct scheduler *own = parent->scheduler;
    if (own != NULL && own->classify != NULL && (by_root || parent->role != ROLE_OUTSIDE) &&
        own->classify(parent, name, &place, id))
        return place;
    if (batch_is_in_job(parent)) {
        place.role = ROLE_INSIDE;
        return place;
    }
    if (parent->role == ROLE_USER_OWNED || !by_root)
        return foreign;

    /* In a container, a scheduler's tree can start at any depth. */
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        place = outside;
        place.scheduler = schedulers[i];
        if (schedulers[i]->classify(&outside, name, &place, id))
            return place;
    }
    return outside;
}

struct match {
    const char *rest; /* of the pattern, after the path's last component */
    struct batch_id *id;
    bool has_id;
    uint32_t uid;
};

/* A wildcard takes as little as it can, so that "job.{job}.*" ends the id at the first dot. */
static bool match_path(const char *pattern, const char *path, struct match *match)
{
    while (*pattern != '*' && *pattern != '{') {
        if (*path == '\0') {
            match->rest = pattern;
            return *pattern == '\0' || *pattern == '/';
        }
        if (*pattern++ != *path++)
            return false;
    }
    if (scan_literal(&pattern, "{uid}"))
        return scan_number32(&path, &match->uid) && match_path(pattern, path, match);

    bool is_id = scan_literal(&pattern, "{job}") || scan_literal(&pattern, "{step}");
    pattern += is_id ? 0 : 1;
    for (size_t length = is_id ? 1 : 0; length <= strcspn(path, "/"); length++) {
        if (!match_path(pattern, path + length, match))
            continue;
        /* The innermost id is met first, on the way back. */
        if (is_id && !match->has_id)
            batch_set_id(match->id, path, length);
        match->has_id |= is_id;
        return true;
    }
    return false;
}

void site_layouts_init(struct site_layouts *site, const struct config *config)
{
    site->config = config;
    for (size_t i = 0; i < config->layout_count; i++)
        site->schedulers[i] = (struct scheduler){
            .name = config->layouts[i].name,
            .has_steps = strstr(config->layouts[i].pattern, "{step}") != NULL,
        };
}

static bool find_role(const struct match *match, const struct batch_place *parent, bool by_root,
                      struct batch_place *place)
{
    if (match->has_id && parent->role == ROLE_JOB)
        return parent->scheduler == place->scheduler && batch_set_role(place, ROLE_STEP, 0);
    if (match->has_id)
        return (parent->role == ROLE_TREE || by_root) && batch_set_role(place, ROLE_JOB, 0);
    const char *job = strstr(match->rest, "{job}");
    bool holds_jobs =
        job != NULL && memchr(match->rest + 1, '/', (size_t)(job - match->rest)) == NULL;
    return holds_jobs && by_root && parent->role != ROLE_JOB && batch_set_role(place, ROLE_TREE, 0);
}

struct batch_place site_classify(const struct site_layouts *site, const struct batch_place *parent,
                                 const char *parent_path, const char *name, bool by_root,
                                 struct batch_id *id)
{
    struct batch_place built_in = batch_classify(parent, name, by_root, id);
    if (site->config->layout_count == 0 || batch_is_structural(&built_in) ||
        parent->role == ROLE_USER_OWNED || parent->role > ROLE_JOB)
        return built_in;

    char *path = alloc_format("%s/%s", parent_path, name);
    struct batch_place place = {0};
    bool found = false;
    for (size_t i = 0; i < site->config->layout_count && !found; i++) {
        struct match match = {.id = id, .uid = BATCH_NO_UID};
        found = match_path(site->config->layouts[i].pattern, path, &match);
        place = (struct batch_place){.scheduler = &site->schedulers[i], .uid = match.uid};
        found = found && find_role(&match, parent, by_root, &place);
    }
    free(path);
    return found ? place : built_in;
}

const char *site_layout_of_job(const struct site_layouts *site, const char *path)
{
    for (size_t i = 0; i < site->config->layout_count; i++) {
        struct batch_id id;
        struct match match = {.id = &id};
        if (match_path(site->config->layouts[i].pattern, path, &match) && match.has_id)
            return site->schedulers[i].name;
    }
    return NULL;
}

const struct scheduler *site_find_scheduler(const struct site_layouts *site, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        if (strcmp(schedulers[i]->name, name) == 0)
            return schedulers[i];
    }
    for (size_t i = 0; i < site->config->layout_count; i++) {
        if (strcmp(site->schedulers[i].name, name) == 0)
            return &site->schedulers[i];
    }
    return NULL;
}
