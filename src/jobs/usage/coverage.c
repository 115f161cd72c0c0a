#include "jobs/usage/coverage.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/index.h"
#include "jobs/ledger/import_state.h"
#include "jobs/ledger/layout.h"

#include <inttypes.h>
#include <sys/param.h>

/* A node that has been silent for so long is taken to be retired. */
#define RETIRED_AFTER_NS (30 * DAY)
/* The time that nodes are given to deliver their midnight marks. */
#define DELIVERY_NS HOUR
/* How long before a loss the jobs in it are taken to have run. */
#define LOSS_REACH_NS (7 * DAY)

/* Messages have a limit, and no name may be cut off. */
enum { NAMES_WIDTH = 400 };

enum gap_kind { GAP_NOT_RECORDED, GAP_DROPPED, GAP_NO_FILES };

struct gap {
    enum gap_kind kind;
    struct period period;
    int64_t count;
    char *reason;
    struct gap *next;
};

struct node {
    struct hashed link;
    struct node *next;
    const char *host;
    uint32_t ledger;
    int32_t earliest_day;
    int64_t last_record_ns;
    bool is_stopped;         /* then */
    int64_t midnight_ns;     /* the latest marked, or 0 */
    int64_t oldest_start_ns; /* of the jobs running then */
    struct gap *gaps;
};

/* A ledger is one cluster's. An idle node may not know the cluster's name. */
static struct node *node_of(struct coverage *coverage, const struct run *record, int32_t day)
{
    const char *host = run_text(record, FIELD_HOST);
    struct node *node = coverage->last_seen;
    if (node != NULL && node->host == host && node->ledger == record->ledger)
        return node;
    uint64_t hash = hash_number(0, (uintptr_t)host);
    node = hash_first(&coverage->index, hash);
    while (node != NULL && (node->host != host || node->ledger != record->ledger))
        node = hash_next(&node->link);
    if (node == NULL) {
        node = alloc_zeroed(1, sizeof *node);
        *node = (struct node){
            .next = coverage->nodes, host, record->ledger, day, .oldest_start_ns = UNKNOWN};
        coverage->nodes = node;
        hash_add(&coverage->index, &node->link, hash);
    }
    return coverage->last_seen = node;
}

static void add_gap(const struct coverage *coverage, struct node *node, struct gap gap,
                    const char *reason)
{
    int64_t reach_ns = gap.kind == GAP_DROPPED ? LOSS_REACH_NS : 0;
    if (gap.period.since_ns - reach_ns >= coverage->period.until_ns ||
        (gap.period.until_ns <= coverage->period.since_ns &&
         gap.period.since_ns < coverage->period.since_ns))
        return;
    for (const struct gap *known = node->gaps; known != NULL; known = known->next) {
        if (known->kind == gap.kind && known->period.since_ns == gap.period.since_ns &&
            known->period.until_ns == gap.period.until_ns)
            return;
    }
    gap.reason = reason != NULL ? alloc_string(reason) : NULL;
    gap.next = node->gaps;
    node->gaps = alloc_zeroed(1, sizeof gap);
    *node->gaps = gap;
}

static void note_mark(const struct coverage *coverage, struct node *node, const struct run *mark)
{
    struct period period = {run_number(mark, FIELD_START), run_number(mark, FIELD_END)};
    if (run_text_is(mark, FIELD_MARK, "gap")) {
        add_gap(coverage, node, (struct gap){GAP_NOT_RECORDED, period},
                run_text(mark, FIELD_MARK_REASON));
    } else if (run_text_is(mark, FIELD_MARK, "dropped")) {
        add_gap(coverage, node,
                (struct gap){GAP_DROPPED, period, run_number(mark, FIELD_MARK_COUNT)}, NULL);
    } else if (run_text_is(mark, FIELD_MARK, "midnight") && period.until_ns > node->midnight_ns) {
        node->midnight_ns = period.until_ns;
        node->oldest_start_ns = run_number(mark, FIELD_OLDEST_START);
    }
}

void coverage_note(struct coverage *coverage, const struct run *record, int32_t day)
{
    int64_t end_ns = run_number(record, FIELD_END);
    /* A record dated in the future would hide all silence of its node until then. */
    if (run_text(record, FIELD_HOST) == NULL || end_ns > coverage->now_ns + DAY)
        return;
    /* A cgroup that was left behind before recording began says nothing of the days since. */
    if (record->type != RUN_MARK && run_number(record, FIELD_COMPLETE) == 0 &&
        run_number(record, FIELD_START) == end_ns)
        return;
    struct node *node = node_of(coverage, record, day);
    if (day + 1 < node->earliest_day)
        add_gap(coverage, node,
                (struct gap){GAP_NO_FILES, {(day + 1) * DAY, node->earliest_day * DAY}}, NULL);
    node->earliest_day = day;
    if (end_ns >= node->last_record_ns) {
        node->last_record_ns = end_ns;
        node->is_stopped = record->type == RUN_MARK && run_text_is(record, FIELD_MARK, "stop");
    }
    if (record->type == RUN_MARK)
        note_mark(coverage, node, record);
}

