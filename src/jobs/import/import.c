/* pcp jobs import: its options, and which days it takes. */
#include "common/alloc.h"
#include "common/file.h"
#include "common/interval.h"
#include "jobs/cli/options.h"
#include "jobs/cli/site.h"
#include "jobs/import/comments.h"
#include "jobs/ledger/import_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/message.h"

#include <libgen.h>
#include <pcp/pmapi.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_IMPORT_NS (7 * DAY)
/* So that a node that delivers late is still waited for. */
#define COMMENT_PERIOD_NS (2 * DAY)
#define DEFAULT_TIMEOUT_NS (10 * MINUTE)

struct settings {
    struct options options;
    int64_t timeout_ns;
    bool stores_comments;
};

static const char *set_store_jobstats(void *settings, const char *value)
{
    (void)value;
    ((struct settings *)settings)->stores_comments = true;
    return NULL;
}

static const char *set_timeout(void *settings, const char *value)
{
    int64_t *timeout_ns = &((struct settings *)settings)->timeout_ns;
    return interval_parse(value, timeout_ns) && *timeout_ns > 0
               ? NULL
               : "is not a time such as 90 or 15min";
}

static const struct command_option options[] = {
    OPTIONS_PERIOD,
    OPTION_TIMEZONE,
    {"timeout", '\0', "TIME", set_timeout, "give up if one query takes longer (default: 10min)"},
    {"store-jobstats", '\0', NULL, set_store_jobstats,
     "also fill in each job's empty AdminComment, as jobstats does"},
    {"ledger", '\0', "DIR", options_set_ledger, "add to this ledger, in place of the site's"},
    OPTION_CONFIG,
    {0},
};

/*
 * The nodes could not deliver to a day's folder that another user had made. So root writes as the
 * owner of the oldest year's folder or, in an empty ledger, of the ledger's own. If that folder is
 * writable by its group or by all, its owner need not be the recorder, and root writes as pcp.
 * sacct is still run as root, from whom PrivateData hides nothing.
 */
static void write_as_recorder(const char *root)
{
    glob_t years = file_find(root, "/[0-9][0-9][0-9][0-9]");
    struct stat folder;
    if (geteuid() == 0 && stat(years.gl_pathc > 0 ? years.gl_pathv[0] : root, &folder) == 0) {
        bool is_shared = (folder.st_mode & (S_IWGRP | S_IWOTH)) != 0;
        const struct passwd *pcp = is_shared ? getpwnam(pmGetConfig("PCP_USER")) : NULL;
        setfsgid(folder.st_gid);
        setfsuid(pcp != NULL ? pcp->pw_uid : folder.st_uid);
    }
    globfree(&years);
}

/* On a host that has never run the recorder. Any failure shows when it is opened. */
static void make_spool(const struct record_config *config)
{
    char *path = alloc_string(config->spool);
    if (access(config->spool, F_OK) != 0) {
        write_as_recorder(dirname(path));
        mode_t mask = umask(0);
        mkdir(config->spool, config->dir_mode);
        umask(mask);
    }
    free(path);
}

/* Before anything is written: what sacct hides from other users, the ledger must not show them. */
static bool follow_privacy(const struct importer *importer)
{
    bool is_private = directory_is_private(&importer->tree);
    struct text error = {0};
    /* A scheduler that is absent is named by the first query. */
    bool is_known = is_private || importer->tree.privacy == PRIVACY_OFF ||
                    importer->scheduler->ask_privacy(importer->timeout_ns, &is_private, &error) !=
                        SCHEDULER_FAILED;
    if (!is_known)
        message_print("%s", text_string(&error));
    text_free(&error);
    int status = is_private ? directory_make_private(&importer->tree) : 0;
    if (status < 0)
        message_print("cannot keep other users out of %s: %s", importer->tree.root,
                      strerror(-status));
    return is_known && status == 0;
}

static bool import_days(struct importer *importer, struct period period)
{
    int64_t until_ns = MIN(period.until_ns, clock_wall() + 1);
    bool goes_on = period.since_ns == 0;
    int32_t first =
        goes_on ? import_first_day(importer->tree.root) : ledger_day_of(period.since_ns);
    if (first < 0)
        first = ledger_day_of(MAX(until_ns - FIRST_IMPORT_NS, 0));
    for (int32_t day = first; day * DAY < until_ns; day++) {
        if ((!goes_on || import_is_due(importer, day)) && !import_day(importer, day))
            return false;
    }
    return true;
}

static bool store_comments(const struct importer *importer, const struct record_config *config,
                           struct period period)
{
    if (period.since_ns == 0)
        period.since_ns = MAX(MIN(period.until_ns, clock_wall()) - COMMENT_PERIOD_NS, 0);
    size_t count = 0;
    bool succeeded = import_store_comments(importer, config, period, &count);
    if (succeeded || count > 0)
        printf("Stored jobstats' comment for %zu job%s.\n", count, count == 1 ? "" : "s");
    return succeeded;
}

static bool import_to(const char *root, const struct record_config *config, struct period period,
                      const struct settings *settings)
{
    struct importer importer = {&slurm_client, .cluster = config->cluster, settings->timeout_ns};
    if (root == config->spool)
        make_spool(config);
    write_as_recorder(root);
    int status = directory_open(&importer.tree, root, config);
    if (status < 0) {
        message_print("cannot open the ledger in %s: %s", root, strerror(-status));
        return false;
    }
    bool succeeded = follow_privacy(&importer) && import_days(&importer, period);
    directory_close(&importer.tree);
    if (succeeded || importer.jobs > 0)
        printf("Imported %zu new or changed record%s of jobs, and %zu of steps.\n", importer.jobs,
               importer.jobs == 1 ? "" : "s", importer.steps);
    return succeeded && (!settings->stores_comments || store_comments(&importer, config, period));
}

static int answer(const struct settings *settings)
{
    const struct options *given = &settings->options;
    struct period period;
    if (!options_read_period(given, &period))
        return EXIT_USAGE;
    if (given->ledgers.count > 1) {
        message_print("import takes one --ledger");
        return EXIT_USAGE;
    }
    struct config config;
    bool succeeded =
        site_load_for_recording(given->config, false, &config) &&
        import_to(given->ledgers.count > 0 ? given->ledgers.names[0] : site_ledger(&config.record),
                  &config.record, period, settings);
    config_free(&config);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.timeout_ns = DEFAULT_TIMEOUT_NS};
    int status = EXIT_SUCCESS;
    if (command_parse(&import_command, argc, argv, &settings, &status))
        status = answer(&settings);
    options_free(&settings.options);
    return status;
}

const struct command import_command = {"import", "Add the scheduler's own records to the ledger",
                                       options, run};
