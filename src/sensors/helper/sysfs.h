/* Meters that are files. They are opened once, since only root can open some of them. */
#ifndef HELPER_SYSFS_H
#define HELPER_SYSFS_H

#include "sensors/helper/source.h"

#include <glob.h>

struct attribute {
    char *path; /* null if there is no such file */
    int fd;
};

/* The paths under `root` that match, in order. Free them with globfree. */
glob_t sysfs_find(const char *root, const char *pattern);

/* A file's first line. Empty if it cannot be read. */
void sysfs_read_line(const char *folder, const char *file, char *line, size_t size);

/* 0 or a negative errno. */
int attribute_open(struct attribute *attribute, const char *folder, const char *file);
/* The number that the file starts with, times `scale`, or NO_READING. */
int64_t attribute_read(struct attribute *attribute, int64_t scale);
void attribute_close(struct attribute *attribute);

#endif
