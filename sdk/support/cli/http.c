#include "support/cli/http.h"

#include "support/cli/output.h"
#include "support/time/clock.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/dns.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <strings.h>
#include <sys/un.h>

#define MOST_HEAD_BYTES MIB

struct exchange {
    const struct http_request *request;
    struct http_reply *reply;
    struct event_base *base;
    sighandler_t former_sigpipe;
    int error;
};

int http_connect(const char *socket_path, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(socket_path) >= sizeof(address.sun_path))
        return ENAMETOOLONG;
    memcpy(address.sun_path, socket_path, strlen(socket_path));
    AUTO_CLOSE int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Bounds the wait for room in the queue of a daemon that accepts nothing. */
    struct timeval patience = {.tv_sec = 30};
    if (opened < 0 ||
        setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) != 0 ||
        connect(opened, (struct sockaddr *)&address, sizeof(address)) != 0)
        return errno == EAGAIN ? ETIMEDOUT : errno;
    *fd = TAKE_FD(opened);
    return 0;
}

/* The first outcome counts. */
static void finish(struct exchange *exchange, int error)
{
    if (!event_base_got_break(exchange->base))
        exchange->error = error;
    event_base_loopbreak(exchange->base);
}

static int on_head(struct evhttp_request *raw, void *data)
{
    struct exchange *exchange = data;
    struct http_reply *reply = exchange->reply;
    signal(SIGPIPE, exchange->former_sigpipe);
    reply->code = evhttp_request_get_response_code(raw);
    buffer_printf(&reply->head, "HTTP/1.1 %d %s\r\n", reply->code,
                  evhttp_request_get_response_code_line(raw));
    for (struct evkeyval *header = evhttp_request_get_input_headers(raw)->tqh_first; header;
         header = header->next.tqe_next)
        buffer_printf(&reply->head, "%s: %s\r\n", header->key, header->value);
    return 0;
}

static void on_body(struct evhttp_request *raw, void *data)
{
    struct exchange *exchange = data;
    const struct http_request *request = exchange->request;
    struct evbuffer *part = evhttp_request_get_input_buffer(raw);
    const char *bytes = must(evbuffer_pullup(part, -1));
    if (!request->sink || exchange->reply->code >= 300)
        buffer_append(&exchange->reply->body, bytes, evbuffer_get_length(part));
    else if (event_base_got_break(exchange->base) ||
             !request->sink(request->context, bytes, evbuffer_get_length(part)))
        finish(exchange, 0);
}

static void on_error(enum evhttp_request_error error, void *data)
{
    struct exchange *exchange = data;
    const char *head = exchange->reply->head.text;
    /* A reply of no stated length, such as a watch, may end at any point. */
    bool complete = head && !http_header(head, "Content-Length");
    finish(exchange, error != EVREQ_HTTP_EOF ? EPROTO : complete ? 0 : ECONNRESET);
}

static void on_end(UNUSED struct evhttp_request *raw, void *data)
{
    struct exchange *exchange = data;
    finish(exchange, exchange->reply->code ? 0 : ECONNRESET);
}

static int queue_request(struct evhttp_connection *connection, struct exchange *exchange)
{
    const struct http_request *request = exchange->request;
    enum evhttp_cmd_type method = text_equal(request->method, "POST")     ? EVHTTP_REQ_POST
                                  : text_equal(request->method, "PUT")    ? EVHTTP_REQ_PUT
                                  : text_equal(request->method, "PATCH")  ? EVHTTP_REQ_PATCH
                                  : text_equal(request->method, "DELETE") ? EVHTTP_REQ_DELETE
                                                                          : EVHTTP_REQ_GET;
    struct evhttp_request *raw = must(evhttp_request_new(on_end, exchange));
    evhttp_request_set_header_cb(raw, on_head);
    evhttp_request_set_chunked_cb(raw, on_body);
    evhttp_request_set_error_cb(raw, on_error);

    AUTO_FREE char *body = must(request->body ? json_print(request->body) : strdup(""));
    AUTO_FREE char *length = must(text_format("%zu", strlen(body)));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(raw);
    const char *type =
        method == EVHTTP_REQ_PATCH ? "application/merge-patch+json" : "application/json";
    if (evhttp_add_header(headers, "Host", "orlop") != 0 ||
        evhttp_add_header(headers, "Content-Type", type) != 0 ||
        evhttp_add_header(headers, "Content-Length", length) != 0 ||
        evbuffer_add(evhttp_request_get_output_buffer(raw), body, strlen(body)) != 0)
        must(NULL);
    return evhttp_make_request(connection, raw, method, request->path);
}

/* For one socket, poll() takes fewer system calls than epoll. */
static struct event_base *loop_new(void)
{
    struct event_config *config = must(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    event_config_avoid_method(config, "epoll");
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

int http_exchange(int fd, const struct http_request *request, struct http_reply *reply)
{
    struct event_base *base = loop_new();
    if (!base)
        return errno;
    /* libevent 2.1 connects only by host name. A resolver with no name server stalls that lookup,
     * and handing over our connected socket then cancels it. */
    struct evdns_base *resolver = must(evdns_base_new(base, 0));
    struct bufferevent *stream = must(bufferevent_socket_new(base, -1, 0));
    struct evhttp_connection *connection =
        must(evhttp_connection_base_bufferevent_new(base, resolver, stream, "orlop.invalid", 80));
    evhttp_connection_set_family(connection, AF_INET);
    evhttp_connection_set_timeout(connection, INT_MAX);
    evhttp_connection_set_max_headers_size(connection, MOST_HEAD_BYTES);
    /* A server that refuses a request before its end has still left a reply. */
    evhttp_connection_set_flags(connection, EVHTTP_CON_READ_ON_WRITE_ERROR);

    struct exchange exchange = {request, reply, base, signal(SIGPIPE, SIG_IGN), ETIMEDOUT};
    int64_t left = MAX(request->deadline - clock_monotonic(), 0);
    struct timeval patience = {left / ORLOP_SECOND, left % ORLOP_SECOND / 1000};
    if (queue_request(connection, &exchange) != 0 || evutil_make_socket_nonblocking(fd) != 0 ||
        bufferevent_setfd(stream, fcntl(fd, F_DUPFD_CLOEXEC, 0)) != 0 ||
        bufferevent_socket_connect(stream, NULL, 0) != 0 ||
        (request->deadline && event_base_loopexit(base, &patience) != 0) ||
        event_base_dispatch(base) != 0)
        exchange.error = EIO;
    signal(SIGPIPE, exchange.former_sigpipe);
    evhttp_connection_free(connection);
    evdns_base_free(resolver, 0);
    event_base_free(base);
    return reply->head.failed || reply->body.failed ? ENOMEM : exchange.error;
}

const char *http_header(const char *from, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = strchr(from, '\n'); line; line = strchr(line, '\n')) {
        line++;
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " ");
    }
    return NULL;
}

void http_reply_clear(struct http_reply *reply)
{
    buffer_clear(&reply->head);
    buffer_clear(&reply->body);
}
