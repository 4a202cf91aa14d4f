/* What every part of one agent shares. Off the loop thread, only the log, the atomic members
 * and the names may be used. */
#ifndef BASE_RUNTIME_H
#define BASE_RUNTIME_H

#include "base/log.h"
#include "base/workers.h"

#include <stdatomic.h>

struct runtime {
    struct log log;
    struct event_base *loop;
    struct workers *workers;
    atomic_bool stopping;

    const char *state_dir;
    const char *node_name;
    const char *driver_name;
    const char *secrets_dir;
    const char *lease_namespace;
    int64_t lease_duration;
    bool direct_children;
    _Atomic int64_t call_timeout;
    int64_t resync_interval;
    int64_t health_interval;
    int64_t pool_interval;
    bool trims;
};

#endif
