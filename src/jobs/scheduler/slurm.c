/*
 * Slurm, through sacct and squeue. Their columns are the same from 22.05 on, unlike their JSON and
 * libslurm. scontrol is not used, since a job's name can pass for any of the fields that it prints.
 */
#include "common/alloc.h"
#include "common/hostlist.h"
#include "common/privacy.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/model/json.h"
#include "jobs/model/member_id.h"
#include "jobs/scheduler/client.h"
#include "jobs/scheduler/subprocess.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/random.h>

enum column {
    RAW_ID,
    TYPED_ID,
    STATE,
    EXIT,
    DERIVED_EXIT,
    SUBMIT,
    START,
    END,
    ELAPSED,
    TIME_LIMIT,
    NODE_LIST,
    ALLOCATED,
    UID,
    USER,
    CLUSTER,
    ACCOUNT,
    PARTITION,
    QOS,
    NAME,
    REQUESTED,
    ADMIN_COMMENT,
    COLUMN_COUNT
};

enum tool { SACCT, SQUEUE };

/* squeue is not asked for the last two. */
static const char *const column_names[COLUMN_COUNT][2] = {
    [RAW_ID] = {"JobIDRaw", "JobID"},
    [TYPED_ID] = {"JobID", "JobArrayID"},
    [STATE] = {"State", "State"},
    [EXIT] = {"ExitCode", "exit_code"},
    [DERIVED_EXIT] = {"DerivedExitCode", "DerivedEC"},
    [SUBMIT] = {"Submit", "SubmitTime"},
    [START] = {"Start", "StartTime"},
    [END] = {"End", "EndTime"},
    [ELAPSED] = {"ElapsedRaw", "TimeUsed"},
    [TIME_LIMIT] = {"Timelimit", "TimeLimit"},
    [NODE_LIST] = {"NodeList", "NodeList"},
    [ALLOCATED] = {"AllocTRES", "tres-alloc"},
    [UID] = {"UID", "UserID"},
    [USER] = {"User", "UserName"},
    [CLUSTER] = {"Cluster", "Cluster"},
    [ACCOUNT] = {"Account", "Account"},
    [PARTITION] = {"Partition", "Partition"},
    [QOS] = {"QOS", "QOS"},
    [NAME] = {"JobName", "Name"},
    [REQUESTED] = {"ReqTRES"},
    [ADMIN_COMMENT] = {"AdminComment"},
};

/* The states in which a row has ended. A federation's revoked siblings never ran. */
static const struct {
    const char *name;
    const char *outcome;
} end_states[] = {
    {"COMPLETED", "completed"}, {"FAILED", "failed"},       {"TIMEOUT", "timeout"},
    {"DEADLINE", "timeout"},    {"CANCELLED", "cancelled"}, {"OUT_OF_MEMORY", "out_of_memory"},
    {"NODE_FAIL", "node_fail"}, {"BOOT_FAIL", "node_fail"}, {"PREEMPTED", "preempted"},
    {"REQUEUED", "requeued"},   {"RESIZING", NULL},
};

/* Values */

static void set_text(struct run *run, enum field field, const char *text)
{
    run_set_text(run, field, text[0] != '\0' && strcmp(text, "(null)") != 0 ? text : NULL);
}

/* Negative for "Unknown", "None" and "N/A". */
static int64_t parse_time(const char *text)
{
    char zoned[32];
    return ledger_parse_time(zoned, (size_t)snprintf(zoned, sizeof zoned, "%.20sZ", text));
}

/* [DAYS-][[HOURS:]MINUTES:]SECONDS. UNKNOWN for "UNLIMITED" and the like. */
static int64_t parse_seconds(const char *text)
{
    uint32_t number = 0;
    int64_t days = 0;
    int64_t seconds = 0;
    for (int part = 0; part < 4 && scan_number32(&text, &number); part++) {
        if (scan_literal(&text, "-")) {
            days = number;
            continue;
        }
        seconds = 60 * seconds + number;
        if (!scan_literal(&text, ":"))
            return *text == '\0' ? days * (DAY / SECOND) + seconds : UNKNOWN;
    }
    return UNKNOWN;
}

