/* The options of usage. */
#ifndef JOBS_USAGE_SETTINGS_H
#define JOBS_USAGE_SETTINGS_H

#include "jobs/cli/command.h"
#include "jobs/usage/survey.h"

struct usage_settings {
    struct question question;
    enum format format;
    row_weight weight;
    bool is_strict;
    /* As they were typed, or null. */
    const char *config;
    const char *zone;
    const char *since;
    const char *until;
    const char *period;
};

extern const struct command_option usage_options[];

/* Completes the question, once the options are in. False after a message. */
bool settings_complete(struct usage_settings *settings);
void settings_free(struct usage_settings *settings);

#endif
