#include "http/listen.h"

#include "support/base/file.h"

#include <event2/util.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/un.h>

static int new_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool clear_path(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    AUTO_CLOSE int probe = new_socket(AF_UNIX);
    if (!S_ISSOCK(status.st_mode))
        error_set(error, "%s exists and is not a socket: choose another path", path);
    else if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
             errno == EAGAIN)
        error_set(error, "another agent listens on %s: stop it, or choose another socket", path);
    else if (unlink(path) < 0)
        error_set(error, "cannot replace the socket %s: %m", path);
    else
        return true;
    return false;
}

int listen_unix(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path)) {
        error_set(error, "the socket path %s is longer than %zu bytes: choose a shorter one", path,
                  sizeof(address.sun_path) - 1);
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    if (!clear_path(&address, error))
        return -1;
    AUTO_FREE char *copy = strdup(path);
    AUTO_CLOSE int fd = new_socket(AF_UNIX);
    /* The file takes its mode from the descriptor, so it is never open to others. */
    if (copy && fd >= 0 && folder_make(dirname(copy), 0755) && fchmod(fd, 0600) == 0 &&
        bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0)
        return TAKE_FD(fd);
    error_set(error, "cannot listen on %s: %m%s", path,
              errno == EACCES ? "; run as root, or choose another socket" : "");
    return -1;
}

static char *usual_form(const char *text, const char *colon, const char *port_text)
{
    if (!colon || colon == text)
        return text_format("127.0.0.1:%s", port_text);
    /* Brackets may hold IPv4 too, so that a template such as [$(POD_IP)]:PORT suits both families.
     */
    if (*text == '[' && colon[-1] == ']' && strchr(text, ':') == colon)
        return text_format("%.*s%s", (int)(colon - text - 2), text + 1, colon);
    return strdup(text);
}

bool listen_parse_address(const char *text, struct sockaddr_storage *address, int *length)
{
    const char *colon = strrchr(text, ':');
    const char *port_text = colon ? colon + 1 : text;
    int64_t port = 0;
    AUTO_FREE char *full = usual_form(text, colon, port_text);
    *length = sizeof(*address);
    return full && text_to_integer(port_text, &port) && port > 0 && port < 65536 &&
           (*text == '[' || strchr(text, ':') == colon) &&
           evutil_parse_sockaddr_port(full, (struct sockaddr *)address, length) == 0;
}

int listen_tcp(const char *text, struct error *error)
{
    struct sockaddr_storage address;
    int length = 0;
    errno = EINVAL;
    AUTO_CLOSE int fd =
        listen_parse_address(text, &address, &length) ? new_socket(address.ss_family) : -1;
    if (fd >= 0 && evutil_make_listen_socket_reuseable(fd) == 0 &&
        bind(fd, (struct sockaddr *)&address, (socklen_t)length) == 0 && listen(fd, SOMAXCONN) == 0)
        return TAKE_FD(fd);
    error_set(error, "cannot listen on %s: %m; see the setting listen", text);
    return -1;
}
