/* A listening socket and its connections, with a limit on their number and a deadline for each
 * request. libevent's HTTP server has no such limit, and its timeout starts again with every
 * byte. */
#ifndef HTTP_LISTENER_H
#define HTTP_LISTENER_H

#include "base/runtime.h"

struct connection;
struct evhttp;
struct evhttp_request;
struct http_listener;

struct http_listener_limits {
    /* Beyond this many, the connection that has gone longest without a whole request is closed. */
    size_t connections;
    /* No connection is closed to make room before it has had this long. */
    int64_t grace;
    /* How long a peer has to read its reply and to send the whole of its next request. */
    int64_t patience;
    /* The most unprocessed input that a connection may have. */
    size_t input_bytes;
};

/* Takes over the listening descriptor, even on failure. NULL if memory ran out. */
struct http_listener *http_listener_new(struct runtime *runtime, int fd,
                                        const struct http_listener_limits *limits);
/* Closes every connection. Takes NULL. */
void http_listener_free(struct http_listener *listener);
struct evhttp *http_listener_server(const struct http_listener *listener);
/* How many connections wait for a reply: see http_listener_hold(). */
size_t http_listener_held(const struct http_listener *listener);

/* Suspends the connection's deadline while the agent serves its request, until
 * connection_release(). `closed` is called if the connection ends meanwhile. NULL if memory ran out
 * when it was accepted. */
struct connection *http_listener_hold(struct http_listener *listener,
                                      struct evhttp_request *request, void (*closed)(void *data),
                                      void *data);
void connection_release(struct connection *connection);
/* Closes it later, from the loop, so that `closed` is not called from within this call. */
void connection_drop(struct connection *connection);

#endif
