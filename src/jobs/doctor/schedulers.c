#include "jobs/doctor/schedulers.h"

#include <string.h>

#define SLURM_GATHER "JobAcctGatherType=jobacct_gather/cgroup in slurm.conf"
#define SLURM_CONSTRAIN(what)                                                                      \
    "TaskPlugin=task/cgroup in slurm.conf and Constrain" what "=yes in cgroup.conf"
#define LSF_ACCOUNTING "LSF_PROCESS_TRACKING=Y and LSF_LINUX_CGROUP_ACCT=Y in lsf.conf"
#define LSF_ENFORCE "LSB_RESOURCE_ENFORCE=\"cpu memory\" in lsf.conf"
#define PBS_ENABLE(subsystem) "enable " subsystem " in the configuration of the pbs_cgroups hook"
#define TORQUE_BUILD "a build configured with --enable-cgroups"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): each string has its designator. */
const struct scheduler schedulers[] = {
    {"slurm",
     "Slurm",
     {
         [NEED_CGROUPS] = "ProctrackType=proctrack/cgroup and " SLURM_GATHER,
         [NEED_CPU_TIME] = SLURM_GATHER,
         [NEED_MEMORY] = SLURM_GATHER ", or " SLURM_CONSTRAIN("RAMSpace"),
         [NEED_MEMORY_LIMIT] = SLURM_CONSTRAIN("RAMSpace"),
         [NEED_CPUSET] = SLURM_CONSTRAIN("Cores"),
         [NEED_IO] = "EnableExtraControllers=yes in cgroup.conf, in versions that have it",
     }},
    {"lsf",
     "LSF",
     {
         [NEED_CGROUPS] = LSF_ACCOUNTING,
         [NEED_CPU_TIME] = LSF_ACCOUNTING,
         [NEED_MEMORY] = LSF_ACCOUNTING,
         [NEED_MEMORY_LIMIT] = LSF_ENFORCE ", and bsub -M",
         [NEED_CPUSET] = LSF_ENFORCE ", and an affinity request",
     }},
    {"pbs",
     "PBS",
     {
         [NEED_CGROUPS] = "qmgr -c \"set hook pbs_cgroups enabled = true\"",
         [NEED_CPU_TIME] = PBS_ENABLE("cpuacct"),
         [NEED_MEMORY] = PBS_ENABLE("memory"),
         [NEED_MEMORY_LIMIT] = PBS_ENABLE("memory") ", and request mem",
         [NEED_CPUSET] = PBS_ENABLE("cpuset"),
     }},
    {"torque",
     "Torque",
     {
         [NEED_CGROUPS] = TORQUE_BUILD,
         [NEED_CPU_TIME] = TORQUE_BUILD,
         [NEED_MEMORY] = TORQUE_BUILD,
         [NEED_MEMORY_LIMIT] = "request memory with qsub",
         [NEED_CPUSET] = TORQUE_BUILD,
     }},
    {NULL,
     "the scheduler",
     {
         [NEED_CPU_TIME] = "put each job in a cpuacct cgroup",
         [NEED_MEMORY] = "give each job's cgroup the memory controller",
         [NEED_MEMORY_LIMIT] = "set a memory limit on each job's cgroup",
         [NEED_CPUSET] = "give each job's cgroup the cpuset controller",
         [NEED_IO] = "give each job's cgroup the io controller",
     }},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

const struct scheduler *scheduler_named(const char *name)
{
    const struct scheduler *scheduler = schedulers;
    while (scheduler->name != NULL && (name == NULL || strcmp(scheduler->name, name) != 0))
        scheduler++;
    return scheduler;
}

const char *scheduler_setting(const struct scheduler *scheduler, enum need need)
{
    const char *setting = scheduler->settings[need];
    return setting != NULL ? setting : scheduler_named(NULL)->settings[need];
}
