/* What apply, diff and delete -f share: from the files on the command line to objects for this
 * agent. */
#ifndef CLI_APPLYING_H
#define CLI_APPLYING_H

#include "programs/orlop/manifests.h"
#include "support/cli/invocation.h"

#define OPTION_FILENAME                                                                            \
    {                                                                                              \
        "filename", "PATH", "YAML or JSON: a file, a folder, or - for standard input", 'f',        \
            ORLOP_OPTION_REPEATS                                                                   \
    }
#define OPTION_RECURSIVE                                                                           \
    {                                                                                              \
        "recursive", NULL, "read the folders within a folder too", 'R'                             \
    }

/* Reads the files of -f and the operands, leaves out other drivers' objects, and gives each of the
 * rest its namespace. Mistakes are printed and counted. Returns an exit status, which is success
 * if there is something to go on with. */
int applying_read(struct invocation *call, struct manifests *manifests);
/* Sends them to the agent. Returns the new array of {"action", "object"}, or NULL having said why.
 * After a mistake they are only checked, so that the agent names the other ones. */
json_t *applying_send(struct invocation *call, struct manifests *manifests, bool dry_run);
/* Says that nothing was done, because of the mistakes. Returns EXIT_FAILURE. */
int applying_refuse(const struct invocation *call, const struct manifests *manifests);

#endif
