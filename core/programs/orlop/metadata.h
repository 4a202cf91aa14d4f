/* Changing labels and annotations, for `label` and `annotate`. */
#ifndef CLI_METADATA_H
#define CLI_METADATA_H

#include "support/cli/invocation.h"

#define METADATA_USAGE "KIND NAME...|-l LABELS|--all KEY=VALUE... KEY-... [--overwrite]"

extern const struct orlop_option metadata_options[];

/* `member` is "labels" or "annotations", and `done` what is said of each changed object. Returns
 * the exit status. */
int metadata_change(struct invocation *call, const char *member, const char *done);

#endif
