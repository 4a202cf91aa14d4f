/* The server's side of unary gRPC calls over HTTP/2. */
#ifndef CSI_CONNECTION_H
#define CSI_CONNECTION_H

#include "support/kube/grpc_frame.h"

#include <orlop/api.h>
#include <sys/queue.h>

struct connection;
struct grpc_call;

/* Must answer the call once, then or later, even if the peer has left by then. `path` and
 * `message` are valid until it answers or returns. */
typedef void grpc_handler_fn(void *data, struct grpc_call *call, const char *path,
                             const uint8_t *message, size_t length);

/* Fill in the first three fields, and zero the rest. */
struct grpc_server {
    const struct orlop_client *client;
    grpc_handler_fn *handle;
    void *data;
    LIST_HEAD(, connection) connections;
    size_t connection_count;
};

/* Serves a non-blocking socket, or closes it if it cannot. */
void grpc_server_adopt(struct grpc_server *server, int fd);
void grpc_server_disconnect(struct grpc_server *server);

/* Takes over a frame from grpc_frame_new(length). */
void grpc_call_reply(struct grpc_call *call, uint8_t *frame, size_t length);
void grpc_call_fail(struct grpc_call *call, enum grpc_code code, const char *message);

#endif