/* "CODE:SIGNAL", or from squeue before 23.02 a wait status. */
static void set_exit(struct run *run, enum field code_field, enum field signal_field,
                     const char *text)
{
    uint32_t code = 0;
    uint32_t signal = 0;
    if (!scan_number32(&text, &code))
        return;
    if (!scan_literal(&text, ":") || !scan_number32(&text, &signal)) {
        if (code > UINT16_MAX)
            return;
        signal = code & 0x7f;
        code >>= 8;
    }
    run_set_number(run, code_field, code);
    run_set_number(run, signal_field, signal);
}

/* Of "cpu=2,mem=400M,gres/gpu:a100=1". Typed GPUs are added up if their total is not tracked. */
static int64_t find_tres(const char *list, const char *name)
{
    static const char units[] = "KMGTP";
    int64_t typed = UNKNOWN;
    for (const char *at = list; *at != '\0'; at += strcspn(at, ","), scan_literal(&at, ",")) {
        if (!scan_literal(&at, name) || (*at != '=' && *at != ':') || strchr(at, '=') == NULL)
            continue;
        char *end = NULL;
        double number = strtod(strchr(at, '=') + 1, &end);
        const char *unit = *end != '\0' ? strchr(units, *end) : NULL;
        number = unit != NULL ? ldexp(number, 10 * (int)(unit - units + 1)) : number;
        if (!(number >= 0 && number < (strcmp(name, "mem") == 0 ? 0x1p62 : 0x1p31)))
            continue;
        if (*at == '=')
            return (int64_t)number;
        typed = MAX(typed, 0) + (int64_t)number;
    }
    return typed;
}

static void set_resources(struct run *run, const char *const *row)
{
    static const struct {
        const char *name;
        enum column column;
        enum field field;
    } resources[] = {
        {"node", ALLOCATED, FIELD_NODES},
        {"cpu", ALLOCATED, FIELD_CPUS_ALLOCATED},
        {"gres/gpu", ALLOCATED, FIELD_GPUS_ALLOCATED},
        {"gres/shard", ALLOCATED, FIELD_SHARDS_ALLOCATED},
        {"billing", ALLOCATED, FIELD_TRES_BILLING},
        {"cpu", REQUESTED, FIELD_CPUS_REQUESTED},
        {"mem", REQUESTED, FIELD_MEMORY_REQUESTED},
        {"gres/gpu", REQUESTED, FIELD_GPUS_REQUESTED},
        {"gres/shard", REQUESTED, FIELD_SHARDS_REQUESTED},
    };
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        if (resources[i].column == REQUESTED || run_has_started(run))
            run_set_number(run, resources[i].field,
                           find_tres(row[resources[i].column], resources[i].name));
    }
    /* Slurm 26.05 gives the time before a job shrank the resources that it had afterwards. */
    size_t listed = 0;
    if (run_number(run, FIELD_RESIZED) > 0 && hostlist_count(row[NODE_LIST], &listed))
        run_set_number(run, FIELD_NODES, MAX(run_number(run, FIELD_NODES), (int64_t)listed));
}

/* Rows */

/* Returns whether it has ended. A state can go on: "CANCELLED by 1000". */
static bool set_outcome(struct run *run, const char *const *row)
{
    for (size_t i = 0; i < COUNT_OF(end_states) && parse_time(row[END]) >= 0; i++) {
        const char *state = row[STATE];
        if (!scan_literal(&state, end_states[i].name))
            continue;
        run_borrow_text(run, FIELD_OUTCOME, end_states[i].outcome);
        run_set_number(run, FIELD_RESIZED, end_states[i].outcome == NULL ? 1 : UNKNOWN);
        set_exit(run, FIELD_EXIT_CODE, FIELD_EXIT_SIGNAL, row[EXIT]);
        set_exit(run, FIELD_DERIVED_EXIT_CODE, FIELD_DERIVED_EXIT_SIGNAL, row[DERIVED_EXIT]);
        return true;
    }
    return false;
}