static void append_node(struct text *text, const struct coverage *coverage, const struct node *node)
{
    text_append(text, node->host);
    if (coverage->ledgers->count > 1)
        text_append_format(text, " (%s)", coverage->ledgers->names[node->ledger]);
}

/* Only a node that marks its midnights leaves a file for each day. */
static bool needs_warning(const struct node *node, const struct gap *gap)
{
    if (gap->kind != GAP_NO_FILES)
        return true;
    for (const struct gap *marked = node->gaps; marked != NULL; marked = marked->next) {
        if (marked->kind == GAP_NOT_RECORDED && marked->period.since_ns <= gap->period.since_ns &&
            marked->period.until_ns >= gap->period.until_ns)
            return false;
    }
    return node->midnight_ns > 0;
}

static void warn_of_gap(const struct coverage *coverage, const struct node *node,
                        const struct gap *gap, struct warnings *warnings)
{
    static const struct {
        enum warning_kind kind;
        const char *words;
    } gaps[] = {[GAP_NOT_RECORDED] = {WARNING_GAP, "recorded nothing"},
                [GAP_DROPPED] = {WARNING_DROPPED, "lost records to a full spool"},
                [GAP_NO_FILES] = {WARNING_UNDELIVERED, "delivered nothing for the time"}};
    struct text text = {0};
    append_node(&text, coverage, node);
    text_append_format(&text, " %s from ", gaps[gap->kind].words);
    dates_append(&text, gap->period.since_ns);
    text_append(&text, " until ");
    dates_append(&text, gap->period.until_ns);
    if (gap->reason != NULL)
        text_append_format(&text, ": %s", gap->reason);
    if (gap->count > 0)
        text_append_format(&text, ": %" PRId64 " in all", gap->count);
    warnings_add(warnings, gaps[gap->kind].kind, "%s", text_string(&text));
    text_free(&text);
}

/* Those of one kind and UTC day share a warning, with the latest of their times. */
struct notice {
    enum warning_kind kind;
    int64_t time_ns;
    const struct node *node;
};

static int compare_groups(const struct notice *one, const struct notice *other)
{
    if (one->kind != other->kind)
        return INDEX_ORDER(one->kind, other->kind);
    return INDEX_ORDER(ledger_day_of(one->time_ns), ledger_day_of(other->time_ns));
}

static int compare_notices(const void *left, const void *right)
{
    const struct notice *one = left;
    const struct notice *other = right;
    int order = compare_groups(one, other);
    if (order == 0)
        order = INDEX_ORDER(one->node->ledger, other->node->ledger);
    return order != 0 ? order : strverscmp(one->node->host, other->node->host);
}

static void warn_of_group(const struct coverage *coverage, const struct notice *notices,
                          size_t count, struct warnings *warnings)
{
    static const char *const words[] = {
        [WARNING_UNDELIVERED] = "delivered nothing after",
        [WARNING_STOPPED] = "stopped recording, with nothing after",
        [WARNING_RUNNING] = "still ran jobs of this period, which count once they end, at",
        [WARNING_UNCONFIRMED] =
            "may still run jobs of this period, having marked no midnight since"};
    struct text text = {0};
    int64_t latest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        text_append(&text, i > 0 ? ", " : "");
        append_node(&text, coverage, notices[i].node);
        latest_ns = notices[i].time_ns > latest_ns ? notices[i].time_ns : latest_ns;
    }
    text_append_format(&text, " %s ", words[notices->kind]);
    dates_append(&text, latest_ns);
    warnings_add(warnings, notices->kind, "%s", text_string(&text));
    text_free(&text);
}

static void warn_of_notices(const struct coverage *coverage, struct notice *notices, size_t count,
                            struct warnings *warnings)
{
    qsort(notices, count, sizeof *notices, compare_notices);
    for (size_t first = 0, next = 0; first < count; first = next) {
        struct text names = {0};
        for (; next < count && names.length < NAMES_WIDTH &&
               compare_groups(&notices[first], &notices[next]) == 0;
             next++)
            append_node(&names, coverage, notices[next].node);
        text_free(&names);
        warn_of_group(coverage, notices + first, next - first, warnings);
    }
}

/* An idle node writes nothing but its mark at midnight UTC, which also counts running jobs. */
static int64_t midnight_from(int64_t time_ns)
{
    return ledger_day_of(time_ns + DAY - 1) * DAY;
}

