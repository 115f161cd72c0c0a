#include "agent/cgroup/reader.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* The reserve covers pmcd's pipes, the journal, one read, and a file for each worker. */
enum { RESERVE = 128, MAX_DESCRIPTORS = 131072 };

/* Raises the soft limit to the hard one. */
static void descriptors_init(struct descriptors *descriptors)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;

    size_t total = limit.rlim_cur < MAX_DESCRIPTORS ? limit.rlim_cur : MAX_DESCRIPTORS;
    *descriptors = (struct descriptors){.total = total > RESERVE ? total - RESERVE : 0};
}

int64_t descriptors_room(const struct descriptors *descriptors, enum descriptor_use use)
{
    size_t taken = descriptors->held[DESCRIPTOR_FILE] + descriptors->held[DESCRIPTOR_PROBE];
    size_t set_aside = use == DESCRIPTOR_FILE ? descriptors->total / 8 : 0;
    return (int64_t)descriptors->total - (int64_t)(taken + set_aside);
}

bool descriptors_take(struct descriptors *descriptors, enum descriptor_use use)
{
    if (descriptors_room(descriptors, use) > 0) {
        descriptors->held[use]++;
        return true;
    }
    if (stats_add(STATS_LIMIT_DESCRIPTORS, 1) == 1)
        log_message("short of descriptors: raise pmcd's hard limit on open files");
    return false;
}

void descriptors_release(struct descriptors *descriptors, enum descriptor_use use, int fd)
{
    descriptors->held[use]--;
    if (fd >= 0)
        close(fd);
}

enum { BUFFER_BYTES = MAX_CPUS * 21, PIDS_BYTES = 4096, NO_FILE = -ENOENT, GONE = -ENODEV };

struct kept_files {
    uint64_t open;
    uint64_t used;
    int fds[MAX_CGROUP_FILES];
};

/* One pass over a cgroup's files, which opens each directory once at most. */
struct read_pass {
    struct reader *reader;
    struct cgroup *cgroup;
    size_t hierarchy; /* of directory_fd */
    int directory_fd; /* or a negative errno */
};

static uint64_t file_bit(size_t file)
{
    return UINT64_C(1) << file;
}

void reader_init(struct reader *reader, const struct hierarchies *hierarchies)
{
    *reader = (struct reader){.hierarchies = hierarchies, .buffer = alloc_zeroed(BUFFER_BYTES, 1)};
    descriptors_init(&reader->descriptors);
    for (size_t file = 0; file < cgroup_file_count; file++) {
        for (const struct file_key *key = cgroup_files[file].keys; key->key != NULL; key++) {
            reader->file_fields[file] |= FIELD_BIT(key->field);
            reader->field_files[key->field] |= file_bit(file);
        }
    }
}

void reader_free(struct reader *reader)
{
    free(reader->buffer);
}

static hierarchy_set hierarchies_with_file(const struct reader *reader, size_t file)
{
    hierarchy_set unified = reader->hierarchies->unified;
    return reader->hierarchies->with[cgroup_files[file].controller] &
           (cgroup_files[file].unified ? unified : ~unified);
}

static void leave_directory(struct read_pass *pass)
{
    if (pass->directory_fd >= 0)
        close(pass->directory_fd);
}

static int open_file(struct read_pass *pass, size_t hierarchy, const char *name)
{
    const struct hierarchies *hierarchies = pass->reader->hierarchies;
    if (pass->hierarchy != hierarchy) {
        leave_directory(pass);
        pass->hierarchy = hierarchy;
        pass->directory_fd = cgroup_open(hierarchies, pass->cgroup, hierarchy, O_PATH);
    }
    if (pass->directory_fd < 0)
        return file_has_vanished(pass->directory_fd) ? GONE : pass->directory_fd;

    int fd = openat(pass->directory_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT)
        return fd >= 0 ? fd : -errno;
    /* A cgroup loses its files just before its directory, and this one it has while it lives. */
    bool dying = hierarchies->items[hierarchy].live &&
                 faccessat(pass->directory_fd, "cgroup.procs", F_OK, 0) != 0;
    return dying ? GONE : NO_FILE;
}

static ssize_t read_text(struct reader *reader, int fd)
{
    stats_add(STATS_FILE_READS, 1);
    ssize_t length = pread(fd, reader->buffer, BUFFER_BYTES - 1, 0);
    if (length < 0)
        return -errno;
    reader->buffer[length] = '\0';
    return length < BUFFER_BYTES - 1 ? length : -EFBIG;
}