/* Slurm bills its elapsed time, so whatever that leaves out counts as suspension. */
static void set_times(struct run *run, const char *const *row, bool has_ended)
{
    const int64_t max_clock_difference_s = 10;
    int64_t until_ns = has_ended ? parse_time(row[END]) : clock_wall() / SECOND * SECOND;
    int64_t start_ns = parse_time(row[START]);
    int64_t elapsed_s = MIN(MAX(parse_seconds(row[ELAPSED]), 0), INT32_MAX);
    bool has_nodes = row[NODE_LIST][0] != '\0' && strcmp(row[NODE_LIST], "None assigned") != 0;
    bool has_started =
        start_ns >= 0 && strcmp(row[STATE], "PENDING") != 0 && (has_nodes || elapsed_s > 0);
    bool is_suspended = strcmp(row[STATE], "SUSPENDED") == 0;
    start_ns = has_started ? MIN(start_ns, until_ns) : until_ns;
    int64_t suspended_s = (until_ns - start_ns) / SECOND - elapsed_s;
    if (!has_ended && !is_suspended && has_started && suspended_s <= max_clock_difference_s) {
        until_ns = start_ns + elapsed_s * SECOND;
        suspended_s = 0;
    }
    run_set_number(run, FIELD_START, start_ns);
    run_set_number(run, has_ended ? FIELD_END : FIELD_TIME, until_ns);
    run_set_number(run, FIELD_SUSPENDED, suspended_s > 0 ? suspended_s : UNKNOWN);
    if (has_started)
        run_set_text(run, FIELD_NODE_LIST, has_nodes ? row[NODE_LIST] : "(unknown)");
    if (!has_ended)
        run_borrow_text(run, FIELD_STATE,
                        !has_started   ? "pending"
                        : is_suspended ? "suspended"
                                       : "running");
}

static void set_job_fields(struct run *run, const char *const *row)
{
    size_t stem = member_id_stem(row[TYPED_ID]);
    if (stem > 0)
        run_set_text(run, row[TYPED_ID][stem] == '+' ? FIELD_HET : FIELD_ARRAY, row[TYPED_ID]);
    const char *uid_text = row[UID];
    uint32_t uid = 0;
    if (scan_number32(&uid_text, &uid))
        run_set_number(run, FIELD_UID, uid);
    run_borrow_text(run, FIELD_SCHEDULER, slurm_client.name);
    run_borrow_text(run, FIELD_ACCOUNT_SOURCE, "scheduler");
    set_text(run, FIELD_USER, row[USER]);
    set_text(run, FIELD_ACCOUNT, row[ACCOUNT]);
    set_text(run, FIELD_PARTITION, row[PARTITION]);
    set_text(run, FIELD_QOS, row[QOS]);
    run_set_number(run, FIELD_TIME_LIMIT, parse_seconds(row[TIME_LIMIT]));
}

struct parser {
    const struct scheduler_query *query;
    size_t column_count;
    char delimiter[16];
    int64_t submit_ns; /* of the last job, whose steps follow it */
    bool is_malformed;
};

static void take_row(struct parser *parser, const char *const *row)
{
    size_t digits = strspn(row[RAW_ID], "0123456789");
    bool is_step = row[RAW_ID][digits] == '.';
    if (!is_step)
        parser->submit_ns = parse_time(row[SUBMIT]);
    parser->is_malformed |= digits == 0 || parser->submit_ns < 0;
    if (parser->is_malformed || row[ADMIN_COMMENT][0] != '\0')
        return;
    struct run *run = run_new(is_step ? RUN_SCHEDULER_STEP : RUN_SCHEDULER_JOB, digits + 1);
    *(char *)mempcpy(run + 1, row[RAW_ID], digits) = '\0';
    run_borrow_text(run, FIELD_JOB, (const char *)(run + 1));
    if (is_step)
        run_set_text(run, FIELD_STEP, row[RAW_ID] + digits + 1);
    else
        set_job_fields(run, row);
    set_text(run, FIELD_CLUSTER,
             parser->query->cluster != NULL ? parser->query->cluster : row[CLUSTER]);
    set_text(run, FIELD_NAME, row[NAME]);
    run_set_number(run, FIELD_SUBMIT, parser->submit_ns);
    set_times(run, row, set_outcome(run, row));
    set_resources(run, row);
    run_ensure_record_id(run);
    parser->query->visit(run, parser->query->context);
}

