/* What surrounds a step's work: its secret, and for a shared volume the right to attach it. */
#ifndef NODE_CLEARANCE_H
#define NODE_CLEARANCE_H

#include "node/operation.h"

/* The `grant_id` of a volume that this node has published to itself, and of one whose grant a CSI
 * caller has brought. */
#define GRANT_OWN "own"
#define GRANT_BROUGHT "brought"

/* Obtains what the step needs, has a worker run it, and then calls `finished`. */
void clearance_launch(struct operation *operation, void (*finished)(struct operation *operation));

/* On the worker, before attaching and after detaching. Where no warden keeps the volume, the node
 * asks the backend itself, which refuses if another node has it. */
orlop_status clearance_take(struct operation *operation);
orlop_status clearance_return(struct operation *operation);

#endif
