/* The server's state, which http.c, reply.c and stream.c share. */
#ifndef HTTP_EXCHANGE_H
#define HTTP_EXCHANGE_H

#include "http/http.h"
#include "http/listener.h"

#include <event2/keyvalq_struct.h>

/* docs/guarantees.md states this. */
#define MOST_QUERY_PAIRS 32
#define JSON_TYPE "application/json"

struct server {
    struct http *http;
    struct http_listener *listener;
    bool is_public;
    /* Of a unix socket, once it is bound. */
    char *path;
    /* Of a service's socket, which has no routes. */
    orlop_route_fn *handle;
    void *data;
    size_t most_requests;
    size_t most_streams;
};

/* One request, until its reply has ended. */
struct exchange {
    struct orlop_http_request public;
    struct server *server;
    /* Both are NULL once the connection is closed. */
    struct evhttp_request *request;
    struct connection *connection;
    char *path;
    char *body;
    struct evkeyvalq query;
    struct orlop_pair pairs[MOST_QUERY_PAIRS + 1];

    void (*stream_ended)(void *data);
    void *stream_data;
    bool dropped;
    LIST_ENTRY(exchange) link;
};

struct http {
    struct runtime *runtime;
    int64_t patience;
    struct server socket;
    struct server tcp;
    /* The servers of services' sockets. */
    struct map others;
    struct timer *calm;
    struct map routes;
    LIST_HEAD(, exchange) exchanges;
};

static inline struct exchange *exchange_of(const struct orlop_http_request *request)
{
    return CONTAINER_OF(request, struct exchange, public);
}

void exchange_free(struct exchange *exchange);
/* Answers 429, which frees it. */
void exchange_refuse_as_too_many(struct exchange *exchange, const char *what, size_t most);

#endif