/* A column ends with the delimiter, and a row then with a newline, which names can hold too. */
static size_t take_rows(char *output, size_t length, void *context)
{
    struct parser *parser = context;
    size_t delimiter_length = strlen(parser->delimiter);
    for (char *start = output;;) {
        char *ends[COLUMN_COUNT];
        char *at = start;
        for (size_t i = 0; i < parser->column_count; i++) {
            ends[i] =
                memmem(at, length - (size_t)(at - output), parser->delimiter, delimiter_length);
            if (ends[i] == NULL || ends[i] + delimiter_length == output + length)
                return (size_t)(start - output);
            at = ends[i] + delimiter_length;
        }
        const char *row[COLUMN_COUNT];
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            row[i] = "";
        for (size_t i = 0; i < parser->column_count; i++) {
            row[i] = i == 0 ? start : ends[i - 1] + delimiter_length;
            *ends[i] = '\0';
        }
        parser->is_malformed |= *at != '\n';
        take_row(parser, row);
        start = at + 1;
    }
}

/* Commands */

__attribute__((format(printf, 2, 3))) static void add_argument(struct name_list *arguments,
                                                               const char *format, ...)
{
    char *argument = NULL;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&argument, format, values);
    va_end(values);
    name_list_add(arguments, alloc_checked(length >= 0 ? argument : NULL), SIZE_MAX);
    free(argument);
}

static void add_list(struct name_list *arguments, const char *option, const struct name_list *list)
{
    struct text joined = {0};
    for (size_t i = 0; i < list->count; i++)
        text_append_format(&joined, "%s%s", i > 0 ? "," : option, list->names[i]);
    add_argument(arguments, "%s", text_string(&joined));
    text_free(&joined);
}

/* Slurm counts whole seconds, and includes both ends. */
static void add_period(struct name_list *arguments, const struct scheduler_query *query)
{
    char time[32];
    format_utc_time(time, MAX(query->period.since_ns, SECOND));
    add_argument(arguments, "--starttime=%.19s", time);
    format_utc_time(time, query->period.until_ns - 1);
    add_argument(arguments, "--endtime=%.19s", time);
    struct text states = {0};
    for (size_t i = 0; i < COUNT_OF(end_states) && query->only_ended; i++)
        text_append_format(&states, "%s%s", i > 0 ? "," : "--state=", end_states[i].name);
    if (query->only_ended)
        add_argument(arguments, "%s", states.data);
    text_free(&states);
}

static void add_sacct_arguments(struct name_list *arguments, const struct parser *parser)
{
    const struct scheduler_query *query = parser->query;
    add_argument(arguments, "--parsable");
    if (!query->only_uncommented)
        add_argument(arguments, "--duplicates");
    add_argument(arguments, "--noconvert");
    add_argument(arguments, "--delimiter=%s", parser->delimiter);
    if (!query->with_steps)
        add_argument(arguments, "--allocations");
    if (query->users.count > 0)
        add_list(arguments, "--user=", &query->users);
    else
        add_argument(arguments, "--allusers");
    if (query->ids.count == 0)
        add_period(arguments, query);
}

