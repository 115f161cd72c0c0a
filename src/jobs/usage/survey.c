#include "jobs/usage/survey.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/cli/command.h"
#include "jobs/ledger/layout.h"
#include "jobs/usage/coverage.h"
#include "jobs/usage/progress.h"
#include "jobs/usage/readers.h"

#include <sys/param.h>

/* A node on which a job ran no process knows little about it, and the others say the rest. */
static void share_text(struct job job, enum entry_text text, bool across_attempts)
{
    for (size_t i = 0; i < job.count; i++) {
        struct ledger_entry *run = job.runs[i];
        for (size_t other = 0; run->texts[text] == NULL && other < job.count; other++) {
            const struct ledger_entry *donor = job.runs[other];
            if (donor->texts[text] == NULL ||
                (!across_attempts &&
                 donor->numbers[NUMBER_ATTEMPT] != run->numbers[NUMBER_ATTEMPT]))
                continue;
            run->texts[text] = donor->texts[text];
            if (text == TEXT_ACCOUNT)
                run->texts[TEXT_ACCOUNT_SOURCE] = donor->texts[TEXT_ACCOUNT_SOURCE];
        }
    }
}

/* That of the run which it overlaps most, since clocks differ and a requeue can follow at once. */
static int64_t attempt_beside(struct job job, const int64_t *run)
{
    int64_t attempt = UNKNOWN;
    int64_t longest_ns = -1;
    for (size_t i = 0; i < job.count; i++) {
        const int64_t *other = job.runs[i]->numbers;
        int64_t overlap_ns =
            MIN(run[NUMBER_END], other[NUMBER_END]) - MAX(run[NUMBER_START], other[NUMBER_START]);
        if (other[NUMBER_ATTEMPT] != UNKNOWN && overlap_ns > longest_ns) {
            attempt = other[NUMBER_ATTEMPT];
            longest_ns = overlap_ns;
        }
    }
    return attempt;
}

static void share_attempts(struct job job)
{
    bool any_is_known = false;
    for (size_t i = 0; i < job.count; i++)
        any_is_known |= job.runs[i]->numbers[NUMBER_ATTEMPT] != UNKNOWN;
    for (size_t i = 0; any_is_known && i < job.count; i++) {
        int64_t *run = job.runs[i]->numbers;
        if (run[NUMBER_ATTEMPT] == UNKNOWN)
            run[NUMBER_ATTEMPT] = attempt_beside(job, run);
    }
}

static void share_identity(struct survey *survey, struct job job)
{
    int64_t uid = UNKNOWN;
    for (size_t i = 0; uid == UNKNOWN && i < job.count; i++)
        uid = job.runs[i]->numbers[NUMBER_UID];
    share_attempts(job);
    share_text(job, TEXT_USER, true);
    share_text(job, TEXT_CLUSTER, true);
    share_text(job, TEXT_ACCOUNT, false);
    share_text(job, TEXT_PARTITION, false);
    for (size_t i = 0; uid != UNKNOWN && i < job.count; i++) {
        job.runs[i]->numbers[NUMBER_UID] = uid;
        if (job.runs[i]->texts[TEXT_USER] == NULL) {
            char digits[24];
            snprintf(digits, sizeof digits, "%lld", (long long)uid);
            job.runs[i]->texts[TEXT_USER] = hash_intern(&survey->names, digits);
        }
    }
}

static bool lacks_nodes(struct job job, const struct ledger_entry *run)
{
    int64_t found = 0;
    for (size_t i = 0; i < job.count && found < run->numbers[NUMBER_NODES]; i++)
        found += job.runs[i]->numbers[NUMBER_ATTEMPT] == run->numbers[NUMBER_ATTEMPT];
    return found < run->numbers[NUMBER_NODES];
}

