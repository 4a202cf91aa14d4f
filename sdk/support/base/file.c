#include "support/base/file.h"

#include "support/base/text.h"

#include <libgen.h>
#include <sys/stat.h>

char *file_read_fd(int fd, size_t limit, size_t *length)
{
    AUTO_BUFFER struct buffer content = {0};
    for (;;) {
        char chunk[4096];
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        if (count < 0)
            return NULL;
        if (count == 0 || content.failed)
            break;
        buffer_append(&content, chunk, (size_t)count);
        if (content.length > limit) {
            errno = EFBIG;
            return NULL;
        }
    }
    if (length)
        *length = content.length;
    return buffer_take(&content);
}

char *file_read(int dir_fd, const char *path, size_t limit, size_t *length)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? NULL : file_read_fd(fd, limit, length);
}

bool file_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_write_text(int dir_fd, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return fd >= 0 && file_write_all(fd, text, strlen(text));
}

bool file_replace(int dir_fd, const char *name, const char *text)
{
    AUTO_FREE char *draft = text_format("%s.new", name);
    if (!draft)
        return false;
    AUTO_CLOSE int fd =
        openat(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return false;
    if (file_write_all(fd, text, strlen(text)) && fsync(fd) == 0 &&
        renameat(dir_fd, draft, dir_fd, name) == 0)
        return fsync(dir_fd) == 0;
    int saved = errno;
    unlinkat(dir_fd, draft, 0);
    errno = saved;
    return false;
}

bool folder_sync(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

bool folder_make(const char *path, mode_t mode)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode);
    }
    if (errno != ENOENT)
        return false;
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return false;
    const char *parent = dirname(copy);
    return !text_equal(parent, path) && folder_make(parent, 0755) &&
           (mkdir(path, mode) == 0 || errno == EEXIST) && folder_sync(parent);
}

DIR *folder_open(int dir_fd, const char *path)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        cleanup_close(&fd);
    return folder;
}

struct dirent *folder_next(DIR *folder)
{
    struct dirent *entry = NULL;
    do
        entry = readdir(folder);
    while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")));
    return entry;
}

int mount_open_root(const char *path, int flags, dev_t *device)
{
    AUTO_CLOSE int fd = open(path, flags | O_DIRECTORY | O_CLOEXEC);
    struct stat root;
    struct stat parent;
    if (fd < 0 || fstat(fd, &root) < 0 || fstatat(fd, "..", &parent, 0) < 0)
        return -1;
    *device = root.st_dev;
    errno = ENOENT;
    return root.st_dev == parent.st_dev ? -1 : TAKE_FD(fd);
}

bool path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return text_starts(path, folder) &&
           (path[length] == '\0' || path[length] == '/' || text_ends(folder, "/"));
}

bool path_is_clean(const char *path)
{
    return text_starts(path, "/") && strlen(path) < PATH_MAX && !strstr(path, "//") &&
           !strstr(path, "/./") && !strstr(path, "/../") && !text_ends(path, "/.") &&
           !text_ends(path, "/..") && (!path[1] || !text_ends(path, "/"));
}
