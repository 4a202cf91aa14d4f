/* Copies of the agent's volumes and of this service's consumers, which the API only lends to a
 * callback. */
#ifndef CSI_LOOKUP_H
#define CSI_LOOKUP_H

#include "csi.h"

struct found_volume {
    /* Of its text, only `id`, `pool`, `fs_type`, `problem` and the source are set. */
    struct orlop_volume_info info;
    char pool[128];
    char fs_type[32];
    char problem[512];
    char source_snapshot[512];
    char source_volume[128];
};

/* Refuses with GRPC_NOT_FOUND. `id` must outlive the result. */
bool find_volume(const struct csi *csi, const char *id, struct found_volume *found,
                 struct refusal *refusal);

/* Of each consumer's text, `volume`, `name` and `alias` are not set. */
struct consumers {
    struct orlop_consumer *items;
    size_t count;
    bool failed;
};
#define AUTO_CONSUMERS CLEANUP(consumers_clear)

/* Those of one volume. Fails only for lack of memory. */
bool find_consumers(const struct csi *csi, const char *id, struct consumers *found,
                    struct refusal *refusal);
void consumers_clear(struct consumers *consumers);

/* Whether one volume has any, or any volume if `id` is NULL. */
bool has_consumers(const struct csi *csi, const char *id);
/* Whether any volume has a consumer at the path. */
bool path_has_consumer(const struct csi *csi, const char *path);

/* These return NULL if there is none. */
const struct orlop_consumer *consumer_at(const struct consumers *consumers, const char *path);
const struct orlop_consumer *consumer_staging(const struct consumers *consumers);
const struct orlop_consumer *consumer_publishing(const struct consumers *consumers);

/* The consumer of a volume at a path, which is tidied first; or NULL and GRPC_NOT_FOUND. */
const struct orlop_consumer *find_consumer(const struct csi *csi,
                                           const struct orlop_volume_info *volume, char *path,
                                           struct consumers *found, struct refusal *refusal);

/* Gets this node's Node object. `done` is always called, and may be before this returns. */
void read_node(const struct csi *csi, orlop_done_fn *done, void *data);

#endif
