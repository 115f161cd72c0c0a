#include "jobs/report/archives.h"

#include "common/index.h"
#include "jobs/output/writer.h"
#include "jobs/pcp/compat.h"
#include "jobs/report/fields.h"

#include <dirent.h>
#include <sys/stat.h>

static json_t *add_path(json_t *list, const char *path, size_t length)
{
    json_t *entry = object_new();
    json_object_set_new(entry, "path", json_stringn_nocheck(path, length));
    json_array_append_new(list, entry);
    return entry;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* NAME.meta, or that with the suffix of a compression. */
static const char *find_meta_suffix(const char *path)
{
    const char *suffix = strstr(strrchr(path, '/'), ".meta");
    return suffix != NULL && (suffix[5] == '\0' || suffix[5] == '.') ? suffix : NULL;
}

static void read_folder(const char *folder, json_t *archives, json_t *folders)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = alloc_format("%s/%s", folder, entries[i]->d_name);
        const char *suffix = find_meta_suffix(path);
        if (suffix != NULL)
            add_path(archives, path, (size_t)(suffix - path));
        else if (entries[i]->d_name[0] != '.' && is_folder(path))
            add_path(folders, path, strlen(path));
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static int compare_ages(const json_t *left, const json_t *right)
{
    return INDEX_ORDER(member_integer(right, "start_us"), member_integer(left, "start_us"));
}

static void sort_by_age(json_t *archives)
{
    for (size_t i = 0; json_array_size(archives) > 1 && i < json_array_size(archives); i++) {
        json_t *archive = json_array_get(archives, i);
        int context = compat_open_archive(member_text(archive, "path"));
        pmLogLabel label = {0};
        if (context >= 0 && pmGetArchiveLabel(&label) >= 0)
            object_set_integer(archive, "start_us",
                               label.ll_start.tv_sec * INT64_C(1000000) + label.ll_start.tv_usec);
        if (context >= 0)
            pmDestroyContext(context);
    }
    array_sort(archives, compare_ages);
}

static void add_host(json_t *hosts, const char *name, bool may_descend)
{
    json_t *archives = array_new();
    json_t *folders = array_new();
    for (const char *at = name; *at != '\0'; at += strspn(at, ",")) {
        char *path = alloc_format("%.*s", (int)strcspn(at, ","), at);
        at += strlen(path);
        if (is_folder(path))
            read_folder(path, archives, folders);
        else
            add_path(archives, path, strlen(path));
        free(path);
    }
    sort_by_age(archives);
    if (json_array_size(archives) > 0)
        json_object_set(add_path(hosts, name, strlen(name)), "archives", archives);
    for (size_t i = 0;
         may_descend && json_array_size(archives) == 0 && i < json_array_size(folders); i++)
        add_host(hosts, member_text(json_array_get(folders, i), "path"), false);
    json_decref(archives);
    json_decref(folders);
}

json_t *archives_list(const char *name)
{
    json_t *hosts = array_new();
    add_host(hosts, name, true);
    return hosts;
}
