#include "jobs/report/summary.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/report/facts.h"
#include "jobs/report/fields.h"
#include "jobs/report/gauges.h"
#include "jobs/report/lines.h"
#include "jobs/report/tables.h"
#include "jobs/report/verdicts.h"

static bool lacks_nodes(const json_t *facts)
{
    return member_integer(facts, "nodes_reported") < member_integer(facts, "nodes");
}

static void write_title(const json_t *facts, struct text *screen)
{
    struct text line = {0};
    text_append(&line, "Job ");
    lines_append_field(&line, facts, "job", 32);
    if (member_text(facts, "array") != NULL &&
        !member_is(facts, "array", member_text(facts, "job"))) {
        text_append(&line, " (");
        lines_append_field(&line, facts, "array", 24);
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
    static const char *const fields[] = {"account", "partition", "cluster"};
    struct text line = {0};
    if (member_text(facts, "user") != NULL)
        lines_append_field(&line, facts, "user", 32);
    else if (member_integer(facts, "uid") >= 0)
        text_append_format(&line, "uid %lld", (long long)member_integer(facts, "uid"));
    else
        text_append(&line, "no data on the user");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (member_text(facts, fields[i]) != NULL) {
            text_append_format(&line, ", %s ", fields[i]);
            lines_append_field(&line, facts, fields[i], 24);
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
    if (lacks_nodes(facts))
        text_append_format(&line, "%lld of %lld nodes", found, given);
    else if (found > 1)
        text_append_format(&line, "%lld nodes", found);
    if (running > 0 && running < found)
        text_append_format(&line, ", still running on %lld (*)", running);
    text_append(&line, line.length > 0 ? ": " : "");

    json_t *last = facts_last_hosts(json_object_get(facts, "hosts"));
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
    append_time(&line, facts_start_ns(facts), "from ", false);
    append_time(&line, facts_until_ns(facts), facts_is_running(facts) ? ", as of " : " to ", true);
    lines_wrap(screen, "When    ", &line, 1);

    if (facts_is_running(facts))
        text_append(&line, "running for ");
    else
        text_append(&line, lacks_nodes(facts) ? "ended on those nodes after " : "ended after ");
    lines_append_duration(&line, facts, "elapsed_s");
    if (member_integer(facts, "attempts") > 1)
        text_append_format(&line, " in %lld attempts",
                           (long long)member_integer(facts, "attempts"));
    else if (member_integer(facts, "attempt") > 1)
        text_append_format(&line, " in attempt %lld", (long long)member_integer(facts, "attempt"));
    if (member_integer(facts, "exit_signal") > 0)
        text_append_format(&line, ", by signal %lld",
                           (long long)member_integer(facts, "exit_signal"));
    else if (member_integer(facts, "exit_code") >= 0)
        text_append_format(&line, ", with exit code %lld",
                           (long long)member_integer(facts, "exit_code"));
    lines_wrap(screen, "State   ", &line, 1);
}

static const char *explain_refusal(const json_t *facts)
{
    if (member_is(facts, "no_verdict", "short"))
        return "No verdict on efficiency: the job is too short to judge.";
    if (lacks_nodes(facts))
        return facts_is_running(facts)
                   ? "No verdict while nodes are missing: --hosts asks those that it runs on."
                   : "No verdict: the other nodes may still run, or have yet to deliver.";
    return member_integer(facts, "attempts") > 1
               ? "No verdict, since figures are incomplete (?). Try one --attempt."
               : "No verdict, since figures are incomplete (?).";
}

/* Silence must not pass for approval. */
static void explain_silence(const json_t *facts, struct text *line)
{
    const json_t *unjudged = json_object_get(facts, "unjudged");
    if (member_text(facts, "no_verdict") != NULL) {
        text_append(line, explain_refusal(facts));
    } else if (json_array_size(unjudged) > 0) {
        for (size_t i = 0; i < json_array_size(unjudged); i++) {
            text_append(line, i == 0 ? "No verdict on " : " or ");
            text_append(line, json_string_value(json_array_get(unjudged, i)));
        }
        text_append(line, ", for want of data.");
    } else if (json_array_size(json_object_get(facts, "advice")) == 0) {
        if (facts_is_running(facts))
            text_append(line, "None so far.");
        else if (verdict_has_failed(facts))
            text_append(line, "None, but a job that fails may not show all that it needs.");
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
        lines_wrap(screen, i == 0 ? "Advice  - " : "        - ", &line, 5);
    }
    explain_silence(facts, &line);
    if (line.length > 0)
        lines_wrap(screen, json_array_size(advice) == 0 ? "Advice  " : "        ", &line, 1);
}

void summary_write(const json_t *facts, size_t lines, struct text *screen)
{
    write_title(facts, screen);
    write_owner(facts, screen);
    write_place(facts, screen);
    write_times(facts, screen);
    text_append(screen, "\n");
    gauges_write(facts, screen);

    struct text advice = {0};
    write_advice(facts, &advice);
    size_t used = lines_count(screen) + lines_count(&advice);
    tables_write(facts, lines > used ? lines - used : 0, screen);
    text_append(screen, advice.data);
    text_free(&advice);
}
