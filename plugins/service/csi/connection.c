#include "connection.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

/* CSI bounds its strings and maps to a few KiB, so no honest request comes near this. */
#define REQUEST_LIMIT (256 * KIB)
/* How long the rest of a faulty request is read before it is refused. Some clients miss an answer
 * that comes while they still send. */
#define DRAIN_TIME ORLOP_SECOND

enum {
    MOST_CONNECTIONS = 512,
    MOST_STREAMS = 128,
    /* Encoded, this stays within the 8 KiB of headers that every gRPC library takes. */
    STATUS_MESSAGE_BYTES = 2048
};

struct connection {
    LIST_ENTRY(connection) link;
    struct grpc_server *server;
    int fd;
    struct orlop_io *io;
    struct orlop_timer *drain;
    nghttp2_session *session;
    LIST_HEAD(, grpc_call) calls;
};

enum call_state {
    CALL_READING,
    /* It will be refused, and the rest of its request is dropped. */
    CALL_DRAINING,
    /* The handler owns the call, which stays allocated even if its stream closes. */
    CALL_HANDLING,
    CALL_ANSWERED
};

struct grpc_call {
    LIST_ENTRY(grpc_call) link;
    /* NULL once the stream has closed. */
    struct connection *connection;
    int32_t stream;
    enum call_state state;
    bool is_post;
    bool is_grpc;
    char path[128];
    struct grpc_reader request;
    uint8_t *reply;
    size_t reply_bytes;
    size_t reply_sent;
};

static void call_free(struct grpc_call *call)
{
    grpc_reader_clear(&call->request);
    free(call->reply);
    free(call);
}

static void call_detach(struct grpc_call *call)
{
    LIST_REMOVE(call, link);
    call->connection = NULL;
    if (call->state != CALL_HANDLING)
        call_free(call);
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)(uintptr_t)name, (uint8_t *)(uintptr_t)value, strlen(name),
                        strlen(value), NGHTTP2_NV_FLAG_NONE};
}

/* Only queues: bytes are sent from the descriptor's callback, never from within nghttp2's. */
static void call_answer(struct grpc_call *call, const nghttp2_nv *headers, size_t count,
                        const nghttp2_data_provider *body)
{
    struct connection *connection = call->connection;
    if (!connection) {
        call_free(call);
        return;
    }
    call->state = CALL_ANSWERED;
    if (nghttp2_submit_response(connection->session, call->stream, headers, count, body) != 0)
        shutdown(connection->fd, SHUT_RDWR);
    connection->server->client->api->io_set(connection->io, ORLOP_IO_READ | ORLOP_IO_WRITE);
}

static void call_refuse(struct grpc_call *call, const char *http_status, enum grpc_code code,
                        const char *message)
{
    char number[12];
    char shortened[STATUS_MESSAGE_BYTES];
    AUTO_BUFFER struct buffer encoded = {0};
    snprintf(number, sizeof(number), "%d", (int)code);
    snprintf(shortened, sizeof(shortened), "%s", message);
    text_make_utf8(shortened);
    grpc_message_encode(&encoded, shortened);
    const nghttp2_nv headers[] = {
        header(":status", http_status), header("content-type", GRPC_CONTENT_TYPE),
        header("grpc-status", number), header("grpc-message", buffer_text(&encoded))};
    call_answer(call, headers, ARRAY_SIZE(headers), NULL);
}

