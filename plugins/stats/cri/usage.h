/* What the runtime measures slowly: each container with its writable layer, and the images. */
#ifndef CRI_USAGE_H
#define CRI_USAGE_H

#include "rpc.h"

#include <orlop/stats.h>

orlop_status collect_usage(const struct runtime *runtime, struct orlop_call *call,
                           struct orlop_collector *collector);

/* Where the runtime keeps that filesystem, or NULL if it did not say. */
const char *usage_mountpoint(const Cri__FilesystemUsage *usage);

#endif
