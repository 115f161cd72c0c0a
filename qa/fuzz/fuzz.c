#include "fuzz.h"

#include "common/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    const char *name;
    fuzz_target *run;
} targets[16];
static size_t target_count;

void target_register(const char *name, fuzz_target *run)
{
    REQUIRE(target_count < COUNT_OF(targets));
    targets[target_count].name = name;
    targets[target_count++].run = run;
}

fuzz_target *target_find(const char *name)
{
    for (size_t i = 0; i < target_count; i++) {
        if (name == NULL || strcmp(name, targets[i].name) == 0)
            return targets[i].run;
    }
    return NULL;
}

/* By way of the sanitizers, since standard error is closed to the product's own complaints. */
void fuzz_fail(const char *file, int line, const char *condition)
{
    __sanitizer_report_error_summary(alloc_format("%s:%d: not true: %s", file, line, condition));
    abort();
}

static struct text take_until(struct input *input, const char *separator)
{
    const char *end = memmem(input->bytes, input->length, separator, strlen(separator));
    size_t length = end != NULL ? (size_t)(end - input->bytes) : input->length;
    struct text taken = {0};
    text_append_bytes(&taken, input->bytes, length);
    length += end != NULL ? strlen(separator) : 0;
    *input = (struct input){input->bytes + length, input->length - length};
    return taken;
}

struct text input_part(struct input *input)
{
    return take_until(input, "%%\n");
}

struct text input_line(struct input *input)
{
    return take_until(input, "\n");
}

bool same_string(const char *one, const char *other)
{
    return one == NULL || other == NULL ? one == other : strcmp(one, other) == 0;
}

bool is_printable(const char *lines)
{
    bool printable = true;
    for (struct input rest = {lines, strlen(lines)}; printable && rest.length > 0;) {
        struct text line = input_line(&rest);
        struct text escaped = {0};
        text_append_printable(&escaped, line.data);
        printable = escaped.length == line.length;
        text_free(&escaped);
        text_free(&line);
    }
    return printable;
}

static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    return place->level > 0 ? remove(path) : 0;
}

static void empty_folder(void)
{
    REQUIRE(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void remove_folder(void)
{
    empty_folder();
    rmdir(folder);
}

const char *scratch_folder(void)
{
    if (folder[0] == '\0') {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/fuzz.XXXXXX", parent != NULL ? parent : "/tmp");
        REQUIRE(mkdtemp(folder) != NULL && chdir(folder) == 0 && atexit(remove_folder) == 0);
    }
    empty_folder();
    return folder;
}

void scratch_append(const char *path, const struct text *content)
{
    REQUIRE(folder[0] != '\0');
    char *parent = alloc_string(path);
    for (char *slash = parent; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(parent, 0755);
    }
    free(parent);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    REQUIRE(fd >= 0 && file_write_all(fd, content) == 0 && close(fd) == 0);
}