static bool is_listed(const struct name_list *list, const char *name, int64_t number)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *end = list->names[i];
        uint32_t listed = 0;
        if ((name != NULL && strcmp(list->names[i], name) == 0) ||
            (scan_number32(&end, &listed) && *end == '\0' && listed == number))
            return true;
    }
    return list->count == 0;
}

static bool is_asked_for(const struct question *question, const struct ledger_entry *run)
{
    return totals_overlap(run, question->period) &&
           is_listed(&question->users, run->texts[TEXT_USER], run->numbers[NUMBER_UID]) &&
           is_listed(&question->accounts, run->texts[TEXT_ACCOUNT], UNKNOWN);
}

static void count_part(struct survey *survey, const struct part *part)
{
    struct period *extent = &survey->extent;
    if (survey->total.last_job == 0 || part->period.since_ns < extent->since_ns)
        extent->since_ns = part->period.since_ns;
    if (part->period.until_ns > extent->until_ns)
        extent->until_ns = part->period.until_ns;
    totals_add(&survey->total, part);
    if (survey->question->wants_rows)
        breakdown_add(&survey->rows, part);
    for (size_t i = 0; survey->question->wants_overview && i < OVERVIEW_COUNT; i++)
        breakdown_add(&survey->overviews[i], part);
}

static void count_job(struct job job, void *context)
{
    struct survey *survey = context;
    const struct question *question = survey->question;
    struct totals own = {0};
    share_identity(survey, job);
    survey->job_count++;
    for (size_t i = 0; i < job.count; i++) {
        const struct ledger_entry *run = job.runs[i];
        if (!is_asked_for(question, run))
            continue;
        struct part part = {run, survey->job_count, totals_traits_of(run)};
        part.traits |= i == 0 ? BIT(TRAIT_STARTED) : 0;
        part.traits |= lacks_nodes(job, run) ? BIT(TRAIT_MISSING_NODES) : 0;
        totals_cut(&part, question->period);
        count_part(survey, &part);
        if (question->wants_overview)
            totals_add(&own, &part);
    }
    if (question->wants_overview)
        wasters_offer(&survey->wasters, job, &own);
}

struct day_list {
    int32_t *days;
    size_t count;
};

static int newest_first(const void *left, const void *right)
{
    return *(const int32_t *)right - *(const int32_t *)left;
}

/*
 * A job is filed under its end, so any later day can hold a part of the period. Earlier days say
 * which jobs had started before, and which nodes there are.
 */
static bool list_days(struct survey *survey, struct day_list *list)
{
    const struct question *question = survey->question;
    int32_t first_day = ledger_day_of(question->period.since_ns - LONGEST_REQUEUE_NS) - 1;
    size_t capacity = 0;
    size_t total = 0;
    for (size_t i = 0; i < question->ledgers.count; i++) {
        const char *ledger = question->ledgers.names[i];
        int32_t *days = NULL;
        int count = ledger_days(ledger, &days);
        if (count < 0) {
            command_message("cannot read the ledger in %s: %s", ledger, strerror(-count));
            return false;
        }
        /* An empty mount point, or a stale copy, has no node that could be found silent. */
        if (count == 0 || days[count - 1] < first_day + 2)
            warnings_add(&survey->warnings, WARNING_UNDELIVERED, "%s has no folder YYYY/MM/DD%s",
                         ledger, count > 0 ? " near this period, or after it" : "");
        list->days = alloc_room(list->days, &capacity, total + (size_t)count, sizeof *days);
        for (int day = 0; day < count; day++)
            list->days[total++] = days[day];
        free(days);
    }
    if (total > 0)
        qsort(list->days, total, sizeof *list->days, newest_first);
    for (size_t i = 0; i < total && list->days[i] >= first_day; i++) {
        if (i == 0 || list->days[i] != list->days[list->count - 1])
            list->days[list->count++] = list->days[i];
    }
    return true;
}

