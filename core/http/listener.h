/* A listener and its connections, which it keeps few and brief. libevent's HTTP server counts none,
 * and its timeout starts again with every byte. */
#ifndef HTTP_LISTENER_H
#define HTTP_LISTENER_H

#include "base/runtime.h"

struct connection;
struct evhttp;
struct evhttp_request;
struct http_listener;

struct http_listener_limits {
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
struct http_listener *http_listener_new(struct runtime *runtime, int fd,
                                        const struct http_listener_limits *limits);
/* Closes every connection. Takes NULL. */
void http_listener_free(struct http_listener *listener);
struct evhttp *http_listener_server(const struct http_listener *listener);
/* How many connections are held. */
size_t http_listener_held(const struct http_listener *listener);

/* From here until the release, the peer waits for the agent, and has no deadline. `closed` is
 * called if the connection ends meanwhile. NULL if memory ran out when it was accepted. */
struct connection *http_listener_hold(struct http_listener *listener,
                                      struct evhttp_request *request, void (*closed)(void *data),
                                      void *data);
void connection_release(struct connection *connection);
/* Closes it from the loop, so that the caller is not called back. */
void connection_drop(struct connection *connection);

#endif
