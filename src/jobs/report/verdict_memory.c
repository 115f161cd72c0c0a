/* Advice on memory. Limits, and so requests, are for one node. */
#include "common/alloc.h"
#include "jobs/output/display.h"
#include "jobs/output/writer.h"
#include "jobs/report/fields.h"
#include "jobs/report/verdicts.h"

#include <math.h>
#include <sys/param.h>

#define MIB (1024.0 * 1024)
#define GIB (1024 * MIB)
#define NEEDED "memory_needed_peak_bytes"
#define LIMIT "memory_limit_bytes"

static const double tight_share = 0.9;
static const double spare_share = 0.7;
static const double headroom = 1.2;
static const double growth_after_oom = 1.5;
static const double least_saving_bytes = GIB;

/* Up to 100M below 4G, and from there to a whole G. */
static double round_request(double bytes)
{
    double in_hundreds = fmax(ceil(bytes / (100 * MIB)), 1) * 100 * MIB;
    return in_hundreds < 4 * GIB ? in_hundreds : ceil(bytes / GIB) * GIB;
}

static char *spell_request(const json_t *facts, double bytes)
{
    bool in_gib = fmod(bytes, GIB) == 0;
    double amount = bytes / (in_gib ? GIB : MIB);
    const char *unit = in_gib ? "G" : "M";
    if (member_is(facts, "scheduler", "slurm"))
        return alloc_format("--mem=%.0f%s", amount, unit);
    if (member_is(facts, "scheduler", "lsf"))
        return alloc_format("-R \"rusage[mem=%.0f%sB/host]\"", amount, unit);
    if (member_is(facts, "scheduler", "pbs"))
        return alloc_format("mem=%.0f%s", amount, in_gib ? "gb" : "mb");
    return alloc_format("%.0f%s", amount, unit);
}

static void recommend(json_t *facts, const char *kind, const char *finding, const char *counsel,
                      double bytes)
{
    if (bytes >= (double)INT64_MAX)
        return;
    char *request = spell_request(facts, bytes);
    bool several =
        member_integer(facts, "nodes") > 1 || member_integer(facts, "nodes_reported") > 1;
    json_t *entry = verdict_add(facts, kind, "%s %s%s: %s", finding, counsel,
                                several ? " on each node" : "", request);
    object_set_integer(entry, "request_bytes", (int64_t)bytes);
    object_set_text(entry, "request", request);
    free(request);
}

static void append_place(struct text *text, const json_t *facts, const char *host)
{
    if (json_array_size(json_object_get(facts, "hosts")) > 1 && host != NULL)
        text_append_format(text, " on %s", host);
}

/* Of the hosts with a kill, the one with the highest limit. */
static const json_t *killed_host(const json_t *facts)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (member_number(host, "oom_kills") > 0 &&
            (found == NULL || member_integer(host, LIMIT) > member_integer(found, LIMIT)))
            found = host;
    }
    return found;
}

static double request_for(const json_t *facts)
{
    const json_t *neediest = array_highest(json_object_get(facts, "hosts"), NEEDED);
    return round_request(headroom * member_number(neediest, NEEDED));
}

void verdict_on_oom(json_t *facts)
{
    const json_t *host = killed_host(facts);
    if (host == NULL)
        return;
    double kills = member_number(facts, "oom_kills");
    double limit = member_number(host, LIMIT);
    struct text finding = {0};
    text_append_format(&finding, "%.0f %s killed for want of memory", kills,
                       kills > 1 ? "processes were" : "process was");
    struct text shown_limit = {0};
    display_bytes(&shown_limit, member_integer(host, LIMIT));
    append_place(&shown_limit, facts, member_text(host, "host"));

    if (isnan(limit)) {
        verdict_add(facts, "oom",
                    "%s. No limit of the job's own was seen: perhaps a step's was reached, or "
                    "the node ran out.",
                    finding.data);
    } else if (member_number(host, "memory_peak_bytes") < tight_share * limit) {
        verdict_add(facts, "oom",
                    "%s, though the job stayed under its limit of %s: a step's own "
                    "limit was reached, or the node ran out.",
                    finding.data, shown_limit.data);
    } else {
        text_append_format(&finding, ", at the limit of %s.", shown_limit.data);
        recommend(facts, "oom", finding.data, "Ask for at least this",
                  fmax(round_request(growth_after_oom * limit), request_for(facts)));
    }
    text_free(&finding);
    text_free(&shown_limit);
}

/*
 * What is needed is sampled, but the kernel's peak is exact. This is the highest charge that would
 * not fit the request even if all that its node read and wrote had been in the cache, or -1.
 */
static int64_t unexplained_charge(const json_t *facts, double request)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    int64_t highest = -1;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        /* Only the disks' figure has what was read through a mapping. */
        double traffic = member_number(host, "fs_read_bytes") +
                         member_number(host, "fs_write_bytes") +
                         fmax(member_number(host, "io_read_bytes"), 0);
        if (member_number(host, "memory_peak_bytes") - traffic > request + least_saving_bytes)
            highest = MAX(highest, member_integer(host, "memory_peak_bytes"));
    }
    return highest;
}

static void recommend_for_need(json_t *facts, const char *kind, const char *counsel, int64_t doubt)
{
    struct text finding = {0};
    text_append(&finding, "The job needed ");
    display_bytes(&finding, member_integer(facts, NEEDED));
    text_append(&finding, " of its ");
    display_bytes(&finding, member_integer(facts, LIMIT));
    text_append(&finding, " of memory");
    append_place(&finding, facts, member_text(facts, "memory_host"));
    text_append(&finding, ".");
    if (doubt >= 0) {
        text_append(&finding, " Its I/O does not explain a charge of ");
        display_bytes(&finding, doubt);
        text_append(&finding, ", so a brief peak may have gone unseen.");
    }
    recommend(facts, kind, finding.data, counsel, request_for(facts));
    text_free(&finding);
}

static double share_needed(const json_t *facts)
{
    return member_number(facts, NEEDED) / member_number(facts, LIMIT);
}

void verdict_on_tight_memory(json_t *facts)
{
    if (killed_host(facts) == NULL && share_needed(facts) >= tight_share)
        recommend_for_need(facts, "memory_low", "Ask for more", -1);
}

void verdict_on_spare_memory(json_t *facts)
{
    /* A job that is still running, or that failed, may not have come to its peak. */
    if (facts_is_running(facts) || verdict_has_failed(facts) ||
        !verdict_can_use(facts, "memory_efficiency") || !verdict_can_use(facts, "oom_kills") ||
        killed_host(facts) != NULL)
        return;
    double least_limit = member_number(array_lowest(json_object_get(facts, "hosts"), LIMIT), LIMIT);
    int64_t doubt = unexplained_charge(facts, request_for(facts));
    if (share_needed(facts) < spare_share && least_limit - request_for(facts) >= least_saving_bytes)
        recommend_for_need(facts, "memory_high",
                           doubt >= 0 ? "If not, ask for less" : "Ask for less", doubt);
}
