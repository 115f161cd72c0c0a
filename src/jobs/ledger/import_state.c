#include "jobs/ledger/import_state.h"

#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/served.h"

#include <errno.h>
#include <stdlib.h>

/* "ASKED CHANGED open", or "final"; the times are seconds since 1970. */
struct import_state import_state_read(const char *root, int32_t day)
{
    char *path = ledger_day_path(root, day, IMPORT_STATE_FILE);
    struct text content = {0};
    if (file_read(path, 64, &content) == -EACCES)
        served_read(VERB_FILE, path, &content);
    const char *at = text_string(&content);
    uint32_t asked_s = 0;
    uint32_t changed_s = 0;
    struct import_state state = {0};
    if (scan_number32(&at, &asked_s) && scan_literal(&at, " ") && scan_number32(&at, &changed_s))
        state = (struct import_state){asked_s * SECOND, changed_s * SECOND,
                                      scan_literal(&at, " final")};
    text_free(&content);
    free(path);
    return state;
}

int import_state_write(const struct directory *tree, int32_t day, struct import_state state)
{
    char *path = ledger_day_path(NULL, day, IMPORT_STATE_FILE);
    struct text content = {0};
    text_append_format(&content, "%lld %lld %s\n", (long long)(state.asked_ns / SECOND),
                       (long long)(state.changed_ns / SECOND), state.is_final ? "final" : "open");
    int status = directory_replace(tree, path, &content);
    text_free(&content);
    free(path);
    return status;
}

static int32_t find_imported_day(const char *root, bool from_end)
{
    int32_t *days = NULL;
    int count = ledger_days(root, &days);
    int32_t found = -1;
    for (int i = 0; i < count && found < 0; i++) {
        int32_t day = days[from_end ? count - 1 - i : i];
        found = import_state_read(root, day).asked_ns > 0 ? day : -1;
    }
    free(days);
    return found;
}

int32_t import_first_day(const char *root)
{
    return find_imported_day(root, false);
}

int32_t import_last_day(const char *root)
{
    return find_imported_day(root, true);
}
