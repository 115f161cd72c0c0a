#include "pmda/access.h"

#include "cgroup/mounts.h"
#include "common/scan.h"
#include "pmda/compat.h"
#include "tracker/tracker.h"

#include <signal.h>

enum { MAX_CONTEXTS = 1 << 20, HAS_UID = 1, HAS_GID = 2, HAS_PID = 4 };

void access_end(struct access *access, int context)
{
    if (context >= 0 && (size_t)context < access->count)
        access->clients[context] = (struct client){0};
}

void access_set_attribute(struct access *access, int context, int attribute, const char *value,
                          size_t length)
{
    if (context < 0 || context >= MAX_CONTEXTS)
        return;
    if ((size_t)context >= access->count) {
        access->clients =
            alloc_resized(access->clients, (size_t)context + 1, sizeof(struct client));
        while (access->count <= (size_t)context)
            access->clients[access->count++] = (struct client){0};
    }
    struct client *client = &access->clients[context];
    const struct {
        int attribute;
        uint32_t bit;
        uint32_t *number;
    } kinds[] = {{PMDA_ATTR_USERID, HAS_UID, &client->uid},
                 {PMDA_ATTR_GROUPID, HAS_GID, &client->gid},
                 {PMDA_ATTR_PROCESSID, HAS_PID, &client->pid}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].attribute != attribute)
            continue;
        /* The same attribute again is a new client, whose predecessor's end we were not told. */
        if ((client->attributes & kinds[i].bit) != 0)
            *client = (struct client){0};
        char *copy = alloc_checked(strndup(value != NULL ? value : "", length));
        const char *text = copy;
        if (scan_number32(&text, kinds[i].number) && *text == '\0')
            client->attributes |= kinds[i].bit;
        free(copy);
    }
}

static bool is_admin(struct tracker *tracker, const struct client *client, const char *status)
{
    if (tracker->config->admin_group == NULL)
        return false;
    const struct user *user = users_find(&tracker->users, client->uid);
    tracker_wait_for_workers(tracker);
    if (user->admin_gid == USERS_NO_GID)
        return false;
    char gid[16];
    snprintf(gid, sizeof gid, "%u", user->admin_gid);
    const char *groups = process_status_value(status, "Groups");
    char *list = alloc_format("%.*s", groups != NULL ? (int)strcspn(groups, "\n") : 0,
                              groups != NULL ? groups : "");
    bool member = user->is_admin || cgroup_list_has(list, gid) ||
                  ((client->attributes & HAS_GID) != 0 && client->gid == user->admin_gid);
    free(list);
    return member;
}

/* Empty unless the client's process can be seen and is still its user's. */
static void read_client_status(const struct client *client, struct text *text,
                               struct process_status *status)
{
    int process_fd = (client->attributes & HAS_PID) != 0 ? process_open("", client->pid) : -1;
    if (process_fd < 0)
        return;
    process_read(process_fd, "status", STATUS_BYTES, text);
    close(process_fd);
    if (!process_parse_status(text_string(text), status) || status->uid != client->uid)
        text_truncate(text, 0);
}

struct viewer access_viewer(struct access *access, struct tracker *tracker, int context)
{
    if (context < 0 || (size_t)context >= access->count)
        return (struct viewer){0};
    /* pmcd can fail to say that a client has gone, and a TCP client would then inherit its ids. */
    const struct client *client = &access->clients[context];
    if ((client->attributes & HAS_PID) != 0 &&
        (client->pid == 0 || client->pid > INT32_MAX ||
         (kill((pid_t)client->pid, 0) != 0 && errno == ESRCH)))
        access_end(access, context);
    if ((client->attributes & HAS_UID) == 0)
        return (struct viewer){0};

    struct text text = {0};
    struct process_status status = {0};
    read_client_status(client, &text, &status);
    /* These store or publish whatever they fetch, whoever runs them. One unseen may be any. */
    bool publishes = client->uid == access->pcp_uid || text.length == 0 ||
                     cgroup_list_has("pmlogger,pmproxy,pmie,pcp-jobs", status.command);
    struct viewer viewer = {
        .known = true,
        .uid = client->uid,
        .sees_all = client->uid == 0 || is_admin(tracker, client, text_string(&text)),
        .sees_environments = !publishes,
    };
    text_free(&text);
    return viewer;
}

void access_clear(struct access *access)
{
    free(access->clients);
    *access = (struct access){.pcp_uid = access->pcp_uid};
}
