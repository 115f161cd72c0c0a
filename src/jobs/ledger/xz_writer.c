#include "jobs/ledger/xz_writer.h"

#include "common/file.h"

#include <errno.h>
#include <lzma.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * libpcp decodes a whole block to read any byte of it, and keeps four. A report reads only the
 * label and the last samples, so a large file's first and last blocks are short.
 */
enum {
    BLOCK_BYTES = 2 << 20,
    FIRST_BLOCK_BYTES = 4 << 10,
    LAST_BLOCK_BYTES = 256 << 10,
    SMALL_FILE_BYTES = 512 << 10,
    PIECE_BYTES = 32 << 10,
};

static off_t block_end(off_t start, off_t size)
{
    if (size <= SMALL_FILE_BYTES || size - start <= LAST_BLOCK_BYTES)
        return size;
    return start == 0 ? FIRST_BLOCK_BYTES : MIN(start + BLOCK_BYTES, size - LAST_BLOCK_BYTES);
}

/* Preset 6 saves a tenth more than preset 1, and takes four times as long. */
static int begin(lzma_stream *coder, off_t size)
{
    lzma_options_lzma options;
    lzma_lzma_preset(&options, size <= SMALL_FILE_BYTES ? 6 : 1);
    options.dict_size = (uint32_t)MIN(MAX(size, LZMA_DICT_SIZE_MIN), BLOCK_BYTES);
    const lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN}};
    return lzma_stream_encoder(coder, filters, LZMA_CHECK_CRC32) == LZMA_OK ? 0 : -ENOMEM;
}

static int encode(lzma_stream *coder, lzma_action action, int to_fd)
{
    char output[PIECE_BYTES];
    int status = 0;
    lzma_ret result = LZMA_OK;
    while (status == 0 && result == LZMA_OK && (coder->avail_in > 0 || action != LZMA_RUN)) {
        coder->next_out = (uint8_t *)output;
        coder->avail_out = sizeof output;
        result = lzma_code(coder, action);
        status = file_write_all(to_fd, &(struct text){output, sizeof output - coder->avail_out});
    }
    return result == LZMA_OK || result == LZMA_STREAM_END ? status : -ENOMEM;
}

int xz_write(int from_fd, int to_fd, void (*progress)(const void *context), const void *context)
{
    struct stat file;
    if (fstat(from_fd, &file) != 0)
        return -errno;
    lzma_stream coder = LZMA_STREAM_INIT;
    int status = begin(&coder, file.st_size);
    for (off_t at = 0, end = 0; status == 0 && at < file.st_size; progress(context)) {
        uint8_t input[PIECE_BYTES];
        end = at == end ? block_end(at, file.st_size) : end;
        ssize_t length = read(from_fd, input, (size_t)MIN(end - at, PIECE_BYTES));
        if (length <= 0) {
            status = length < 0 ? -errno : -EIO;
            break;
        }
        at += length;
        coder.next_in = input;
        coder.avail_in = (size_t)length;
        status = encode(&coder, at == end ? LZMA_FULL_FLUSH : LZMA_RUN, to_fd);
    }
    if (status == 0)
        status = encode(&coder, LZMA_FINISH, to_fd);
    lzma_end(&coder);
    return status;
}
