/* pmdalinux_cgroups: options, and the loop that serves pmcd and the tracker. */
#include "agent/pmda/agent.h"
#include "agent/pmda/privileges.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/stop.h"
#include "domain.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>

static pmLongOptions long_options[] = {
    PMDA_OPTIONS_HEADER("Options"),
    {"config", 1, 'c', "FILE", "read FILE instead of the default configuration"},
    {"check", 0, 'C', NULL, "report what is wrong in the configuration, and exit"},
    PMOPT_DEBUG,
    PMDAOPT_DOMAIN,
    PMDAOPT_LOGFILE,
    PMDAOPT_USERNAME,
    {"version", 0, 'V', NULL, "show the version, and exit"},
    PMOPT_HELP,
    PMDA_OPTIONS_END,
};

struct arguments {
    const char *config_path;
    const char *user;
    bool check_only;
    bool version_only;
    bool help_only;
    bool wrong;
};

static struct arguments parse_arguments(int argc, char **argv, pmdaInterface *dispatch)
{
    pmdaOptions options = {.short_options = "c:CD:d:l:U:V?", .long_options = long_options};
    struct arguments arguments = {0};
    for (int option = 0; (option = pmdaGetOptions(argc, argv, &options, dispatch)) != EOF;) {
        if (option == 'c')
            arguments.config_path = options.optarg;
        arguments.check_only |= option == 'C';
        arguments.version_only |= option == 'V';
    }
    if (options.username == NULL)
        pmGetUsername(&options.username);
    arguments.user = options.username;
    arguments.help_only =
        argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-?") == 0);
    arguments.wrong = !arguments.help_only && (options.errors > 0 || options.optind != argc);
    if (arguments.wrong || arguments.help_only)
        pmdaUsageMessage(&options);
    return arguments;
}

static enum trace_level chosen_trace_level(void)
{
    if (pmDebugOptions.appl2)
        return TRACE_READS;
    if (pmDebugOptions.appl1)
        return TRACE_EVENTS;
    return pmDebugOptions.appl0 ? TRACE_JOBS : TRACE_OFF;
}

static size_t load_config(const struct arguments *arguments, struct config *config)
{
    bool named = arguments->config_path != NULL;
    char *path =
        named ? alloc_string(arguments->config_path)
              : alloc_format("%s/linux_cgroups/linux_cgroups.conf", pmGetConfig("PCP_SYSCONF_DIR"));
    struct text problems = {0};
    size_t count = config_load(path, named, config, &problems);
    config_default_spool(config, pmGetConfig("PCP_LOG_DIR"));
    text_append(&config->problems, text_string(&problems));
    if (arguments->check_only)
        fputs(text_string(&problems), stderr);
    for (char *rest = problems.data; !arguments->check_only && rest != NULL && *rest != '\0';)
        log_message("%s", strsep(&rest, "\n"));
    stats_add(STATS_CONFIG_ERRORS, count);
    text_free(&problems);
    free(path);
    return count;
}

static void serve(pmdaInterface *dispatch, const sigset_t *while_waiting)
{
    struct pollfd sources[] = {{.fd = __pmdaInFd(dispatch), .events = POLLIN},
                               {.fd = agent_tracker_fd(), .events = POLLIN},
                               {.fd = agent_sensors_fd(), .events = POLLIN}};
    while (!stop_was_requested()) {
        int64_t wait_ns =
            agent_dispatch(sources[1].revents != 0, sources[2].revents != 0) - clock_monotonic();
        struct timespec timeout = {0};
        if (wait_ns > 0)
            timeout = (struct timespec){.tv_sec = wait_ns / SECOND, .tv_nsec = wait_ns % SECOND};
        if (ppoll(sources, COUNT_OF(sources), &timeout, while_waiting) > 0 &&
            sources[0].revents != 0 && __pmdaMainPDU(dispatch) < 0)
            return;
    }
}

static int run_agent(pmdaInterface *dispatch, const struct config *config, const char *user)
{
    /* Workers come and go, and each would otherwise leave a heap of its own behind. */
    mallopt(M_ARENA_MAX, 1);
    privileges_raise_priority(config);
    sigset_t while_waiting = stop_catch_signals();
    agent_install_methods(dispatch);
    pmdaConnect(dispatch);
    /* No event is handled while a large reply waits for room in the pipe. */
    fcntl(dispatch->version.seven.ext->e_outfd, F_SETPIPE_SZ, 1024 * 1024);
    int status =
        dispatch->status < 0 ? dispatch->status : agent_start(dispatch->domain, config, user);
    if (status < 0) {
        log_message("cannot start: %s", pmErrStr(status));
        return EXIT_FAILURE;
    }
    serve(dispatch, &while_waiting);
    agent_stop();
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static pmdaInterface dispatch;
    pmSetProgname(argv[0]);
    pmdaDaemon(&dispatch, PMDA_INTERFACE_7, pmGetProgname(), LINUX_CGROUPS, NULL, NULL);
    dispatch.version.seven.ext->e_logfile = "linux_cgroups.log";
    struct arguments arguments = parse_arguments(argc, argv, &dispatch);
    if (arguments.version_only)
        puts("pmdalinux_cgroups " LINUX_CGROUPS_VERSION);
    if (arguments.wrong || arguments.help_only || arguments.version_only)
        return arguments.wrong ? EXIT_FAILURE : EXIT_SUCCESS;

    if (!arguments.check_only)
        pmdaOpenLog(&dispatch);
    trace_level = chosen_trace_level();
    struct config config;
    int status = load_config(&arguments, &config) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!arguments.check_only)
        status = run_agent(&dispatch, &config, arguments.user);
    config_free(&config);
    return status;
}
