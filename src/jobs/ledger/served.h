/*
 * How a user reads their own part of a private ledger: from "pcp jobs serve", over a socket.
 *
 * A request is a line of four words, separated by tabs: a verb, the types of record that are
 * wanted, a job's id or nothing, and a path. The reply is a line "ERRNO LENGTH", and that many
 * bytes.
 *
 *     days     ROOT      each day's number, followed by a newline
 *     records  PATH      the caller's lines of a day file, or of a day's folder
 *     suffixes ARCHIVE   those of the archive's files, each followed by a newline
 *     file     PATH      one of those files, or a day's import state
 */
#ifndef JOBS_LEDGER_SERVED_H
#define JOBS_LEDGER_SERVED_H

#include "common/text.h"

enum served_verb { VERB_DAYS, VERB_RECORDS, VERB_SUFFIXES, VERB_FILE, VERB_COUNT };
static const char *const served_verbs[VERB_COUNT] = {"days", "records", "suffixes", "file"};

/* For the server, which must not ask itself. */
void served_disable(void);
/* Whether any answer has come from the server, and so lacks other users' jobs. */
bool served_was_used(void);

/*
 * These are for a path at which the caller got EACCES, and give -EACCES too if no server will
 * answer for it. Threads may call them.
 */

/* Returns a descriptor from which the reply can be read, or a negative errno value. */
int served_open(enum served_verb verb, const char *path, unsigned types, const char *id);
int served_read(enum served_verb verb, const char *path, struct text *reply);

/* libpcp reads only files, so this makes a copy that lasts until exit. For the main thread. */
int served_copy_archive(const char *path);
/* The base name of that copy, or else `path`. */
const char *served_archive(const char *path);

#endif
