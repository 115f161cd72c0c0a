#include "common/config_keys.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/interval.h"
#include "common/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

const char *const power_source_names[POWER_SOURCE_COUNT] = {"cray", "dcmi", "acpi",
                                                            "sdr",  "rapl", "nvml"};

static bool means_none(const char *value)
{
    return value[0] == '\0' || strcasecmp(value, "none") == 0;
}

static char *without_final_slashes(const char *path)
{
    char *copy = alloc_string(path);
    for (size_t end = strlen(copy); end > 0 && copy[end - 1] == '/'; end--)
        copy[end - 1] = '\0';
    return copy;
}

static const char *set_root(void *setting, const char *value)
{
    /* Kept even when wrong: no figures are better than those of the wrong host. */
    char **root = setting;
    free(*root);
    *root = without_final_slashes(value);

    struct stat status;
    if (value[0] != '/')
        return "is not an absolute path";
    return stat(value, &status) == 0 && S_ISDIR(status.st_mode) ? NULL : "is not a directory";
}

/* The folder is not looked at: it may be on a server that hangs. */
static const char *set_folder(void *setting, const char *value)
{
    if (means_none(value))
        return NULL;
    if (value[0] != '/')
        return "is not an absolute path";
    if (value[strspn(value, "/")] == '\0')
        return "is the root folder";
    *(char **)setting = without_final_slashes(value);
    return NULL;
}

static const char *set_time(void *setting, const char *value)
{
    return interval_parse(value, setting) ? NULL : "is not a time such as 150 or 2min";
}

static const char *set_period(void *setting, const char *value)
{
    int64_t length_ns = 0;
    const char *error = set_time(&length_ns, value);
    if (error == NULL && length_ns < 10 * MILLISECOND)
        error = "is less than 0.01 seconds";
    if (error == NULL)
        *(int64_t *)setting = length_ns;
    return error;
}

static const char *set_retention(void *setting, const char *value)
{
    int64_t length_ns = KEEP_FOR_EVER;
    /* A wrong value removes nothing. */
    *(int64_t *)setting = length_ns;
    if (strcasecmp(value, "for ever") != 0 && strcasecmp(value, "forever") != 0) {
        if (!interval_parse(value, &length_ns))
            return "is not a time such as 7 days, or for ever";
        /* 90 is meant as days and 6m as months, and what is removed does not come back. */
        if (length_ns > 0 && (length_ns < HOUR || isdigit((uint8_t)value[strlen(value) - 1])))
            return "has no unit, or is under an hour: write it as in 90 days";
    }
    *(int64_t *)setting = length_ns;
    return NULL;
}

static bool set_time_within(int64_t *setting, const char *value, int64_t min_ns, int64_t max_ns)
{
    int64_t length_ns = 0;
    if (!interval_parse(value, &length_ns) || length_ns < min_ns || length_ns > max_ns)
        return false;
    *setting = length_ns;
    return true;
}

/*
 * Finer RAPL readings betray what other users compute (CVE-2020-8694). Coarser ones could miss a
 * wrap, or overrun the GPU driver's buffer of samples.
 */
static const char *set_sensor_interval(void *setting, const char *value)
{
    return set_time_within(setting, value, 100 * MILLISECOND, 10 * SECOND)
               ? NULL
               : "is not a time from 0.1 to 10 seconds";
}

static const char *set_sensor_wait(void *setting, const char *value)
{
    return set_time_within(setting, value, 100 * MILLISECOND, MAX_BMC_INTERVAL_NS)
               ? NULL
               : "is not a time from 0.1 to 30 seconds";
}

/* The setting is an enum that counts as the words do. */
static bool set_word(void *setting, const char *value, const char *const *words, size_t count)
{
    for (unsigned int i = 0; i < count; i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *(unsigned int *)setting = i;
            return true;
        }
    }
    return false;
}

static const char *set_switch(void *setting, const char *value)
{
    static const char *const words[] = {"off", "on", "no", "yes", "false", "true", "0", "1"};
    unsigned int position = 0;
    if (!set_word(&position, value, words, COUNT_OF(words)))
        return "is neither on nor off";
    *(bool *)setting = position % 2 == 1;
    return NULL;
}

static const char *set_source(void *setting, const char *value)
{
    if (strcasecmp(value, "auto") == 0)
        *(enum power_source *)setting = POWER_AUTO;
    else if (!set_word(setting, value, power_source_names, POWER_RAPL + 1))
        return "is not auto, cray, dcmi, acpi, sdr or rapl";
    return NULL;
}

