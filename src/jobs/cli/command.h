/* Parses a command's arguments by its table of options. */
#ifndef JOBS_CLI_COMMAND_H
#define JOBS_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_USAGE = 2 };

struct command_option {
    const char *name;
    char letter;
    const char *operand; /* its name in the help; null for a switch */
    /* Returns null, or what is wrong with the value. */
    const char *(*set)(void *settings, const char *value);
    const char *help;
    const char *variable; /* in which pcp(1) passes the option, if it comes before "jobs" */
};

struct command {
    const char *name;
    const char *summary;
    const struct command_option *options; /* ends with an empty one */
    int (*run)(int argc, char **argv);
    /* The argument that is no option, if it takes one: `operand` and `set`. "[ID]..." takes many.
     */
    struct command_option argument;
};

extern const struct command top_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command list_command;
extern const struct command usage_command;
extern const struct command digest_command;
extern const struct command import_command;
extern const struct command doctor_command;
extern const struct command serve_command;

/*
 * Applies the arguments, and pcp(1)'s options where they give none. False means: exit with
 * `status`.
 */
bool command_parse(const struct command *command, int argc, char **argv, void *settings,
                   int *status);

const char *command_set_text(const char **setting, const char *value);
void command_print_version(void);

#endif
