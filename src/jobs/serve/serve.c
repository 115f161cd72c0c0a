/* pcp jobs serve: gives a caller their own jobs from a private ledger. See ledger/served.h. */
#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/cli/options.h"
#include "jobs/cli/site.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/reader.h"
#include "jobs/ledger/served.h"
#include "jobs/message.h"
#include "jobs/model/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { IDLE_TIMEOUT_S = 300, DAY_LENGTH = sizeof "YYYY/MM/DD" - 1 };

struct session {
    const struct record_config *config;
    uid_t uid;
    struct name_list users;     /* the uid as text, by which most lines are skipped unread */
    struct hash_table archives; /* that the records which were sent have named */
    struct hash_table jobs;     /* the ids of the caller's jobs by the scheduler, on one day */
    char *jobs_path;            /* the file that they are from, or null */
    struct text reply;
};

struct request {
    enum served_verb verb;
    uint32_t types;
    const char *id; /* may be null */
    const char *path;
    const char *root;     /* the site's folder that the path starts with */
    const char *relative; /* the rest of it: empty, or from YYYY/MM/DD on */
    int32_t day;
};

static bool is_beneath(struct request *request, const char *root)
{
    request->root = root;
    request->relative = request->path;
    if (root == NULL || !scan_literal(&request->relative, root))
        return false;
    if (request->verb == VERB_DAYS)
        return *request->relative == '\0';
    const char *day = request->relative + 1;
    if (!scan_literal(&request->relative, "/") || strlen(day) < DAY_LENGTH || day[4] != '/' ||
        day[7] != '/' || strchr("/", day[DAY_LENGTH]) == NULL || strstr(day, "/.") != NULL)
        return false;
    request->day = ledger_day_of_path(day);
    return request->day >= 0;
}

/* False unless it is well formed, and is about the site's own ledger. */
static bool parse_request(const struct session *session, char *line, struct request *request)
{
    const char *verb = strsep(&line, "\t");
    const char *types = strsep(&line, "\t");
    const char *id = strsep(&line, "\t");
    const char *path = strsep(&line, "\n");
    if (line == NULL)
        return false;
    *request = (struct request){.id = id[0] != '\0' ? id : NULL, .path = path};
    while (request->verb < VERB_COUNT && strcmp(verb, served_verbs[request->verb]) != 0)
        request->verb++;
    return request->verb < VERB_COUNT && scan_number32(&types, &request->types) &&
           (is_beneath(request, session->config->spool) ||
            is_beneath(request, session->config->central));
}

static int list_days(struct session *session, const struct request *request)
{
    int32_t *days = NULL;
    int count = ledger_days(request->root, &days);
    for (int i = 0; i < count; i++)
        text_append_format(&session->reply, "%d\n", days[i]);
    free(days);
    return MIN(count, 0);
}

static void note_job(const struct run *run, const char *line, size_t length, void *context)
{
    struct session *session = context;
    (void)line, (void)length;
    if (run_number(run, FIELD_UID) == session->uid)
        hash_intern(&session->jobs, run_text(run, FIELD_JOB));
}

/* The scheduler's steps name no owner, and nor does a node that never saw one. */
static void read_own_job_ids(struct session *session, const struct request *request)
{
    char *path = ledger_day_path(request->root, request->day, SCHEDULER_JOBS_FILE);
    bool is_same = session->jobs_path != NULL && strcmp(path, session->jobs_path) == 0;
    free(session->jobs_path);
    session->jobs_path = path;
    if (is_same)
        return;
    hash_free_with_items(&session->jobs);
    session->jobs = (struct hash_table){0};
    struct warnings warnings = {0};
    struct ledger_reader *reader = ledger_reader_new(
        (struct record_filter){OF_ANY_JOB, .users = &session->users, note_job, session}, &warnings);
    ledger_read_file(reader, path, 0, NULL);
    ledger_reader_free(reader);
    warnings_free(&warnings);
}

struct selection {
    struct session *session;
    const struct request *request;
};

static void add_if_own(const struct run *run, const char *line, size_t length, void *context)
{
    const struct selection *selection = context;
    struct session *session = selection->session;
    if (!run_has(run, FIELD_UID))
        read_own_job_ids(session, selection->request);
    if (run_has(run, FIELD_UID) ? run_number(run, FIELD_UID) != session->uid
                                : !hash_has_name(&session->jobs, run_text(run, FIELD_JOB)))
        return;
    text_append_bytes(&session->reply, line, length);
    if (run_has(run, FIELD_ARCHIVE))
        hash_intern(&session->archives, run_text(run, FIELD_ARCHIVE));
}

static void read_day(struct ledger_reader *reader, const struct request *request)
{
    struct name_list files = {0};
    if (request->id == NULL || !day_index_find(request->root, request->day, request->id, &files))
        ledger_read_day(reader, request->root, request->day, 0, NULL);
    for (size_t i = 0; i < files.count; i++)
        ledger_read_indexed(reader, files.names[i], 0, NULL);
    name_list_free(&files);
}

/* Null unless the path is that of a file in a day's own folder. */
static const char *name_in_day(const struct request *request)
{
    const char *name = request->relative + DAY_LENGTH;
    return scan_literal(&name, "/") && strchr(name, '/') == NULL ? name : NULL;
}

