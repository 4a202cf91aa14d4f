/* A running sum of the space that a pool's preallocated images should have reserved and have not:
 * their holes, and the blocks that they share.
 *
 * The pool is read in full once. After that the kernel names the files that have changed (inotify),
 * so asking costs the same however many volumes there are. Any thread may call these. */
#ifndef LOOP_SHORTFALLS_H
#define LOOP_SHORTFALLS_H

#include "image.h"

#include "support/base/map.h"
#include "support/block/volume.h"

#include <pthread.h>
#include <stdatomic.h>

struct shortfall {
    char file[VOLUME_NAME_MAX + sizeof(IMAGE_SUFFIX)];
    uint64_t hole_bytes;
    /* Blocks shared with a snapshot or a copy. Overwriting one needs a new block. */
    uint64_t shared_bytes;
    /* The number of attempts to fill the holes since new ones appeared, and when the next is
     * due. */
    unsigned refills;
    int64_t refill_time;
};

struct shortfalls {
    pthread_mutex_t lock;
    /* By file, only for images that lack something. */
    struct map by_file;
    uint64_t total_bytes;
    /* No recount is due before this. */
    int64_t recount_time;
    /* Rises with each shortfalls_note_shared(), which outdates a count that began earlier. */
    uint64_t notes;
    /* The folder that all this is about. */
    dev_t device;
    ino_t inode;
    int watch;
    /* A change was missed, so all is read again. */
    bool incomplete;
    /* Readable when a file has changed. It is -1 if the host has no inotify instance left. */
    int changes_fd;
    /* Readable when new holes were found, or `stopping` was set. */
    int wake_fd;
    atomic_bool stopping;
};

void shortfalls_init(struct shortfalls *shortfalls);
/* False, with errno set, if `wake_fd` cannot be had. */
bool shortfalls_start(struct shortfalls *shortfalls);
void shortfalls_clear(struct shortfalls *shortfalls);

/* For these, `pool_fd` is from pool_open() or shortfalls_open_pool(). */

uint64_t shortfalls_total(struct shortfalls *shortfalls, int pool_fd);
/* Measures the image again if the caller has seen other holes than are known, since inotify misses
 * some changes. Returns the image's shared bytes. */
uint64_t shortfalls_notice(struct shortfalls *shortfalls, int pool_fd, const char *file,
                           uint64_t hole_bytes);
/* Measures every image, including its shared blocks, for which there is no event. This is slow. */
void shortfalls_survey(struct shortfalls *shortfalls, int pool_fd);
/* The same for just the images that are known to share blocks. Unless `forced`, it does nothing if
 * the last time was too recent. */
void shortfalls_recount(struct shortfalls *shortfalls, int pool_fd, bool forced);
/* For the caller that has just measured the image's shared blocks. */
void shortfalls_note_shared(struct shortfalls *shortfalls, int pool_fd, const char *file,
                            uint64_t shared_bytes);
/* Returns how many images have holes, and copies the entry with most. Sums up the shared bytes. */
size_t shortfalls_worst(struct shortfalls *shortfalls, struct shortfall *worst,
                        uint64_t *shared_bytes);

/* Opens the folder again. If it is not at `path` now, returns -1 and forgets what has changed. */
int shortfalls_open_pool(struct shortfalls *shortfalls, const char *path);
/* When holes are next to be filled, on the monotonic clock; INT64_MAX if there are none. */
int64_t shortfalls_refill_time(struct shortfalls *shortfalls);
/* Copies an entry whose time has come, and puts its next try off for longer each time. */
bool shortfalls_take_refill(struct shortfalls *shortfalls, struct shortfall *due);

#endif
