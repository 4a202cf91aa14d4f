/* Running a backend's own programs, and saying what to install when one is missing. */
#ifndef SUPPORT_BLOCK_TOOL_H
#define SUPPORT_BLOCK_TOOL_H

#include "support/base/util.h"

#include <orlop/host.h>

/* A list that ends with NULL, for use within the enclosing block. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An argument vector under construction. It borrows its words. */
struct command {
    const char *words[96];
    size_t count;
    /* A word was NULL, as after a failed allocation, or did not fit. */
    bool broken;
};

void command_add(struct command *command, const char *word);
void command_add_all(struct command *command, const char *const *words);
orlop_status command_run(struct orlop_call *call, const struct command *command, uint32_t flags,
                         struct orlop_program_result *result);

/* `flags` are ORLOP_PROGRAM_*. `result` may be NULL, and need not be initialised. */
orlop_status tool_run(struct orlop_call *call, const char *const *words, uint32_t flags,
                      struct orlop_program_result *result);
/* What a program printed, cut down to one line for a message. Never NULL. */
const char *tool_said(struct orlop_call *call, const struct orlop_program_result *result);

/* Whether a program prints `text`, whatever its exit code: for asking its usage what it can do. */
bool tool_prints(struct orlop_call *call, const char *const *words, const char *text);

orlop_status tool_require(struct orlop_call *call, const char *const *programs,
                          const char *package);
/* The programs, and the kernel's support for the filesystem type. */
orlop_status tool_require_filesystem(struct orlop_call *call, const char *type,
                                     const char *const *programs, const char *package);

/* For `doctor`: reports `fine` after ORLOP_OK, and otherwise the call's message. */
void tool_report(struct orlop_call *call, orlop_status status, int32_t severity, const char *fine);

#endif
