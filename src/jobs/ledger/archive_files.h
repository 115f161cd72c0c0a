/* The files of the archive that a record names: lists them, delivers them and removes them. */
#ifndef JOBS_LEDGER_ARCHIVE_FILES_H
#define JOBS_LEDGER_ARCHIVE_FILES_H

#include "jobs/ledger/delivery.h"

#include <errno.h>

/* Its base name. Null if the record has none, or has a path that could lead anywhere else. */
const char *archive_of(const json_t *record);

/* Returns a descriptor, or a negative errno value. */
int archive_file_open(const struct directory *directory, const char *path);

/* The rest are false after setting the sweep's error. An archive that has gone is no error. */

bool archive_list_files(struct sweep *sweep, const struct directory *directory, const char *archive,
                        struct name_list *files);

/* Copies what the central folder lacks in any form. Nothing is durable until directory_sync_all. */
bool archive_deliver(struct sweep *sweep, const char *archive);
/* The same, for when the spool's copy is about to go: the central one is then durable. */
bool archive_confirm(struct sweep *sweep, const char *archive);

/* Adds what it frees to `freed`, which may be null. */
bool archive_remove(struct sweep *sweep, const struct directory *directory, const char *archive,
                    struct disk_space *freed);

#endif
