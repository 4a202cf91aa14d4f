/* Block devices, and their numbers in sysfs. Failure is -1 or false, with errno set. */
#ifndef SUPPORT_BLOCK_DEVICE_H
#define SUPPORT_BLOCK_DEVICE_H

#include "support/base/util.h"

#include <sys/types.h>

/* A file that holds one decimal number. */
bool sysfs_number(int dir_fd, const char *path, uint64_t *number);

struct device_path {
    char text[128];
};

/* "/sys/dev/block/MAJOR:MINOR/ATTRIBUTE" */
struct device_path device_attribute(dev_t device, const char *attribute);
/* A limit such as "logical_block_size". A partition has those of its disk. */
bool device_queue_limit(dev_t device, const char *name, uint64_t *number);

bool device_bytes(int fd, uint64_t *bytes);
/* The disk that a partition lies on; any other device is its own. */
dev_t device_disk(dev_t device);
/* Reads a "dev" file of sysfs. */
bool sysfs_device(int dir_fd, const char *path, dev_t *device);
/* The path under /dev that the kernel gives it. ENODEV if another device or none is there. */
bool device_node(dev_t device, struct device_path *node);
/* Has the driver ask for the size of the device's disk again, where it needs telling. */
void device_rescan(dev_t device);
/* Rises whenever the kernel announces that some device has come, gone or changed. */
uint64_t device_last_event(void);
/* EBUSY if it is mounted, in any namespace, or otherwise claimed. It waits out a brief claim, such
 * as that of a child process between fork and exec. */
int device_open_exclusive(const char *path, int access);
/* Whether that would succeed; sets errno. It leaves no claim behind, so mkfs or mount can follow.
 */
bool device_is_free(const char *path);

#endif