/* A node is named as silent if its last record is in this period. */
static struct period silence_that_matters(const struct coverage *coverage)
{
    struct period period = coverage->period;
    if (period.until_ns <= coverage->now_ns && midnight_from(period.until_ns) <= coverage->now_ns)
        period.until_ns = midnight_from(period.until_ns);
    else
        period.until_ns = ledger_day_of(coverage->now_ns - DELIVERY_NS) * DAY;
    if (period.since_ns == 0) {
        for (const struct node *node = coverage->nodes; node != NULL; node = node->next)
            period.since_ns =
                node->last_record_ns > period.since_ns ? node->last_record_ns : period.since_ns;
        period.since_ns = period.since_ns < period.until_ns ? period.since_ns : period.until_ns;
    }
    period.since_ns -= RETIRED_AFTER_NS;
    return period;
}

static void free_gaps(struct node *node)
{
    while (node->gaps != NULL) {
        struct gap *gap = node->gaps;
        node->gaps = gap->next;
        free(gap->reason);
        free(gap);
    }
}

static void warn_if_too_soon(const struct coverage *coverage, struct warnings *warnings)
{
    int64_t until_ns = coverage->period.until_ns;
    if (until_ns == INT64_MAX || midnight_from(until_ns) <= coverage->now_ns)
        return;
    struct text date = {0};
    dates_append(&date, midnight_from(until_ns));
    warnings_add(warnings, WARNING_RUNNING,
                 "this period is not final before %s, when the nodes tell of its unfinished jobs",
                 text_string(&date));
    text_free(&date);
}

static void warn_of_unimported(const char *root, struct period missing, struct warnings *warnings)
{
    struct text text = {0};
    text_append_format(&text, "%s lacks the scheduler's records from ", root);
    dates_append(&text, missing.since_ns);
    text_append(&text, " until ");
    dates_append(&text, missing.until_ns);
    warnings_add(warnings, WARNING_UNIMPORTED, "%s: run \"pcp jobs import\"", text_string(&text));
    text_free(&text);
}

/*
 * Only for a ledger that imports at all, from its first import on. A job of the period can end on
 * any later day. The timer is given a day to catch up, except within the period.
 */
static void warn_of_imports(const struct coverage *coverage, const char *root,
                            struct warnings *warnings)
{
    int32_t first = import_first_day(root);
    int64_t until_ns =
        MAX(MIN(coverage->period.until_ns, coverage->now_ns - DELIVERY_NS), coverage->now_ns - DAY);
    struct period missing = {0};
    for (int32_t day = MAX(first, ledger_day_of(coverage->period.since_ns));
         first >= 0 && day * DAY < until_ns; day++) {
        struct period lacking = {MAX(import_state_read(root, day).asked_ns, day * DAY),
                                 MIN((day + 1) * DAY, until_ns)};
        if (lacking.since_ns >= lacking.until_ns)
            continue;
        if (missing.until_ns != 0 && missing.until_ns != lacking.since_ns)
            warn_of_unimported(root, missing, warnings);
        missing = (struct period){missing.until_ns == lacking.since_ns ? missing.since_ns
                                                                       : lacking.since_ns,
                                  lacking.until_ns};
    }
    if (missing.until_ns != 0)
        warn_of_unimported(root, missing, warnings);
}

void coverage_finish(struct coverage *coverage, struct warnings *warnings)
{
    warn_if_too_soon(coverage, warnings);
    for (size_t i = 0; i < coverage->ledgers->count; i++)
        warn_of_imports(coverage, coverage->ledgers->names[i], warnings);
    struct period silence = silence_that_matters(coverage);
    struct notice *notices = alloc_zeroed(coverage->index.count, sizeof *notices);
    size_t count = 0;
    for (struct node *node = coverage->nodes; node != NULL; node = node->next) {
        if (node->last_record_ns < silence.until_ns) {
            if (node->last_record_ns >= silence.since_ns)
                notices[count++] =
                    (struct notice){node->is_stopped ? WARNING_STOPPED : WARNING_UNDELIVERED,
                                    node->last_record_ns, node};
        } else if (node->oldest_start_ns != UNKNOWN &&
                   node->oldest_start_ns < coverage->period.until_ns &&
                   coverage->period.until_ns <= coverage->now_ns) {
            notices[count++] = (struct notice){WARNING_RUNNING, node->midnight_ns, node};
        } else if (node->midnight_ns > 0 && node->midnight_ns < coverage->period.until_ns &&
                   coverage->period.until_ns <= silence.until_ns) {
            notices[count++] = (struct notice){WARNING_UNCONFIRMED, node->midnight_ns, node};
        }
        for (const struct gap *gap = node->gaps; gap != NULL; gap = gap->next) {
            if (needs_warning(node, gap))
                warn_of_gap(coverage, node, gap, warnings);
        }
        free_gaps(node);
    }
    warn_of_notices(coverage, notices, count, warnings);
    free(notices);
    hash_free_with_items(&coverage->index);
}
