/* Keeps an eye on the pools: surveys each that has volumes every `pool_interval`, and any on
 * request. The surveys feed the forecasts, and show which thin volumes to trim. */
#ifndef NODE_POOLS_H
#define NODE_POOLS_H

#include "node/node.h"

/* A survey that has taken this long counts as hung. */
#define POOLS_PATIENCE (5 * ORLOP_SECOND)

struct pools *pools_new(struct node *node);
/* Once no worker runs. Takes NULL. */
void pools_free(struct pools *pools);

/* What a regular survey has found. */
struct pool_room {
    /* As in `orlop get pools`. */
    const char *name;
    uint64_t free_bytes;
    uint64_t size_bytes;
    bool is_low;
    bool was_low;
};

typedef void pools_room_fn(void *data, const struct pool_room *room);
/* `changed` is called once it is known whether a pool is low on room, and when that changes. */
void pools_observe(struct pools *pools, pools_room_fn *changed, void *data);

/* A new object whose keys are the pools: each instance that makes volumes, even if it failed to
 * start, and whatever a volume's record names. */
json_t *pools_names(const struct node *node);

/* `items` is a new array, as from pool_report(). */
typedef void pools_done_fn(void *data, const char *name, json_t *items);
/* Either fails at once, as for a pool that still hangs in an earlier survey, or calls `done` with
 * the result of a survey that began after this call. */
orlop_status pools_ask(struct pools *pools, const char *name, pools_done_fn *done, void *data,
                       struct error *error);

#endif
