/* Extents keep what their last volume wrote, so they are zeroed before anybody sees them. That may
 * outlast a call; how far it got is kept in the tag TAG_DIRTY, and the next call goes on from
 * there. */
#ifndef LVM_ZEROING_H
#define LVM_ZEROING_H

#include "logical.h"

#define TAG_ALL_DIRTY TAG_DIRTY "0"

/* Zeroes a dirty volume and removes its tag. ORLOP_UNCERTAIN if it is not finished. */
orlop_status logical_clean(struct orlop_call *call, const struct logical *logical);

/* Grows a thick volume whose consumer would see new extents at once, and might write to them while
 * they were being zeroed. So they are zeroed as a spare volume, and only then handed over. */
orlop_status logical_extend_clean(struct group *group, struct orlop_call *call,
                                  const struct logical *logical, uint64_t bytes);
/* Removes the spare that an interrupted growth left, if there is one. */
orlop_status logical_drop_spare(const struct group *group, struct orlop_call *call,
                                const char *name);

#endif
