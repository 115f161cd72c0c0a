/*
 * Writes a version 2 PCP archive, as LOGARCHIVE(5) lays it out. docs/internals/storage.md says why
 * libpcp_import is not used. The files only ever grow by whole records, and no descriptor is kept
 * between calls. Errors are negative errno values; after one, call archive_resume again.
 */
#ifndef JOBS_PCP_ARCHIVE_WRITER_H
#define JOBS_PCP_ARCHIVE_WRITER_H

#include "common/text.h"
#include "jobs/ledger/directory.h"
#include "jobs/pcp/compat.h"

#include <stdbool.h>

/* The kinds of record. Each function appends one to a buffer. */

enum {
    WORD_BYTES = 4,
    LABEL_BYTES = 132,
    LABEL_VOLUME_OFFSET = 20,
    INDEX_ENTRY_BYTES = 20,
    VOLUME_OF_META = -1,
    VOLUME_OF_INDEX = -2,
};

enum meta_tag { TAG_DESCRIPTION = 1, TAG_INSTANCES, TAG_LABELS, TAG_HELP };

struct index_entry {
    int64_t time_ns;
    uint32_t volume;
    uint32_t meta_offset;
    uint32_t data_offset;
};

struct named_instance {
    int id;
    char *name;
};

struct archive_value {
    const pmDesc *description;
    const pmValue *value; /* null for 0 */
    int instance;
    bool in_block;
};

uint32_t format_read_word(const char *bytes);
void format_set_word(char *bytes, uint32_t word);

/* Events are not: their values have an inner structure. */
bool format_takes_type(int type);

void format_label(struct text *out, const char *host, const char *zone, int64_t start_ns);

void format_description(struct text *out, const pmDesc *description, const char *name);
/* `kind` is of PM_TEXT_*, and `level` of PM_LABEL_*. */
void format_help(struct text *out, uint32_t kind, uint32_t subject, const char *help);
void format_labels(struct text *out, int64_t time_ns, uint32_t level, uint32_t subject,
                   const pmLabelSet *sets, size_t count);
void format_instances(struct text *out, int64_t time_ns, pmInDom indom,
                      const struct named_instance *instances, size_t count);

/* The values of a metric must be adjacent. With none, the record is a mark. */
void format_sample(struct text *out, int64_t time_ns, const struct archive_value *values,
                   size_t count);

struct archive {
    const struct directory *directory;
    char *base; /* relative to it */
    char label[LABEL_BYTES];
    /* The ends of the files, and the time of the last sample: all 0 while there is none. */
    struct index_entry end;
    uint32_t last_length;    /* of the last sample */
    uint32_t indexed_offset; /* in the volume, of the last entry of the index */
};

struct addition {
    struct text meta;
    struct text data;
    int64_t first_ns;
    int64_t last_ns;
    bool has_descriptions;
};

static inline bool archive_exists(const struct archive *archive)
{
    return archive->end.time_ns != 0;
}

/*
 * Cuts off whatever a crash or a full disk has torn, and removes an archive that has no sample
 * left. `meta` gets the records of the metadata, without the label.
 */
int archive_resume(struct archive *archive, struct text *meta);

/*
 * Of an archive that does not exist yet, `label` must have been filled in. Gives -ENOSPC rather
 * than take the room that is left to records.
 */
int archive_append(struct archive *archive, const struct addition *addition);

/* Completes the index, and syncs the files and their folder. */
int archive_seal(struct archive *archive);
void archive_discard(struct archive *archive);

#endif
