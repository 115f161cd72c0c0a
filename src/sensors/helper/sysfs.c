#include "sensors/helper/sysfs.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

glob_t sysfs_find(const char *root, const char *pattern)
{
    struct text whole = {0};
    for (const char *at = root; *at != '\0'; at++)
        text_append_format(&whole, "%s%c", strchr("*?[\\", *at) != NULL ? "\\" : "", *at);
    text_append(&whole, pattern);
    glob_t found = {0};
    if (glob(whole.data, GLOB_NOSORT, NULL, &found) == 0)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_paths);
    text_free(&whole);
    return found;
}

void sysfs_read_line(const char *folder, const char *file, char *line, size_t size)
{
    char *path = alloc_format("%s/%s", folder, file);
    struct text content = {0};
    file_read(path, size, &content);
    snprintf(line, size, "%.*s", (int)strcspn(text_string(&content), "\n"), text_string(&content));
    text_free(&content);
    free(path);
}

int attribute_open(struct attribute *attribute, const char *folder, const char *file)
{
    *attribute = (struct attribute){.path = alloc_format("%s/%s", folder, file)};
    attribute->fd = open(attribute->path, O_RDONLY | O_CLOEXEC);
    int status = attribute->fd < 0 ? -errno : 0;
    if (status < 0)
        attribute_close(attribute);
    return status;
}

/* Outside sysfs, a file may be replaced by a new one. */
static void follow_replacement(struct attribute *attribute)
{
    struct stat status;
    if (fstat(attribute->fd, &status) == 0 && status.st_nlink > 0)
        return;
    if (attribute->fd >= 0)
        close(attribute->fd);
    attribute->fd = open(attribute->path, O_RDONLY | O_CLOEXEC);
}

int64_t attribute_read(struct attribute *attribute, int64_t scale)
{
    if (attribute->path == NULL)
        return NO_READING;
    follow_replacement(attribute);
    char content[96] = "";
    const char *at = content;
    uint64_t number = 0;
    if (pread(attribute->fd, content, sizeof content - 1, 0) <= 0 || !scan_number(&at, &number) ||
        strchr(" \n", *at) == NULL || number > (uint64_t)(INT64_MAX / scale))
        return NO_READING;
    return (int64_t)number * scale;
}

void attribute_close(struct attribute *attribute)
{
    if (attribute->path != NULL && attribute->fd >= 0)
        close(attribute->fd);
    free(attribute->path);
    attribute->path = NULL;
}
