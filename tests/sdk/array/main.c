/* fake-array FOLDER TOKEN: serves on two free ports of the loopback interface. It writes its API's
 * URL to FOLDER/url and a line for each request to FOLDER/requests, and keeps its data in
 * FOLDER/disks and FOLDER/snapshots. */
#include "array.h"

#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>

/* A request that waits while the file hold-WORD exists. */
struct held {
    struct array *array;
    struct evhttp_request *request;
};

static bool has_token(struct evhttp_request *request, const char *token)
{
    const char *given =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    return token && text_starts(given, "Bearer ") && text_equal(given + strlen("Bearer "), token);
}

/* With the file `demand`, the token in it is the only one that may change a disk. */
static bool is_allowed(const struct array *array, struct evhttp_request *request, bool changes_disk)
{
    AUTO_CLOSE int fd = open("demand", O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *demanded = fd >= 0 ? file_read_fd(fd, KIB, NULL) : NULL;
    return has_token(request, demanded) ||
           (!(demanded && changes_disk) && has_token(request, array->token));
}

static const char *method_of(struct evhttp_request *request)
{
    enum evhttp_cmd_type type = evhttp_request_get_command(request);
    return type == EVHTTP_REQ_PUT      ? "PUT"
           : type == EVHTTP_REQ_POST   ? "POST"
           : type == EVHTTP_REQ_PATCH  ? "PATCH"
           : type == EVHTTP_REQ_DELETE ? "DELETE"
                                       : "GET";
}

/* Whether the file FAULT-WORD exists, where WORD is the action of a POST, or else the method. */
static bool suffers(struct evhttp_request *request, const char *fault)
{
    const char *method = method_of(request);
    const char *last = strrchr(evhttp_request_get_uri(request), '/');
    AUTO_FREE char *file =
        text_format("%s-%s", fault, last && text_equal(method, "POST") ? last + 1 : method);
    return file && is_on(file);
}

static int serve(struct array *array, struct evhttp_request *request, json_t *body, json_t **reply)
{
    const char *method = method_of(request);
    AUTO_FREE char *path = strdup(evhttp_request_get_uri(request));
    char *rest = path && *path ? path + 1 : NULL;
    const char *kind = strsep(&rest, "/");
    const char *name = strsep(&rest, "/");
    bool changes_disk =
        text_equal(kind, "disks") && !text_equal(method, "GET") && !text_equal(rest, "use");
    /* Careless, as real ones can be: it quotes the token that it refuses. */
    if (!is_allowed(array, request, changes_disk))
        return api_refuse(
            reply, 401,
            text_or(evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization"),
                    "no token"));
    if (is_on("busy"))
        return api_refuse(reply, 503, "it is too busy");
    return api_serve(array, method, kind, name, rest, body, reply);
}

static void note(struct evhttp_request *request, json_t *body, const char *outcome)
{
    AUTO_CLOSE int fd = open("requests", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dprintf(fd, "%s %s %s %s\n", method_of(request), evhttp_request_get_uri(request),
            text_or(json_text_at(body, "node"), "-"), outcome);
}

static json_t *body_of(struct evhttp_request *request)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    return json_loadb((const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input), 0,
                      NULL);
}

static void answer(struct array *array, struct evhttp_request *request)
{
    json_auto_t *body = body_of(request);
    json_auto_t *reply = NULL;
    int code = serve(array, request, body, &reply);
    char outcome[16];
    snprintf(outcome, sizeof(outcome), "%d", code);
    note(request, body, outcome);
    AUTO_FREE char *text = json_print(reply);
    if (suffers(request, "lose") || !text)
        return;
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, code, NULL, NULL);
}

static void on_held(UNUSED int fd, UNUSED short what, void *data)
{
    struct held *held = data;
    if (suffers(held->request, "hold")) {
        event_base_once(held->array->loop, -1, EV_TIMEOUT, on_held, held,
                        &(struct timeval){.tv_usec = 10000});
        return;
    }
    answer(held->array, held->request);
    free(held);
}

static void on_request(struct evhttp_request *request, void *data)
{
    struct held *held = NULL;
    if (is_on("gateway")) {
        evhttp_send_error(request, 404, NULL);
    } else if (suffers(request, "hold") && (held = malloc(sizeof(*held)))) {
        json_auto_t *body = body_of(request);
        note(request, body, "held");
        *held = (struct held){data, request};
        on_held(-1, 0, held);
    } else {
        answer(data, request);
    }
}

static void on_connection(UNUSED struct evconnlistener *listener, int socket,
                          UNUSED struct sockaddr *address, UNUSED int length, void *data)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    nbd_serve(data, socket);
}

static struct evconnlistener *listen_on_loopback(struct array *array, evconnlistener_cb accept,
                                                 int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    struct evconnlistener *listener =
        evconnlistener_new_bind(array->loop, accept, array, LEV_OPT_CLOSE_ON_EXEC, 1024,
                                (struct sockaddr *)&address, sizeof(address));
    if (!listener ||
        getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &length) < 0)
        exit(1);
    *port = ntohs(address.sin_port);
    return listener;
}

int main(int argc, char **argv)
{
    if (argc != 3 || chdir(argv[1]) < 0 || !folder_make("disks", 0700) ||
        !folder_make("snapshots", 0700))
        return 2;
    signal(SIGPIPE, SIG_IGN);
    struct array array = {.loop = event_base_new(),
                          .token = argv[2],
                          .disks = json_object(),
                          .snapshots = json_object(),
                          .exports = json_object()};
    int port = 0;
    listen_on_loopback(&array, on_connection, &port);
    snprintf(array.portal, sizeof(array.portal), "127.0.0.1:%d", port);

    struct evhttp *http = evhttp_new(array.loop);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_PUT | EVHTTP_REQ_POST |
                                         EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE);
    evhttp_set_gencb(http, on_request, &array);
    evhttp_bind_listener(http, listen_on_loopback(&array, NULL, &port));
    char url[32];
    snprintf(url, sizeof(url), "http://127.0.0.1:%d", port);
    AUTO_CLOSE int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file_replace(folder, "url", url) ? event_base_dispatch(array.loop) : 1;
}
