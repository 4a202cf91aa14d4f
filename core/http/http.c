#include "http/http.h"

#include "base/heap.h"
#include "http/listen.h"
#include "http/listener.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <sys/resource.h>

/* docs/guarantees.md states these. */
#define MOST_SOCKET_CONNECTIONS 1024
#define MOST_PUBLIC_CONNECTIONS 64
#define MOST_BODY_BYTES (32 * MIB)
#define MOST_BODY_VALUES 500000
#define MOST_BODY_DEPTH 100
#define MOST_HEADER_BYTES (16 * KIB)
#define MOST_UNREAD_BYTES (32 * MIB)
#define MOST_QUERY_PAIRS 32

#define JSON_TYPE "application/json"
/* Building a reply takes ten times its size in memory, so the heap is trimmed after a large one. */
#define LARGE_REPLY (128 * KIB)

struct route {
    orlop_route_fn *handle;
    void *data;
    uint32_t flags;
    char path[];
};

struct server {
    struct http *http;
    struct http_listener *listener;
    bool is_public;
    size_t most_requests;
    size_t most_streams;
};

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
    char *socket_path;
    struct timer *calm;
    struct map routes;
    LIST_HEAD(, exchange) exchanges;
};

static struct exchange *exchange_of(const struct orlop_http_request *request)
{
    return CONTAINER_OF(request, struct exchange, public);
}

static void exchange_free(struct exchange *exchange)
{
    LIST_REMOVE(exchange, link);
    evhttp_clear_headers(&exchange->query);
    free(exchange->path);
    free(exchange->body);
    free(exchange);
}

static void send_body(struct exchange *exchange, int code, const char *type, const char *body,
                      size_t length)
{
    struct evhttp_request *request = exchange->request;
    if (length >= LARGE_REPLY)
        heap_trim_when_calm(exchange->server->http->calm);
    if (exchange->connection)
        connection_release(exchange->connection);
    if (request) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
        if (evbuffer_add(evhttp_request_get_output_buffer(request), body, length) < 0)
            code = 503;
        evhttp_send_reply(request, code, NULL, NULL);
    }
    exchange_free(exchange);
}

void http_respond_json(const struct orlop_http_request *request, int code, json_t *value)
{
    static const char no_memory[] =
        "{\"kind\":\"Status\",\"code\":503,\"message\":\"out of memory\"}";
    AUTO_FREE char *text = json_print(value);
    json_decref(value);
    const char *body = text_or(text, no_memory);
    send_body(exchange_of(request), text ? code : 503, JSON_TYPE, body, strlen(body));
}

static const char *reason_for(int code)
{
    switch (code) {
    case 400:
        return "BadRequest";
    case 413:
        return "RequestEntityTooLarge";
    case 415:
        return "UnsupportedMediaType";
    case 429:
        return "TooManyRequests";
    default:
        return status_reason(status_from_http(code, NULL));
    }
}

void http_respond(const struct orlop_http_request *request, int32_t code, const char *content_type,
                  const char *body, uint64_t body_bytes)
{
    body = text_or(body, "");
    if (content_type || code < 400) {
        send_body(exchange_of(request), code, text_or(content_type, "text/plain; charset=utf-8"),
                  body, (size_t)body_bytes);
        return;
    }
    AUTO_FREE char *message = body_bytes ? strndup(body, (size_t)body_bytes) : strdup(body);
    http_respond_json(request, code, object_failure(code, reason_for(code), message));
}

void http_respond_failure(const struct orlop_http_request *request, orlop_status status,
                          const char *message)
{
    int code = status_http_code(status);
    http_respond_json(request, code, object_failure(code, status_reason(status), message));
}

void http_respond_reply(void *request, const struct reply *reply)
{
    if (reply->body)
        http_respond_json(request, reply->code, json_incref(reply->body));
    else
        http_respond_failure(request, reply->status, reply->message);
}

bool http_expect(const struct orlop_http_request *request, const char *method)
{
    if (text_equal(request->method, method))
        return true;
    struct error error;
    error_set(&error, "%s takes only %s", request->path, method);
    http_respond_failure(request, ORLOP_UNSUPPORTED, error.text);
    return false;
}

json_t *http_json_body(const struct orlop_http_request *request)
{
    /* Checked before parsing, since a small value takes a hundred times its text in memory. */
    struct json_extent extent = json_extent(request->body);
    struct error error;
    if (extent.values > MOST_BODY_VALUES || extent.depth > MOST_BODY_DEPTH) {
        if (extent.depth > MOST_BODY_DEPTH)
            error_set(&error, "the body is nested more than %d deep: flatten it", MOST_BODY_DEPTH);
        else
            error_set(&error, "the body has more than %d values: send less at a time",
                      MOST_BODY_VALUES);
        http_respond(request, 413, NULL, error.text, 0);
        return NULL;
    }
    json_error_t problem;
    json_auto_t *body = json_loads(request->body, JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(body))
        return json_incref(body);
    error_set(&error, "the body must be a JSON object%s%s", body ? "" : ": ",
              body ? "" : problem.text);
    http_respond(request, 400, NULL, error.text, 0);
    return NULL;
}

