/*
 * What lets ids outlive the agent. pmdaCache's own file is rewritten in place and has no
 * high-water mark, so this takes its place. docs/internals/storage.md has the format.
 */
#ifndef AGENT_PMDA_JOURNAL_H
#define AGENT_PMDA_JOURNAL_H

#include "common/text.h"

#include <stdbool.h>
#include <sys/types.h>

enum { JOURNAL_COPIES = 2, BOOT_ID_SIZE = 40 };

enum entry_kind {
    ENTRY_LISTED = 'L',
    ENTRY_PAST_NAME = 'P',
    /* Of each of these, the newest for an instance holds. */
    ENTRY_COUNTERS = 'M',
    ENTRY_FINAL_VALUES = 'E',
    ENTRY_OUTAGES = 'W',
};

struct journal_entry {
    enum entry_kind kind;
    uint32_t serial;  /* of the instance domain */
    uint32_t id;      /* 0 for a past name */
    uint64_t key;     /* tells the cgroup from all others of its boot */
    int64_t time_ns;  /* the start, when a past name was last used, or when any other entry was
                         saved (monotonic) */
    const char *text; /* the name, or what was saved */
};

struct journal_copy {
    char *path;
    int fd; /* negative until a rewrite succeeds, and again after a failed write */
    size_t appended_bytes;
    bool failure_logged;
    bool is_new; /* made empty by journal_chown */
};

struct journal {
    struct journal_copy copies[JOURNAL_COPIES];
    char boot_id[BOOT_ID_SIZE];
    struct text unwritten;
    struct text unwritten_for_this_boot;
    size_t rewritten_bytes;
};

/* One copy is in the first folder, and one, for when that is full or damaged, in the second. */
void journal_init(struct journal *journal, const char *folder, const char *spare_folder, int domain,
                  const char *boot_id);
void journal_free(struct journal *journal);

/* For root, before it becomes this user, who may be unable to write in the folders. */
void journal_chown(struct journal *journal, uid_t uid, gid_t gid);

typedef void entry_handler(void *context, const struct journal_entry *entry, bool this_boot);

/* Passes on every whole record. Returns the id above all that may be in use, or 0 if unknown. */
uint32_t journal_read(const struct journal *journal, entry_handler *handler, void *context);

void journal_add(struct journal *journal, const struct journal_entry *entry);
/* These are saved often and are useless after a reboot, so one copy is enough for them. */
void journal_add_for_this_boot(struct journal *journal, const struct journal_entry *entry);
void journal_flush(struct journal *journal);

/* Replaces each copy with the records added since journal_restart. False if none could be. */
void journal_restart(struct journal *journal, uint32_t id_ceiling);
bool journal_replace(struct journal *journal);

/* As journal_replace, for just the copies that have grown too long. */
void journal_compact(struct journal *journal);

/* With `times` at 1, whether a copy is worth compacting. A higher value allows more growth. */
bool journal_is_too_long(const struct journal *journal, size_t times);
bool journal_is_failing(const struct journal *journal);

#endif
