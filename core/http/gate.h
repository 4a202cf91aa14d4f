/* A listener and its connections, which it keeps few and brief. libevent's HTTP server counts none,
 * and its timeout starts again with every byte. */
#ifndef HTTP_GATE_H
#define HTTP_GATE_H

#include "base/runtime.h"

struct connection;
struct evhttp;
struct evhttp_request;
struct gate;

struct gate_limits {
    /* With one more open, the peer that the agent has awaited longest makes way for it. */
    size_t connections;
    /* But not before it has had this long. */
    int64_t grace;
    /* For a peer to take its reply and to send the whole of its next request. */
    int64_t patience;
    /* What a peer may send that no request has consumed yet. */
    size_t input_bytes;
};

/* Takes over the listening descriptor, even on failure. NULL if memory ran out. */
struct gate *gate_new(struct runtime *runtime, int fd, const struct gate_limits *limits);
/* Closes every connection. Takes NULL. */
void gate_free(struct gate *gate);
struct evhttp *gate_server(const struct gate *gate);
/* How many connections are held. */
size_t gate_held(const struct gate *gate);

/* From here until the release, the peer waits for the agent, and has no deadline. `closed` is
 * called if the connection ends meanwhile. NULL if memory ran out when it was accepted. */
struct connection *gate_hold(struct gate *gate, struct evhttp_request *request,
                             void (*closed)(void *data), void *data);
void connection_release(struct connection *connection);
/* Closes it from the loop, so that the caller is not called back. */
void connection_drop(struct connection *connection);

#endif
