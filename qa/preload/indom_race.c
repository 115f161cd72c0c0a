/* Reports two threads in pmGetInDomArchive, which libpcp does not allow for. Each call is slowed.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

int pmGetInDomArchive(unsigned int indom, int **ids, char ***names);

int pmGetInDomArchive(unsigned int indom, int **ids, char ***names)
{
    static atomic_int callers;
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    int (*real)(unsigned int, int **, char ***) = dlsym(RTLD_NEXT, "pmGetInDomArchive");
    if (atomic_fetch_add(&callers, 1) > 0 && !atomic_flag_test_and_set(&reported))
        fputs("two threads are in pmGetInDomArchive\n", stderr);
    usleep(1000);
    int status = real(indom, ids, names);
    atomic_fetch_sub(&callers, 1);
    return status;
}
