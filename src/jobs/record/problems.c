#include "jobs/record/problems.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"
#include "jobs/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { RESERVED_BYTES = 4096 };

static const char *const endings[PROBLEM_COUNT] = {
    [PROBLEM_SOURCE] = "the agent answers again",
    [PROBLEM_ARCHIVES] = "archives can be written again",
    [PROBLEM_LEDGER] = "the ledger can be written again",
    [PROBLEM_CHECKPOINT] = "the checkpoint can be written again",
};

/* In place, and with a block in reserve, so that it can say that the disk is full. */
static void save(struct problems *problems)
{
    struct text all = {0};
    for (size_t i = 0; i < PROBLEM_COUNT; i++) {
        if (problems->lines[i] != NULL)
            text_append_format(&all, "%s\n", problems->lines[i]);
    }
    problems->unsaved = lseek(problems->fd, 0, SEEK_SET) != 0 ||
                        file_write_all(problems->fd, &all) != 0 ||
                        ftruncate(problems->fd, (off_t)all.length) != 0;
    fallocate(problems->fd, FALLOC_FL_KEEP_SIZE, 0, RESERVED_BYTES);
    text_free(&all);
}

int problems_publish(struct problems *problems, const struct directory *spool, const char *path)
{
    problems->fd = directory_create(spool, path, O_WRONLY);
    problems->is_published = problems->fd >= 0;
    if (problems->fd < 0)
        return problems->fd;
    save(problems);
    return 0;
}

void problems_withdraw(struct problems *problems)
{
    if (!problems->is_published)
        return;
    problems->unsaved = ftruncate(problems->fd, 0) != 0;
    problems->is_published = false;
    close(problems->fd);
}

void problems_free(struct problems *problems)
{
    for (size_t i = 0; i < PROBLEM_COUNT; i++)
        free(problems->lines[i]);
}

void problems_set(struct problems *problems, enum problem_kind kind, char *lines)
{
    char *old = problems->lines[kind];
    bool changed = old != NULL && lines != NULL ? strcmp(old, lines) != 0 : old != lines;
    problems->lines[kind] = lines;
    problems->has_failed = problems->has_failed || (lines != NULL && endings[kind] != NULL);
    free(old);
    if (problems->is_published && (changed || problems->unsaved))
        save(problems);
    if (!changed)
        return;
    if (lines == NULL && endings[kind] != NULL)
        message_print("%s", endings[kind]);
    for (const char *at = lines; at != NULL && *at != '\0'; at = scan_next_line(at))
        message_print("%.*s", (int)strcspn(at, "\n"), at);
}
