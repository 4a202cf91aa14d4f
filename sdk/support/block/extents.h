/* Where a file's blocks lie on its disk. */
#ifndef SUPPORT_BLOCK_EXTENTS_H
#define SUPPORT_BLOCK_EXTENTS_H

#include "support/base/util.h"

#include <linux/fiemap.h>

/* Returns false to end the walk. */
typedef bool extent_fn(void *data, const struct fiemap_extent *extent);

/* Visits the extents of the first `bytes` of a file in order, having written its cached data out if
 * `synced`. False, with errno set, if the filesystem does not tell or a visit ended the walk. */
bool extents_walk(int fd, uint64_t bytes, bool synced, extent_fn *visit, void *data);

/* How a file's extents add up. Those that are only allocated are not written. */
struct extent_sums {
    uint64_t count;
    uint64_t written_bytes;
    uint64_t shared_bytes;
    uint64_t written_shared_bytes;
};

bool extents_sum(int fd, uint64_t bytes, struct extent_sums *sums);

#endif
