#include "url_file.h"

#include "support/base/file.h"
#include "support/base/utf8.h"

#include <sys/stat.h>

#define LARGEST_FILE (16 * KIB)
#define SPACES " \t\n"

static char *read_private(const char *path, size_t *length, struct buffer *problem)
{
    struct stat info;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_open = fd >= 0 && fstat(fd, &info) == 0;
    if (is_open && (!S_ISREG(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & 077))) {
        buffer_printf(problem,
                      "%s must be a file that only root can read: chown root, and chmod 600 "
                      "(for a Secret, defaultMode: 0400)",
                      path);
        return NULL;
    }
    char *bytes = is_open ? file_read_fd(fd, LARGEST_FILE, length) : NULL;
    if (!bytes)
        buffer_printf(problem, "cannot read the URL from %s: %m", path);
    return bytes;
}

char *url_file_read(const char *path, struct buffer *problem)
{
    size_t length = 0;
    AUTO_FREE char *bytes = read_private(path, &length, problem);
    if (!bytes)
        return NULL;
    struct utf8_problem ignored;
    AUTO_FREE char *text = utf8_from_file(bytes, length, &ignored);
    const char *url = text ? text + strspn(text, SPACES) : "";
    length = strcspn(url, SPACES);
    bool is_alone = url[length + strspn(url + length, SPACES)] == '\0';
    bool is_http = strncasecmp(url, "https://", 8) == 0 || strncasecmp(url, "http://", 7) == 0;
    char *copy = is_alone && is_http ? strndup(url, length) : NULL;
    if (!copy)
        buffer_printf(problem,
                      "%s must hold one URL that begins with https:// or http://, and nothing else",
                      path);
    return copy;
}
