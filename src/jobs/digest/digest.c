/* pcp jobs digest: its options, who gets a message, and the sending. */
#include "common/alloc.h"
#include "jobs/cli/site.h"
#include "jobs/digest/letter.h"
#include "jobs/message.h"
#include "jobs/model/advice/advice.h"
#include "jobs/model/json.h"
#include "jobs/report/describe.h"
#include "jobs/scheduler/subprocess.h"

#include <errno.h>

#define SENDMAIL_TIMEOUT_NS (2 * MINUTE)

enum { DEFAULT_LIMIT = 3 };

static const struct waste_thresholds default_thresholds = {{true, true, true}, {500, 5000, 25}};

struct settings {
    struct options options;
    bool sends;
    const char *sendmail;
    const char *from;
    const char *domain;
    const char *state;
};

static const char *set_send(void *settings, const char *value)
{
    (void)value;
    ((struct settings *)settings)->sends = true;
    return NULL;
}

static const char *set_sendmail(void *settings, const char *value)
{
    return command_set_text(&((struct settings *)settings)->sendmail, value);
}

static const char *set_state(void *settings, const char *value)
{
    return command_set_text(&((struct settings *)settings)->state, value);
}

static const char *set_from(void *settings, const char *value)
{
    ((struct settings *)settings)->from = value;
    return letter_is_address(value) ? NULL : "is not a plain address, such as help@example.org";
}

static const char *set_domain(void *settings, const char *value)
{
    ((struct settings *)settings)->domain = value;
    return letter_is_address(value) && strchr(value, '@') == NULL
               ? NULL
               : "is not a domain, such as example.org";
}

static const struct command_option options[] = {
    OPTION_USER,
    OPTION_ACCOUNT,
    OPTION_PARTITION,
    OPTIONS_PERIOD,
    OPTION_TIMEZONE,
    OPTIONS_WASTE,
    OPTION_LIMIT("describe N jobs in each message (default: 3)"),
    {"send", '\0', NULL, set_send, "send the messages, in place of printing them"},
    {"from", '\0', "ADDRESS", set_from, "where they come from, and replies go"},
    {"domain", '\0', "DOMAIN", set_domain, "send to USER@DOMAIN, in place of USER"},
    {"sendmail", '\0', "PROGRAM", set_sendmail, "in place of /usr/sbin/sendmail"},
    {"state", '\0', "DIR", set_state, "keep " SENT_FILE " there, in place of the ledger's folder"},
    OPTION_LEDGER,
    OPTION_CONFIG,
    {0},
};

struct digest {
    const struct settings *settings;
    const struct record_config *config;
    bool uses_sites_ledger;
    struct period period;
    struct sent_jobs sent;
    size_t message_count;
};

/* Which jobs */

/*
 * The tally has not seen steps, archives or an array's other elements, any of which can change the
 * advice. So a job that is described gets the advice of its report. False if that has none.
 */
static bool confirm(const struct digest *digest, struct tallied_job *job)
{
    struct name_list ledger = {digest->settings->options.ledgers.names + job->ledger, 1};
    struct job_query query = {job->id,
                              {job->extent.since_ns, job->extent.until_ns + 1},
                              .ledgers = digest->uses_sites_ledger ? (struct name_list){0} : ledger,
                              &(struct hosts){0},
                              digest->config};
    struct found_job found = {array_new()};
    if (find_job(&query, &found))
        job->facts = describe_found_job(&query, &found);
    found_job_free(&found);
    /* A user can make a job claim the id of another user's array. */
    bool is_theirs = member_text(job->facts, "user") == NULL
                         ? member_text(job->facts, "whole") == NULL
                         : member_is(job->facts, "user", job->user);
    bool has_waste = false;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        if (!advice_is_on_waste(job->facts, waste))
            job->hours[waste] = 0;
        has_waste |= job->hours[waste] > 0;
    }
    return has_waste && is_theirs && member_is(job->facts, "state", "ended");
}

static bool reaches_threshold(const struct letter *letter,
                              const struct waste_thresholds *thresholds)
{
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++) {
        double hours = letter_hours(letter, waste);
        if (thresholds->is_set[waste] && hours > 0 && hours >= thresholds->hours[waste])
            return true;
    }
    return false;
}

/* Fills in the letter's jobs, from `chosen`. False if the user is to get none. */
static bool choose_jobs(const struct digest *digest, struct tallied_job **chosen,
                        struct letter *letter)
{
    const struct options *given = &digest->settings->options;
    letter->jobs = chosen;
    for (size_t i = 0;
         i < letter->count && i < given->limit && reaches_threshold(letter, &given->min_wasted);) {
        if (confirm(digest, chosen[i]))
            i++;
        else
            memmove(&chosen[i], &chosen[i + 1],
                    (--letter->count - i) * sizeof(struct tallied_job *));
    }
    return reaches_threshold(letter, &given->min_wasted);
}

/* Sending */

