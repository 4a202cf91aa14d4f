#include "support/cli/http.h"

#include "support/cli/output.h"
#include "support/time/clock.h"

#include <limits.h>
#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MOST_HEAD_BYTES MIB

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

static int await_socket(int fd, short events, int64_t deadline)
{
    struct pollfd watched = {.fd = fd, .events = events};
    for (;;) {
        int64_t left = deadline ? deadline - clock_monotonic() : INT64_MAX;
        if (left <= 0)
            return ETIMEDOUT;
        int ready = poll(&watched, 1, (int)MIN(left / ORLOP_MILLISECOND + 1, INT_MAX));
        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return errno;
    }
}

static int send_request(int fd, const struct http_request *request)
{
    AUTO_FREE char *body = json_print(request->body);
    AUTO_FREE char *text = must(text_format(
        "%s %s HTTP/1.0\r\nHost: orlop\r\nContent-Type: application/%sjson\r\n"
        "Content-Length: %zu\r\n\r\n%s",
        request->method, request->path, text_equal(request->method, "PATCH") ? "merge-patch+" : "",
        strlen(text_or(body, "")), text_or(body, "")));
    for (size_t sent = 0, length = strlen(text); sent < length;) {
        int error = await_socket(fd, POLLOUT, request->deadline);
        if (error)
            return error;
        ssize_t count = send(fd, text + sent, length - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        /* A server that refuses a request before its end has still left a reply. */
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return errno == EPIPE || errno == ECONNRESET ? 0 : errno;
        sent += (size_t)MAX(count, 0);
    }
    return 0;
}

/* Appends what has arrived. Sets `ended` once nothing more will. */
static int receive(int fd, int64_t deadline, struct buffer *into, bool *ended)
{
    char chunk[16384];
    int error = await_socket(fd, POLLIN, deadline);
    if (error)
        return error;
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
    if (count < 0)
        return errno;
    *ended = count == 0;
    buffer_append(into, chunk, (size_t)count);
    return into->failed ? ENOMEM : 0;
}

static int receive_head(int fd, int64_t deadline, struct http_reply *reply)
{
    struct buffer *head = &reply->head;
    char *end = NULL;
    while (!end) {
        bool ended = false;
        int error = receive(fd, deadline, head, &ended);
        if (error || ended)
            return error ? error : ECONNRESET;
        end = strstr(head->text, "\r\n\r\n");
        if (!end && head->length > MOST_HEAD_BYTES)
            return EPROTO;
    }
    if (!text_starts(head->text, "HTTP/1."))
        return EPROTO;
    reply->code = (int)strtol(head->text + strlen("HTTP/1.x"), NULL, 10);
    size_t length = (size_t)(end - head->text) + 4;
    buffer_append(&reply->body, head->text + length, head->length - length);
    head->length = length - 2;
    head->text[head->length] = '\0';
    return 0;
}

int http_exchange(int fd, const struct http_request *request, struct http_reply *reply)
{
    int error = send_request(fd, request);
    if (!error)
        error = receive_head(fd, request->deadline, reply);
    if (error)
        return error;

    const char *stated = http_header(reply->head.text, "Content-Length");
    size_t left = stated ? strtoull(stated, NULL, 10) : SIZE_MAX;
    struct buffer *body = &reply->body;
    for (bool ended = false; !error && !ended;) {
        if (request->sink && reply->code < 300 && body->length > 0) {
            if (!request->sink(request->context, body->text, body->length))
                return 0;
            left -= MIN(left, body->length);
            buffer_clear(body);
        }
        if (body->length >= left)
            return 0;
        error = receive(fd, request->deadline, body, &ended);
    }
    return error || !stated ? error : ECONNRESET;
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