void grpc_call_fail(struct grpc_call *call, enum grpc_code code, const char *message)
{
    call_refuse(call, "200", code, message);
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream, uint8_t *out, size_t room,
                          uint32_t *flags, nghttp2_data_source *source, UNUSED void *data)
{
    struct grpc_call *call = source->ptr;
    size_t count = MIN(room, call->reply_bytes - call->reply_sent);
    memcpy(out, call->reply + call->reply_sent, count);
    call->reply_sent += count;
    if (call->reply_sent == call->reply_bytes) {
        const nghttp2_nv trailer = header("grpc-status", "0");
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (nghttp2_submit_trailer(session, stream, &trailer, 1) != 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)count;
}

void grpc_call_reply(struct grpc_call *call, uint8_t *frame, size_t length)
{
    call->reply = frame;
    call->reply_bytes = GRPC_PREFIX_BYTES + length;
    const nghttp2_nv headers[] = {header(":status", "200"),
                                  header("content-type", GRPC_CONTENT_TYPE)};
    const nghttp2_data_provider body = {.source.ptr = call, .read_callback = read_reply};
    call_answer(call, headers, ARRAY_SIZE(headers), &body);
}

/* The call whose request is still arriving on this stream, or NULL. */
static struct grpc_call *call_reading(nghttp2_session *session, int32_t stream)
{
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    return call && (call->state == CALL_READING || call->state == CALL_DRAINING) ? call : NULL;
}

static int headers_begin(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    struct connection *connection = data;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct grpc_call *call = calloc(1, sizeof(*call));
    if (!call)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    call->connection = connection;
    call->stream = frame->hd.stream_id;
    call->request.limit = REQUEST_LIMIT;
    LIST_INSERT_HEAD(&connection->calls, call, link);
    nghttp2_session_set_stream_user_data(session, call->stream, call);
    return 0;
}

static int header_came(nghttp2_session *session, const nghttp2_frame *frame,
                       const uint8_t *raw_name, UNUSED size_t name_length, const uint8_t *raw_value,
                       UNUSED size_t value_length, UNUSED uint8_t flags, UNUSED void *data)
{
    struct grpc_call *call = call_reading(session, frame->hd.stream_id);
    /* nghttp2 ends both with NUL. */
    const char *name = (const char *)raw_name;
    const char *value = (const char *)raw_value;
    if (!call)
        return 0;
    if (text_equal(name, ":method"))
        call->is_post = text_equal(value, "POST");
    else if (text_equal(name, ":path"))
        snprintf(call->path, sizeof(call->path), "%s", value);
    else if (text_equal(name, "content-type"))
        call->is_grpc = text_equal(value, GRPC_CONTENT_TYPE) ||
                        text_equal(value, GRPC_CONTENT_TYPE "+proto") ||
                        text_starts(value, GRPC_CONTENT_TYPE ";");
    return 0;
}

static int data_came(nghttp2_session *session, UNUSED uint8_t flags, int32_t stream,
                     const uint8_t *bytes, size_t length, UNUSED void *data)
{
    struct grpc_call *call = call_reading(session, stream);
    if (call && call->state == CALL_READING)
        grpc_reader_feed(&call->request, bytes, length);
    return 0;
}

static void call_dispatch(struct grpc_call *call)
{
    const struct grpc_server *server = call->connection->server;
    const uint8_t *message = NULL;
    size_t length = 0;
    if (!call->is_post) {
        call_refuse(call, "405", GRPC_INTERNAL, "this socket serves gRPC: the method must be POST");
    } else if (!call->is_grpc) {
        call_refuse(call, "415", GRPC_INVALID_ARGUMENT,
                    "this socket serves gRPC: the content type must be " GRPC_CONTENT_TYPE);
    } else if (grpc_reader_finish(&call->request, &message, &length) != GRPC_OK) {
        grpc_call_fail(call, call->request.code, call->request.problem);
    } else {
        call->state = CALL_HANDLING;
        server->handle(server->data, call, call->path, message, length);
    }
    grpc_reader_clear(&call->request);
}

static void drain_ended(void *data)
{
    const struct connection *connection = data;
    struct grpc_call *call = NULL;
    LIST_FOREACH (call, &connection->calls, link) {
        if (call->state == CALL_DRAINING)
            call_dispatch(call);
    }
}

static int frame_came(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    const struct connection *connection = data;
    struct grpc_call *call = call_reading(session, frame->hd.stream_id);
    if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    bool faulty = !call->is_post || !call->is_grpc || call->request.code != GRPC_OK;
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        call_dispatch(call);
    } else if (faulty && call->state == CALL_READING) {
        call->state = CALL_DRAINING;
        connection->server->client->api->timer_set(connection->drain, DRAIN_TIME);
    }
    return 0;
}

