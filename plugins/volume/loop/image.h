/* The file behind a loop volume, and its blocks in the pool. */
#ifndef LOOP_IMAGE_H
#define LOOP_IMAGE_H

#include "support/block/pool_entry.h"

#include <limits.h>
#include <sys/stat.h>

#define IMAGE_SUFFIX ".img"

struct image {
    int fd;
    const char *path;
    struct stat status;
    bool thin;
    /* It is being attached only for mkfs, and is attached again before it is mounted. */
    bool unformatted;
    uint32_t sector_bytes;
    /* The name that its loop device is given, which identifies the volume even if the file is
     * renamed or removed; see strays.h. */
    char reference[32];
};
#define IMAGE_REFERENCE_PREFIX "orlop:"
#define IMAGE(variable) CLEANUP(image_close) struct image variable = {.fd = -1}

/* Fills in all but `fd` and `reference`. ORLOP_NOT_FOUND if there is no file. */
orlop_status image_examine(struct orlop_call *call, const struct pool_entry *entry,
                           struct image *image);
/* Sets `reference` alone, which needs no file. */
void image_name(const struct pool_entry *entry, struct image *image);
/* `flags` are those of open(2). */
orlop_status image_open(struct orlop_call *call, const struct pool_entry *entry, int flags,
                        struct image *image);
/* Makes an empty `file` beside the entry, in place of any such, that can share the model's blocks.
 */
orlop_status image_create_like(struct orlop_call *call, const struct pool_entry *entry,
                               const char *file, const struct image *model, struct image *image);
void image_close(struct image *image);
/* Gives up the blocks of an image that has no name left, unless somebody else has it open. xfs
 * would do that only some time after the last close. */
void image_free_removed(const struct image *image);

/* The file in which an image is filled from a snapshot, before it takes the image's name. */
struct draft_name {
    char text[NAME_MAX + 1];
};
struct draft_name image_draft(const struct pool_entry *entry);

static inline uint64_t image_bytes(const struct image *image)
{
    return (uint64_t)image->status.st_size;
}

/* The mode of an image that was never used. A record restored from a backup could wrongly say
 * "unused", whereas the mode travels with the data. */
#define IMAGE_UNUSED_MODE (S_ISVTX | 0600)
/* Whether it is known never to have been mounted, nor given out as a raw device. */
bool image_is_unused(const struct pool_entry *entry, const struct image *image);
/* Sets or clears that mark, durably. The image must be open. */
orlop_status image_set_unused(struct orlop_call *call, struct pool_entry *entry,
                              const struct image *image, bool unused);

/* How much of a file of this size has no blocks behind it. */
uint64_t image_shortfall(const struct stat *status, uint64_t bytes);
/* False if the filesystem of the open folder is known never to share blocks. */
bool pool_may_share(int pool_fd);
/* Has xfs give up the blocks that it keeps for files in case they are written. After shared blocks
 * were overwritten that can be as much again, which counts as used and as shared until then. */
void pool_drop_spare_blocks(int pool_fd);
/* How much of a preallocated image lies in blocks that another file has too. */
uint64_t image_shared_bytes(int pool_fd, const char *file);
/* Whether its record says that it was made preallocated, not thin. */
bool image_should_be_whole(int pool_fd, const char *file);
/* The smallest sector with which the pool can do direct I/O. */
uint32_t image_sector_for(int pool_fd);
/* True only if nothing else has the file open, so that no loop device can have it. */
bool image_is_unshared(const struct image *image);

/* Brings it to at least `bytes`, durably. ORLOP_NO_SPACE leaves the file as it was. */
orlop_status image_grow(const struct pool *pool, struct orlop_call *call, int pool_fd,
                        struct image *image, uint64_t bytes, uint64_t overcommit);
/* Allocates the holes of a preallocated image again, if the pool has room. */
void image_refill(const struct pool *pool, int pool_fd, struct image *image);

#endif