static void close_files(struct reader *reader, struct kept_files *kept, uint64_t files)
{
    for (files &= kept->open; files != 0; files &= files - 1) {
        size_t file = (size_t)__builtin_ctzll(files);
        descriptors_release(&reader->descriptors, DESCRIPTOR_FILE, kept->fds[file]);
        kept->open &= ~file_bit(file);
    }
}

/* Leaves the text in the reader's buffer. Returns its length, or a negative errno. */
static ssize_t load_file(struct read_pass *pass, size_t hierarchy, size_t file)
{
    struct reader *reader = pass->reader;
    struct kept_files *kept = pass->cgroup->kept;
    if (kept != NULL) {
        kept->used |= file_bit(file);
        if ((kept->open & file_bit(file)) != 0) {
            ssize_t length = read_text(reader, kept->fds[file]);
            if (length < 0 || descriptors_room(&reader->descriptors, DESCRIPTOR_FILE) < 0)
                close_files(reader, kept, file_bit(file));
            /*
             * A failure gets a second try: switching a v2 controller off and on replaces its files.
             */
            if (length >= 0)
                return length;
        }
    }

    int fd = open_file(pass, hierarchy, cgroup_files[file].name);
    if (fd < 0)
        return fd;
    ssize_t length = read_text(reader, fd);
    /* In a captured tree an open file would outlive its removal or replacement. */
    if (length >= 0 && kept != NULL && reader->hierarchies->items[hierarchy].live &&
        descriptors_take(&reader->descriptors, DESCRIPTOR_FILE)) {
        kept->fds[file] = fd;
        kept->open |= file_bit(file);
    } else {
        close(fd);
    }
    return length;
}

static void report_error(struct read_pass *pass, size_t hierarchy, size_t file,
                         enum stats_counter stat_id, const char *cause)
{
    char location[PATH_MAX];
    stats_add(stat_id, 1);
    if ((pass->cgroup->logged_files & file_bit(file)) == 0 &&
        cgroup_file_path(&pass->reader->hierarchies->items[hierarchy], pass->cgroup->path,
                         cgroup_files[file].name, location))
        log_message("%s: %s", location, cause);
    pass->cgroup->logged_files |= file_bit(file);
}

static void read_file(struct read_pass *pass, size_t hierarchy, size_t file, field_set wanted,
                      struct sample *sample)
{
    const struct cgroup_file *source = &cgroup_files[file];
    const char *text = pass->reader->buffer;
    field_set fields = pass->reader->file_fields[file] & wanted;
    ssize_t length = load_file(pass, hierarchy, file);
    TRACE(TRACE_READS, "%s/%s: %s", pass->cgroup->path, source->name,
          length < 0 ? strerror((int)-length) : text);

    /* Pressure files can be there and refuse to be read, when the kernel runs with psi=0. */
    if (length == NO_FILE || length == -EOPNOTSUPP)
        return;
    if (length < 0 && file_has_vanished((int)length)) {
        sample->interrupted |= fields;
    } else if (length < 0) {
        sample->failed |= fields;
        report_error(pass, hierarchy, file, STATS_READ_ERRORS, strerror((int)-length));
    } else if (scan_at_line_end(text) && *scan_next_line(text) == '\0' &&
               source->parse != parse_io_stat && source->parse != parse_cpu_list) {
        sample->interrupted |= fields;
        report_error(pass, hierarchy, file, STATS_PARSE_ERRORS, "the file is empty");
    } else {
        source->parse(text, source->keys, wanted, sample);
        if ((sample->failed & fields) != 0)
            report_error(pass, hierarchy, file, STATS_PARSE_ERRORS, "the file is malformed");
    }
}

static void read_files(struct reader *reader, struct cgroup *cgroup, field_set unread,
                       struct sample *sample)
{
    struct read_pass pass = {reader, cgroup, MAX_HIERARCHIES, -1};
    uint64_t files = 0;
    for (field_set rest = unread; rest != 0; rest &= rest - 1)
        files |= reader->field_files[field_first(rest)];
    for (; files != 0 && unread != 0; files &= files - 1) {
        size_t file = (size_t)__builtin_ctzll(files);
        field_set fields = reader->file_fields[file] & unread;
        if (fields == 0)
            continue;
        hierarchy_set candidates = hierarchies_with_file(reader, file);
        if ((candidates & cgroup->present) != 0)
            read_file(&pass, hierarchy_first(candidates & cgroup->present), file, unread, sample);
        else if ((candidates & cgroup->former) != 0)
            sample->interrupted |= fields;
        else
            continue;
        /* Found or not, a v1 figure is never replaced by v2's, which counts other processes. */
        unread &= ~(fields | sample->found);
    }
    leave_directory(&pass);
}

