/* Checks of pmcd and the agent: whether they run, with what configuration and privileges. */
#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/doctor/exam.h"

#define PMCD_SETTINGS "/etc/sysconfig/pmcd or /etc/default/pmcd"
#define INSTALL "as root: cd %s/linux_cgroups && ./Install"

static const char *or_unknown(const char *string)
{
    return string != NULL ? string : "(unknown)";
}

static void advise_on_pmcd(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    if (exam->source.state == SOURCE_DENIED)
        findings_remedy(findings, "allow it to fetch, under [access] in %s/pmcd/pmcd.conf",
                        exam_folder(exam, "$PCP_SYSCONF_DIR"));
    else if (source_is_local(&exam->source) &&
             (exam->source.error == PM_ERR_TIMEOUT || exam->source.error == -ETIMEDOUT))
        findings_remedy(findings, "see %s/pmcd/pmcd.log; then, as root: systemctl restart pmcd",
                        exam_folder(exam, "$PCP_LOG_DIR"));
    else if (source_is_local(&exam->source))
        findings_remedy(findings, "as root: systemctl enable --now pmcd");
    else
        findings_remedy(findings,
                        "check the name; on that host run pmcd with PMCD_LOCAL=0 in " PMCD_SETTINGS
                        ", and open its port (44321) to this one");
}

static void advise_on_agent(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    const char *agents = exam_folder(exam, "$PCP_PMDAS_DIR");
    const char *logs = exam_folder(exam, "$PCP_LOG_DIR");
    if (exam->source.state == SOURCE_AGENT_ABSENT)
        findings_remedy(findings, "after \"make install\", " INSTALL, agents);
    else if (exam->source.state == SOURCE_AGENT_BUSY)
        findings_remedy(findings, "try again; if it lasts, see %s/pmcd/linux_cgroups.log", logs);
    else
        findings_remedy(findings, "see %s/pmcd/linux_cgroups.log for the cause; then, " INSTALL,
                        logs, agents);
}

void check_connection(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    enum source_state state = exam->source.state;
    if (state == SOURCE_ANSWERS) {
        findings_add(findings, "pmcd", VERDICT_OK, "version %s, on %s",
                     or_unknown(exam_string(exam, PMCD_VERSION)),
                     or_unknown(exam_string(exam, PMCD_HOSTNAME)));
        findings_add(findings, "agent", VERDICT_OK, "version %s",
                     or_unknown(exam_string(exam, AGENT_VERSION)));
        return;
    }
    char *failure = source_failure(&exam->source);
    if (state == SOURCE_NO_PMCD || state == SOURCE_DENIED) {
        findings_add(findings, "pmcd", VERDICT_PROBLEM, "%s", failure);
        advise_on_pmcd(exam);
    } else {
        findings_add(findings, "pmcd", VERDICT_OK, "it answers");
        findings_add(findings, "agent", VERDICT_PROBLEM, "%s", failure);
        advise_on_agent(exam);
    }
    free(failure);
}

static void report_wrong_lines(struct exam *exam, const char *lines, const char *reported)
{
    for (; *lines != '\0'; lines = scan_next_line(lines)) {
        char *line = alloc_format("%.*s", (int)strcspn(lines, "\n"), lines);
        if (strstr(reported, line) == NULL) {
            findings_add(&exam->findings, "config", VERDICT_PROBLEM, "%s", line);
            findings_remedy(&exam->findings, "mend the file; then, " INSTALL,
                            exam_folder(exam, "$PCP_PMDAS_DIR"));
        }
        free(line);
    }
}

void check_configuration(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    size_t count_before = findings->count;
    const char *problems = exam_string(exam, CONFIG_PROBLEMS);
    if (problems != NULL)
        report_wrong_lines(exam, problems, "");
    /* The file may have changed since the agent read it, or be why Install refused. */
    if (source_is_local(&exam->source))
        report_wrong_lines(exam, text_string(&exam->config.problems),
                           problems != NULL ? problems : "");

    int64_t errors = exam_integer(exam, CONFIG_ERRORS);
    if (findings->count == count_before && errors > 0) {
        findings_add(findings, "config", VERDICT_PROBLEM, "the agent found wrong lines");
        findings_remedy(findings, "they are named in %s/pmcd/linux_cgroups.log",
                        exam_folder(exam, "$PCP_LOG_DIR"));
    } else if (findings->count == count_before && errors == 0) {
        findings_add(findings, "config", VERDICT_OK, "no wrong line");
    }

    const char *root = exam_string(exam, CONFIG_ROOT);
    if (root != NULL && root[strspn(root, "/")] != '\0') {
        findings_add(findings, "config", VERDICT_ADVICE,
                     "the agent reads /proc and /sys beneath %s", root);
        findings_remedy(findings,
                        "to watch the host that it runs on, take \"root\" out of [agent]");
    }
}

static void report_privilege(struct exam *exam, const char *missing, const char *loss,
                             const char *alternative)
{
    findings_add(&exam->findings, "privileges", VERDICT_PROBLEM, "without %s, %s", missing, loss);
    findings_remedy(&exam->findings,
                    "set PMCD_ROOT_AGENT=1 in " PMCD_SETTINGS " and restart pmcd: the agent then "
                    "starts as root, keeps what it needs and becomes pcp%s",
                    alternative);
}

void check_privileges(struct exam *exam)
{
    const char *held = exam_string(exam, CAPABILITIES_HELD);
    if (held == NULL)
        return;
    findings_add(&exam->findings, "privileges", VERDICT_OK, "runs as %s, with %s",
                 or_unknown(exam_string(exam, AGENT_USER)),
                 held[0] != '\0' ? held : "no capability");

    bool no_search = exam_lists(exam, CAPABILITIES_MISSING, "cap_dac_read_search");
    bool no_ptrace = exam_lists(exam, CAPABILITIES_MISSING, "cap_sys_ptrace");
    const char *one = no_search ? "cap_dac_read_search" : "cap_sys_ptrace";
    if (no_search || no_ptrace)
        report_privilege(exam,
                         no_search && no_ptrace ? "cap_dac_read_search and cap_sys_ptrace" : one,
                         "jobs have no names or file I/O, and processes no environments", "");

    bool no_perf = (exam_lists(exam, CAPABILITIES_MISSING, "cap_perfmon") ||
                    exam_lists(exam, CAPABILITIES_MISSING, "cap_sys_admin")) &&
                   !exam_lists(exam, CAPABILITIES_HELD, "cap_sys_admin");
    if (no_perf && exam_is_unified(exam) && exam_integer(exam, CONFIG_PERCPU) != 0)
        report_privilege(exam, "cap_perfmon or cap_sys_admin", "jobs have no per-CPU time",
                         ". Or do without: percpu = off under [agent]");
}
