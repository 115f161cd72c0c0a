#include "agent/pmda/privileges.h"

#include "agent/cgroup/cgroup.h"
#include "agent/cgroup/hierarchy.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

static struct capability {
    const char *name;
    cap_value_t value;
    bool needed;
} capabilities[] = {
    /* Together, another user's /proc/PID/environ and io. */
    {"cap_dac_read_search", CAP_DAC_READ_SEARCH, true},
    {"cap_sys_ptrace", CAP_SYS_PTRACE, true},
    /* One of these, for per-CPU counters on v2. */
    {"cap_perfmon", CAP_PERFMON, false},
    {"cap_sys_admin", CAP_SYS_ADMIN, false},
};
enum { PERFMON = 2, SYS_ADMIN = 3 };

bool user_ids_find(const char *name, struct user_ids *ids)
{
    const struct passwd *entry = getpwnam(name);
    if (entry != NULL)
        *ids = (struct user_ids){entry->pw_uid, entry->pw_gid};
    return entry != NULL;
}

static bool has(cap_t set, cap_value_t capability, cap_flag_t flag)
{
    cap_flag_value_t value = CAP_CLEAR;
    return cap_get_flag(set, capability, flag, &value) == 0 && value == CAP_SET;
}

static bool is_priority_denied;

/*
 * On a full node an agent of ordinary priority waits tens of milliseconds for a CPU, and a dying
 * step does not wait for it. This changes when the agent runs, not for how long. From Linux 6.12 a
 * short slice lets it in sooner still. Workers get neither.
 */
void privileges_raise_priority(const struct config *config)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, SCHED_FLAG_RESET_ON_FORK,
                    PRIO_MIN,          0,           100 * MICROSECOND};
    if (syscall(SYS_sched_setattr, 0, &attributes, 0U) == 0)
        return;
    int error = errno;
    cap_t current = alloc_checked(cap_get_proc());
    is_priority_denied = (error == EPERM || error == EACCES) && config->root[0] == '\0' &&
                         has(current, CAP_SYS_NICE, CAP_EFFECTIVE);
    cap_free(current);
    if (is_priority_denied)
        log_message("may not raise its priority (%s): on a busy node it can miss the final figures "
                    "of steps; see pcp jobs doctor",
                    strerror(error));
    attributes.nice = getpriority(PRIO_PROCESS, 0);
    syscall(SYS_sched_setattr, 0, &attributes, 0U);
}

bool privileges_priority_is_denied(void)
{
    return is_priority_denied;
}

/* Makes just the needed ones effective, and if `permanently` gives up the others. */
static void apply(bool permanently)
{
    cap_t current = alloc_checked(cap_get_proc());
    cap_t wanted = alloc_checked(permanently ? cap_init() : cap_dup(current));
    cap_clear_flag(wanted, CAP_EFFECTIVE);
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        if (!capabilities[i].needed || !has(current, capabilities[i].value, CAP_PERMITTED))
            continue;
        cap_set_flag(wanted, CAP_PERMITTED, 1, &capabilities[i].value, CAP_SET);
        cap_set_flag(wanted, CAP_EFFECTIVE, 1, &capabilities[i].value, CAP_SET);
    }
    if (cap_set_proc(wanted) != 0)
        log_message("cannot give up capabilities: %s", strerror(errno));
    cap_free(wanted);
    cap_free(current);
}

static bool perf_is_allowed(const struct hierarchy *hierarchy)
{
    apply(false);
    int cgroup_fd = open(hierarchy->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int counter_fd = probe_open_cpu_clock(cgroup_fd, 0);
    if (counter_fd >= 0)
        close(counter_fd);
    if (cgroup_fd >= 0)
        close(cgroup_fd);
    return counter_fd != -EACCES && counter_fd != -EPERM;
}

/* CAP_SYS_ADMIN is nearly root, and kept only where the kernel shows that nothing less will do. */
static void choose_perf_capability(const struct config *config)
{
    struct hierarchies hierarchies = {0};
    hierarchies_update(&hierarchies, config->root);
    hierarchy_set unified = hierarchies.unified & hierarchies.mounted;
    const struct hierarchy *mount =
        unified != 0 ? &hierarchies.items[hierarchy_first(unified)] : NULL;
    if (config->percpu && mount != NULL && mount->live && !perf_is_allowed(mount)) {
        capabilities[PERFMON].needed = true;
        bool is_unified = strcmp(hierarchies_mode(&hierarchies), "unified") == 0;
        if (is_unified && !perf_is_allowed(mount)) {
            capabilities[SYS_ADMIN].needed = true;
            capabilities[SYS_ADMIN].needed = perf_is_allowed(mount);
            capabilities[PERFMON].needed = !capabilities[SYS_ADMIN].needed;
        }
    }
    hierarchies_free(&hierarchies);
}

void privileges_drop(const struct user_ids *ids, const struct config *config)
{
    if (geteuid() == 0 && ids->uid != 0 &&
        (prctl(PR_SET_KEEPCAPS, 1L) != 0 || setgroups(0, NULL) != 0 ||
         setresgid(ids->gid, ids->gid, ids->gid) != 0 ||
         setresuid(ids->uid, ids->uid, ids->uid) != 0))
        log_message("cannot become user %u: %s", ids->uid, strerror(errno));
    choose_perf_capability(config);
    apply(true);

    /* Other programs run as this user, and must not find environments in our memory. */
    prctl(PR_SET_KEEPCAPS, 0L);
    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    prctl(PR_SET_DUMPABLE, 0L);
}

void privileges_describe(bool held, struct text *names)
{
    cap_t current = alloc_checked(cap_get_proc());
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        if (capabilities[i].needed && has(current, capabilities[i].value, CAP_EFFECTIVE) == held)
            text_list_add(names, capabilities[i].name);
    }
    cap_free(current);
}
