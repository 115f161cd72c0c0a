#include "jobs/ledger/central.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first delivery leaves this empty file in the central folder. */
#define SIGN ".linux_cgroups"
/* The path of the central folder in which this node has seen it. */
#define SEEN "state/central"

/* The deepest mount point in the table that the path lies under. The caller frees it. */
static char *mount_point_in(const char *table, const char *path)
{
    char *deepest = alloc_string("");
    FILE *stream = setmntent(table, "re");
    if (stream == NULL)
        return deepest;
    for (const struct mntent *entry = NULL; (entry = getmntent(stream)) != NULL;) {
        size_t length = strlen(entry->mnt_dir);
        while (length > 0 && entry->mnt_dir[length - 1] == '/')
            length--;
        if (length > strlen(deepest) && strncmp(path, entry->mnt_dir, length) == 0 &&
            (path[length] == '/' || path[length] == '\0')) {
            free(deepest);
            deepest = alloc_format("%.*s", (int)length, path);
        }
    }
    endmntent(stream);
    return deepest;
}

static bool is_mounted_as_planned(struct round *round)
{
    char *path = realpath(round->central.root, NULL);
    if (path == NULL)
        return round_check(round, -errno, "open", &round->central, "");
    char *planned = mount_point_in("/etc/fstab", path);
    char *actual = mount_point_in("/proc/self/mounts", path);
    bool mounted = strlen(actual) >= strlen(planned);
    if (!mounted)
        round_fail(round, alloc_format("%s is in /etc/fstab, but is not mounted", planned));
    free(actual);
    free(planned);
    free(path);
    return mounted;
}

static bool was_seen(const struct round *round)
{
    struct text path = {0};
    file_read_at(round->spool.fd, SEEN, PATH_MAX, &path);
    bool seen = strcmp(text_string(&path), round->central.root) == 0;
    text_free(&path);
    return seen;
}

static bool leave_sign(struct round *round)
{
    if (was_seen(round)) {
        round_fail(round, alloc_format("%s has lost its file " SIGN ", so it is taken to be "
                                       "unmounted; if it is not, make that file again",
                                       round->central.root));
        return false;
    }
    if (!is_mounted_as_planned(round))
        return false;
    int fd = shelf_create(&round->central, SIGN, O_RDONLY);
    if (fd >= 0)
        close(fd);
    return round_check(round, fd < 0 ? fd : shelf_sync_name(&round->central, SIGN), "write in",
                       &round->central, "");
}

static bool find_sign(struct round *round)
{
    if (shelf_size(&round->central, SIGN) == -ENOENT && !leave_sign(round))
        return false;
    struct stat sign;
    if (fstatat(round->central.fd, SIGN, &sign, 0) != 0)
        return round_check(round, -errno, "read", &round->central, "");
    round->mount = sign.st_ino;
    if (!was_seen(round)) {
        struct text path = {0};
        text_append(&path, round->central.root);
        round_check(round, shelf_replace(&round->spool, SEEN, &path), "write", &round->spool, SEEN);
        text_free(&path);
    }
    return true;
}

void central_open(struct round *round)
{
    int status = shelf_open(&round->central, round->config->central, round->config);
    if (round_check(round, status, "open", &round->central, "") && !find_sign(round))
        shelf_close(&round->central);
}
