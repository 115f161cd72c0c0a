#include "jobs/record/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int claims_open(const struct shelf *spool)
{
    struct shelf for_owner = *spool;
    for_owner.file_mode = S_IRUSR | S_IWUSR;
    return shelf_create(&for_owner, "state/recorder/claims.lock", O_RDWR);
}

static int set_lock(int fd, const char *name, int16_t type)
{
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(text_hash(name) >> 2), .l_len = 1};
    return fcntl(fd, F_SETLK, &lock);
}

/* A file system without locks must not stop the recording. */
bool claims_take(int fd, const char *name)
{
    return set_lock(fd, name, F_WRLCK) == 0 || (errno != EAGAIN && errno != EACCES);
}

void claims_drop(int fd, const char *name)
{
    set_lock(fd, name, F_UNLCK);
}
