/* A stray is a volume's device whose file is no longer the volume's image: that was removed,
 * replaced or renamed, or its pool has failed. If the file was removed, the device has the only
 * copy of the data. */
#ifndef LOOP_STRAYS_H
#define LOOP_STRAYS_H

#include "image.h"

#include "support/base/map.h"

#include <pthread.h>

/* Each volume's device. The key is the volume's name if this run attached it. For a device from an
 * earlier run, it is the image's `reference` or the path that its file had. */
struct strays {
    pthread_mutex_t lock;
    struct map known;
    bool scanned;
};

struct stray {
    /* NO_DEVICE if the volume has none. */
    int number;
    /* Its file's disk has failed. */
    bool unreachable;
    bool only_copy;
    /* Where the kernel sees its file. It lasts as long as the call. */
    const char *file;
};

void strays_init(struct strays *strays);
void strays_clear(struct strays *strays);

/* Notes the device that the image has just been attached to; or, with NO_DEVICE, that it has none.
 */
orlop_status strays_note(struct strays *strays, struct orlop_call *call,
                         const struct pool_entry *entry, const struct image *image, int number);
/* The entry's pool need not be open. `image` is NULL if there is none. */
orlop_status strays_find(struct strays *strays, struct orlop_call *call,
                         const struct pool_entry *entry, const struct image *image,
                         struct stray *stray);

/* Fails, with what became of the file and what to do about it. */
orlop_status stray_explain(struct orlop_call *call, const struct stray *stray,
                           const struct pool_entry *entry, const struct image *image);
/* Whether the open image, which may be NULL, durably holds all that the unmounted device does. */
bool stray_is_saved(const struct stray *stray, const struct image *image);
orlop_status stray_release(struct orlop_call *call, const struct stray *stray);

#endif
