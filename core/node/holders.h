/* Naming the processes that keep a mount or a device busy. These read all of /proc. */
#ifndef NODE_HOLDERS_H
#define NODE_HOLDERS_H

#include "node/node.h"

/* Sets the error to "PATH TROUBLE: held by ...", and returns ORLOP_IN_USE. */
orlop_status holders_blame(const char *path, const char *trouble, struct error *error);
/* Adds to the error those that have the device open, or mounted in their namespace. */
void holders_blame_device(const char *device, struct error *error);

/* `names` is NULL if no process holds it. */
typedef void holders_done_fn(void *data, const char *names);
/* On the loop thread: looks at the paths of the volume's consumers. Fails at once, or calls `done`
 * later. */
orlop_status holders_of_volume(struct node *node, const char *id, holders_done_fn *done, void *data,
                               struct error *error);

#endif
