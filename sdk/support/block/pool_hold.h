/* Keeps a pool to one running agent.
 *
 * An open file in the pool would keep its disk from being unmounted. So the lock is one byte of
 * /proc/self/ns/user, which is the same file for every agent on the host, in containers too, and
 * the pool's identity says which byte. The kernel drops it when the agent ends, so a dead agent's
 * pool is free at once. Only on a network filesystem is a file in the pool locked as well. */
#ifndef SUPPORT_BLOCK_POOL_HOLD_H
#define SUPPORT_BLOCK_POOL_HOLD_H

#include "support/base/util.h"

#include <orlop/host.h>
#include <pthread.h>

struct pool_hold {
    pthread_mutex_t turn;
    /* The byte that is locked, or 0. */
    _Atomic int64_t byte;
    int host_fd;
    int network_fd;
};

void pool_hold_init(struct pool_hold *hold);
void pool_hold_clear(struct pool_hold *hold);

/* Takes the pool that `key` identifies, unless this process has it already. ORLOP_TRANSIENT, naming
 * the other agent, if one has it. The holder's name is kept in the file `note` of the open folder,
 * and `title` is what messages call the pool. */
orlop_status pool_hold_take(struct pool_hold *hold, struct orlop_call *call, const char *key,
                            int folder_fd, const char *note, const char *title);

#endif
