#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_MESSAGE 1024

/* The length of the character here if it could forge a line or steer a terminal, or else 0:
 * controls of either range, line separators, and the marks that reorder what follows them. */
static size_t control_length(const unsigned char *at)
{
    if (at[0] < ' ' || at[0] == 0x7f)
        return 1;
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
        return 2;
    bool mark = at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) ||
                                  (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
    return mark ? 3 : 0;
}

struct field {
    char text[LONGEST_MESSAGE * 2 + 1];
};

static struct field field_of(const char *text, bool json)
{
    struct field field;
    size_t length = 0;
    for (size_t i = 0; i < LONGEST_MESSAGE && text[i];) {
        size_t control = control_length((const unsigned char *)text + i);
        if (json && (text[i] == '"' || text[i] == '\\'))
            field.text[length++] = '\\';
        field.text[length++] = (char)(control ? ' ' : text[i]);
        i += control ? control : 1;
    }
    field.text[length] = '\0';
    return field;
}

void output_log(void *data, int32_t level, const char *source, const char *message)
{
    const struct output *output = data;
    const char *word = level <= ORLOP_LOG_ERROR     ? "error"
                       : level <= ORLOP_LOG_WARNING ? "warning"
                       : level <= ORLOP_LOG_INFO    ? "info"
                                                    : "debug";
    struct timespec now = {0};
    struct tm fields = {0};
    char time[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof(time), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &fields));
    long milliseconds = now.tv_nsec / 1000000;
    fprintf(stderr,
            output->json
                ? "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\",\"source\":\"%s\",\"message\":\"%s\"}\n"
                : "%s.%03ldZ %s %s: %s\n",
            time, milliseconds, word, field_of(source, output->json).text,
            field_of(message, output->json).text);
}

void output_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || (*path != '/' && *path != '@') || strlen(path) >= sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, strlen(path));
    if (*path == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    close(fd);
}
