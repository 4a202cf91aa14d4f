/* One call of a CSI method, from its decoded request to its answer. */
#ifndef CSI_RPC_H
#define CSI_RPC_H

#include "csi.h"
#include "page.h"

struct rpc;

struct method {
    const char *path;
    const ProtobufCMessageDescriptor *request;
    /* Returns true if it has answered the call or will. Otherwise it has filled in the call's
     * refusal, which becomes the answer. */
    bool (*serve)(struct rpc *rpc);
};

struct rpc {
    struct csi *csi;
    const struct method *method;
    struct grpc_call *call;
    /* A message of the method's type. */
    void *request;
    struct refusal refusal;
    char *held;
    /* What NodeGetVolumeStats has measured so far. */
    struct orlop_usage usage;
    /* What a list has found so far. */
    struct page page;
};

/* Each list ends with a NULL path. */
extern const struct method identity_methods[];
extern const struct method controller_methods[];
extern const struct method listing_methods[];
extern const struct method snapshot_methods[];
extern const struct method expand_methods[];
extern const struct method publish_methods[];
extern const struct method unpublish_methods[];
extern const struct method stats_methods[];
extern const struct method sharing_methods[];
extern const struct method modify_methods[];
extern const struct method registration_methods[];

/* The handlers of the two sockets; `data` is the struct csi. */
grpc_handler_fn rpc_handle_csi;
grpc_handler_fn rpc_handle_registration;
orlop_metrics_fn rpc_collect_metrics;

/* Keeps other calls off a volume, a snapshot or a path until this one is answered, or refuses this
 * one. */
bool rpc_hold(struct rpc *rpc, const char *key);

/* Takes the status of a request to the agent. If that failed at once, calls `done` now. Returns
 * true. */
bool rpc_await(struct rpc *rpc, orlop_status status, orlop_done_fn *done);

/* Each of these answers and frees the call. rpc_reply() returns true, to end a `serve`. */
bool rpc_reply(struct rpc *rpc, const ProtobufCMessage *response);
bool rpc_reply_empty(struct rpc *rpc);
void rpc_fail(struct rpc *rpc, enum grpc_code code, const char *message);
void rpc_fail_refused(struct rpc *rpc);
/* A `done` for a call whose response is empty. */
orlop_done_fn rpc_conclude;

#endif
