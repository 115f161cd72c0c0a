#include "sensors/launch.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void copy_setting(char copy[PATH_MAX], const char *setting)
{
    snprintf(copy, PATH_MAX, "%s", setting != NULL ? setting : "");
}

void sensors_helper_settings(const struct config *config, uid_t uid, gid_t gid,
                             struct helper_settings *settings)
{
    const struct power_config *power = &config->power;
    memset(settings, 0, sizeof *settings);
    settings->version = PROTOCOL_VERSION;
    settings->uid = uid;
    settings->gid = gid;
    settings->timeout_ns = power->timeout_ns;
    settings->bmc_protocol = power->bmc_protocol;
    settings->bmc_privilege = power->bmc_privilege;
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++) {
        bool has_own = (i == POWER_DCMI || i == POWER_SDR) && power->bmc_interval_ns > 0;
        if (power->enabled[i])
            settings->interval_ns[i] = has_own ? power->bmc_interval_ns : power->interval_ns;
    }
    copy_setting(settings->root, config->root);
    copy_setting(settings->bmc_host, power->bmc_host);
    copy_setting(settings->bmc_user, power->bmc_user);
    copy_setting(settings->bmc_password_file, power->bmc_password_file);
    copy_setting(settings->nvml_library, power->nvml_library);
}

char *find_helper_path(void)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 || program[0] != '/')
        return alloc_string("/proc/self/exe/" HELPER_NAME);
    return alloc_format("%.*s/" HELPER_NAME, (int)(strrchr(program, '/') - program), program);
}

/* An agent that is no longer root can still lend the right to read root's files. */
static void make_read_capability_ambient(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (geteuid() == 0 || syscall(SYS_capget, &header, sets) != 0)
        return;
    sets[0].inheritable |= sets[0].permitted & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    if (syscall(SYS_capset, &header, sets) == 0)
        prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_RAISE, (long)CAP_DAC_READ_SEARCH, 0L, 0L);
}

/* The agent may have threads, so this makes system calls only. 0 and 1 are pmcd's pipes. */
__attribute__((noreturn)) static void exec_helper(const char *path, int socket_fd)
{
    int moved_fd = fcntl(socket_fd, F_DUPFD_CLOEXEC, HELPER_SOCKET_FD + 1);
    int null_fd = open("/dev/null", O_RDWR);
    if (dup2(null_fd, STDIN_FILENO) >= 0 && dup2(null_fd, STDOUT_FILENO) >= 0 &&
        dup2(moved_fd, HELPER_SOCKET_FD) >= 0) {
        make_read_capability_ambient();
        execl(path, path, (char *)NULL);
    }
    _exit(127);
}

int launch_helper(const char *path, const struct helper_settings *settings, pid_t *pid)
{
    int ends[2];
    if (access(path, X_OK) != 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    pid_t child = send(ends[0], settings, sizeof *settings, MSG_DONTWAIT) < 0 ? -1 : fork();
    if (child == 0)
        exec_helper(path, ends[1]);
    int error = errno;
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return -error;
    }
    *pid = child;
    return ends[0];
}
