/* Each part is given to every parser of the kernel's files, as one more reading of the same file.
 */
#include "fuzz.h"

#include "agent/cgroup/cpus.h"
#include "agent/cgroup/files.h"
#include "agent/cgroup/hierarchy.h"
#include "agent/cgroup/sample.h"
#include "agent/procfs/process.h"
#include "agent/tracker/figures.h"

static void check_percpu(const struct sample *sample)
{
    const struct cpu_times *times = &sample->percpu;
    for (size_t i = 0; i < times->count; i++)
        REQUIRE(times->items[i].ns > 0 &&
                (i == 0 || times->items[i - 1].cpu < times->items[i].cpu));
    REQUIRE(cpu_times_sum(times) == sample->values[FIELD_CPU_USAGE]);

    struct text written = {0};
    struct cpu_times read = {0};
    cpu_times_format(times, &written);
    REQUIRE(cpu_times_parse(text_string(&written), &read) && read.count == times->count);
    for (size_t i = 0; i < times->count; i++)
        REQUIRE(cpu_times_get(&read, times->items[i].cpu) == times->items[i].ns);
    cpu_times_free(&read);
    text_free(&written);
}

static void check_cpu_list(const struct sample *sample)
{
    const char *list = sample->cpu_list.data;
    uint64_t count = 0;
    for (uint32_t first = 0, last = 0; cpu_list_next(&list, &first, &last);) {
        REQUIRE(cpu_list_has(sample->cpu_list.data, last));
        count += last - first + 1;
    }
    REQUIRE(count == sample->values[FIELD_CPU_COUNT] && count > 0 && count <= MAX_CPUS);
}

static void check_field(const char *text, const struct cgroup_file *file,
                        const struct file_key *key, const struct sample *whole)
{
    field_set bit = FIELD_BIT(key->field);
    struct sample alone = {0};
    file->parse(text, file->keys, bit, &alone);
    REQUIRE(alone.found == (whole->found & bit) && alone.failed == (whole->failed & bit));
    REQUIRE(alone.values[key->field] == whole->values[key->field]);
    sample_free(&alone);

    if ((whole->found & bit) == 0 || key->unit != UNIT_PLAIN || key->field == FIELD_CPU_COUNT ||
        (bit & (FIELDS_IO | FIELDS(PERCPU))) != 0)
        return;
    struct text digits = {0};
    text_append_number(&digits, whole->values[key->field]);
    REQUIRE(strstr(text, digits.data) != NULL && strstr(text, key->key) != NULL);
    text_free(&digits);
}

static void check_merge(struct figures *figures, const struct sample *sample)
{
    struct figures before = *figures;
    uint64_t percpu_before = cpu_times_get(&figures->percpu, 0);
    figures_merge(figures, FIELDS_ALL, sample);
    for (field_set rest = before.known & FIELDS_RISING; rest != 0; rest &= rest - 1)
        REQUIRE(figures->values[field_first(rest)] >= before.values[field_first(rest)]);
    REQUIRE(cpu_times_get(&figures->percpu, 0) >= percpu_before);
    REQUIRE((figures->current & sample->failed) == 0);
}

static void check_cgroup_file(const char *text, const struct cgroup_file *file,
                              struct figures *figures)
{
    field_set wanted = FIELD_BIT(FIELD_COUNT) - 1;
    struct sample sample = {0};
    file->parse(text, file->keys, wanted, &sample);
    for (const struct file_key *key = file->keys; key->key != NULL; key++)
        check_field(text, file, key, &sample);
    if ((sample.found & FIELDS(PERCPU)) != 0)
        check_percpu(&sample);
    if ((sample.found & FIELDS(CPU_COUNT)) != 0)
        check_cpu_list(&sample);
    for (size_t i = 0; i < sample.io.count; i++)
        REQUIRE(io_table_row(&sample.io, sample.io.items[i].device) == &sample.io.items[i]);

    fields_derive(wanted, &sample);
    REQUIRE((sample.found & sample.failed) == 0);
    if ((sample.found & FIELDS(NEEDED)) != 0)
        REQUIRE(sample.values[FIELD_NEEDED] >= sample.values[FIELD_ANON]);
    check_merge(figures, &sample);
    sample_free(&sample);
}

static void check_mounts(const char *table)
{
    struct cgroup_mounts mounts = {0};
    cgroup_mounts_parse(table, &mounts);
    for (size_t i = 0; i < mounts.count; i++) {
        const struct cgroup_mount *mount = &mounts.items[i];
        REQUIRE(mount->point[0] == '/' && cgroup_mounts_at(&mounts, mount->point) == mount);
        REQUIRE(mount->subtree[0] == '\0' || (mount->subtree[0] == '/' && mount->subtree[1] != 0));
        REQUIRE(!mount->unified || mount->controllers[0] == '\0');
    }
    cgroup_mounts_free(&mounts);
}

/* A user chooses the command's name, which must not change any other field. */
static void check_command(const char *name)
{
    char *text = alloc_format("7 (%s) S 3 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 99 0 0\n", name);
    struct process_stat stat;
    REQUIRE(process_parse_stat(text, &stat) && stat.parent == 3 && stat.start_ticks == 99);
    REQUIRE(stat.user_ns + stat.system_ns == 0);
    REQUIRE(strncmp(stat.command, name, COMMAND_SIZE - 1) == 0);
    free(text);

    /* Here the kernel escapes newlines. */
    text =
        alloc_format("Name:\t%.*s\nState:\tS\nUid:\t5\t5\t5\t5\n", (int)strcspn(name, "\n"), name);
    struct process_status status;
    REQUIRE(process_parse_status(text, &status) && status.uid == 5 && !status.is_zombie);
    free(text);
}

static void check_process_files(char *text)
{
    struct process_status status;
    struct process_stat stat;
    struct process_io io;
    if (process_parse_status(text, &status))
        REQUIRE(!status.is_zombie || strpbrk(text, "ZX") != NULL);
    if (process_parse_stat(text, &stat))
        REQUIRE(strstr(text, stat.command) != NULL);
    if (process_parse_io(text, &io))
        REQUIRE(strstr(text, "rchar:") != NULL && strstr(text, "wchar:") != NULL);
    check_command(text);
    bool unified = false;
    for (const char *path = NULL; (path = process_next_cgroup(&text, &unified)) != NULL;)
        REQUIRE(path[0] == '/' && strchr(path, '\n') == NULL);
}

static void check_devices(const struct text *table)
{
    struct devices devices = {.root = scratch_folder()};
    scratch_append("proc/partitions", table);
    scratch_append("proc/diskstats", table);
    const char *name = devices_find(&devices, 8U << 20)->name;
    REQUIRE(name[0] != '\0' && strpbrk(name, " \n") == NULL);
    REQUIRE(strcmp(name, "8:0") == 0 || strstr(table->data, name) != NULL);
    devices_clear(&devices);
}

TARGET(kernel)
{
    struct figures figures = {0};
    for (bool first = true; input.length > 0; first = false) {
        struct text part = input_part(&input);
        for (size_t i = 0; i < cgroup_file_count; i++)
            check_cgroup_file(part.data, &cgroup_files[i], &figures);
        check_mounts(part.data);
        /* Files are slow, and no table of devices lacks this. */
        if (first && strstr(part.data, " 8 ") != NULL)
            check_devices(&part);
        check_process_files(part.data);
        text_free(&part);
    }
    figures_free(&figures);
}
