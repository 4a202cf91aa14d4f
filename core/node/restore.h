/* The create step's work for a volume that starts as a copy. It blocks. */
#ifndef NODE_RESTORE_H
#define NODE_RESTORE_H

#include "node/operation.h"

/* In place of the plugin's `create`. It raises the request's size to the snapshot's. For a clone,
 * the snapshot that was cut for it is gone afterwards, unless the result is ORLOP_UNCERTAIN. */
orlop_status restore_volume(struct operation *operation, struct orlop_volume_create *request,
                            struct orlop_volume_result *result);

#endif
