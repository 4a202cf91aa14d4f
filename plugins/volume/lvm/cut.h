/* Cutting a snapshot. That of a thin volume is a thin snapshot. That of a thick volume is a full
 * copy, since a classic snapshot would keep the volume from growing for as long as it lasts. */
#ifndef LVM_CUT_H
#define LVM_CUT_H

#include <orlop/volume.h>

/* The slot of the volume interface. */
orlop_status lvm_snapshot_cut(void *instance, struct orlop_call *call,
                              const struct orlop_volume *volume, struct orlop_cut *cut,
                              struct orlop_snapshot *result);

#endif
