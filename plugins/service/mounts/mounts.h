#ifndef MOUNTS_H
#define MOUNTS_H

#include "support/base/text.h"
#include "support/kube/object.h"

#include <orlop/service.h>

struct mounts {
    const struct orlop_client *client;
    bool synced;
    /* By volume: why the agent refused its mount, which is tried again; and what was last reported.
     */
    json_t *refused;
    json_t *reported;
    struct orlop_timer *retry;
    /* What a claim was last said to wait for. */
    char waiting[PATH_MAX + 64];
};

struct complaint {
    char text[1024];
};

/* Reads a claim's annotations into a consumer, whose text is borrowed from the claim. Its path is
 * NULL if the claim asks for no mount. The complaint has a line for each mistake. */
bool annotations_read(json_t *claim, struct orlop_consumer *consumer, struct complaint *complaint);
/* False if the path is not one to mount at, judged by its text alone. */
bool path_is_mountable(const char *path, struct complaint *complaint);

orlop_review_fn mounts_validate;

#endif
