/* pcp jobs record: its options, and the choice between the daemon, a replay and a sweep. */
#include "common/alloc.h"
#include "common/interval.h"
#include "jobs/cli/options.h"
#include "jobs/cli/site.h"
#include "jobs/ledger/sweep.h"
#include "jobs/message.h"
#include "jobs/pcp/pmcd_client.h"
#include "jobs/record/daemon.h"
#include "jobs/record/job_archive.h"
#include "jobs/record/replay.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>

struct settings {
    struct options options;
    int64_t interval_ns;
    bool sweep_only;
};

static const char *set_interval(void *settings, const char *value)
{
    int64_t *interval_ns = &((struct settings *)settings)->interval_ns;
    bool valid = interval_parse(value, interval_ns) && *interval_ns >= 10 * MILLISECOND &&
                 *interval_ns <= DAY;
    return valid ? NULL : "is not a time from 10 ms to a day, such as 10, 0.5 or 1min";
}

static const char *set_sweep(void *settings, const char *value)
{
    (void)value;
    ((struct settings *)settings)->sweep_only = true;
    return NULL;
}

static const struct command_option options[] = {
    OPTION_HOST("record from the pmcd on HOST"),
    OPTION_ARCHIVE("record from pmlogger's archive, or a folder of them, and exit"),
    {"interval", 't', "TIME", set_interval, "time between samples (default: [record] interval)",
     "PCP_INTERVAL"},
    OPTION_CONFIG,
    {"sweep", '\0', NULL, set_sweep, "deliver what the spool holds, and exit"},
    {0},
};

static bool agree(const struct settings *settings)
{
    const char *chosen[] = {settings->sweep_only ? "--sweep" : NULL,
                            settings->options.archive != NULL ? "--archive" : NULL,
                            settings->options.hosts.count > 0 ? "--host" : NULL,
                            settings->interval_ns != 0 ? "--interval" : NULL};
    for (size_t mode = 0; mode < 2; mode++) {
        for (size_t i = mode + 1; i < COUNT_OF(chosen) && chosen[mode] != NULL; i++) {
            if (chosen[i] != NULL) {
                message_print("%s does not go with %s", chosen[i], chosen[mode]);
                return false;
            }
        }
    }
    return true;
}

/* Root's files would be closed to the daemon. A spool yet to be made goes by the folder above. */
static bool become_owner(const char *spool)
{
    if (geteuid() != 0)
        return true;
    char *path = alloc_string(spool);
    struct stat folder = {0};
    for (char *at = path; stat(at, &folder) != 0 && strlen(at) > 1;)
        at = dirname(at);
    free(path);
    if (folder.st_uid == 0)
        return true;
    const struct passwd *owner = getpwuid(folder.st_uid);
    gid_t group = owner != NULL ? owner->pw_gid : folder.st_gid;
    if ((owner != NULL ? initgroups(owner->pw_name, group) : setgroups(0, NULL)) == 0 &&
        setgid(group) == 0 && setuid(folder.st_uid) == 0)
        return true;
    message_print("cannot become the owner of %s: %s", spool, strerror(errno));
    return false;
}

/* Returns the descriptor of the archives' lock file, or an error. */
static int open_spool(struct directory *spool, const struct record_config *config)
{
    int status = directory_make_folder(
        &(struct directory){.fd = AT_FDCWD, .dir_mode = config->dir_mode}, config->spool);
    if (status == 0)
        status = directory_open(spool, config->spool, config);
    return status == 0 ? archive_lock_open(spool) : status;
}

static bool record(const struct settings *settings, const struct config *config)
{
    struct directory spool = {.fd = -1};
    struct problems problems = {0};
    struct recorder recorder = {&config->record, &spool, &problems,
                                open_spool(&spool, &config->record)};
    bool fine = recorder.archive_lock_fd >= 0;
    if (!fine) {
        message_print("cannot record in %s: %s", config->record.spool,
                      strerror(-recorder.archive_lock_fd));
    } else if (settings->options.archive != NULL) {
        fine = replay_run(&recorder, config, settings->options.archive);
        /* The sweep ends with a fatal signal if the server hangs. */
        fflush(stdout);
        fine = sweep_run(&config->record) && fine;
    } else {
        fine = daemon_run(&recorder, config, settings->options.config,
                          options_one_host(&settings->options, "record"));
    }
    if (recorder.archive_lock_fd >= 0)
        close(recorder.archive_lock_fd);
    problems_free(&problems);
    directory_close(&spool);
    return fine;
}

static int start(const struct settings *settings)
{
    if (!agree(settings) || options_one_host(&settings->options, "record") == NULL)
        return EXIT_USAGE;
    struct config config;
    /* A sweep leaves the wrong lines for the recorder to name. */
    bool fine = site_load_for_recording(settings->options.config, settings->sweep_only, &config) &&
                become_owner(config.record.spool);
    if (settings->interval_ns != 0)
        config.record.interval_ns = settings->interval_ns;
    if (fine)
        fine = settings->sweep_only ? sweep_run(&config.record) : record(settings, &config);
    config_free(&config);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {0};
    int status = EXIT_SUCCESS;
    if (command_parse(&record_command, argc, argv, &settings, &status))
        status = start(&settings);
    options_free(&settings.options);
    return status;
}

const struct command record_command = {"record", "Keep an archive of each job, and the ledger",
                                       options, run};
