/* Walking a volume's files, which are its consumer's and may be anything. A walk follows no link
 * and crosses no mount, not even a bind mount of the same filesystem. */
#ifndef DIR_TREE_H
#define DIR_TREE_H

#include "support/base/util.h"

#include <orlop/host.h>
#include <stdatomic.h>

/* Opens a folder within `parent_fd`. EXDEV if something is mounted on it. */
int tree_open(int parent_fd, const char *name);

/* Removes the folder and all in it. ORLOP_IN_USE at a mount. `path` is for messages. */
orlop_status tree_remove(struct orlop_call *call, int parent_fd, const char *name,
                         const char *path);

struct tree_count {
    /* The walk gives up at this time on CLOCK_MONOTONIC, or once `stop` is set. */
    int64_t deadline;
    const atomic_bool *stop;

    uint64_t bytes;
    /* It gave up, so the figure is too low. */
    bool partial;
};

/* False if the folder cannot be opened. */
bool tree_count(const char *path, struct tree_count *count);

#endif
