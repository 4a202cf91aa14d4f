#include "listener.h"

#include "support/base/file.h"

#include <libgen.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* The delay before a removed socket is made again, which lets whoever is clearing the folder
 * finish. */
#define REPAIR_DELAY ORLOP_SECOND
#define RETRY_DELAY (10 * ORLOP_SECOND)

struct listener {
    struct grpc_server *server;
    struct sockaddr_un address;
    int fd;
    struct orlop_io *io;
    /* The socket's file, to tell it from a successor's. */
    struct stat file;
    int watch_fd;
    struct orlop_io *watch_io;
    struct orlop_timer *repair;
    bool renewal_due;
};

bool listener_path_fits(const char *path)
{
    return strlen(path) < sizeof(((struct sockaddr_un *)NULL)->sun_path);
}

static bool owns_file(const struct listener *listener)
{
    struct stat now;
    return listener->fd >= 0 && lstat(listener->address.sun_path, &now) == 0 &&
           now.st_dev == listener->file.st_dev && now.st_ino == listener->file.st_ino;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Removes a socket that was left behind, and nothing else. */
static bool clear_path(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0)
        return errno == ENOENT;
    if (!S_ISSOCK(status.st_mode)) {
        errno = EEXIST;
        return false;
    }
    AUTO_CLOSE int probe = new_socket();
    if (probe < 0)
        return false;
    if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
        errno == EAGAIN) {
        errno = EADDRINUSE;
        return false;
    }
    return unlink(address->sun_path) == 0;
}

static void peer_came(void *data, int32_t fd, UNUSED uint32_t events)
{
    struct listener *listener = data;
    const struct orlop_api *api = listener->server->client->api;
    int peer = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (peer >= 0) {
        grpc_server_adopt(listener->server, peer);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* Out of descriptors or memory. The peer stays queued, and would make the loop spin. */
        api->io_set(listener->io, 0);
        api->timer_set(listener->repair, REPAIR_DELAY);
    }
}

static void stop_listening(struct listener *listener)
{
    if (owns_file(listener))
        unlink(listener->address.sun_path);
    listener->server->client->api->io_free(TAKE(listener->io));
    cleanup_close(&listener->fd);
    listener->fd = -1;
}

static bool start_listening(struct listener *listener)
{
    const struct orlop_client *client = listener->server->client;
    const struct sockaddr_un *address = &listener->address;
    struct sockaddr_un copy = *address;
    const char *folder = dirname(copy.sun_path);
    if (!folder_make(folder, 0750) || !clear_path(address))
        return false;
    if (listener->watch_io &&
        inotify_add_watch(listener->watch_fd, folder, IN_DELETE | IN_MOVE | IN_MOVE_SELF) < 0)
        orlop_log(client->context, ORLOP_LOG_WARNING, "cannot watch %s: %m", folder);

    /* The file takes its mode from the socket, so it is never open to others. */
    AUTO_CLOSE int fd = new_socket();
    if (fd < 0 || fchmod(fd, 0600) != 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof(*address)) != 0 ||
        listen(fd, SOMAXCONN) != 0 || lstat(address->sun_path, &listener->file) != 0)
        return false;
    listener->io = client->api->io_new(client, fd, ORLOP_IO_READ, peer_came, listener);
    if (!listener->io) {
        errno = ENOMEM;
        return false;
    }
    listener->fd = TAKE_FD(fd);
    return true;
}

static void repair(void *data)
{
    struct listener *listener = data;
    const struct orlop_client *client = listener->server->client;
    if (!listener->renewal_due && owns_file(listener)) {
        client->api->io_set(listener->io, ORLOP_IO_READ);
        return;
    }
    listener->renewal_due = false;
    stop_listening(listener);
    if (!start_listening(listener)) {
        orlop_log(client->context, ORLOP_LOG_ERROR, "cannot listen on %s again: %m",
                  listener->address.sun_path);
        client->api->timer_set(listener->repair, RETRY_DELAY);
    }
}

static void folder_changed(void *data, int32_t fd, UNUSED uint32_t events)
{
    struct listener *listener = data;
    char unread[4096];
    if (read(fd, unread, sizeof(unread)) > 0 && !owns_file(listener))
        listener->server->client->api->timer_set(listener->repair, REPAIR_DELAY);
}

/* If the host has no inotify instance left, the socket is served all the same, unwatched. */
static void begin_watching(struct listener *listener)
{
    const struct orlop_client *client = listener->server->client;
    listener->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (listener->watch_fd >= 0)
        listener->watch_io = client->api->io_new(client, listener->watch_fd, ORLOP_IO_READ,
                                                 folder_changed, listener);
    if (!listener->watch_io)
        orlop_log(client->context, ORLOP_LOG_WARNING,
                  "cannot watch %s: %m; if it is removed, restart the agent",
                  listener->address.sun_path);
}

struct listener *listener_new(struct grpc_server *server, const char *path)
{
    struct listener *listener = calloc(1, sizeof(*listener));
    if (!listener)
        return NULL;
    *listener = (struct listener){.server = server, .address.sun_family = AF_UNIX, .fd = -1};
    snprintf(listener->address.sun_path, sizeof(listener->address.sun_path), "%s", path);
    begin_watching(listener);
    listener->repair = server->client->api->timer_new(server->client, repair, listener);
    if (listener->repair)
        return listener;
    listener_close(listener);
    errno = ENOMEM;
    return NULL;
}

struct listener *listener_open(struct grpc_server *server, const char *path,
                               struct orlop_call *call)
{
    struct listener *listener = listener_new(server, path);
    if (listener && start_listening(listener))
        return listener;

    if (errno == EADDRINUSE)
        call->host->set_error(call, "another process serves %s; stop it, or choose another path",
                              path);
    else if (errno == EEXIST)
        call->host->set_error(call, "%s exists and is no socket; choose another path", path);
    else
        call->host->set_error(call, "cannot listen on %s: %m", path);
    listener_close(listener);
    return NULL;
}

void listener_renew(struct listener *listener, int64_t delay)
{
    listener->renewal_due = true;
    listener->server->client->api->timer_set(listener->repair, delay);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    const struct orlop_api *api = listener->server->client->api;
    stop_listening(listener);
    api->timer_free(listener->repair);
    api->io_free(listener->watch_io);
    cleanup_close(&listener->watch_fd);
    free(listener);
}

void listener_abandon(struct listener *listener)
{
    if (listener)
        listener->file = (struct stat){0};
    listener_close(listener);
}
