/* Growing a disk's last partition, in a GPT or an MBR, while it is in use. Only its end moves. */
#ifndef BLOCK_PARTITION_H
#define BLOCK_PARTITION_H

#include "identity.h"

struct partition_room {
    /* The largest size that the partition could have. */
    uint64_t bytes;
    /* What stops it there if that is not the end of the disk, or NULL. */
    const char *obstacle;
};

orlop_status partition_measure(struct orlop_call *call, const struct block_device *device,
                               struct partition_room *room);
/* Saves the table in the state folder, changes it, and tells the kernel. `bytes` is within the
 * room. */
orlop_status partition_grow(struct orlop_call *call, const struct block_device *device,
                            uint64_t bytes);

#endif