static const char *set_gpu_ids(void *setting, const char *value)
{
    static const char *const words[] = {"index", "minor", "auto"};
    return set_word(setting, value, words, COUNT_OF(words)) ? NULL : "is not auto, index or minor";
}

static const char *set_privacy(void *setting, const char *value)
{
    /* Whoever sets this may mean to keep others out, so a wrong value does. */
    bool is_on = true;
    bool is_auto = strcasecmp(value, "auto") == 0;
    bool is_valid = is_auto || set_switch(&is_on, value) == NULL;
    enum privacy chosen = is_on ? PRIVACY_ON : PRIVACY_OFF;
    *(enum privacy *)setting = is_auto ? PRIVACY_AUTO : chosen;
    return is_valid ? NULL : "is not auto, on or off";
}

static const char *set_protocol(void *setting, const char *value)
{
    static const char *const words[] = {"2.0", "1.5"};
    return set_word(setting, value, words, COUNT_OF(words)) ? NULL : "is neither 2.0 nor 1.5";
}

static const char *set_privilege(void *setting, const char *value)
{
    static const char *const words[] = {"user", "operator", "admin"};
    return set_word(setting, value, words, COUNT_OF(words)) ? NULL
                                                            : "is not user, operator or admin";
}

static const char *set_name(void *setting, const char *value)
{
    if (!means_none(value))
        *(char **)setting = alloc_string(value);
    return NULL;
}

static const char *set_file(void *setting, const char *value)
{
    return means_none(value) || value[0] == '/' ? set_name(setting, value)
                                                : "is not an absolute path";
}

static const char *set_bmc_host(void *setting, const char *value)
{
    return strpbrk(value, "@/, \t") == NULL ? set_name(setting, value)
                                            : "is not one HOST or HOST:PORT";
}

static const char *set_bmc_user(void *setting, const char *value)
{
    return strlen(value) <= 16 ? set_name(setting, value) : "is longer than IPMI's 16 characters";
}

static const char *reject_password(void *setting, const char *value)
{
    (void)setting;
    (void)value;
    return "does not belong in this file, which all may read: use bmc_password_file";
}

static const char *add_names(void *setting, const char *value)
{
    for (const char *at = means_none(value) ? "" : value; *(at += strspn(at, ", \t")) != '\0';) {
        size_t length = strcspn(at, ", \t");
        name_list_add(setting, at, length);
        at += length;
    }
    return NULL;
}

static const char *set_mode(mode_t *setting, const char *value, mode_t needed, const char *error)
{
    /* Whoever sets a mode may mean to keep others out, so a wrong value lets in no one. */
    *setting = needed;
    size_t digits = strspn(value, "01234567");
    if (value[digits] != '\0' || digits < 3 || digits > (value[0] == '0' ? 5 : 4))
        return "is not an octal mode such as 0755";
    mode_t mode = (mode_t)strtoul(value, NULL, 8);
    if ((mode & needed) != needed)
        return error;
    *setting = mode;
    return NULL;
}

static const char *set_dir_mode(void *setting, const char *value)
{
    return set_mode(setting, value, S_IRWXU, "does not let the owner read, write and enter");
}

static const char *set_file_mode(void *setting, const char *value)
{
    return set_mode(setting, value, S_IRUSR | S_IWUSR, "does not let the owner read and write");
}

static const char *check_pattern(const char *pattern)
{
    const char *job = strstr(pattern, "{job}");
    const char *step = strstr(pattern, "{step}");
    if (pattern[0] != '/' || strstr(pattern, "//") != NULL || scan_ends_with(pattern, "/"))
        return "is not a cgroup path such as /sge/{job}";
    if (job == NULL || strstr(job + 1, "{job}") != NULL)
        return "must have {job} once";
    for (const char *at = strchr(pattern, '{'); at != NULL; at = strchr(at + 1, '{')) {
        if (at != job && at != step && (strncmp(at, "{uid}", 5) != 0 || at > strchrnul(job, '/')))
            return "may have only {uid}, {job} and {step}, in that order";
    }
    const char *below = strchr(job, '/');
    if (below == NULL ? step != NULL
                      : step == NULL || step < below || strchr(below + 1, '/') != NULL)
        return "must end with the job's directory, or with the step's just beneath it";
    return NULL;
}

const char *config_add_layout(struct config *config, const char *name, const char *pattern)
{
    if (config->layout_count == MAX_LAYOUTS)
        return "is one layout too many";
    const char *error = check_pattern(pattern);
    if (error == NULL)
        config->layouts[config->layout_count++] =
            (struct layout){alloc_string(name), alloc_string(pattern)};
    return error;
}

