/* pcp jobs doctor: its options, and the order of its checks. */
#include "jobs/cli/command.h"
#include "jobs/doctor/checks.h"

struct settings {
    const char *host;
    const char *config_path;
    enum format format;
};

static const char *set_host(void *context, const char *value)
{
    return command_set_text(&((struct settings *)context)->host, value);
}

static const char *set_config(void *context, const char *value)
{
    return command_set_text(&((struct settings *)context)->config_path, value);
}

static const char *set_format(void *context, const char *value)
{
    struct settings *settings = context;
    bool valid = command_parse_format(value, &settings->format) &&
                 (settings->format == FORMAT_TEXT || settings->format == FORMAT_JSON);
    return valid ? NULL : "is not text or json";
}

static const struct command_option options[] = {
    {"host", 'h', "HOST", set_host, "ask the pmcd on HOST", "PCP_HOST"},
    {"config", 'c', "FILE", set_config, "read this configuration file, not the site's"},
    {"format", '\0', "FORMAT", set_format, "text or json"},
    {0},
};

static void examine(struct checks *checks)
{
    check_connection(checks);
    check_configuration(checks);
    if (checks->client.state != PMCD_ANSWERS)
        return;
    check_privileges(checks);
    check_cgroups(checks);
    check_scheduler(checks);
    check_jobs(checks);
    check_hooks(checks);
    check_escapes(checks);
    check_sensors(checks);
    check_losses(checks);
}

static int run(int argc, char **argv)
{
    struct settings settings = {.host = PMCD_LOCAL_HOST};
    int status = EXIT_SUCCESS;
    if (!command_parse(&doctor_command, argc, argv, &settings, &status))
        return status;

    struct checks checks;
    checks_begin(&checks, settings.host, settings.config_path);
    examine(&checks);
    check_recording(&checks);
    if (settings.format == FORMAT_JSON)
        findings_print_json(&checks.findings, checks_string(&checks, PMCD_HOSTNAME));
    else
        findings_print_text(&checks.findings);
    status = findings_count(&checks.findings, VERDICT_PROBLEM) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    checks_free(&checks);
    return status;
}

const struct command doctor_command = {
    "doctor", "Say what a node has and lacks, and the setting that mends it", options, run};
