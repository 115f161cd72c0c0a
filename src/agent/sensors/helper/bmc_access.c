#include "agent/sensors/helper/source.h"
#include "common/alloc.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* SMBIOS record 38 describes a BMC, whose driver may be loaded after pmcd has started. */
static bool firmware_lists_bmc(const char *root)
{
    glob_t found = file_find(root, "/sys/firmware/dmi/entries/38-*");
    bool listed = found.gl_pathc > 0;
    globfree(&found);
    return listed;
}

enum outcome bmc_find_device(const struct helper_settings *settings, char path[PATH_MAX])
{
    static const char *const names[] = {"/dev/ipmi0", "/dev/ipmi/0", "/dev/ipmidev/0"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat status;
        if (snprintf(path, PATH_MAX, "%s%s", settings->root, names[i]) >= PATH_MAX)
            continue;
        int error = stat(path, &status) != 0 ? errno : 0;
        if (error == EACCES)
            return source_cannot_open(path, error);
        if (error == 0 && S_ISCHR(status.st_mode))
            return OUTCOME_DONE;
    }
    if (firmware_lists_bmc(settings->root))
        return source_failed("the node has a BMC but no /dev/ipmi0: load ipmi_si and ipmi_devintf");
    return OUTCOME_ABSENT;
}

char *bmc_host_name(const struct helper_settings *settings)
{
    char node[HOST_NAME_MAX + 1] = "";
    gethostname(node, sizeof node - 1);
    struct text name = {0};
    text_append(&name, "");
    for (const char *at = settings->bmc_host; *at != '\0';) {
        if (scan_literal(&at, "{host}"))
            text_append_bytes(&name, node, strcspn(node, "."));
        else
            text_append_bytes(&name, at++, 1);
    }
    return name.data;
}

static enum outcome check_password_file(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return source_failed("bmc_password_file is not a regular file");
    if (status.st_uid != 0)
        return source_failed("bmc_password_file is refused: it must belong to root");
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
        return source_failed("bmc_password_file is refused: its mode is %04o, and must be 0600",
                             status.st_mode & ALLPERMS);
    return OUTCOME_DONE;
}

static enum outcome read_password(int fd, size_t longest, char password[BMC_PASSWORD_SIZE])
{
    char content[2 * BMC_PASSWORD_SIZE] = "";
    ssize_t size = read(fd, content, sizeof content - 1);
    size_t length = strcspn(content, "\r\n");
    enum outcome outcome = OUTCOME_DONE;
    if (size < 0)
        outcome = source_failed("cannot read bmc_password_file: %s", strerror(errno));
    else if (length == 0 || length > longest ||
             length + strspn(content + length, "\r\n") != (size_t)size)
        outcome =
            source_failed("bmc_password_file must hold one line of 1 to %zu characters", longest);
    else
        snprintf(password, BMC_PASSWORD_SIZE, "%.*s", (int)length, content);
    explicit_bzero(content, sizeof content);
    return outcome;
}

enum outcome bmc_read_password(const struct helper_settings *settings,
                               char password[BMC_PASSWORD_SIZE])
{
    password[0] = '\0';
    if (settings->bmc_password_file[0] == '\0')
        return OUTCOME_DONE;
    int fd = open(settings->bmc_password_file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return source_cannot_open("bmc_password_file", errno);
    enum outcome outcome = check_password_file(fd);
    if (outcome == OUTCOME_DONE)
        outcome = read_password(fd, settings->bmc_protocol == BMC_IPMI_1_5 ? 16 : 20, password);
    close(fd);
    return outcome;
}