/* Tells a peer that was refused early to send no more. */
static int frame_sent(nghttp2_session *session, const nghttp2_frame *frame, UNUSED void *data)
{
    int32_t stream = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
        nghttp2_session_get_stream_remote_close(session, stream) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream, NGHTTP2_NO_ERROR);
    return 0;
}

static int stream_closed(nghttp2_session *session, int32_t stream, UNUSED uint32_t error,
                         UNUSED void *data)
{
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call) {
        nghttp2_session_set_stream_user_data(session, stream, NULL);
        call_detach(call);
    }
    return 0;
}

static ssize_t send_bytes(UNUSED nghttp2_session *session, const uint8_t *bytes, size_t length,
                          UNUSED int flags, void *data)
{
    const struct connection *connection = data;
    ssize_t count = TEMP_FAILURE_RETRY(send(connection->fd, bytes, length, MSG_NOSIGNAL));
    if (count < 0)
        return errno == EAGAIN ? NGHTTP2_ERR_WOULDBLOCK : NGHTTP2_ERR_CALLBACK_FAILURE;
    return count;
}

static void connection_free(struct connection *connection)
{
    struct grpc_server *server = connection->server;
    nghttp2_session_del(connection->session);
    for (struct grpc_call *call = LIST_FIRST(&connection->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        call_detach(call);
    }
    server->client->api->io_free(connection->io);
    server->client->api->timer_free(connection->drain);
    close(connection->fd);
    LIST_REMOVE(connection, link);
    server->connection_count--;
    free(connection);
}

static bool connection_receive(struct connection *connection)
{
    uint8_t bytes[16 * KIB];
    ssize_t count = recv(connection->fd, bytes, sizeof(bytes), 0);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR;
    return count > 0 && nghttp2_session_mem_recv(connection->session, bytes, (size_t)count) >= 0;
}

static void connection_ready(void *data, UNUSED int32_t fd, uint32_t events)
{
    struct connection *connection = data;
    nghttp2_session *session = connection->session;
    uint32_t wanted = 0;
    if ((!(events & ORLOP_IO_READ) || connection_receive(connection)) &&
        nghttp2_session_send(session) == 0) {
        wanted = (nghttp2_session_want_read(session) ? ORLOP_IO_READ : 0) |
                 (nghttp2_session_want_write(session) ? ORLOP_IO_WRITE : 0);
    }
    if (!wanted || connection->server->client->api->io_set(connection->io, wanted) != ORLOP_OK)
        connection_free(connection);
}

static bool session_begin(struct connection *connection)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool made = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (made) {
        nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, headers_begin);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, header_came);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, data_came);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, frame_came);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, stream_closed);
        /* Go clients may give the socket's path as the authority, which HTTP's rules forbid. */
        nghttp2_option_set_no_http_messaging(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        made =
            nghttp2_session_server_new2(&connection->session, callbacks, connection, options) == 0;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MOST_STREAMS};
    return made && nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, &limit, 1) == 0;
}

void grpc_server_adopt(struct grpc_server *server, int fd)
{
    struct connection *connection =
        server->connection_count < MOST_CONNECTIONS ? calloc(1, sizeof(*connection)) : NULL;
    if (!connection) {
        close(fd);
        return;
    }
    connection->server = server;
    connection->fd = fd;
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->connection_count++;
    connection->io = server->client->api->io_new(server->client, fd, ORLOP_IO_READ | ORLOP_IO_WRITE,
                                                 connection_ready, connection);
    connection->drain = server->client->api->timer_new(server->client, drain_ended, connection);
    if (!connection->io || !connection->drain || !session_begin(connection))
        connection_free(connection);
}

void grpc_server_disconnect(struct grpc_server *server)
{
    for (struct connection *one = LIST_FIRST(&server->connections), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        connection_free(one);
    }
}
