/* Reading what a block device holds. These block. */
#ifndef NODE_PROBE_H
#define NODE_PROBE_H

#include "base/error.h"

struct signature {
    /* Such as "xfs", "crypto_LUKS" or "gpt"; empty if there is none. */
    char type[64];
    bool is_filesystem;
    /* Empty if it has none. */
    char uuid[64];
    /* With no signature: both ends of the device read as zeroes. */
    bool is_zeroed;
};

/* A device that cannot be read is an error, never blank. */
orlop_status device_probe(const char *device, struct signature *signature, struct error *error);
/* As device_probe(), but far cheaper, since it looks for this type of filesystem alone. */
orlop_status device_probe_for(const char *device, const char *type, struct signature *signature,
                              struct error *error);
orlop_status device_size(const char *device, uint64_t *bytes, struct error *error);
/* Whether it is mounted anywhere, or claimed by another user in the kernel. */
bool device_is_busy(const char *device);

#endif
