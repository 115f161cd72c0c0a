/* pcp-jobs: chooses the command. */
#include "common/alloc.h"
#include "jobs/cli/command.h"
#include "jobs/message.h"
#include "jobs/pcp/compat.h"

#include <locale.h>

static const struct command *const commands[] = {&top_command,    &record_command, &import_command,
                                                 &list_command,   &report_command, &usage_command,
                                                 &digest_command, &doctor_command, &serve_command};

static void print_usage(FILE *stream)
{
    fputs("Usage: pcp [-h HOST] jobs COMMAND [OPTION]...\n\n", stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n\"pcp jobs COMMAND --help\" lists a command's options. See also pcp-jobs(1).\n",
          stream);
}

static bool is_either(const char *word, const char *one, const char *other)
{
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static int run(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(word, commands[i]->name) == 0)
            return commands[i]->run(argc - 1, argv + 1);
    }
    if (is_either(word, "--help", "-?") || strcmp(word, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (is_either(word, "--version", "-V")) {
        command_print_version();
        return EXIT_SUCCESS;
    }
    if (word[0] == '-')
        message_print("a command must come before %s", word);
    else if (argc > 1)
        message_print("there is no command \"%s\"", word);
    print_usage(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers must read the same to every script. */
    setlocale(LC_CTYPE, "");
    pmSetProgname(argv[0]);
    /* On first use libpcp copies pcp.conf into the environment, which no thread may then read. */
    pmGetOptionalConfig("PCP_VERSION");
    const char *debug = getenv("PCP_DEBUG");
    if (debug != NULL)
        pmSetDebug(debug);

    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout) != 0) {
        if (errno != EPIPE)
            message_print("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