static int select_records(struct session *session, const struct request *request)
{
    bool is_day = request->relative[DAY_LENGTH] == '\0';
    if (!is_day && name_in_day(request) == NULL)
        return -EACCES;
    /* A damaged line may be anyone's, so the caller is not told of it. */
    struct warnings warnings = {0};
    struct ledger_reader *reader =
        ledger_reader_new((struct record_filter){request->types & (OF_ANY_JOB | OF_ANY_STEP),
                                                 request->id, .users = &session->users, add_if_own,
                                                 &(struct selection){session, request}},
                          &warnings);
    if (is_day)
        read_day(reader, request);
    else
        ledger_read_file(reader, request->path, 0, NULL);
    ledger_reader_free(reader);
    bool has_read_all = warnings.counts[WARNING_UNREADABLE] == 0;
    warnings_free(&warnings);
    return has_read_all ? 0 : -EIO;
}

/* To the caller, another's archive is one that does not exist. */
static int list_suffixes(struct session *session, const struct request *request)
{
    if (!hash_has_name(&session->archives, request->relative))
        return -ENOENT;
    glob_t files = file_find(request->path, ".*");
    for (size_t i = 0; i < files.gl_pathc; i++)
        text_append_format(&session->reply, "%s\n", files.gl_pathv[i] + strlen(request->path));
    globfree(&files);
    return session->reply.length > 0 ? 0 : -ENOENT;
}

static bool may_read(const struct session *session, const struct request *request)
{
    const char *name = name_in_day(request);
    if (name != NULL)
        return strcmp(name, IMPORT_STATE_FILE) == 0;
    const char *suffix = strchrnul(strrchr(request->relative, '/'), '.');
    char *archive = alloc_format("%.*s", (int)(suffix - request->relative), request->relative);
    bool is_own = hash_has_name(&session->archives, archive);
    free(archive);
    return is_own;
}

static void send_heading(int status, uint64_t length)
{
    printf("%d %llu\n", -status, (unsigned long long)length);
}

/* False if the file came to an end too soon, after which no reply would be understood. */
static bool send_file(const char *path)
{
    struct stat file = {0};
    FILE *stream = fopen(path, "re");
    int status = stream == NULL || fstat(fileno(stream), &file) != 0 ? -errno : 0;
    size_t left = (size_t)file.st_size;
    send_heading(status, left);
    for (size_t length = 1; status == 0 && left > 0 && length > 0; left -= length) {
        char block[1 << 16];
        length = fwrite(block, 1, fread(block, 1, MIN(left, sizeof block), stream), stdout);
    }
    if (stream != NULL)
        fclose(stream);
    return left == 0;
}

static bool answer(struct session *session, char *line)
{
    static int (*const makers[VERB_COUNT])(struct session *, const struct request *) = {
        [VERB_DAYS] = list_days, [VERB_RECORDS] = select_records, [VERB_SUFFIXES] = list_suffixes};
    struct request request;
    bool is_valid = parse_request(session, line, &request);
    if (is_valid && request.verb == VERB_FILE && may_read(session, &request))
        return send_file(request.path);
    text_truncate(&session->reply, 0);
    int status = is_valid && makers[request.verb] != NULL ? makers[request.verb](session, &request)
                                                          : -EACCES;
    size_t length = status == 0 ? session->reply.length : 0;
    send_heading(status, length);
    fwrite(text_string(&session->reply), 1, length, stdout);
    return true;
}

static void serve(const struct record_config *config, uid_t uid)
{
    struct timeval timeout = {.tv_sec = IDLE_TIMEOUT_S};
    setsockopt(STDIN_FILENO, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(STDOUT_FILENO, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    served_disable();
    struct session session = {config, uid};
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, "%u", uid);
    name_list_add(&session.users, line, SIZE_MAX);
    while (fgets(line, sizeof line, stdin) != NULL && answer(&session, line) && fflush(stdout) == 0)
        continue;
    name_list_free(&session.users);
    hash_free_with_items(&session.archives);
    hash_free_with_items(&session.jobs);
    free(session.jobs_path);
    text_free(&session.reply);
}

static int serve_caller(const struct options *given)
{
    struct ucred caller;
    socklen_t size = sizeof caller;
    /* For a socket of another family the call succeeds, and gives no uid. */
    if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0 ||
        caller.uid == (uid_t)-1) {
        message_print(
            "serve needs a Unix socket as its standard input: start pcp-jobs-serve.socket");
        return EXIT_USAGE;
    }
    struct config config;
    site_read(given->config, &config);
    serve(&config.record, caller.uid);
    config_free(&config);
    return EXIT_SUCCESS;
}

static const struct command_option options[] = {OPTION_CONFIG, {0}};

static int run(int argc, char **argv)
{
    struct options given = {0};
    int status = EXIT_SUCCESS;
    if (command_parse(&serve_command, argc, argv, &given, &status))
        status = serve_caller(&given);
    options_free(&given);
    return status;
}

const struct command serve_command = {
    "serve", "For systemd: give users their own jobs from a private ledger", options, run};
