/* Printing objects, for `get` and `events`. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "programs/orlop/selection.h"

/* The options that listing_print() obeys. */
extern const struct orlop_option listing_format_options[];

/* Prints the objects of each selection, and under --watch their changes. Returns the exit status.
 */
int listing_print(struct invocation *call, const struct selection *selections, size_t count);

#endif
