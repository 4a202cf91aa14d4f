/* What a service adds to the orlop command. Since level 2.
 *
 * The orlop command loads the plugin's file into its own process, and calls these functions on its
 * one thread, as the user who ran it. No instance exists there: they reach the agent by `request`.
 */
#ifndef ORLOP_COMMAND_H
#define ORLOP_COMMAND_H

#include <orlop/kind.h>

struct orlop_command;

enum {
    ORLOP_EXIT_SUCCESS = 0,
    ORLOP_EXIT_FAILURE = 1,
    ORLOP_EXIT_USAGE = 2
};

enum {
    /* On standard output. The others go to standard error. */
    ORLOP_PRINT_LINE = 0,
    ORLOP_PRINT_WARNING = 10,
    ORLOP_PRINT_ERROR = 20,
    /* What to do about the warning or error before it. */
    ORLOP_PRINT_HINT = 30
};

/* One run of the orlop command. Text that it gives lasts until the plugin's function has returned,
 * and may be that function's result. */
struct orlop_invocation {
    uint32_t size;
    uint32_t reserved;
    const struct orlop_command *command;
    /* The words after the command that are no options, ended by NULL. */
    const char *const *operands;
    /* Each option that was given, without its dashes. One that takes no value has "". */
    const struct orlop_pair *options;
    /* From -n, or "default"; NULL under -A. */
    const char *namespace_name;
    const char *socket;
    /* From --timeout; 0 for none. */
    int64_t timeout;
    /* The core's and all plugins', ended by NULL. */
    const struct orlop_kind *const *kinds;

    /* Calls a route of the agent, and returns its JSON reply; or NULL, having printed why. `json`
     * may be NULL, and with PATCH it is a merge patch. Escape names in the path with `escape`. */
    const char *(*request)(const struct orlop_invocation *call, const char *method,
                           const char *path, const char *json);
    const char *(*escape)(const struct orlop_invocation *call, const char *text);
    const char *(*format)(const struct orlop_invocation *call, const char *format,
                          ...)ORLOP_PRINTF(2, 3);
    /* Prints one line, such that it cannot steer a terminal. `how` is an ORLOP_PRINT_*. */
    void (*print)(const struct orlop_invocation *call, uint32_t how, const char *format, ...)
        ORLOP_PRINTF(3, 4);
};

/* ---- Commands ---- */

enum {
    /* It may be given more than once. */
    ORLOP_OPTION_REPEATS = 1U << 0
};

/* A list of them ends with a NULL name. This struct never grows. */
struct orlop_option {
    /* Without its dashes. */
    const char *name;
    /* What help calls its value, such as "SIZE"; NULL if it takes none. */
    const char *value;
    const char *help;
    /* Its short form, or 0. */
    int32_t letter;
    uint32_t flags;
};

enum {
    /* It takes --no-wait. */
    ORLOP_COMMAND_WAITS = 1U << 0,
    /* It takes -A. */
    ORLOP_COMMAND_LISTS = 1U << 1
};

#define ORLOP_ANY_NUMBER UINT32_MAX

struct orlop_command {
    uint32_t size;
    uint32_t flags;
    /* Lower-case letters. It cannot replace a command of the core. */
    const char *name;
    /* The title in `orlop help` that it stands under, such as "Volumes"; NULL for "Others". */
    const char *group;
    /* What follows the name: "CLAIM PATH [--read-only]". Completion offers objects for a first
     * word that is CLAIM or a kind. */
    const char *usage;
    /* One short line, with no full stop. */
    const char *summary;
    /* Whole command lines, one a line; or NULL. */
    const char *example;
    /* May be NULL. */
    const struct orlop_option *options;
    uint32_t least_operands;
    uint32_t most_operands;
    /* Returns an ORLOP_EXIT_*, having said why. */
    int32_t (*run)(const struct orlop_invocation *call);
    /* For plugins that share a command: the first operand that selects this one, or NULL. */
    const char *topic;
    /* Words that people may try for it, separated by spaces; or NULL. They do not run it, but lead
     * to it in the message for an unknown command. */
    const char *other_names;
};

/* ---- Options of `orlop create` and `orlop set` that stand for a claim's annotation ---- */

enum {
    ORLOP_CLAIM_OPTION_CREATE = 1U << 0,
    ORLOP_CLAIM_OPTION_SET = 1U << 1
};

struct orlop_claim_option {
    uint32_t size;
    uint32_t flags;
    /* As in struct orlop_option. One that takes no value sets the annotation to "true". */
    const char *name;
    const char *value;
    const char *help;
    const char *annotation;
    /* Another option without which it makes no sense, or NULL. */
    const char *needs;
    /* A whole command line for the help, or NULL. */
    const char *example;
    /* Optional. The annotation for what was typed, or "" to remove it; NULL having said why. */
    const char *(*convert)(const struct orlop_invocation *call, const char *typed);
    /* Optional. After `set`: says what the change means. `json` is the claim as it is now. */
    void (*report)(const struct orlop_invocation *call, const char *json);
    /* In place of an annotation, for an option of `create` that names a dataSource. Returns a spec
     * with that, and with the size, class and mode that other options may change; or NULL having
     * said why. */
    const char *(*source)(const struct orlop_invocation *call, const char *typed);
};

/* ---- How objects are shown ---- */

enum {
    /* The path leads into the object's details, and not into the object. */
    ORLOP_COLUMN_DETAIL = 1U << 0,
    /* The path is the key of an annotation. */
    ORLOP_COLUMN_ANNOTATION = 1U << 1,
    /* The value is a time, and is shown as an age. */
    ORLOP_COLUMN_AGE = 1U << 2,
    /* A column that is shown only with -o wide. */
    ORLOP_COLUMN_WIDE = 1U << 3,
    /* A column that is shown only if one of the objects has a value for it. */
    ORLOP_COLUMN_IF_ANY = 1U << 4,
    /* A line of `describe` that comes first, beside the object's state. */
    ORLOP_COLUMN_HEADLINE = 1U << 5
};

/* A column of `get`, or a line of `describe`. A list of them ends with a NULL title. This struct
 * never grows. */
struct orlop_column {
    /* For a line, "" makes it a section: its value is a list of [TITLE, TEXT], and comes after the
     * object's metadata. */
    const char *title;
    /* Keys joined by dots. */
    const char *path;
    /* What a column shows where there is no value. A line is left out then. */
    const char *absent;
    uint32_t flags;
    uint32_t reserved;
};

enum {
    /* Deleting such an object may destroy data, so on a terminal the user is asked first. */
    ORLOP_VIEW_HOLDS_DATA = 1U << 0
};

/* What a plugin shows of a kind: its own, another plugin's, or the core's. Each part is optional. A
 * kind for which nobody has columns gets NAME and AGE. */
struct orlop_view {
    uint32_t size;
    /* ORLOP_VIEW_* */
    uint32_t flags;
    const char *kind;
    const struct orlop_column *columns;
    const struct orlop_column *lines;
    /* Works out, or asks the agent for, what the objects do not hold as it is to be shown. Takes a
     * JSON array of objects, and returns one with a JSON object for each; or NULL for none. A
     * member "status" is shown in place of status.phase. */
    const char *(*details)(const struct orlop_invocation *call, const char *json);
    /* Before an object is deleted from a terminal: prints a warning of what would miss it. */
    void (*warn_of_deletion)(const struct orlop_invocation *call, const char *json);
    /* When an object that `get` printed is applied: returns a merge patch whose nulls take out
     * what belonged to the stored object alone; or NULL. */
    const char *(*strip)(const struct orlop_invocation *call, const char *json);
};

#endif
