/* How much a writer can still put into a btrfs. statfs overstates it: btrfs gives its device out
 * in chunks, to data or to metadata, and is full when either can get no more. */
#ifndef BTRFS_SPACE_H
#define BTRFS_SPACE_H

#include "support/base/util.h"

#include <orlop/base.h>

/* The chunks of one kind. */
struct btrfs_chunks {
    /* What they can hold, and what they occupy, which is more if they keep two copies. */
    uint64_t bytes;
    uint64_t disk_bytes;
    /* Used, or promised to writes under way. */
    uint64_t taken_bytes;
};

struct btrfs_space {
    uint64_t unallocated_bytes;
    struct btrfs_chunks data;
    /* Zero where data and metadata share their chunks. */
    struct btrfs_chunks metadata;
};

void btrfs_space_to_usage(const struct btrfs_space *space, struct orlop_usage *usage);

#endif
