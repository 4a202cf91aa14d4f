/* Watches the mount table, and marks as MAYBE the mounts that it no longer shows. */
#ifndef NODE_MONITOR_H
#define NODE_MONITOR_H

#include "node/node.h"

struct monitor *monitor_new(struct node *node);
/* Once no scan runs. Takes NULL. */
void monitor_free(struct monitor *monitor);
/* Reads the table soon, even if the kernel has told of no change. */
void monitor_recheck(struct monitor *monitor);

#endif
