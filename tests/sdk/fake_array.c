/* fake-array FOLDER TOKEN: the array of sdk/examples, on a free port of the loopback interface. It
 * writes its URL to FOLDER/url, and keeps its data in FOLDER/shares and FOLDER/snapshots.
 *
 * While FOLDER/lose-METHOD exists, it carries such requests out and never answers them. While
 * FOLDER/gateway exists, it answers 404 as a gateway in front of it might. Shares that are made
 * while FOLDER/enforce exists are held to their sizes, each by a tmpfs.
 */
#include "support/base/file.h"
#include "support/base/json.h"
#include "support/base/text.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <ftw.h>
#include <netinet/in.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/wait.h>

#define POOL_BYTES (100 * (json_int_t)GIB)

struct array {
    const char *folder;
    const char *token;
    json_t *shares;
    json_t *snapshots;
};

static int refuse(json_t **reply, int code, const char *cause)
{
    *reply = json_pack("{s:s}", "error", cause);
    return code;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path);
}

static int remove_below(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        struct FTW *position)
{
    return position->level > 0 ? remove(path) : 0;
}

/* `flags` is 0 or MS_REMOUNT. */
static bool enforce(const char *path, json_int_t bytes, unsigned long flags)
{
    char options[32];
    snprintf(options, sizeof(options), "size=%lld", bytes);
    return access("enforce", F_OK) < 0 || mount("share", path, "tmpfs", flags, options) == 0;
}

/* Gives the folder `to`, which may be a mount point, the content of `from`. */
static bool copy_folder(char *from, char *to)
{
    char *words[] = {(char[]){"cp"}, (char[]){"-aT"}, from, to, NULL};
    pid_t child = 0;
    int ending = -1;
    nftw(to, remove_below, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return posix_spawnp(&child, *words, NULL, NULL, words, environ) == 0 &&
           waitpid(child, &ending, 0) == child && ending == 0;
}

static int serve_snapshot(struct array *array, const char *method, const char *name, json_t *body,
                          json_t **reply)
{
    json_t *snapshot = json_object_get(array->snapshots, name);
    AUTO_FREE char *path = text_format("snapshots/%s", name);
    if (!snapshot && text_equal(method, "PUT")) {
        const char *source = text_or(json_text_at(body, "share"), "");
        json_t *share = json_object_get(array->shares, source);
        AUTO_FREE char *content = text_format("shares/%s", source);
        if (!share)
            return refuse(reply, 404, "there is no such share");
        if (!path || !content || *name == '.' || strchr(name, '/') || !folder_make(path, 0700) ||
            !copy_folder(content, path))
            return refuse(reply, 500, "cannot make the snapshot");
        snapshot = json_pack("{s:s, s:O}", "name", name, "bytes", json_object_get(share, "bytes"));
        json_object_set_new(array->snapshots, name, snapshot);
    }
    if (!snapshot)
        return refuse(reply, 404, "there is no such snapshot");
    *reply = json_incref(snapshot);
    if (text_equal(method, "PATCH"))
        json_object_set(snapshot, "label", json_object_get(body, "label"));
    if (text_equal(method, "DELETE") && path) {
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        json_object_del(array->snapshots, name);
    }
    return 200;
}

static int serve_share(struct array *array, const char *method, const char *name, json_t *body,
                       json_t **reply)
{
    json_t *share = json_object_get(array->shares, name);
    json_int_t bytes = json_integer_at(body, "bytes", 0);
    AUTO_FREE char *path = text_format("%s/shares/%s", array->folder, name);
    if (bytes > POOL_BYTES)
        return refuse(reply, 507, "only 100Gi are free");
    const char *snapshot =
        share && text_equal(method, "PUT") ? NULL : json_text_at(body, "snapshot");
    AUTO_FREE char *content = text_format("snapshots/%s", text_or(snapshot, ""));
    if (snapshot && !json_object_get(array->snapshots, snapshot))
        return refuse(reply, 404, "there is no such snapshot");
    if (!share && text_equal(method, "PUT")) {
        if (!path || *name == '.' || strchr(name, '/') || !folder_make(path, 0755) ||
            !enforce(path, bytes, 0))
            return refuse(reply, 500, "cannot make the share");
        share = json_pack("{s:s, s:I, s:s, s:s}", "name", name, "bytes", bytes, "label",
                          json_text_at(body, "label"), "path", path);
        json_object_set_new(array->shares, name, share);
    }
    if (!share)
        return refuse(reply, 404, "there is no such share");
    if (snapshot && (!content || !path || !copy_folder(content, path)))
        return refuse(reply, 500, "cannot copy the snapshot");
    *reply = json_incref(share);
    if (text_equal(method, "PATCH") && bytes && path && enforce(path, bytes, MS_REMOUNT))
        json_object_set_new(share, "bytes", json_integer(bytes));
    if (text_equal(method, "DELETE") && path) {
        umount(path);
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        json_object_del(array->shares, name);
    }
    return 200;
}

static int serve(struct array *array, const char *method, struct evhttp_request *request,
                 json_t **reply)
{
    const char *uri = evhttp_request_get_uri(request);
    const char *given =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    /* Careless, as real ones can be: it quotes the token that it refuses. */
    if (!text_starts(given, "Bearer ") || !text_equal(given + strlen("Bearer "), array->token))
        return refuse(reply, 401, text_or(given, "no token"));
    bool snapshots = text_starts(uri, "/snapshots");
    const char *name = strchr(uri + 1, '/');
    if (name) {
        struct evbuffer *input = evhttp_request_get_input_buffer(request);
        json_auto_t *body = json_loadb((const char *)evbuffer_pullup(input, -1),
                                       evbuffer_get_length(input), 0, NULL);
        return (snapshots ? serve_snapshot : serve_share)(array, method, name + 1, body, reply);
    }
    *reply = json_array();
    json_t *all = snapshots ? array->snapshots : array->shares;
    json_t *one = NULL;
    json_object_foreach (all, name, one)
        json_array_append(*reply, one);
    return 200;
}

static void on_request(struct evhttp_request *request, void *data)
{
    if (access("gateway", F_OK) == 0) {
        evhttp_send_error(request, 404, NULL);
        return;
    }
    enum evhttp_cmd_type type = evhttp_request_get_command(request);
    const char *method = type == EVHTTP_REQ_PUT      ? "PUT"
                         : type == EVHTTP_REQ_PATCH  ? "PATCH"
                         : type == EVHTTP_REQ_DELETE ? "DELETE"
                                                     : "GET";
    json_auto_t *reply = NULL;
    int code = serve(data, method, request, &reply);
    char flag[32];
    snprintf(flag, sizeof(flag), "lose-%s", method);
    AUTO_FREE char *text = json_print(reply);
    if (access(flag, F_OK) == 0 || !text)
        return;
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, code, NULL, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3 || chdir(argv[1]) < 0)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    struct array array = {argv[1], argv[2], json_object(), json_object()};
    struct event_base *loop = event_base_new();
    struct evhttp *http = evhttp_new(loop);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH |
                                         EVHTTP_REQ_DELETE);
    evhttp_set_gencb(http, on_request, &array);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", 0);
    struct sockaddr_in address = {0};
    socklen_t length = sizeof(address);
    if (!bound ||
        getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &length) < 0)
        return 1;
    char url[32];
    snprintf(url, sizeof(url), "http://127.0.0.1:%d", ntohs(address.sin_port));
    AUTO_CLOSE int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file_replace(folder, "url", url) ? event_base_dispatch(loop) : 1;
}
