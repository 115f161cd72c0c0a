#include "jobs/pcp/archive_reader.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"
#include "jobs/ledger/served.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>

struct wanted_metric {
    pmDesc description; /* with PM_ID_NULL if the archive lacks it */
    int only_instance;  /* or SINGULAR, for all */
    pmValueSet only_value;
    struct wanted_metric *next; /* in its bucket */
};

enum { BUCKET_BITS = 10 };

struct archive_reader {
    int context;
    char host[MAXHOSTNAMELEN];
    int64_t start_ns;
    struct wanted_metric *metrics;
    struct wanted_metric *buckets[1 << BUCKET_BITS]; /* by the hash of the metric's id */
    struct fetch_result fetched;
};

static int64_t time_of(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

int archive_open(const char *path, struct archive_reader **reader)
{
    int context = compat_open_archive(served_archive(path));
    if (context < 0)
        return context;
    pmLogLabel label = {0};
    int status = pmGetArchiveLabel(&label);
    if (status < 0) {
        pmDestroyContext(context);
        return status;
    }
    *reader = alloc_zeroed(1, sizeof **reader);
    (*reader)->context = context;
    (*reader)->start_ns = time_of(label.ll_start);
    pmGetContextHostName_r(context, (*reader)->host, sizeof(*reader)->host);
    return 0;
}

void archive_close(struct archive_reader *reader)
{
    fetch_result_free(&reader->fetched);
    pmDestroyContext(reader->context);
    free(reader->metrics);
    free(reader);
}

const char *archive_host(const struct archive_reader *reader)
{
    return reader->host;
}

const char *archive_error(int error, char text[PM_MAXERRMSGLEN])
{
    return error == ERROR_NO_ARCHIVE ? "the folder holds no archive"
                                     : compat_archive_error(error, text);
}

static int set_mode(const struct archive_reader *reader, int mode, int64_t time_ns)
{
    struct timeval time = {time_ns / SECOND, time_ns % SECOND / MICROSECOND};
    int status = pmUseContext(reader->context);
    return status < 0 ? status : pmSetMode(mode, &time, 0);
}

int archive_read_forwards_from(struct archive_reader *reader, int64_t time_ns)
{
    return set_mode(reader, PM_MODE_FORW, MAX(time_ns, 0));
}

int archive_read_backwards_from_end(struct archive_reader *reader)
{
    struct timeval end = {0};
    int status = pmGetArchiveEnd(&end);
    /* The end is rounded down, since version 3 archives have nanoseconds. */
    return status < 0 ? status : set_mode(reader, PM_MODE_BACK, time_of(end) + MICROSECOND);
}

int archive_next(struct archive_reader *reader, pmResult **result)
{
    int status = pmWhichContext() == reader->context ? 0 : pmUseContext(reader->context);
    if (status >= 0)
        status = pmFetchArchive(result);
    if (status >= 0)
        return 1;
    *result = NULL;
    return status == PM_ERR_EOL ? 0 : status;
}

static struct wanted_metric **bucket_of(struct archive_reader *reader, pmID id)
{
    return &reader->buckets[(id * 2654435761U) >> (32 - BUCKET_BITS)];
}

static bool describe(const struct wanted *wanted, struct wanted_metric *metric)
{
    const char *name = wanted->name;
    pmID id = PM_ID_NULL;
    if (name == NULL || pmLookupName(1, &name, &id) < 0 ||
        pmLookupDesc(id, &metric->description) < 0)
        return false;
    metric->only_instance = SINGULAR;
    if (wanted->only_instance == NULL)
        return true;
    metric->only_instance = pmLookupInDomArchive(metric->description.indom, wanted->only_instance);
    return metric->only_instance >= 0;
}

static void name_instances(pmInDom indom, struct metric_values *series)
{
    int *ids = NULL;
    char **names = NULL;
    /* For over 16 instances libpcp uses a static hash table, and takes no lock for it. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int count = indom != PM_INDOM_NULL ? pmGetInDomArchive(indom, &ids, &names) : 0;
    pthread_mutex_unlock(&lock);
    if (count > 0)
        fetch_result_take_names(series, ids, names, (size_t)count);
}

void archive_want(struct archive_reader *reader, const struct wanted *wanted, size_t count)
{
    reader->metrics = alloc_zeroed(count, sizeof *reader->metrics);
    reader->fetched.series = alloc_zeroed(count, sizeof *reader->fetched.series);
    reader->fetched.series_count = count;
    for (size_t i = 0; i < count; i++) {
        struct wanted_metric *metric = &reader->metrics[i];
        if (!describe(&wanted[i], metric)) {
            metric->description.pmid = PM_ID_NULL;
            continue;
        }
        struct wanted_metric **bucket = bucket_of(reader, metric->description.pmid);
        metric->next = *bucket;
        *bucket = metric;
        reader->fetched.series[i].type = metric->description.type;
        reader->fetched.series[i].units = metric->description.units;
        if (wanted[i].with_instance_names)
            name_instances(metric->description.indom, &reader->fetched.series[i]);
    }
}

const pmDesc *archive_description(const struct archive_reader *reader, size_t metric)
{
    const pmDesc *description = &reader->metrics[metric].description;
    return description->pmid != PM_ID_NULL ? description : NULL;
}

const struct metric_values *archive_metric(const struct archive_reader *reader, size_t metric)
{
    return &reader->fetched.series[metric];
}

char *archive_instance_name(const struct archive_reader *reader, size_t metric, int instance)
{
    pmInDom indom = reader->metrics[metric].description.indom;
    char *name = NULL;
    bool found =
        pmNameInDom(indom, instance, &name) >= 0 || pmNameInDomArchive(indom, instance, &name) >= 0;
    return found ? name : NULL;
}

static pmValueSet *select_values(struct wanted_metric *metric, pmValueSet *set)
{
    if (metric->only_instance == SINGULAR)
        return set;
    metric->only_value = (pmValueSet){set->pmid, MIN(set->numval, 0), set->valfmt};
    const pmValue *values = set->vlist;
    for (int i = 0; i < set->numval; i++) {
        if (values[i].inst == metric->only_instance)
            metric->only_value = (pmValueSet){set->pmid, 1, set->valfmt, {values[i]}};
    }
    return &metric->only_value;
}

/* pmFetch would do this, but it compares each metric of a record with each that is wanted. */
static bool select_metrics(struct archive_reader *reader)
{
    struct fetch_result *fetched = &reader->fetched;
    for (size_t i = 0; i < fetched->series_count; i++)
        fetched->series[i].values = NULL;
    bool found = false;
    pmValueSet **sets = fetched->result->vset;
    for (int i = 0; i < fetched->result->numpmid; i++) {
        for (struct wanted_metric *metric = *bucket_of(reader, sets[i]->pmid); metric != NULL;
             metric = metric->next) {
            if (metric->description.pmid != sets[i]->pmid)
                continue;
            struct metric_values *series = &fetched->series[metric - reader->metrics];
            series->values = select_values(metric, sets[i]);
            fetch_result_sort_values(series);
            found = true;
        }
    }
    return found;
}

int archive_fetch(struct archive_reader *reader, const struct fetch_result **fetched)
{
    struct fetch_result *own = &reader->fetched;
    do {
        if (own->result != NULL)
            pmFreeResult(own->result);
        int status = archive_next(reader, &own->result);
        if (status <= 0)
            return status;
    } while (!select_metrics(reader) && !archive_is_mark(own));
    own->time_ns = time_of(own->result->timestamp);
    *fetched = own;
    return 1;
}

static void add_archive(struct archive_list *list, const char *path, size_t length, const char *set,
                        int error)
{
    list->items = alloc_resized(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct found_archive){alloc_checked(strndup(path, length)),
                                                        alloc_string(set), error, alloc_string("")};
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The length of ".meta" or ".meta.xz" and the like, if the name ends so; otherwise 0. */
static size_t meta_suffix_length(const char *name)
{
    const char *found = NULL;
    for (const char *at = name; (at = strstr(at, ".meta")) != NULL; at++)
        found = at;
    if (found == NULL || found == name)
        return 0;
    const char *rest = found + strlen(".meta");
    return *rest == '\0' || strrchr(rest, '.') == rest ? strlen(found) : 0;
}

/* While it is being compressed, an archive has both ".meta" and ".meta.xz". */
static bool was_just_added(const struct archive_list *list, const char *path, size_t length)
{
    const char *last = list->count > 0 ? list->items[list->count - 1].path : "";
    return strlen(last) == length && memcmp(last, path, length) == 0;
}

/* Adds the archives in a folder or, with a null `set`, those in its subfolders. */
static void add_folder(struct archive_list *list, const char *folder, const char *set)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        add_archive(list, folder, strlen(folder), folder, -errno);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = alloc_format("%s/%s", folder, name);
        size_t suffix_length = meta_suffix_length(name);
        if (set != NULL && suffix_length > 0 && name[0] != '.' &&
            !was_just_added(list, path, strlen(path) - suffix_length))
            add_archive(list, path, strlen(path) - suffix_length, set, 0);
        else if (set == NULL && name[0] != '.' && is_folder(path))
            add_folder(list, path, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

struct archive_list archive_list_find(const char *names)
{
    struct archive_list list = {0};
    char *copy = alloc_string(names);
    char *rest = NULL;
    for (char *name = strtok_r(copy, ",", &rest); name != NULL; name = strtok_r(NULL, ",", &rest)) {
        size_t before = list.count;
        if (is_folder(name))
            add_folder(&list, name, names);
        else
            add_archive(&list, name, strlen(name), names, 0);
        if (list.count == before)
            add_folder(&list, name, NULL);
        if (list.count == before)
            add_archive(&list, name, strlen(name), names, ERROR_NO_ARCHIVE);
    }
    free(copy);
    return list;
}

static int compare_sources(const struct found_archive *one, const struct found_archive *other)
{
    int order = strcmp(one->host, other->host);
    return order != 0 ? order : strcmp(one->set, other->set);
}

static int compare_archives(const void *left, const void *right)
{
    const struct found_archive *one = left;
    const struct found_archive *other = right;
    int order = compare_sources(one, other);
    if (order == 0)
        order = INDEX_ORDER(one->start_ns, other->start_ns);
    return order != 0 ? order : strcmp(one->path, other->path);
}

void archive_list_sort(struct archive_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct found_archive *archive = &list->items[i];
        struct archive_reader *reader = NULL;
        if (archive->error == 0)
            archive->error = archive_open(archive->path, &reader);
        if (reader == NULL)
            continue;
        free(archive->host);
        archive->host = alloc_string(reader->host);
        archive->start_ns = reader->start_ns;
        archive_close(reader);
    }
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_archives);
}

size_t archive_list_host_end(const struct archive_list *list, size_t first)
{
    size_t end = first + 1;
    while (end < list->count && compare_sources(&list->items[first], &list->items[end]) == 0)
        end++;
    return end;
}

void archive_list_free(struct archive_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].set);
        free(list->items[i].host);
    }
    free(list->items);
    *list = (struct archive_list){0};
}
