#include "jobs/report/text.h"

#include "common/alloc.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"
#include "jobs/model/outcome.h"
#include "jobs/output/display.h"
#include "jobs/report/gauges.h"
#include "jobs/report/lines.h"
#include "jobs/report/tables.h"

#include <sys/param.h>

static bool has_ended(const json_t *facts)
{
    return member_is(facts, "state", "ended");
}

static bool has_started(const json_t *facts)
{
    return json_object_get(facts, "start") != NULL;
}

/* Who, where and when, and the advice */

static bool lacks_nodes(const json_t *facts)
{
    return member_integer(facts, "nodes_reported") < member_integer(facts, "nodes");
}

static void write_title(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    text_append(&line, member_is(facts, "whole", "array") ? "Array "
                       : member_is(facts, "whole", "het") ? "Heterogeneous job "
                                                          : "Job ");
    lines_append_field(&line, facts, "job", 32);
    if (member_text(facts, "id") != NULL && !member_is(facts, "id", member_text(facts, "job"))) {
        text_append(&line, " (");
        lines_append_field(&line, facts, "id", 24);
        text_append(&line, ")");
    }
    if (member_text(facts, "name") != NULL) {
        text_append(&line, ": ");
        lines_append_field(&line, facts, "name", REPORT_COLUMNS);
    }
    lines_add(screen, &line);
}

static void write_owner(const json_t *facts, struct text *screen)
{
    static const char *const labels[] = {"account", "partition", "qos", "cluster"};
    struct text line = {0};
    if (member_text(facts, "user") != NULL)
        lines_append_field(&line, facts, "user", 32);
    else if (member_integer(facts, "uid") >= 0)
        text_append_format(&line, "uid %lld", (long long)member_integer(facts, "uid"));
    else
        text_append(&line, "no data on the user");
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (member_text(facts, labels[i]) != NULL) {
            text_append_format(&line, ", %s ", strcmp(labels[i], "qos") == 0 ? "QOS" : labels[i]);
            lines_append_field(&line, facts, labels[i], 24);
            if (i == 0 && member_is(facts, "account_source", "environment"))
                text_append(&line, " (unverified)");
        }
    }
    lines_wrap(screen, "Who     ", &line, 2);
}

static void write_place(const json_t *facts, struct text *screen)
{
    long long given = member_integer(facts, "nodes");
    long long found = member_integer(facts, "nodes_reported");
    long long running = member_integer(facts, "nodes_running");
    struct text line = {0};
    if (found == 0) {
        lines_append_field(&line, facts, "node_list", 140);
        lines_wrap(screen, "Where   ", &line, 2);
        return;
    }
    if (lacks_nodes(facts))
        text_append_format(&line, "%lld of %lld nodes", found, given);
    else if (found > 1)
        text_append_format(&line, "%lld nodes", found);
    if (running > 0 && running < found)
        text_append_format(&line, ", still running on %lld (*)", running);
    text_append(&line, line.length > 0 ? ": " : "");

    json_t *last = array_new();
    const json_t *hosts = json_object_get(facts, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        json_t *host = json_array_get(hosts, i);
        const char *name = member_text(host, "host");
        const json_t *next = json_array_get(hosts, i + 1);
        if (member_integer(host, "attempt") == member_integer(facts, "attempt") &&
            !member_is(next, "host", name))
            json_array_append(last, host);
    }
    size_t count = json_array_size(last);
    for (size_t i = 0; i < count; i++) {
        if (count > 4 && i == 1) {
            text_append(&line, ", ...");
            i = count - 1;
        }
        text_append(&line, i > 0 ? ", " : "");
        lines_append_field(&line, json_array_get(last, i), "host", 64);
    }
    json_decref(last);
    lines_wrap(screen, "Where   ", &line, 2);
}

static void append_time(struct text *line, int64_t time_ns, const char *prefix, bool with_zone)
{
    time_t seconds = time_ns / SECOND;
    struct tm parts;
    char shown[64];
    if (time_ns < 0 || localtime_r(&seconds, &parts) == NULL)
        return;
    strftime(shown, sizeof shown, "%Y-%m-%d %H:%M:%S", &parts);
    text_append_format(line, "%s%s", prefix, shown);
    if (with_zone) {
        text_append(line, " ");
        display_text(line, parts.tm_zone);
    }
}

