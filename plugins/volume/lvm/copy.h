/* Copying one logical volume onto another. */
#ifndef LVM_COPY_H
#define LVM_COPY_H

#include "group.h"

/* Opens an active volume for copy_onto(). With `exclusive`, nothing can mount it meanwhile. */
orlop_status copy_open_source(struct orlop_call *call, const struct logical *source, bool exclusive,
                              int *fd);
/* Gives the new, active `target` the source's first `bytes`, and zeroes after them, durably.
 * ORLOP_CANCELLED if the call is. */
orlop_status copy_onto(struct orlop_call *call, int source_fd, uint64_t bytes,
                       const struct logical *target);

#endif
