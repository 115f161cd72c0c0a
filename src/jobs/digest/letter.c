#include "jobs/digest/letter.h"

#include "common/alloc.h"
#include "jobs/cli/dates.h"
#include "jobs/model/json.h"
#include "jobs/output/display.h"
#include "jobs/report/lines.h"

#include <sys/param.h>

enum { MAX_LINES = 8 };

bool letter_is_address(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-@";
    return text[0] != '\0' && text[0] != '-' && text[0] != '@' &&
           text[strspn(text, allowed)] == '\0' && strchr(text, '@') == strrchr(text, '@');
}

double letter_hours(const struct letter *letter, enum waste waste)
{
    double hours = 0;
    for (size_t i = 0; i < letter->count; i++)
        hours += letter->jobs[i]->hours[waste];
    return hours;
}

/* Nothing of a job's is in a header. Auto-Submitted keeps automatic replies away. */
static void write_headers(const struct letter *letter, struct text *message)
{
    if (letter->from != NULL)
        text_append_format(message, "From: %s\n", letter->from);
    text_append_format(message,
                       "To: %s\n"
                       "Subject: Some of your jobs asked for more than they used\n"
                       "Auto-Submitted: auto-generated\n"
                       "MIME-Version: 1.0\n"
                       "Content-Type: text/plain; charset=UTF-8\n"
                       "Content-Transfer-Encoding: 8bit\n\n",
                       letter->to);
}

static void append_amounts(struct text *line, const double hours[WASTE_COUNT])
{
    size_t left = 0;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
        left += hours[waste] > 0;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        if (!(hours[waste] > 0))
            continue;
        if (hours[waste] < 10)
            text_append_format(line, "%.2g", hours[waste]);
        else
            lines_append_quantity(line, UNIT_COUNT, round(hours[waste]));
        left--;
        text_append_format(line, " %s%s", wastes[waste].unit_words,
                           left > 1   ? ", "
                           : left > 0 ? " and "
                                      : "");
    }
}

static void write_opening(const struct letter *letter, struct text *message)
{
    double hours[WASTE_COUNT];
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
        hours[waste] = letter_hours(letter, waste);
    struct text line = {0};
    text_append(message, "Hello,\n\n");
    lines_append_count(&line, "", (int64_t)letter->count, "job");
    text_append(&line, " of yours, which ended since ");
    dates_append(&line, letter->period.since_ns / MINUTE * MINUTE);
    text_append(&line, ", left ");
    append_amounts(&line, hours);
    text_append(&line,
                " unused. A job that asks for less usually starts sooner, and leaves room for "
                "others. Here is what may help.");
    lines_wrap(message, "", &line, MAX_LINES);
}

/* Where two pieces of advice name one option, the later has taken the earlier into account. */
static void write_sbatch_lines(const json_t *advice, struct text *message)
{
    json_t *options = object_new();
    for (size_t i = 0; i < json_array_size(advice); i++) {
        const char *request = member_text(json_array_get(advice, i), "request");
        char *words = alloc_string(request != NULL ? request : "");
        char *rest = words;
        for (char *word = NULL; (word = strsep(&rest, " ")) != NULL;) {
            char *name = strsep(&word, "=");
            object_set_text(options, name, word);
        }
        free(words);
    }
    if (json_object_size(options) > 0)
        text_append(message, "  The lines to change:\n");
    for (void *at = json_object_iter(options); at != NULL;
         at = json_object_iter_next(options, at)) {
        text_append(message, "      #SBATCH ");
        display_text(message, json_object_iter_key(at));
        text_append(message, "=");
        display_text(message, json_string_value(json_object_iter_value(at)));
        text_append(message, "\n");
    }
    json_decref(options);
}

static void write_job(const struct tallied_job *job, struct text *message)
{
    struct text line = {0};
    text_append(message, "\n");
    text_append(&line, member_is(job->facts, "whole", "array") ? "Array " : "Job ");
    lines_append_field(&line, job->facts, "id", 32);
    if (member_text(job->facts, "name") != NULL) {
        text_append(&line, ": ");
        lines_append_field(&line, job->facts, "name", REPORT_COLUMNS);
    }
    lines_add(message, &line);
    append_amounts(&line, job->hours);
    lines_wrap(message, "  Unused: ", &line, MAX_LINES);
    const json_t *advice = json_object_get(job->facts, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        display_text(&line, member_text(json_array_get(advice, i), "text"));
        lines_wrap(message, "  - ", &line, MAX_LINES);
    }
    /* Each component of a heterogeneous job has lines of its own. */
    if (member_is(job->facts, "scheduler", "slurm") && !member_is(job->facts, "whole", "het"))
        write_sbatch_lines(advice, message);
}

void letter_write(const struct letter *letter, struct text *message)
{
    write_headers(letter, message);
    write_opening(letter, message);
    size_t others = 0;
    for (size_t i = 0; i < letter->count; i++) {
        if (letter->jobs[i]->facts != NULL)
            write_job(letter->jobs[i], message);
        else
            others++;
    }
    struct text line = {0};
    text_append(message, "\n");
    if (others > 0)
        text_append_format(&line, "%zu more wasted less. ", others);
    text_append(&line,
                "The advice is for a run on the same input; you know best what the next will "
                "need. For all the figures, run:");
    lines_wrap(message, "", &line, MAX_LINES);
    text_append(message, "\n    pcp jobs report ");
    display_text(message, letter->jobs[0]->id);
    text_append(message, "\n    pcp jobs list --sort wasted\n\n"
                         "We will not write about these jobs again. Thank you!\n");
}
