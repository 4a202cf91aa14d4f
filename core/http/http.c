/* The server: its listeners, and the way from a request to its route. */
#include "base/heap.h"
#include "http/exchange.h"
#include "http/listen.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <sys/resource.h>

/* docs/guarantees.md states these. */
#define MOST_SOCKET_CONNECTIONS 1024
#define MOST_PUBLIC_CONNECTIONS 64
#define MOST_BODY_BYTES (32 * MIB)
#define MOST_HEADER_BYTES (16 * KIB)

struct route {
    orlop_route_fn *handle;
    void *data;
    uint32_t flags;
    char path[];
};

void exchange_free(struct exchange *exchange)
{
    LIST_REMOVE(exchange, link);
    evhttp_clear_headers(&exchange->query);
    free(exchange->path);
    free(exchange->body);
    free(exchange);
}

static void on_connection_closed(void *data)
{
    struct exchange *exchange = data;
    /* If the peer has left, libevent has detached the request from the connection, and we must free
     * it. */
    if (!evhttp_request_get_connection(exchange->request))
        evhttp_request_free(exchange->request);
    exchange->request = NULL;
    exchange->connection = NULL;
    if (exchange->stream_ended) {
        exchange->stream_ended(exchange->stream_data);
        exchange_free(exchange);
    }
}

static const char *method_name(enum evhttp_cmd_type method)
{
    switch (method) {
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return "GET";
    }
}

/* False for a request that is malformed. */
static bool read_request(struct exchange *exchange)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(exchange->request);
    struct evbuffer *input = evhttp_request_get_input_buffer(exchange->request);
    size_t body_length = evbuffer_get_length(input);
    size_t path_length = 0;
    exchange->path = evhttp_uridecode(text_or(evhttp_uri_get_path(uri), "/"), 0, &path_length);
    exchange->body = calloc(1, body_length + 1);
    if (!exchange->path || !exchange->body || strlen(exchange->path) != path_length ||
        evbuffer_remove(input, exchange->body, body_length) < 0 ||
        strlen(exchange->body) != body_length ||
        evhttp_parse_query_str(text_or(evhttp_uri_get_query(uri), ""), &exchange->query) < 0)
        return false;
    size_t count = 0;
    const struct evkeyval *pair = NULL;
    TAILQ_FOREACH (pair, &exchange->query, next) {
        if (count == MOST_QUERY_PAIRS)
            return false;
        exchange->pairs[count++] = (struct orlop_pair){pair->key, pair->value};
    }
    exchange->public =
        (struct orlop_http_request){sizeof(exchange->public),
                                    0,
                                    method_name(evhttp_request_get_command(exchange->request)),
                                    exchange->path,
                                    exchange->pairs,
                                    exchange->body};
    return true;
}

static const struct route *find_route(const struct server *server, const char *path)
{
    const struct route *best = NULL;
    const struct route *route = NULL;
    map_foreach (&server->http->routes, route) {
        bool matches = text_ends(route->path, "/") ? text_starts(path, route->path)
                                                   : text_equal(path, route->path);
        if (matches && (!best || strlen(route->path) > strlen(best->path)))
            best = route;
    }
    return best && (!server->is_public || (best->flags & ORLOP_ROUTE_PUBLIC)) ? best : NULL;
}

static void on_request(struct evhttp_request *request, void *data)
{
    struct server *server = data;
    struct exchange *exchange = calloc(1, sizeof(*exchange));
    if (exchange)
        exchange->connection =
            http_listener_hold(server->listener, request, on_connection_closed, exchange);
    if (!exchange || !exchange->connection) {
        free(exchange);
        evhttp_send_error(request, 503, NULL);
        return;
    }
    exchange->server = server;
    exchange->request = request;
    TAILQ_INIT(&exchange->query);
    LIST_INSERT_HEAD(&server->http->exchanges, exchange, link);

    const struct orlop_http_request *public = &exchange->public;
    bool readable = read_request(exchange);
    const struct route *route = readable ? find_route(server, exchange->path) : NULL;
    bool stopping = server->http->runtime->stopping;
    bool full = http_listener_held(server->listener) > server->most_requests;
    if (!readable)
        http_respond(public, 400, NULL,
                     "the path, the query (KEY=VALUE&...) or the body is malformed", 0);
    else if (server->handle && (stopping || full))
        http_respond(public, 0, NULL, NULL, 0);
    else if (server->handle)
        server->handle(server->data, public);
    else if (stopping)
        http_respond_failure(public, ORLOP_CANCELLED, "the agent is stopping");
    else if (full)
        exchange_refuse_as_too_many(exchange, "requests", server->most_requests);
    else if (!route)
        http_respond_failure(
            public, ORLOP_NOT_FOUND,
            "there is no such route; if a service provides it, see whether that is "
            "running with orlop plugin list");
    else if (!server->is_public || http_expect(public, "GET"))
        route->handle(route->data, public);
}

