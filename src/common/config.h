/* The configuration file. */
#ifndef COMMON_CONFIG_H
#define COMMON_CONFIG_H

#include "common/clock.h"
#include "common/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define KEEP_FOR_EVER INT64_MAX

enum { MAX_LAYOUTS = 8 };

struct layout {
    char *name;
    char *pattern;
};

enum privacy { PRIVACY_AUTO, PRIVACY_ON, PRIVACY_OFF };

/* Each string is null unless it is set. Folders have no final slash. */
struct record_config {
    int64_t interval_ns;
    char *spool;
    char *central;
    char *cluster;
    struct name_list metrics;
    int64_t keep_local_ns;
    int64_t keep_archives_ns;
    int64_t archive_min_duration_ns;
    int64_t sweep_ns;
    mode_t dir_mode;
    mode_t file_mode;
    enum privacy privacy; /* from [agent], since it holds for the metrics too */
};

/* Those up to RAPL can stand for the node, and the first is the best. */
enum power_source {
    POWER_CRAY,
    POWER_DCMI,
    POWER_ACPI,
    POWER_SDR,
    POWER_RAPL,
    POWER_NVML,
    POWER_SOURCE_COUNT,
    POWER_AUTO = POWER_SOURCE_COUNT
};
extern const char *const power_source_names[POWER_SOURCE_COUNT];

enum gpu_ids { GPU_IDS_INDEX, GPU_IDS_MINOR, GPU_IDS_AUTO };
enum bmc_protocol { BMC_IPMI_2_0, BMC_IPMI_1_5 };
enum bmc_privilege { BMC_USER, BMC_OPERATOR, BMC_ADMIN };

/* A BMC ends a session that has been idle for a minute. */
#define MAX_BMC_INTERVAL_NS (30 * SECOND)

/* Each string is null unless it is set. */
struct power_config {
    int64_t interval_ns;
    int64_t timeout_ns;
    bool enabled[POWER_SOURCE_COUNT];
    enum power_source source;
    char *sdr_total;
    bool includes_gpus;
    int64_t bmc_interval_ns; /* 0 unless it is set */
    char *bmc_host;
    char *bmc_user;
    char *bmc_password_file;
    enum bmc_protocol bmc_protocol;
    enum bmc_privilege bmc_privilege;
    char *nvml_library;
    enum gpu_ids gpu_ids;
};

struct config {
    char *root; /* with no final slash, so "" for the live host */
    int64_t linger_ns;
    bool percpu;
    char *admin_group; /* null for none */
    struct layout layouts[MAX_LAYOUTS];
    size_t layout_count;
    struct power_config power;
    struct record_config record;
    struct text problems; /* for the caller to keep them in */
};

/*
 * Always fills in `config`: a wrong line leaves its key at a safe value, and adds a line
 * "FILE:LINE: cause" to `problems`. Returns how many it added.
 */
size_t config_load(const char *path, bool must_exist, struct config *config, struct text *problems);
/* For a spool that the file does not name. */
void config_default_spool(struct config *config, const char *pcp_log_dir);
void config_free(struct config *config);

#endif
