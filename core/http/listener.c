#include "http/listener.h"

#include "base/timer.h"
#include "support/kube/object.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/socket.h>

#define ACCEPT_PAUSE (250 * ORLOP_MILLISECOND)
#define COMPLAINT_INTERVAL (60 * ORLOP_SECOND)

struct connection {
    struct http_listener *listener;
    struct bufferevent *stream;
    /* NULL until adopt() has run. */
    struct evhttp_connection *http;
    /* Set from http_listener_hold() until the release. */
    void (*closed)(void *data);
    void *data;
    int64_t awaited_since;
    /* Nothing has come since the last reply. */
    bool idle;
    bool dropped;
    TAILQ_ENTRY(connection) link;
};

struct http_listener {
    struct runtime *runtime;
    struct http_listener_limits limits;
    struct evhttp *server;
    struct evconnlistener *acceptor;
    /* The newest first. */
    TAILQ_HEAD(, connection) connections;
    size_t count;
    size_t held;
    struct event *adoption;
    struct timer *review;
    int64_t paused_until;
    int64_t silent_until;
    LIST_ENTRY(http_listener) link;
};

/* libevent passes the HTTP server to an accept error callback, and no data of ours. So the callback
 * finds its listener in this list. */
static LIST_HEAD(, http_listener) all_listeners;
static pthread_mutex_t all_listeners_lock = PTHREAD_MUTEX_INITIALIZER;

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *data)
{
    struct connection *connection = data;
    connection->idle &= change->n_added == 0;
    if (evbuffer_get_length(input) > connection->listener->limits.input_bytes)
        connection_drop(connection);
}

static void forget(struct connection *connection)
{
    struct http_listener *listener = connection->listener;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    TAILQ_REMOVE(&listener->connections, connection, link);
    if (listener->count-- > listener->limits.connections)
        timer_within(listener->review, 0);
    free(connection);
}

static void on_closed(UNUSED struct evhttp_connection *http, void *data)
{
    struct connection *connection = data;
    if (connection->closed) {
        connection->listener->held--;
        connection->closed(connection->data);
    }
    forget(connection);
}

/* Finds the evhttp_connection of each newly accepted stream, so that it can be counted and closed.
 *
 * libevent 2.1 has no call for this: it hands out a connection only with its first whole request,
 * which a slow peer never sends. So this relies on evhttp making the connection the argument of the
 * stream's callbacks. That argument is NULL if evhttp failed to set one up. */
static void adopt(UNUSED evutil_socket_t fd, UNUSED short events, void *data)
{
    struct http_listener *listener = data;
    for (struct connection *connection = TAILQ_FIRST(&listener->connections), *next;
         connection && !connection->http; connection = next) {
        next = TAILQ_NEXT(connection, link);
        struct bufferevent *stream = connection->stream;
        void *http = NULL;
        bufferevent_getcb(stream, NULL, NULL, NULL, &http);
        connection->http = http;
        if (http)
            evhttp_connection_set_closecb(http, on_closed, connection);
        else
            forget(connection);
        bufferevent_decref(stream);
    }
}

static struct bufferevent *on_accepted(struct event_base *loop, void *data)
{
    struct http_listener *listener = data;
    AUTO_FREE struct connection *connection = malloc(sizeof(*connection));
    struct bufferevent *stream = connection ? bufferevent_socket_new(loop, -1, 0) : NULL;
    if (!stream || !evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection))
        return stream;
    *connection = (struct connection){listener, stream, .awaited_since = clock_monotonic()};
    TAILQ_INSERT_HEAD(&listener->connections, connection, link);
    connection = NULL;
    /* adopt() runs before the loop polls again. The reference keeps the stream valid until then. */
    bufferevent_incref(stream);
    event_active(listener->adoption, 0, 0);
    bool full = ++listener->count > listener->limits.connections;
    if (full)
        evconnlistener_disable(listener->acceptor);
    timer_within(listener->review, full ? 0 : listener->limits.patience);
    return stream;
}

/* Pauses accepting, since the peer stays in the queue and would make the loop spin. */
static void on_accept_failed(struct evconnlistener *acceptor, UNUSED void *server)
{
    int cause = errno;
    pthread_mutex_lock(&all_listeners_lock);
    struct http_listener *listener = LIST_FIRST(&all_listeners);
    while (listener->acceptor != acceptor)
        listener = LIST_NEXT(listener, link);
    pthread_mutex_unlock(&all_listeners_lock);

    int64_t now = clock_monotonic();
    evconnlistener_disable(acceptor);
    listener->paused_until = now + ACCEPT_PAUSE;
    timer_within(listener->review, ACCEPT_PAUSE);
    if (now < listener->silent_until)
        return;
    listener->silent_until = now + COMPLAINT_INTERVAL;
    errno = cause;
    log_write(&listener->runtime->log, ORLOP_LOG_WARNING, "api",
              "cannot accept a connection, so clients wait: %m%s",
              cause == EMFILE ? "; raise the agent's limit on open files" : "");
}

