#include "jobs/ledger/decompress.h"

#include "common/alloc.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

static const char *const suffixes[] = {".xz", ".gz", ".bz2", ".zst", ".lz4", ".zip"};

static bool part_ends_with(const char *name, size_t length, const char *suffix)
{
    return length >= strlen(suffix) &&
           memcmp(name + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

size_t plain_name_length(const char *name)
{
    size_t length = strlen(name);
    /* "gzip -r" also compresses what is compressed already. */
    for (size_t before = 0; before != length;) {
        before = length;
        for (size_t i = 0; i < COUNT_OF(suffixes); i++)
            length -= part_ends_with(name, length, suffixes[i]) ? strlen(suffixes[i]) : 0;
    }
    return length;
}

char *plain_name(const char *name)
{
    return alloc_checked(strndup(name, plain_name_length(name)));
}

bool name_is_compressed(const char *name)
{
    return name[plain_name_length(name)] != '\0';
}

bool plain_name_ends_with(const char *name, const char *suffix)
{
    return part_ends_with(name, plain_name_length(name), suffix);
}

void find_forms(int directory_fd, const char *plain_path, struct name_list *paths)
{
    for (size_t i = 0; i <= COUNT_OF(suffixes); i++) {
        char *path = alloc_format("%s%s", plain_path, i > 0 ? suffixes[i - 1] : "");
        int error = faccessat(directory_fd, path, F_OK, 0) != 0 ? errno : 0;
        /* Any other error is left for whoever opens the plain file to report. */
        if (error == 0 || (i == 0 && error != ENOENT))
            name_list_add(paths, path, SIZE_MAX);
        free(path);
    }
}

static ssize_t fail_with(int error)
{
    errno = -error;
    return -1;
}

static ssize_t read_gzip(void *file, char *bytes, size_t size)
{
    int length = gzread(file, bytes, (unsigned)MIN(size, INT_MAX));
    int error = Z_OK;
    gzerror(file, &error);
    if (error == Z_ERRNO)
        return -1;
    /* zlib passes on what is not gzip, and so would take a file that was emptied for a sound one.
     */
    return gzdirect(file) != 0 || (length <= 0 && error != Z_OK) ? fail_with(ERROR_DAMAGED_FILE)
                                                                 : length;
}

static int close_gzip(void *file)
{
    gzclose(file);
    return 0;
}

/* "xz -9" needs 65 MB. */
enum { MAX_XZ_MEMORY = 256 << 20 };

struct xz_input {
    int fd;
    lzma_stream coder;
    lzma_action action;
    lzma_ret result;
    uint8_t bytes[1 << 16];
};

static ssize_t read_xz(void *cookie, char *bytes, size_t size)
{
    struct xz_input *input = cookie;
    lzma_stream *coder = &input->coder;
    coder->next_out = (uint8_t *)bytes;
    coder->avail_out = size;
    while (input->result == LZMA_OK && coder->avail_out == size) {
        if (coder->avail_in == 0 && input->action == LZMA_RUN) {
            ssize_t length = read(input->fd, input->bytes, sizeof input->bytes);
            if (length < 0)
                return -1;
            coder->next_in = input->bytes;
            coder->avail_in = (size_t)length;
            input->action = length == 0 ? LZMA_FINISH : LZMA_RUN;
        }
        input->result = lzma_code(coder, input->action);
    }
    if (coder->avail_out < size || input->result == LZMA_STREAM_END)
        return (ssize_t)(size - coder->avail_out);
    bool lacks_memory = input->result == LZMA_MEM_ERROR || input->result == LZMA_MEMLIMIT_ERROR;
    return fail_with(lacks_memory ? -ENOMEM : ERROR_DAMAGED_FILE);
}

static int close_xz(void *cookie)
{
    struct xz_input *input = cookie;
    lzma_end(&input->coder);
    close(input->fd);
    free(input);
    return 0;
}

static FILE *open_xz(int fd)
{
    struct xz_input *input = alloc_zeroed(1, sizeof *input);
    input->fd = fd;
    input->result = lzma_stream_decoder(&input->coder, MAX_XZ_MEMORY, LZMA_CONCATENATED);
    return fopencookie(input, "r", (cookie_io_functions_t){read_xz, .close = close_xz});
}

static FILE *open_gzip(int fd)
{
    return fopencookie(alloc_checked(gzdopen(fd, "r")), "r",
                       (cookie_io_functions_t){read_gzip, .close = close_gzip});
}

int decompress_check_name(const char *name)
{
    const char *suffix = name + plain_name_length(name);
    bool is_known = *suffix == '\0' || strcmp(suffix, ".xz") == 0 || strcmp(suffix, ".gz") == 0;
    return is_known ? 0 : ERROR_OTHER_COMPRESSION;
}

int decompress_open(int fd, const char *name, FILE **stream)
{
    int status = decompress_check_name(name);
    if (status < 0)
        close(fd);
    else if (!name_is_compressed(name))
        *stream = alloc_checked(fdopen(fd, "r"));
    else
        *stream =
            alloc_checked(part_ends_with(name, strlen(name), ".xz") ? open_xz(fd) : open_gzip(fd));
    return status;
}

int decompress_open_at(int directory_fd, const char *path, FILE **stream)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : decompress_open(fd, path, stream);
}

const char *decompress_error(int error)
{
    if (error == ERROR_OTHER_COMPRESSION)
        return "it is compressed, and not with gzip or xz alone";
    return error == ERROR_DAMAGED_FILE ? "it is damaged or cut short" : strerror(-error);
}
