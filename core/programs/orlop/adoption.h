/* `create --device`: the objects for a disk that exists. */
#ifndef CLI_ADOPTION_H
#define CLI_ADOPTION_H

#include "support/cli/invocation.h"

/* Fits a new claim to the disk, and adds to an array the objects that it needs before it. False on
 * failure, having said why. */
bool adoption_add_objects(struct invocation *call, json_t *claim, json_t *objects);
/* Whether a claim that exists is on that disk. Says so if not. */
bool adoption_matches(struct invocation *call, json_t *claim);

#endif
