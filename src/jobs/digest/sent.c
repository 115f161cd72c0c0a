#include "jobs/digest/sent.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/model/job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static void append_key(struct text *text, const char *user, const char *id)
{
    text_append_printable(text, user);
    text_append(text, " ");
    text_append_printable(text, id);
}

/* Ids wrap, so an old line is of another job. */
static void read_lines(struct sent_jobs *sent, char *content, int64_t since_ns)
{
    for (char *line = NULL; (line = strsep(&content, "\r\n")) != NULL;) {
        const char *at = line;
        uint32_t end_s = 0;
        if (scan_number32(&at, &end_s) && scan_literal(&at, " ") &&
            end_s * SECOND >= since_ns - MAX_REQUEUE_NS)
            hash_intern(&sent->keys, at);
    }
}

int sent_jobs_open(struct sent_jobs *sent, const char *folder, bool for_writing, int64_t since_ns)
{
    char *path = alloc_format("%s/" SENT_FILE, folder);
    int flags = for_writing ? O_RDWR | O_APPEND | O_CREAT : O_RDONLY;
    /* Root may run this in a folder that the recorder's user can write to. */
    *sent = (struct sent_jobs){open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)};
    int status = sent->fd >= 0 ? 0 : -errno;
    free(path);
    if (status == 0 && for_writing && flock(sent->fd, LOCK_EX | LOCK_NB) != 0)
        status = -errno;
    struct text content = {0};
    if (status == 0)
        status = file_read_all(sent->fd, INT32_MAX, &content);
    /* A crash or an editor can leave the last line without its end. */
    if (status == 0 && for_writing && content.length > 0 &&
        content.data[content.length - 1] != '\n')
        status = write(sent->fd, "\n", 1) == 1 ? 0 : -errno;
    read_lines(sent, content.data, since_ns);
    text_free(&content);
    return status == -ENOENT && !for_writing ? 0 : status;
}

void sent_jobs_close(struct sent_jobs *sent)
{
    if (sent->fd >= 0)
        close(sent->fd);
    hash_free_with_items(&sent->keys);
}

bool sent_jobs_have(const struct sent_jobs *sent, const char *user, const char *id)
{
    struct text key = {0};
    append_key(&key, user, id);
    bool has = hash_has_name(&sent->keys, key.data);
    text_free(&key);
    return has;
}

void sent_jobs_format(struct text *lines, int64_t end_ns, const char *user, const char *id)
{
    text_append_format(lines, "%lld ", (long long)(end_ns / SECOND));
    append_key(lines, user, id);
    text_append(lines, "\n");
}

int sent_jobs_append(struct sent_jobs *sent, const struct text *lines)
{
    sent->size = lseek(sent->fd, 0, SEEK_END);
    if (sent->size < 0)
        return -errno;
    int status = file_write_all(sent->fd, lines);
    if (status == 0 && fsync(sent->fd) != 0)
        status = -errno;
    if (status < 0)
        sent_jobs_undo(sent);
    return status;
}

int sent_jobs_undo(const struct sent_jobs *sent)
{
    return ftruncate(sent->fd, sent->size) == 0 && fsync(sent->fd) == 0 ? 0 : -errno;
}
