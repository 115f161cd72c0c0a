/*
 * One way of getting figures, described by words:
 *
 *   fetch COUNT HOST PID REGEX METRIC...    fetches all instances through the pmcd at HOST
 *   select COUNT HOST PID REGEX METRIC...   asks for the matching instances only
 *   pread COUNT GLOB...                     reads files that are kept open
 *
 * PID is the agent whose CPU time counts. Each metric must have a value for every instance that
 * matches REGEX, and each GLOB must match COUNT files. The first of them is CPU time, for exactly
 * COUNT cgroups, and must have risen since the last turn in each but the crowd's sleepers: no cache
 * can pass.
 */
#ifndef BENCH_CONTENDER_H
#define BENCH_CONTENDER_H

#include "measure.h"

#include <fcntl.h>
#include <glob.h>
#include <pcp/pmapi.h>
#include <regex.h>

enum { MAX_COLUMNS = 16, FILE_BYTES = 64 * 1024 };

/* A metric and its wanted instances, or a glob and its descriptors. */
struct column {
    const char *name;
    int *handles;
    size_t count;
};

struct contender {
    bool bare;
    int context;
    clockid_t cpu_clock;
    pmID pmids[MAX_COLUMNS];
    pmResult *result;
    struct column columns[MAX_COLUMNS];
    size_t column_count;
    size_t cgroup_count;
    uint64_t *usage_ns;
    uint64_t *earlier_usage_ns;
};

static inline int pcp_checked(int status, const char *what)
{
    if (status < 0)
        errx(EXIT_FAILURE, "%s: %s", what, pmErrStr(status));
    return status;
}

static inline const char *next_word(char **words)
{
    if (*words == NULL)
        errx(EXIT_FAILURE, "a contender's description ends too soon");
    return strsep(words, " ");
}

static inline int compare_handles(const void *left, const void *right)
{
    return INDEX_ORDER(*(const int *)left, *(const int *)right);
}

static inline void open_files(struct column *column)
{
    glob_t found;
    if (glob(column->name, 0, NULL, &found) != 0)
        return;
    column->handles = alloc_zeroed(found.gl_pathc, sizeof(int));
    for (; column->count < found.gl_pathc; column->count++) {
        const char *path = found.gl_pathv[column->count];
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        /* libpcp waits with select, so the low numbers must stay free for its sockets. */
        column->handles[column->count] = fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
        if (column->handles[column->count] < 0)
            err(EXIT_FAILURE, "%s", path);
        close(fd);
    }
    globfree(&found);
}

static inline pmID find_instances(struct column *column, const regex_t *wanted, bool selective)
{
    pmID pmid = PM_ID_NULL;
    pmDesc descriptor;
    char **names = NULL;
    pcp_checked(pmLookupName(1, &column->name, &pmid), column->name);
    pcp_checked(pmLookupDesc(pmid, &descriptor), column->name);
    int count = pcp_checked(pmGetInDom(descriptor.indom, &column->handles, &names), column->name);
    for (int i = 0; i < count; i++) {
        if (regexec(wanted, names[i], 0, NULL, 0) == 0)
            column->handles[column->count++] = column->handles[i];
    }
    free(names);
    if (column->count > 0)
        qsort(column->handles, column->count, sizeof(int), compare_handles);
    if (selective) {
        pmDelProfile(descriptor.indom, 0, NULL);
        pmAddProfile(descriptor.indom, (int)column->count, column->handles);
    }
    return pmid;
}

static inline void connect_to_agent(struct contender *contender, char **words, regex_t *wanted)
{
    const char *host = next_word(words);
    contender->context = pcp_checked(pmNewContext(PM_CONTEXT_HOST, host), host);
    if (clock_getcpuclockid((pid_t)parse_count(next_word(words)), &contender->cpu_clock) != 0)
        errx(EXIT_FAILURE, "no such agent behind %s", host);
    if (regcomp(wanted, next_word(words), REG_EXTENDED | REG_NOSUB) != 0)
        errx(EXIT_FAILURE, "a contender's regular expression is wrong");
}

