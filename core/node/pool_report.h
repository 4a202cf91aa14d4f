/* A pool as users see it: the POOL of docs/api.md. */
#ifndef NODE_POOL_REPORT_H
#define NODE_POOL_REPORT_H

#include "node/node.h"
#include "node/survey.h"

#define POOL_SILENT_MESSAGE                                                                        \
    "it does not answer: see the kernel's log (dmesg), and whether its disk or server is there"

/* A new array with an object for each of the pool's spaces, and at least one; or NULL if memory ran
 * out. `histories` has struct readings by the name of the space. Where the survey lacks the
 * volumes, those of the node's records are shown. `problem` may be NULL. */
json_t *pool_report(const struct node *node, const char *name, const struct survey *survey,
                    const struct map *histories, const char *problem);

#endif
