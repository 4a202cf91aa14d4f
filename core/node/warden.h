/* What the node must ask a cluster, of which it knows nothing itself. A lone host has no warden.
 * Loop thread only. */
#ifndef NODE_WARDEN_H
#define NODE_WARDEN_H

#include "node/record.h"

struct ruling {
    orlop_status status;
    const char *message;
    /* From `enter`: what identifies this grant among all that the node ever gets. */
    const char *id;
    /* Borrowed: the grant's values, or the secret's. */
    json_t *values;
};

typedef void ruling_fn(void *data, const struct ruling *ruling);

/* Each function that takes `done` calls it once, possibly before it returns. */
struct warden {
    /* Whether this agent is the one that changes the volumes of a shared pool. */
    bool (*leads)(struct warden *warden, const char *pool);
    /* Confirms that this node may attach a shared volume, and has that noted, so that the volume
     * cannot pass to another unless this node leaves or is cut off. ORLOP_FORBIDDEN if it holds no
     * grant at all. */
    void (*enter)(struct warden *warden, const char *volume, ruling_fn *done, void *data);
    /* Has it noted that the volume is detached here. */
    void (*leave)(struct warden *warden, const char *volume, ruling_fn *done, void *data);
    /* `name` is "NAMESPACE/NAME". ORLOP_NOT_FOUND if there is none. */
    void (*read_secret)(struct warden *warden, const char *name, ruling_fn *done, void *data);
};

#endif