/* Closes the connection. It sends a 408 first, unless the peer is idle or part of a reply is still
 * unsent. */
static void dismiss(struct connection *connection, const char *why)
{
    struct bufferevent *stream = connection->stream;
    json_auto_t *status = object_failure(408, "Timeout", why);
    AUTO_FREE char *body = json_print(status);
    AUTO_FREE char *reply =
        body ? text_format("HTTP/1.1 408 Request Timeout\r\nContent-Type: application/json\r\n"
                           "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                           strlen(body), body)
             : NULL;
    if (reply && !connection->idle && evbuffer_get_length(bufferevent_get_output(stream)) == 0)
        send(bufferevent_getfd(stream), reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
    evhttp_connection_free(connection->http);
}

/* Closes the connections that are dropped or past their deadline. Of the rest, returns the one that
 * has gone longest without a whole request, or NULL. */
static struct connection *close_overdue(struct http_listener *listener, int64_t now)
{
    struct connection *slowest = NULL;
    for (struct connection *connection = TAILQ_FIRST(&listener->connections), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection->dropped)
            evhttp_connection_free(connection->http);
        else if (connection->closed)
            continue;
        else if (now - connection->awaited_since >= listener->limits.patience)
            dismiss(connection, "the request did not arrive whole within client_timeout");
        else if (!slowest || connection->awaited_since <= slowest->awaited_since)
            slowest = connection;
    }
    return slowest;
}

static void review(void *data)
{
    struct http_listener *listener = data;
    adopt(-1, 0, listener);
    int64_t now = clock_monotonic();
    struct connection *slowest = close_overdue(listener, now);
    bool full = listener->count > listener->limits.connections;
    if (slowest) {
        int64_t allowed = full ? listener->limits.grace : listener->limits.patience;
        int64_t left = allowed - (now - slowest->awaited_since);
        if (left <= 0)
            dismiss(slowest, "too many connections are open, and this one had sent no request");
        timer_within(listener->review, left);
    }
    if (now < listener->paused_until)
        timer_within(listener->review, listener->paused_until - now);
    else if (!full)
        evconnlistener_enable(listener->acceptor);
}

struct connection *http_listener_hold(struct http_listener *listener,
                                      struct evhttp_request *request, void (*closed)(void *data),
                                      void *data)
{
    struct connection *connection = TAILQ_FIRST(&listener->connections);
    while (connection && connection->http != evhttp_request_get_connection(request))
        connection = TAILQ_NEXT(connection, link);
    if (connection) {
        connection->closed = closed;
        connection->data = data;
        listener->held++;
    }
    return connection;
}

void connection_release(struct connection *connection)
{
    struct http_listener *listener = connection->listener;
    listener->held--;
    connection->closed = NULL;
    connection->idle = true;
    connection->awaited_since = clock_monotonic();
    timer_within(listener->review,
                 listener->count > listener->limits.connections ? 0 : listener->limits.patience);
}

void connection_drop(struct connection *connection)
{
    connection->dropped = true;
    timer_within(connection->listener->review, 0);
}

struct evhttp *http_listener_server(const struct http_listener *listener)
{
    return listener->server;
}

size_t http_listener_held(const struct http_listener *listener)
{
    return listener->held;
}

struct http_listener *http_listener_new(struct runtime *runtime, int fd,
                                        const struct http_listener_limits *limits)
{
    struct event_base *loop = runtime->loop;
    struct http_listener *listener = malloc(sizeof(*listener));
    struct evconnlistener *acceptor =
        listener ? evconnlistener_new(loop, NULL, NULL,
                                      LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd)
                 : NULL;
    if (!acceptor) {
        close(fd);
        free(listener);
        return NULL;
    }
    *listener = (struct http_listener){runtime,
                                       *limits,
                                       evhttp_new(loop),
                                       acceptor,
                                       .adoption = event_new(loop, -1, 0, adopt, listener),
                                       .review = timer_new(loop, review, listener)};
    TAILQ_INIT(&listener->connections);
    pthread_mutex_lock(&all_listeners_lock);
    LIST_INSERT_HEAD(&all_listeners, listener, link);
    pthread_mutex_unlock(&all_listeners_lock);
    if (!listener->server || !listener->adoption || !listener->review ||
        !evhttp_bind_listener(listener->server, acceptor)) {
        http_listener_free(listener);
        evconnlistener_free(acceptor);
        return NULL;
    }
    evconnlistener_set_error_cb(acceptor, on_accept_failed);
    evhttp_set_bevcb(listener->server, on_accepted, listener);
    return listener;
}

void http_listener_free(struct http_listener *listener)
{
    if (!listener)
        return;
    pthread_mutex_lock(&all_listeners_lock);
    LIST_REMOVE(listener, link);
    pthread_mutex_unlock(&all_listeners_lock);
    adopt(-1, 0, listener);
    if (listener->server)
        evhttp_free(listener->server);
    if (listener->adoption)
        event_free(listener->adoption);
    timer_free(listener->review);
    free(listener);
}
