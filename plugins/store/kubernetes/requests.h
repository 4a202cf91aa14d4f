/* The store's requests: queued, sent a few at a time, and repeated when the server asks for it. */
#ifndef KUBERNETES_REQUESTS_H
#define KUBERNETES_REQUESTS_H

#include "transport.h"

#include <orlop/store.h>

TAILQ_HEAD(request_list, request);

struct lane {
    struct request_list waiting;
    /* Waiting or running. */
    int64_t open;
    int64_t running;
    int64_t most_running;
    /* On the monotonic clock. */
    int64_t last_answer;
};

enum {
    LANE_OBJECTS,
    /* One at a time: they keep their order, and a burst of them holds up no volume. */
    LANE_EVENTS,
    /* A renewal that waited behind a burst would lose its Lease. */
    LANE_LEASES,
    LANES
};

struct requests {
    struct transport *transport;
    const struct orlop_kind *const *kinds;
    /* The answer when no other can be made. */
    json_t *no_memory;

    struct orlop_timer *timer;
    struct lane lanes[LANES];
    struct request_list running;
    /* Nothing is sent before this, on the monotonic clock. */
    int64_t paused_until;
    uint64_t answered;
    uint64_t throttled;
};

/* False if memory ran out. */
bool requests_open(struct requests *requests, struct transport *transport, int64_t connections);
/* Answers all that are open. It may be called again, and after a failed open. */
void requests_close(struct requests *requests);
orlop_status requests_add(struct requests *requests, const struct store_request *asked,
                          store_done_fn *done, void *data);

#endif
