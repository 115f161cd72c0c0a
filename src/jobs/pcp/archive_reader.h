/*
 * Finds and reads PCP archives, through libpcp. Records come as they were written, with no
 * interpolation. Errors are PCP's: see archive_error.
 */
#ifndef JOBS_PCP_ARCHIVE_READER_H
#define JOBS_PCP_ARCHIVE_READER_H

#include "jobs/pcp/pmcd_client.h"

enum { ERROR_NO_ARCHIVE = -ENODATA };

struct found_archive {
    char *path;
    char *set; /* what `pminfo -a` takes for it and its host's other archives */
    int error; /* ERROR_NO_ARCHIVE if `path` is a folder without any */
    char *host;
    int64_t start_ns;
};

/* All zeros is the empty list. */
struct archive_list {
    struct found_archive *items;
    size_t count;
};

/*
 * Lists what -a names: an archive, a folder of them, a folder of such folders, or a list with
 * commas. Each archive is listed alone, since libpcp refuses a whole folder if one is damaged or
 * two overlap. None is opened, so `host` is empty and `start_ns` is 0.
 */
struct archive_list archive_list_find(const char *names);
/* Opens each to fill in `host` and `start_ns`, or `error`. Sorts by host, set and start. */
void archive_list_sort(struct archive_list *list);
/* The position after the last archive that has the same host and set as the one at `first`. */
size_t archive_list_host_end(const struct archive_list *list, size_t first);
void archive_list_free(struct archive_list *list);

/*
 * An open archive is the current context of the thread that opened it, so libpcp's calls for
 * descriptions, help and labels apply to it. A thread reads one archive at a time.
 */
struct archive_reader;

/* Reading starts at the first record, forwards. */
int archive_open(const char *path, struct archive_reader **reader);
void archive_close(struct archive_reader *reader);
const char *archive_host(const struct archive_reader *reader);
const char *archive_error(int error, char text[PM_MAXERRMSGLEN]);

int archive_read_forwards_from(struct archive_reader *reader, int64_t time_ns);
int archive_read_backwards_from_end(struct archive_reader *reader);

/* Gives a whole record, for pmFreeResult. A mark has no metrics. Returns 1, or 0 at the end. */
int archive_next(struct archive_reader *reader, pmResult **result);

/*
 * Chooses the metrics for archive_fetch, once. The archive may lack any, and a name may be null.
 * `with_instance_names` gives the name of every instance that the archive ever has.
 */
void archive_want(struct archive_reader *reader, const struct wanted *wanted, size_t count);
/* Null if the archive lacks the metric. */
const pmDesc *archive_description(const struct archive_reader *reader, size_t metric);
/* As they are in every fetch result: the type, and the instance names if they were asked for. */
const struct metric_values *archive_metric(const struct archive_reader *reader, size_t metric);
/* As it was at the latest record, or else at any time. Null if none; the caller frees it. */
char *archive_instance_name(const struct archive_reader *reader, size_t metric, int instance);

/*
 * Gives the next record that is a mark or has a wanted metric. It lasts until the next call.
 * `values` is null for a metric that is not in this record. Returns 1, or 0 at the end.
 */
int archive_fetch(struct archive_reader *reader, const struct fetch_result **fetched);

/* A mark stands where logging was interrupted. */
static inline bool archive_is_mark(const struct fetch_result *fetched)
{
    return fetched->result->numpmid == 0;
}

#endif
