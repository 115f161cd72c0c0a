/* Compresses a file of an archive into blocks in which libpcp can seek. */
#ifndef JOBS_LEDGER_XZ_WRITER_H
#define JOBS_LEDGER_XZ_WRITER_H

/* Calls `progress` after each piece. Returns 0, or a negative errno value. */
int xz_write(int from_fd, int to_fd, void (*progress)(const void *context), const void *context);

#endif
