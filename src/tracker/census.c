#include "tracker/census.h"

#include "common/index.h"
#include "common/scan.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

enum { STAT_BYTES = 1024, ENVIRONMENTS_PER_USER_BYTES = 16 << 20 };

/* One for each owner, so that a process which hangs holds up no other user's rows. */
struct census_errand {
    struct errand errand;
    char *root;
    struct viewer viewer;
    uint32_t parts;
    struct census found;
    uid_t owner;

    /* For the main thread alone. */
    struct census *census; /* null once its request has been answered */
    LIST_ENTRY(census_errand) link;
};

static int compare_pids(const void *left, const void *right)
{
    return INDEX_ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

uint32_t *census_list_pids(const char *root, size_t *count)
{
    char *path = alloc_format("%s/proc", root);
    DIR *listing = opendir(path);
    free(path);
    size_t capacity = 0;
    uint32_t *pids = alloc_room(NULL, &capacity, 1, sizeof *pids);
    *count = 0;
    for (const struct dirent *entry = NULL;
         listing != NULL && (entry = readdir(listing)) != NULL;) {
        const char *name = entry->d_name;
        pids = alloc_room(pids, &capacity, *count + 1, sizeof *pids);
        if (scan_number32(&name, &pids[*count]) && *name == '\0' && pids[*count] <= INT32_MAX)
            ++*count;
    }
    if (listing != NULL)
        closedir(listing);
    qsort(pids, *count, sizeof *pids, compare_pids);
    return pids;
}

static struct census_row *append(struct census *census, uint32_t pid)
{
    census->rows =
        alloc_room(census->rows, &census->capacity, census->count + 1, sizeof *census->rows);
    census->rows[census->count] = (struct census_row){.pid = pid};
    return &census->rows[census->count++];
}

static void take_status(const char *text, struct census_row *row)
{
    const char *cpus = process_status_value(text, "Cpus_allowed_list");
    const char *resident = process_status_value(text, "VmRSS");
    uint64_t kibibytes = 0;
    if (cpus != NULL)
        row->cpus_allowed = alloc_format("%.*s", (int)strcspn(cpus, "\n"), cpus);
    row->has_resident = resident != NULL && scan_number(&resident, &kibibytes) &&
                        !__builtin_mul_overflow(kibibytes, 1024U, &row->resident_bytes);
}

struct census_row *census_add(struct tracker *tracker, struct census *census, uint32_t pid,
                              const struct viewer *viewer, uint32_t parts)
{
    int process_fd = viewer->known ? process_open(tracker->config->root, pid) : -1;
    if (process_fd < 0)
        return NULL;
    struct text content = {0};
    struct process_status status = {0};
    struct census_row *row = NULL;
    process_read(process_fd, "status",
                 (parts & CENSUS_STATUS) != 0 ? STATUS_BYTES : STATUS_HEAD_BYTES, &content);
    if (process_parse_status(text_string(&content), &status) && status.uid >= viewer->lowest_uid &&
        (viewer->sees_all || viewer->uid == status.uid)) {
        row = append(census, pid);
        row->status = status;
        if ((parts & CENSUS_STATUS) != 0)
            take_status(text_string(&content), row);
    }
    close(process_fd);
    text_free(&content);
    return row;
}

static char *printable_environment(const struct text *raw)
{
    struct text lines = {0};
    for (size_t at = 0; at < raw->length; at += strlen(raw->data + at) + 1) {
        if (at > 0)
            text_append(&lines, "\n");
        text_append_printable(&lines, raw->data + at);
    }
    /* Escapes lengthen it. The cut must not fall inside a character. */
    size_t length = MAX_ENVIRONMENT_BYTES;
    while (length < lines.length && ((uint8_t)lines.data[length] & 0xc0) == 0x80)
        length--;
    text_truncate(&lines, length);
    return lines.data;
}

static void read_row(const struct census_errand *request, struct census_row *row, size_t *room)
{
    int process_fd = process_open(request->root, row->pid);
    if (process_fd < 0)
        return;
    struct text content = {0};
    struct process_status status = {0};
    struct process_stat stat = {0};
    process_read(process_fd, "status", STATUS_HEAD_BYTES, &content);
    bool same_owner =
        process_parse_status(text_string(&content), &status) && status.uid == request->owner;

    row->has_times = same_owner && (request->parts & CENSUS_TIMES) != 0 &&
                     process_read(process_fd, "stat", STAT_BYTES, &content) == 0 &&
                     process_parse_stat(text_string(&content), &stat);
    row->user_ns = stat.user_ns;
    row->system_ns = stat.system_ns;
    if (same_owner && (request->parts & CENSUS_ENVIRONMENT) != 0 &&
        *room >= MAX_ENVIRONMENT_BYTES &&
        process_read_environment(process_fd, request->viewer.uid, MAX_ENVIRONMENT_BYTES,
                                 &content) == 0) {
        row->environment = printable_environment(&content);
        *room -= content.length;
    }
    close(process_fd);
    text_free(&content);
}

static void read_rows(struct errand *errand)
{
    struct census_errand *request = (struct census_errand *)errand;
    size_t room = ENVIRONMENTS_PER_USER_BYTES;
    for (size_t i = 0; i < request->found.count; i++)
        read_row(request, &request->found.rows[i], &room);
}

static void take_rows(struct errand *errand, void *context)
{
    struct census_errand *request = (struct census_errand *)errand;
    struct census *census = context != NULL ? request->census : NULL;
    if (context != NULL)
        LIST_REMOVE(request, link);
    for (size_t i = 0; census != NULL && i < request->found.count; i++) {
        struct census_row *found = &request->found.rows[i];
        struct census_row *row =
            bsearch(&found->pid, census->rows, census->count, sizeof *row, compare_pids);
        row->has_times = found->has_times;
        row->user_ns = found->user_ns;
        row->system_ns = found->system_ns;
        row->environment = found->environment;
        found->environment = NULL;
    }
    census_clear(&request->found);
    free(request->root);
    free(request);
}

static int compare_owners(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct census_errand *)left)->owner,
                       ((const struct census_errand *)right)->owner);
}

