#include "jobs/cli/command.h"

#include "common/alloc.h"
#include "common/scan.h"
#include "common/text.h"
#include "jobs/message.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* getopt's codes for long options; those of the command's own table follow. */
enum { CODE_HELP = 256, CODE_VERSION, CODE_FIRST };

/* Options of pcp(1) that would change the answer, and so must not be passed over in silence. */
static const struct {
    const char *variable;
    char letter;
} wrapper_options[] = {
    {"PCP_ALIGN_TIME", 'A'},  {"PCP_ARCHIVE", 'a'},    {"PCP_FINISH_TIME", 'T'},
    {"PCP_HOSTZONE", 'z'},    {"PCP_LOCALMODE", 'L'},  {"PCP_NAMESPACE", 'n'},
    {"PCP_ORIGIN_TIME", 'O'}, {"PCP_START_TIME", 'S'},
};

void command_print_version(void)
{
    puts("pcp-jobs " LINUX_CGROUPS_VERSION);
}

const char *command_set_text(const char **setting, const char *value)
{
    *setting = value;
    return value[0] != '\0' ? NULL : "is empty";
}

static void print_option(const struct command_option *option)
{
    char *spelling =
        alloc_format("--%s %s", option->name, option->operand != NULL ? option->operand : "");
    if (option->letter != '\0')
        printf("  -%c, %-17s %s\n", option->letter, spelling, option->help);
    else
        printf("      %-17s %s\n", spelling, option->help);
    free(spelling);
}

static void print_help(const struct command *command)
{
    printf("Usage: pcp jobs %s [OPTION]...", command->name);
    if (command->argument.operand != NULL)
        printf(" %s", command->argument.operand);
    printf("\n%s.\n\n", command->summary);
    for (const struct command_option *option = command->options; option->name != NULL; option++)
        print_option(option);
    print_option(&(struct command_option){"version", 'V', .help = "show the version"});
    print_option(&(struct command_option){"help", '?', .help = "show this help"});
}

static const char *variable_value(const char *variable)
{
    const char *value = variable != NULL ? getenv(variable) : NULL;
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static bool apply(const struct command_option *option, const char *value, void *settings)
{
    const char *error = option->set(settings, value);
    if (error != NULL)
        message_print("--%s: \"%s\" %s", option->name, value, error);
    return error == NULL;
}

static bool takes_variable(const struct command *command, const char *variable)
{
    for (const struct command_option *option = command->options; option->name != NULL; option++) {
        if (option->variable != NULL && strcmp(option->variable, variable) == 0)
            return true;
    }
    return false;
}

static bool takes_wrapper_options(const struct command *command)
{
    for (size_t i = 0; i < COUNT_OF(wrapper_options); i++) {
        const char *variable = wrapper_options[i].variable;
        if (variable_value(variable) != NULL && !takes_variable(command, variable)) {
            message_print("%s does not take pcp's option -%c (%s)", command->name,
                          wrapper_options[i].letter, variable);
            return false;
        }
    }
    return true;
}

/* `given` has a bit for each option that was among the arguments. */
static bool apply_environment(const struct command *command, uint64_t given, void *settings)
{
    for (size_t i = 0; command->options[i].name != NULL; i++) {
        const char *value = variable_value(command->options[i].variable);
        if (value != NULL && (given >> i & 1) == 0 && !apply(&command->options[i], value, settings))
            return false;
    }
    const char *zone = variable_value("PCP_TIMEZONE");
    if (zone != NULL)
        setenv("TZ", zone, 1);
    return true;
}

static struct option *describe_options(const struct command *command, struct text *letters)
{
    size_t count = 0;
    while (command->options[count].name != NULL)
        count++;
    struct option *names = alloc_zeroed(count + 3, sizeof *names);
    text_append(letters, ":V");
    for (size_t i = 0; i < count; i++) {
        const struct command_option *option = &command->options[i];
        bool has_operand = option->operand != NULL;
        names[i] = (struct option){option->name, has_operand ? required_argument : no_argument,
                                   .val = CODE_FIRST + (int)i};
        if (option->letter != '\0')
            text_append_format(letters, "%c%s", option->letter, has_operand ? ":" : "");
    }
    names[count] = (struct option){"help", .val = CODE_HELP};
    names[count + 1] = (struct option){"version", .val = CODE_VERSION};
    return names;
}

static const struct command_option *find_option(const struct command *command, int code)
{
    for (int i = 0; code != 0 && command->options[i].name != NULL; i++) {
        if (code == CODE_FIRST + i || code == command->options[i].letter)
            return &command->options[i];
    }
    return NULL;
}

static void explain_bad_option(const struct command *command, const char *argument)
{
    const struct command_option *option = find_option(command, optopt);
    if (option != NULL && option->operand != NULL)
        message_print("%s must be followed by %s", argument, option->operand);
    else if (optopt >= CODE_HELP)
        message_print("%s: the option takes no value", argument);
    else if (optopt != 0)
        message_print("%s has no option -%c", command->name, optopt);
    else
        message_print("%s has no option %s", command->name, argument);
}

enum outcome { PROCEED, ANSWERED, REFUSED };

static enum outcome take_option(const struct command *command, int code, char **argv,
                                void *settings)
{
    if (code == CODE_HELP || (code == '?' && optopt == '?')) {
        print_help(command);
        return ANSWERED;
    }
    if (code == CODE_VERSION || code == 'V') {
        command_print_version();
        return ANSWERED;
    }
    const struct command_option *option = find_option(command, code);
    if (option != NULL)
        return apply(option, optarg, settings) ? PROCEED : REFUSED;
    explain_bad_option(command, argv[optind - 1]);
    return REFUSED;
}

static bool take_argument(const struct command *command, char **words, void *settings)
{
    const struct command_option *argument = &command->argument;
    if (argument->operand == NULL) {
        message_print("%s: unexpected argument \"%s\"", command->name, words[0]);
        return false;
    }
    if (words[1] != NULL && !scan_ends_with(argument->operand, "...")) {
        message_print("%s: unexpected argument \"%s\": it takes one %s", command->name, words[1],
                      argument->operand);
        return false;
    }
    for (; *words != NULL; words++) {
        const char *error = argument->set(settings, *words);
        if (error != NULL) {
            message_print("%s: \"%s\" %s", argument->operand, *words, error);
            return false;
        }
    }
    return true;
}

bool command_parse(const struct command *command, int argc, char **argv, void *settings,
                   int *status)
{
    struct text letters = {0};
    struct option *names = describe_options(command, &letters);
    enum outcome outcome = takes_wrapper_options(command) ? PROCEED : REFUSED;
    uint64_t given = 0;
    while (outcome == PROCEED) {
        int code = getopt_long(argc, argv, text_string(&letters), names, NULL);
        if (code < 0)
            break;
        outcome = take_option(command, code, argv, settings);
        const struct command_option *option = find_option(command, code);
        given |= option != NULL ? UINT64_C(1) << (option - command->options) : 0;
    }
    free(names);
    text_free(&letters);

    if (outcome == PROCEED && !apply_environment(command, given, settings))
        outcome = REFUSED;
    if (outcome == PROCEED && optind < argc && !take_argument(command, argv + optind, settings))
        outcome = REFUSED;
    if (outcome == REFUSED)
        fprintf(stderr, "Try \"pcp jobs %s --help\".\n", command->name);
    *status = outcome == REFUSED ? EXIT_USAGE : EXIT_SUCCESS;
    return outcome == PROCEED;
}