static void write_times(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    if (has_started(facts))
        append_time(&line, ledger_record_time(facts, "start"), "from ", false);
    else
        append_time(&line, ledger_record_time(facts, "submit"), "submitted ", false);
    const char *link = has_started(facts) ? " to " : ", ended ";
    link = !has_ended(facts) ? ", as of " : link;
    append_time(&line, ledger_record_until(facts), line.length > 0 ? link : link + 2, true);
    lines_wrap(screen, "When    ", &line, 1);
}

static void append_seconds(struct text *line, const char *before, double seconds, const char *after)
{
    text_append(line, before);
    lines_append_quantity(line, UNIT_SECONDS, seconds);
    text_append(line, after);
}

static void append_elapsed(struct text *line, const json_t *facts)
{
    const char *link = member_is(facts, "state", "running") ? " for " : " after ";
    if (has_ended(facts) && lacks_nodes(facts) && member_text(facts, "outcome") == NULL)
        link = " on those nodes after ";
    if (member_is(facts, "state", "pending"))
        link = " again after ";
    append_seconds(line, link, member_number(facts, "elapsed_s"), "");
    if (member_integer(facts, "attempts") > 1)
        text_append_format(line, " in %lld attempts", (long long)member_integer(facts, "attempts"));
    else if (member_integer(facts, "attempt") > 1)
        text_append_format(line, " in attempt %lld", (long long)member_integer(facts, "attempt"));
    if (isnan(member_number(facts, "time_efficiency")))
        return;
    text_append_format(line, " (%s%.0f%% of ",
                       member_integer(facts, "attempts") > 1 ? "the last took " : "",
                       100 * member_number(facts, "time_efficiency"));
    append_seconds(line, "its limit of ", member_number(facts, "time_limit_s"), ")");
}

static void append_exit(struct text *line, const json_t *facts)
{
    long long code = member_integer(facts, "exit_code");
    long long signal = member_integer(facts, "exit_signal");
    if (signal > 0)
        text_append_format(line, ", by signal %lld", signal);
    else if (code > 0)
        text_append_format(line, ", with exit code %lld", code);
    if (has_ended(facts) && member_text(facts, "outcome") == NULL)
        text_append(line, "; how is not known");
    if (any_has_outcome(json_object_get(facts, "steps")) || code > 0 || signal > 0)
        return;
    code = member_integer(facts, "derived_exit_code");
    signal = member_integer(facts, "derived_exit_signal");
    if (signal == SLURM_OOM_MARKER)
        text_append(line, "; a step ran out of memory");
    else if (code > 0 || signal > 0)
        text_append_format(
            line, signal > 0 ? "; a step ended by signal %lld" : "; a step exited with code %lld",
            signal > 0 ? signal : code);
}

static void write_state(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    text_append(&line, outcome_of_object(facts)->words);
    if (has_started(facts)) {
        append_elapsed(&line, facts);
        append_exit(&line, facts);
    } else if (has_ended(facts)) {
        text_append(&line, " before it started");
    }
    if (member_number(facts, "suspended_s") > 0)
        append_seconds(&line, "; suspended for ", member_number(facts, "suspended_s"), "");
    if (member_number(facts, "wait_s") >= 0)
        append_seconds(&line, "; ", member_number(facts, "wait_s"), " in the queue");
    lines_wrap(screen, "State   ", &line, 3);
}

/* Slurm's database has only the total. */
static void append_memory_request(struct text *line, const json_t *facts)
{
    static const char *const forms[][3] = {{"cpu", "cpus_requested", " per CPU"},
                                           {"node", "nodes", " per node"},
                                           {"gpu", "gpus_requested", " per GPU"}};
    double bytes = member_number(facts, "memory_requested_bytes");
    const char *form = " of memory";
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (member_is(facts, "memory_requested_per", forms[i][0]) &&
            member_number(facts, forms[i][1]) > 0) {
            bytes /= member_number(facts, forms[i][1]);
            form = forms[i][2];
        }
    }
    if (!(bytes > 0))
        return;
    text_append(line, ", ");
    lines_append_quantity(line, UNIT_BYTES, bytes);
    text_append(line, form);
}

