/* Replies that go on line by line, as a watch's does. */
#include "http/exchange.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>

/* docs/guarantees.md states this. */
#define MOST_UNREAD_BYTES (32 * MIB)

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
        exchange_refuse_as_too_many(exchange, "watches", server->most_streams);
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
