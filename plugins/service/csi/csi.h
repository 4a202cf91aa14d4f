/* What the parts of the csi service share. */
#ifndef CSI_CSI_H
#define CSI_CSI_H

#include "listener.h"
#include "rules.h"
#include "support/base/map.h"

struct capacity;
struct stale;

struct registration {
    /* The socket's path, or NULL if there is no kubelet to register with. */
    char *path;
    struct grpc_server server;
    struct listener *listener;
    /* Polls the API server until it answers. Until then an earlier run's socket is left in
     * place. */
    struct orlop_timer *timer;
    bool accepted;
    /* How often the kubelet has refused the driver since it last accepted it. */
    unsigned refusals;
    char *last_refusal;
};

struct csi {
    const struct orlop_context *context;
    const struct orlop_client *client;
    const struct orlop_api *api;
    /* The store is a cluster's, so the caller is the kubelet. */
    bool in_cluster;

    /* The ORLOP_CONTROL_* that any pool serves. */
    uint32_t controls;

    char *endpoint;
    struct grpc_server server;
    struct listener *listener;
    struct registration registration;

    /* This node, as the one segment of a topology. */
    Csi__Pair segment;
    Csi__Pair *segments[1];
    Csi__Topology topology;
    Csi__Topology *topologies[1];

    /* When the endpoint was opened or last called, on the monotonic clock. */
    int64_t last_call;
    /* The calls under way, by the volume, the snapshot or the path that each holds. */
    struct map held;
    /* Counts of answers, by method. */
    struct map tallies;

    /* Only in a cluster. */
    struct capacity *capacity;
    struct stale *stale;
};

/* The room of a backend that cannot tell: enough for any volume to be tried. */
#define UNKNOWN_ROOM (UINT64_C(1) << 60)

/* If a request failed at once, calls `done` with that failure, so that both kinds of failure take
 * one path. */
static inline void tell_if_refused(const struct csi *csi, orlop_status status, orlop_done_fn *done,
                                   void *data)
{
    if (status == ORLOP_OK)
        return;
    const struct orlop_reply reply = {
        .size = sizeof(reply), .status = status, .message = csi->api->error(csi->client)};
    done(data, &reply);
}

/* listing.c. The result borrows `id`. */
Csi__Volume describe_volume(struct csi *csi, const char *id, uint64_t bytes);

/* registration.c */
orlop_status registration_open(struct csi *csi, struct orlop_call *call);
void registration_examine(const struct csi *csi, struct orlop_call *call);
void registration_close(struct csi *csi);

/* capacity.c: CSIStorageCapacity objects. The functions that take one take NULL too. */
orlop_status capacity_open(struct csi *csi, struct orlop_call *call);
/* Writes the objects again, in case they were removed. */
void capacity_verify(struct capacity *capacity);
void capacity_examine(const struct capacity *capacity, struct orlop_call *call);
void capacity_free(struct capacity *capacity);

/* stale.c: mounts that the kubelet has forgotten. */
orlop_status stale_open(struct csi *csi, struct orlop_call *call);
void stale_free(struct stale *stale);

#endif