static void write_request(const json_t *facts, struct text *screen)
{
    int64_t requested = member_integer(facts, "cpus_requested");
    int64_t billed = member_integer(facts, "cpus_billed");
    if (requested < 0)
        return;
    struct text line = {0};
    lines_append_count(&line, "", requested, "CPU");
    append_memory_request(&line, facts);
    if (member_integer(facts, "gpus_requested") > 0)
        lines_append_count(&line, ", ", member_integer(facts, "gpus_requested"), "GPU");
    if (member_integer(facts, "shards_requested") > 0)
        lines_append_count(&line, ", ", member_integer(facts, "shards_requested"), "GPU shard");
    if (billed >= 0 && (billed != requested || billed != member_integer(facts, "cpus_allocated")))
        lines_append_count(&line, "; billed for ", billed, "CPU");
    lines_wrap(screen, "Asked   ", &line, 2);
}

/* It is never cut or broken, so that it can be copied. */
static void write_archive(const json_t *facts, struct text *screen)
{
    const json_t *hosts = json_object_get(facts, "hosts");
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *archive = member_text(json_array_get(hosts, i), "archive");
        first = first != NULL ? first : archive;
        count += archive != NULL;
    }
    if (first == NULL)
        return;
    text_append(screen, "Archive ");
    display_text(screen, first);
    if (count > 1)
        text_append_format(screen, " and %zu more", count - 1);
    text_append(screen, "\n");
}

static const char *explain_no_verdict(const json_t *facts)
{
    if (member_is(facts, "no_verdict", "short"))
        return "No verdict on efficiency: the job is too short to judge.";
    if (member_is(facts, "no_verdict", "not_started"))
        return "No figures, since it has not run.";
    if (member_is(facts, "no_verdict", "unmeasured"))
        return has_ended(facts) ? "No figures: no node has delivered a record of it."
                                : "No figures yet: no node has answered for it.";
    if (lacks_nodes(facts) && member_is(facts, "outcome_source", "scheduler"))
        return "No verdict: the other nodes have delivered no record.";
    if (lacks_nodes(facts))
        return object_is_running(facts)
                   ? "No verdict while nodes are missing: --hosts asks those that it runs on."
                   : "No verdict: the other nodes may still run, or have yet to deliver.";
    return member_integer(facts, "attempts") > 1
               ? "No verdict, since figures are incomplete (?). Try one --attempt."
               : "No verdict, since figures are incomplete (?).";
}

/* Says why there is no advice, lest that be taken for approval. */
static void explain_lack_of_advice(const json_t *facts, struct text *line)
{
    const json_t *unjudged = json_object_get(facts, "unjudged");
    if (member_text(facts, "no_verdict") != NULL) {
        text_append(line, explain_no_verdict(facts));
    } else if (json_array_size(unjudged) > 0) {
        for (size_t i = 0; i < json_array_size(unjudged); i++) {
            text_append(line, i == 0 ? "No verdict on " : " or ");
            text_append(line, json_string_value(json_array_get(unjudged, i)));
        }
        text_append(line, ", for want of data.");
    } else if (json_array_size(json_object_get(facts, "advice")) == 0) {
        if (object_is_running(facts))
            text_append(line, "None so far.");
        else if (member_text(facts, "whole") != NULL)
            text_append(line, "None that holds for all of them.");
        else if (member_is_true(facts, "cut_short"))
            text_append(line, "None, but a run that is cut short may not show all that it needs.");
        else
            text_append(line, "None: the figures show nothing to change.");
    }
}

static void write_advice(const json_t *facts, struct text *screen)
{
    const json_t *advice = json_object_get(facts, "advice");
    struct text line = {0};
    text_append(screen, "\n");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        display_text(&line, member_text(json_array_get(advice, i), "text"));
        lines_wrap(screen, i == 0 ? "Advice  - " : "        - ", &line, 8);
    }
    explain_lack_of_advice(facts, &line);
    if (line.length > 0)
        lines_wrap(screen, json_array_size(advice) == 0 ? "Advice  " : "        ", &line, 1);
}