static enum scheduler_status judge(const char *command, int status, const char *messages,
                                   const struct parser *parser, struct text *error)
{
    /* sacct exits with errno, which can be 0. Other errors may only be about slurm.conf. */
    bool has_failed =
        status != 0 || parser->is_malformed || strstr(messages, "error: slurmdbd") != NULL ||
        strstr(messages, "DBD_") != NULL || strstr(messages, "to the database") != NULL;
    if (!has_failed || strstr(messages, "Invalid job id specified") != NULL)
        return SCHEDULER_ANSWERED;
    size_t length = strlen(messages);
    while (length > 0 && messages[length - 1] == '\n')
        length--;
    const char *last_line = memrchr(messages, '\n', length);
    last_line = last_line != NULL ? last_line + 1 : messages;
    if (status == -ETIMEDOUT)
        text_append_format(error, "%s gave no answer in %g s", command,
                           (double)parser->query->timeout_ns / SECOND);
    else if (status < 0 && status != -EPROTO)
        text_append_format(error, "cannot run %s: %s", command, strerror(-status));
    else if (length > 0 && strncmp(last_line, command, strlen(command)) == 0)
        text_append_bytes(error, last_line, (size_t)(messages + length - last_line));
    else if (length > 0)
        text_append_format(error, "%s failed: %.*s", command, (int)(messages + length - last_line),
                           last_line);
    else if (status > 0)
        text_append_format(error, "%s failed with status %d", command, status);
    else
        text_append_format(error, "%s's output is cut short, or is not what was asked for",
                           command);
    if (status == -ENOENT || strstr(messages, "accounting storage is disabled") != NULL ||
        strstr(messages, "not running a supported accounting_storage") != NULL ||
        strstr(messages, "Could not establish a configuration source") != NULL)
        return SCHEDULER_ABSENT;
    bool is_too_much = strstr(messages, "Too wide of a date range") != NULL ||
                       strstr(messages, "Query result exceeds size limit") != NULL;
    return is_too_much ? SCHEDULER_TOO_MUCH : SCHEDULER_FAILED;
}

/* These would change the output, or ask another cluster. */
static const char *const dropped_variables[] = {"SACCT_",
                                                "SQUEUE_",
                                                "SLURM_CLUSTERS=",
                                                "SLURM_TIME_FORMAT=",
                                                "SLURM_BITSTR_LEN=",
                                                "SLURM_JSON=",
                                                "SLURM_YAML=",
                                                "TZ=",
                                                "LC_ALL=",
                                                NULL};
static const char *const added_variables[] = {"TZ=UTC0", "LC_ALL=C", "SLURM_BITSTR_LEN=0", NULL};

static enum scheduler_status ask(enum tool tool, const struct scheduler_query *query,
                                 struct text *error)
{
    size_t sacct_columns = query->only_uncommented ? COLUMN_COUNT : ADMIN_COMMENT;
    struct parser parser = {query, tool == SACCT ? sacct_columns : REQUESTED, .submit_ns = UNKNOWN};
    /* Users choose their jobs' names, so the delimiter is one that they cannot know. */
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof secret, 0) != sizeof secret)
        abort();
    snprintf(parser.delimiter, sizeof parser.delimiter, "|%012" PRIx64 "~", secret >> 16);

    struct name_list arguments = {0};
    struct text format = {0};
    add_argument(&arguments, "%s", tool == SACCT ? "sacct" : "squeue");
    add_argument(&arguments, "--noheader");
    add_argument(&arguments, "--local");
    for (size_t i = 0; i < parser.column_count; i++)
        text_append_format(&format, "%s%s%s%s", i > 0 ? "," : "", column_names[i][tool],
                           tool == SQUEUE ? ":" : "", tool == SQUEUE ? parser.delimiter : "");
    add_argument(&arguments, "--%s=%s", tool == SACCT ? "format" : "Format", format.data);
    if (query->ids.count > 0)
        add_list(&arguments, "--jobs=", &query->ids);
    if (tool == SACCT)
        add_sacct_arguments(&arguments, &parser);
    else
        add_argument(&arguments, "--states=all");

    struct text messages = {0};
    int status = subprocess_run(&(struct subprocess){&arguments, dropped_variables, added_variables,
                                                     query->timeout_ns, take_rows, &parser},
                                &messages);
    enum scheduler_status result =
        judge(arguments.names[0], status, text_string(&messages), &parser, error);
    text_free(&messages);
    text_free(&format);
    name_list_free(&arguments);
    return result;
}