/* Connections get only a share of the process's descriptors, which leaves most for the volumes. */
static struct http_listener_limits limits_of(const struct server *server, size_t body_bytes)
{
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t connections = server->is_public ? MIN(files.rlim_cur / 16, MOST_PUBLIC_CONNECTIONS)
                                           : MIN(files.rlim_cur / 4, MOST_SOCKET_CONNECTIONS);
    /* The public listener has a short grace: anybody can fill it, and a liveness probe must still
     * get through. */
    return (struct http_listener_limits){.connections = MAX((size_t)connections, 4),
                                         .grace =
                                             server->is_public ? ORLOP_SECOND / 10 : ORLOP_SECOND,
                                         .patience = server->http->patience,
                                         .input_bytes = body_bytes + 4 * MOST_HEADER_BYTES};
}

static orlop_status serve(struct server *server, int fd, struct error *error)
{
    if (fd < 0)
        return ORLOP_FINAL;
    size_t body_bytes = server->is_public ? KIB : MOST_BODY_BYTES;
    const struct http_listener_limits limits = limits_of(server, body_bytes);
    /* Some connections stay free to answer 429 on, and watches leave room for other requests. */
    server->most_requests = limits.connections * 3 / 4;
    server->most_streams = limits.connections / 4;
    server->listener = http_listener_new(server->http->runtime, fd, &limits);
    if (!server->listener)
        return fail_memory(error);
    struct evhttp *events = http_listener_server(server->listener);
    evhttp_set_allowed_methods(events, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
                                           EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE);
    evhttp_set_max_body_size(events, (ev_ssize_t)body_bytes);
    evhttp_set_max_headers_size(events, MOST_HEADER_BYTES);
    evhttp_set_gencb(events, on_request, server);
    return ORLOP_OK;
}

static orlop_status serve_unix(struct server *server, const char *path, struct error *error)
{
    int fd = listen_unix(path, error);
    if (fd >= 0)
        text_replace(&server->path, path);
    return serve(server, fd, error);
}

orlop_status http_listen_socket(struct http *http, const char *path, struct error *error)
{
    return serve_unix(&http->socket, path, error);
}

orlop_status http_add_socket(struct http *http, const char *path, orlop_route_fn *handle,
                             void *data, struct error *error)
{
    if (!text_starts(path, "/") || !handle)
        return fail(error, ORLOP_INVALID, "a socket needs an absolute path, and a function");
    if (map_get(&http->others, path))
        return fail(error, ORLOP_EXISTS, "the socket %s is taken: choose another", path);
    struct server *server = malloc(sizeof(*server));
    if (!server || !map_put(&http->others, path, server)) {
        free(server);
        return fail_memory(error);
    }
    *server = (struct server){.http = http, .handle = handle, .data = data};
    orlop_status status = serve_unix(server, path, error);
    if (!server->path && !server->listener)
        free(map_remove(&http->others, path));
    return status;
}

orlop_status http_listen_public(struct http *http, const char *address, struct error *error)
{
    return serve(&http->tcp, listen_tcp(address, error), error);
}

orlop_status http_add_route(struct http *http, const char *path, uint32_t flags,
                            orlop_route_fn *handle, void *data, struct error *error)
{
    if (!text_starts(path, "/") || !handle)
        return fail(error, ORLOP_INVALID,
                    "a route needs a path that begins with /, and a function");
    if (map_get(&http->routes, path))
        return fail(error, ORLOP_EXISTS, "the route %s is taken", path);
    struct route *route = malloc(sizeof(*route) + strlen(path) + 1);
    if (!route || !map_put(&http->routes, path, route)) {
        free(route);
        return fail_memory(error);
    }
    *route = (struct route){handle, data, flags};
    memcpy(route->path, path, strlen(path) + 1);
    return ORLOP_OK;
}

struct http *http_new(struct runtime *runtime, int64_t patience)
{
    struct http *http = malloc(sizeof(*http));
    if (!http)
        return NULL;
    *http = (struct http){.runtime = runtime,
                          .patience = patience,
                          .socket = {.http = http},
                          .tcp = {.http = http, .is_public = true},
                          .calm = heap_timer_new(runtime->loop)};
    if (!http->calm)
        free(TAKE(http));
    return http;
}

static void server_close(struct server *server)
{
    if (server->path)
        unlink(server->path);
    free(TAKE(server->path));
    http_listener_free(TAKE(server->listener));
}

void http_close(struct http *http)
{
    if (!http)
        return;
    server_close(&http->socket);
    server_close(&http->tcp);
    struct server *server = NULL;
    map_foreach (&http->others, server)
        server_close(server);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    http_close(http);
    for (struct exchange *exchange = LIST_FIRST(&http->exchanges), *next; exchange;
         exchange = next) {
        next = LIST_NEXT(exchange, link);
        exchange_free(exchange);
    }
    map_clear(&http->routes, free);
    map_clear(&http->others, free);
    timer_free(http->calm);
    free(http);
}
