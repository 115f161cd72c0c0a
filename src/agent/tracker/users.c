#include "agent/tracker/users.h"

#include "common/clock.h"
#include "common/index.h"
#include "common/scan.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

enum { ENTRY_BYTES = 65536, GROUP_BYTES = 4 << 20 };

/* Apart from the queues that read these users' files, since a user can make those hang. */
#define NAME_QUEUES (UINT64_C(1) << 32)

struct name_task {
    struct worker_task task;
    uid_t uid;
    char *passwd_path; /* under another root; null on the live host */
    char *admin_group; /* may be null */
    char *name;
    gid_t admin_gid;
    bool is_admin;
    struct user *user; /* for the main thread alone */
};

static int compare_uids(const void *left, const void *right)
{
    return INDEX_ORDER(((const struct user *)left)->uid, ((const struct user *)right)->uid);
}

static struct passwd *find_in_file(const char *path, uid_t uid, struct passwd *entry, char *buffer)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return NULL;
    struct passwd *found = NULL;
    while (fgetpwent_r(file, entry, buffer, ENTRY_BYTES, &found) == 0 && found->pw_uid != uid)
        found = NULL;
    fclose(file);
    return found;
}

static gid_t find_gid(const char *group)
{
    uint32_t gid = USERS_NO_GID;
    const char *digits = group;
    if (scan_number32(&digits, &gid) && *digits == '\0')
        return gid;
    char *buffer = alloc_resized(NULL, GROUP_BYTES, 1);
    struct group entry;
    struct group *found = NULL;
    getgrnam_r(group, &entry, buffer, GROUP_BYTES, &found);
    free(buffer);
    return found != NULL ? entry.gr_gid : USERS_NO_GID;
}

static bool is_member(const struct passwd *user, gid_t gid)
{
    int count = NGROUPS_MAX;
    gid_t *groups = alloc_resized(NULL, NGROUPS_MAX, sizeof *groups);
    bool member = false;
    for (int i = getgrouplist(user->pw_name, user->pw_gid, groups, &count); i > 0; i--)
        member = member || groups[i - 1] == gid;
    free(groups);
    return member;
}

static void look_up(struct worker_task *task)
{
    struct name_task *request = (struct name_task *)task;
    char *buffer = alloc_resized(NULL, ENTRY_BYTES, 1);
    struct passwd entry;
    struct passwd *found = NULL;
    if (request->passwd_path != NULL)
        found = find_in_file(request->passwd_path, request->uid, &entry, buffer);
    if (found == NULL)
        getpwuid_r(request->uid, &entry, buffer, ENTRY_BYTES, &found);
    if (found != NULL)
        request->name = alloc_string(found->pw_name);
    request->admin_gid =
        request->admin_group != NULL ? find_gid(request->admin_group) : USERS_NO_GID;
    request->is_admin =
        found != NULL && request->admin_gid != USERS_NO_GID && is_member(found, request->admin_gid);
    free(buffer);
}

static void finish(struct worker_task *task, void *context)
{
    struct name_task *request = (struct name_task *)task;
    if (context != NULL) {
        struct user *user = request->user;
        user->admin_gid = request->admin_gid;
        user->is_admin = request->is_admin;
        user->pending = false;
        user->expires_ns = clock_monotonic() + (request->name != NULL ? 5 * MINUTE : 10 * SECOND);
        /* A name that is known is kept while the directory server is down. */
        if (request->name != NULL) {
            free(user->name);
            user->name = request->name;
            request->name = NULL;
        }
    }
    free(request->name);
    free(request->passwd_path);
    free(request->admin_group);
    free(request);
}

const struct user *users_find(struct users *users, uid_t uid)
{
    struct user *user = index_find(&users->by_uid, &(struct user){.uid = uid}, compare_uids);
    if (user == NULL) {
        user = alloc_zeroed(1, sizeof *user);
        user->uid = uid;
        user->admin_gid = USERS_NO_GID;
        user->first_asked_ns = clock_monotonic();
        index_add(&users->by_uid, user, compare_uids);
    }
    if (user->pending || clock_monotonic() < user->expires_ns)
        return user;

    struct name_task *request = alloc_zeroed(1, sizeof *request);
    *request =
        (struct name_task){.task = {.run = look_up, .finish = finish, .queue = NAME_QUEUES + uid},
                           .uid = uid,
                           .user = user};
    if (users->root[0] != '\0')
        request->passwd_path = alloc_format("%s/etc/passwd", users->root);
    if (users->admin_group != NULL)
        request->admin_group = alloc_string(users->admin_group);
    user->pending = true;

    workers_submit(users->workers, &request->task);
    return user;
}

static void free_user(void *user)
{
    free(((struct user *)user)->name);
    free(user);
}

void users_free(struct users *users)
{
    tdestroy(users->by_uid, free_user);
}