static enum scheduler_status ask_database(const struct scheduler_query *query, struct text *error)
{
    return ask(SACCT, query, error);
}

static enum scheduler_status ask_controller(const struct scheduler_query *query, struct text *error)
{
    return ask(SQUEUE, query, error);
}

/* It prints slurm.conf's settings and then slurmdbd.conf's, and each has a PrivateData. */
static size_t take_settings(char *output, size_t length, void *is_private)
{
    char *line = output;
    for (char *end = NULL; (end = memchr(line, '\n', (size_t)(output + length - line))) != NULL;
         line = end + 1) {
        *end = '\0';
        const char *value = line;
        if (scan_literal(&value, "PrivateData"))
            *(bool *)is_private |= private_data_hides_jobs(value);
    }
    return (size_t)(line - output);
}

static enum scheduler_status run_sacctmgr(struct subprocess process, struct text *error)
{
    struct text messages = {0};
    process.dropped_variables = dropped_variables;
    process.added_variables = added_variables;
    int status = subprocess_run(&process, &messages);
    struct parser parser = {&(struct scheduler_query){.timeout_ns = process.timeout_ns}};
    enum scheduler_status result =
        judge("sacctmgr", status, text_string(&messages), &parser, error);
    text_free(&messages);
    return result;
}

static enum scheduler_status ask_privacy(int64_t timeout_ns, bool *is_private, struct text *error)
{
    char *words[] = {"sacctmgr", "show", "config"};
    *is_private = false;
    return run_sacctmgr((struct subprocess){&(struct name_list){words, COUNT_OF(words)},
                                            .timeout_ns = timeout_ns, take_settings, is_private},
                        error);
}

/* It prints "slurm 23.02.7", or a distribution's name for it in place of "slurm". */
static size_t take_release_year(char *output, size_t length, void *year)
{
    char *end = memchr(output, '\n', length);
    if (end == NULL)
        return 0;
    *end = '\0';
    const char *release = output + strcspn(output, " ");
    scan_spaces(&release);
    scan_number32(&release, year);
    return length;
}

static bool can_store_comments(int64_t timeout_ns, struct text *error)
{
    char *words[] = {"sacctmgr", "--version"};
    uint32_t year = 0;
    if (run_sacctmgr((struct subprocess){&(struct name_list){words, COUNT_OF(words)},
                                         .timeout_ns = timeout_ns, take_release_year, &year},
                     error) != SCHEDULER_ANSWERED)
        return false;
    if (year < 23)
        text_append(error, "that needs Slurm 23.02 or later. An older sacctmgr stores a comment "
                           "in lower case, which no tool can then read");
    return year >= 23;
}

/* The raw id of an array's last element would mean all its elements. */
static enum scheduler_status store_comment(const struct run *run, const char *comment,
                                           int64_t timeout_ns, struct text *error)
{
    char *job = alloc_format("jobid=%s", run_typed_id(run));
    char *setting = alloc_format("AdminComment=%s", comment);
    char *words[] = {"sacctmgr", "--immediate", "modify", "job", "where", job, "set", setting};
    enum scheduler_status status = run_sacctmgr(
        (struct subprocess){&(struct name_list){words, COUNT_OF(words)}, .timeout_ns = timeout_ns},
        error);
    free(setting);
    free(job);
    return status;
}

/* 100, 100_3 or 100+1 */
static bool is_id(const char *typed)
{
    uint32_t number = 0;
    if (!scan_number32(&typed, &number) || number == 0)
        return false;
    if ((scan_literal(&typed, "_") || scan_literal(&typed, "+")) && !scan_number32(&typed, &number))
        return false;
    return *typed == '\0';
}

const struct scheduler_client slurm_client = {
    "slurm", is_id, ask_database, ask_controller, ask_privacy, can_store_comments, store_comment};
