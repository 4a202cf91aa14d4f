/* The folders and files that consumers' mounts lie on. These block. */
#ifndef NODE_MOUNTPOINT_H
#define NODE_MOUNTPOINT_H

#include "base/error.h"

/* Readies a path on which nothing is mounted. A guarded one must be empty, and is made immutable,
 * so that a write meant for the volume fails instead of landing on the host's disk. */
orlop_status mountpoint_prepare(const char *path, bool for_device, bool guarded,
                                struct error *error);
/* Undoes mountpoint_prepare(). It removes the path only if it is empty, and a guarded folder only
 * if the agent made it. */
orlop_status mountpoint_release(const char *path, bool guarded, struct error *error);

#endif
