#include "jobs/report/attempts.h"

#include "common/index.h"
#include "jobs/output/writer.h"
#include "jobs/report/fields.h"

int attempts_compare(const json_t *left, const json_t *right)
{
    return INDEX_ORDER(member_integer(left, "attempt"), member_integer(right, "attempt"));
}

int attempts_compare_starts(const json_t *left, const json_t *right)
{
    return INDEX_ORDER(facts_start_ns(left), facts_start_ns(right));
}

static int compare_hosts(const json_t *left, const json_t *right)
{
    int order = attempts_compare(left, right);
    if (order == 0)
        order = member_compare(left, right, "host");
    return order != 0 ? order : attempts_compare_starts(left, right);
}

/* Runs from `first` on that follow one another with no gap. Returns the place after them. */
static size_t end_of_wave(const json_t *hosts, size_t first)
{
    int64_t until_ns = facts_until_ns(json_array_get(hosts, first));
    size_t next = first + 1;
    for (; next < json_array_size(hosts); next++) {
        const json_t *run = json_array_get(hosts, next);
        if (facts_start_ns(run) >= until_ns)
            break;
        if (facts_until_ns(run) > until_ns)
            until_ns = facts_until_ns(run);
    }
    return next;
}

/* A node whose turn came late is no new attempt: the job still lacks nodes, and this is new. */
static bool continues(const json_t *hosts, size_t first, int64_t attempt)
{
    const json_t *run = json_array_get(hosts, first);
    int64_t found = 0;
    for (size_t i = 0; i < first; i++) {
        const json_t *earlier = json_array_get(hosts, i);
        if (member_integer(earlier, "attempt") != attempt)
            continue;
        if (member_compare(earlier, run, "host") == 0)
            return false;
        found++;
    }
    return found > 0 && found < member_integer(run, "nodes");
}

static void number_hosts(json_t *hosts)
{
    int64_t attempt = 0;
    for (size_t first = 0, end = 0; first < json_array_size(hosts); first = end) {
        end = end_of_wave(hosts, first);
        int64_t given = -1;
        for (size_t i = first; i < end && given <= 0; i++)
            given = member_integer(json_array_get(hosts, i), "attempt");
        if (given > 0)
            attempt = given;
        else if (!continues(hosts, first, attempt) && attempt < INT64_MAX)
            attempt++;
        for (size_t i = first; i < end; i++) {
            json_t *run = json_array_get(hosts, i);
            if (member_integer(run, "attempt") > 0)
                attempt = member_integer(run, "attempt");
            object_set_integer(run, "attempt", attempt);
        }
    }
}

/* That of the last host to have started by then. */
static int64_t attempt_at(const json_t *hosts, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = json_array_size(hosts); high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (facts_start_ns(json_array_get(hosts, middle)) <= time_ns)
            low = middle;
        else
            high = middle;
    }
    return member_integer(json_array_get(hosts, low), "attempt");
}

void attempts_number(json_t *hosts, json_t *steps)
{
    array_sort(hosts, attempts_compare_starts);
    number_hosts(hosts);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        if (member_integer(step, "attempt") <= 0)
            object_set_integer(step, "attempt", attempt_at(hosts, facts_start_ns(step)));
    }
    array_sort(hosts, compare_hosts);
}
