/* lvm does not finish or undo a command that was killed, and its later commands then hang or fail.
 * These mend, in the kernel, what such a command of ours can leave. */
#ifndef LVM_REPAIR_H
#define LVM_REPAIR_H

#include "group.h"

/* Lets I/O to a volume go on, if the making or removal of a snapshot of it left it suspended.
 * `classic` is its classic snapshot, which is void afterwards, or NULL. */
orlop_status repair_resume(const struct group *group, struct orlop_call *call,
                           const struct logical *origin, const struct logical *classic);
/* As logical_remove(), also for a thin volume whose lvcreate was killed. */
orlop_status repair_remove(const struct group *group, struct orlop_call *call,
                           struct logical *logical);

#endif