#define AT(member) offsetof(struct config, member)

const struct config_key config_keys[] = {
    {"agent", "root", AT(root), set_root},
    {"agent", "linger", AT(linger_ns), set_time},
    {"agent", "percpu", AT(percpu), set_switch},
    {"agent", "admin_group", AT(admin_group), set_name},
    {"agent", "private", AT(record.privacy), set_privacy},
    {"power", "interval", AT(power.interval_ns), set_sensor_interval},
    {"power", "timeout", AT(power.timeout_ns), set_sensor_wait},
    {"power", "cray", AT(power.enabled[POWER_CRAY]), set_switch},
    {"power", "dcmi", AT(power.enabled[POWER_DCMI]), set_switch},
    {"power", "acpi", AT(power.enabled[POWER_ACPI]), set_switch},
    {"power", "sdr", AT(power.enabled[POWER_SDR]), set_switch},
    {"power", "rapl", AT(power.enabled[POWER_RAPL]), set_switch},
    {"power", "nvml", AT(power.enabled[POWER_NVML]), set_switch},
    {"power", "source", AT(power.source), set_source},
    {"power", "sdr_total", AT(power.sdr_total), set_name},
    {"power", "includes_gpus", AT(power.includes_gpus), set_switch},
    {"power", "bmc_interval", AT(power.bmc_interval_ns), set_sensor_wait},
    {"power", "bmc_host", AT(power.bmc_host), set_bmc_host, .never_echo = true},
    {"power", "bmc_user", AT(power.bmc_user), set_bmc_user, .never_echo = true},
    {"power", "bmc_password", 0, reject_password, .never_echo = true},
    {"power", "bmc_password_file", AT(power.bmc_password_file), set_file, .never_echo = true},
    {"power", "bmc_protocol", AT(power.bmc_protocol), set_protocol},
    {"power", "bmc_privilege", AT(power.bmc_privilege), set_privilege},
    {"power", "nvml_library", AT(power.nvml_library), set_file},
    {"power", "gpu_ids", AT(power.gpu_ids), set_gpu_ids},
    {"record", "interval", AT(record.interval_ns), set_period},
    {"record", "spool", AT(record.spool), set_folder},
    {"record", "central", AT(record.central), set_folder},
    {"record", "cluster", AT(record.cluster), set_name},
    {"record", "metrics", AT(record.metrics), add_names, .adds_up = true},
    {"record", "keep_local", AT(record.keep_local_ns), set_retention},
    {"record", "keep_archives", AT(record.keep_archives_ns), set_retention},
    {"record", "archive_min_duration", AT(record.archive_min_duration_ns), set_time},
    {"record", "sweep", AT(record.sweep_ns), set_period},
    {"record", "dir_mode", AT(record.dir_mode), set_dir_mode},
    {"record", "file_mode", AT(record.file_mode), set_file_mode},
};
const size_t config_key_count = COUNT_OF(config_keys);

void config_set_defaults(struct config *config)
{
    *config = (struct config){
        .root = alloc_string(""),
        .linger_ns = 150 * SECOND,
        .percpu = true,
        .power = {.interval_ns = SECOND,
                  .timeout_ns = 5 * SECOND,
                  .source = POWER_AUTO,
                  .includes_gpus = true,
                  .gpu_ids = GPU_IDS_AUTO},
        .record = {.interval_ns = 10 * SECOND,
                   .keep_local_ns = 7 * DAY,
                   .keep_archives_ns = KEEP_FOR_EVER,
                   .sweep_ns = 300 * SECOND,
                   .dir_mode = 0755,
                   .file_mode = 0644},
    };
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++)
        config->power.enabled[i] = true;
}

void config_default_spool(struct config *config, const char *pcp_log_dir)
{
    if (config->record.spool == NULL)
        config->record.spool = alloc_format("%s/linux_cgroups", pcp_log_dir);
}

void config_free(struct config *config)
{
    free(config->root);
    free(config->admin_group);
    text_free(&config->problems);
    for (size_t i = 0; i < config->layout_count; i++) {
        free(config->layouts[i].name);
        free(config->layouts[i].pattern);
    }
    free(config->power.sdr_total);
    free(config->power.bmc_host);
    free(config->power.bmc_user);
    free(config->power.bmc_password_file);
    free(config->power.nvml_library);
    free(config->record.spool);
    free(config->record.central);
    free(config->record.cluster);
    name_list_free(&config->record.metrics);
    *config = (struct config){0};
}
