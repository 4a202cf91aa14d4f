/* The commands. To add one, define `const struct command command_NAME` in commands/NAME.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "support/cli/client.h"
#include "support/cli/output.h"

#define ANY_NUMBER SIZE_MAX

enum command_group {
    GROUP_VOLUMES,
    GROUP_OBJECTS,
    GROUP_STATISTICS,
    GROUP_JOBS,
    GROUP_AGENT
};

struct command_option {
    /* Without its dashes. */
    const char *name;
    /* What help calls its value, such as "SIZE"; NULL if it takes none. */
    const char *value;
    const char *help;
    /* Its short form, or 0. */
    char letter;
    /* It may be given more than once. */
    bool repeats;
};

struct invocation {
    const struct command *command;
    /* The words after the command that are no options, ended by NULL. */
    const char **operands;
    size_t operand_count;
    /* For each option that was given, an array of its values. */
    json_t *options;
    /* From -n, or "default"; NULL under -A. */
    const char *namespace_name;
    struct client client;
    /* Owns the client's socket, where that is the default. */
    char *installed_socket;
};

struct command {
    const char *name;
    enum command_group group;
    /* What follows the name: "CLAIM PATH [--read-only]". */
    const char *usage;
    /* One short line, with no full stop. */
    const char *summary;
    /* Whole command lines, one a line. */
    const char *example;
    /* Ended by a NULL name. May be NULL. */
    const struct command_option *options;
    size_t least_operands;
    size_t most_operands;
    /* It takes --no-wait. */
    bool waits;
    /* It takes -A. */
    bool lists;
    /* Returns EXIT_SUCCESS, EXIT_FAILURE or EXIT_USAGE, having said why. */
    int (*run)(struct invocation *call);
};

/* In the order of their names, and ended by NULL. */
extern const struct command *const commands[];

/* NULL if there is none, having said so. */
const struct command *command_named(const char *name);

/* The last value, "" for an option that takes none, or NULL if it was not given. */
const char *option_text(const struct invocation *call, const char *name);
bool option_given(const struct invocation *call, const char *name);

/* Says what is wrong and how the command is used. Returns EXIT_USAGE. */
int usage_error(const struct invocation *call, const char *format, ...) ORLOP_PRINTF(2, 3);

#endif
