/* fake-runtime SOCKET FOLDER: a gRPC server that misbehaves on demand. It answers a method by the
 * first of these files in FOLDER that exists, and otherwise as unimplemented:
 *
 *   METHOD.hang    not before the file is removed
 *   METHOD.status  with the status code that the file holds
 *   METHOD.raw     with the file as the body
 *   METHOD         with the file as the message
 *
 * It prints "METHOD hangs" for each call that does.
 */
#include "support/base/file.h"
#include "support/kube/grpc_frame.h"

#include <err.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Each connection has a process of its own, and carries one call. */
struct call {
    int fd;
    char method[64];
    const char *status;
    struct buffer body;
    size_t sent;
};

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)(uintptr_t)name, (uint8_t *)(uintptr_t)value, strlen(name),
                        strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static char *read_script(const struct call *call, const char *suffix, size_t *length)
{
    AUTO_FREE char *name = text_format("%s%s", call->method, suffix);
    return file_read(AT_FDCWD, name, 64 * MIB, length);
}

static void prepare_reply(struct call *call)
{
    char *text = NULL;
    size_t length = 0;
    for (bool first = true; (text = read_script(call, ".hang", NULL)); first = false) {
        free(text);
        if (first)
            dprintf(STDOUT_FILENO, "%s hangs\n", call->method);
        if (poll(&(struct pollfd){call->fd, POLLRDHUP}, 1, 20) > 0)
            _exit(EXIT_SUCCESS);
    }
    call->status = "0";
    if ((text = read_script(call, ".status", NULL))) {
        call->status = strsep(&text, "\n");
    } else if ((text = read_script(call, ".raw", &length))) {
        buffer_append(&call->body, text, length);
    } else if ((text = read_script(call, "", &length))) {
        buffer_append(&call->body, (char *)grpc_frame_new(length), GRPC_PREFIX_BYTES);
        buffer_append(&call->body, text, length);
    } else {
        call->status = "12";
    }
}

static ssize_t read_body(nghttp2_session *session, int32_t stream, uint8_t *out, size_t room,
                         uint32_t *flags, UNUSED nghttp2_data_source *source, void *data)
{
    struct call *call = data;
    size_t length = MIN(room, call->body.length - call->sent);
    memcpy(out, buffer_text(&call->body) + call->sent, length);
    call->sent += length;
    if (call->sent == call->body.length) {
        *flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        const nghttp2_nv trailers[] = {header("grpc-status", call->status),
                                       header("grpc-message", "as%20scripted")};
        nghttp2_submit_trailer(session, stream, trailers, ARRAY_SIZE(trailers));
    }
    return (ssize_t)length;
}

static int on_header(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame,
                     const uint8_t *name, UNUSED size_t name_length, const uint8_t *value,
                     UNUSED size_t value_length, UNUSED uint8_t flags, void *data)
{
    struct call *call = data;
    if (text_equal((const char *)name, ":path"))
        snprintf(call->method, sizeof(call->method), "%s", basename((const char *)value));
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    struct call *call = data;
    if (frame->hd.type != NGHTTP2_DATA || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    prepare_reply(call);
    const nghttp2_nv headers[] = {header(":status", "200"),
                                  header("content-type", GRPC_CONTENT_TYPE)};
    return nghttp2_submit_response(session, frame->hd.stream_id, headers, ARRAY_SIZE(headers),
                                   &(nghttp2_data_provider){.read_callback = read_body});
}

static void serve(int fd)
{
    struct call call = {.fd = fd};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session *session = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return;
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    if (nghttp2_session_server_new(&session, callbacks, &call) != 0)
        return;
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, NULL, 0);
    for (;;) {
        const uint8_t *out = NULL;
        for (ssize_t length = 0; (length = nghttp2_session_mem_send(session, &out)) > 0;)
            file_write_all(fd, out, (size_t)length);
        uint8_t in[4096];
        ssize_t length = read(fd, in, sizeof(in));
        if (length <= 0 || nghttp2_session_mem_recv(session, in, (size_t)length) < 0)
            return;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: fake-runtime SOCKET FOLDER");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
    unlink(argv[1]);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        err(EXIT_FAILURE, "%s", argv[1]);
    if (chdir(argv[2]) < 0)
        err(EXIT_FAILURE, "%s", argv[2]);
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        AUTO_CLOSE int fd = accept(listener, NULL, NULL);
        if (fd >= 0 && fork() == 0) {
            close(listener);
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            serve(fd);
            _exit(EXIT_SUCCESS);
        }
    }
}
