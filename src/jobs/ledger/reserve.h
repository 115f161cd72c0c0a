/*
 * A file whose blocks were set aside while the disk had room. The records that the ledger has no
 * room for wait in it, and so outlive the recorder.
 */
#ifndef JOBS_LEDGER_RESERVE_H
#define JOBS_LEDGER_RESERVE_H

#include "jobs/ledger/shelf.h"

#include <jansson.h>

enum { RESERVE_BYTES = 16 << 20 };

/* All zeros is a reserve that is not open, and takes nothing. */
struct reserve {
    const struct shelf *spool;
    bool is_used;
    bool is_full_size;
};

/* Hands what an earlier process left to `take`. A file that cannot be read is left alone. */
void reserve_open(struct reserve *reserve, const struct shelf *spool,
                  void (*take)(void *context, const json_t *record), void *context);

/* Appends and syncs as many of the lines as fit. */
void reserve_add(struct reserve *reserve, const struct text *lines);

/* For when all its records are in the ledger: empties it, and sets the blocks aside again. */
void reserve_renew(struct reserve *reserve);

#endif
