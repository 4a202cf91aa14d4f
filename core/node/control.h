/* Calls that act on a backend rather than on this node, and so run beside a volume's steps. */
#ifndef NODE_CONTROL_H
#define NODE_CONTROL_H

#include "node/node.h"

struct control_request {
    /* One of ORLOP_CONTROL_*. Fencing unpublishes too; it is ORLOP_UNSUPPORTED, with nothing done,
     * if the pool cannot. */
    uint32_t verb;
    /* Whose access it concerns, with ORLOP_ACCESS_*. */
    const char *node_name;
    uint32_t flags;
    /* What to modify. */
    json_t *parameters;
    /* In place of those that the record names; or NULL. */
    json_t *secrets;
};

/* Calls `done` once: later, unless memory runs out. After publishing, the ruling has the grant's
 * values. A pool with no `publish` lets every node in. */
void control_run(struct node *node, const struct record *record,
                 const struct control_request *request, ruling_fn *done, void *data);

/* The same on a worker, with the secrets as given. `grant` is set to a new object. */
orlop_status control_call(struct instance *pool, struct call *call, const struct record *record,
                          const struct control_request *request, json_t **grant);

#endif
