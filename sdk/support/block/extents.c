#include "support/block/extents.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

#define EXTENTS_AT_ONCE 512U

bool extents_walk(int fd, uint64_t bytes, bool synced, extent_fn *visit, void *data)
{
    AUTO_FREE struct fiemap *map =
        calloc(1, sizeof(struct fiemap) + EXTENTS_AT_ONCE * sizeof(struct fiemap_extent));
    for (uint64_t at = 0; map && at < bytes;) {
        *map = (struct fiemap){.fm_start = at,
                               .fm_length = bytes - at,
                               .fm_flags = synced && at == 0 ? FIEMAP_FLAG_SYNC : 0,
                               .fm_extent_count = EXTENTS_AT_ONCE};
        if (ioctl(fd, FS_IOC_FIEMAP, map) < 0)
            return false;
        if (map->fm_mapped_extents == 0)
            break;
        for (uint32_t i = 0; i < map->fm_mapped_extents; i++) {
            /* The kernel may give more than was asked for, at either end. */
            struct fiemap_extent *extent = &map->fm_extents[i];
            uint64_t end = MIN(extent->fe_logical + extent->fe_length, bytes);
            uint64_t start = MAX(extent->fe_logical, at);
            if (start >= end)
                continue;
            extent->fe_physical += start - extent->fe_logical;
            extent->fe_logical = start;
            extent->fe_length = end - start;
            if (!visit(data, extent))
                return false;
            at = end;
        }
        if (map->fm_extents[map->fm_mapped_extents - 1].fe_flags & FIEMAP_EXTENT_LAST)
            break;
    }
    return map;
}

static bool add_to_sums(void *data, const struct fiemap_extent *extent)
{
    struct extent_sums *sums = data;
    uint64_t written = extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN ? 0 : extent->fe_length;
    sums->count++;
    sums->written_bytes += written;
    if (extent->fe_flags & FIEMAP_EXTENT_SHARED) {
        sums->shared_bytes += extent->fe_length;
        sums->written_shared_bytes += written;
    }
    return true;
}

bool extents_sum(int fd, uint64_t bytes, struct extent_sums *sums)
{
    *sums = (struct extent_sums){0};
    return extents_walk(fd, bytes, false, add_to_sums, sums);
}
