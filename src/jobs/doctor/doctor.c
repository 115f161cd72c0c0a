/* pcp jobs doctor: its options, and the order of its checks. */
#include "jobs/command.h"
#include "jobs/doctor/exam.h"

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

static void examine(struct exam *exam)
{
    check_connection(exam);
    check_configuration(exam);
    if (exam->source.state != SOURCE_ANSWERS)
        return;
    check_privileges(exam);
    check_cgroups(exam);
    check_scheduler(exam);
    check_jobs(exam);
    check_hooks(exam);
    check_escapes(exam);
    check_sensors(exam);
    check_losses(exam);
}

static int run(int argc, char **argv)
{
    struct settings settings = {.host = SOURCE_LOCAL_HOST};
    int status = EXIT_SUCCESS;
    if (!command_parse(&doctor_command, argc, argv, &settings, &status))
        return status;

    struct exam exam;
    exam_begin(&exam, settings.host, settings.config_path);
    examine(&exam);
    check_recording(&exam);
    if (settings.format == FORMAT_JSON)
        findings_print_json(&exam.findings, exam_string(&exam, PMCD_HOSTNAME));
    else
        findings_print_text(&exam.findings);
    status = findings_count(&exam.findings, VERDICT_PROBLEM) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    exam_free(&exam);
    return status;
}

const struct command doctor_command = {
    "doctor", "Say what a node has and lacks, and the setting that mends it", options, run};
