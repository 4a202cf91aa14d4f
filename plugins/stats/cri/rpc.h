/* Unary gRPC calls to the runtime's socket. They block, so they belong on a worker. */
#ifndef CRI_RPC_H
#define CRI_RPC_H

#include "support/base/util.h"

#include <cri.pb-c.h>
#include <orlop/host.h>

struct runtime {
    const char *socket;
    int64_t timeout;
    bool strict;
};

enum rpc {
    RPC_VERSION,
    RPC_LIST_SANDBOXES,
    RPC_LIST_CONTAINERS,
    RPC_LIST_SANDBOX_STATS,
    RPC_LIST_CONTAINER_STATS,
    RPC_IMAGE_FS_INFO
};

/* Returns the method's reply, for AUTO_REPLY to free. After a failure it returns NULL and sets
 * `status`, which is ORLOP_UNSUPPORTED if the runtime lacks the method. */
void *rpc_call(const struct runtime *runtime, struct orlop_call *call, enum rpc rpc,
               orlop_status *status);

void rpc_reply_cleanup(void *reply_pointer);
#define AUTO_REPLY CLEANUP(rpc_reply_cleanup)

#endif
