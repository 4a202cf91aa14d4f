/* One run of the orlop command, as its own commands and those of the shipped plugins use it. */
#ifndef SUPPORT_CLI_INVOCATION_H
#define SUPPORT_CLI_INVOCATION_H

#include "support/cli/client.h"
#include "support/cli/output.h"

#include <orlop/command.h>

#define GROUP_VOLUMES "Volumes"
#define GROUP_OBJECTS "Objects"
#define GROUP_STATISTICS "Statistics"
#define GROUP_JOBS "Scheduled jobs"
#define GROUP_AGENT "The agent"

struct invocation {
    /* What plugins are given. */
    const struct orlop_invocation *public;
    const struct orlop_command *command;
    /* The words after the command that are no options, ended by NULL. */
    const char **operands;
    size_t operand_count;
    /* For each option that was given, an array of its values. */
    json_t *options;
    /* From -n, or "default"; NULL under -A. */
    const char *namespace_name;
    struct client client;
};

/* The first call in a function that the orlop command runs. A program has one invocation, so the
 * result is never freed. It sets `known_kinds`. */
struct invocation *invocation_enter(const struct orlop_invocation *given);
/* The value as text that such a function can return. Steals it. */
const char *invocation_return(const struct invocation *call, json_t *value);

/* Adds a value to an object of options. */
void options_add(json_t *options, const char *name, const char *value);
/* The last value, "" for an option that takes none, or NULL if it was not given. */
const char *option_text(const struct invocation *call, const char *name);
bool option_given(const struct invocation *call, const char *name);

/* The option -o, whose help lists its formats as "json, yaml or wide". */
#define OPTION_OUTPUT(formats)                                                                     \
    {                                                                                              \
        "output", "FORMAT", (formats), 'o'                                                         \
    }
/* For a command that takes just -o json. */
extern const struct orlop_option json_output_options[];
/* Whether -o is one of a list like that, or was not given. Says so if not. */
bool format_is_among(const struct invocation *call, const char *formats);

/* Says what is wrong and how the command is used. Returns EXIT_USAGE. */
int usage_error(const struct invocation *call, const char *format, ...) ORLOP_PRINTF(2, 3);

#endif
