#include "jobs/report/fields.h"

#include "jobs/ledger/layout.h"

bool facts_is_running(const json_t *run)
{
    return member_is(run, "state", "running");
}

int64_t facts_start_ns(const json_t *run)
{
    return ledger_record_time(run, "start");
}

int64_t facts_until_ns(const json_t *run)
{
    return ledger_record_time(run, member_text(run, "end") != NULL ? "end" : "time");
}
