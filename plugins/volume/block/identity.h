/* Names for a device that outlast a reboot, in which /dev/sdb may become /dev/sdc:
 *
 *   ID=SERIAL, ID=SERIAL@N   a disk by what its driver calls it, or its partition N
 *   PARTUUID=UUID            a partition, on a disk that has no such name
 *   UUID=UUID                the filesystem on such a disk
 */
#ifndef BLOCK_IDENTITY_H
#define BLOCK_IDENTITY_H

#include "content.h"

#include "support/block/device.h"

struct block_device {
    dev_t number;
    struct device_path node;
};

/* For a path or a lasting name. ORLOP_NOT_FOUND if no device has the name, and an error too if
 * several do. */
orlop_status identity_find(struct orlop_call *call, const char *name, struct block_device *device);
/* The best lasting name that no other device has. A `raw` device is not named by its filesystem,
 * which its consumer may overwrite. */
orlop_status identity_choose(struct orlop_call *call, const struct block_device *device,
                             const struct content *content, bool raw, const char **name);

#endif
