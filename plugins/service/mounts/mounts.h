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
    /* By volume, for owners that are given by name: {"names"}, and once they have been looked up,
     * "numbers" or "problem". */
    json_t *owners;
    struct orlop_timer *retry;
    /* What a claim was last said to wait for. */
    char waiting[PATH_MAX + 64];
};

struct complaint {
    char text[1024];
};

/* Reads a claim's annotations into a consumer, whose text is borrowed from the claim. Its path is
 * NULL if the claim asks for no mount. The complaint has a line for each mistake. An owner that is
 * given by name is left out. */
bool annotations_read(json_t *claim, struct orlop_consumer *consumer, struct complaint *complaint);
/* That owner, or NULL. */
const char *annotations_owner_names(json_t *claim);
/* False with a line added to the complaint. With names it may block, and so needs a worker. */
bool consumer_set_owner(struct orlop_consumer *consumer, const char *text,
                        struct complaint *complaint);
/* False if the path is not one to mount at, judged by its text alone. */
bool path_is_mountable(const char *path, struct complaint *complaint);

/* Brings a volume's mount in line with its claim; with NULL, every volume's. */
void mounts_sync(struct mounts *mounts, const char *volume);
/* The volume's entry in `owners`. If there is none for these names, it starts a lookup, which ends
 * with mounts_sync(). NULL if it cannot. */
json_t *owners_look_up(struct mounts *mounts, const char *volume, const char *names);

orlop_review_fn mounts_validate;

#endif
