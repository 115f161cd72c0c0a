#include "jobs/ledger/served.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pcp/pmapi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "pcp-jobs.socket"

static struct {
    pthread_mutex_t lock;
    bool has_tried;
    bool was_used;
    FILE *replies;             /* null unless it is connected */
    char *folder;              /* of the copies of archives; null until there is one */
    struct name_list archives; /* the path of each, and then its copy's */
} server = {PTHREAD_MUTEX_INITIALIZER};

void served_disable(void)
{
    server.has_tried = true;
}

bool served_was_used(void)
{
    return server.was_used;
}

static void connect_once(void)
{
    if (server.has_tried)
        return;
    server.has_tried = true;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" SOCKET_NAME,
             pmGetConfig("PCP_RUN_DIR"));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        server.replies = alloc_checked(fdopen(fd, "r"));
    else if (fd >= 0)
        close(fd);
}

/* The rest of a reply would be taken for the next, so the connection cannot go on. */
static int disconnect(int status)
{
    fclose(server.replies);
    server.replies = NULL;
    return status;
}

static int receive(int out_fd)
{
    char block[1 << 16];
    const char *at = fgets(block, sizeof block, server.replies);
    uint32_t error = 0;
    uint64_t length = 0;
    if (at == NULL || !scan_number32(&at, &error) || !scan_literal(&at, " ") ||
        !scan_number(&at, &length))
        return disconnect(-ECONNRESET);
    while (length > 0) {
        struct text part = {.data = block,
                            .length = fread(block, 1, MIN(length, sizeof block), server.replies)};
        int status = part.length > 0 ? file_write_all(out_fd, &part) : -ECONNRESET;
        if (status < 0)
            return disconnect(status);
        length -= part.length;
    }
    server.was_used |= error == 0;
    return -(int)(error & INT32_MAX);
}

static int request(enum served_verb verb, const char *path, unsigned types, const char *id,
                   int out_fd)
{
    /* The id only saves time, so one that would not fit the line is left out. */
    char *line = alloc_format("%s\t%u\t%s\t%s\n", served_verbs[verb], types,
                              id != NULL && strpbrk(id, "\t\n") == NULL ? id : "", path);
    pthread_mutex_lock(&server.lock);
    connect_once();
    int status = -EACCES;
    if (server.replies != NULL && strchr(path, '\n') == NULL)
        status = send(fileno(server.replies), line, strlen(line), MSG_NOSIGNAL) < 0
                     ? disconnect(-errno)
                     : receive(out_fd);
    pthread_mutex_unlock(&server.lock);
    free(line);
    return status;
}

int served_open(enum served_verb verb, const char *path, unsigned types, const char *id)
{
    int fd = memfd_create("served", MFD_CLOEXEC);
    int status = fd < 0 ? -errno : request(verb, path, types, id, fd);
    if (status == 0) {
        lseek(fd, 0, SEEK_SET);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return status;
}

int served_read(enum served_verb verb, const char *path, struct text *reply)
{
    int fd = served_open(verb, path, 0, NULL);
    if (fd < 0)
        return fd;
    int status = file_read_all(fd, SIZE_MAX, reply);
    close(fd);
    return status;
}

static int remove_copy(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

static void remove_copies(void)
{
    nftw(server.folder, remove_copy, 4, FTW_DEPTH | FTW_PHYS);
}

static int make_folder_once(void)
{
    if (server.folder != NULL)
        return 0;
    const char *parent = getenv("TMPDIR");
    char *folder = alloc_format("%s/pcp-jobs.XXXXXX", parent != NULL ? parent : P_tmpdir);
    if (mkdtemp(folder) == NULL) {
        int error = errno;
        free(folder);
        return -error;
    }
    server.folder = folder;
    atexit(remove_copies);
    return 0;
}

static int copy_file(const char *from, const char *to, const char *suffix)
{
    char *source = alloc_format("%s%s", from, suffix);
    char *target = alloc_format("%s%s", to, suffix);
    int fd = open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int status = fd < 0 ? -errno : request(VERB_FILE, source, 0, NULL, fd);
    if (fd >= 0)
        close(fd);
    free(target);
    free(source);
    return status;
}

int served_copy_archive(const char *path)
{
    struct text suffixes = {0};
    int status = served_read(VERB_SUFFIXES, path, &suffixes);
    if (status == 0)
        status = make_folder_once();
    char *copy =
        status == 0 ? alloc_format("%s/%zu-job", server.folder, server.archives.count) : NULL;
    for (char *rest = suffixes.data; status == 0 && rest != NULL && *rest != '\0';)
        status = copy_file(path, copy, strsep(&rest, "\n"));
    if (status == 0) {
        name_list_add(&server.archives, path, SIZE_MAX);
        name_list_add(&server.archives, copy, SIZE_MAX);
    }
    free(copy);
    text_free(&suffixes);
    return status;
}

const char *served_archive(const char *path)
{
    for (size_t i = 0; i < server.archives.count; i += 2) {
        if (strcmp(server.archives.names[i], path) == 0)
            return server.archives.names[i + 1];
    }
    return path;
}
