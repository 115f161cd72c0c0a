/* Copies a file, and writes the part between its two marker lines anew from the field table. */
#include "common/scan.h"
#include "jobs/pcp/decoder.h"

#include <stdio.h>

static const char *scope_words(unsigned scope, unsigned of_job, unsigned of_step)
{
    if ((scope & of_job) != 0)
        return (scope & of_step) != 0 ? "job, step" : "job";
    return (scope & of_step) != 0 ? "step" : "";
}

static void print_ledger_table(void)
{
    puts("\n| Field | A node's | The scheduler's | Meaning |\n|---|---|---|---|");
    for (const struct field_info *field = fields; field < fields + FIELD_COUNT; field++) {
        if (field->use == USE_LEDGER && (field->scope & (OF_ANY_JOB | OF_ANY_STEP)) != 0)
            printf("| `%s` | %s | %s | %s |\n", field->name,
                   scope_words(field->scope, OF_JOB, OF_STEP),
                   scope_words(field->scope, OF_SCHEDULER_JOB, OF_SCHEDULER_STEP), field->help);
    }
    putchar('\n');
}

/* pmlogconf cannot choose one instance, and the first metric only shows that the agent answers. */
static void print_logged_metrics(void)
{
    struct field_metrics metrics;
    field_metrics_init(&metrics, reported_fields(), fields_with_use(USE_LEDGER));
    for (const struct wanted *metric = metrics.wanted + 1; metric < metrics.wanted + metrics.count;
         metric++) {
        const char *name = metric->name;
        if (metric->only_instance == NULL && scan_literal(&name, AGENT_METRIC("")))
            printf("\t%s\n", metric->name);
    }
    field_metrics_free(&metrics);
}

int main(int argc, char **argv)
{
    if (argc != 2 || (strcmp(argv[1], "ledger") != 0 && strcmp(argv[1], "pmlogconf") != 0)) {
        fputs("Usage: generate-fields ledger|pmlogconf <OLD >NEW\n", stderr);
        return EXIT_FAILURE;
    }
    char *line = NULL;
    size_t size = 0;
    bool is_generated = false;
    while (getline(&line, &size, stdin) > 0) {
        is_generated = is_generated && strstr(line, "End of what is generated") == NULL;
        if (!is_generated)
            fputs(line, stdout);
        if (strstr(line, "Generated from the field table") != NULL) {
            (strcmp(argv[1], "ledger") == 0 ? print_ledger_table : print_logged_metrics)();
            is_generated = true;
        }
    }
    free(line);
    return is_generated ? EXIT_FAILURE : EXIT_SUCCESS;
}
