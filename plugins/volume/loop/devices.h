/* Loop devices: finding the one that has a file, attaching, and proving release. */
#ifndef LOOP_DEVICES_H
#define LOOP_DEVICES_H

#include "image.h"

#include "support/base/map.h"

#include <pthread.h>
#include <stdatomic.h>

/* A cache of which device has which file. It saves scans, and each hit is checked before use. */
struct devices {
    pthread_mutex_t lock;
    struct map by_file;
    /* Some device could not be made to refuse discards. */
    atomic_bool discards_pass;
};

void devices_init(struct devices *devices);
void devices_clear(struct devices *devices);

/* Whether this process may make loop devices at all. */
orlop_status devices_check_access(struct orlop_call *call);

/* Sets `path` to the image's device, or to NULL if it has none. */
orlop_status devices_find(struct devices *devices, struct orlop_call *call,
                          const struct image *image, const char **path);
/* Reuses the image's device, or makes one. */
orlop_status devices_attach(struct devices *devices, struct orlop_call *call,
                            const struct image *image, int *number);
/* Updates the size of the image's device, if it has one. */
orlop_status devices_refresh(struct devices *devices, struct orlop_call *call,
                             const struct image *image);
/* ORLOP_OK once no device has the image. */
orlop_status devices_detach(struct devices *devices, struct orlop_call *call,
                            const struct image *image);

#endif