/* Memory freed between the two reads looks like swap, so v1's difference is taken twice. */
static void confirm_swap(struct reader *reader, struct cgroup *cgroup, struct sample *sample)
{
    field_set both = FIELDS(MEMSW_USAGE) | FIELDS(MEMORY_USAGE);
    uint64_t *memsw = &sample->values[FIELD_MEMSW_USAGE];
    if ((sample->found & both) != both || *memsw <= sample->values[FIELD_MEMORY_USAGE])
        return;
    uint64_t first = *memsw;
    read_files(reader, cgroup, FIELDS(MEMSW_USAGE), sample);
    if (*memsw > first)
        *memsw = first;
}

void reader_read(struct reader *reader, struct cgroup *cgroup, field_set wanted,
                 struct sample *sample)
{
    hierarchy_set v1_memory = hierarchies_v1_with(reader->hierarchies, CONTROLLER_MEMORY);
    wanted = fields_with_operands(wanted, (v1_memory & (cgroup->present | cgroup->former)) != 0);
    sample_clear(sample);
    read_files(reader, cgroup, wanted, sample);
    if ((wanted & FIELDS_OPERANDS) == 0)
        return;
    confirm_swap(reader, cgroup, sample);
    fields_derive(wanted, sample);
}

field_set reader_local_fields(const struct reader *reader, const struct cgroup *cgroup)
{
    const struct hierarchies *hierarchies = reader->hierarchies;
    hierarchy_set known = cgroup->present | cgroup->former;
    hierarchy_set memory = hierarchies->with[CONTROLLER_MEMORY] & known;
    field_set local = (hierarchies->with[CONTROLLER_CPU] & known) != 0 ? FIELDS(CPU_QUOTA) : 0;
    if (memory == 0)
        return local;
    const struct hierarchy *hierarchy = &hierarchies->items[hierarchy_first(memory)];
    if (hierarchy->unified)
        local |= FIELDS(MEMORY_LIMIT) | FIELDS(MEMORY_HIGH) | FIELDS(SWAP_LIMIT);
    if (!hierarchy->unified || hierarchy->local_events)
        local |= FIELDS_EVENTS;
    return local;
}

field_set reader_fields_in(const struct reader *reader, const struct cgroup *cgroup,
                           size_t hierarchy)
{
    field_set elsewhere = 0;
    field_set here = 0;
    for (size_t file = 0; file < cgroup_file_count; file++) {
        hierarchy_set candidates =
            hierarchies_with_file(reader, file) & (cgroup->present | cgroup->former);
        if ((candidates & hierarchy_bit(hierarchy)) != 0)
            here |= reader->file_fields[file] & ~elsewhere;
        else if (candidates != 0)
            elsewhere |= reader->file_fields[file];
    }
    return (here & FIELDS(FAULTS)) != 0 ? here | FIELDS(MINOR_FAULTS) : here;
}

const char *reader_read_pids(struct reader *reader, const struct cgroup *cgroup, size_t hierarchy)
{
    /* Never kept open: v1 answers a second read of the same descriptor from a cached list. */
    char location[PATH_MAX];
    if (!cgroup_file_path(&reader->hierarchies->items[hierarchy], cgroup->path, "cgroup.procs",
                          location))
        return NULL;
    int fd = open(location, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    stats_add(STATS_FILE_READS, 1);
    ssize_t length = read(fd, reader->buffer, PIDS_BYTES);
    close(fd);
    if (length < 0)
        return NULL;
    /* A pid that was cut short would name another process. */
    while (length > PIDS_BYTES / 2 && reader->buffer[length - 1] != '\n')
        length--;
    reader->buffer[length] = '\0';
    return reader->buffer;
}

void reader_keep_open(struct cgroup *cgroup)
{
    if (cgroup->kept == NULL)
        cgroup->kept = alloc_zeroed(1, sizeof *cgroup->kept);
}

void reader_close_unused(struct reader *reader, struct cgroup *cgroup)
{
    if (cgroup->kept == NULL)
        return;
    close_files(reader, cgroup->kept, ~cgroup->kept->used);
    cgroup->kept->used = 0;
}

void reader_close_in(struct reader *reader, struct cgroup *cgroup, size_t hierarchy)
{
    for (size_t file = 0; cgroup->kept != NULL && file < cgroup_file_count; file++) {
        if ((hierarchies_with_file(reader, file) & hierarchy_bit(hierarchy)) != 0)
            close_files(reader, cgroup->kept, file_bit(file));
    }
}

void reader_close_all(struct reader *reader, struct cgroup *cgroup)
{
    if (cgroup->kept != NULL)
        close_files(reader, cgroup->kept, UINT64_MAX);
    free(cgroup->kept);
    cgroup->kept = NULL;
}
