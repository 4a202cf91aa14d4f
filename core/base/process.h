/* Running other programs. Blocks. */
#ifndef BASE_PROCESS_H
#define BASE_PROCESS_H

#include "base/error.h"

#include <orlop/host.h>

struct process_result {
    int exit_code;
    /* Allocated. */
    char *output;
    char *errors;
};

/* Allocated, or NULL if there is no such program. */
char *process_find(const char *name);

struct process_terms {
    int64_t deadline;
    /* The program inherits it, unless it is -1. */
    int lock_fd;
    /* Start the program as a direct child. That is safe only if nothing else in this process reaps
     * children that it did not start. */
    bool direct;
};

/* As orlop_host.run. The caller frees the result's text, after a failure too. */
orlop_status process_run(const struct orlop_program *program, const struct process_terms *terms,
                         struct process_result *result, struct error *error);

#endif