static inline void contender_init(struct contender *contender, char *words)
{
    const char *kind = next_word(&words);
    *contender = (struct contender){.bare = strcmp(kind, "pread") == 0,
                                    .cpu_clock = CLOCK_PROCESS_CPUTIME_ID};
    size_t expected = contender->cgroup_count = parse_count(next_word(&words));
    contender->usage_ns = alloc_zeroed(expected, sizeof(uint64_t));
    contender->earlier_usage_ns = alloc_zeroed(expected, sizeof(uint64_t));
    regex_t wanted;
    if (!contender->bare)
        connect_to_agent(contender, &words, &wanted);
    do {
        size_t at = contender->column_count++;
        if (at == MAX_COLUMNS)
            errx(EXIT_FAILURE, "over %d metrics or globs", MAX_COLUMNS);
        struct column *column = &contender->columns[at];
        column->name = next_word(&words);
        if (contender->bare)
            open_files(column);
        else
            contender->pmids[at] = find_instances(column, &wanted, strcmp(kind, "select") == 0);
        /* pmdaproc has an instance for each CPU of each cgroup. */
        if (column->count < expected || (column->count > expected && (at == 0 || contender->bare)))
            errx(EXIT_FAILURE, "%s: found %zu, not %zu", column->name, column->count, expected);
    } while (words != NULL);
    if (!contender->bare)
        regfree(&wanted);
}

static inline void read_files(struct contender *contender)
{
    static char text[FILE_BYTES];
    for (size_t i = 0; i < contender->cgroup_count; i++) {
        for (size_t at = 0; at < contender->column_count; at++) {
            ssize_t length = pread(contender->columns[at].handles[i], text, sizeof text - 1, 0);
            if (length <= 0)
                err(EXIT_FAILURE, "%s", contender->columns[at].name);
            text[length] = '\0';
            if (at == 0)
                contender->usage_ns[i] = strtoull(text, NULL, 10);
        }
    }
}

/* The part to time. Follow it with contender_verify. */
static inline void contender_run(struct contender *contender)
{
    if (contender->bare) {
        read_files(contender);
        return;
    }
    pmUseContext(contender->context);
    pcp_checked(pmFetch((int)contender->column_count, contender->pmids, &contender->result),
                contender->columns[0].name);
}

static inline void take_values(struct contender *contender, size_t at)
{
    const struct column *column = &contender->columns[at];
    const pmValueSet *set = contender->result->vset[at];
    size_t count = 0;
    for (int i = 0; i < pcp_checked(set->numval, column->name); i++) {
        const int *handle = bsearch(&set->vlist[i].inst, column->handles, column->count,
                                    sizeof(int), compare_handles);
        count += handle != NULL;
        if (handle == NULL || at != 0)
            continue;
        pmAtomValue atom;
        pcp_checked(pmExtractValue(set->valfmt, &set->vlist[i], PM_TYPE_U64, &atom, PM_TYPE_U64),
                    column->name);
        contender->usage_ns[handle - column->handles] = atom.ull;
    }
    if (count != column->count)
        errx(EXIT_FAILURE, "%s: %zu values, not %zu", column->name, count, column->count);
}

static inline void contender_verify(struct contender *contender, size_t sleepers)
{
    if (!contender->bare) {
        for (size_t at = 0; at < contender->column_count; at++)
            take_values(contender, at);
        pmFreeResult(contender->result);
    }
    size_t still = 0;
    for (size_t i = 0; i < contender->cgroup_count; i++) {
        if (contender->usage_ns[i] <= contender->earlier_usage_ns[i] && ++still > sleepers)
            errx(EXIT_FAILURE, "%s: a value did not rise", contender->columns[0].name);
        contender->earlier_usage_ns[i] = contender->usage_ns[i];
    }
}

#endif
