/* The snapshots that the group keeps. Each is a read-only logical volume that is active only while
 * it is read. lvm would refuse many of their names, so the name is in TAG_SNAPSHOT, and the logical
 * volume is called "snap+" and a hash of it. */
#ifndef LVM_SNAPSHOTS_H
#define LVM_SNAPSHOTS_H

#include "group.h"

#include <orlop/volume.h>

/* Adds the name and tags of a new snapshot to an lvcreate. */
void snapshot_add_identity(const struct group *group, struct orlop_call *call, const char *name,
                           struct command *command);
/* Adds only the tags. */
void snapshot_add_tags(const struct group *group, struct orlop_call *call, const char *name,
                       struct command *command);
/* Finished or not. ORLOP_NOT_FOUND if there is none. */
orlop_status snapshot_lookup(const struct group *group, struct orlop_call *call, const char *name,
                             struct logical *logical);

/* The slots of the volume interface. */
orlop_status lvm_snapshot_finish(void *instance, struct orlop_call *call, const char *name,
                                 const char *label);
orlop_status lvm_snapshot_find(void *instance, struct orlop_call *call, const char *name,
                               int32_t measure, struct orlop_snapshot *result);
orlop_status lvm_snapshot_list(void *instance, struct orlop_call *call,
                               struct orlop_snapshot_list *list);
orlop_status lvm_snapshot_destroy(void *instance, struct orlop_call *call, const char *name);

#endif
