/* What usage keeps of a line of the ledger: a run (one attempt of a job on one host), or a mark. */
#ifndef JOBS_USAGE_ENTRY_H
#define JOBS_USAGE_ENTRY_H

#include "common/text.h"
#include "jobs/model/hash.h"
#include "jobs/pcp/fetch_result.h"
#include "jobs/usage/scanner.h"

/* A truth is 1 or 0, and a time is in ns. */
enum entry_number {
    NUMBER_START,
    NUMBER_END,
    NUMBER_UID,
    NUMBER_ATTEMPT,
    NUMBER_NODES,
    NUMBER_COMPLETE,
    NUMBER_CPUS,
    NUMBER_CPU_NS,
    NUMBER_MEMORY_PEAK,
    NUMBER_MEMORY_NEEDED,
    NUMBER_MEMORY_LIMIT,
    NUMBER_OOM_KILLS,
    NUMBER_GPUS,
    NUMBER_GPU_BUSY_NS,
    NUMBER_GPU_MEASURED_NS,
    NUMBER_GPU_ENERGY,
    NUMBER_ENERGY,
    NUMBER_ENERGY_MEASURED_NS,
    NUMBER_ENERGY_ESTIMATE,
    NUMBER_ENERGY_WHOLE_NODE,
    NUMBER_MARK_COUNT,
    NUMBER_OLDEST_START,
    NUMBER_COUNT
};

enum entry_text {
    /* Rows can be made by these. */
    TEXT_USER,
    TEXT_ACCOUNT,
    TEXT_PARTITION,
    TEXT_HOST,
    TEXT_CLUSTER,
    SHARED_TEXT_COUNT,
    TEXT_RECORD_ID = SHARED_TEXT_COUNT,
    TEXT_JOB,
    TEXT_ARRAY,
    TEXT_NAME,
    TEXT_ACCOUNT_SOURCE,
    TEXT_CPUS_SOURCE,
    TEXT_MARK,
    TEXT_REASON,
    TEXT_COUNT
};

/* One allocation. */
struct ledger_entry {
    struct ledger_entry *next;
    uint64_t job_hash;
    uint32_t ledger; /* its position among those read */
    bool is_mark;
    int64_t numbers[NUMBER_COUNT]; /* or UNKNOWN; the start and the end are known */
    const char *texts[TEXT_COUNT]; /* or null; a run has a job and a record_id, a mark a mark */
    char storage[];
};

struct scanner *entry_new_scanner(void);

/*
 * Reads a line, which must end with a newline before `limit` and be padded for the scanner, and
 * returns the next. Gives an entry, or appends what is wrong to `error`, or for a line that is of
 * no use does neither.
 */
const char *entry_read(struct scanner *scanner, const char *line, const char *limit,
                       struct ledger_entry **entry, struct text *error);

static inline void entry_prefetch(const struct ledger_entry *entry)
{
    enum { CACHE_LINE = 64, USUAL_SIZE = sizeof *entry + 128 };
    for (size_t offset = 0; offset < USUAL_SIZE; offset += CACHE_LINE)
        __builtin_prefetch((const char *)entry + offset);
}

bool entry_text_is(const struct ledger_entry *entry, enum entry_text text, const char *string);

#endif
