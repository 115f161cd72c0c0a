#include "jobs/cli/site.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "jobs/message.h"
#include "jobs/pcp/compat.h"

void site_read(const char *path, struct config *config)
{
    char *usual_path =
        alloc_format("%s/linux_cgroups/linux_cgroups.conf", pmGetConfig("PCP_SYSCONF_DIR"));
    struct text problems = {0};
    config_load(path != NULL ? path : usual_path, path != NULL, config, &problems);
    config->problems = problems;
    config_default_spool(config, pmGetConfig("PCP_LOG_DIR"));
    free(usual_path);
}

bool site_load(const char *path, struct config *config)
{
    site_read(path, config);
    for (const char *line = text_string(&config->problems); *line != '\0';
         line = scan_next_line(line))
        message_print("%.*s", (int)strcspn(line, "\n"), line);
    return config->problems.length == 0;
}

bool site_load_for_recording(const char *path, bool is_quiet, struct config *config)
{
    bool is_there = path == NULL || access(path, R_OK) == 0;
    if (is_quiet && is_there)
        site_read(path, config);
    else
        site_load(path, config);
    return is_there;
}

const char *site_ledger(const struct record_config *config)
{
    return config->central != NULL ? config->central : config->spool;
}
