#include "jobs/output/file.h"

#include "common/alloc.h"
#include "jobs/message.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *draft;

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

bool output_file_begin(const char *path)
{
    if (path == NULL)
        return true;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        message_print("cannot replace %s: it is not a regular file", path);
        return false;
    }
    draft = alloc_format("%s.XXXXXX", path);
    int fd = mkstemp(draft);
    if (fd < 0) {
        message_print("cannot write %s: %s", path, strerror(errno));
        return false;
    }
    /*
     * In a shared folder, another user's file must not decide who may read this one. Some file
     * systems have no modes to set.
     */
    fchmod(fd, (exists && status.st_uid == geteuid() ? status.st_mode : usual_mode()) & 0777);
    if (fd != STDOUT_FILENO) {
        dup2(fd, STDOUT_FILENO);
        close(fd);
    }
    return true;
}

bool output_file_finish(const char *path)
{
    if (path == NULL)
        return true;
    bool is_written = fflush(stdout) == 0 && ferror(stdout) == 0 && fsync(STDOUT_FILENO) == 0 &&
                      rename(draft, path) == 0;
    if (!is_written) {
        message_print("cannot write %s: %s", path, strerror(errno));
        unlink(draft);
        clearerr(stdout);
    }
    free(draft);
    draft = NULL;
    return is_written;
}
