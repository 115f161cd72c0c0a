/*
 * Gives every directory the same inode number and no birth time, so that a tree which has been
 * packed and unpacked has the same cgroups for the agent as before.
 */
#include <dlfcn.h>
#include <sys/stat.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int statx(int folder_fd, const char *path, int flags, unsigned int mask, struct statx *found)
{
    int (*real)(int, const char *, int, unsigned int, struct statx *) = dlsym(RTLD_NEXT, "statx");
    int status = real(folder_fd, path, flags, mask, found);
    if (status == 0) {
        found->stx_ino = 2;
        found->stx_mask &= ~STATX_BTIME;
    }
    return status;
}
