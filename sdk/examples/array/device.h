/* An NBD export as a block device. This is the file to replace by iSCSI, NVMe or the like. */
#ifndef DEVICE_H
#define DEVICE_H

#include <orlop/host.h>
#include <stdbool.h>

struct target {
    /* HOST:PORT */
    const char *portal;
    const char *export;
    uint64_t bytes;
    bool read_only;
};

/* Gives the disk's device, which it makes if there is none. Fails if the one that is there has a
 * fault. The device outlasts this process. */
orlop_status device_connect(struct orlop_call *call, const char *disk, const struct target *target,
                            const char **device);
/* Removes the device, or whatever an interrupted connect has left. */
orlop_status device_disconnect(struct orlop_call *call, const char *disk);
orlop_status device_resize(struct orlop_call *call, const char *disk, uint64_t bytes);
/* Why the disk has a device that does not lead to this export, which may be NULL; or else NULL. */
const char *device_fault(struct orlop_call *call, const char *disk, const char *export);

#endif
