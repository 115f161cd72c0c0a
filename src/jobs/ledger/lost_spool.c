#include "jobs/ledger/lost_spool.h"

#include "common/alloc.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* After so long a silence a node counts as retired, and this one as new. */
enum { MAX_DAYS_BACK = 30 };

struct search {
    int64_t before_ns;
    int64_t since_ns; /* from when a job may have run that has no record; 0 if none is found */
};

/* Every job that began after one of these marks, or that it tells of, may have been running. */
static bool note_record(void *context, const struct ledger_line *line)
{
    struct search *search = context;
    json_t *record = ledger_line_is_step(line) ? NULL : ledger_line_parse(line);
    int64_t end_ns = ledger_record_time(record, "end");
    int64_t oldest_ns = ledger_record_time(record, "oldest_start");
    bool is_boundary = member_is(record, "mark", "midnight") ||
                       member_is(record, "mark", "start") || member_is(record, "mark", "stop");
    if (end_ns > 0 && end_ns < search->before_ns && (is_boundary || search->since_ns == 0))
        search->since_ns = oldest_ns > 0 ? MIN(oldest_ns, end_ns) : end_ns;
    json_decref(record);
    return true;
}

static int search_day(const struct directory *central, int32_t day, const char *host,
                      struct search *search)
{
    char *path = ledger_file(NULL, day, host);
    struct name_list forms = {0};
    find_forms(central->fd, path, &forms);
    int status = 0;
    /* The plain file comes first in the list, and has the newest lines. */
    for (size_t i = forms.count; i > 0 && status >= 0; i--)
        status = day_file_read(central, forms.names[i - 1], &(int64_t){0}, INT64_MAX, note_record,
                               search);
    name_list_free(&forms);
    free(path);
    return MIN(status, 0);
}

int lost_spool_make_gap(const struct directory *central, const struct ledger_line *line, char **gap)
{
    if (memmem(line->text, line->length, NEW_SPOOL, strlen(NEW_SPOOL)) == NULL)
        return 0;
    json_t *start = ledger_line_parse(line);
    const char *host = member_text(start, "host");
    struct search search = {ledger_record_time(start, "end")};
    bool is_new_spool = member_is(start, "mark", "start") &&
                        member_is(start, "reason", NEW_SPOOL) && host != NULL &&
                        search.before_ns > 0;
    int status = 0;
    for (int32_t back = 0;
         is_new_spool && back <= MAX_DAYS_BACK && search.since_ns == 0 && status == 0; back++)
        status = search_day(central, ledger_day_of(search.before_ns) - back, host, &search);
    if (status == 0 && search.since_ns != 0) {
        struct run mark = ledger_mark(member_text(start, "cluster"), host, "gap",
                                      (struct period){search.since_ns, search.before_ns});
        run_borrow_text(&mark, FIELD_MARK_REASON, "spool");
        /* Another gap may begin at the same time. */
        char *id = alloc_format("%s-spool", run_text(&mark, FIELD_RECORD_ID));
        run_set_text(&mark, FIELD_RECORD_ID, id);
        json_t *record = ledger_make_record(&mark);
        *gap = ledger_line_of(record);
        json_decref(record);
        run_clear(&mark);
        free(id);
    }
    json_decref(start);
    return status;
}
