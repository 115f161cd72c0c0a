/*
 * The files of one archive, which only ever grow by whole records. No descriptor is kept between
 * calls. Errors are negative errno values; after one, archive_resume must come first again.
 */
#ifndef JOBS_ARCHIVE_ARCHIVE_H
#define JOBS_ARCHIVE_ARCHIVE_H

#include "jobs/archive/format.h"
#include "jobs/ledger/shelf.h"

struct archive {
    const struct shelf *shelf;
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

/* Of an archive that does not exist yet, `label` must have been filled in. */
int archive_append(struct archive *archive, const struct addition *addition);

/* Completes the index, and syncs the files and their folder. */
int archive_seal(struct archive *archive);
void archive_discard(struct archive *archive);

/* The caller frees it. */
char *archive_path(const struct archive *archive, int32_t volume);
int archive_open_file(const struct archive *archive, const char *path, int flags);

#endif
