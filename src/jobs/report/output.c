#include "jobs/report/output.h"

#include "common/alloc.h"
#include "jobs/output/page/page.h"
#include "jobs/output/terminal.h"
#include "jobs/output/writer.h"
#include "jobs/report/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_LINES = 23, MAX_LINES = 40 };

/* One line is left for the prompt. */
static size_t lines_for(const FILE *stream)
{
    if (stream != stdout || !terminal_is_capable())
        return MAX_LINES;
    size_t lines = terminal_size().lines - 1;
    return MIN(MAX(lines, MIN_LINES), MAX_LINES);
}

static bool write_to(const json_t *facts, enum format format, FILE *stream)
{
    if (format == FORMAT_HTML)
        return page_write_report(facts, stream);
    if (format == FORMAT_JSON) {
        writer_json(facts, stream);
    } else {
        struct text screen = {0};
        summary_write(facts, lines_for(stream), &screen);
        fputs(screen.data, stream);
        text_free(&screen);
    }
    return fflush(stream) == 0 && ferror(stream) == 0;
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* Returns an errno value. */
static int write_draft(const json_t *facts, enum format format, int fd, mode_t mode)
{
    /* Some file systems have no modes to set. */
    fchmod(fd, mode & 0777);
    FILE *stream = alloc_checked(fdopen(fd, "w"));
    int error = write_to(facts, format, stream) && fsync(fd) == 0 ? 0 : errno;
    return fclose(stream) == 0 || error != 0 ? error : errno;
}

bool output_write(const json_t *facts, enum format format, const char *path)
{
    /* main reports a failure of standard output. */
    if (path == NULL)
        return write_to(facts, format, stdout);
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        command_message("cannot replace %s: it is not a regular file", path);
        return false;
    }
    /* In a shared folder, another user's file must not decide who may read this one. */
    mode_t mode = exists && status.st_uid == geteuid() ? status.st_mode : usual_mode();
    char *draft = alloc_format("%s.XXXXXX", path);
    int fd = mkstemp(draft);
    int error = fd < 0 ? errno : write_draft(facts, format, fd, mode);
    if (error == 0 && rename(draft, path) != 0)
        error = errno;
    if (error != 0 && fd >= 0)
        unlink(draft);
    if (error != 0)
        command_message("cannot write %s: %s", path, strerror(error));
    free(draft);
    return error == 0;
}