/* An array, or a heterogeneous job */

static void write_outcomes(const json_t *facts, struct text *screen)
{
    const char *noun = member_is(facts, "whole", "array") ? "element" : "component";
    const json_t *counts = json_object_get(facts, "outcomes");
    struct text line = {0};
    lines_append_count(&line, "", member_integer(facts, "jobs"), noun);
    const char *separator = ": ";
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        if (member_integer(counts, outcomes[i].name) <= 0)
            continue;
        text_append(&line, separator);
        lines_append_quantity(&line, UNIT_COUNT, member_number(counts, outcomes[i].name));
        text_append_format(&line, " %s%s", outcomes[i].words,
                           i == OUTCOME_COUNT - 1 ? ", how is not known" : "");
        separator = ", ";
    }
    if (member_integer(facts, "jobs_missing") > 0)
        lines_append_count(&line, "; no record of ", member_integer(facts, "jobs_missing"),
                           "other");
    if (member_integer(facts, "jobs_incomplete") > 0) {
        lines_append_count(&line, "\nthe figures of ", member_integer(facts, "jobs_incomplete"),
                           noun);
        text_append(&line, " are missing or incomplete (?)");
    }
    lines_wrap(screen, "State   ", &line, 4);
}

static void write_spread(const json_t *facts, struct text *screen)
{
    static const struct {
        const char *name;
        const char *title;
        enum unit unit;
    } rows[] = {{"elapsed_s", "Elapsed", UNIT_SECONDS},
                {"wait_s", "In the queue", UNIT_SECONDS},
                {"cpu_efficiency", "CPU use", UNIT_SHARE},
                {"memory_needed_peak_bytes", "Memory needed", UNIT_BYTES},
                {"gpu_utilization", "GPU use", UNIT_SHARE}};
    static const char *const points[] = {"min", "median", "max"};
    const json_t *spreads = json_object_get(facts, "spread");
    if (json_object_size(spreads) > 0)
        text_append_format(screen, "\n%-14s%14s%14s%14s\n", "", "LEAST", "MEDIAN", "MOST");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const json_t *spread = json_object_get(spreads, rows[i].name);
        if (spread == NULL)
            continue;
        text_append_format(screen, "%-14s", rows[i].title);
        for (size_t point = 0; point < COUNT_OF(points); point++) {
            struct text value = {0};
            if (rows[i].unit == UNIT_SHARE)
                text_append_format(&value, "%.0f%%", 100 * member_number(spread, points[point]));
            else
                lines_append_quantity(&value, rows[i].unit, member_number(spread, points[point]));
            text_append_format(screen, "%14s", value.data);
            text_free(&value);
        }
        text_append(screen, "\n");
    }
}

static void write_whole(const json_t *facts, struct text *screen)
{
    write_outcomes(facts, screen);
    if (!isnan(member_number(facts, "cpu_ns"))) {
        text_append(screen, "\n");
        gauges_write_cpu(facts, screen);
        gauges_write_programs(facts, screen);
    }
    if (member_is(facts, "whole", "array"))
        write_spread(facts, screen);
}

/* The report */

static void write_job(const json_t *facts, struct text *screen)
{
    write_state(facts, screen);
    write_request(facts, screen);
    write_archive(facts, screen);
    if (json_array_size(json_object_get(facts, "hosts")) > 0) {
        text_append(screen, "\n");
        gauges_write(facts, screen);
    }
}

void report_text_write(const json_t *facts, size_t lines, struct text *screen)
{
    bool is_whole = member_text(facts, "whole") != NULL;
    write_title(facts, screen);
    write_owner(facts, screen);
    if (!is_whole && has_started(facts))
        write_place(facts, screen);
    write_times(facts, screen);
    (is_whole ? write_whole : write_job)(facts, screen);

    struct text advice = {0};
    write_advice(facts, &advice);
    size_t used = lines_count(screen) + lines_count(&advice);
    (is_whole ? tables_write_members : tables_write)(facts, lines > used ? lines - used : 0,
                                                     screen);
    text_append(screen, advice.data);
    text_free(&advice);
}