const char *http_request_header(const struct orlop_http_request *request, const char *name)
{
    struct evhttp_request *raw = exchange_of(request)->request;
    return raw ? evhttp_find_header(evhttp_request_get_input_headers(raw), name) : NULL;
}

void http_warn(const struct orlop_http_request *request, const char *warning)
{
    struct evhttp_request *raw = exchange_of(request)->request;
    AUTO_BUFFER struct buffer value = {0};
    buffer_printf(&value, "299 - \"");
    for (const char *at = text_or(warning, ""); *at; at++)
        buffer_printf(&value, "%s%c", strchr("\"\\", *at) ? "\\" : "",
                      (unsigned char)*at < ' ' ? ' ' : *at);
    buffer_printf(&value, "\"");
    if (raw && !value.failed)
        evhttp_add_header(evhttp_request_get_output_headers(raw), "Warning", value.text);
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

static void refuse_as_too_many(struct exchange *exchange, const char *what, size_t most)
{
    struct error error;
    error_set(&error,
              "the agent already serves %zu %s, which is its limit: end some, or try again later",
              most, what);
    evhttp_add_header(evhttp_request_get_output_headers(exchange->request), "Retry-After", "1");
    http_respond(&exchange->public, 429, NULL, error.text, 0);
}

static struct bufferevent *stream_of(const struct exchange *exchange)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(exchange->request));
}

void http_stream_begin(const struct orlop_http_request *request, void (*ended)(void *data),
                       void *data)
{
    struct exchange *exchange = exchange_of(request);
    const struct server *server = exchange->server;
    size_t streams = 0;
    const struct exchange *other = NULL;
    LIST_FOREACH (other, &server->http->exchanges, link)
        streams += other->stream_ended != NULL;
    if (streams >= server->most_streams) {
        ended(data);
        refuse_as_too_many(exchange, "watches", server->most_streams);
        return;
    }
    exchange->stream_ended = ended;
    exchange->stream_data = data;
    evhttp_add_header(evhttp_request_get_output_headers(exchange->request), "Content-Type",
                      JSON_TYPE);
    evhttp_send_reply_start(exchange->request, 200, NULL);
    /* A watch may be quiet for any time, so it has no read timeout. Reading stays on, since only
     * that notices a peer that leaves. */
    bufferevent_set_timeouts(stream_of(exchange), NULL,
                             &(struct timeval){.tv_sec = server->http->patience / ORLOP_SECOND});
    bufferevent_enable(stream_of(exchange), EV_READ);
}

static size_t unread_bytes(const struct exchange *exchange)
{
    return exchange->stream_ended && !exchange->dropped
               ? evbuffer_get_length(bufferevent_get_output(stream_of(exchange)))
               : 0;
}

static void drop_stream(struct exchange *exchange)
{
    exchange->dropped = true;
    connection_drop(exchange->connection);
}

/* All streams share one limit on unread output. Beyond it, the one that is furthest behind is
 * dropped. */
static void limit_unread(struct exchange *written)
{
    struct http *http = written->server->http;
    if (unread_bytes(written) <= MOST_UNREAD_BYTES / written->server->most_streams)
        return;
    size_t total = 0;
    struct exchange *slowest = written;
    struct exchange *exchange = NULL;
    LIST_FOREACH (exchange, &http->exchanges, link) {
        total += unread_bytes(exchange);
        if (unread_bytes(exchange) > unread_bytes(slowest))
            slowest = exchange;
    }
    if (total <= MOST_UNREAD_BYTES)
        return;
    log_write(&http->runtime->log, ORLOP_LOG_WARNING, "api",
              "a watch of %s is dropped, since its client does not keep up", slowest->path);
    drop_stream(slowest);
}

void http_stream_line(const struct orlop_http_request *request, const char *line)
{
    struct exchange *exchange = exchange_of(request);
    if (exchange->dropped)
        return;
    struct evbuffer *chunk = line ? evbuffer_new() : NULL;
    if (chunk && evbuffer_add_printf(chunk, "%s\n", line) >= 0)
        evhttp_send_reply_chunk(exchange->request, chunk);
    else
        drop_stream(exchange);
    if (chunk)
        evbuffer_free(chunk);
    limit_unread(exchange);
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
    if (!readable)
        http_respond(public, 400, NULL,
                     "the path, the query (KEY=VALUE&...) or the body is malformed", 0);
    else if (server->http->runtime->stopping)
        http_respond_failure(public, ORLOP_CANCELLED, "the agent is stopping");
    else if (http_listener_held(server->listener) > server->most_requests)
        refuse_as_too_many(exchange, "requests", server->most_requests);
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

orlop_status http_listen_socket(struct http *http, const char *path, struct error *error)
{
    int fd = listen_unix(path, error);
    if (fd >= 0)
        text_replace(&http->socket_path, path);
    return serve(&http->socket, fd, error);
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

void http_close(struct http *http)
{
    if (!http)
        return;
    if (http->socket_path)
        unlink(http->socket_path);
    free(TAKE(http->socket_path));
    http_listener_free(TAKE(http->socket.listener));
    http_listener_free(TAKE(http->tcp.listener));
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
    timer_free(http->calm);
    free(http);
}
