/* One by one, since libpcp refuses a whole folder for one bad archive, or for two that overlap. */
#include "jobs/record/logs.h"

#include "common/clock.h"
#include "common/index.h"
#include "jobs/cli/command.h"
#include "jobs/pcp/compat.h"

#include <dirent.h>

int logs_open(const char *path)
{
    int context = compat_open_archive(path);
    char cause[PM_MAXERRMSGLEN];
    if (context < 0)
        command_message("cannot open the archive %s: %s", path,
                        compat_archive_error(context, cause));
    return context;
}

static bool add_log(struct logs *logs, const char *path)
{
    int context = logs_open(path);
    if (context < 0)
        return false;
    pmLogLabel label = {0};
    char host[MAXHOSTNAMELEN];
    pmGetArchiveLabel(&label);
    logs->items = alloc_resized(logs->items, logs->count + 1, sizeof *logs->items);
    logs->items[logs->count++] = (struct log){
        alloc_string(path), alloc_string(pmGetContextHostName_r(context, host, sizeof host)),
        label.ll_start.tv_sec * SECOND + label.ll_start.tv_usec * MICROSECOND};
    pmDestroyContext(context);
    return true;
}

/* Of NAME.meta, or NAME.meta.xz and the like; otherwise 0. */
static size_t base_length(const char *name)
{
    const char *found = NULL;
    for (const char *at = name; (at = strstr(at, ".meta")) != NULL; at++)
        found = at;
    const char *rest = found != NULL ? found + strlen(".meta") : "?";
    return *rest == '\0' || strrchr(rest, '.') == rest ? (size_t)(found - name) : 0;
}

static bool add_named(struct logs *logs, const char *path)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return add_log(logs, path);
    bool fine = true;
    bool any = false;
    for (int i = 0; i < count; i++) {
        size_t length = base_length(entries[i]->d_name);
        if (length > 0) {
            char *base = alloc_format("%s/%.*s", path, (int)length, entries[i]->d_name);
            fine = add_log(logs, base) && fine;
            any = true;
            free(base);
        }
        free(entries[i]);
    }
    free(entries);
    if (!any)
        command_message("there is no archive in %s", path);
    return fine && any;
}

static int compare_logs(const void *left, const void *right)
{
    const struct log *one = left;
    const struct log *other = right;
    int order = strcmp(one->host, other->host);
    return order != 0 ? order : INDEX_ORDER(one->start_ns, other->start_ns);
}

bool logs_find(struct logs *logs, const char *names)
{
    bool fine = true;
    char *list = alloc_string(names);
    char *rest = NULL;
    for (char *name = strtok_r(list, ",", &rest); name != NULL; name = strtok_r(NULL, ",", &rest))
        fine = add_named(logs, name) && fine;
    free(list);
    if (logs->count > 1)
        qsort(logs->items, logs->count, sizeof *logs->items, compare_logs);
    return fine;
}

void logs_free(struct logs *logs)
{
    for (size_t i = 0; i < logs->count; i++) {
        free(logs->items[i].path);
        free(logs->items[i].host);
    }
    free(logs->items);
}