/* Returns as subprocess_run does. */
static int run_sendmail(const struct settings *settings, const char *to, const struct text *message)
{
    char *words[] = {(char *)settings->sendmail, "-oi", (char *)to};
    const char *const none[] = {NULL};
    struct text errors = {0};
    int status =
        subprocess_run(&(struct subprocess){&(struct name_list){words, COUNT_OF(words)}, none, none,
                                            SENDMAIL_TIMEOUT_NS, .input = message},
                       &errors);
    text_truncate(&errors, strcspn(text_string(&errors), "\n"));
    if (status < 0)
        message_print("cannot send to %s with %s: %s", to, settings->sendmail, strerror(-status));
    else if (status > 0)
        message_print("cannot send to %s: %s exited with status %d%s%s", to, settings->sendmail,
                      status, errors.length > 0 ? ": " : "", text_string(&errors));
    text_free(&errors);
    return status;
}

/* The jobs are noted first, so that a crash can cost a message but never repeat one. */
static bool send_letter(struct digest *digest, const struct letter *letter,
                        const struct text *message)
{
    struct text lines = {0};
    for (size_t i = 0; i < letter->count; i++)
        sent_jobs_format(&lines, letter->jobs[i]->extent.until_ns, letter->jobs[i]->user,
                         letter->jobs[i]->id);
    int status = sent_jobs_append(&digest->sent, &lines);
    text_free(&lines);
    int mail_status = status == 0 ? run_sendmail(digest->settings, letter->to, message) : 0;
    /* A sendmail that had to be killed may have queued the message. */
    if (mail_status != 0 && mail_status != -ETIMEDOUT)
        status = sent_jobs_undo(&digest->sent);
    if (status < 0)
        message_print("cannot write %s/" SENT_FILE ": %s", digest->settings->state,
                      strerror(-status));
    return status == 0 && mail_status == 0;
}

static bool deliver(struct digest *digest, struct letter *letter)
{
    const struct settings *settings = digest->settings;
    const char *user = letter->jobs[0]->user;
    bool adds_domain = settings->domain != NULL && strchr(user, '@') == NULL;
    char *to =
        alloc_format("%s%s%s", user, adds_domain ? "@" : "", adds_domain ? settings->domain : "");
    letter->to = to;
    struct text message = {0};
    bool succeeded = letter_is_address(to);
    if (succeeded)
        letter_write(letter, &message);
    else
        message_print("no message for \"%s\", which is not a plain address", to);
    if (succeeded && settings->sends)
        succeeded = send_letter(digest, letter, &message);
    else if (succeeded)
        printf("%s%s", digest->message_count > 0 ? "\n" : "", message.data);
    digest->message_count += succeeded;
    text_free(&message);
    free(to);
    return succeeded;
}

/* A failure for one user does not keep the others from their messages. */
static bool write_to_each_user(struct digest *digest, const struct tally *tally)
{
    bool succeeded = true;
    struct tallied_job **chosen = alloc_zeroed(tally->count + 1, sizeof(struct tallied_job *));
    for (size_t next = 0; next < tally->count;) {
        struct letter letter = {.from = digest->settings->from, digest->period};
        const char *user = tally->jobs[next]->user;
        for (; next < tally->count && tally->jobs[next]->user == user; next++)
            chosen[letter.count++] = tally->jobs[next];
        if (choose_jobs(digest, chosen, &letter))
            succeeded &= deliver(digest, &letter);
    }
    free(chosen);
    return succeeded;
}

static bool open_state(struct digest *digest)
{
    const struct settings *settings = digest->settings;
    int status =
        sent_jobs_open(&digest->sent, settings->state, settings->sends, digest->period.since_ns);
    if (status == -EWOULDBLOCK)
        message_print("another digest is being sent");
    else if (status < 0)
        message_print("cannot open %s/" SENT_FILE ": %s%s", settings->state, strerror(-status),
                      settings->sends ? ""
                                      : "; jobs that users have been told of may be repeated here");
    return status == 0 || !settings->sends;
}

static bool run_digest(struct digest *digest)
{
    struct tally tally = {&digest->settings->options, digest->period, &digest->sent};
    bool succeeded = open_state(digest) && tally_run(&tally) && write_to_each_user(digest, &tally);
    size_t count = digest->message_count;
    if (digest->settings->sends && (succeeded || count > 0))
        printf("Sent %zu message%s.\n", count, count == 1 ? "" : "s");
    else if (succeeded && count == 0)
        message_print("no user is above a threshold");
    tally_free(&tally);
    sent_jobs_close(&digest->sent);
    return succeeded;
}

static int answer(struct settings *settings)
{
    struct options *given = &settings->options;
    struct config config = {0};
    struct digest digest = {settings, &config.record, given->ledgers.count == 0};
    if (!options_read_recent_period(given, &digest.period))
        return EXIT_USAGE;
    if (waste_first_threshold(&given->min_wasted) == WASTE_COUNT)
        given->min_wasted = default_thresholds;
    bool succeeded = site_load(given->config, &config);
    if (digest.uses_sites_ledger)
        options_set_ledger(given, site_ledger(&config.record));
    if (settings->state == NULL)
        settings->state = given->ledgers.names[0];
    succeeded = succeeded && run_digest(&digest);
    config_free(&config);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {{.limit = DEFAULT_LIMIT}, .sendmail = "/usr/sbin/sendmail"};
    int status = EXIT_SUCCESS;
    if (command_parse(&digest_command, argc, argv, &settings, &status))
        status = answer(&settings);
    options_free(&settings.options);
    return status;
}

const struct command digest_command = {
    "digest", "Write to each user who wasted much, with what to change", options, run};
