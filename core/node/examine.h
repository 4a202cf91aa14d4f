/* Finding out what is wrong with a volume, from its backend and from the kernel. These block. */
#ifndef NODE_EXAMINE_H
#define NODE_EXAMINE_H

#include "node/operation.h"
#include "node/probe.h"

/* The text lasts as long as the operation's call. */
struct verdict {
    /* NULL if nothing is wrong. */
    const char *reason;
    const char *message;
    bool broken;
    /* Memory ran out, so nothing is known. */
    bool unknown;
    /* In and out: see `image_stamp` in struct health. */
    uint64_t image_stamp;
};

/* Each adds to the verdict, which keeps the first of the worst findings. */
void examine_volume(struct operation *operation, struct verdict *verdict);
/* Whether a consumer's path still shows the mount that was confirmed there. */
void examine_path(struct operation *operation, const struct mount_seen *seen, bool writable,
                  struct verdict *verdict);

/* Fails, with the verdict's message, if the volume is broken. */
orlop_status examine_before_use(struct operation *operation);
/* Fails if what was found on `device` is not the filesystem that the volume is known to have. */
orlop_status examine_identity(struct operation *operation, const char *device,
                              const struct signature *found);

#endif
