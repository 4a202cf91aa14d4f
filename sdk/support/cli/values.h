/* Values that people type: sizes, paths, owners and modes. Each function that can fail says why. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "support/cli/output.h"

/* A size above zero. `what` names the argument. */
bool size_argument(const char *what, const char *text, uint64_t *bytes);
/* "2Gi", or "+1Gi" or "+20%" more than `base`. A percentage is rounded up to whole MiB. */
bool growth_argument(const char *text, uint64_t base, uint64_t *bytes);

/* Allocated and absolute, with the links resolved in as much of it as exists. NULL on failure. */
char *path_argument(const char *text);
/* "USER[:GROUP]" or ":GROUP" as allocated numbers, "UID:GID". The group defaults to the user's own,
 * and the user to root. NULL on failure. */
char *owner_argument(const char *text);
/* Octal, as for chmod. */
bool mode_argument(const char *text, unsigned *mode);

#endif
