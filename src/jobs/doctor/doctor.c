/* pcp jobs doctor: its options, and the order of its checks. */
#include "jobs/cli/options.h"
#include "jobs/doctor/checks.h"
#include "jobs/output/file.h"

static const struct command_option options[] = {
    OPTION_HOST("ask the pmcd on HOST"),
    OPTION_FORMAT("text or json"),
    OPTION_OUTPUT,
    OPTION_CONFIG,
    {0},
};

static void examine_agent(struct checks *checks)
{
    check_privileges(checks);
    check_denials(checks);
    check_privacy(checks);
    check_cgroups(checks);
    check_pressure(checks);
    check_scheduler(checks);
    check_jobs(checks);
    check_hooks(checks);
    check_escapes(checks);
    check_sensors(checks);
    check_losses(checks);
}

static void examine(struct checks *checks)
{
    if (check_login_node(checks)) {
        check_configuration(checks);
        check_central(checks);
        return;
    }
    check_connection(checks);
    check_configuration(checks);
    if (checks->client.state == PMCD_ANSWERS)
        examine_agent(checks);
    check_recording(checks);
}

static int diagnose(const struct options *given)
{
    const char *host = options_one_host(given, "doctor");
    if (host == NULL)
        return EXIT_USAGE;
    struct checks checks;
    checks_begin(&checks, host, given->config);
    examine(&checks);
    bool is_written = output_file_begin(given->output);
    if (is_written && given->format == FORMAT_JSON)
        findings_print_json(&checks.findings, checks_string(&checks, PMCD_HOSTNAME));
    else if (is_written)
        findings_print_text(&checks.findings);
    is_written = is_written && output_file_finish(given->output);
    size_t problems = findings_count(&checks.findings, SEVERITY_PROBLEM);
    checks_free(&checks);
    return is_written && problems == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct options given = {FORMAT_BIT(FORMAT_JSON)};
    int status = EXIT_SUCCESS;
    if (command_parse(&doctor_command, argc, argv, &given, &status))
        status = diagnose(&given);
    options_free(&given);
    return status;
}

const struct command doctor_command = {"doctor", "Check a node, and say how to fix each problem",
                                       options, run};
