#include "btrfs_space.h"

/* What the chunks would hold if they got all that is unallocated. */
static uint64_t reach(const struct btrfs_chunks *chunks, uint64_t unallocated_bytes)
{
    uint64_t copies = chunks->bytes ? MAX(chunks->disk_bytes / chunks->bytes, 1) : 1;
    return chunks->bytes + unallocated_bytes / copies;
}

void btrfs_space_to_usage(const struct btrfs_space *space, struct orlop_usage *usage)
{
    uint64_t capacity = reach(&space->data, space->unallocated_bytes);
    uint64_t used = MIN(space->data.taken_bytes, capacity);
    if (space->metadata.bytes > 0) {
        /* The volume is as full as the fuller of the two. */
        double share = (double)space->metadata.taken_bytes /
                       (double)reach(&space->metadata, space->unallocated_bytes);
        used = MAX(used, (uint64_t)((double)capacity * MIN(share, 1.0)));
    }
    used = MIN(used, capacity);
    /* Metadata chunks count as used space, so that the capacity stays constant as more are made. */
    usage->capacity_bytes = capacity + space->metadata.disk_bytes;
    usage->used_bytes = used + space->metadata.disk_bytes;
    usage->available_bytes = capacity - used;
    /* Inodes are made on demand, so there is no total to run out of. */
    usage->known = ORLOP_USAGE_BYTES;
}
