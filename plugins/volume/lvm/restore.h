/* Giving a volume a snapshot's content. It is built as NAME+new, and becomes the volume by a
 * rename, which is one commit of the group's metadata. */
#ifndef LVM_RESTORE_H
#define LVM_RESTORE_H

#include <orlop/volume.h>

/* The slots of the volume interface. */
orlop_status lvm_restore(void *instance, struct orlop_call *call,
                         const struct orlop_volume_create *request, const char *snapshot,
                         struct orlop_volume_result *result);
orlop_status lvm_revert(void *instance, struct orlop_call *call, const struct orlop_volume *volume,
                        const char *snapshot);

#endif
