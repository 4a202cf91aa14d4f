/* Runs each volume's next step, and answers its waiters. Private to core/node. */
#ifndef NODE_RECONCILER_H
#define NODE_RECONCILER_H

#include "node/node.h"

/* Takes the volume into the node. If memory runs out it is freed, and the result is false. */
bool reconciler_add(struct node *node, struct volume *volume);
void reconciler_remove(struct volume *volume);
/* Schedules a pass over the volume, from the loop. */
void reconciler_wake(struct volume *volume);
/* As reconciler_wake(), and also ends the delays of failed steps. For a new request. */
void reconciler_hurry(struct volume *volume);
/* Calls back and frees the waiters that have their answer. */
void reconciler_answer(struct volume *volume);

#endif
