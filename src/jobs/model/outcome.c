#include "jobs/model/outcome.h"

#include "jobs/model/json.h"

#include <sys/param.h>

const struct outcome outcomes[OUTCOME_COUNT] = {
    {"completed", "completed"},
    {"failed", "failed"},
    {"timeout", "timed out"},
    {"cancelled", "cancelled"},
    {"out_of_memory", "ran out of memory"},
    {"node_fail", "lost a node"},
    {"preempted", "preempted"},
    {"requeued", "requeued"},
    {"running", "running"},
    {"suspended", "suspended"},
    {"pending", "pending"},
    {"unknown", "ended"},
};

size_t outcome_position(const char *name)
{
    size_t position = 0;
    while (position < OUTCOME_COUNT - 1 &&
           (name == NULL || strcmp(name, outcomes[position].name) != 0))
        position++;
    return position;
}

const struct outcome *outcome_of_object(const json_t *object)
{
    bool has_ended = member_is(object, "state", "ended");
    return &outcomes[outcome_position(member_text(object, has_ended ? "outcome" : "state"))];
}

/* A job that ran on for longer had its limit raised. Suspension puts the deadline off. */
static bool ended_at_deadline(struct run_list attempt)
{
    int64_t deadline_ns = run_list_maximum(attempt, FIELD_DEADLINE);
    if (deadline_ns == UNKNOWN)
        return false;
    int64_t late_s = (run_list_maximum(attempt, FIELD_END) - deadline_ns) / SECOND;
    late_s -= MIN(MAX(run_list_maximum(attempt, FIELD_SUSPENDED), 0), INT32_MAX);
    return late_s >= 0 && late_s <= MAX_TIMEOUT_DELAY_NS / SECOND;
}

/* The Epilog is told 0:0 of a job that timed out, was cancelled or lost a node, as of a success. */
const char *outcome_from_hooks(struct run_list attempt)
{
    for (size_t i = 0; i < attempt.count; i++) {
        if (!run_has(attempt.items[i], FIELD_END))
            return NULL;
    }
    int64_t signal = run_list_maximum(attempt, FIELD_EXIT_SIGNAL);
    if (signal == SLURM_OOM_MARKER)
        return "out_of_memory";
    if (ended_at_deadline(attempt))
        return "timeout";
    if (signal == SLURM_NODE_FAIL_SIGNAL)
        return NULL;
    return signal > 0 || run_list_maximum(attempt, FIELD_EXIT_CODE) > 0 ? "failed" : NULL;
}
