/* PCP's header, and all that differs between PCP 5.3, 6 and 7 for a client. */
#ifndef JOBS_PCP_COMPAT_H
#define JOBS_PCP_COMPAT_H

/* PCP 7 stamps results with a timespec, unless asked for the interface that all versions have. */
#define PMAPI_VERSION PMAPI_VERSION_2

#include <pcp/pmapi.h>

enum { ERROR_NEWER_ARCHIVE = -EPROTONOSUPPORT };

/* As pmNewContext. PCP 5.3.7 opens an archive of version 3, and then calls its records corrupt. */
static inline int compat_open_archive(const char *path)
{
    int context = pmNewContext(PM_CONTEXT_ARCHIVE, path);
#if PM_VERSION_CURRENT < PM_VERSION(6, 0, 0)
    pmLogLabel label;
    if (context >= 0 && pmGetArchiveLabel(&label) >= 0 && (label.ll_magic & 0xff) > PM_LOG_VERS02) {
        pmDestroyContext(context);
        return ERROR_NEWER_ARCHIVE;
    }
#endif
    return context;
}

static inline const char *compat_archive_error(int error, char text[PM_MAXERRMSGLEN])
{
    return error == ERROR_NEWER_ARCHIVE ? "it is of version 3, which needs PCP 6 or later"
                                        : pmErrStr_r(error, text, PM_MAXERRMSGLEN);
}

/* Describes what it can in one request, and leaves the rest as they are. Early 5.3 cannot. */
static inline int compat_describe_many(size_t count, pmID *ids, pmDesc *descriptions)
{
#if PM_VERSION_CURRENT >= PM_VERSION(6, 0, 0)
    return pmLookupDescs((int)count, ids, descriptions);
#else
    (void)count, (void)ids, (void)descriptions;
    return 0;
#endif
}

#endif
