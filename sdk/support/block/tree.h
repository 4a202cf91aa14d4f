/* Walking a volume's files, which are its consumer's and may be anything. A walk follows no link
 * and crosses no mount, not even a bind mount of the same filesystem. */
#ifndef SUPPORT_BLOCK_TREE_H
#define SUPPORT_BLOCK_TREE_H

#include "support/base/util.h"

#include <orlop/host.h>
#include <stdatomic.h>

/* Opens a folder within `parent_fd`. EXDEV if something is mounted on it. */
int tree_open(int parent_fd, const char *name);

/* An O_PATH descriptor of an entry of any type, and of a link itself. Where something is mounted,
 * it is of what that hides; or EXDEV, if the kernel will not show that. */
int tree_pin(int parent_fd, const char *name);

/* Removes the folder and all in it. ORLOP_IN_USE at a mount. `path` is for messages. */
orlop_status tree_remove(struct orlop_call *call, int parent_fd, const char *name,
                         const char *path);

struct tree_count {
    /* The walk gives up at this time on CLOCK_MONOTONIC, or once `stop`, if any, is set. */
    int64_t deadline;
    const atomic_bool *stop;
    /* Opens each file, so it is only for a folder that no consumer can reach. */
    bool find_shared;

    uint64_t bytes;
    /* The part of them that other files have too, by reflink. */
    uint64_t shared_bytes;
    /* It gave up, so the figure is too low. */
    bool partial;
};

/* False if the folder cannot be opened. */
bool tree_count(const char *path, struct tree_count *count);

#endif
