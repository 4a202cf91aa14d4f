/* What a route does with its request: reading the body and the headers, and answering. */
#include "base/heap.h"
#include "http/exchange.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <poll.h>

/* docs/guarantees.md states these. */
#define MOST_BODY_VALUES 500000
#define MOST_BODY_DEPTH 100

/* Building a reply takes ten times its size in memory, so the heap is trimmed after a large one. */
#define LARGE_REPLY (128 * KIB)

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

static void on_hung_up(UNUSED void *data)
{
}

/* As with a stream, the exchange is freed once its connection has closed. */
static void hang_up(struct exchange *exchange)
{
    exchange->stream_ended = on_hung_up;
    if (exchange->connection)
        connection_drop(exchange->connection);
    else
        exchange_free(exchange);
}

/* libevent does not watch a connection while its request is being served. */
int32_t http_peer_has_left(const struct orlop_http_request *request)
{
    struct evhttp_request *raw = exchange_of(request)->request;
    if (!raw)
        return true;
    struct pollfd peer = {.fd = bufferevent_getfd(evhttp_connection_get_bufferevent(
                              evhttp_request_get_connection(raw)))};
    return poll(&peer, 1, 0) > 0;
}

void http_respond(const struct orlop_http_request *request, int32_t code, const char *content_type,
                  const char *body, uint64_t body_bytes)
{
    if (code == 0 && exchange_of(request)->server->handle) {
        hang_up(exchange_of(request));
        return;
    }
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

void exchange_refuse_as_too_many(struct exchange *exchange, const char *what, size_t most)
{
    struct error error;
    error_set(&error,
              "the agent already serves %zu %s, which is its limit: end some, or try again later",
              most, what);
    evhttp_add_header(evhttp_request_get_output_headers(exchange->request), "Retry-After", "1");
    http_respond(&exchange->public, 429, NULL, error.text, 0);
}
