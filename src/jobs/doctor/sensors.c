/* Checks of the sources of power and GPU figures. */
#include "jobs/doctor/exam.h"

#include <inttypes.h>

static void check_failures(struct exam *exam)
{
    const struct snapshot *now = &exam->now;
    for (size_t i = 0; i < snapshot_count(now, SENSORS_STATE); i++) {
        int source = snapshot_instance(now, SENSORS_STATE, i);
        const char *name = snapshot_instance_name(now, SENSORS_STATE, source);
        const char *problem = snapshot_string(now, SENSORS_PROBLEM, source);
        if (name == NULL || !snapshot_string_is(now, SENSORS_STATE, source, "failing"))
            continue;
        findings_add(&exam->findings, "sensors", VERDICT_PROBLEM, "%s: %s", name,
                     problem != NULL ? problem : "it has stopped answering");
        findings_remedy(&exam->findings,
                        "it is retried by itself; to do without it, switch it off under [power]");
    }
}

static void check_energy(struct exam *exam)
{
    struct findings *findings = &exam->findings;
    const char *source = exam_string(exam, ENERGY_SOURCE);
    if (source == NULL) {
        findings_add(findings, "energy", VERDICT_ADVICE, "nothing measures the node's power");
        findings_remedy(findings, "load the kernel's ipmi_devintf, acpi_power_meter or "
                                  "intel_rapl_msr, or name a BMC under [power]; then restart pmcd");
    } else if (exam_integer(exam, ENERGY_WHOLE_NODE) == 1) {
        findings_add(findings, "energy", VERDICT_OK, "%s measures the whole node", source);
    } else {
        findings_add(findings, "energy", VERDICT_ADVICE, "%s measures only part of the node",
                     source);
        findings_remedy(findings, "for all of it, load the kernel's ipmi_devintf or "
                                  "acpi_power_meter, or name a BMC under [power]");
    }
}

static void check_gpu_numbers(struct exam *exam)
{
    int64_t count = exam_integer(exam, ERRORS_GPU_IDS);
    if (count <= 0)
        return;
    findings_add(&exam->findings, "gpus", VERDICT_PROBLEM,
                 "jobs used GPUs that their allocations do not name (%s is %" PRId64 ")",
                 exam_metric_name(ERRORS_GPU_IDS), count);
    bool by_minor = snapshot_string_is(&exam->now, CONFIG_GPU_IDS, SINGULAR, "minor");
    findings_remedy(&exam->findings,
                    "if jobs are confined to their GPUs (Slurm: ConstrainDevices=yes), set "
                    "gpu_ids = %s under [power]",
                    by_minor ? "index" : "minor");
}

void check_sensors(struct exam *exam)
{
    check_failures(exam);
    check_energy(exam);
    check_gpu_numbers(exam);
}
