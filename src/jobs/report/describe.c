#include "jobs/report/describe.h"

#include "jobs/model/advice/advice.h"
#include "jobs/model/whole.h"

json_t *describe_found_job(const struct job_query *query, struct found_job *found)
{
    if (found->member_count > 0) {
        find_add_ledger_problems(found, true);
        return whole_to_json(query->id, found->members, found->member_count, found->problems);
    }
    find_details(query, found);
    struct summary summary = summary_of(&found->job, json_array_size(found->problems) > 0);
    find_add_ledger_problems(found, !summary.is_complete);
    json_t *facts = summary_to_json(&summary, found->problems);
    advice_give(&summary, facts);
    return facts;
}
