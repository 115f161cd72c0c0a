/*
 * What the next run of a job, or of all an array's elements, should ask for. Each request is safe
 * by itself and beside the others. A number that is not known is not a number.
 */
#ifndef JOBS_MODEL_ADVICE_REQUEST_H
#define JOBS_MODEL_ADVICE_REQUEST_H

#include <jansson.h>
#include <stdbool.h>

/* Its texts are those of the job's runs. */
struct request_plan {
    enum { SYNTAX_OTHER, SYNTAX_SLURM, SYNTAX_LSF, SYNTAX_PBS } syntax;
    bool is_merged;
    bool is_judged; /* a job in it ran for long enough */
    bool outcome_is_known;
    bool has_several_nodes;

    /* Amounts are in bytes for each of `per`. */
    struct memory_plan {
        const char *per; /* "cpu", "gpu", "node"; or null if unknown, and taken as that */
        double units;    /* of those on the node with the most */
        double asked;
        double wanted; /* with headroom */
        bool may_cut;
        /* On one node, for the wording. */
        const char *id;
        const char *host;
        double needed;
        double sufficient;
        double working_set;
        double limit;
        bool is_for_steps; /* `wanted` is higher for their sake */
    } memory;

    struct cpu_plan {
        bool has_too_many;  /* of an array: every element has */
        const char *option; /* null if there is none to name */
        double number;      /* its value now; 0 if unknown */
        double fewer;
    } cpus;

    struct time_plan {
        const char *id; /* of the longest */
        double elapsed_s;
        double limit_s;
        double slowdown; /* at most, with fewer CPUs */
        double more_s;   /* the limit to ask for, if this one was too short */
        bool may_cut;
    } time;
};

void request_plan_forbid_cuts(struct request_plan *plan);
/* Makes the plan cover another element too. */
void request_plan_merge(struct request_plan *plan, const struct request_plan *other);

/* Ends each finding in `advice` that asks for more or fewer with its request, and adds any cuts. */
void request_plan_advise(const struct request_plan *given, json_t *advice);

#endif