/* As fine as a chart can show. */
static unsigned step_for(struct period period, struct day_list list)
{
    if (list.count == 0)
        return KEY_DAY;
    int64_t first = ledger_day_of(period.since_ns);
    int64_t last = ledger_day_of(period.until_ns);
    first = first > list.days[list.count - 1] ? first : list.days[list.count - 1];
    last = last < list.days[0] ? last : list.days[0];
    if (last - first <= 120)
        return KEY_DAY;
    return last - first <= 731 ? KEY_WEEK : KEY_MONTH;
}

static void prepare_overviews(struct survey *survey, unsigned step)
{
    const struct key_list keys[OVERVIEW_COUNT] = {
        [OVERVIEW_CLUSTERS] = {1, {TEXT_CLUSTER}},
        [OVERVIEW_USERS] = {1, {TEXT_USER}},
        [OVERVIEW_ACCOUNTS] = {1, {TEXT_ACCOUNT}},
        [OVERVIEW_TIME] = {1, {step}},
        [OVERVIEW_USERS_IN_TIME] = {2, {step, TEXT_USER}},
        [OVERVIEW_ACCOUNTS_IN_TIME] = {2, {step, TEXT_ACCOUNT}},
    };
    for (size_t i = 0; i < OVERVIEW_COUNT; i++)
        breakdown_init(&survey->overviews[i], keys[i]);
}

static void take_day(struct survey *survey, struct day_entries *entries, struct joiner *joiner,
                     struct coverage *coverage)
{
    while (entries->first != NULL) {
        struct ledger_entry *entry = entries->first;
        entries->first = entry->next;
        if (entry->next != NULL && entry->next->next != NULL)
            entry_prefetch(entry->next->next);
        for (size_t text = 0; text < SHARED_TEXT_COUNT; text++)
            entry->texts[text] = hash_intern(&survey->names, entry->texts[text]);
        coverage_note(coverage, entry, entries->day);
        if (entry->is_mark)
            free(entry);
        else
            joiner_add(joiner, entry);
    }
    joiner_advance(joiner, entries->day * DAY);
    if (entries->day >= ledger_day_of(survey->question->period.since_ns))
        warnings_add_all(&survey->warnings, &entries->warnings);
    warnings_free(&entries->warnings);
}

static void read_days(struct survey *survey, struct day_list list)
{
    const struct question *question = survey->question;
    struct joiner joiner = {count_job, survey};
    struct coverage coverage = {&question->ledgers, question->period, clock_wall()};
    struct progress progress = {0};
    struct readers *readers = readers_start(&question->ledgers, list.days, list.count);
    for (size_t i = 0; i < list.count; i++) {
        progress_show(&progress, i, list.count);
        struct day_entries entries = readers_next(readers);
        take_day(survey, &entries, &joiner, &coverage);
    }
    readers_finish(readers);
    joiner_finish(&joiner);
    coverage_finish(&coverage, &survey->warnings);
    warnings_finish(&survey->warnings);
    progress_wipe(&progress);
}

bool survey_run(struct survey *survey, const struct question *question)
{
    *survey = (struct survey){question};
    struct day_list list = {0};
    bool listed = list_days(survey, &list);
    if (listed) {
        breakdown_init(&survey->rows, question->by);
        prepare_overviews(survey, step_for(question->period, list));
        read_days(survey, list);
    }
    free(list.days);
    return listed;
}

void survey_free(struct survey *survey)
{
    breakdown_free(&survey->rows);
    for (size_t i = 0; i < OVERVIEW_COUNT; i++)
        breakdown_free(&survey->overviews[i]);
    wasters_free(&survey->wasters);
    warnings_free(&survey->warnings);
    hash_free_with_items(&survey->names);
}

struct period survey_period(const struct survey *survey)
{
    struct period period = survey->question->period;
    if (period.since_ns == 0 && survey->total.last_job != 0)
        period.since_ns = survey->extent.since_ns;
    if (period.until_ns == INT64_MAX && survey->total.last_job != 0)
        period.until_ns = survey->extent.until_ns;
    return period;
}