static struct census_errand *errand_for(struct census *census, void **by_owner, uid_t owner)
{
    struct census_errand *request =
        index_find(by_owner, &(struct census_errand){.owner = owner}, compare_owners);
    if (request != NULL)
        return request;
    request = alloc_zeroed(1, sizeof *request);
    *request = (struct census_errand){
        .errand = {read_rows, take_rows, .lane = owner}, .owner = owner, .census = census};
    LIST_INSERT_HEAD(&census->errands, request, link);
    index_add(by_owner, request, compare_owners);
    return request;
}

void census_inquire(struct tracker *tracker, struct census *census, const struct viewer *viewer,
                    uint32_t parts)
{
    if (!viewer->sees_environments)
        parts &= ~(uint32_t)CENSUS_ENVIRONMENT;
    if ((parts & (CENSUS_TIMES | CENSUS_ENVIRONMENT)) == 0)
        return;
    void *by_owner = NULL;
    struct census_errand *request = NULL;
    LIST_FOREACH (request, &census->errands, link)
        index_add(&by_owner, request, compare_owners);
    for (size_t i = 0; i < census->count; i++) {
        /* An owner whose errand from an earlier request is still out gets no new one. */
        request = errand_for(census, &by_owner, census->rows[i].status.uid);
        if (request->census != NULL)
            append(&request->found, census->rows[i].pid);
    }
    LIST_FOREACH (request, &census->errands, link) {
        index_remove(&by_owner, request, compare_owners);
        if (request->census == NULL)
            continue;
        request->root = alloc_string(tracker->config->root);
        request->viewer = *viewer;
        request->parts = parts;
        workers_send(tracker->workers, &request->errand);
    }
}

void census_clear(struct census *census)
{
    struct census_errand *request = NULL;
    LIST_FOREACH (request, &census->errands, link)
        request->census = NULL;
    for (size_t i = 0; i < census->count; i++) {
        free(census->rows[i].cpus_allowed);
        free(census->rows[i].cgroup);
        free(census->rows[i].environment);
    }
    free(census->rows);
    census->rows = NULL;
    census->count = 0;
    census->capacity = 0;
}
