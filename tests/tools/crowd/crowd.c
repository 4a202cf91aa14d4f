/* crowd SOCKET|PORT COUNT once|drip|flood TEXT: clients that misbehave, on a unix socket or on
 * loopback. Each sends TEXT, and then nothing, or a letter every 50 ms, or TEXT over and over. None
 * reads until the server hangs up; it then prints "closed:" and the start of what it was sent.
 * Prints "connected" once all have sent TEXT, and exits once all are closed. */
#include "support/base/text.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/un.h>

#define MOST_CLIENTS 500

static int connect_to(const char *place)
{
    int64_t port = 0;
    bool tcp = text_to_integer(place, &port);
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    snprintf(local.sun_path, sizeof(local.sun_path), "%s", place);
    struct sockaddr_in loopback = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(tcp ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
    int result = tcp ? connect(fd, (struct sockaddr *)&loopback, sizeof(loopback))
                     : connect(fd, (struct sockaddr *)&local, sizeof(local));
    return result == 0 ? TAKE_FD(fd) : -1;
}

static void report_closed(int fd)
{
    char text[512] = "";
    ssize_t length = recv(fd, text, sizeof(text) - 1, MSG_DONTWAIT);
    for (ssize_t i = 0; i < length; i++)
        text[i] = (char)(text[i] < ' ' ? ' ' : text[i]);
    printf("closed: %s\n", text);
    close(fd);
}

int main(int argc, char **argv)
{
    int64_t count = 0;
    if (argc != 5 || !text_to_integer(argv[2], &count) || count < 1 || count > MOST_CLIENTS) {
        fputs("usage: crowd SOCKET|PORT COUNT once|drip|flood TEXT\n", stderr);
        return 2;
    }
    bool drips = text_equal(argv[3], "drip");
    bool floods = text_equal(argv[3], "flood");
    const char *text = argv[4];
    setlinebuf(stdout);

    struct pollfd clients[MOST_CLIENTS];
    for (int64_t i = 0; i < count; i++) {
        clients[i] = (struct pollfd){connect_to(argv[1]), floods ? POLLRDHUP | POLLOUT : POLLRDHUP};
        if (clients[i].fd < 0) {
            perror("crowd: cannot connect");
            return 1;
        }
        send(clients[i].fd, text, strlen(text), MSG_NOSIGNAL);
    }
    puts("connected");

    for (int64_t open = count; open > 0;) {
        poll(clients, (nfds_t)count, drips ? 50 : -1);
        for (int64_t i = 0; i < count; i++) {
            if (clients[i].revents & ~POLLOUT) {
                report_closed(TAKE_FD(clients[i].fd));
                open--;
            } else if (clients[i].fd >= 0 && (drips || clients[i].revents)) {
                send(clients[i].fd, drips ? "x" : text, drips ? 1 : strlen(text), MSG_NOSIGNAL);
            }
        }
    }
    return 0;
}
