/* Writes the files that are made from the metric table: generate pmns|help|docs */
#include "agent/pmda/metric.h"

struct entry {
    char *name; /* whole */
    uint32_t cluster;
    const struct metric *metric;
};

static size_t collect(struct entry **entries)
{
    size_t count = 0;
    size_t capacity = 0;
    for (uint32_t cluster = 0; cluster < CLUSTER_COUNT; cluster++) {
        for (const struct metric *metric = metric_next(cluster, NULL); metric != NULL;
             metric = metric_next(cluster, metric)) {
            *entries = alloc_room(*entries, &capacity, count + 1, sizeof **entries);
            (*entries)[count++] = (struct entry){
                alloc_format("linux_cgroups.%s.%s", metric_cluster_name(cluster), metric->name),
                cluster, metric};
        }
    }
    return count;
}

/* The entries that share their next component with the first. A subtree's rows adjoin. */
static size_t run_length(const struct entry *entries, size_t count, size_t prefix)
{
    size_t length = prefix + strcspn(entries[0].name + prefix, ".") + 1;
    size_t run = 1;
    while (run < count && strncmp(entries[run].name, entries[0].name, length) == 0)
        run++;
    return run;
}

static void print_subtree(const struct entry *entries, size_t count, size_t prefix)
{
    printf("\n%.*s {\n", (int)prefix - 1, entries[0].name);
    for (size_t i = 0; i < count; i += run_length(&entries[i], count - i, prefix)) {
        const char *child = entries[i].name + prefix;
        if (strchr(child, '.') != NULL)
            printf("    %.*s\n", (int)strcspn(child, "."), child);
        else
            printf("    %-15s LINUX_CGROUPS:%u:%u\n", child, entries[i].cluster,
                   entries[i].metric->item);
    }
    puts("}");
    for (size_t i = 0; i < count; i += run_length(&entries[i], count - i, prefix)) {
        const char *dot = strchr(entries[i].name + prefix, '.');
        if (dot != NULL)
            print_subtree(&entries[i], run_length(&entries[i], count - i, prefix),
                          (size_t)(dot - entries[i].name) + 1);
    }
}

static void print_pmns(const struct entry *entries, size_t count)
{
    puts("/* Made from the metric table in src/agent/pmda by \"make generate\". */");
    if (count > 0)
        print_subtree(entries, count, strlen("linux_cgroups."));
}

static void print_help(const struct entry *entries, size_t count)
{
    puts("# Made from the metric table in src/agent/pmda by \"make generate\".");
    for (size_t serial = 0; serial < SERIAL_COUNT; serial++) {
        if (indom_helps[serial].summary != NULL)
            printf("\n@ LINUX_CGROUPS.%zu %s\n%s\n", serial, indom_helps[serial].summary,
                   indom_helps[serial].help);
    }
    for (size_t i = 0; i < count; i++) {
        printf("\n@ %s %s\n", entries[i].name, entries[i].metric->summary);
        if (entries[i].metric->help != NULL)
            puts(entries[i].metric->help);
    }
}

static void print_row(const struct entry *entry, const char *previous_help)
{
    const struct metric *metric = entry->metric;
    const struct metric_kind *kind = metric->kind;
    const char *mark = metric->runs_only ? " †" : "";
    if (metric->jobs_only)
        mark = " ‡";
    const char *units = kind->units_label != NULL ? kind->units_label : pmUnitsStr(&kind->units);
    printf("| `%s`%s | %s %s%s%s | %s.", metric->name, mark, pmTypeStr(kind->type),
           pmSemStr(kind->semantics), units[0] != '\0' ? ", " : "", units, metric->summary);
    if (metric->help != NULL && previous_help != NULL && strcmp(metric->help, previous_help) == 0) {
        fputs(" See the row above.", stdout);
    } else if (metric->help != NULL) {
        putchar(' ');
        for (const char *at = metric->help; *at != '\0'; at++)
            putchar(*at == '\n' ? ' ' : *at);
    }
    puts(" |");
}

static void print_docs(const struct entry *entries, size_t count)
{
    puts(
        "<!-- Made from the metric table in src/agent/pmda by \"make generate\". -->\n# Metrics\n\n"
        "All are under `linux_cgroups`, in domain 471. Each has one unit and one meaning on\n"
        "cgroup v1 and v2. Unknown, unlimited or unsupported is no value, never 0, and a counter\n"
        "never falls within an instance. [instances.md](instances.md) has the names and labels.");
    for (size_t i = 0; i < count; i++) {
        uint32_t cluster = entries[i].cluster;
        if (cluster == FAMILY_STEP || cluster == FAMILY_GROUP)
            continue;
        if (i == 0)
            puts("\n## `job`, `step` and `group`\n\nOn v2 a step is its `user` directory, without "
                 "slurmstepd, and a job is its whole directory.\n† Not for `group`. ‡ For `job` "
                 "only.");
        else if (cluster != entries[i - 1].cluster)
            printf("\n## `%s`\n", metric_cluster_name(cluster));
        if (i == 0 || cluster != entries[i - 1].cluster)
            puts("\n| Metric | Type | Meaning |\n|---|---|---|");
        print_row(&entries[i], i > 0 ? entries[i - 1].metric->help : NULL);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*print)(const struct entry *entries, size_t count);
    } outputs[] = {{"pmns", print_pmns}, {"help", print_help}, {"docs", print_docs}};

    for (size_t i = 0; argc == 2 && i < COUNT_OF(outputs); i++) {
        if (strcmp(argv[1], outputs[i].name) != 0)
            continue;
        struct entry *entries = NULL;
        size_t count = collect(&entries);
        outputs[i].print(entries, count);
        while (count > 0)
            free(entries[--count].name);
        free(entries);
        return EXIT_SUCCESS;
    }
    fputs("usage: generate pmns|help|docs\n", stderr);
    return EXIT_FAILURE;
}
