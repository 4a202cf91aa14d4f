/* The runtime's live pods and containers. */
#ifndef CRI_INVENTORY_H
#define CRI_INVENTORY_H

#include "rpc.h"

#include <orlop/stats.h>

/* These reorder a list so that what is kept comes first, and return how many that is. What lacks
 * an id or a name is never kept. */

/* Of the sandboxes with one namespace and name: those that are ready, or else the newest. Of
 * those with one uid too: the newest. */
size_t keep_live_sandboxes(Cri__Sandbox **items, size_t count);
/* Those that run. Of those with one name in one sandbox: the newest. */
size_t keep_live_containers(Cri__Container **items, size_t count);

orlop_status collect_inventory(const struct runtime *runtime, struct orlop_call *call,
                               struct orlop_collector *collector);

#endif
